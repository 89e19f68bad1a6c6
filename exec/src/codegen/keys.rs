//! Turns keys into hashes, into packed integers and into words that sort. All take [`Pipeline::comparable`] values.

use rayon::prelude::*;
use wimble_ir::{Type as Register, Unary, Value, Width};
use wimble_planner::expr::SortKey;
use wimble_sql::{Result, Type};

use super::{Pipeline, Val, agree};
use crate::form::{Dictionary, Form, Range, Repr};
use crate::runtime::codes::Codes;
use crate::runtime::order::Level;
use crate::runtime::rows::{Field, Layout};
use crate::runtime::{BATCH_ROWS, HASH_MULTIPLIER, bloom, host};

/// A dictionary is sorted, to sort by its ranks, if the rows are expected to be this many times its length.
const ROWS_FOR_EACH_RANK: f64 = 4.0;

fn bits_for(span: u128) -> u32 {
    u128::BITS - span.leading_zeros()
}

/// Several keys in one integer, each as its distance from its least value, after a 0 for NULL.
#[derive(Clone)]
pub struct Packing {
    /// Each key's form, shift and number of bits.
    parts: Vec<(Form, u32, u32)>,
    /// No packed value is larger.
    pub max: u64,
}

impl Packing {
    /// `None` if the keys do not fit 64 bits.
    pub fn new(forms: &[Form]) -> Option<Self> {
        let mut packing = Self { parts: Vec::new(), max: 0 };
        let mut shift = 0;
        for form in forms {
            let span = form.repr.range().filter(|range| range.within(Range::INT))?.span() + u128::from(form.nullable());
            packing.max |= u64::try_from(u128::from(u64::try_from(span).ok()?) << shift).ok()?;
            packing.parts.push((form.clone(), shift, bits_for(span)));
            shift += bits_for(span);
        }
        Some(packing)
    }

    fn origin(p: &mut Pipeline, form: &Form) -> Value {
        match form.repr.range().expect("it was packed").min - i128::from(form.nullable()) {
            origin @ -1..=0 => p.int(origin),
            origin => p.argument(Register::Int, origin),
        }
    }

    pub fn pack(&self, p: &mut Pipeline, keys: &[Val]) -> Value {
        self.parts.iter().zip(keys).fold(p.int(0), |packed, ((form, shift, _), key)| {
            let origin = Self::origin(p, form);
            let distance = p.sub(p.convert(key.data, Register::Int), origin);
            p.or(packed, p.shift_left(p.select(key.null, 0, distance), i128::from(*shift)))
        })
    }

    /// Whether the keys that are not NULL lie within the ranges that were packed.
    pub fn holds(&self, p: &mut Pipeline, keys: &[Val]) -> Value {
        self.parts.iter().zip(keys).fold(p.bool(true), |all, ((form, ..), key)| {
            let range = form.repr.range().expect("it was packed");
            if key.form.repr.range().is_some_and(|own| own.within(range)) {
                return all;
            }
            let register = p.type_of(key.data);
            let (min, span) = (p.argument(register, range.min), p.argument(register, range.span() as i128));
            p.and(all, p.or(key.null, p.not(p.below(span, p.sub(key.data, min)))))
        })
    }

    /// What [`Self::unpack`] does, for a key that is never NULL.
    pub fn unpacker(&self, index: usize) -> impl Fn(i64) -> i64 + Sync + use<> {
        let (form, shift, bits) = &self.parts[index];
        let (origin, shift, mask) = (form.repr.range().expect("it was packed").min as i64, *shift, (1u128 << bits) - 1);
        move |packed| origin.wrapping_add(packed.unbounded_shr(shift) & mask as i64)
    }

    pub fn unpack(&self, p: &mut Pipeline, packed: Value, index: usize) -> Val {
        let (form, shift, bits) = &self.parts[index];
        let (part, origin) = (p.and(p.shift_right(packed, i128::from(*shift)), (1 << bits) - 1), Self::origin(p, form));
        let null = if form.nullable() { p.eq(part, 0) } else { p.bool(false) };
        p.val(&form.ty, form.repr.clone(), p.select(null, 0, p.add(part, origin)), null)
    }
}

impl Pipeline {
    /// What [`crate::runtime::mix`] does.
    pub fn mix(&self, key: Value) -> Value {
        let [low, high] = self.halves(self.mul(self.convert(key, Register::Wide), i128::from(HASH_MULTIPLIER)));
        self.xor(low, high)
    }

