//! Random tables. They vary in all that the executor specializes on: size, row groups, ranges, density, order,
//! uniqueness, dictionaries and NULLs.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, Float64Array, Int64Array, ListArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int32Type, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

use super::dice::Dice;
use super::scope::Column;
use super::value::{INEXACT, INT2, INT4, INT8, Kind, Shape, Value};

/// Tables and queries share these, so that names shadow each other and `USING` finds something.
pub const NAMES: [&str; 12] = ["id", "k", "j", "w", "n", "m", "f", "s", "t", "b", "d", "ts"];

#[rustfmt::skip]
pub const WORDS: [&str; 20] = [
    "", "a", "A", "ab", "abc", "b", " a", "a ", "a%", "a_c", "é", "数据", "10", "9", "twelve bytes", "thirteen byte",
    "thirteen bytes", "a long common prefix, and then 1", "a long common prefix, and then 2", "zebra",
];

const FORMAT: FormatOptions = FormatOptions::new().with_null("NULL");

const DAY_MICROS: i64 = 86_400_000_000;
/// The days from 1970 to the first and last of the years with four digits, and to the end of February 2024.
const DAYS: [i64; 3] = [-719_162, 2_932_896, 19_780];

pub struct Table {
    pub name: String,
    pub rows: usize,
    pub columns: Vec<Column>,
    arrays: Vec<ArrayRef>,
    /// The rows in a row group, and whether pages use dictionaries.
    layout: (usize, bool),
}

/// From the smallest to the largest.
pub fn tables(dice: &mut Dice, has_large: bool) -> Vec<Table> {
    // The keys of all tables are drawn from one sequence, so that they match.
    let starts = [0, 1, 1, -5, 250, 65_530, i64::from(i32::MAX) - 280_000, -(1 << 40)];
    let keys = (dice.pick(&starts), dice.pick(&[1, 1, 1, 1, 3, 1000, 1 << 33]));
    let sizes = [0..=0, 1..=1, 2..=5, 4..=9, 6..=14, 10..=24, 30..=70, 300..=600, 2049..=7000, 33_000..=70_000];
    let sizes = sizes.into_iter().take(9 + usize::from(has_large)).enumerate();
    let table = |(index, size)| {
        let rows = dice.within(size) as usize;
        Maker { dice, rows, keys }.table(format!("t{index}"))
    };
    sizes.map(table).collect()
}

struct Maker<'a> {
    dice: &'a mut Dice,
    rows: usize,
    /// The first key, and the step to the next.
    keys: (i64, i64),
}

