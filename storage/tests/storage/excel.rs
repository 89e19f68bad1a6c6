//! Workbooks: sheets, titles and typed cells.

use crate::text::{describe, folder_with, star, try_open, zip};

const MAIN: &str = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

/// A cell is empty, a number, `@` and a date's serial number, `?` and a truth value, or `'` and text.
fn sheet(rows: &[&[&str]]) -> String {
    let cell = |place: String, value: &str| match value.split_at_checked(1) {
        None => String::new(),
        Some(("'", text)) => format!(r#"<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>"#),
        Some(("@", serial)) => format!(r#"<c r="{place}" s="1"><v>{serial}</v></c>"#),
        Some(("?", bit)) => format!(r#"<c r="{place}" t="b"><v>{bit}</v></c>"#),
        Some(_) => format!(r#"<c r="{place}"><v>{value}</v></c>"#),
    };
    let row = |(cells, row): (&&[&str], u32)| {
        let cells: String =
            cells.iter().zip('A'..).map(|(value, column)| cell(format!("{column}{row}"), value)).collect();
        format!(r#"<row r="{row}">{cells}</row>"#)
    };
    format!(
        r#"<worksheet xmlns="{MAIN}"><sheetData>{}</sheetData></worksheet>"#,
        rows.iter().zip(1..).map(row).collect::<String>()
    )
}

fn workbook() -> Vec<u8> {
    let relations = |links: &[(&str, &str)]| {
        let link = |(kind, target): &(&str, &str)| {
            format!(r#"<Relationship Id="{target}" Type="{RELATIONS}/{kind}" Target="{target}"/>"#)
        };
        format!("<Relationships>{}</Relationships>", links.iter().map(link).collect::<String>())
    };
    let sheets = r#"<sheet name="Notes" sheetId="1" r:id="worksheets/1.xml"/><sheet name="Stock" sheetId="2" r:id="worksheets/2.xml"/>"#;
    let stock = sheet(&[
        &["", "'Stock report"],
        &[],
        &["", "'part", "'version", "'kg", "'due", "'ok"],
        &["", "'6\" nail, long", "'3.10", "2", "@45322", "?1"],
        &["", "'bolt", "'007", "0.5", "", "?0", "'ask Jo"],
    ]);
    let parts = [
        ("_rels/.rels", relations(&[("officeDocument", "xl/workbook.xml")])),
        (
            "xl/workbook.xml",
            format!(r#"<workbook xmlns="{MAIN}" xmlns:r="{RELATIONS}"><sheets>{sheets}</sheets></workbook>"#),
        ),
        (
            "xl/_rels/workbook.xml.rels",
            relations(&[("worksheet", "worksheets/1.xml"), ("worksheet", "worksheets/2.xml")]),
        ),
        (
            "xl/styles.xml",
            r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#.to_owned(),
        ),
        ("xl/worksheets/1.xml", sheet(&[&["'Read me"], &["'Counted in May"]])),
        ("xl/worksheets/2.xml", stock),
    ];
    zip(&parts.each_ref().map(|(name, content)| (*name, content.as_bytes())))
}

#[test]
fn the_first_sheet_with_a_table_is_read_and_text_cells_stay_text() {
    let table = folder_with("a.xlsx", workbook());
    assert_eq!(
        describe(&*table.open("a")),
        [
            "part Text: 6\" nail, long|bolt",
            "version Drifted: 3.10|007",
            "kg Float8: 2|0.5",
            "due Date: 2024-01-31|NULL",
            "ok Bool: t|f",
            "column7 Text: NULL|ask Jo"
        ]
    );
}

#[test]
fn any_sheet_can_be_named() {
    let folder = folder_with("a.xlsx", workbook());
    let open = |sheet| try_open(&folder, "a.xlsx", &[("sheetName", sheet)], star());
    assert_eq!(describe(&*open("notes").unwrap()), ["Read me Text: Counted in May"]);
    assert_eq!(open("Sales").err().unwrap().hint.as_deref(), Some("Its sheets are 'Notes', 'Stock'."));
}

#[test]
fn a_damaged_workbook_is_named() {
    let folder = folder_with("a.xlsx", &workbook()[..400]);
    assert!(folder.try_open("a").err().unwrap().message.starts_with("cannot read file \"a.xlsx\""));
}
