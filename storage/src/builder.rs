//! Builds a [`Chunk`] a value at a time, in the narrowest form that holds the values.

use std::sync::Arc;

use arrow::array::{BooleanBufferBuilder, NullBufferBuilder};
use wimble_sql::{Class, Datum, Type};

use crate::chunk::{Chunk, Data, Dictionary, Packed};
use crate::strings::{Interner, Strings};

/// Rows after which a column of almost only distinct strings stops building a dictionary.
const DICTIONARY_TRIAL_ROWS: usize = 2048;

/// Each `push_…` must suit the class of the builder's type.
pub struct ChunkBuilder {
    nulls: NullBufferBuilder,
    values: Values,
    null_count: usize,
    is_decimal: bool,
}

enum Values {
    Int(Vec<i64>),
    Float(Vec<f64>),
    Wide(Vec<i128>),
    Coded(Vec<u32>, Interner),
    Strings(Strings),
}

impl ChunkBuilder {
    pub fn new(ty: &Type) -> Self {
        let values = match ty.class() {
            Class::Int => Values::Int(Vec::new()),
            Class::Float => Values::Float(Vec::new()),
            Class::Wide => Values::Wide(Vec::new()),
            // Whole lists and objects seldom repeat enough to repay hashing them.
            Class::Bytes if matches!(ty, Type::Array(_) | Type::Struct(_)) => Values::Strings(Strings::default()),
            Class::Text | Class::Bytes => Values::Coded(Vec::new(), Interner::default()),
        };
        Self { nulls: NullBufferBuilder::new(0), values, null_count: 0, is_decimal: matches!(ty, Type::Decimal { .. }) }
    }

    pub fn rows(&self) -> usize {
        self.nulls.len()
    }

    #[inline(always)]
    pub fn push(&mut self, value: Datum) {
        match value {
            Datum::Null => self.push_null(),
            Datum::Int(value) => self.push_int(value),
            Datum::Float(value) => self.push_float(value),
            Datum::Wide(value) => self.push_wide(value),
            Datum::Text(value) => self.push_bytes(value.as_bytes()),
            Datum::Bytes(value) => self.push_bytes(value),
        }
    }

    #[inline(always)]
    pub fn push_null(&mut self) {
        self.nulls.append_null();
        self.null_count += 1;
        match &mut self.values {
            Values::Int(values) => values.push(0),
            Values::Float(values) => values.push(0.0),
            Values::Wide(values) => values.push(0),
            Values::Coded(codes, _) => codes.push(0),
            Values::Strings(strings) => strings.push(&[]),
        }
    }

    #[inline(always)]
    pub fn push_int(&mut self, value: i64) {
        let Values::Int(values) = &mut self.values else { panic!("the column does not hold integers") };
        values.push(value);
        self.nulls.append_non_null();
    }

    #[inline(always)]
    pub fn push_float(&mut self, value: f64) {
        let Values::Float(values) = &mut self.values else { panic!("the column does not hold floats") };
        values.push(value);
        self.nulls.append_non_null();
    }

    #[inline(always)]
    pub fn push_wide(&mut self, value: i128) {
        let Values::Wide(values) = &mut self.values else { panic!("the column does not hold wide integers") };
        values.push(value);
        self.nulls.append_non_null();
    }

    /// For a type of class `Text`, the caller has checked that the bytes are UTF-8.
    /// A chunk's strings must total under 4 GiB.
    #[inline(always)]
    pub fn push_bytes(&mut self, value: &[u8]) {
        self.nulls.append_non_null();
        match &mut self.values {
            Values::Strings(strings) => strings.push(value),
            Values::Coded(codes, interner) => {
                codes.push(interner.intern(value));
                self.review_dictionary();
            }
            _ => panic!("the column does not hold strings"),
        }
    }

    /// Adds rows up to `end`. Those that are listed must then be [`set`](Self::set), and the others are NULL.
    pub fn lengthen(&mut self, end: usize, valid_rows: impl ExactSizeIterator<Item = usize>) {
        self.review_dictionary();
        let (start, null_count) = (self.rows(), end - self.rows() - valid_rows.len());
        if null_count == 0 {
            self.nulls.append_n_non_nulls(end - start);
        } else {
            let mut valid = BooleanBufferBuilder::new(end - start);
            valid.append_n(end - start, false);
            valid_rows.for_each(|row| valid.set_bit(row - start, true));
            self.nulls.append_buffer(&valid.finish().into());
        }
        self.null_count += null_count;
        match &mut self.values {
            Values::Int(values) => values.resize(end, 0),
            Values::Float(values) => values.resize(end, 0.0),
            Values::Wide(values) => values.resize(end, 0),
            Values::Coded(codes, _) => codes.resize(end, 0),
            Values::Strings(strings) => strings.lengthen(end),
        }
    }

    /// The value is not NULL.
    #[inline(always)]
    pub fn set(&mut self, row: usize, value: Datum) {
        match (&mut self.values, value) {
            (Values::Int(values), Datum::Int(value)) => values[row] = value,
            (Values::Float(values), Datum::Float(value)) => values[row] = value,
            (Values::Wide(values), Datum::Wide(value)) => values[row] = value,
            (Values::Coded(codes, interner), _) => codes[row] = interner.intern(value.bytes()),
            (Values::Strings(strings), _) => strings.set(row, value.bytes()),
            _ => panic!("the value does not suit the column"),
        }
    }

    #[inline(always)]
    fn review_dictionary(&mut self) {
        if let Values::Coded(codes, interner) = &self.values
            && interner.len() >= DICTIONARY_TRIAL_ROWS
            && interner.len() > (codes.len() - self.null_count) / 8 * 7
        {
            self.drop_dictionary();
        }
    }

    #[cold]
    fn drop_dictionary(&mut self) {
        if let Values::Coded(codes, interner) = &mut self.values {
            let is_valid = |row| self.nulls.is_valid(row);
            self.values = Values::Strings(std::mem::take(interner).into_strings().gather(codes, is_valid));
        }
    }

    pub fn finish(mut self) -> Chunk {
        let rows = self.rows();
        if matches!(&self.values, Values::Coded(_, interner) if !Dictionary::pays(interner.len(), rows)) {
            self.drop_dictionary();
        }
        let nulls = self.nulls.finish().filter(|nulls| nulls.null_count() > 0);
        let data = match self.values {
            Values::Int(values) => return Chunk::from_ints(&values, nulls),
            Values::Wide(values) if self.is_decimal && values.iter().all(|&value| i64::try_from(value).is_ok()) => {
                return Chunk::from_ints(&values.iter().map(|&value| value as i64).collect::<Vec<_>>(), nulls);
            }
            Values::Wide(values) => Data::Wide(values.into_boxed_slice().into_vec().into()),
            Values::Float(values) => Data::Float(values.into_boxed_slice().into_vec().into()),
            Values::Strings(strings) => Data::Strings(strings.finish()),
            Values::Coded(codes, mut interner) => {
                if interner.len() == 0 {
                    interner.intern(&[]);
                }
                let codes = Packed::pack(interner.len() as u64 - 1, &codes, u64::from);
                Data::Dictionary {
                    codes,
                    dictionary: Arc::new(Dictionary { values: interner.into_strings().finish() }),
                }
            }
        };
        Chunk { rows, nulls, data }
    }
}
