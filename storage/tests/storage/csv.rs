//! Delimited text: separators, headers, quoting and types.

use std::fs;

use rand::prelude::*;
use wimble_sql::{Field, Type, Value};
use wimble_storage::options::Options;
use wimble_storage::plugin::{Plugin, Request};

use crate::folder::{Folder, try_values, values};
use crate::text::{describe, failure, folder_with, read, star, try_open};

fn csv(content: &str) -> Vec<String> {
    read("a.csv", content, &[])
}

/// The type and values of one column of a file with this separator.
fn column(separator: char, cells: &[&str]) -> String {
    let rows: String = cells.iter().map(|cell| format!("x{separator}{cell}\n")).collect();
    csv(&format!("k{separator}v\n{rows}"))[1]["v ".len()..].to_owned()
}

#[test]
fn one_table_reads_the_same_however_it_was_saved() {
    for content in [
        "town,n\nUlm,1\nSt Ives,2\n",
        "town;n\r\nUlm;1\r\nSt Ives;2",
        "town\tn\rUlm\t1\rSt Ives\t2\r",
        "town|n|\nUlm|1|\nSt Ives|2|\n",
        "sep=^\ntown^n\nUlm^1\nSt Ives^2\n",
        "\"town\",\"n\"\n\"Ulm\",\"1\"\n\"St Ives\",\"2\"\n",
        "town , n\n Ulm , 1\n \"St Ives\" , 2 \n",
        "\n\ntown,n\n\nUlm,1,,\n,\n   \nSt Ives,2\n\n",
        "Towns\ntown,n\nUlm,1\nSt Ives,2\n",
        "Towns,\n,\ntown,n\nUlm,1\nSt Ives,2\n",
        "Towns, by size\nMay\n\ntown;n\nUlm;1\nSt Ives;2\n",
        "# Source: \"census\ntown,n\nUlm,1\n# more\nSt Ives,2\n",
        ",town,n\n,Ulm,1\n,St Ives,2\n",
    ] {
        assert_eq!(csv(content), ["town Text: Ulm|St Ives", "n Int8: 1|2"], "{content:?}");
    }
}

#[test]
fn skipped_titles_are_a_notice() {
    let folder = folder_with("a.csv", "Report\nBy:,Ann\n\na,b,c\n1,2,3\n");
    assert_eq!(folder.open("a.csv").notices(), ["file \"a.csv\": skipped 2 title rows above the header"]);
}

#[test]
fn a_row_of_totals_is_kept_with_a_notice() {
    let table = folder_with("a.csv", "town,n\nUlm,1\n\"Total:\",1\n,\n").open("a.csv");
    assert_eq!(table.rows(), 2);
    assert_eq!(table.notices(), ["file \"a.csv\": its last row is labelled \"Total:\", and is read like any other"]);
}

#[test]
fn one_column_is_not_cut_by_separators_in_its_values() {
    assert_eq!(csv("note\nfine\nwet;muddy\n"), ["note Text: fine|wet;muddy"]);
    assert_eq!(csv("name\nDoe, Jo\nRoe, Al\n"), ["name Text: Doe, Jo|Roe, Al"]);
    assert_eq!(csv("price\n1,5\n2,5\n"), ["price Text: 1,5|2,5"]);
    assert_eq!(csv("colour\n#fff\n"), ["colour Text: #fff"]);
}

#[test]
fn columns_get_distinct_names() {
    assert_eq!(csv("a,a,,a_2\n1,2,3,4\n"), ["a Int8: 1", "a_3 Int8: 2", "column3 Int8: 3", "a_2 Int8: 4"]);
    assert_eq!(csv("1,oak\n2,elm,x\n"), ["column1 Int8: 1|2", "column2 Text: oak|elm", "column3 Text: NULL|x"]);
    assert_eq!(csv("land,2020\nNO,5.5\n"), ["land Text: NO", "2020 Float8: 5.5"]);
    assert_eq!(csv("Ann,1990\nBo,1985\n"), ["column1 Text: Ann|Bo", "column2 Int8: 1990|1985"]);
    assert_eq!(csv("a,b\n"), ["a Mixed: ", "b Mixed: "]);
    assert!(csv("").is_empty());
}

