//! Where a pipeline's rows come from.

use std::sync::Arc;

use wimble_sql::Result;

use super::rows::{Relation, Row, RowList};
use super::task::slot;
use super::{BATCH_ROWS, Keep};

/// Rows cut into morsels, which tasks take one at a time.
pub trait Source: Send + Sync {
    fn morsels(&self) -> usize;
    /// About how many rows it reads.
    fn rows(&self) -> usize;
    fn reader(self: Arc<Self>) -> Box<dyn Reader>;
}

pub trait Reader: Send {
    fn open(&mut self, morsel: usize) -> Result<()>;
    /// Points the frame at the morsel's next batch and gives its length, which may be 0.
    fn next(&mut self, frame: Row) -> Option<usize>;
}

/// A pipeline reads these one after another. Only a recursive query has more than one, and makes each on demand.
pub type Sources = Box<dyn Iterator<Item = Result<Arc<dyn Source>>> + Send>;

pub fn only(source: impl Source + 'static) -> Sources {
    Box::new(std::iter::once(Ok(Arc::new(source) as Arc<dyn Source>)))
}

pub const MORSEL_ROWS_MAX: usize = 32 * BATCH_ROWS;

/// Large enough that taking one costs nothing, and small enough that threads finish together.
pub fn morsel_rows(total_rows: usize) -> usize {
    const MORSELS_FOR_EACH_THREAD: usize = 8;
    (total_rows / (wimble_storage::pool::threads() * MORSELS_FOR_EACH_THREAD))
        .next_multiple_of(64)
        .clamp(BATCH_ROWS / 4, MORSEL_ROWS_MAX)
}

/// One morsel's rows, and whatever was allocated for them alone.
#[derive(Default)]
pub struct Morsel {
    pub rows: RowList,
    pub _keep: Vec<Keep>,
}

impl Morsel {
    /// Some of the rows. They are valid while this morsel is.
    pub fn slice(&self, range: std::ops::Range<usize>) -> Morsel {
        self.rows[range].to_vec().into()
    }
}

impl From<Vec<Row>> for Morsel {
    fn from(rows: Vec<Row>) -> Self {
        Self { rows: rows.into(), _keep: Vec::new() }
    }
}

/// Gives the addresses of stored rows. A sink's last step, such as merging groups, runs in `produce`.
pub struct RowSource {
    morsels: usize,
    rows: usize,
    produce: Box<dyn Fn(usize) -> Result<Morsel> + Send + Sync>,
}

impl RowSource {
    pub fn new(morsels: usize, rows: usize, produce: impl Fn(usize) -> Result<Morsel> + Send + Sync + 'static) -> Self {
        Self { morsels, rows, produce: Box::new(produce) }
    }

    /// Cuts the positions up to `rows` into morsels.
    pub fn ranges(
        rows: usize,
        produce: impl Fn(std::ops::Range<usize>) -> Result<Morsel> + Send + Sync + 'static,
    ) -> Self {
        let size = morsel_rows(rows);
        Self::new(rows.div_ceil(size), rows, move |morsel| produce(morsel * size..rows.min((morsel + 1) * size)))
    }

    pub fn over(relation: Arc<Relation>) -> Self {
        Self::ranges(relation.rows.len(), move |range| Ok(relation.rows[range].to_vec().into()))
    }
}

impl Source for RowSource {
    fn morsels(&self) -> usize {
        self.morsels
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn reader(self: Arc<Self>) -> Box<dyn Reader> {
        Box::new(RowReader { source: self, morsel: Morsel::default(), position: 0 })
    }
}

struct RowReader {
    source: Arc<RowSource>,
    morsel: Morsel,
    position: usize,
}

impl Reader for RowReader {
    fn open(&mut self, morsel: usize) -> Result<()> {
        self.morsel = Morsel::default();
        self.morsel = (self.source.produce)(morsel)?;
        self.position = 0;
        Ok(())
    }

    fn next(&mut self, frame: Row) -> Option<usize> {
        let batch = self.morsel.rows[self.position..].chunks(BATCH_ROWS).next()?;
        self.position += batch.len();
        frame.set_word(slot::INPUT, batch.as_ptr() as i64);
        Some(batch.len())
    }
}
