//! JSON: layouts, drift, faults and Drill's options.

use std::fs;

use rand::prelude::*;
use serde_json::{Map, Value, json};
use wimble_sql::{Datum, Type, nested};
use wimble_storage::plugin::Source;

use crate::folder::{Folder, printed, values};
use crate::text::{describe, failure, folder_with, read, star, try_open};

fn json(content: &str) -> Vec<String> {
    read("a.json", content, &[])
}

/// The type and values of a column that holds these.
fn column(values: &[&str]) -> String {
    json(&values.iter().map(|value| format!("{{\"v\": {value}}}\n")).collect::<String>())[0]["v ".len()..].to_owned()
}

#[test]
fn one_table_reads_the_same_in_every_layout() {
    for content in [
        "{\"a\":1,\"b\":\"},{\"}\n{\"a\":2}\n",
        "\r\n{\"a\":1,\"b\":\"},{\"}\r\n\r\n  \r\n{\"b\":null,\"a\":2}",
        "{\"a\":1,\"b\":\"},{\"}{\"a\":  2}",
        "{\n  \"a\" : 1,\n  \"\\u0062\" : \"},{\"\n}\n{\n  \"a\" : 2\n}\n",
        "[{\"a\":1,\"b\":\"},{\"},{\"a\":2}]",
        " [\n  {\"a\": 1, \"b\": \"},{\"} ,\n  {\"a\": 2}\n]\n\n",
        "// {\"a\":0}\n{\"a\":1,\"b\":\"},{\"} /* \"\n{\"a\":3}\n*/\n{\"a\":2} // end",
        "```json\n[ // first\n{\"a\":1,\"b\":\"},{\"}, /**/ {\"a\":2}]\n```\n",
        "[{\"a\":1,\"b\":\"},{\"}]\n[]\n[{\"a\":2}]\n",
    ] {
        assert_eq!(json(content), ["a Int8: 1|2", "b Text: },{|NULL"], "{content:?}");
    }
    assert!(["", " \n", "[ ]\n"].iter().all(|content| json(content).is_empty()));
}

#[test]
fn records_that_are_not_objects_are_one_column() {
    assert_eq!(json("[10, 2.5, null]"), ["value Float8: 10|2.5|NULL"]);
    assert_eq!(json("[[1], [2, 3]]"), ["value [Int8]: {1}|{2,3}"]);
    assert_eq!(json("\"a\"\n\"b\"\n"), ["value Text: a|b"]);
}

