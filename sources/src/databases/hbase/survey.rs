//! Finds a table's columns: `row_key`, and for each family a struct of its qualifiers.
//!
//! Only the rows themselves tell the qualifiers. So cells' names are read until each that the statement names has been
//! met. A family that is only read whole is not worth a pass over a large table, and is `jsonb` there.

use std::collections::BTreeSet;
use std::sync::Arc;

use wimble_sql::{Field, Result, Type};
use wimble_storage::drift::STRUCT_FIELDS_MAX;
use wimble_storage::options::Hints;

use super::cells;
use super::cluster::Cluster;
use super::columns::{Column, Encoding, Place, name_of};
use super::filters::Wanted;
use super::ranges::Ranges;
use super::scanner::Scanner;
use super::table::Table;

const KEY_COLUMN: &str = "row_key";
const PAGE_ROWS: u32 = 1000;
const PAGE_BYTES: usize = 2 << 20;
const FIRST_PAGES: usize = 8;
/// A table of more rows is large.
const SMALL_ROWS_MAX: usize = 10_000;

struct Family {
    name: Vec<u8>,
    is_read_whole: bool,
    /// The qualifiers that the statement names, as it spells them.
    named: Vec<String>,
    found: BTreeSet<Vec<u8>>,
    has_too_many: bool,
}

impl Family {
    fn new(name: &[u8], hints: &Hints) -> Self {
        let folded = name_of(name).to_lowercase();
        let paths = || hints.paths.iter().filter(|path| path[0].to_lowercase() == folded);
        Self {
            name: name.into(),
            is_read_whole: hints.star || hints.preview_rows == Some(0) || paths().any(|path| path.len() == 1),
            named: paths().filter_map(|path| path.get(1).cloned()).collect(),
            found: BTreeSet::new(),
            has_too_many: false,
        }
    }

    fn note(&mut self, qualifier: &[u8]) {
        if !self.found.contains(qualifier) {
            self.has_too_many |= self.found.len() >= STRUCT_FIELDS_MAX;
            let is_named = |name: &String| name.to_lowercase() == name_of(qualifier).to_lowercase();
            if !self.has_too_many || self.named.iter().any(is_named) {
                self.found.insert(qualifier.into());
            }
        }
    }

    fn is_settled(&self, rows: usize) -> bool {
        match self.is_read_whole {
            true => self.has_too_many || self.named.is_empty() && rows > SMALL_ROWS_MAX,
            false => self.named.iter().all(|name| self.found.contains(name.as_bytes())),
        }
    }

    fn column(self, is_complete: bool) -> (Field, Column) {
        let (name, family) = (name_of(&self.name), self.name);
        let (ty, place) = if self.is_read_whole && (self.has_too_many || !is_complete) {
            (Type::Jsonb, Place::Map { family })
        } else {
            let fields = self.found.iter().map(|qualifier| Field::new(name_of(qualifier), Type::Bytea));
            (Type::Struct(fields.collect()), Place::Record { family, qualifiers: self.found.into_iter().collect() })
        };
        (Field::new(name, ty), Column { place, encoding: Encoding::Raw })
    }
}

pub(super) async fn open(cluster: &Arc<Cluster>, name: String, families: Vec<Vec<u8>>, hints: &Hints) -> Result<Table> {
    let mut surveyed: Vec<_> = families.iter().map(|family| Family::new(family, hints)).collect();
    let mut scanner = Scanner::new(cluster, &name, Arc::new(Wanted::names()), Ranges::all(), Vec::new());
    let (mut rows, mut pages) = (0, 0);
    let is_complete = loop {
        let Some(page) = scanner.next(PAGE_ROWS, PAGE_BYTES).await? else { break true };
        let cells = cells::parse(&page.block).map_err(|fault| fault.error)?;
        for cell in &cells {
            surveyed.iter_mut().filter(|family| family.name == cell.family).for_each(|it| it.note(cell.qualifier));
        }
        (rows, pages) = (rows + cells::rows(&cells).count(), pages + 1);
        // The first pages are read in any case, to tell a tiny table from the others.
        if (rows >= PAGE_ROWS as usize || pages >= FIRST_PAGES) && surveyed.iter().all(|family| family.is_settled(rows))
        {
            break false;
        }
    };
    let key = (Field::new(KEY_COLUMN, Type::Bytea), Column { place: Place::Key, encoding: Encoding::Raw });
    let (fields, columns) = [key].into_iter().chain(surveyed.into_iter().map(|it| it.column(is_complete))).unzip();
    let rows = Some(rows).filter(|&rows| is_complete && rows <= SMALL_ROWS_MAX);
    Ok(Table { cluster: cluster.clone(), name, families, fields, columns, rows })
}
