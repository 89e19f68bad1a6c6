//! A collection as one statement sees it.
//!
//! Its columns are those of all its documents, and MongoDB has no version by which to keep them. So each statement reads
//! the first documents, and then has the server look for those that are unlike them.

use std::sync::Arc;

use foldhash::HashSet;
use futures::TryStreamExt;
use mongodb::Database;
use mongodb::bson::{Document, RawDocument, doc};
use mongodb::options::FindOptions;
use mongodb::raw_batch_cursor::RawBatch;
use mongodb::results::CollectionType;
use wimble_sql::pushdown::{Abilities, Filter, Output, Selection, Support};
use wimble_sql::{Cancel, Field, Result, error};
use wimble_storage::memory::Budget;
use wimble_storage::options::Hints;
use wimble_storage::remote::{Batches, Remote};
use wimble_storage::table::column_type;

use super::shape::{Shape, is_addressable};
use super::{Deployment, failure};
use crate::databases;

const SAMPLE_DOCUMENTS: usize = 1000;
/// A first look at a collection of more documents than this describes only its start.
const PREVIEWED_DOCUMENTS_MIN: usize = 250_000;
const PREVIEW_DOCUMENTS: usize = 10_000;
/// Counting a view's documents would run it.
const VIEW_DOCUMENTS_GUESS: usize = 100_000;

pub(super) struct Collection {
    pub deployment: Arc<Deployment>,
    pub documents: mongodb::Collection<Document>,
    pub fields: Vec<Field>,
    shape: Shape,
    pub estimated_rows: usize,
    pub mean_bytes: usize,
    /// Whether strings compare by something else than their bytes.
    pub has_collation: bool,
    /// Whether `_id` has an index.
    pub is_plain: bool,
    /// If set, the table is only so many documents, in the order of `_id`.
    pub preview: Option<usize>,
}

pub(super) fn documents_of(batch: &RawBatch) -> Result<impl Iterator<Item = Result<&RawDocument>>> {
    let not_a_document = || error!(IO_ERROR, "the server sent something else than a document");
    let items = batch.doc_slices().map_err(failure)?.into_iter();
    Ok(items.map(move |item| item.map_err(databases::failure)?.as_document().ok_or_else(not_a_document)))
}

#[derive(Default)]
struct Survey {
    shape: Shape,
    fields: usize,
    documents: usize,
    bytes: usize,
}

impl Survey {
    async fn read(&mut self, of: &mongodb::Collection<Document>, filter: Document, options: FindOptions) -> Result<()> {
        let mut batches = of.find(filter).with_options(options).batch().await.map_err(failure)?;
        while let Some(batch) = batches.try_next().await.map_err(failure)? {
            for document in documents_of(&batch)? {
                let document = document?;
                self.shape.absorb(document, &mut self.fields)?;
                (self.documents, self.bytes) = (self.documents + 1, self.bytes + document.as_bytes().len());
            }
        }
        Ok(())
    }
}

impl Collection {
    pub async fn open(deployment: &Arc<Deployment>, database: &Database, name: &str, hints: &Hints) -> Result<Self> {
        let mut listed = database.list_collections().filter(doc! { "name": name }).await.map_err(failure)?;
        let dropped = || error!(UNDEFINED_TABLE, "collection \"{name}\" has been dropped");
        let listing = listed.try_next().await.map_err(failure)?.ok_or_else(dropped)?;
        let (documents, is_plain) = (database.collection(name), listing.collection_type == CollectionType::Collection);
        let mut estimated_rows = VIEW_DOCUMENTS_GUESS;
        if is_plain {
            estimated_rows = documents.estimated_document_count().await.map_err(failure)? as usize;
        }

        let is_large = estimated_rows > PREVIEWED_DOCUMENTS_MIN;
        let preview = hints.preview_rows.filter(|&rows| is_large && rows <= PREVIEW_DOCUMENTS);
        let preview = preview.map(|_| PREVIEW_DOCUMENTS);
        let chosen_size = deployment.config.schema_sample_size.map(|size| size.get() as usize);
        let size = preview.or(chosen_size).unwrap_or(SAMPLE_DOCUMENTS);
        let first = FindOptions::builder().limit(size as i64).sort(preview.map(|_| doc! { "_id": 1 })).build();
        let mut survey = Survey::default();
        survey.read(&documents, doc! {}, first).await?;

        let reads_all = hints.star || hints.preview_rows == Some(0);
        let names: HashSet<_> = hints.names.iter().map(|name| name.to_lowercase()).collect();
        if survey.documents < size {
            estimated_rows = survey.documents;
        } else if preview.or(chosen_size).is_none() && (reads_all || !names.is_empty()) {
            let novelties = survey.shape.novelties(|name| reads_all || names.contains(&name.to_lowercase()));
            survey.read(&documents, novelties, FindOptions::default()).await?;
        }
        Ok(Self {
            deployment: deployment.clone(),
            documents,
            fields: survey.shape.columns(),
            shape: survey.shape,
            estimated_rows,
            mean_bytes: survey.bytes.div_ceil(survey.documents.max(1)).max(1),
            has_collation: listing.options.collation.is_some_and(|collation| collation.locale != "simple"),
            is_plain,
            preview,
        })
    }

    pub fn shape_of(&self, column: &[u32]) -> &Shape {
        column.iter().fold(&self.shape, |shape, &at| &shape.fields[at as usize])
    }

    pub fn names_of(&self, column: &[u32]) -> Vec<&str> {
        (1..=column.len()).map(|length| &*self.shape_of(&column[..length]).name).collect()
    }

    /// The dotted path by which a query names the column, if it can.
    pub fn address(&self, column: &[u32]) -> Option<String> {
        let names = self.names_of(column);
        names.iter().all(|name| is_addressable(name)).then(|| names.join("."))
    }
}

impl Abilities for Collection {
    fn filter(&self, filter: &Filter) -> Support {
        self.translate(filter).map_or(Support::None, |(_, support)| support)
    }

    fn looks_up(&self, column: &[u32]) -> bool {
        let ty = column_type(&self.fields, column);
        ty.compares_as_held() && *ty != wimble_sql::Type::Drifted
    }

    fn groups(&self, output: &Output) -> bool {
        *output == Output::CountRows
    }
}

impl Remote for Collection {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn estimated_rows(&self) -> usize {
        self.estimated_rows
    }

    fn notices(&self) -> Vec<String> {
        let name = self.documents.name();
        let notice = |size| format!("the columns of \"{name}\" are those of its first {size} documents");
        self.preview.map(notice).into_iter().collect()
    }

    fn scan(self: Arc<Self>, selection: Selection, budget: &Arc<Budget>, cancel: &Cancel) -> Result<Batches> {
        super::scan::start(self, selection, budget, cancel)
    }
}
