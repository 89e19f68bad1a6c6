//! Reads ranges of a table, from whichever regions hold them by then.
//!
//! Invariant: a page holds whole rows, and the ranges that are left start after its last. So a scan can start again
//! after any fault, and neither loses a row nor repeats one.

use std::sync::Arc;

use wimble_sql::Result;

use super::cells;
use super::cluster::{Cluster, Region};
use super::filters::Wanted;
use super::messages::{RegionSpecifier, Scan, ScanRequest, ScanResponse};
use super::ranges::{Range, Ranges, after};
use super::rpc::{Connection, Fault, REPLY_BYTES_MAX};
use crate::runtime;

const BY_REGION_NAME: i32 = 1;

pub struct Page {
    pub block: Vec<u8>,
    last_key: Vec<u8>,
}

/// A scanner on a region server. Dropping it closes that.
pub struct RegionScanner {
    /// Absent during a call, and after one that failed or was given up.
    connection: Option<Connection>,
    request: ScanRequest,
    /// The cells of a row whose end has not come yet.
    partial_row: Vec<u8>,
    is_done: bool,
    closer: (String, String),
}

impl RegionScanner {
    pub async fn open(region: &Region, scan: Scan, user: &str) -> Result<Self, Fault> {
        let request = ScanRequest {
            region: Some(RegionSpecifier { kind: BY_REGION_NAME, value: region.name.clone() }),
            scan: Some(scan),
            // A server sends heartbeats only to a client that also takes rows in parts.
            handles_partial_rows: true,
            handles_heartbeats: true,
            ..ScanRequest::default()
        };
        let connection = Some(Connection::open(&region.server, "ClientService", user).await?);
        let closer = (region.server.clone(), user.into());
        Ok(Self { connection, request, partial_row: Vec::new(), is_done: false, closer })
    }

    pub async fn next(&mut self, rows: u32) -> Result<Option<Page>, Fault> {
        while !self.is_done {
            self.request.rows = rows;
            let mut connection = self.connection.take().expect("a scanner is not used after a fault");
            let (response, mut block): (ScanResponse, _) = connection.call("Scan", &self.request).await?;
            self.connection = Some(connection);
            // The call that opens a scanner has no number, and the next is 0.
            let sequence = Some(self.request.sequence.map_or(0, |last| last + 1));
            let scanner = Some(response.scanner.or(self.request.scanner).ok_or_else(Fault::malformed)?);
            self.request = ScanRequest { region: None, scan: None, scanner, sequence, ..self.request };
            self.is_done = response.has_more == Some(false) || response.has_more_in_region == Some(false);

            let may_go_on = !self.is_done && response.is_partial.last().is_none_or(|&is_partial| is_partial);
            if !self.partial_row.is_empty() {
                self.partial_row.append(&mut block);
                block = std::mem::take(&mut self.partial_row);
            }
            let cells = cells::parse(&block)?;
            let mut rows = cells::rows(&cells).rev();
            let whole = may_go_on.then(|| rows.next()).flatten().map_or(block.len(), |row| row[0].offset);
            let last_key = rows.map(|row| row[0].row.to_vec()).next();
            self.partial_row = block.split_off(whole);
            if self.partial_row.len() > REPLY_BYTES_MAX {
                return Err(Fault::malformed());
            }
            if let Some(last_key) = last_key {
                return Ok(Some(Page { block, last_key }));
            }
        }
        Ok(None)
    }
}

impl Drop for RegionScanner {
    fn drop(&mut self) {
        let Some(scanner) = self.request.scanner.filter(|_| !self.is_done) else { return };
        let (server, user) = std::mem::take(&mut self.closer);
        runtime().spawn(async move {
            let close = ScanRequest { scanner: Some(scanner), close: true, ..ScanRequest::default() };
            Connection::open(&server, "ClientService", &user).await?.call::<()>("Scan", &close).await
        });
    }
}

pub(super) struct Scanner {
    cluster: Arc<Cluster>,
    table: String,
    wanted: Arc<Wanted>,
    left: Ranges,
    /// As they were last seen.
    regions: Vec<Region>,
    /// With the end of its region.
    open: Option<(RegionScanner, Vec<u8>)>,
}

impl Scanner {
    pub fn new(cluster: &Arc<Cluster>, table: &str, wanted: Arc<Wanted>, left: Ranges, regions: Vec<Region>) -> Self {
        Self { cluster: cluster.clone(), table: table.into(), wanted, left, regions, open: None }
    }

    /// A page has at most this many rows, and about this many bytes.
    pub async fn next(&mut self, rows: u32, bytes: usize) -> Result<Option<Page>> {
        let mut failures = 0;
        loop {
            match self.try_next(rows, bytes).await {
                Ok(page) => return Ok(page),
                Err(fault) => {
                    (self.open, self.regions) = (None, Vec::new());
                    self.cluster.recover(fault, &mut failures).await?;
                }
            }
        }
    }

    async fn try_next(&mut self, rows: u32, bytes: usize) -> Result<Option<Page>, Fault> {
        while let Some(Range { start, .. }) = self.left.0.first() {
            let Some((scanner, end)) = &mut self.open else {
                if self.regions.is_empty() {
                    self.regions = self.cluster.regions(&self.table).await?;
                }
                let region = self.regions.iter().rfind(|it| it.keys.start <= *start && it.keys.ends_after(start));
                let offline = || Fault::passing(format_args!("a region of table \"{}\" is not online", self.table));
                let region = region.ok_or_else(offline)?;
                let scan = self.wanted.scan(self.left.within(&region.keys), bytes);
                self.open =
                    Some((RegionScanner::open(region, scan, &self.cluster.user).await?, region.keys.end.clone()));
                continue;
            };
            if let Some(page) = scanner.next(rows).await? {
                self.left = self.left.within(&Range::from(after(&page.last_key)));
                return Ok(Some(page));
            }
            self.left = if end.is_empty() { Ranges(Vec::new()) } else { self.left.within(&Range::from(end.clone())) };
            self.open = None;
        }
        Ok(None)
    }
}
