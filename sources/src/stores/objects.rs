//! A bucket of S3, GCS or Azure. A folder is the prefix that its files share.

use std::collections::BTreeSet;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{Error, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, WriteMultipart};
use wimble_sql::{Cancel, Result, SqlError, SqlState, error};
use wimble_storage::files::join;
use wimble_storage::store::{Metadata, Version, changed, taken};

use super::Remote;
use super::clouds::Build;
use super::view::{UNFINISHED_MARK, digest, file_metadata, folder_metadata};
use crate::{block_on, runtime};

/// A longer range is read in parts, since one connection is slower than several.
const PART_BYTES: u64 = 8 << 20;
/// S3 takes no more parts than this for one object.
const UPLOAD_PARTS_MAX: u64 = 10_000;
const REQUESTS_AT_ONCE: usize = 8;
/// Of a store's own account of a failure.
const REASON_BYTES_MAX: usize = 600;

pub struct Objects(Arc<dyn ObjectStore>);

fn failure(action: &str, path: &str, error: Error) -> SqlError {
    let state = match error {
        Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => SqlState::INSUFFICIENT_PRIVILEGE,
        Error::NotFound { .. } => SqlState::UNDEFINED_FILE,
        _ => SqlState::IO_ERROR,
    };
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    // A refusal may quote the whole request after its message, tokens and all.
    let reason = cause.split("</Message>").next().unwrap_or_default().replace('\n', " ");
    SqlError::new(
        state,
        format!("could not {action} \"/{path}\": {}", &reason[..reason.floor_char_boundary(REASON_BYTES_MAX)]),
    )
}

fn key(path: &str) -> Result<Path> {
    Path::parse(path).map_err(|_| error!(INVALID_NAME, "\"{path}\" cannot name an object"))
}

/// Azure quotes an ETag in a header and not in a listing. With none, the last word keeps the file from being cached.
fn version(object: &ObjectMeta) -> Version {
    let stamp = match object.e_tag.as_deref().map(|tag| tag.trim_matches('"')) {
        Some(tag) => [digest((0, tag)), digest((1, tag)), 0, 0],
        None => [0, 0, object.last_modified.timestamp() as u64, RandomState::new().hash_one(())],
    };
    Version { size: object.size, stamp }
}

fn is_at(object: &ObjectMeta, wanted: Version) -> bool {
    let found = version(object);
    found.size == wanted.size && found.stamp[..3] == wanted.stamp[..3]
}

fn metadata(object: &ObjectMeta) -> Metadata {
    // Tools mark a folder with an empty object of its name.
    match object.size == 0
        && object.location.extension().is_none()
        && object.location.filename() != Some(UNFINISHED_MARK)
    {
        true => folder_metadata(object.location.as_ref()),
        false => file_metadata(version(object), object.last_modified.into()),
    }
}

impl Objects {
    pub fn new(build: Build) -> Result<Self> {
        let _context = runtime().enter();
        build().map(Self).map_err(|error| failure("connect to", "", error))
    }

    /// Each answer carries the object's ETag, so one of another version is never used.
    async fn read_part(&self, path: &Path, version: Version, range: Range<u64>) -> Result<Bytes> {
        let failed = |error| failure("read", path.as_ref(), error);
        match self.0.get_opts(path, GetOptions { range: Some(range.into()), ..GetOptions::default() }).await {
            Ok(answer) if is_at(&answer.meta, version) => answer.bytes().await.map_err(failed),
            Ok(_) | Err(Error::NotFound { .. }) => Err(changed(path.as_ref())),
            Err(error) if error.to_string().contains("416 Range") => Err(changed(path.as_ref())),
            Err(error) => Err(failed(error)),
        }
    }

    async fn read_range(&self, path: &Path, version: Version, range: Range<u64>) -> Result<Bytes> {
        let starts = stream::iter(range.clone().step_by(PART_BYTES as usize));
        let parts = starts.map(|start| self.read_part(path, version, start..range.end.min(start + PART_BYTES)));
        let mut parts: Vec<_> = parts.buffered(REQUESTS_AT_ONCE).try_collect().await?;
        Ok(if parts.len() == 1 { parts.remove(0) } else { parts.concat().into() })
    }

