//! Reads a collection, by several cursors if it is large.

use std::sync::Arc;

use foldhash::HashMap;
use futures::TryStreamExt;
use mongodb::bson::spec::ElementType as Kind;
use mongodb::bson::{Bson, Document, RawBsonRef, RawDocument, doc};
use mongodb::options::FindOptions;
use wimble_sql::pushdown::Selection;
use wimble_sql::{Cancel, Datum, Result, SqlError};
use wimble_storage::memory::Budget;
use wimble_storage::pool;
use wimble_storage::remote::Batches;
use wimble_storage::table::ColumnPath;

use super::collection::{Collection, documents_of};
use super::failure;
use super::values::{Decoder, changed};
use crate::databases;
use crate::databases::feed::{self, Outlet, Part, Row};

const SPLIT_DOCUMENTS_MIN: usize = 20_000;
const SAMPLES_FOR_EACH_SPLIT: usize = 32;
/// A range of `_id` is read through its index, which costs the server about twice as much as a plain scan.
const DEFAULT_SPLITS_MIN: usize = 4;
const DEFAULT_SPLITS_MAX: usize = 16;

pub(super) fn start(
    collection: Arc<Collection>,
    selection: Selection,
    budget: &Arc<Budget>,
    cancel: &Cancel,
) -> Result<Batches> {
    let translate = |filter| collection.translate(filter).map(|(filter, _)| filter);
    let filters: Option<Vec<_>> = selection.filters.iter().map(translate).collect();
    let filters = filters.ok_or_else(|| SqlError::internal("MongoDB was given a filter that it cannot apply"))?;
    let origin = &collection.deployment.origin;
    let filters = match filters.is_empty() {
        // A range of `_id` might keep the server from a better index.
        false => vec![doc! { "$and": filters }],
        true if selection.is_grouped || selection.limit.is_some() || collection.preview.is_some() => vec![doc! {}],
        true => origin.wait(ranges(&collection), cancel)?,
    };
    let (selection, width) = (Arc::new(selection), filters.len());
    let split = |filter| Split { collection: collection.clone(), selection: selection.clone(), filter };
    Ok(feed::start(origin, &selection, (filters.into_iter().map(split).collect(), width), budget, cancel))
}

/// Filters of which each document passes exactly one.
async fn ranges(collection: &Collection) -> Result<Vec<Document>> {
    let by_threads = Some(pool::threads().min(DEFAULT_SPLITS_MAX)).filter(|&threads| threads >= DEFAULT_SPLITS_MIN);
    let wanted = collection.deployment.config.splits.map(|splits| splits.get().into()).or(by_threads).unwrap_or(1);
    let count = wanted.min(collection.estimated_rows / SPLIT_DOCUMENTS_MIN);
    if count < 2 || !collection.is_plain {
        return Ok(vec![doc! {}]);
    }
    let size = (count * SAMPLES_FOR_EACH_SPLIT) as i64;
    let pipeline =
        [doc! { "$sample": { "size": size } }, doc! { "$project": { "_id": 1 } }, doc! { "$sort": { "_id": 1 } }];
    let sample = collection.documents.aggregate(pipeline).await.map_err(failure)?;
    let sample: Vec<Document> = sample.try_collect().await.map_err(failure)?;

    // A comparison holds only within one kind, so the bounds are of one, and the first range takes all others.
    let ids: Vec<&Bson> = sample.iter().filter_map(|document| document.get("_id")).collect();
    let kind = ids.get(ids.len() / 2).map(|id| id.element_type());
    let kind = kind.filter(|kind| matches!(kind, Kind::ObjectId | Kind::Int32 | Kind::Int64 | Kind::String));
    let bounds = ids.into_iter().step_by(SAMPLES_FOR_EACH_SPLIT).skip(1);
    let bounds: Vec<_> = bounds.filter(|id| Some(id.element_type()) == kind).collect();
    let (Some(first), Some(last)) = (bounds.first(), bounds.last()) else { return Ok(vec![doc! {}]) };
    let between = bounds.array_windows().map(|[from, to]| doc! { "$gte": from, "$lt": to });
    let all = [doc! { "$not": { "$gte": first } }].into_iter().chain(between).chain([doc! { "$gte": last }]);
    Ok(all.map(|range| doc! { "_id": range }).collect())
}