    /// What [`bloom::hash`] does.
    pub fn bloom_hash(&self, key: Value) -> Value {
        let first = self.mul(key, i128::from(HASH_MULTIPLIER));
        self.mul(self.xor(first, self.shift_right(first, i128::from(bloom::WORD_SHIFT))), i128::from(HASH_MULTIPLIER))
    }

    /// Equal keys in the same forms give equal hashes.
    pub fn hash(&self, keys: &[Val]) -> Value {
        let mut hash = self.int(HASH_MULTIPLIER.rotate_left(17).into());
        for key in keys {
            let [low, high] = self.halves(self.select(key.null, 0, key.data));
            hash = self.mix(self.xor(hash, low));
            if let Repr::View { .. } = key.form.repr {
                let is_long = self.is_long(low);
                hash =
                    self.xor(hash, self.select(is_long, self.call_if(is_long, &host::HASH_STRING, &[low, high]), high));
            } else if self.type_of(key.data) == Register::Wide {
                hash = self.xor(hash, high);
            }
        }
        hash
    }

    /// A string's code in a dictionary, as an integer. It is the dictionary's length if the string is not there.
    pub fn code_in(&mut self, key: Val, dictionary: &Dictionary) -> Result<Val> {
        let as_integer =
            |p: &Self, max: usize, code| p.val(&Type::Int8, Repr::Int(Range::new(0, max as i128)), code, key.null);
        if matches!(&key.form.repr, Repr::Code(own) if own.views.ptr_eq(&dictionary.views)) {
            return Ok(as_integer(self, dictionary.len() - 1, key.data));
        }
        let codes = Codes::new(dictionary);
        let code_of = |value: wimble_sql::Datum, _: &_, _: &_| Ok(wimble_sql::Value::Int(codes.of(value.bytes())));
        if let Some(code) = self.tabulate(&key, &Type::Int8, code_of)? {
            return Ok(code);
        }
        let (codes, view) = (self.share(codes), self.decode(key.clone()).data);
        let [head, tail] = self.halves(view);
        Ok(as_integer(self, dictionary.len(), self.call(&host::CODE_OF, &[codes, head, tail])))
    }

    /// Whether the keys equal those stored in a row, with NULL equal to NULL.
    pub fn matches_row(&mut self, keys: &[Val], row: Value, fields: &[Field]) -> Value {
        keys.iter().zip(fields).fold(self.bool(true), |all, (key, field)| {
            let stored = self.load_field(row, field);
            let equal = self.are_equal(key, &stored);
            let same = self.select(self.or(key.null, stored.null), self.and(key.null, stored.null), equal);
            self.and(all, same)
        })
    }

    /// A signed word that never decreases as the key increases. Different keys may share one.
    pub fn order_word(&mut self, key: Val) -> Value {
        let key = self.decode(key);
        let [low, high] = self.halves(key.data);
        match key.form.repr {
            Repr::View { .. } => {
                let inline = self.or(self.shift_right(low, 32), self.shift_left(high, 32));
                let is_long = self.is_long(low);
                let first_bytes = self.select(
                    is_long,
                    self.load(Width::Int, self.select(is_long, high, self.frame_address(0))),
                    inline,
                );
                self.xor(self.unary(Unary::SwapBytes, first_bytes), i128::from(i64::MIN))
            }
            _ if self.type_of(key.data) == Register::Wide => {
                let saturated = self.select(self.less(high, 0), i128::from(i64::MIN), self.int(i64::MAX.into()));
                self.select(self.is_outside(key.data, Range::INT), saturated, low)
            }
            _ => key.data,
        }
    }

    /// Replaces a dictionary code by its rank, or by its string if the dictionary is too large to sort for these rows.
    fn ranked(&mut self, key: Val, sorted_rows: f64) -> Result<Val> {
        let Repr::Code(dictionary) = &key.form.repr else { return Ok(key) };
        if dictionary.len() as f64 * ROWS_FOR_EACH_RANK > sorted_rows {
            return Ok(self.decode(key));
        }
        let mut codes: Vec<_> = (0..dictionary.len()).map(|code| (dictionary.bytes(code), code)).collect();
        codes.par_sort_unstable();
        let mut ranks = vec![None; codes.len()];
        codes.iter().zip(0..).for_each(|(&(_, code), rank)| ranks[code] = Some(rank));
        self.look_up(&key, &Type::Int8, Repr::Int(Range::new(0, codes.len() as i128 - 1)), ranks)
    }
}

/// What a sort's keys are for.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// Equal keys need only come together, so dictionary codes will do.
    Group,
    /// The order of this many of the first rows.
    Order(Option<usize>),
}

/// The normalized keys of the rows that some pipelines give to one sort.
pub struct SortWords {
    pub levels: Vec<Level>,
    /// For each pipeline, a value for each level.
    pub vals: Vec<Vec<Val>>,
}

