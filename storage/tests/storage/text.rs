//! What the text formats share: compression, encodings, splits and previews. Also the helpers of their tests.

use std::fs;
use std::io::{Cursor, Write};
use std::sync::Arc;

use wimble_sql::{Result, SqlError, Type};
use wimble_storage::options::{Hints, Options};
use wimble_storage::plugin::{Plugin, Request, Source};

use crate::folder::{Folder, printed, show};

pub type Settings<'a> = &'a [(&'a str, &'a str)];

pub fn try_open(folder: &Folder, name: &str, settings: Settings, hints: Hints) -> Result<Arc<dyn Source>> {
    let mut options = Options::default();
    settings.iter().for_each(|(name, value)| options.set(name, *value));
    Ok(folder.workspace.open(name, &Request { options, hints, ..Request::default() })?.expect("the table exists"))
}

pub fn star() -> Hints {
    Hints { star: true, ..Hints::default() }
}

pub fn folder_with(name: &str, content: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    fs::write(folder.path(name), content).unwrap();
    folder
}

/// A line for each column, with its type. The first pass and a later one, with any size of split, must agree on it.
pub fn read(name: &str, content: impl AsRef<[u8]>, settings: Settings) -> Vec<String> {
    let folder = folder_with(name, content);
    let first = describe(&*try_open(&folder, name, settings, star()).unwrap());
    for (size, hints) in [("1", star()), ("7", Hints::default()), ("4096", Hints::default())] {
        let settings = [settings, &[("blockSize", size)]].concat();
        assert_eq!(describe(&*try_open(&folder, name, &settings, hints).unwrap()), first, "in splits of {size} bytes");
    }
    first
}

pub fn describe(table: &dyn Source) -> Vec<String> {
    let fields = table.fields()[..table.visible_fields()].iter().zip(0..);
    fields.map(|(field, at)| format!("{} {}: {}", field.name, type_name(&field.ty), printed(table, &[at]))).collect()
}

fn type_name(ty: &Type) -> String {
    match ty {
        Type::Array(item) => format!("[{}]", type_name(item)),
        Type::Struct(fields) => {
            let fields = fields.iter().map(|field| format!("{} {}", field.name, type_name(&field.ty)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        Type::Decimal { precision, scale } => format!("Decimal({precision},{scale})"),
        _ => format!("{ty:?}"),
    }
}

/// The error, which must not depend on the size of the splits.
pub fn failure(name: &str, content: impl AsRef<[u8]>, settings: Settings) -> SqlError {
    let folder = folder_with(name, content);
    let error = try_open(&folder, name, settings, star()).err().expect("the file is refused");
    let small = try_open(&folder, name, &[settings, &[("blockSize", "5")]].concat(), star());
    assert_eq!(small.err().expect("the file is refused in small splits").message, error.message);
    error
}

pub fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn bzip2(text: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(text: &[u8]) -> Vec<u8> {
    zstd::encode_all(text, 1).unwrap()
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn each_compression_reads_to_the_end_of_its_last_stream() {
    for (extension, pack) in [("gz", gzip as fn(&[u8]) -> Vec<u8>), ("bz2", bzip2), ("ZST", zstd)] {
        let content = [pack(b"n\n1\n"), pack(b"2\n")].concat();
        assert_eq!(read(&format!("a.csv.{extension}"), content, &[]), ["n Int8: 1|2"]);
    }
    let archive = zip(&[("__MACOSX/._a.json", b"\0"), ("a.json", br#"{"n": 1}"#)]);
    assert_eq!(read("a.json.zip", &archive, &[]), ["n Int8: 1"]);
    assert_eq!(read("a.zip", archive, &[]), ["n Int8: 1"]);
}

#[test]
fn a_truncated_stream_is_an_error_and_not_a_shorter_table() {
    let text = "n\n".to_owned() + &(0..300).map(|n| format!("{n}\n")).collect::<String>();
    for (name, pack) in [("a.csv.gz", gzip as fn(&[u8]) -> Vec<u8>), ("a.csv.bz2", bzip2), ("a.csv.zst", zstd)] {
        let packed = pack(text.as_bytes());
        assert!(failure(name, &packed[..packed.len() - 3], &[]).message.contains(name));
    }
}

#[test]
fn an_archive_of_several_files_is_refused() {
    let error = failure("a.csv.zip", zip(&[("a.csv", b"n\n1"), ("b.csv", b"n\n2")]), &[]);
    assert_eq!(error.message, "a zip archive of 2 files is not supported");
}

#[test]
fn byte_order_marks_and_the_encoding_option_decide_the_encoding() {
    let expected = ["ort Text: Köln"];
    assert_eq!(read("a.csv", "\u{FEFF}ort\nKöln\n", &[]), expected);
    assert_eq!(read("a.csv", utf16("ort\r\nKöln\r\n"), &[]), expected);
    assert_eq!(read("a.json.gz", gzip(&utf16(r#"{"ort": "Köln"}"#)), &[]), expected);
    assert_eq!(read("a.csv", b"ort\nK\xF6ln\n", &[("encoding", "latin1")]), expected);
}

#[test]
fn other_encodings_are_an_error_that_names_the_line_and_the_option() {
    let cases: [(&str, &[u8], u32); 4] = [
        ("a.csv", b"ort\nUlm\nK\xF6ln\n", 3),
        ("a.csv", b"gr\xF6\xDFe,n\nS,1\n", 1),
        ("a.csv", b"a\0,\0b\0\n\0", 1),
        ("a.json", b"{}\n{\"ort\": \"K\xF6ln\"}", 2),
    ];
    for (name, content, line) in cases {
        let error = failure(name, content, &[]);
        assert_eq!(error.message, format!("cannot read file \"{name}\" at line {line}: expected UTF-8 text"));
        assert!(error.hint.as_ref().unwrap().contains("encoding"));
    }
}

#[test]
fn compressed_files_can_be_read_again_after_their_spools_were_dropped() {
    let folder = Folder::new();
    (0..80)
        .for_each(|n| fs::write(folder.path(&format!("t/{n:02}.csv.gz")), gzip(format!("n\n{n}").as_bytes())).unwrap());
    assert_eq!(folder.show("t"), [format!("n: {}", (0..80).map(|n| n.to_string()).collect::<Vec<_>>().join("|"))]);
}

#[test]
fn the_first_pass_leaves_the_named_columns_in_the_cache() {
    let folder = folder_with("a.json", r#"{"a": {"x": 1, "y": 2}, "b": "kept", "c": 3}"#);
    let hints = Hints { names: ["A", "x", "b"].map(String::from).into(), ..Hints::default() };
    let table = try_open(&folder, "a.json", &[], hints).unwrap();
    fs::remove_file(folder.path("a.json")).unwrap();
    assert_eq!([printed(&*table, &[0, 0]), printed(&*table, &[1])], ["1", "kept"]);
    assert!(crate::folder::try_values(&*table, &[2]).is_err());
}

#[test]
fn a_preview_of_a_huge_file_reads_only_its_start() {
    let folder = folder_with("a.csv", "n\n".to_owned() + &"123456789\n".repeat(300_000));
    // The rest is a hole, which a full pass would refuse as one endless record.
    fs::File::options().append(true).open(folder.path("a.csv")).unwrap().set_len(10 << 30).unwrap();
    let table = try_open(&folder, "a.csv", &[], Hints { preview_rows: Some(10), ..star() }).unwrap();
    assert!((10..300_000).contains(&table.rows()) && show(&*table)[0].starts_with("n: 123456789|"));
    assert!(table.notices()[0].contains("preview"));
}
