//! Merges a table's small parts, so that many small writes leave about what one large write does.
//!
//! A part joins a merge only with at least half as many other rows, so a row is rewritten a logarithmic number of times
//! before it is in a part that is left alone. Only neighbours are merged, which keeps the order of the rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use wimble_sql::Result;

use super::{Change, Database, Part, PartWriter, Relation};

/// A part with this many rows or bytes is never merged.
const LARGE_ROWS: u64 = 50_000;
const LARGE_BYTES: u64 = 8 << 20;
/// What a run of small parts may have.
const SMALL_FILES_MAX: usize = 16;
const LOGGED_PARTS_MAX: usize = 256;
const LOGGED_BYTES_MAX: u64 = 256 << 10;

impl Database {
    /// Merges what is due in a committed table. A failure loses nothing, and the next write tries again.
    pub(super) fn tidy(&self, oid: u32) {
        if !self.merging.lock().insert(oid) {
            return;
        }
        let latest = self.latest();
        let merged = latest.relation(oid).map_or(Ok(Vec::new()), |relation| self.merge(relation, relation.parts()));
        drop(latest);
        if let Err(error) = merged.and_then(|changes| if changes.is_empty() { Ok(()) } else { self.commit(changes) }) {
            eprintln!("wimble: could not merge a table's files: {}", error.message);
        }
        self.merging.lock().remove(&oid);
    }

    /// Writes what is to replace those of these parts that are due.
    pub(super) fn merge(&self, relation: &Relation, parts: &[Arc<Part>]) -> Result<Vec<Change>> {
        let mut partitions = BTreeMap::<_, Vec<_>>::new();
        parts.iter().for_each(|part| partitions.entry(part.partition).or_default().push(part));
        let runs = partitions
            .values()
            .flat_map(|parts| parts.split(|part| part.rows >= LARGE_ROWS || part.bytes >= LARGE_BYTES));
        let merge = |old: &[&Arc<Part>]| {
            let old: Vec<_> = old.iter().copied().cloned().collect();
            let mut writer = PartWriter::new(self, relation)?;
            self.read_parts(relation, &old)?.into_iter().try_for_each(|rows| writer.push(rows))?;
            Ok(Change::Merge {
                oid: relation.oid,
                old: old.iter().map(|part| part.id).collect(),
                new: writer.finish()?,
            })
        };
        runs.filter_map(due).map(merge).collect()
    }
}

/// The last parts of a run, if it is time to merge them.
fn due<'a>(run: &'a [&'a Arc<Part>]) -> Option<&'a [&'a Arc<Part>]> {
    let is_logged = |part: &&Arc<Part>| part.logged.is_some();
    let logged = run.iter().copied().filter(is_logged);
    let (count, bytes) = logged.fold((0, 0), |(count, bytes), part| (count + 1, bytes + part.bytes));
    let mut start = if count >= LOGGED_PARTS_MAX || bytes >= LOGGED_BYTES_MAX {
        run.iter().position(is_logged)?
    } else if run.len() - count > SMALL_FILES_MAX {
        (0..run.len()).rev().filter(|at| !is_logged(&run[*at])).nth(1)?
    } else {
        return None;
    };
    let mut rows: u64 = run[start..].iter().map(|part| part.rows).sum();
    while start > 0 && run[start - 1].rows <= 2 * rows {
        start -= 1;
        rows += run[start].rows;
    }
    Some(&run[start..])
}
