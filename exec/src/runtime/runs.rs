//! Aggregation of rows that come in the order of their key, so that each group is one run of them.
//!
//! There is no table and no pause. A morsel of the next pipeline runs one morsel of the input into a small buffer.
//! Only its first and last groups can have rows elsewhere; those are set aside and merged at the end.

use std::sync::Arc;

use parking_lot::Mutex;
use wimble_sql::Result;

use super::Keep;
use super::groups::Groups;
use super::memory::Block;
use super::rows::Row;
use super::sink::{Local, word};
use super::source::{MORSEL_ROWS_MAX, Morsel, RowSource, Source, Sources};
use super::task::{Job, Task};

/// The job's code keeps the address of the current group in `word::TABLE`, and moves it on when the key changes.
/// It must give at most one row for each that it reads, and `groups` must have only states that are numbers.
pub fn group_runs(job: Arc<Job>, input: Arc<dyn Source>, groups: Groups) -> Result<Sources> {
    let (groups, morsels, width) = (Arc::new(groups), input.morsels(), job.sink.shape.width);
    let edges = Arc::new(Block::zeroed(groups.run.budget(), morsels * 2 * width)?);
    let set_aside = Arc::new(Mutex::new(Vec::new()));
    let inner = {
        let (edges, set_aside) = (edges.clone(), set_aside.clone());
        RowSource::new(morsels, input.rows(), move |morsel| {
            let mut local = Local::new(&job.sink, &job.run)?;
            // The first row is spare: the code starts on it, with no key yet.
            local.set_table(Block::zeroed(&local.budget, (MORSEL_ROWS_MAX + 1) * width)?);
            let spare = local.words().word(word::TABLE) as usize;
            let local = Task::run_morsel(&job, &input, morsel, local)?;
            let mut rows: Vec<_> =
                (spare + width..=local.words().word(word::TABLE) as usize).step_by(width).map(Row).collect();
            let last = rows.pop();
            for (side, row) in [(!rows.is_empty()).then(|| rows.remove(0)), last].into_iter().enumerate() {
                let copy = Row(edges.address() + (morsel * 2 + side) * width);
                row.inspect(|row| row.copy_to(copy, width)).into_iter().for_each(|_| set_aside.lock().push(copy));
            }
            Ok(Morsel { rows: rows.into(), _keep: vec![Arc::new(local)] })
        })
    };
    let at_edges = RowSource::new(1, morsels, move |_| {
        let mut rows = std::mem::take(&mut *set_aside.lock());
        rows.sort_unstable_by_key(|row| row.0);
        let mut pairs = Vec::new();
        rows.dedup_by(|later, first| {
            (groups.tag.bits(*later) == groups.tag.bits(*first)).then(|| pairs.push((*first, *later))).is_some()
        });
        groups.combine(&pairs)?;
        Ok(Morsel { rows: rows.into(), _keep: vec![edges.clone() as Keep] })
    });
    Ok(Box::new([inner, at_edges].into_iter().map(|source| Ok(Arc::new(source) as Arc<dyn Source>))))
}
