//! Where a pipeline's rows end up: each task's own pages, cut into partitions, in memory or spilled.

use std::sync::Arc;

use wimble_sql::Result;
use wimble_sql::function::Accumulator;
use wimble_storage::memory::{Budget, Reservation};

use super::external_sort::{SORT_BYTES_FOR_EACH_ROW, SortedRun};
use super::memory::{Block, Strings};
use super::order::Level;
use super::rows::{Page, Row, RowList, Shape};
use super::spill::{Copied, cut_into_pages};
use crate::run::Run;

/// Byte offsets of the words that a sink's generated code shares with its [`Local`].
pub mod word {
    /// The address of a hash directory, or of an array of groups.
    pub const TABLE: usize = 0;
    /// The directory's size less one, or the key of the current run.
    pub const MASK: usize = 8;
    /// The entries in the directory.
    pub const GROUPS: usize = 16;
    /// The two leading sort words beyond which a top-N drops a row.
    pub const BOUND: usize = 24;
    /// For each partition, the address of its next row and the end of its page.
    pub const CURSORS: usize = 40;
    pub const CURSOR_BYTES: usize = 16;
}

const FIRST_PAGE_ROWS: usize = 16;
/// Pages double up to this size, so that a small result stays small. They are smaller under a small budget.
const PAGE_BYTES_MAX: usize = 128 << 10;

/// Runs before each batch, to make room for it.
pub type Prepare = Box<dyn Fn(&mut Local) -> Result<()> + Send + Sync>;

/// How rows are laid out on disk.
#[derive(Default)]
pub enum Arrangement {
    #[default]
    AsStored,
    /// Gives the partition that a row of some partition goes to. There may be more of those than the sink has.
    Regrouped(Box<dyn Fn(usize, Row) -> usize + Send + Sync>),
    /// The sink has one partition, and each spill is a run in this order.
    Sorted(Vec<Level>),
}

pub struct Sink {
    pub shape: Shape,
    pub partitions: usize,
    pub prepare: Option<Prepare>,
    /// Whether its rows go to disk when memory is short.
    pub spills: bool,
    pub arrangement: Arrangement,
}

impl Sink {
    /// For rows that are taken away as they come.
    pub fn passing(shape: Shape, partitions: usize) -> Self {
        Self { shape, partitions, prepare: None, spills: false, arrangement: Arrangement::AsStored }
    }

    pub fn spilling(shape: Shape, partitions: usize) -> Self {
        Self { spills: true, ..Self::passing(shape, partitions) }
    }
}

/// One task's share of a sink.
pub struct Local {
    pub sink: Arc<Sink>,
    pub budget: Arc<Budget>,
    words: Block,
    pages: Vec<Vec<Block>>,
    page_bytes: usize,
    page_bytes_max: usize,
    /// By partition, and the files that they lie in.
    spilled: Vec<Vec<Page>>,
    files: Vec<Arc<Block>>,
    pub runs: Vec<Arc<SortedRun>>,
    /// Rows and bytes.
    spilled_size: (usize, usize),
    /// It looks at the budget again when it holds this much.
    bytes_at_next_look: usize,
    pub table: Option<Block>,
    /// Whether a key may have several groups here, because the directory was emptied.
    pub has_duplicates: bool,
    /// Rows seen since the directory was last emptied, at most.
    pub rows_seen: usize,
    pub strings: Strings,
    /// Rows point at the inner boxes.
    #[expect(clippy::vec_box, reason = "the addresses must not move")]
    pub accumulators: Vec<Box<Box<dyn Accumulator>>>,
    pub accumulator_bytes: usize,
    accumulator_memory: Reservation,
}

// SAFETY: once a `Local` is shared, each of its accumulators is reached through one partition, by one thread.
unsafe impl Sync for Local {}

