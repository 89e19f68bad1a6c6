//! Names, folders, globs, path columns and merging across files.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int32Array, NullArray, StructArray};
use wimble_sql::{Field, SqlError, SqlState, Type, Value};
use wimble_storage::options::Hints;
use wimble_storage::plugin::{Plugin, Request, Source};

use crate::folder::{Folder, array, ints, printed, show, texts};

/// Each file has one row, whose `n` is its place in the list.
fn numbered(paths: &[&str]) -> Folder {
    let folder = Folder::new();
    paths.iter().zip(0..).for_each(|(path, n)| folder.write(path, &[("n", ints([n]))]));
    folder
}

fn open_error(folder: &Folder, name: &str) -> SqlError {
    folder.try_open(name).err().expect("opening fails")
}

fn named(table: &dyn Source, name: &str) -> String {
    printed(table, &[table.fields().iter().position(|field| field.name == name).unwrap() as u32])
}

/// Opens a table as a statement with `WHERE column = value` does.
fn open_where(folder: &Folder, name: &str, column: &str, value: Value) -> Arc<dyn Source> {
    let filter = |fields: &[Field], rows: &[Vec<Value>]| {
        let at = fields.iter().position(|field| field.name == column);
        rows.iter().map(|row| at.is_none_or(|at| row[at] == value)).collect()
    };
    let hints = Hints { names: vec![column.into()], ..Default::default() };
    folder.workspace.open(name, &Request { hints, filter: Some(&filter), ..Default::default() }).unwrap().unwrap()
}

#[test]
fn a_table_with_a_log_is_not_read_as_part_of_another() {
    let folder = numbered(&["a/delta/k=1/0.parquet", "a/delta/_delta_log/0.json", "b/ice/data/0.parquet"]);
    fs::write(folder.path("b/ice/metadata/v1.metadata.json"), "{}").unwrap();
    for name in ["a", "a/delta/*/*.parquet", "a/delta/k=1", "b", "b/ice/data", "b/**/*.parquet"] {
        assert_eq!(open_error(&folder, name).state, SqlState::WRONG_OBJECT_TYPE, "{name}");
    }
    assert_eq!(folder.show("b/ice/data/0.parquet"), ["n: 2"]);
}

#[test]
fn bare_names_are_stems_and_folders() {
    let folder = numbered(&["Orders.parquet", "logs/a.parquet", "_scratch.parquet"]);
    fs::write(folder.path("notes.unknown"), "Some notes").unwrap();
    assert_eq!(folder.workspace.tables().unwrap(), ["Orders", "logs"]);
    assert_eq!(folder.show("orders"), ["n: 0"]);
    assert_eq!(folder.show("logs"), ["n: 1"]);
    assert!(folder.try_open("notes").unwrap().is_none());
    assert!(open_error(&folder, "notes.unknown").hint.as_ref().unwrap().contains("type =>"));
}

