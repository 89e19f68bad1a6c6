//! Lets `delta_kernel` read a table's log through a [`Site`]. It sees the table at [`ROOT`].

use std::io::Cursor;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use delta_kernel::arrow::json::ReaderBuilder;
use delta_kernel::engine::arrow_conversion::TryFromArrow;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::engine::arrow_expression::ArrowEvaluationHandler;
use delta_kernel::engine::arrow_utils::{
    RowIndexBuilder, build_json_reorder_indices, fixup_json_read, fixup_parquet_read, json_arrow_schema,
    ordering_needs_row_indexes, parquet_read_plan, parse_json,
};
use delta_kernel::parquet::arrow::ProjectionMask;
use delta_kernel::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use delta_kernel::schema::{SchemaRef, StructType};
use delta_kernel::{
    Engine, EngineData, EvaluationHandler, FileDataReadResultIterator, FileMeta, FileSize, FileSlice,
    FilteredEngineData, JsonHandler, KernelError, KernelResult, KernelResultIterator, ParquetFooter, ParquetHandler,
    PredicateRef, StorageHandler,
};
use percent_encoding::percent_decode_str;
use url::Url;
use wimble_sql::{Cancel, Result, SqlError, SqlState, error};
use wimble_storage::files::join;
use wimble_storage::store::outside;

use crate::lakehouse::{Site, read_whole};

pub const ROOT: &str = "memory://wimble/table/";

#[derive(Clone)]
pub struct Log {
    pub site: Site,
    pub cancel: Cancel,
}

type Batches = Box<dyn KernelResultIterator<ArrowEngineData>>;

fn wrap(error: SqlError) -> KernelError {
    match error.state {
        SqlState::UNDEFINED_FILE => KernelError::FileNotFound(error.message.clone()),
        _ => KernelError::GenericError { source: Box::new(error) },
    }
}

fn read_only<T>() -> KernelResult<T> {
    Err(KernelError::unsupported("writing"))
}

fn parquet_metadata(bytes: &Bytes) -> KernelResult<ArrowReaderMetadata> {
    let metadata = ArrowReaderMetadata::load(bytes, ArrowReaderOptions::new().with_skip_arrow_metadata(true));
    metadata.map_err(KernelError::generic_err)
}

impl Log {
    pub fn path_of(&self, url: &Url) -> Result<String> {
        let decoded = percent_decode_str(url.as_str()).decode_utf8_lossy();
        match decoded.strip_prefix(ROOT) {
            Some(path) if path.split('/').all(|name| name != "..") => Ok(join(&self.site.folder, path)),
            _ if url.scheme() == "memory" => Err(outside(&format!("{}/..", self.site.folder))),
            _ => self.site.path_of(&decoded),
        }
    }

    fn read(&self, (url, range): FileSlice) -> Result<Bytes> {
        self.cancel.check()?;
        let file = self.site.file(&self.path_of(&url)?)?;
        range.map_or_else(|| read_whole(&file), |range| file.read(range)).map(Bytes::from)
    }

    fn describe(&self, location: Url) -> Result<Option<FileMeta>> {
        let found = self.site.store.metadata(&self.path_of(&location)?)?.filter(|found| !found.is_folder);
        Ok(found.map(|found| {
            let last_modified = found.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
            FileMeta { location, last_modified, size: found.version.size }
        }))
    }

    /// In order of name. Those in folders within it are found by other means.
    pub fn list(&self, start: &Url, end: Option<&Url>) -> Result<Vec<FileMeta>> {
        let beside =
            |name: &str| start.join(&format!("./{name}")).map_err(|_| error!(INVALID_NAME, "invalid name \"{name}\""));
        let mut names = self.site.store.list(self.path_of(&beside("")?)?.trim_end_matches('/'))?;
        names.sort();
        let mut urls = names.iter().map(|name| beside(name)).collect::<Result<Vec<_>>>()?;
        urls.retain(|url| url > start && end.is_none_or(|end| url < end));
        urls.into_iter().filter_map(|url| self.describe(url).transpose()).collect()
    }