    async fn upload(&self, folder: &str, local: &std::path::Path, cancel: &Cancel) -> Result<()> {
        let path = key(&join(folder, &local.file_name().unwrap_or_default().to_string_lossy()))?;
        let failed = |error| failure("write", path.as_ref(), error);
        let unreadable = |error| error!(IO_ERROR, "could not read \"{}\": {error}", local.display());
        let file = File::open(local).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        let part_bytes = PART_BYTES.max(size.div_ceil(UPLOAD_PARTS_MAX));
        let next_part = || {
            let mut part = Vec::new();
            cancel.check().and_then(|()| (&file).take(part_bytes).read_to_end(&mut part).map_err(unreadable))?;
            Ok::<_, SqlError>(Bytes::from(part))
        };
        if size <= part_bytes {
            return self.0.put(&path, next_part()?.into()).await.map(drop).map_err(failed);
        }
        let upload = self.0.put_multipart(&path).await.map_err(failed)?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, part_bytes as usize);
        for _ in 0..size.div_ceil(part_bytes) {
            match upload.wait_for_capacity(REQUESTS_AT_ONCE).await.map_err(failed).and_then(|()| next_part()) {
                Ok(part) => upload.put(part),
                Err(error) => {
                    _ = upload.abort().await;
                    return Err(error);
                }
            }
        }
        upload.finish().await.map(drop).map_err(failed)
    }

    /// The mark goes last.
    async fn empty(&self, folder: &Path, mark: &Path) -> object_store::Result<()> {
        let mut files: Vec<_> = self.0.list(Some(folder)).map_ok(|object| object.location).try_collect().await?;
        files.retain(|file| file != mark);
        let above = |file: &Path| {
            std::iter::successors(file.parent(), Path::parent).take_while(|above| above.prefix_matches(folder))
        };
        let folders = BTreeSet::from_iter(files.iter().chain([mark]).flat_map(above));
        let mut deleted = self.0.delete_stream(stream::iter(files).map(Ok).boxed());
        while let Some(outcome) = deleted.next().await {
            outcome
                .map(drop)
                .or_else(|error| if matches!(error, Error::NotFound { .. }) { Ok(()) } else { Err(error) })?;
        }
        self.0.delete(mark).await?;
        // Some stores have real folders. One that an object shares its name with is left.
        for folder in folders.iter().rev() {
            if self
                .0
                .head(folder)
                .await
                .map_or_else(|error| matches!(error, Error::NotFound { .. }), |found| found.size == 0)
            {
                _ = self.0.delete(folder).await;
            }
        }
        Ok(())
    }
}

impl Remote for Objects {
    fn list(&self, folder: &str, deep: bool, cancel: &Cancel) -> Result<Vec<(String, Metadata)>> {
        let prefix = key(folder)?;
        let listed = async {
            match deep {
                true => Ok((self.0.list(Some(&prefix)).try_collect().await?, Vec::new())),
                false => self.0.list_with_delimiter(Some(&prefix)).await.map(|it| (it.objects, it.common_prefixes)),
            }
        };
        let (objects, folders) = block_on(listed, cancel)?.map_err(|error| failure("list", folder, error))?;
        let files = objects.iter().map(|object| (&object.location, metadata(object)));
        let entries = files.chain(folders.iter().map(|path| (path, folder_metadata(path.as_ref()))));
        let start = join(folder, "");
        Ok(entries.filter_map(|(path, entry)| Some((path.as_ref().strip_prefix(&start)?.into(), entry))).collect())
    }

    fn find(&self, path: &str, cancel: &Cancel) -> Result<Option<Metadata>> {
        match block_on(self.0.head(&key(path)?), cancel)? {
            Ok(object) => Ok(Some(metadata(&object))),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(failure("read", path, error)),
        }
    }

    fn read(&self, path: &str, version: Version, ranges: &[Range<u64>], cancel: &Cancel) -> Result<Vec<Bytes>> {
        let path = key(path)?;
        let reads = stream::iter(ranges).map(|range| self.read_range(&path, version, range.clone()));
        block_on(reads.buffered(REQUESTS_AT_ONCE).try_collect(), cancel)?
    }

    fn create(&self, folder: &str, files: &[PathBuf], cancel: &Cancel) -> Result<()> {
        let (prefix, mark) = (key(folder)?, key(&join(folder, UNFINISHED_MARK))?);
        let failed = |error| failure("write", folder, error);
        // It is never dropped half way, since it must tidy up.
        runtime().block_on(async {
            match self.0.put_opts(&mark, Bytes::new().into(), PutMode::Create.into()).await {
                Err(Error::AlreadyExists { .. }) => return Err(taken(folder)),
                outcome => outcome.map_err(failed)?,
            };
            let is_other =
                |object: &ObjectMeta| std::future::ready(object.location != mark && !metadata(object).is_folder);
            let mut others = self.0.list(Some(&prefix)).try_filter(is_other);
            if let Some(other) = others.next().await {
                _ = self.0.delete(&mark).await;
                return Err(other.map_or_else(failed, |_| taken(folder)));
            }
            let uploads = stream::iter(files).map(|file| self.upload(folder, file, cancel));
            let outcomes: Vec<_> = uploads.buffer_unordered(REQUESTS_AT_ONCE / 2).collect().await;
            if let Some(error) = outcomes.into_iter().find_map(Result::err) {
                _ = self.empty(&prefix, &mark).await;
                return Err(error);
            }
            self.0.delete(&mark).await.map_err(failed)
        })
    }

    fn remove(&self, path: &str, cancel: &Cancel) -> Result<()> {
        let (prefix, mark) = (key(path)?, key(&join(path, UNFINISHED_MARK))?);
        let is_file = self.find(path, cancel)?.is_some_and(|found| !found.is_folder);
        let removal = async {
            if is_file {
                return self.0.delete(&prefix).await;
            }
            self.0.put(&mark, Bytes::new().into()).await?;
            self.empty(&prefix, &mark).await
        };
        runtime().block_on(removal).map_err(|error| failure("remove", path, error))
    }
}
