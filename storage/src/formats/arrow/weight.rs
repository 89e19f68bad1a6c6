//! What an array takes once it is converted, which repeats what its rows share and gives each NULL room.

use std::ops::Range;

use arrow::array::{Array, AsArray, GenericListViewArray, OffsetSizeTrait, RunArray};
use arrow::datatypes::{ArrowNativeType, DataType, Int16Type, Int32Type, Int64Type, RunEndIndexType};
use arrow::downcast_dictionary_array;
use wimble_sql::Result;

use crate::formats::limit::{Limit, VALUE_BYTES};

/// A chunk's strings must total less.
const COLUMN_BYTES_MAX: u64 = u32::MAX as u64;

/// Gives the bytes of a column in these parts, unless they pass the limit.
pub fn weigh(parts: &[&dyn Array], limit: &Limit) -> Result<u64> {
    let mut scale = Scale { bytes: 0, limit: limit.at_most(COLUMN_BYTES_MAX) };
    parts.iter().try_for_each(|part| scale.whole(*part))?;
    Ok(scale.bytes)
}

struct Scale {
    bytes: u64,
    limit: Limit,
}

fn between<T: ArrowNativeType>(offsets: &[T], rows: Range<usize>) -> Range<usize> {
    offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
}

fn null_bytes(ty: &DataType) -> u64 {
    match ty {
        &DataType::FixedSizeBinary(len) => len as u64,
        DataType::FixedSizeList(item, len) => null_bytes(item.data_type()).saturating_mul(*len as u64),
        DataType::Struct(fields) => {
            fields.iter().map(|field| null_bytes(field.data_type())).fold(0, u64::saturating_add)
        }
        _ => VALUE_BYTES,
    }
}

impl Scale {
    fn add(&mut self, count: usize, each: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add((count as u64).saturating_mul(each));
        self.limit.check(self.bytes)
    }

    fn whole(&mut self, array: &dyn Array) -> Result<()> {
        self.rows(array, 0..array.len())
    }

    fn rows(&mut self, array: &dyn Array, mut rows: Range<usize>) -> Result<()> {
        use DataType::*;
        self.add(rows.len(), VALUE_BYTES)?;
        // A child is converted whole, even if no row leads to some of it.
        let is_whole = rows.len() == array.len();
        let items = |scale: &mut Self, child: &dyn Array, used| {
            if is_whole { scale.whole(child) } else { scale.rows(child, used) }
        };
        let length = |view: &u128| *view as u32 as usize;
        match array.data_type() {
            Utf8 => self.add(between(array.as_string::<i32>().value_offsets(), rows).len(), 1),
            LargeUtf8 => self.add(between(array.as_string::<i64>().value_offsets(), rows).len(), 1),
            Binary => self.add(between(array.as_binary::<i32>().value_offsets(), rows).len(), 1),
            LargeBinary => self.add(between(array.as_binary::<i64>().value_offsets(), rows).len(), 1),
            Utf8View => self.add(array.as_string_view().views()[rows].iter().map(length).sum(), 1),
            BinaryView => self.add(array.as_binary_view().views()[rows].iter().map(length).sum(), 1),
            &FixedSizeBinary(len) => self.add(rows.len(), len as u64),
            Struct(_) => array.as_struct().columns().iter().try_for_each(|field| self.rows(field, rows.clone())),
            List(_) => {
                let lists = array.as_list::<i32>();
                items(self, lists.values(), between(lists.value_offsets(), rows))
            }
            LargeList(_) => {
                let lists = array.as_list::<i64>();
                items(self, lists.values(), between(lists.value_offsets(), rows))
            }
            Map(..) => items(self, array.as_map().entries(), between(array.as_map().value_offsets(), rows)),
            &FixedSizeList(_, len) => {
                items(self, array.as_fixed_size_list().values(), rows.start * len as usize..rows.end * len as usize)
            }
            ListView(_) => self.list_views(array.as_list_view::<i32>(), rows),
            LargeListView(_) => self.list_views(array.as_list_view::<i64>(), rows),
            Dictionary(..) => downcast_dictionary_array! {
                array => rows.try_for_each(|row| match array.key(row) {
                    Some(key) => self.rows(array.values(), key..key + 1),
                    None => self.add(1, null_bytes(array.values().data_type())),
                }),
                _ => unreachable!("it is a dictionary"),
            },
            RunEndEncoded(ends, _) => match ends.data_type() {
                Int16 => self.runs(array.as_run::<Int16Type>(), rows),
                Int32 => self.runs(array.as_run::<Int32Type>(), rows),
                _ => self.runs(array.as_run::<Int64Type>(), rows),
            },
            Union(fields, _) => {
                let union = array.as_union();
                fields.iter().filter(|_| is_whole).try_for_each(|(id, _)| self.whole(union.child(id)))?;
                rows.try_for_each(|row| {
                    self.rows(union.child(union.type_id(row)), union.value_offset(row)..union.value_offset(row) + 1)
                })
            }
            _ => Ok(()),
        }
    }

    fn list_views<T: OffsetSizeTrait>(
        &mut self,
        lists: &GenericListViewArray<T>,
        mut rows: Range<usize>,
    ) -> Result<()> {
        rows.try_for_each(|row| {
            let start = lists.value_offset(row).as_usize();
            self.rows(lists.values(), start..start + lists.value_size(row).as_usize())
        })
    }

    fn runs<T: RunEndIndexType>(&mut self, runs: &RunArray<T>, mut rows: Range<usize>) -> Result<()> {
        rows.try_for_each(|row| {
            let run = runs.get_physical_index(row);
            self.rows(runs.values(), run..run + 1)
        })
    }
}