    fn decode_each(
        &self,
        files: &[FileMeta],
        decode: impl Fn(Bytes, String) -> KernelResult<Batches> + Send + 'static,
    ) -> KernelResult<FileDataReadResultIterator> {
        let (log, urls) = (self.clone(), Vec::from_iter(files.iter().map(|file| file.location.clone())));
        let batches = urls.into_iter().flat_map(move |url| {
            let batches = log.read((url.clone(), None)).map_err(wrap).and_then(|bytes| decode(bytes, url.into()));
            batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        });
        Ok(Box::new(batches.map(|batch| Ok(Box::new(batch?) as _))))
    }
}

impl Engine for Log {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::new(ArrowEvaluationHandler)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(self.clone())
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

impl StorageHandler for Log {
    fn list_from(&self, start: &Url, end: Option<&Url>) -> KernelResult<Box<dyn KernelResultIterator<FileMeta>>> {
        Ok(Box::new(self.list(start, end).map_err(wrap)?.into_iter().map(Ok)))
    }

    fn read_files(&self, files: Vec<FileSlice>) -> KernelResult<Box<dyn KernelResultIterator<Bytes>>> {
        let log = self.clone();
        Ok(Box::new(files.into_iter().map(move |file| log.read(file).map_err(wrap))))
    }

    fn head(&self, url: &Url) -> KernelResult<FileMeta> {
        self.describe(url.clone()).map_err(wrap)?.ok_or_else(|| KernelError::FileNotFound(url.to_string()))
    }

    fn copy_atomic(&self, _: &Url, _: &Url) -> KernelResult<()> {
        read_only()
    }

    fn put(&self, _: &Url, _: Bytes, _: bool) -> KernelResult<()> {
        read_only()
    }

    fn delete(&self, _: &Url) -> KernelResult<()> {
        read_only()
    }
}

impl JsonHandler for Log {
    fn parse_json(&self, texts: Box<dyn EngineData>, schema: SchemaRef) -> KernelResult<Box<dyn EngineData>> {
        parse_json(texts, schema)
    }

    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        self.decode_each(files, move |bytes, url| {
            let (builder, order) =
                (ReaderBuilder::new(json_arrow_schema(&schema)?.into()), build_json_reorder_indices(&schema)?);
            let batches = builder.with_coerce_primitive(true).build(Cursor::new(bytes))?;
            Ok(Box::new(batches.map(move |batch| fixup_json_read(batch?, &order, &url))))
        })
    }

    fn write_json_file(
        &self,
        _: &Url,
        _: Box<dyn KernelResultIterator<FilteredEngineData> + '_>,
        _: bool,
    ) -> KernelResult<FileSize> {
        read_only()
    }
}

impl ParquetHandler for Log {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        self.decode_each(files, move |bytes, url| {
            let (metadata, schema) = (parquet_metadata(&bytes)?, schema.clone());
            let (order, mask) = parquet_read_plan(&schema, &metadata)?;
            let indexes = ordering_needs_row_indexes(&order)
                .then(|| RowIndexBuilder::new(metadata.metadata().row_groups()).build());
            let mut indexes = indexes.transpose()?;
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, metadata);
            let batches = builder
                .with_projection(mask.unwrap_or_else(ProjectionMask::all))
                .build()
                .map_err(KernelError::generic_err)?;
            Ok(Box::new(
                batches
                    .map(move |batch| fixup_parquet_read(batch?, &order, indexes.as_mut(), Some(&url), Some(&schema))),
            ))
        })
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        let metadata = parquet_metadata(&self.read((file.location.clone(), None)).map_err(wrap)?)?;
        Ok(ParquetFooter { schema: Arc::new(StructType::try_from_arrow(&**metadata.schema())?) })
    }

    fn write_parquet_file(
        &self,
        _: Url,
        _: Box<dyn KernelResultIterator<Box<dyn EngineData>>>,
    ) -> KernelResult<FileSize> {
        read_only()
    }
}
