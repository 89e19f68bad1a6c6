//! Aligned tables. On a terminal, the widest columns wrap until the table fits.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};
use wimble_sql::Field;

/// A table's widths come from a page of rows, so that a long result streams in bounded memory.
const PAGE_ROWS: usize = 10_000;
const PAGE_BYTES: usize = 32 << 20;
/// A column is not wrapped to less than this.
const WRAPPED_WIDTH_MIN: usize = 12;
/// A space on each side of a value, and a bar.
const GAP: usize = 3;

pub struct Table {
    names: Vec<String>,
    is_number: Vec<bool>,
    width_max: Option<usize>,
    expanded: Option<bool>,
    page: Vec<Vec<String>>,
    page_bytes: usize,
    rows: usize,
}

impl Table {
    pub fn new(fields: &[Field], width_max: Option<usize>, expanded: Option<bool>) -> Self {
        let (names, is_number) = fields.iter().map(|field| (printable(&field.name), field.ty.is_number())).unzip();
        Self { names, is_number, width_max, expanded, page: Vec::new(), page_bytes: 0, rows: 0 }
    }

    pub fn push(&mut self, write_text: impl Fn(usize, &mut Vec<u8>) -> bool, out: &mut Vec<u8>) {
        if self.page.len() == PAGE_ROWS || self.page_bytes > PAGE_BYTES {
            self.write_page(out);
        }
        let cell = |column| {
            let mut text = Vec::new();
            write_text(column, &mut text);
            self.page_bytes += text.len() + size_of::<String>();
            printable(&String::from_utf8_lossy(&text))
        };
        self.page.push((0..self.names.len()).map(cell).collect());
        self.rows += 1;
    }

    pub fn finish(mut self, out: &mut Vec<u8>) {
        self.write_page(out);
        out.extend(format!("({} row{})\n", self.rows, if self.rows == 1 { "" } else { "s" }).bytes());
    }

    fn write_page(&mut self, out: &mut Vec<u8>) {
        let width = |column: usize| self.page.iter().chain([&self.names]).map(|row| row[column].width()).max();
        let natural: Vec<_> = (0..self.names.len()).filter_map(width).collect();
        let fitted = self.width_max.map_or(Some(natural.clone()), |width_max| fit(&natural, width_max));
        match (self.expanded, fitted) {
            (Some(true), _) | (None, None) => self.write_records(natural.into_iter().max().unwrap_or(0), out),
            (_, fitted) => self.write_grid(&fitted.unwrap_or(natural), out),
        }
        (self.page, self.page_bytes) = Default::default();
    }

    fn write_grid(&self, widths: &[usize], out: &mut Vec<u8>) {
        write_row(&self.names, widths, |_, spare| spare / 2, out);
        out.extend(widths.iter().map(|width| "-".repeat(width + 2)).collect::<Vec<_>>().join("+").bytes());
        out.push(b'\n');
        for row in &self.page {
            write_row(row, widths, |column, spare| if self.is_number[column] { spare } else { 0 }, out);
        }
    }

    fn write_records(&self, widest: usize, out: &mut Vec<u8>) {
        let room = self.width_max.map_or(usize::MAX, |width| width.saturating_sub(2 * GAP - 1).max(4));
        let names = self.names.iter().map(|name| name.width()).max().unwrap_or(0).min(room / 2);
        let widths = [names, widest.min(room - names)];
        for (number, row) in (self.rows - self.page.len() + 1..).zip(&self.page) {
            let rule = (widths[0] + widths[1] + 2 * GAP - 1).min(self.width_max.unwrap_or(80));
            out.extend(format!("{:-<rule$}\n", format!("-[ RECORD {number} ]")).bytes());
            for (name, value) in self.names.iter().zip(row) {
                write_row(&[name, value], &widths, |_, _| 0, out);
            }
        }
    }
}

/// Narrows the widest columns alike, by as little as will do.
fn fit(natural: &[usize], width_max: usize) -> Option<Vec<usize>> {
    let capped = |cap: usize| natural.iter().map(move |width| cap.min(*width));
    let fits = |cap: &usize| capped(*cap).map(|width| width + GAP).sum::<usize>() <= width_max + 1;
    (WRAPPED_WIDTH_MIN..=width_max).rev().find(fits).map(|cap| capped(cap).collect())
}

/// `indent` takes a column and its spare room.
fn write_row(cells: &[impl AsRef<str>], widths: &[usize], indent: impl Fn(usize, usize) -> usize, out: &mut Vec<u8>) {
    let mut rest: Vec<&str> = cells.iter().map(AsRef::as_ref).collect();
    loop {
        let mut line = String::new();
        for (column, (rest, &width)) in rest.iter_mut().zip(widths).enumerate() {
            let shown;
            (shown, *rest) = rest.split_at(line_end(rest, width));
            let spare = width.saturating_sub(shown.width());
            let left = indent(column, spare);
            line.extend([if column == 0 { " " } else { "| " }, &" ".repeat(left), shown]);
            line.extend([&*" ".repeat(spare - left), if rest.is_empty() { " " } else { "…" }]);
        }
        out.extend(line.trim_end().bytes().chain(*b"\n"));
        if rest.iter().all(|rest| rest.is_empty()) {
            return;
        }
    }
}

/// Where to break the text so that its first line is no wider than this: after a space, if there is one near.
fn line_end(text: &str, width: usize) -> usize {
    const EMOJI_STYLE: char = '\u{fe0f}';
    const BYTES_FOR_A_CELL_MAX: usize = 32;
    if text.len() <= (width + 1).saturating_mul(BYTES_FOR_A_CELL_MAX) && text.width() <= width {
        return text.len();
    }
    let mut used = 0;
    let overflows = |(at, character): &(usize, char)| {
        used += character.width().unwrap_or(0) + usize::from(*character == EMOJI_STYLE);
        used > width && *at > 0
    };
    let Some((end, _)) = text.char_indices().find(overflows) else { return text.len() };
    text[..end].rfind(' ').map(|space| space + 1).filter(|after| after * 2 > end).unwrap_or(end)
}

/// Spells out control characters, which would break the table or act on the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}
