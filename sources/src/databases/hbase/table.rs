//! An HBase table as one statement sees it. Each region is a split.

use std::sync::Arc;

use wimble_sql::pushdown::{Abilities, Filter, Selection, Support};
use wimble_sql::{Cancel, Field, Result, SqlError, Type};
use wimble_storage::memory::Budget;
use wimble_storage::pool;
use wimble_storage::remote::{Batches, Remote};
use wimble_storage::table::column_type;

use super::cells::{self, Cell};
use super::cluster::{Cluster, Region};
use super::columns::{Column, Place};
use super::filters::{Cells, Wanted, on_value};
use super::messages::Instance;
use super::ranges::{Range, Ranges};
use super::scanner::Scanner;
use crate::databases::feed::{self, Outlet, Part, Row};

const PAGE_ROWS: u32 = 8192;
/// HBase does not know how many rows a table has.
const ROWS_GUESS: usize = 1_000_000;
/// Regions that are read at once, at the least. Most of the time goes by on their servers.
const WIDTH_MIN: usize = 4;

pub(super) struct Table {
    pub cluster: Arc<Cluster>,
    pub name: String,
    pub families: Vec<Vec<u8>>,
    pub fields: Vec<Field>,
    pub columns: Vec<Column>,
    /// Known if it is small.
    pub rows: Option<usize>,
}

impl Table {
    fn column(&self, path: &[u32]) -> Column {
        path[1..].iter().fold(self.columns[path[0] as usize].clone(), |column, &index| column.field(index))
    }

    /// Its place, if its values are just its bytes.
    fn bytes_at(&self, path: &[u32]) -> Option<Place> {
        matches!(column_type(&self.fields, path), Type::Bytea | Type::Text).then(|| self.column(path).place)
    }

    fn is_on_key(&self, filter: &Filter) -> bool {
        filter.tests().iter().all(|(path, _)| self.looks_up(path))
    }

    fn on_values(&self, filter: &Filter) -> Option<Vec<Instance>> {
        match filter {
            Filter::Test(path, test) if let Some(Place::Cell { family, qualifier }) = self.bytes_at(path) => {
                Some(vec![on_value(&family, &qualifier, test)?])
            }
            Filter::All(parts) => Some(parts.iter().map(|it| self.on_values(it)).collect::<Option<Vec<_>>>()?.concat()),
            _ => None,
        }
    }

    fn wanted(&self, columns: &[Column], filters: &[&Filter]) -> Result<Wanted> {
        let tests: Option<Vec<_>> = filters.iter().map(|filter| self.on_values(filter)).collect();
        let tests = tests.ok_or_else(|| SqlError::internal("HBase was given a filter that it cannot apply"))?.concat();
        let mut cells = Cells::new();
        columns.iter().for_each(|column| column.add_to(&mut cells));
        let is_everything = self.families.iter().all(|family| cells.get(family) == Some(&None));
        Ok(if is_everything && tests.is_empty() { Wanted::everything() } else { Wanted::cells(cells, tests) })
    }
}

impl Abilities for Table {
    fn filter(&self, filter: &Filter) -> Support {
        match self.is_on_key(filter) {
            true => Support::Exact,
            false => self.on_values(filter).map_or(Support::None, |_| Support::Loose),
        }
    }

    fn looks_up(&self, path: &[u32]) -> bool {
        matches!(self.bytes_at(path), Some(Place::Key))
    }
}

impl Remote for Table {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn estimated_rows(&self) -> usize {
        self.rows.unwrap_or(ROWS_GUESS)
    }

    fn scan(self: Arc<Self>, selection: Selection, budget: &Arc<Budget>, cancel: &Cancel) -> Result<Batches> {
        let (on_key, others): (Vec<_>, Vec<_>) = selection.filters.iter().partition(|filter| self.is_on_key(filter));
        let ranges = on_key.into_iter().fold(Ranges::all(), |ranges, filter| ranges.and(Ranges::of(filter)));
        let columns = selection.outputs.iter().filter_map(|(output, _)| Some(self.column(output.column()?)));
        let columns: Arc<[Column]> = columns.collect();
        let (wanted, origin) = (Arc::new(self.wanted(&columns, &others)?), &self.cluster.origin);

        // If they cannot be listed now, one scanner has all the ranges, and tries again.
        let regions = origin.wait(async { Ok(self.cluster.regions(&self.name).await.unwrap_or_default()) }, cancel)?;
        let split = |(keys, region): (Range, Option<Region>)| {
            let ranges = Some(ranges.within(&keys)).filter(|ranges| !ranges.0.is_empty())?;
            let scanner = Scanner::new(&self.cluster, &self.name, wanted.clone(), ranges, Vec::from_iter(region));
            Some(Split { scanner, columns: columns.clone(), rows_left: selection.limit.unwrap_or(u64::MAX) })
        };
        // One after another, regions give their rows in the order of their keys.
        let is_short = self.rows.is_some() || selection.limit.is_some();
        let width = if is_short { 1 } else { pool::threads().max(WIDTH_MIN) };
        Ok(feed::start(
            origin,
            &selection,
            (cut(regions).into_iter().filter_map(split).collect(), width),
            budget,
            cancel,
        ))
    }
}

/// Cuts all keys where regions start, so that none is lost or repeated even if the listing has gaps or overlaps.
fn cut(mut regions: Vec<Region>) -> Vec<(Range, Option<Region>)> {
    regions.sort_by(|a, b| a.keys.start.cmp(&b.keys.start));
    let mut parts = vec![(Range::default(), None)];
    for region in regions {
        let (last, its_region) = parts.last_mut().expect("there is a part");
        if last.start == region.keys.start {
            *its_region = Some(region);
        } else {
            last.end = region.keys.start.clone();
            parts.push((Range::from(region.keys.start.clone()), Some(region)));
        }
    }
    parts
}

struct Split {
    scanner: Scanner,
    columns: Arc<[Column]>,
    rows_left: u64,
}

impl Part for Split {
    async fn read(mut self, outlet: &mut Outlet) -> Result<()> {
        while self.rows_left > 0
            && let Some(page) =
                self.scanner.next(self.rows_left.min(PAGE_ROWS.into()) as u32, outlet.batch_bytes).await?
        {
            for cells in cells::rows(&cells::parse(&page.block).map_err(|fault| fault.error)?) {
                add_row(&self.columns, cells, outlet.row())?;
                self.rows_left = self.rows_left.saturating_sub(1);
                if outlet.is_full() {
                    outlet.flush().await?;
                }
            }
            outlet.flush().await?;
        }
        Ok(())
    }
}

fn add_row(columns: &[Column], cells: &[Cell], mut row: Row) -> Result<()> {
    for (column, ty) in columns.iter().zip(row.types) {
        row.push(column.value(ty, cells, row.env, row.arena)?);
    }
    Ok(())
}
