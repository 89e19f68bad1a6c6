//! Opens the files of a listing that a statement may need, from the cache where they are there.

use std::sync::Arc;

use wimble_sql::{Cancel, Field, Result, Value};

use super::Storage;
use super::candidate::{self, Candidate};
use super::layout::{Layout, PathColumn};
use super::listing::Listing;
use super::table::{Definition, FileTable};
use crate::cache::CachedFile;
use crate::formats::{COMPRESSION_EXTENSIONS, Opening};
use crate::options::Hints;
use crate::plugin::Request;
use crate::pool;
use crate::store::File;

/// With more text than this never read, a preview looks only at the start of it.
const PREVIEW_UNREAD_BYTES: u64 = 1_000_000_000;

const SHARED_PASS_BYTES: u64 = 256 << 20;

const PREVIEW_NOTICE: &str = "this preview shows only the columns and types of the rows read so far";

struct Opener<'a> {
    storage: &'a Storage,
    hints: &'a Hints,
    cancel: &'a Cancel,
}

pub fn table(storage: &Storage, name: &str, listing: Listing, request: &Request) -> Result<Arc<FileTable>> {
    request.admit.iter().try_for_each(|admit| admit(&listing.files))?;
    let (candidates, mut notices) = candidate::choose(name, listing.files, &request.options)?;
    let mut layout = Layout::new(&listing.root, &Vec::from_iter(candidates.iter().map(|candidate| &candidate.file)));
    let bytes: u64 = candidates.iter().map(|candidate| candidate.file.size()).sum();
    let whole =
        (bytes < request.hints.previewed_bytes_min).then(|| Hints { preview_rows: None, ..request.hints.clone() });
    let opener = Opener { storage, hints: whole.as_ref().unwrap_or(&request.hints), cancel: &request.cancel };
    let (files, is_preview) = loop {
        let needed = prune(&candidates, &layout, request);
        let (files, is_preview) = opener.open_all(&needed)?;
        // A stored column may have the name of one that files were just pruned by. If so, prune again without it.
        let is_stored = |name: &str| {
            let stored = files.iter().flat_map(|file| file.reader.fields());
            stored.chain(&request.options.schema).any(|field| field.name.eq_ignore_ascii_case(name))
        };
        let before = layout.columns.len();
        layout.columns.retain(|column| column.overrides_stored() || !is_stored(&column.field.name));
        if layout.columns.len() == before || needed.len() == candidates.len() {
            break (files, is_preview);
        }
    };
    notices.extend(is_preview.then(|| PREVIEW_NOTICE.to_string()));
    let file_ids = files.iter().map(|file| file.id).collect();
    let definition = Definition { file_ids, layout, declared: request.options.schema.clone(), notices };
    let build = || FileTable::new(&definition, files, storage.budget.clone());
    Ok(if is_preview { Arc::new(build()) } else { storage.table(definition.clone(), build) })
}

/// Opens all of these files, whose formats are known.
pub fn files(storage: &Storage, files: Vec<File>, request: &Request) -> Result<Vec<Arc<CachedFile>>> {
    request.admit.iter().try_for_each(|admit| admit(&files))?;
    let (candidates, _) = candidate::choose("", files, &request.options)?;
    let hints = Hints { preview_rows: None, ..request.hints.clone() };
    Ok(Opener { storage, hints: &hints, cancel: &request.cancel }.open_all(&Vec::from_iter(&candidates))?.0)
}

/// If the filter rejects every file, the last, which is often the newest, is kept so that the table has columns.
fn prune<'a>(candidates: &'a [Candidate], layout: &Layout, request: &Request) -> Vec<&'a Candidate> {
    let is_mentioned = |column: &&PathColumn| request.hints.mentions(&column.field.name);
    let columns: Vec<&PathColumn> = layout.columns.iter().filter(is_mentioned).collect();
    let Some(filter) = request.filter.filter(|_| candidates.len() > 1 && !columns.is_empty()) else {
        return candidates.iter().collect();
    };
    let fields: Vec<Field> = columns.iter().map(|column| column.field.clone()).collect();
    let row = |candidate: &Candidate| columns.iter().map(|column| layout.value(column, &candidate.file)).collect();
    let rows: Vec<Vec<Value>> = candidates.iter().map(row).collect();
    let needed =
        candidates.iter().zip(filter(&fields, &rows)).filter_map(|(candidate, keep)| keep.then_some(candidate));
    let needed: Vec<_> = needed.collect();
    if needed.is_empty() { Vec::from_iter(candidates.last()) } else { needed }
}