impl Maker<'_> {
    fn table(mut self, name: String) -> Table {
        let (mut columns, mut arrays) = (Vec::new(), Vec::new());
        for name in NAMES.into_iter().chain(["xs"]) {
            if name == "id" || name == "k" || self.dice.percent(65) {
                let draws = self.draws(name);
                let (array, shape) = self.array(name, &draws);
                columns.push(Column::new(name, &self.describe(&array, shape, &draws)));
                arrays.push(array);
            }
        }
        let groups = self.dice.pick(&[1, 1, 2, 3, 7]);
        let layout = (self.rows.div_ceil(groups).max(1), self.dice.percent(70));
        Table { name, rows: self.rows, columns, arrays, layout }
    }

    /// A small number for each row, from which its value is made.
    fn draws(&mut self, name: &str) -> Vec<Option<i64>> {
        let (dice, rows) = (&mut *self.dice, self.rows as i64);
        let count = match name {
            "j" => dice.pick(&[2, 4, 7]),
            "k" if rows > 100 => dice.pick(&[40, rows / 20, rows / 3, rows, 4 * rows]),
            _ => dice.pick(&[1, 3, 6, 12, 20, 300.min(rows + 1), rows / 3 + 1, 4 * rows + 1]),
        };
        let mut draws: Vec<_> = match (name, dice.below(4)) {
            ("id", 0) => (0..rows).map(|row| 2 * row + dice.within(0..=1)).collect(),
            ("id", _) => (0..rows).collect(),
            (_, 0) => (0..rows).map(|row| row * count / rows).collect(),
            (_, 1) if name != "k" => {
                (0..rows).map(|_| dice.within(0..=count - 1)).map(|draw| draw * draw / count).collect()
            }
            _ => (0..rows).map(|_| dice.within(0..=count - 1)).collect(),
        };
        match dice.below(8) {
            0 => draws.reverse(),
            1 | 2 => dice.shuffle(&mut draws),
            _ => {}
        }
        let mut draws: Vec<_> = draws.into_iter().map(Some).collect();
        if name != "id" && rows > 0 {
            match dice.below(20) {
                0..8 => {}
                8 => draws.fill(None),
                9 | 10 => draws[dice.below(self.rows)] = None,
                11 => draws[self.rows / 2..].fill(None),
                _ => draws.iter_mut().filter(|_| dice.percent(20)).for_each(|draw| *draw = None),
            }
        }
        draws
    }

    fn array(&mut self, name: &str, draws: &[Option<i64>]) -> (ArrayRef, Shape) {
        let dice = &mut *self.dice;
        let mapped = |value: &dyn Fn(i64) -> i64| draws.iter().map(|draw| draw.map(value)).collect::<Int64Array>();
        match name {
            "id" | "k" => integers(mapped(&|draw| self.keys.0 + draw * self.keys.1), dice),
            "j" => integers(mapped(&|draw| draw - 1), dice),
            "w" => {
                let end = dice.pick(&[127, 255, 32_767, 65_535, i64::from(i32::MAX), 1 << 32, 1 << 53, i64::MAX]);
                let (step, least) = (dice.pick(&[1, 7, end / 300_000]), dice.pick(&[-end - 1, 0]));
                integers(
                    mapped(&|draw| [0, end, least, -1, end - 1].get(draw as usize).map_or(draw * step, |&edge| edge)),
                    dice,
                )
            }
            "n" | "m" => decimals(draws, dice),
            "f" => floats(draws, dice),
            "s" | "t" => {
                let prefix = dice.pick(&["", "ab", "a long common prefix, and then ", "é"]);
                let word =
                    |draw: i64| WORDS.get(draw as usize).map_or_else(|| format!("{prefix}{draw}"), |&word| word.into());
                let first = dice.pick(&[0, 0, 8, 13]);
                (
                    Arc::new(draws.iter().map(|draw| draw.map(|draw| word(first + draw))).collect::<StringArray>()),
                    Shape::of(Kind::Text),
                )
            }
            "b" => (cast(&mapped(&|draw| draw % 2), &DataType::Boolean).unwrap(), Shape::of(Kind::Bool)),
            "d" | "ts" => {
                let (has_ends, step) = (dice.percent(15), dice.pick(&[DAY_MICROS, DAY_MICROS / 4, 61_500_000]));
                let first = dice.pick(&[DAYS[2], DAYS[2], DAYS[2], -3, 10_955]);
                let micros = |draw: i64, step: i64| match draw {
                    1 | 2 if has_ends => DAYS[draw as usize - 1] * DAY_MICROS,
                    _ => first * DAY_MICROS + draw * step,
                };
                if name == "d" {
                    let days = cast(&mapped(&|draw| micros(draw, DAY_MICROS) / DAY_MICROS), &DataType::Int32).unwrap();
                    (cast(&days, &DataType::Date32).unwrap(), Shape::of(Kind::Date))
                } else {
                    let ty = DataType::Timestamp(TimeUnit::Microsecond, None);
                    (cast(&mapped(&|draw| micros(draw, step)), &ty).unwrap(), Shape::of(Kind::Timestamp))
                }
            }
            _ => {
                let items =
                    |draw: i64| (0..draw % 4).map(move |at| Some((draw + 2 * at) as i32 % 7).filter(|&item| item < 6));
                let lists = ListArray::from_iter_primitive::<Int32Type, _, _>(draws.iter().map(|draw| draw.map(items)));
                (Arc::new(lists), Shape::of(Kind::Array))
            }
        }
    }

    fn describe(&mut self, array: &ArrayRef, shape: Shape, draws: &[Option<i64>]) -> Value {
        let formatter = ArrayFormatter::try_new(array, &FORMAT).unwrap();
        let mut rows: Vec<_> = (0..self.rows).filter(|&row| draws[row].is_some()).collect();
        let mut copies = HashMap::<_, u32>::new();
        let count = |&row: &usize| {
            *copies.entry(text(&formatter, row, shape.kind)).and_modify(|count| *count += 1).or_insert(1)
        };
        let copies = rows.iter().map(count).max().unwrap_or(1).into();
        let ends = [rows.iter().min_by_key(|&&row| draws[row]), rows.iter().max_by_key(|&&row| draws[row])]
            .map(Option::<&_>::copied);
        rows = (0..8).filter_map(|_| self.dice.any(&rows)).chain(ends.into_iter().flatten()).collect();
        let literal = |row| match text(&formatter, row, shape.kind) {
            number if shape.kind <= Kind::Numeric => number,
            other => format!("'{other}'"),
        };
        Value { copies, samples: rows.into_iter().map(literal).collect(), ..Value::atom("", shape) }
    }
}