#[test]
fn numbers() {
    assert_eq!(column(',', &["1", "-9223372036854775808", ""]), "Int8: 1|-9223372036854775808|NULL");
    assert_eq!(column(',', &["1", "9223372036854775808"]), "Decimal(38,0): 1|9223372036854775808");
    assert_eq!(column(',', &["1", "-0.25", ".5", "1E3", "NaN", "-inf"]), "Float8: 1|-0.25|0.5|1000|NaN|-Infinity");
    assert_eq!(column(',', &["1.50", "n/a"]), "Drifted: 1.50|n/a");
    assert_eq!(column(',', &["007", "+4915", "1e999", "Nan"]), "Text: 007|+4915|1e999|Nan");
    assert_eq!(column(',', &["\"1,234\""]), "Text: 1,234");
    assert_eq!(column(',', &["TRUE", "false"]), "Bool: t|f");
}

#[test]
fn decimal_commas() {
    assert_eq!(column(';', &["1,5", "-2", "1.234,5", "1.234", "1.000.000"]), "Float8: 1.5|-2|1234.5|1234|1000000");
    assert_eq!(column(';', &["1.234", "0.5"]), "Float8: 1.234|0.5");
    assert_eq!(column(';', &["1,5", "2.5"]), "Drifted: 1,5|2.5");
    assert_eq!(column(';', &["192.168.100.200"]), "Text: 192.168.100.200");
    assert_eq!(column(';', &["1\u{A0}234,5", "2\u{202F}000"]), "Float8: 1234.5|2000");
    assert_eq!(csv("a;b\n1,5;1.234\n2;7\n"), ["a Float8: 1.5|2", "b Float8: 1234|7"]);
    assert_eq!(csv("a;b\n1,5;1.234\n"), ["a Float8: 1.5", "b Text: 1.234"]);
    assert_eq!(csv("1,5;2,5\n3,5;4,5\n"), ["column1 Float8: 1.5|3.5", "column2 Float8: 2.5|4.5"]);
}

#[test]
fn dates() {
    for spelling in
        ["2024-01-31", "2024/1/31", "31.01.2024", "31/01/2024", "1/31/2024", "31-Jan-2024", "\"January 31, 2024\""]
    {
        assert_eq!(column(',', &[spelling]), "Date: 2024-01-31");
    }
    assert_eq!(column(',', &["01/02/2024", "13/02/2024"]), "Date: 2024-02-01|2024-02-13");
    assert_eq!(column(',', &["01/02/2024", "02/13/2024"]), "Date: 2024-01-02|2024-02-13");
    assert_eq!(column(',', &["01/02/2024", "03/04/2024"]), "Text: 01/02/2024|03/04/2024");
    assert_eq!(column(',', &["13/02/2024", "02/13/2024"]), "Text: 13/02/2024|02/13/2024");
    assert_eq!(column(',', &["2024-02-29", "2023-02-29"]), "Text: 2024-02-29|2023-02-29");
    assert_eq!(
        column(',', &["1969-12-31", "2024-02-29T23:59:59.25", "2024-03-01 12:05 AM"]),
        "Timestamp: 1969-12-31 00:00:00|2024-02-29 23:59:59.25|2024-03-01 00:05:00"
    );
    assert_eq!(
        column(',', &["2024-01-01T00:00:00Z", "2024-01-01 05:30:00+05:30"]),
        "TimestampTz: 2024-01-01 00:00:00+00|2024-01-01 00:00:00+00"
    );
    assert!(column(',', &["2024-01-01T00:00:00Z", "2024-01-01 00:00:00"]).starts_with("Text"));
}

#[test]
fn quotes() {
    let cells = ["\"a,\n\"\"b\"\"\"", "6\" nail", "\"Hi\" she said", "\" x \"", "\"\""];
    assert_eq!(column(',', &cells), "Text: a,\n\"b\"|6\" nail|\"Hi\" she said| x |NULL");
    assert_eq!(
        read("a.csv", "a,b\n\"x\\\"y\\\\\",\"p\\q\"\n", &[("escape", "\\")]),
        ["a Text: x\"y\\", "b Text: p\\q"]
    );
    assert_eq!(read("a.csv", "a,b\n\"x,y\n", &[("quote", "")]), ["a Text: \"x", "b Text: y"]);
}