impl SortWords {
    pub fn new(pipelines: &mut [Pipeline], keys: &[SortKey], layout: &mut Layout, purpose: Purpose) -> Result<Self> {
        let comparable = |p: &mut Pipeline, key: &SortKey| p.eval(&key.expr).and_then(|val| p.comparable(val));
        // Ranks are taken once the pipelines share a dictionary, if they do.
        let mut agreed = agree(pipelines, |p| keys.iter().map(|key| comparable(p, key)).collect())?.1.into_iter();
        let rows = pipelines.iter().map(|p| p.estimated_rows).fold(0.0, f64::max) / pipelines.len() as f64;
        let (forms, keyed) = agree(pipelines, |p| {
            let vals = agreed.next().expect("each pipeline has keys");
            let normalize = |val| match purpose {
                Purpose::Group => Ok(val),
                Purpose::Order(limit) => {
                    p.ranked(val, limit.map_or(rows, |limit| rows.min(limit.saturating_add(BATCH_ROWS) as f64)))
                }
            };
            vals.into_iter().map(normalize).collect()
        })?;
        let mut words = Self { levels: Vec::new(), vals: Vec::new() };
        for (p, vals) in pipelines.iter_mut().zip(keyed) {
            let mut writer = WordWriter { word: p.int(0), free_bits: 64, levels: Vec::new() };
            for ((key, form), val) in keys.iter().zip(&forms).zip(vals) {
                writer.write_key(p, key, form, val);
            }
            writer.flush(p);
            if words.vals.is_empty() {
                let level = |(_, descending): &(Val, Option<bool>)| match descending {
                    Some(descending) => Level::Bytes(
                        layout.add(Form::new(Type::Bytea, false, Repr::View { stable: true })),
                        *descending,
                    ),
                    None => Level::Word(layout.reserve(8)),
                };
                words.levels = writer.levels.iter().map(level).collect();
            }
            words.vals.push(writer.levels.into_iter().map(|(val, _)| val).collect());
        }
        Ok(words)
    }

    pub fn store(&self, p: &mut Pipeline, pipeline: usize, row: Value) {
        for (level, val) in self.levels.iter().zip(&self.vals[pipeline]) {
            let val = p.fetch(val);
            match level {
                Level::Word(offset) => p.store(Width::Int, p.offset(row, *offset), val.data),
                Level::Bytes(field, _) => p.store_kept(row, field, &val),
            }
        }
    }
}

/// Fills words with bits, from the most significant.
struct WordWriter {
    word: Value,
    free_bits: u32,
    /// Words, and strings with whether they descend.
    levels: Vec<(Val, Option<bool>)>,
}

impl WordWriter {
    fn write_key(&mut self, p: &mut Pipeline, key: &SortKey, form: &Form, val: Val) {
        if form.nullable() {
            self.write(p, p.convert(p.xor(val.null, i128::from(key.nulls_first)), Register::Int), 1);
        }
        let Some(range) = form.repr.range() else {
            let string = p.val(&Type::Bytea, val.form.repr.clone(), p.select(val.null, 0, val.data), p.bool(false));
            let prefix = p.order_word(string.clone());
            self.write(p, p.xor(prefix, i128::from(if key.descending { i64::MAX } else { i64::MIN })), 64);
            self.flush(p);
            return self.levels.push((string, Some(key.descending)));
        };
        let origin = p.argument(range.register(), if key.descending { range.max } else { range.min });
        let distance = if key.descending { p.sub(origin, val.data) } else { p.sub(val.data, origin) };
        let ([low, high], bits) = (p.halves(p.select(val.null, 0, distance)), bits_for(range.span()));
        self.write(p, high, bits.saturating_sub(64));
        self.write(p, low, bits.min(64));
    }

    fn write(&mut self, p: &Pipeline, value: Value, bits: u32) {
        if bits > self.free_bits {
            let rest = bits - self.free_bits;
            self.write(p, p.shift_right(value, i128::from(rest)), self.free_bits);
            self.flush(p);
            self.write(p, p.and(value, (1 << rest) - 1), rest);
        } else if bits > 0 {
            self.free_bits -= bits;
            self.word = p.or(self.word, p.shift_left(value, i128::from(self.free_bits)));
        }
    }

    fn flush(&mut self, p: &Pipeline) {
        if self.free_bits < 64 {
            self.levels.push((p.val(&Type::Int8, Repr::Int(Range::INT), self.word, p.bool(false)), None));
            (self.word, self.free_bits) = (p.int(0), 64);
        }
    }
}
