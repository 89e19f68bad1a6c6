//! Reads the parts of a remote file that will be needed in few requests, all at once.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use wimble_sql::Result;

use crate::store::{File, Metadata, Store, Version};

/// Reading this much that is not needed costs less than another request.
const GAP_BYTES_MAX: u64 = 64 << 10;
/// Larger ranges are better read side by side than as one.
const MERGED_BYTES_MAX: u64 = 8 << 20;
/// What is past this is read when it is needed, after its reader has checked its size.
const PRELOADED_BYTES_MAX: u64 = 256 << 20;

struct Preloaded {
    store: Arc<dyn Store>,
    /// Each with the byte at which it starts, in order.
    parts: Vec<(u64, Bytes)>,
}

impl File {
    /// The same file, with these bytes at hand if it is remote. They may overlap, and reach past its end.
    pub fn preloaded(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> Result<File> {
        if !self.store.is_remote() {
            return Ok(self.clone());
        }
        let mut ranges = Vec::from_iter(ranges.into_iter().map(|range| range.start..range.end.min(self.size())));
        ranges.retain(|range| !range.is_empty());
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let is_near = next.start <= last.end + GAP_BYTES_MAX && next.end - last.start <= MERGED_BYTES_MAX;
            (is_near || next.start < last.end).then(|| last.end = last.end.max(next.end)).is_some()
        });
        let mut total = 0;
        ranges.retain(|range| {
            total += range.end - range.start;
            total <= PRELOADED_BYTES_MAX
        });
        let read = self.store.read_ranges(&self.path, self.version, &ranges)?;
        let parts = ranges.iter().map(|range| range.start).zip(read).collect();
        Ok(File { store: Arc::new(Preloaded { store: self.store.clone(), parts }), ..self.clone() })
    }
}

impl Store for Preloaded {
    fn location(&self) -> &str {
        self.store.location()
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn read_ranges(&self, path: &str, version: Version, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.store.read_ranges(path, version, ranges)
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.store.list(folder)
    }

    fn metadata(&self, path: &str) -> Result<Option<Metadata>> {
        self.store.metadata(path)
    }

    fn read(&self, path: &str, version: Version, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let part = self.parts[..self.parts.partition_point(|(start, _)| *start <= offset)].last();
        match part.and_then(|(start, bytes)| bytes.get((offset - start) as usize..)?.get(..buffer.len())) {
            Some(bytes) => buffer.copy_from_slice(bytes),
            None => self.store.read(path, version, offset, buffer)?,
        }
        Ok(())
    }
}