#[test]
fn faults_name_the_line() {
    for (content, fault) in [
        ("a,b\n1,2\n3,4,5\n", "line 3: expected no more fields than the header has"),
        ("a,b\nx,y,z\np,q,r\n", "line 2: expected no more fields than the header has"),
        ("a,b\n1,2\n3,\"x\n4,y\n", "line 3: expected a closing quote, but the file ends"),
        ("a,b\n1,\"x\n2,\"y\"\n", "line 3: expected a separator after the closing quote"),
    ] {
        assert_eq!(failure("a.csv", content, &[]).message, format!("cannot read file \"a.csv\" at {fault}"));
    }
}

#[test]
fn bad_rows_are_skipped_on_request_and_leave_no_trace_in_the_types() {
    let (content, skip) = (b"a,b\n1,2\nx,y,z\n\xFF,5\n3,4\n", [("skipMalformedRows", "true")]);
    assert_eq!(read("a.csv", content, &skip), ["a Int8: 1|3", "b Int8: 2|4"]);
    let notices = try_open(&folder_with("a.csv", content), "a.csv", &skip, star()).unwrap().notices();
    assert!(notices[0].starts_with("file \"a.csv\": skipped 2 bad rows, the first at line 3"), "{notices:?}");
}

#[test]
fn drills_options() {
    let options = [("fieldDelimiter", "^"), ("lineDelimiter", "~"), ("skipFirstLine", "true"), ("comment", "!")];
    assert_eq!(read("a.csv", "junk~a^b~!c^d~", &options), ["column1 Text: a", "column2 Text: b"]);
    assert_eq!(read("a.csvh", "1,2\n3,4\n", &[]), ["1 Int8: 3", "2 Int8: 4"]);
    assert_eq!(read("a.csv", "a,b\n1,2.0\n", &[("allTextMode", "true")]), ["a Text: 1", "b Text: 2.0"]);
    let raw = read("a.csv", "a,b\n\n07,,\"x,y\"\n", &[("columnsArray", "true")]);
    assert_eq!(raw, [r#"columns [Text]: {a,b}|{07,"","x,y"}"#]);
}

#[test]
fn declared_types_replace_discovered_ones() {
    let folder = folder_with("a.csv", "07,1.50,x\n8,2,y\n");
    let mut options = Options::default();
    let price = Type::Decimal { precision: 5, scale: 2 };
    options.schema = vec![Field::new("n", Type::Int4), Field::new("price", price), Field::new("bad", Type::Int8)];
    let table = folder.workspace.open("a.csv", &Request { options, ..Request::default() }).unwrap().unwrap();
    assert_eq!(values(&*table, &[0]), [Value::Int(7), Value::Int(8)]);
    assert_eq!(values(&*table, &[1]), [Value::Wide(150), Value::Wide(200)]);
    let message = try_values(&*table, &[2]).unwrap_err().message.clone();
    assert_eq!(message, "cannot read file \"a.csv\" at line 1: invalid input syntax for type bigint: \"x\"");
}

#[test]
fn a_number_keeps_its_spelling_where_another_file_makes_it_text() {
    let folder = folder_with("t/a.csv", "k,v\na,1.50\n");
    fs::write(folder.path("t/b.csv"), "v,k\nnone,b\n").unwrap();
    assert_eq!(describe(&*try_open(&folder, "t", &[], star()).unwrap()), ["k Text: a|b", "v Drifted: 1.50|none"]);
}

/// The text looks like records of its own, so that guesses of where a split starts go wrong.
#[test]
fn any_size_of_split_gives_back_what_was_written() {
    const PIECES: [&str; 9] = ["\n1,2.5,x\n", "\"", ",", "\r\n", "é", "門", " ", "\"\"", "plain words"];
    for seed in 0..30 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let line_end = ["\n", "\r\n", "\r"].choose(rng).unwrap();
        let (mut content, mut written) = (format!("n,f,t{line_end}"), [const { Vec::new() }; 3]);
        for _ in 0..rng.random_range(1..150) {
            let n = rng.random::<i64>() >> rng.random_range(0..64);
            let f = format!(
                "{:.*}",
                rng.random_range(1..12),
                rng.random_range(-1.0..1.0) * 10_f64.powi(rng.random_range(0..10))
            );
            let t = (0..rng.random_range(0..9)).fold("t".to_owned(), |text, _| text + PIECES.choose(rng).unwrap());
            content += &format!("{n},{f},\"{}\"{line_end}", t.replace('"', "\"\""));
            let row = [Value::Int(n), Value::Float(f.parse().unwrap()), Value::Text(t.into())];
            written.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        }
        let (folder, size) = (folder_with("a.csv", content), rng.random_range(1..900).to_string());
        let hints = if rng.random() { star() } else { Default::default() };
        let table = try_open(&folder, "a.csv", &[("blockSize", &size)], hints).unwrap();
        assert_eq!([0, 1, 2].map(|column| values(&*table, &[column])), written, "seed {seed}");
    }
}

#[test]
fn arbitrary_text_never_panics_and_never_depends_on_the_splits() {
    const PIECES: [&str; 16] =
        [",", ",", ";", "\n", "\n", "\r", "\"", "\"", " ", "1", "-", ".", "é", "#", "2024-01-02", "a"];
    for seed in 0..150 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let content: String = (0..rng.random_range(0..60)).map(|_| *PIECES.choose(rng).unwrap()).collect();
        let folder = folder_with("a.csv", &content);
        let skip = rng.random::<bool>().to_string();
        let outcome = |size| {
            let table = try_open(&folder, "a.csv", &[("blockSize", size), ("skipMalformedRows", &skip)], star());
            table.map(|table| (describe(&*table), table.notices())).map_err(|error| error.message.clone())
        };
        assert_eq!(outcome("3"), outcome("1000"), "{content:?}");
    }
}

