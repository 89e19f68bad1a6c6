//! SQL values in registers.

use std::sync::Arc;

use wimble_ir::{Type as Register, Value, Width};
use wimble_sql::Type;

use super::{Pipeline, Root};
use crate::form::{Form, Nulls, Range, Repr};
use crate::runtime::rows::register_bits;
use crate::runtime::view::View;

#[derive(Clone, Debug)]
pub struct Val {
    pub form: Form,
    pub data: Value,
    /// A `Bool`, and a constant one unless the form says "maybe".
    pub null: Value,
    pub constant: Option<Arc<wimble_sql::Value>>,
    stage: usize,
}

impl Val {
    pub fn ty(&self) -> &Type {
        &self.form.ty
    }

    pub fn int_range(&self) -> Option<Range> {
        if let Repr::Int(range) = self.form.repr { Some(range) } else { None }
    }
}

impl Pipeline {
    pub fn val(&self, ty: &Type, repr: Repr, data: Value, null: Value) -> Val {
        let nulls = match self.as_constant(null) {
            Some(0) => Nulls::Never,
            Some(_) => Nulls::Always,
            None => Nulls::Maybe,
        };
        let data = self.convert(data, repr.register());
        Val { form: Form { ty: ty.clone(), nulls, repr }, data, null, constant: None, stage: self.root(data).stage }
    }

    pub fn bool_val(&self, condition: Value, null: Value) -> Val {
        self.val(&Type::Bool, Repr::Int(Range::BOOL), condition, null)
    }

    pub fn is_true(&self, val: &Val) -> Value {
        self.and(self.ne(val.data, 0), self.not(val.null))
    }

    pub fn any_null<'a>(&self, vals: impl IntoIterator<Item = &'a Val>) -> Value {
        vals.into_iter().fold(self.bool(false), |any, val| self.or(any, val.null))
    }

    pub fn literal(&mut self, value: &wimble_sql::Value, ty: &Type) -> Val {
        let value = Arc::new(value.clone());
        let bits = register_bits(value.datum());
        let repr = match Repr::general(ty) {
            Repr::Int(_) => Repr::Int(Range::point(bits.unwrap_or(0))),
            Repr::View { .. } => {
                self.strings.push(value.clone());
                Repr::View { stable: true }
            }
            repr => repr,
        };
        let data = match bits {
            Some(bits) if *ty != Type::Bool => self.argument(repr.register(), bits),
            bits => self.constant(repr.register(), bits.unwrap_or(0)),
        };
        Val { constant: Some(value), ..self.val(ty, repr, data, self.bool(bits.is_none())) }
    }

    /// The value as the current stage sees it.
    pub fn fetch(&mut self, val: &Val) -> Val {
        let [data, null] = [val.data, val.null].map(|value| self.import(Root { stage: val.stage, value }));
        Val { data, null, stage: self.root(data).stage, ..val.clone() }
    }

    /// The value in a form that [`Form::merge`] made from its own.
    pub fn coerce(&mut self, val: &Val, form: &Form) -> Val {
        let val = self.fetch(val);
        match (&val.form.repr, &form.repr) {
            (_, repr) if val.form.nulls == Nulls::Always => {
                self.val(&form.ty, repr.clone(), self.constant(repr.register(), 0), val.null)
            }
            (_, Repr::View { .. }) => self.decode(val),
            (_, repr) => self.val(&form.ty, repr.clone(), val.data, val.null),
        }
    }

    /// Turns a dictionary code into a view. Other values stay as they are.
    pub fn decode(&mut self, val: Val) -> Val {
        let Repr::Code(dictionary) = &val.form.repr else { return val };
        self.strings.push(Arc::new(dictionary.clone()));
        let (views, data) =
            (self.address(dictionary.views.as_ptr() as usize), self.address(dictionary.data.as_ptr() as usize));
        let view = self.load_arrow_view(self.element(views, val.data, size_of::<View>()), data);
        self.val(val.ty(), Repr::View { stable: true }, view, val.null)
    }

    /// Loads one of Arrow's views, whose only buffer is at `data`.
    pub fn load_arrow_view(&self, address: Value, data: Value) -> Value {
        let (head, tail) = (self.load(Width::Int, address), self.load(Width::Int, self.offset(address, 8)));
        let tail = self.select(self.is_long(head), self.add(data, self.shift_right(tail, 32)), tail);
        let head = self.and(self.convert(head, Register::Wide), i128::from(u64::MAX));
        self.or(head, self.shift_left(self.convert(tail, Register::Wide), 64))
    }

    /// The low and the high half of a wide integer, or the head and the tail of a view.
    pub fn halves(&self, wide: Value) -> [Value; 2] {
        let wide = self.convert(wide, Register::Wide);
        [wide, self.shift_right(wide, 64)].map(|half| self.convert(half, Register::Int))
    }

    /// Whether a view with this head points to its bytes.
    pub fn is_long(&self, head: Value) -> Value {
        self.below(self.int(View::INLINE_BYTES as i128), self.and(head, i128::from(u32::MAX)))
    }

    /// Whether an integer lies outside a range that is fixed by its type, not by the data.
    pub fn is_outside(&self, value: Value, range: Range) -> Value {
        let ty = self.type_of(value);
        self.below(self.constant(ty, range.span() as i128), self.sub(value, range.min))
    }
}
