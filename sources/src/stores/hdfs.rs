//! HDFS by its native protocol.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use hdfs_native::acl::FsAction;
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use parking_lot::Mutex;
use tokio::time::timeout;
use wimble_sql::{Cancel, Result, SqlError, SqlState, error};
use wimble_storage::store::{Metadata, Version, changed, scratch_name, taken};

use super::blocks::Locator;
use super::clouds::SILENCE_MAX;
use super::view::{file_metadata, folder_metadata};
use super::{Address, Remote};
use crate::config::Properties;
use crate::{block_on, runtime};

/// Each keeps a connection to the name node.
const IMPERSONATING_CLIENTS_MAX: usize = 64;
const REQUESTS_AT_ONCE: usize = 8;
const WRITTEN_AT_ONCE_BYTES: u64 = 4 << 20;

/// Hadoop's own would wait for minutes on a name node that is down.
const DEFAULTS: [(&str, &str); 5] = [
    ("dfs.client.failover.max.attempts", "4"),
    ("dfs.client.failover.sleep.base.millis", "100"),
    ("ipc.client.connect.timeout", "5000"),
    ("ipc.client.connect.max.retries", "1"),
    ("ipc.client.rpc-timeout.ms", "30000"),
];

pub struct Hdfs {
    client: Client,
    locator: Locator,
    url: Option<String>,
    settings: HashMap<String, String>,
    /// By the user that each acts for.
    impersonating: Mutex<HashMap<String, Arc<Client>>>,
}

fn connect(url: &Option<String>, settings: &HashMap<String, String>, user: Option<&str>) -> Result<Client> {
    let builder = ClientBuilder::new().with_config(settings.clone()).with_io_runtime(runtime().handle().clone());
    let builder = url.iter().fold(builder, ClientBuilder::with_url);
    user.into_iter().fold(builder, ClientBuilder::with_user).build().map_err(|error| failure("connect to", "", error))
}

fn failure(action: &str, path: &str, error: HdfsError) -> SqlError {
    let text = error.to_string();
    let state = match error {
        HdfsError::FileNotFound(_) => SqlState::UNDEFINED_FILE,
        HdfsError::PermissionDenied(_) => SqlState::INSUFFICIENT_PRIVILEGE,
        _ if text.contains("AccessControlException") => SqlState::INSUFFICIENT_PRIVILEGE,
        _ => SqlState::IO_ERROR,
    };
    // A Java stack follows the first line.
    SqlError::new(state, format!("could not {action} \"/{path}\": {}", text.lines().next().unwrap_or_default()))
}

fn metadata(status: &FileStatus) -> Metadata {
    let time = |millis| UNIX_EPOCH + Duration::from_millis(millis);
    let version = Version { size: status.length as u64, stamp: [status.modification_time, 0, 0, 0] };
    let plain = if status.isdir { folder_metadata(&status.path) } else { file_metadata(version, UNIX_EPOCH) };
    let (modified, accessed) = (time(status.modification_time), time(status.access_time));
    Metadata { modified, accessed, mode: u32::from(status.permission) & 0o777, ..plain }
}

/// A hidden place beside the path.
fn scratch_beside(path: &str) -> String {
    format!("/{}{}", &path[..path.rfind('/').map_or(0, |slash| slash + 1)], scratch_name())
}

impl Hdfs {
    pub fn new(address: &Address, properties: &Properties) -> Result<Self> {
        let mut settings = HashMap::from(DEFAULTS.map(|(key, value)| (key.into(), value.into())));
        settings.extend(properties.0.clone());
        let user = properties.get("hadoop.user.name");
        let url = (!address.authority.is_empty()).then(|| format!("{}://{}", address.scheme, address.authority));
        let (client, locator) =
            (connect(&url, &settings, user)?, Locator::new(&address.authority, settings.clone(), user));
        Ok(Self { client, locator, url, settings, impersonating: Mutex::default() })
    }

    async fn status(&self, path: &str) -> Result<Option<Metadata>> {
        match self.client.get_file_info(&format!("/{path}")).await {
            Ok(status) => Ok(Some(metadata(&status))),
            Err(HdfsError::FileNotFound(_)) => Ok(None),
            Err(error) if error.to_string().contains("is not a directory") => Ok(None),
            Err(error) => Err(failure("read", path, error)),
        }
    }

