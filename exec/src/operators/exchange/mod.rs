//! The receiving end of an exchange. [`crate::cluster`] has the rules that both ends keep.

mod columns;
mod merge;
mod request;
mod send;

use std::sync::Arc;

pub use send::send;
use wimble_planner::expr::ColumnId;
use wimble_planner::physical::{Exchange, Nodes, Route};
use wimble_sql::{Result, SqlError};
use wimble_storage::chunk::Chunk;
use wimble_storage::memory::Reservation;
use wimble_storage::table::Split;

use self::merge::Merge;
use super::{Demand, Reading, bind_nulls, relation, scan};
use crate::cluster::{Inflow, Place};
use crate::codegen::Pipeline;
use crate::run::Run;
use crate::runtime::rows::Relation;
use crate::runtime::scan::{Chunks, Scan};
use crate::runtime::source::{Source, only};

/// What one sender may have on its way to one receiver.
pub const WINDOW_BYTES: usize = 1 << 20;

/// An aggregate may open its input twice, so what an exchange gave is kept until its fragment ends.
#[derive(Clone)]
pub enum Received {
    Columns(Arc<Vec<Batch>>),
    Rows(Arc<Relation>),
    /// It was read as it came.
    Gone,
}

/// A chunk for each of the exchange's columns.
pub struct Batch {
    rows: usize,
    chunks: Vec<Arc<Chunk>>,
    _memory: Option<Reservation>,
}

type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

impl Batch {
    fn receive(
        inflow: &mut dyn Inflow,
        sender: Option<usize>,
        run: &Run,
        columns: &[ColumnId],
    ) -> Result<Option<Self>> {
        let Some(batch) = inflow.next(sender)? else { return Ok(None) };
        let chunk =
            |(array, column): (_, &ColumnId)| columns::to_chunk(array, run.plan.columns.ty(*column)).map(Arc::new);
        let chunks = batch.columns().iter().zip(columns).map(chunk).collect::<Result<_>>()?;
        Ok(Some(Self { rows: batch.num_rows(), chunks, _memory: None }))
    }

    fn bytes(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.memory()).sum()
    }
}

fn place(run: &Run) -> Result<&Place> {
    run.place.as_ref().ok_or_else(|| SqlError::internal("the plan has an exchange, and runs on one node"))
}

pub(super) fn open(run: &Arc<Run>, id: u32, exchange: &Exchange, demand: &Demand) -> Result<Pipeline> {
    let (columns, known) = (&exchange.columns, run.received.lock().get(&id).cloned());
    let received = match known {
        Some(received) => received,
        None => {
            let is_whole = demand.reading == Reading::Whole || exchange.receivers == Nodes::All;
            let batches = pull(run, id, exchange, if is_whole { Reading::Whole } else { demand.reading })?;
            let received = match &exchange.route {
                _ if !is_whole => {
                    run.received.lock().insert(id, Received::Gone);
                    return Ok(as_they_come(run, exchange, batches));
                }
                Route::Merge { .. } => as_rows(run, exchange, batches)?,
                _ => take_all(run, exchange, batches)?,
            };
            run.received.lock().insert(id, received.clone());
            received
        }
    };
    match received {
        Received::Columns(batches) => Ok(over_columns(run, columns, batches)),
        Received::Rows(rows) => {
            let mut p = relation::read(run, "Receive", rows, columns.iter().copied().zip(0..));
            p.ordered = matches!(exchange.route, Route::Merge { .. });
            Ok(p)
        }
        Received::Gone => Err(run.budget().exhausted(0)),
    }
}

fn pull(run: &Arc<Run>, id: u32, exchange: &Exchange, reading: Reading) -> Result<Batches> {
    let place = place(run)?;
    let senders = place.count(exchange.senders);
    let window = run.budget().reserve((senders * WINDOW_BYTES).min(run.unspilled_bytes()))?;
    let mut inflow = place.network.pull(id, senders, request::write(run, exchange, reading, senders));
    let (run, columns) = (run.clone(), exchange.columns.clone());
    let mut merge = match &exchange.route {
        Route::Merge { keys, limit } => Some(Merge::new(&run, &columns, keys, *limit, senders)),
        _ => None,
    };
    Ok(Box::new(std::iter::from_fn(move || {
        let _window = &window;
        let mut receive = |sender| Batch::receive(&mut *inflow, sender, &run, &columns);
        match &mut merge {
            Some(merge) => merge.next(&mut |sender| receive(Some(sender))).transpose(),
            None => receive(None).transpose(),
        }
    })))
}

/// Columns let the code that reads them be made for what they hold. If they do not fit, they become rows, which spill.
fn take_all(run: &Arc<Run>, exchange: &Exchange, mut batches: Batches) -> Result<Received> {
    let (mut held, mut held_bytes) = (Vec::new(), 0);
    while let Some(batch) = batches.next().transpose()? {
        let bytes = batch.bytes();
        held_bytes += bytes;
        let fits = held_bytes <= run.unspilled_bytes() || run.has_room(held_bytes);
        let memory = fits.then(|| run.budget().reserve(bytes).ok()).flatten();
        if held.push_mut(Batch { _memory: memory, ..batch })._memory.is_none() {
            return as_rows(run, exchange, Box::new(held.into_iter().map(Ok).chain(batches)));
        }
    }
    Ok(Received::Columns(Arc::new(held)))
}

fn as_rows(run: &Arc<Run>, exchange: &Exchange, batches: Batches) -> Result<Received> {
    let evaluate = |p: &mut Pipeline| exchange.columns.iter().map(|&column| p.column(column)).collect();
    let rows = relation::stream_of(vec![as_they_come(run, exchange, batches)], evaluate, None, 0, None)?.collect()?;
    Ok(Received::Rows(Arc::new(rows)))
}

fn as_they_come(run: &Arc<Run>, exchange: &Exchange, batches: Batches) -> Pipeline {
    let mut p = Pipeline::new(run, "Receive", u64::MAX);
    let columns = scan::lay_out(&mut p, &exchange.columns, None);
    scan::bind(&mut p, &exchange.columns, &columns, false);
    p.read_from(Box::new(batches.map(move |batch| {
        let Batch { rows, chunks, .. } = batch?;
        let chunks = Chunks::Pinned(Arc::new(chunks.into_iter().map(|chunk| vec![chunk]).collect()));
        Ok(Arc::new(Scan::new(columns.clone(), Vec::new(), vec![Split { id: 0, rows }], chunks)) as Arc<dyn Source>)
    })));
    p.ordered = matches!(exchange.route, Route::Merge { .. });
    p
}

fn over_columns(run: &Arc<Run>, ids: &[ColumnId], batches: Arc<Vec<Batch>>) -> Pipeline {
    let mut p = Pipeline::new(run, "Receive", batches.iter().map(|batch| batch.rows as u64).sum());
    if batches.is_empty() {
        bind_nulls(&mut p, ids.iter().copied());
        return p;
    }
    let column = |at: usize| batches.iter().map(|batch| batch.chunks[at].clone()).collect();
    let chunks = Arc::new(Vec::from_iter((0..ids.len()).map(column)));
    let columns = scan::lay_out(&mut p, ids, Some(&chunks));
    scan::bind(&mut p, ids, &columns, false);
    let splits = batches.iter().zip(0..).map(|(batch, id)| Split { id, rows: batch.rows }).collect();
    p.strings.push(batches);
    p.read_from(only(Scan::new(columns, Vec::new(), splits, Chunks::Pinned(chunks))));
    p
}
