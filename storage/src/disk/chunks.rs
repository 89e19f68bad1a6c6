//! A chunk as an entry's buffers: a few numbers, its NULLs, its fixed-width values, and then any strings.

use std::sync::Arc;

use arrow::array::BinaryViewArray;
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};

use crate::chunk::{Chunk, Data, Dictionary, Packed, with_packed};

const INT: i64 = 0;
const FLOAT: i64 = 1;
const WIDE: i64 = 2;
const STRINGS: i64 = 3;
const DICTIONARY: i64 = 4;

/// The buffers are shared, not copied.
pub fn encode(chunk: &Chunk) -> Vec<Buffer> {
    let packed = |packed: &Packed| with_packed!(packed, values => values.inner().clone());
    let none = Buffer::default;
    let (numbers, values, strings) = match &chunk.data {
        Data::Int { min, max, sorted, offsets } => ([INT, *min, *max, i64::from(*sorted)], packed(offsets), None),
        Data::Float(values) => ([FLOAT, 0, 0, 0], values.inner().clone(), None),
        Data::Wide(values) => ([WIDE, 0, 0, 0], values.inner().clone(), None),
        Data::Strings(strings) => ([STRINGS, 0, 0, 0], none(), Some(strings)),
        Data::Dictionary { codes, dictionary } => ([DICTIONARY, 0, 0, 0], packed(codes), Some(&dictionary.values)),
    };
    let nulls = chunk.nulls.as_ref().map_or_else(none, |nulls| nulls.buffer().clone());
    let views = strings.map_or_else(none, |strings| strings.views().inner().clone());
    let data = strings.into_iter().flat_map(|strings| strings.data_buffers().iter().cloned());
    [Buffer::from_slice_ref(numbers), nulls, values, views].into_iter().chain(data).collect()
}

/// The entry's key and checksum vouch that [`encode`] made these buffers, of a chunk with so many rows.
pub fn decode(buffers: Vec<Buffer>, rows: usize) -> Option<Chunk> {
    let [numbers, nulls, values, views, data @ ..] = &buffers[..] else { return None };
    let &[form, min, max, sorted] = numbers.typed_data::<i64>() else { return None };
    let packed = || match values.len().checked_div(rows)? {
        1 => Some(Packed::U8(values.clone().into())),
        2 => Some(Packed::U16(values.clone().into())),
        4 => Some(Packed::U32(values.clone().into())),
        8 => Some(Packed::U64(values.clone().into())),
        _ => None,
    };
    let strings = || BinaryViewArray::try_new(views.clone().into(), data.to_vec(), None).ok();
    let data = match form {
        INT => Data::Int { min, max, sorted: sorted == 1, offsets: packed()? },
        FLOAT => Data::Float(values.clone().into()),
        WIDE => Data::Wide(values.clone().into()),
        STRINGS => Data::Strings(strings()?),
        DICTIONARY => Data::Dictionary { codes: packed()?, dictionary: Arc::new(Dictionary { values: strings()? }) },
        _ => return None,
    };
    let nulls = (!nulls.is_empty()).then(|| NullBuffer::new(BooleanBuffer::new(nulls.clone(), 0, rows)));
    Some(Chunk { rows, nulls, data })
}