#[test]
fn two_files_with_one_stem_are_ambiguous() {
    let folder = numbered(&["a.parquet", "a/b.parquet"]);
    assert_eq!(open_error(&folder, "a").detail.as_deref(), Some(r#"It could be "a.parquet" or "a/"."#));
    assert_eq!(folder.show("a.parquet"), ["n: 0"]);
    assert_eq!(folder.show("a/"), ["n: 1"]);
}

#[test]
fn folders_are_read_recursively_without_markers() {
    let folder = numbered(&["t/x/p/a.parquet", "t/y/b.parquet", "t/z.parquet", "t/_tmp/c.parquet", "t/.d.parquet"]);
    fs::write(folder.path("t/README"), "Some notes").unwrap();
    let table = folder.open("t");
    assert_eq!(show(&*table), ["n: 0|1|2", "dir0: x|y|NULL", "dir1: p|NULL|NULL"]);
    assert_eq!(named(&*table, "filename"), "a.parquet|b.parquet|z.parquet");
    assert_eq!(table.notices(), [r#"skipped file "t/README", whose format is not known"#]);
    assert_eq!(folder.workspace.subfolders("t").unwrap(), ["x", "y"]);
    let fqn = named(&*folder.open("t/z.parquet"), "fqn");
    assert_eq!(folder.show(&fqn), ["n: 2"]);
}

#[test]
fn globs_match_at_any_level() {
    let folder =
        numbered(&["t/23/q4/a.parquet", "t/24/q1/b.parquet", "t/24/q2/c.parquet", "t/24/d.parquet", "[x].parquet"]);
    for (glob, expected) in [
        ("t/*/q[14]/*.parquet", "0|1"),
        ("t/2?/*.parquet", "3"),
        ("t/24/q*", "1|2"),
        ("t/{23/q4,24/q2}", "0|2"),
        ("t/**/{a,d}.parquet", "0|3"),
        ("[x].parquet", "4"),
    ] {
        assert_eq!(named(&*folder.open(glob), "n"), expected, "{glob}");
    }
    assert_eq!(named(&*folder.open("t/*/q4"), "dir0"), "23");
    assert!(folder.try_open("t/*.csv").unwrap().is_none());
    assert_eq!(open_error(&folder, "t/[a").state, SqlState::SYNTAX_ERROR);
}

#[test]
fn key_value_folders_are_typed_columns() {
    let folder = numbered(&[
        "t/yr=2023/zip=007/day=2024-02-29/city=New%20York/a.parquet",
        "t/yr=__HIVE_DEFAULT_PARTITION__/zip=12/day=2024-03-01/city=Ys/a.parquet",
    ]);
    let table = folder.open("t");
    assert_eq!(show(&*table)[1..], ["yr: 2023|NULL", "zip: 007|12", "day: 2024-02-29|2024-03-01", "city: New York|Ys"]);
    let types: Vec<_> = table.fields()[1..4].iter().map(|field| field.ty.clone()).collect();
    assert_eq!(types, [Type::Int8, Type::Drifted, Type::Date]);
    assert_eq!(named(&*folder.open("t/yr=2023"), "yr"), "2023");
}

#[test]
fn pruned_files_are_never_opened() {
    let folder = numbered(&["t/k=1/a.parquet"]);
    fs::write(folder.path("t/k=2/broken.parquet"), "not Parquet").unwrap();
    assert_eq!(show(&*open_where(&folder, "t", "k", Value::Int(1))), ["n: 0", "k: 1"]);
    assert!(open_error(&folder, "t").message.contains("t/k=2/broken.parquet"));
}

#[test]
fn a_stored_column_named_filename_prunes_nothing() {
    let folder = Folder::new();
    folder.write("t/a.parquet", &[("filename", texts(["cat.png"]))]);
    folder.write("t/b.parquet", &[("filename", texts(["dog.png"]))]);
    let table = open_where(&folder, "t", "filename", Value::Text("dog.png".into()));
    assert_eq!(show(&*table), ["filename: cat.png|dog.png"]);
}

#[test]
fn nothing_leads_out_of_the_workspace() {
    let (folder, other) = (numbered(&["t/a.parquet"]), numbered(&["private/b.parquet"]));
    symlink(other.path("private"), folder.path("out")).unwrap();
    symlink(other.path("private/b.parquet"), folder.path("u/b.parquet")).unwrap();
    for name in ["../x.parquet", "t/../../x", "../*", "out", "out/b.parquet", "out/*", "o*/*", "u", "u/*.parquet"] {
        assert_eq!(open_error(&folder, name).state, SqlState::INSUFFICIENT_PRIVILEGE, "{name}");
    }
    assert!(folder.try_open(other.path("private").to_str().unwrap()).unwrap().is_none());
    assert_eq!(folder.workspace.tables().unwrap(), ["t", "u"]);
}

#[test]
fn links_within_the_workspace_are_followed_once() {
    let folder = numbered(&["t/a.parquet", "b.parquet"]);
    symlink("../b.parquet", folder.path("t/b.parquet")).unwrap();
    symlink(".", folder.path("t/again")).unwrap();
    assert_eq!(folder.show("t"), ["n: 0|1"]);
}

#[test]
fn columns_merge_by_name_across_files() {
    let object = |fields: Vec<(&str, ArrayRef)>| array(StructArray::try_from(fields).unwrap());
    let folder = Folder::new();
    folder.write(
        "t/1.parquet",
        &[
            ("id", array(Int32Array::from(vec![1]))),
            ("level", ints([2])),
            ("code", ints([7])),
            ("shape", ints([5])),
            ("pos", object(vec![("x", ints([1])), ("y", ints([2]))])),
            ("empty", array(NullArray::new(1))),
        ],
    );
    folder.write(
        "t/2.parquet",
        &[
            ("added", texts(["new"])),
            ("pos", object(vec![("z", ints([9])), ("x", array(Float64Array::from(vec![0.5])))])),
            ("shape", object(vec![("a", ints([6]))])),
            ("code", texts(["K-9"])),
            ("level", array(Float64Array::from(vec![2.5]))),
            ("id", ints([5_000_000_000])),
        ],
    );
    let table = folder.open("t");
    let types: Vec<_> = [0, 1, 2, 3, 5].iter().map(|&at| table.fields()[at].ty.clone()).collect();
    assert_eq!(types, [Type::Int8, Type::Float8, Type::Drifted, Type::Mixed, Type::Mixed]);
    let columns = ["id", "level", "code", "empty", "added"].map(|name| named(&*table, name));
    assert_eq!(columns, ["1|5000000000", "2|2.5", "7|K-9", "NULL|NULL", "NULL|new"]);
    assert_eq!(named(&*table, "shape").replace(' ', ""), r#"5|{"a":6}"#);
    assert_eq!([0, 1, 2].map(|at| printed(&*table, &[4, at])), ["1|0.5", "2|NULL", "NULL|9"]);
}

#[test]
fn declared_types_replace_stored_ones() {
    let folder = Folder::new();
    folder.write("t.parquet", &[("a", texts(["12"])), ("b", texts(["x"]))]);
    let mut request = Request::default();
    request.options.schema = vec![Field::new("a", Type::Int4), Field::new("b", Type::Int4)];
    let table = folder.workspace.open("t", &request).unwrap().unwrap();
    assert_eq!(crate::folder::values(&*table, &[0]), [Value::Int(12)]);
    let error = crate::folder::try_values(&*table, &[1]).unwrap_err();
    assert!(error.message.starts_with(r#"cannot read column "b" of file "t.parquet": invalid input"#), "{error}");

    request.options.set("fieldDelimiter", "|");
    assert_eq!(folder.workspace.open("t", &request).err().unwrap().state, SqlState::INVALID_PARAMETER_VALUE);
}

#[test]
fn files_with_no_known_extension_are_told_by_their_content_or_the_default() {
    let folder = numbered(&["hive/000000_0"]);
    for (name, content) in [("hive/notes.txt", "n\n7"), ("export.txt", "a\tb\n1\t2"), ("logs/app.log", r#"{"n": 3}"#)] {
        fs::write(folder.path(name), content).unwrap();
    }
    assert_eq!(folder.show("hive"), ["n: 0"]);
    assert_eq!(folder.show("export.txt"), ["a: 1", "b: 2"]);
    assert_eq!(open_error(&folder, "logs").state, SqlState::WRONG_OBJECT_TYPE);
    let mut request = Request::default();
    request.options.set_default("defaultInputFormat", "json");
    assert_eq!(show(&*folder.workspace.open("logs", &request).unwrap().unwrap()), ["n: 3"]);
}

#[test]
fn a_canceled_statement_opens_no_more_files() {
    let request = Request::default();
    request.cancel.set();
    assert_eq!(numbered(&["t.parquet"]).workspace.open("t", &request).err().unwrap().state, SqlState::QUERY_CANCELED);
}