struct Split {
    collection: Arc<Collection>,
    selection: Arc<Selection>,
    filter: Document,
}

impl Part for Split {
    async fn read(self, outlet: &mut Outlet) -> Result<()> {
        let Self { collection, selection, filter } = self;
        if selection.is_grouped {
            let count = collection.documents.count_documents(filter).await.map_err(failure)?;
            let mut row = outlet.row();
            selection.outputs.iter().for_each(|_| row.push(Datum::Int(count as i64)));
            return Ok(());
        }
        let columns: Vec<_> = selection.outputs.iter().filter_map(|(output, _)| output.column()).collect();
        let limit = selection.limit.into_iter().chain(collection.preview.map(|rows| rows as u64)).min();
        let options = FindOptions::builder()
            .projection(projection(&collection, &columns))
            .sort(collection.preview.map(|_| doc! { "_id": 1 }))
            .limit(limit.map(|rows| rows as i64))
            .batch_size(outlet.batch_bytes.div_ceil(collection.mean_bytes) as u32)
            .build();
        let picker = Picker::new(&collection, &columns);
        let mut batches = collection.documents.find(filter).with_options(options).batch().await.map_err(failure)?;
        let mut next = batches.try_next().await.map_err(failure)?;
        while let Some(batch) = next {
            let decode = async {
                for document in documents_of(&batch)? {
                    picker.add(document?, outlet.row())?;
                    if outlet.is_full() {
                        outlet.flush().await?;
                    }
                }
                outlet.flush().await
            };
            // The server prepares the next batch meanwhile.
            let fetch = async { batches.try_next().await.map_err(failure) };
            (next, ()) = futures::try_join!(fetch, decode)?;
        }
        Ok(())
    }
}

/// `None` stands for whole documents, which cost the server less than picking every field does.
fn projection(collection: &Collection, columns: &[&ColumnPath]) -> Option<Document> {
    if columns.iter().filter(|column| column.len() == 1).count() == collection.fields.len() {
        return None;
    }
    let mut columns = columns.to_vec();
    columns.sort();
    // MongoDB refuses a path together with one below it.
    columns.dedup_by(|later, earlier| later.starts_with(earlier));
    let paths = columns.iter().map(|column| Some((collection.address(column)?, Bson::Int32(1))));
    let mut projection: Document = paths.collect::<Option<_>>()?;
    if !projection.keys().any(|path| path.split('.').next() == Some("_id")) {
        projection.insert("_id", i32::from(projection.is_empty()));
    }
    Some(projection)
}

/// Finds the wanted fields in one pass over a document.
struct Picker<'a> {
    slots: HashMap<&'a str, usize>,
    /// For each column, the slot of its top-level field, and the names that lead on from there.
    columns: Vec<(usize, Vec<&'a str>)>,
}

impl<'a> Picker<'a> {
    fn new(collection: &'a Collection, columns: &[&ColumnPath]) -> Self {
        let mut slots = HashMap::default();
        let place = |column: &&ColumnPath| {
            let (mut names, next) = (collection.names_of(column), slots.len());
            (*slots.entry(names.remove(0)).or_insert(next), names)
        };
        let columns = columns.iter().map(place).collect();
        Self { slots, columns }
    }

    fn add(&self, document: &RawDocument, mut row: Row) -> Result<()> {
        let (decoder, types) = (Decoder { arena: row.arena, env: row.env }, row.types);
        let found = decoder.arena.alloc_slice_fill_copy(self.slots.len(), None);
        for element in document.iter_elements() {
            let element = element.map_err(databases::failure)?;
            if let Some(&slot) = self.slots.get(element.key().as_str()) {
                found[slot].get_or_insert(element.value().map_err(databases::failure)?);
            }
        }
        for ((slot, names), ty) in self.columns.iter().zip(types) {
            let mut value = found[*slot].unwrap_or(RawBsonRef::Null);
            for name in names {
                value = match value {
                    RawBsonRef::Document(it) => it.get(name).map_err(databases::failure)?.unwrap_or(RawBsonRef::Null),
                    RawBsonRef::Null | RawBsonRef::Undefined => break,
                    _ => return Err(changed()),
                };
            }
            row.push(decoder.value(ty, value)?);
        }
        Ok(())
    }
}
