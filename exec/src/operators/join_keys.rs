//! Turns a join's keys into the tag that its table is indexed by.
//!
//! Where it can, the tag is the keys themselves: one integer, or several packed together, with each string as its code
//! in the build side's dictionary. Equal tags then mean equal keys. Otherwise it is their hash.

use wimble_ir::{Type as Register, Value};
use wimble_planner::expr::Expr;
use wimble_planner::physical::Join;
use wimble_sql::{Result, Type};

use crate::codegen::{Packing, Pipeline, Val, agree};
use crate::form::{Dictionary, Form, Nulls, Range, Repr};
use crate::runtime::rows::{Field, Layout, Row};

/// Codes are used if the dictionary, which may have to be indexed, has no more entries than this for each row.
const ENTRIES_FOR_EACH_ROW: f64 = 2.0;

enum Tagging {
    Key,
    Packed(Packing),
    /// The keys are stored beside their hash.
    Hashed(Vec<Field>),
}

pub(super) struct Keys {
    pub tag: Field,
    tagging: Tagging,
    /// A key's form is nullable only if its NULLs match.
    forms: Vec<Form>,
    dictionaries: Vec<Option<Dictionary>>,
}

/// One side's keys, as they compare. A join with no keys has one that is always 0.
fn eval<'a>(p: &mut Pipeline, keys: impl ExactSizeIterator<Item = &'a Expr>) -> Result<Vec<Val>> {
    if keys.len() == 0 {
        return Ok(vec![p.literal(&wimble_sql::Value::Int(0), &Type::Bool)]);
    }
    keys.map(|key| p.eval(key).and_then(|val| p.comparable(val))).collect()
}

fn encode(p: &mut Pipeline, keys: Vec<Val>, dictionaries: &[Option<Dictionary>]) -> Result<Vec<Val>> {
    let encode = |(key, dictionary): (Val, &Option<Dictionary>)| match dictionary {
        Some(dictionary) => p.code_in(key, dictionary),
        None => Ok(p.decode(key)),
    };
    keys.into_iter().zip(dictionaries).map(encode).collect()
}

impl Keys {
    /// Also gives the keys in each of the build side's pipelines.
    pub fn new(pipelines: &mut [Pipeline], join: &Join, layout: &mut Layout) -> Result<(Self, Vec<Vec<Val>>)> {
        let (forms, vals) = agree(pipelines, |p| eval(p, join.keys.iter().map(|key| &key.build)))?;
        let entries_max = (join.build.estimated_rows + join.probe.estimated_rows) * ENTRIES_FOR_EACH_ROW;
        let dictionary = |form: Form| match form.repr {
            Repr::Code(dictionary) if dictionary.len() as f64 <= entries_max => Some(dictionary),
            _ => None,
        };
        let (dictionaries, mut vals): (Vec<_>, _) = (forms.into_iter().map(dictionary).collect(), vals.into_iter());
        let (mut forms, vals) =
            agree(pipelines, |p| encode(p, vals.next().expect("each pipeline has keys"), &dictionaries))?;
        for (index, form) in forms.iter_mut().enumerate() {
            form.nulls =
                if join.keys.get(index).is_some_and(|key| key.nulls_match) { form.nulls } else { Nulls::Never };
        }

        let integer = |range| Form::new(Type::Int8, false, Repr::Int(range));
        let (tag, tagging) = match (&forms[..], Packing::new(&forms)) {
            ([form @ Form { nulls: Nulls::Never, .. }], Some(_)) => (layout.add(form.clone()), Tagging::Key),
            (_, Some(packing)) if packing.max <= i64::MAX as u64 => {
                (layout.add(integer(Range::new(0, packing.max.into()))), Tagging::Packed(packing))
            }
            _ => {
                let tag = layout.add(integer(Range::INT));
                (tag, Tagging::Hashed(forms.iter().map(|form| layout.add(form.clone())).collect()))
            }
        };
        Ok((Self { tag, tagging, forms, dictionaries }, vals))
    }

    pub fn of_probe(&self, p: &mut Pipeline, join: &Join) -> Result<Vec<Val>> {
        let keys = eval(p, join.keys.iter().map(|key| &key.probe))?;
        encode(p, keys, &self.dictionaries)
    }

    /// The keys that a row holds beside its tag.
    pub fn stored(&self) -> &[Field] {
        if let Tagging::Hashed(fields) = &self.tagging { fields } else { &[] }
    }

    /// Whether the tag holds the only key's own value.
    pub fn tag_is_key(&self) -> bool {
        matches!((&self.tagging, &self.dictionaries[..]), (Tagging::Key, [None]))
    }

    /// Whether a NULL keeps these keys from matching any.
    pub fn are_unmatchable(&self, p: &Pipeline, keys: &[Val]) -> Value {
        p.any_null(keys.iter().zip(&self.forms).filter(|(_, form)| !form.nullable()).map(|(key, _)| key))
    }

    /// The tag of either side's keys, and whether they can have one.
    pub fn tag_of(&self, p: &mut Pipeline, keys: &[Val]) -> (Value, Value) {
        match &self.tagging {
            Tagging::Key if p.type_of(keys[0].data) == Register::Wide => {
                (p.convert(keys[0].data, Register::Int), p.not(p.is_outside(keys[0].data, Range::INT)))
            }
            Tagging::Key => (keys[0].data, p.bool(true)),
            Tagging::Packed(packing) => (packing.pack(p, keys), packing.holds(p, keys)),
            Tagging::Hashed(fields) => {
                let as_stored = |(key, field): (&Val, &Field)| match field.form.repr {
                    Repr::Int(_) => p.val(key.ty(), field.form.repr.clone(), key.data, key.null),
                    _ => key.clone(),
                };
                (p.hash(&keys.iter().zip(fields).map(as_stored).collect::<Vec<_>>()), p.bool(true))
            }
        }
    }

    /// Reads one key from a stored row, if it is an integer that is never NULL.
    pub fn integer_reader(&self, index: usize) -> Option<impl Fn(Row) -> i64 + Sync> {
        let is_integer = matches!(self.forms[index].repr, Repr::Int(range) if range.within(Range::INT));
        let unpack = if let Tagging::Packed(packing) = &self.tagging { Some(packing.unpacker(index)) } else { None };
        let field = self.stored().get(index).unwrap_or(&self.tag);
        (is_integer && !self.forms[index].nullable() && self.dictionaries[index].is_none()).then_some(move |row| {
            let bits = field.bits(row) as i64;
            unpack.as_ref().map_or(bits, |unpack| unpack(bits))
        })
    }
}
