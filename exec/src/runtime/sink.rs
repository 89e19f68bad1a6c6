//! Where a pipeline's rows end up: each task's own pages, cut into partitions.

use std::sync::Arc;

use wimble_sql::Result;
use wimble_sql::function::Accumulator;
use wimble_storage::memory::{Budget, Reservation};

use super::memory::{Block, Strings};
use super::rows::{Page, Row};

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
/// Pages double up to this size, so that a small result stays small.
const PAGE_BYTES_MAX: usize = 128 << 10;

/// Runs before each batch, to make room for it.
pub type Prepare = Box<dyn Fn(&mut Local) -> Result<()> + Send + Sync>;

pub struct Sink {
    pub width: usize,
    pub partitions: usize,
    pub prepare: Option<Prepare>,
}

impl Sink {
    pub fn rows(width: usize, partitions: usize) -> Self {
        Self { width, partitions, prepare: None }
    }
}

/// One task's share of a sink.
pub struct Local {
    pub sink: Arc<Sink>,
    pub budget: Arc<Budget>,
    words: Block,
    pages: Vec<Vec<Block>>,
    pub table: Option<Block>,
    /// Whether a key may have several groups here, because the directory was emptied.
    pub has_duplicates: bool,
    /// Rows seen since the directory was last emptied, at most.
    pub rows_seen: usize,
    pub strings: Strings,
    /// Rows point at the inner boxes.
    #[expect(clippy::vec_box, reason = "the addresses must not move")]
    pub accumulators: Vec<Box<Box<dyn Accumulator>>>,
    accumulator_bytes: usize,
    accumulator_memory: Reservation,
}

// SAFETY: once a `Local` is shared, each of its accumulators is reached through one partition, by one thread.
unsafe impl Sync for Local {}

impl Local {
    pub fn new(sink: &Arc<Sink>, budget: &Arc<Budget>) -> Result<Self> {
        let local = Self {
            sink: sink.clone(),
            budget: budget.clone(),
            words: Block::zeroed(budget, word::CURSORS + sink.partitions * word::CURSOR_BYTES)?,
            pages: (0..sink.partitions).map(|_| Vec::new()).collect(),
            table: None,
            has_duplicates: false,
            rows_seen: 0,
            strings: Strings::new(budget)?,
            accumulators: Vec::new(),
            accumulator_bytes: 0,
            accumulator_memory: budget.reserve(0)?,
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
        let width = self.sink.width;
        let rows = self.pages[partition].last().map_or(FIRST_PAGE_ROWS, |last| last.bytes() / width * 2);
        let page = Block::new(&self.budget, rows.min(PAGE_BYTES_MAX.div_ceil(width)) * width, false)?;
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
        cursor.set_word(0, row + self.sink.width as i64);
        Ok(Row(row as usize))
    }

    pub fn pages(&self, partition: usize) -> impl Iterator<Item = Page> {
        let (pages, width) = (&self.pages[partition], self.sink.width);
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

    /// Empties a partition. Its rows stay valid while the pages are held.
    pub fn take_pages(&mut self, partition: usize) -> Vec<Block> {
        self.cursor(partition).store(wimble_ir::Width::Wide, 0, 0);
        std::mem::take(&mut self.pages[partition])
    }
}

pub fn pages_of(locals: &[Local], partition: usize) -> Vec<Page> {
    locals.iter().flat_map(|local| local.pages(partition)).collect()
}

pub fn count_rows(pages: &[Page]) -> usize {
    pages.iter().map(|page| page.len).sum()
}

pub fn rows_of(locals: &[Local], partition: usize) -> Vec<Row> {
    let pages = pages_of(locals, partition);
    let mut rows = Vec::with_capacity(count_rows(&pages));
    pages.iter().for_each(|page| rows.extend(page.rows()));
    rows
}