#[test]
fn drift() {
    assert_eq!(column(&["1", "2.5", "1e2", "NaN", "-Infinity"]), "Float8: 1|2.5|100|NaN|-Infinity");
    assert_eq!(column(&["1", "-12345678901234567890"]), "Decimal(38,0): 1|-12345678901234567890");
    assert_eq!(column(&["1.50", "\"x\"", "true", "1e999"]), "Drifted: 1.50|x|true|1e999");
    assert_eq!(column(&["null", "null"]), "Mixed: NULL|NULL");
    assert_eq!(column(&["[]", "[1, null, 2.5]", "null"]), "[Float8]: {}|{1,NULL,2.5}|NULL");
    assert_eq!(
        column(&["[\"\\u00e9\\n\"]", "7", "[ 1, NaN ]", "{ \"a b\": 2 }", "null"]),
        r#"Mixed: ["é\n"]|7|[1,"NaN"]|{"a b":2}|NULL"#
    );
    assert!(column(&[r#"[{"b": 1}]"#, r#"[{"a": [], "b": "x"}]"#]).starts_with("[{b Drifted, a [Mixed]}]"));
}

#[test]
fn escapes() {
    assert_eq!(column(&[r#""\"\\\/\t\ud83d\ude00 \ud83d!""#]), "Text: \"\\/\t😀 \u{FFFD}!");
    assert_eq!(read("a.json", r#"{"v": "\q\é"}"#, &[("escapeAnyChar", "true")]), ["v Text: qé"]);
}

#[test]
fn the_last_of_duplicate_keys_wins() {
    let folder = folder_with("a.json", r#"{"a": {"x": 1}, "b": 1, "a": {"y": 2}, "b": null}"#);
    let table = folder.open("a.json");
    assert_eq!([&[0, 0][..], &[0, 1], &[1]].map(|path| printed(&*table, path)), ["NULL", "2", "NULL"]);
}

#[test]
fn objects_of_very_many_keys_do_not_become_as_many_columns() {
    let lines = |line: fn(usize) -> String, count| (0..count).map(line).collect::<String>();
    let folder = folder_with("inner.json", lines(|n| format!("{{\"m\": {{\"k{n}\": 1}}}}\n"), 600));
    fs::write(folder.path("outer.json"), lines(|n| format!("{{\"k{n}\": 1}}\n"), 17_000)).unwrap();
    for size in ["3000", "1000000"] {
        let start = |name| describe(&*try_open(&folder, name, &[("blockSize", size)], star()).unwrap()).concat();
        assert!(start("inner.json").starts_with(r#"m Variant: {"k0":1}|{"k1":1}|"#));
        assert!(start("outer.json").starts_with(r#"value Variant: {"k0":1}|{"k1":1}|"#));
    }
}

#[test]
fn faults_name_the_line_and_what_was_expected() {
    let deep = "{\"a\":".to_owned() + &"[".repeat(100_000);
    for (content, fault) in [
        ("{\"a\":1}\n{\"a\":\"cut", "line 2: expected the string's closing quote, but the file ends"),
        ("{\"a\":1}\n{\"a\":1", "line 2: expected ',' or '}', but the file ends"),
        ("[{\"a\":1},\n{\"a\":2}", "line 2: expected ',' or ']', but the file ends"),
        ("[{\"a\":1},", "line 1: expected a JSON value, but the file ends"),
        ("[{\"a\":1}]\nx", "line 2: expected nothing after the top-level array"),
        ("{\"a\":1}\n42\n", "line 2: expected an object"),
        ("{\"a\":1,}", "line 1: expected a value after the comma"),
        ("{\"a\":[1, ]}", "line 1: expected a value after the comma"),
        ("{a:1}", "line 1: expected a key in double quotes"),
        ("{\"a\":1}\n/* {\"a\":2}", "line 2: expected an object"),
        ("{\"a\":1,\"b\":2}\n{\"a\":1{\"a\":2}", "line 2: expected ',' or '}'"),
        ("{\n\"a\":01}", "line 2: expected a number with no leading zero"),
        ("{\"a\":1.}", "line 1: expected a digit"),
        ("{\"a\":tru}", "line 1: expected a JSON value"),
        ("{\"a\":\"\\u12\"}", "line 1: expected four hexadecimal digits after \\u"),
        (&deep, "line 1: expected at most 200 levels of nesting"),
    ] {
        assert_eq!(failure("a.json", content, &[]).message, format!("cannot read file \"a.json\" at {fault}"));
    }
}

#[test]
fn drills_options() {
    let content = r#"{"a": 1, "b": [true], "c": NaN}"#;
    assert_eq!(read("a.json", content, &[("allTextMode", "true")]), ["a Text: 1", "b [Text]: {true}", "c Text: NaN"]);
    assert_eq!(read("a.json", content, &[("readNumbersAsDouble", "true")])[0], "a Float8: 1");
    assert!(failure("a.json", content, &[("nanInf", "false")]).message.ends_with("expected a JSON value"));
}

#[test]
fn bad_records_are_skipped_on_request_and_leave_no_trace_in_the_types() {
    for content in [
        "junk\n{\"a\":1}\n{\"a\":\"x\",\"b\":\n{\"a\":2}\n{\"a\":",
        "{\n \"a\": 1\n}\n{\n \"b\": [\n {\"a\": 9}\n oops\n}\n{\n \"a\": 2\n}\n",
        "[\n {\"a\": 1},\n {\"a\": x},\n {\"a\": 2},\n {bad}\n]\n",
    ] {
        assert_eq!(read("a.json", content, &[("skipMalformedJSONRecords", "true")]), ["a Int8: 1|2"], "{content:?}");
    }
}

fn random_value(rng: &mut StdRng, depth: u32) -> Value {
    match rng.random_range(0..if depth == 0 { 5 } else { 8 }) {
        0 => Value::Null,
        1 => json!(rng.random::<bool>()),
        2 => json!(rng.random_range(-1000..1000)),
        3 => json!(f64::from(rng.random_range(-1000..1000)) + 0.25),
        4 => json!(["", "{\"a\":1}\n{", "門\\", "plain and long enough not to be inlined"].choose(rng)),
        5 => (0..rng.random_range(0..4)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => random_object(rng, depth - 1),
    }
}

fn random_object(rng: &mut StdRng, depth: u32) -> Value {
    let member = |rng: &mut StdRng| (format!("k{}", rng.random_range(0..12)), random_value(rng, depth));
    (0..rng.random_range(0..4)).map(|_| member(rng)).collect()
}

/// Whether a value that was read is the one that was written. A missing key is the same as a null one.
fn is_same(ty: &Type, read: Datum, written: &Value) -> bool {
    match (ty, written) {
        _ if read.is_null() || written.is_null() => read.is_null() && written.is_null(),
        (Type::Array(item), Value::Array(items)) => {
            nested::array_len(read) == items.len()
                && nested::array_items(read).zip(items).all(|(read, written)| is_same(item, read, written))
        }
        (Type::Struct(fields), Value::Object(members)) => {
            members.keys().all(|key| fields.iter().any(|field| field.name == *key))
                && nested::row_items(read)
                    .zip(&**fields)
                    .all(|(read, field)| is_same(&field.ty, read, &written[&field.name]))
        }
        (Type::Text | Type::Drifted, Value::String(text)) => read.text() == text,
        (Type::Text | Type::Drifted | Type::Mixed, _) => read.text().parse::<Value>().unwrap() == *written,
        (Type::Float8, _) => Some(read.float()) == written.as_f64(),
        (Type::Int8, _) => Some(read.int()) == written.as_i64(),
        (Type::Bool, _) => Some(read.bool()) == written.as_bool(),
        _ => false,
    }
}

/// Checks each column, and each field below it as a column of its own. Gives the types, in no order.
fn check(table: &dyn Source, fields: &[wimble_sql::Field], path: &[u32], written: &[&Value]) -> Map<String, Value> {
    let check_field = |(field, at): (&wimble_sql::Field, u32)| {
        let (path, written) = ([path, &[at]].concat(), Vec::from_iter(written.iter().map(|row| &row[&field.name])));
        let read = values(table, &path);
        assert_eq!(read.len(), written.len());
        read.iter()
            .zip(&written)
            .for_each(|(read, written)| assert!(is_same(&field.ty, read.datum(), written), "{written}"));
        let below = field.ty.fields().map(|fields| check(table, fields, &path, &written));
        (field.name.clone(), json!([format!("{:?}", std::mem::discriminant(&field.ty)), below]))
    };
    fields.iter().zip(0..).map(check_field).collect()
}

#[test]
fn random_documents_split_over_files_in_any_order_give_the_same_rows() {
    for seed in 0..40 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut documents: Vec<_> = (0..rng.random_range(1..25)).map(|_| random_object(rng, 3)).collect();
        let folder = Folder::new();
        let types = ["a", "b"].map(|name| {
            documents.shuffle(rng);
            for (number, part) in documents.chunks(rng.random_range(1..25)).enumerate() {
                let content = match rng.random_range(0..4) {
                    0 => part.iter().map(|document| format!("{document}\n")).collect(),
                    1 => part.iter().map(|document| format!("{document:#}\n")).collect(),
                    2 => format!("{}", json!(part)),
                    _ => format!("{:#}", json!(part)),
                };
                fs::write(folder.path(&format!("{name}/{number:02}.json")), content).unwrap();
            }
            let mut hints = if rng.random() { star() } else { Default::default() };
            hints.names = (0..12).filter(|_| rng.random()).map(|key| format!("k{key}")).collect();
            let table =
                try_open(&folder, name, &[("blockSize", &rng.random_range(1..400).to_string())], hints).unwrap();
            check(&*table, &table.fields()[..table.visible_fields()], &[], &Vec::from_iter(&documents))
        });
        assert_eq!(types[0], types[1], "seed {seed}");
    }
}

#[test]
fn damaged_documents_are_refused_exactly_when_they_are_not_json() {
    for seed in 0..200 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut content = json!([random_object(rng, 3), random_object(rng, 3)]).to_string().into_bytes();
        let at = rng.random_range(2..content.len());
        match rng.random_range(0..3) {
            0 => content.truncate(at),
            1 => drop(content.remove(at)),
            _ => content[at] = *b"{}[]\",:\\0e.-\n\0\xFF".choose(rng).unwrap(),
        }
        let is_json = serde_json::from_slice::<Vec<Map<String, Value>>>(&content).is_ok();
        let size = rng.random_range(1..200).to_string();
        let table = try_open(&folder_with("a.json", &content), "a.json", &[("blockSize", &size)], star());
        assert_eq!(table.is_ok(), is_json, "{}", content.escape_ascii());
    }
}

/// Records that repeat an earlier one's shape are not parsed, so each change here must be noticed some other way.
#[test]
fn a_changed_record_among_many_alike_reads_as_it_would_alone() {
    const CHANGES: [&str; 24] = [
        "",
        "0",
        "00",
        "-",
        ".",
        "e",
        "e999",
        "1234567890123456789",
        "\"",
        "\\",
        "\\\\",
        "\\\"",
        "\\u00e9",
        "\\u00g9",
        "\\x",
        "\t",
        "\n",
        " ",
        ":",
        "\":",
        ",",
        "}",
        "é",
        "null",
    ];
    let record = |rng: &mut StdRng| {
        let (text, n) = ("x".repeat(rng.random_range(0..70)), rng.random_range(-99..99));
        format!(r#"{{"k1": "{text}\"", "": {{"n":{n},"f":{n}.05}},"list":["{n}",{n}],"ok":true}}"#)
    };
    let folder = Folder::new();
    let cases = Vec::from_iter((0..1200).map(|seed| {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut lines: Vec<_> = (0..4).map(|_| record(rng)).collect();
        let at = rng.random_range(0..lines[2].len());
        lines[2].replace_range(at..at + rng.random_range(0..2), CHANGES.choose(rng).unwrap());
        let content = if rng.random() { lines.join("\n") } else { format!("[\n  {}\n]", lines.join(",\r\n  ")) };
        fs::write(folder.path(&format!("{seed}.json")), &content).unwrap();
        (format!("{seed}.json"), content)
    }));
    for (name, content) in cases {
        let outcome = |size| {
            let table = try_open(&folder, &name, &[("blockSize", size)], star());
            table.map(|table| describe(&*table)).map_err(|error| error.message.clone())
        };
        assert_eq!(outcome("10000"), outcome("40"), "{content}");
    }
}