impl Opener<'_> {
    /// Also says whether some rows were left unread, for a preview.
    fn open_all(&self, candidates: &[&Candidate]) -> Result<(Vec<Arc<CachedFile>>, bool)> {
        if let Some(files) = candidates.iter().map(|candidate| self.cached(candidate, None)).collect() {
            return Ok((files, false));
        }
        if let Some(rows) = self.hints.preview_rows
            && let Some(unread) = self.too_much_unread(candidates)
        {
            return self.preview(candidates, &unread, rows);
        }
        // Statements that arrive together wait here for the first one's pass, rather than each make their own.
        let first = &candidates[0].key;
        let turn = self.storage.opening.lock().entry(first.clone()).or_default().clone();
        let _turn = loop {
            match turn.try_lock_for(pool::CANCEL_POLL) {
                Some(turn) => break turn,
                None => self.cancel.check()?,
            }
        };
        let files = self.open_in_turns(candidates);
        self.storage.opening.lock().remove(first);
        Ok((files?, false))
    }

    /// The pass over a large file uses every thread. Started from this one, it shares them with other statements.
    fn open_in_turns(&self, candidates: &[&Candidate]) -> Result<Vec<Arc<CachedFile>>> {
        let is_large = |Candidate { file, format, .. }: &Candidate| {
            let is_compressed = |extension| file.path.ends_with(extension);
            format.needs_pass() && file.size() > SHARED_PASS_BYTES && !COMPRESSION_EXTENSIONS.iter().any(is_compressed)
        };
        let runs = candidates.chunk_by(|left, right| !is_large(left) && !is_large(right));
        let runs = runs.map(|run| pool::map(run, self.cancel, |candidate| self.open(candidate, None)));
        Ok(runs.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Which files were never read, if together they are too much to read for a preview.
    fn too_much_unread(&self, candidates: &[&Candidate]) -> Option<Vec<bool>> {
        let is_unread = |candidate: &&Candidate| {
            candidate.format.needs_pass()
                && self.cached(candidate, None).is_none()
                && !self.opening(candidate).is_remembered()
        };
        let unread: Vec<bool> = candidates.iter().map(is_unread).collect();
        let sizes = candidates.iter().zip(&unread).filter(|(_, unread)| **unread).map(|(each, _)| each.file.size());
        (sizes.sum::<u64>() > PREVIEW_UNREAD_BYTES).then_some(unread)
    }

    fn preview(&self, candidates: &[&Candidate], unread: &[bool], rows: usize) -> Result<(Vec<Arc<CachedFile>>, bool)> {
        let mut lacking = rows.max(1);
        let mut files = Vec::new();
        for (candidate, &unread) in candidates.iter().zip(unread) {
            if !unread || lacking > 0 {
                let file = self.open(candidate, unread.then_some(lacking))?;
                lacking = lacking.saturating_sub(file.reader.split_rows().iter().sum());
                files.push(file);
            }
        }
        let is_preview = files.len() < candidates.len() || files.iter().any(|file| file.reader.is_partial());
        Ok((files, is_preview))
    }

    fn cached(&self, candidate: &Candidate, preview_rows: Option<usize>) -> Option<Arc<CachedFile>> {
        let cached = self.storage.cache.get(&candidate.key, &candidate.file)?;
        let has_enough = |wanted| cached.reader.split_rows().iter().sum::<usize>() >= wanted;
        (!cached.reader.is_partial() || preview_rows.is_some_and(has_enough)).then_some(cached)
    }

    fn opening<'a>(&'a self, candidate: &'a Candidate) -> Opening<'a> {
        let Storage { budget, state_dir, .. } = self.storage;
        Opening::new(&candidate.file, &candidate.key.options, self.hints, self.cancel, budget, state_dir.as_deref())
    }

    fn open(&self, candidate: &Candidate, preview_rows: Option<usize>) -> Result<Arc<CachedFile>> {
        if let Some(cached) = self.cached(candidate, preview_rows) {
            return Ok(cached);
        }
        let mut opening = self.opening(candidate);
        opening.preview_rows = preview_rows;
        self.cancel.check()?;
        let reader = candidate.format.open(&opening)?;
        let cached = self.storage.cache.insert(candidate.key.clone(), candidate.file.clone(), reader);
        for (split, column, chunk, memory) in opening.kept.into_inner() {
            cached.keep(split, column, chunk, memory);
        }
        Ok(cached)
    }
}