/// In a type that holds them, which is often the narrowest.
fn integers(values: Int64Array, dice: &mut Dice) -> (ArrayRef, Shape) {
    let types = [(16, DataType::Int16, INT2), (32, DataType::Int32, INT4), (64, DataType::Int64, INT8)];
    let holds = |bits: u32| values.iter().flatten().all(|value| matches!(value >> (bits - 1), -1 | 0));
    let (_, ty, limit) = dice.pick(&types.into_iter().filter(|(bits, ..)| holds(*bits)).take(2).collect::<Vec<_>>());
    let max = values.iter().flatten().map(i64::unsigned_abs).max().unwrap_or(0);
    (cast(&values, &ty).unwrap(), Shape::int(max as f64, limit))
}

fn decimals(draws: &[Option<i64>], dice: &mut Dice) -> (ArrayRef, Shape) {
    let (precision, scale) = dice.pick(&[(9, 2), (9, 2), (12, 2), (15, 4), (18, 0), (10, 1), (20, 2), (30, 6)]);
    let (end, unit) = (10i128.pow(precision) - 1, 10i128.pow(scale));
    let (has_ends, step) = (dice.percent(20), dice.pick(&[1, unit / 4 + 1, unit / 2, unit]));
    let value = |draw: i64| match draw {
        1 | 3 if has_ends => end * i128::from(draw - 2),
        _ => i128::from(draw - 2) * step,
    };
    let values: Decimal128Array = draws.iter().map(|draw| draw.map(value)).collect();
    let max = values.iter().flatten().map(i128::abs).max().unwrap_or(0) as f64 / unit as f64;
    let array = values.with_precision_and_scale(precision as u8, scale as i8).unwrap();
    (Arc::new(array), Shape::number(Kind::Numeric, max, scale as i32))
}

fn floats(draws: &[Option<i64>], dice: &mut Dice) -> (ArrayRef, Shape) {
    let specials = [0.0, -0.0, f64::NAN, f64::INFINITY, 1.0, f64::NEG_INFINITY, -f64::NAN];
    let (specials, step, scale) = (&specials[..dice.pick(&[0, 0, 2, 7])], dice.pick(&[0.25, 0.25, 1.0, 0.1]), 2);
    let value = |draw: i64| specials.get(draw as usize).map_or((draw - 3) as f64 * step, |&special| special);
    let values: Float64Array = draws.iter().map(|draw| draw.map(value)).collect();
    let max = values.iter().flatten().filter(|value| value.is_finite()).map(f64::abs).fold(0.0, f64::max);
    (Arc::new(values), Shape::number(Kind::Float, max, if step == 0.1 { INEXACT } else { scale }))
}

/// As PostgreSQL reads it.
fn text(formatter: &ArrayFormatter, row: usize, kind: Kind) -> String {
    let text = formatter.value(row).to_string();
    if kind == Kind::Array { text.replace('[', "{").replace(']', "}") } else { text }
}

impl Table {
    pub fn write_parquet(&self, folder: &Path) {
        let columns = self.columns.iter().zip(&self.arrays).map(|(column, array)| (&column.name, array.clone(), true));
        let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
        let (group_rows, has_dictionaries) = self.layout;
        let properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(group_rows))
            .set_dictionary_enabled(has_dictionaries);
        let file = File::create(folder.join(format!("{}.parquet", self.name))).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
    }

    /// The statement that makes this table in PostgreSQL, and the text that `COPY` fills it from.
    pub fn definition(&self) -> (String, String) {
        let column =
            |(column, array): (&Column, &ArrayRef)| format!("{} {}", column.name, type_name(array.data_type()));
        let columns: Vec<_> = self.columns.iter().zip(&self.arrays).map(column).collect();
        let mut lines = vec![String::new(); self.rows];
        for (column, array) in self.columns.iter().zip(&self.arrays) {
            let formatter = ArrayFormatter::try_new(array, &FORMAT).unwrap();
            for (row, line) in lines.iter_mut().enumerate() {
                line.push_str(&if array.is_null(row) {
                    "\\N".into()
                } else {
                    text(&formatter, row, column.value.shape.kind)
                });
                line.push('\t');
            }
        }
        let lines = lines.iter().flat_map(|line| [&line[..line.len() - 1], "\n"]).collect();
        (format!("CREATE TABLE {} ({})", self.name, columns.join(", ")), lines)
    }
}

fn type_name(ty: &DataType) -> String {
    match ty {
        DataType::Int16 => "smallint".into(),
        DataType::Int32 => "integer".into(),
        DataType::Int64 => "bigint".into(),
        DataType::Decimal128(precision, scale) => format!("numeric({precision}, {scale})"),
        DataType::Float64 => "float8".into(),
        DataType::Utf8 => "text".into(),
        DataType::Boolean => "boolean".into(),
        DataType::Date32 => "date".into(),
        DataType::Timestamp(..) => "timestamp".into(),
        _ => "integer[]".into(),
    }
}