impl Local {
    pub fn new(sink: &Arc<Sink>, run: &Run) -> Result<Self> {
        let budget = run.budget();
        let local = Self {
            sink: sink.clone(),
            budget: budget.clone(),
            words: Block::zeroed(budget, word::CURSORS + sink.partitions * word::CURSOR_BYTES)?,
            pages: (0..sink.partitions).map(|_| Vec::new()).collect(),
            page_bytes: 0,
            page_bytes_max: PAGE_BYTES_MAX.min(run.unspilled_bytes() / sink.partitions.max(1)).max(1),
            spilled: Vec::new(),
            files: Vec::new(),
            runs: Vec::new(),
            spilled_size: (0, 0),
            bytes_at_next_look: if sink.spills { run.unspilled_bytes() } else { usize::MAX },
            table: None,
            has_duplicates: false,
            rows_seen: 0,
            strings: Strings::new(budget),
            accumulators: Vec::new(),
            accumulator_bytes: 0,
            accumulator_memory: budget.reservation(),
        };
        local.words().store(wimble_ir::Width::Wide, word::BOUND, -1);
        Ok(local)
    }

    pub fn words(&self) -> Row {
        Row(self.words.address())
    }

    fn cursor(&self, partition: usize) -> Row {
        self.words().at(word::CURSORS + partition * word::CURSOR_BYTES)
    }

    pub fn set_table(&mut self, table: Block) {
        self.words().set_word(word::TABLE, table.address() as i64);
        self.table = Some(table);
    }

    /// Draws on the budget a page at a time, since accumulators grow by a few bytes.
    #[inline]
    pub fn charge_accumulators(&mut self, bytes: usize) -> Result<()> {
        self.accumulator_bytes += bytes;
        if self.accumulator_bytes <= self.accumulator_memory.bytes() {
            return Ok(());
        }
        self.accumulator_memory.grow(bytes.max(PAGE_BYTES_MAX))
    }

    /// Starts a new page, when the partition's last one is full.
    pub fn add_page(&mut self, partition: usize) -> Result<()> {
        let width = self.sink.shape.width;
        let rows = self.pages[partition].last().map_or(FIRST_PAGE_ROWS, |last| last.bytes() / width * 2);
        let page = Block::new(&self.budget, rows.min(self.page_bytes_max.div_ceil(width)) * width, false)?;
        self.page_bytes += page.bytes();
        self.cursor(partition).set_word(0, page.address() as i64);
        self.cursor(partition).set_word(8, (page.address() + page.bytes()) as i64);
        self.pages[partition].push(page);
        Ok(())
    }

    /// What `Pipeline::append` does in generated code.
    pub fn append(&mut self, partition: usize) -> Result<Row> {
        let cursor = self.cursor(partition);
        if cursor.word(0) == cursor.word(8) {
            self.add_page(partition)?;
        }
        let row = cursor.word(0);
        cursor.set_word(0, row + self.sink.shape.width as i64);
        Ok(Row(row as usize))
    }

    pub fn pages(&self, partition: usize) -> impl Iterator<Item = Page> {
        self.spilled.get(partition).into_iter().flatten().copied().chain(self.pages_in_memory(partition))
    }

    pub fn pages_in_memory(&self, partition: usize) -> impl Iterator<Item = Page> + Clone {
        let (pages, width) = (self.pages.get(partition).map_or(&[][..], Vec::as_slice), self.sink.shape.width);
        pages.iter().enumerate().map(move |(index, page)| {
            let end = if index + 1 == pages.len() {
                self.cursor(partition).word(0) as usize
            } else {
                page.address() + page.bytes()
            };
            Page { first: Row(page.address()), len: (end - page.address()) / width, width }
        })
    }

    pub fn len(&self, partition: usize) -> usize {
        self.pages(partition).map(|page| page.len).sum()
    }

    /// In all its partitions and runs.
    pub fn rows(&self) -> usize {
        let in_runs = self.runs.iter().map(|run| run.rows.len);
        (0..self.sink.partitions).map(|partition| self.len(partition)).chain(in_runs).sum()
    }

    /// Takes what a partition has in memory. Its rows stay valid while the pages are held.
    pub fn take_pages(&mut self, partition: usize) -> Vec<Block> {
        self.cursor(partition).store(wimble_ir::Width::Wide, 0, 0);
        self.page_bytes -= self.pages[partition].iter().map(Block::bytes).sum::<usize>();
        std::mem::take(&mut self.pages[partition])
    }