/// Regular rows are read a column at a time, and all rows singly when bad ones may be skipped. The two must agree.
#[test]
fn an_odd_cell_among_regular_rows_reads_as_it_would_alone() {
    const CELLS: [&str; 24] = [
        "",
        "\"\"",
        " ",
        "7",
        " 7",
        "-",
        "-7 ",
        "07",
        "\"7\"",
        "7.",
        ".5",
        "0.5",
        "00.5",
        "1.2.3",
        "1e3",
        "x",
        " x ",
        "\" x\"",
        "6\" nail",
        "\"a\"\"\n\"",
        "#",
        "12345678901234567890",
        "2023-02-29",
        "2024-01-02 03:04:05",
    ];
    let folder = Folder::new();
    let cases = Vec::from_iter((0..600).map(|seed| {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut rows = vec![vec!["12", "-3.25", "2024-01-02", "\"a, b\"", "word"]; 9];
        (0..2).for_each(|_| *rows[6].choose_mut(rng).unwrap() = CELLS.choose(rng).unwrap());
        rows[7].truncate(rng.random_range(0..9));
        // A long first row fills the first run, which settles what is usual in each column.
        let long = "w".repeat(16_320);
        rows[0][4] = &long;
        let lines = Vec::from_iter(rows.iter().map(|cells| cells.join(",")));
        let content = format!("a,b,c,d,e\n{}", lines.join(["\n", "\r\n"].choose(rng).unwrap()));
        fs::write(folder.path(&format!("{seed}.csv")), &content).unwrap();
        (format!("{seed}.csv"), content)
    }));
    for (name, content) in cases {
        let outcome = |skip| describe(&*try_open(&folder, &name, &[("skipMalformedRows", skip)], star()).unwrap());
        assert_eq!(outcome("false"), outcome("true"), "{content}");
    }
}

#[test]
fn numbers_as_people_type_them_are_numbers_unless_they_could_be_something_else() {
    let column = |values: &[&str]| {
        let rows: String = values.iter().map(|value| format!("\"{value}\",1\n")).collect();
        read("a.csv", format!("```csv\nv,n\n{rows}```\n"), &[]).remove(0)
    };
    assert_eq!(column(&["−7.25", "１２．５", "(1.5)", "2.5-", "(3)"]), "v Float8: -7.25|12.5|-1.5|-2.5|-3");
    assert_eq!(column(&["1,234", "(1,234.50)"]), "v Float8: 1234|-1234.5");
    assert_eq!(column(&["1,234", "0.5"]), "v Float8: 1234|0.5");
    assert_eq!(column(&["1,234,567", "-1,000", "5"]), "v Int8: 1234567|-1000|5");
    assert_eq!(column(&["1,234", "5"]), "v Drifted: 1,234|5");
    assert_eq!(column(&["2-", "1"]), "v Drifted: 2-|1");
    assert_eq!(column(&["(1)", "(2)"]), "v Text: (1)|(2)");
}