    async fn read_ranges(&self, path: &str, size: u64, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let failed = |error| failure("read", path, error);
        let reader = self.client.read(&format!("/{path}")).await.map_err(failed)?;
        // The library panics on a read past the end.
        if (reader.file_length() as u64) < size {
            return Err(changed(path));
        }
        let read = async |range: &Range<u64>| {
            let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
            let mut packets = reader.read_range_stream(range.start as usize, (range.end - range.start) as usize);
            let silent = |_| error!(IO_ERROR, "could not read \"/{path}\": no data node answers");
            while let Some(packet) = timeout(SILENCE_MAX, packets.next()).await.map_err(silent)? {
                bytes.extend_from_slice(&packet.map_err(failed)?);
            }
            Ok(Bytes::from(bytes))
        };
        stream::iter(ranges).map(read).buffered(REQUESTS_AT_ONCE).try_collect().await
    }

    async fn upload(&self, folder: &str, local: &std::path::Path) -> hdfs_native::Result<()> {
        let path = format!("{folder}/{}", local.file_name().unwrap_or_default().to_string_lossy());
        let (file, mut writer) = (File::open(local)?, self.client.create(&path, WriteOptions::default()).await?);
        loop {
            let mut part = Vec::new();
            if (&file).take(WRITTEN_AT_ONCE_BYTES).read_to_end(&mut part)? == 0 {
                return writer.close().await;
            }
            writer.write_bytes(part.into()).await?;
        }
    }
}

impl Remote for Hdfs {
    fn list(&self, folder: &str, deep: bool, cancel: &Cancel) -> Result<Vec<(String, Metadata)>> {
        let start = format!("/{}", wimble_storage::files::join(folder, ""));
        let entry = |status: &FileStatus| Some((status.path.strip_prefix(&start)?.into(), metadata(status)));
        match block_on(self.client.list_status(&format!("/{folder}"), deep), cancel)? {
            Ok(statuses) => Ok(statuses.iter().filter_map(entry).collect()),
            // It may be a folder within this one that has just gone.
            Err(_) if self.find(folder, cancel).is_ok_and(|found| found.is_none()) => Ok(Vec::new()),
            Err(error) => Err(failure("list", folder, error)),
        }
    }

    fn check_access(&self, path: &str, user: &str, cancel: &Cancel) -> Result<()> {
        let known = self.impersonating.lock().get(user).cloned();
        let client = known.map_or_else(|| connect(&self.url, &self.settings, Some(user)).map(Arc::new), Ok)?;
        let mut clients = self.impersonating.lock();
        if clients.len() > IMPERSONATING_CLIENTS_MAX {
            clients.clear();
        }
        clients.insert(user.into(), client.clone());
        drop(clients);
        block_on(client.check_access(&format!("/{path}"), FsAction::Read), cancel)?
            .map_err(|error| failure("read", path, error))
    }

    fn find(&self, path: &str, cancel: &Cancel) -> Result<Option<Metadata>> {
        block_on(self.status(path), cancel)?
    }

    fn read(&self, path: &str, version: Version, ranges: &[Range<u64>], cancel: &Cancel) -> Result<Vec<Bytes>> {
        let read = block_on(self.read_ranges(path, version.size, ranges), cancel)?;
        // Checked last, it shows that the file was the same throughout.
        match self.find(path, cancel)? {
            Some(found) if found.version == version => read,
            _ => Err(changed(path)),
        }
    }

    fn hosts(&self, path: &str, version: Version, range: Range<u64>) -> Vec<String> {
        self.locator.hosts(path, version, range)
    }

    fn create(&self, folder: &str, files: &[PathBuf], cancel: &Cancel) -> Result<()> {
        let (scratch, failed) = (scratch_beside(folder), |error| failure("write", folder, error));
        let uploads = stream::iter(files).map(|file| self.upload(&scratch, file)).buffer_unordered(REQUESTS_AT_ONCE);
        let rename = |()| match runtime().block_on(self.client.rename(&scratch, &format!("/{folder}"), false)) {
            Err(HdfsError::AlreadyExists(_)) => Err(taken(folder)),
            outcome => outcome.map_err(failed),
        };
        let outcome =
            block_on(uploads.try_collect::<()>(), cancel).and_then(|done| done.map_err(failed)).and_then(rename);
        outcome.inspect_err(|_| _ = runtime().block_on(self.client.delete(&scratch, true)))
    }

    fn remove(&self, path: &str, _cancel: &Cancel) -> Result<()> {
        let removed = runtime().block_on(self.client.delete(&format!("/{path}"), true));
        removed.map(drop).map_err(|error| failure("remove", path, error))
    }
}