    /// The memory that spilling would free.
    pub fn bytes(&self) -> usize {
        self.page_bytes + self.strings.arena.allocated_bytes()
    }

    /// Call it between batches.
    #[inline]
    pub fn spill_if_short(&mut self, run: &Run) -> Result<()> {
        if self.bytes() >= self.bytes_at_next_look {
            // An arena doubles, so its next step must fit too.
            let is_sorted = matches!(self.sink.arrangement, Arrangement::Sorted(_));
            let sorted_rows = usize::from(is_sorted) * self.page_bytes / self.sink.shape.width * run.threads;
            if !run.has_room(self.strings.arena.allocated_bytes().max(sorted_rows * SORT_BYTES_FOR_EACH_ROW)) {
                self.spill(run)?;
            }
            self.bytes_at_next_look = self.bytes() + run.unspilled_bytes();
        }
        Ok(())
    }

    fn spill(&mut self, run: &Run) -> Result<()> {
        let sink = self.sink.clone();
        if let Arrangement::Sorted(levels) = &sink.arrangement {
            let pages: Vec<_> = self.pages_in_memory(0).collect();
            let sorted = SortedRun::new(run, levels, &sink.shape, &pages)?;
            self.runs.push(Arc::new(sorted));
        } else {
            let rows = (0..sink.partitions).flat_map(|partition| {
                let regroup =
                    if let Arrangement::Regrouped(regroup) = &sink.arrangement { Some(regroup) } else { None };
                let place = move |row| (regroup.map_or(partition, |regroup| regroup(partition, row)), row);
                self.pages_in_memory(partition).flat_map(Page::rows).map(place)
            });
            let Copied { block, parts } = Copied::new(run, &sink.shape, rows)?;
            self.spilled_size = (self.spilled_size.0 + count_rows(&parts), self.spilled_size.1 + block.bytes());
            self.files.push(block);
            self.spilled.resize(self.spilled.len().max(parts.len()), Vec::new());
            self.spilled.iter_mut().zip(parts).for_each(|(pages, part)| pages.extend(cut_into_pages(part)));
        }
        (0..sink.partitions).for_each(|partition| drop(self.take_pages(partition)));
        // A directory would point at rows that are gone.
        (self.strings, self.table, self.has_duplicates) = (Strings::new(&self.budget), None, true);
        Ok(())
    }

    /// The mean size of a row, with its strings if it was spilled.
    pub fn row_bytes(&self) -> usize {
        self.spilled_size.1.checked_div(self.spilled_size.0).unwrap_or(self.sink.shape.width)
    }
}

/// Spills what is left if anything has been spilled or if it `must`, so that the operators above have the memory.
/// Tells whether it did. The rows then point to no strings but their own.
pub fn finish_spilling(run: &Run, locals: &mut [Local], must: bool) -> Result<bool> {
    let spills = must || locals.iter().any(|local| !local.files.is_empty() || !local.runs.is_empty());
    if spills {
        run.in_parallel(locals, |local| local.spill(run))?;
    }
    Ok(spills)
}

pub fn pages_of(locals: &[Local], partition: usize) -> Vec<Page> {
    locals.iter().flat_map(|local| local.pages(partition)).collect()
}

pub fn count_rows(pages: &[Page]) -> usize {
    pages.iter().map(|page| page.len).sum()
}

/// For a partition that is known to be small.
pub fn rows_of(locals: &[Local], partition: usize) -> Vec<Row> {
    let pages = pages_of(locals, partition);
    let mut rows = Vec::with_capacity(count_rows(&pages));
    pages.iter().for_each(|page| rows.extend(page.rows()));
    rows
}

pub fn list_rows(run: &Run, locals: &[Local], partition: usize) -> Result<RowList> {
    let pages = pages_of(locals, partition);
    RowList::zeroed(run, count_rows(&pages))?.filled(run, pages.iter().flat_map(|page| page.rows()))
}
