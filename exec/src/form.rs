//! How a value is held in a register or a row, and what is known about it.
//!
//! Forms come from the data that a query really reads, so code can rely on them: a key with a small range
//! indexes an array, and a sum whose range fits needs no overflow check.

use arrow::array::BinaryViewArray;
use arrow::buffer::{Buffer, ScalarBuffer};
use wimble_sql::{Class, Datum, Type};

use crate::runtime::view::View;

#[derive(Clone, Debug)]
pub struct Form {
    pub ty: Type,
    pub nulls: Nulls,
    pub repr: Repr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nulls {
    Never,
    Maybe,
    Always,
}

/// A NULL holds a valid view or code, but may hold a number outside the range.
#[derive(Clone, Debug)]
pub enum Repr {
    Int(Range),
    Float,
    /// `stable` says that the bytes outlive the batch, so a sink need not copy them.
    View {
        stable: bool,
    },
    Code(Dictionary),
}

/// Inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i128,
    pub max: i128,
}

impl Range {
    pub const INT: Range = Range::new(i64::MIN as i128, i64::MAX as i128);
    pub const BOOL: Range = Range::new(0, 1);

    pub const fn new(min: i128, max: i128) -> Self {
        Self { min, max }
    }

    pub fn point(value: i128) -> Self {
        Self::new(value, value)
    }

    /// All the values of a type of class `Int` or `Wide`.
    pub fn of(ty: &Type) -> Self {
        match *ty {
            Type::Bool => Range::BOOL,
            Type::Int2 => Range::new(i16::MIN.into(), i16::MAX.into()),
            Type::Int4 | Type::Date => Range::new(i32::MIN.into(), i32::MAX.into()),
            Type::Decimal { precision, .. } => {
                let max = 10i128.pow(precision.into()) - 1;
                Range::new(-max, max)
            }
            _ if ty.class() == Class::Wide => Range::new(i128::MIN, i128::MAX),
            _ => Range::INT,
        }
    }

    pub fn within(self, outer: Range) -> bool {
        outer.min <= self.min && self.max <= outer.max
    }

    pub fn union(self, other: Range) -> Range {
        Range::new(self.min.min(other.min), self.max.max(other.max))
    }

    pub fn clamp(self, outer: Range) -> Range {
        Range::new(self.min.clamp(outer.min, outer.max), self.max.clamp(outer.min, outer.max))
    }

    pub fn span(self) -> u128 {
        self.max.abs_diff(self.min)
    }

    /// The range of an operation that is monotonic in each operand, or `None` if it overflows.
    pub fn combine(self, other: Range, operation: fn(i128, i128) -> Option<i128>) -> Option<Range> {
        let corners = [(self.min, other.min), (self.min, other.max), (self.max, other.min), (self.max, other.max)];
        let [a, b, c, d] = corners.map(|(left, right)| operation(left, right).map(Range::point));
        Some(a?.union(b?).union(c?).union(d?))
    }

    pub fn register(self) -> wimble_ir::Type {
        if self.within(Range::INT) { wimble_ir::Type::Int } else { wimble_ir::Type::Wide }
    }
}

impl Repr {
    /// Holds any value of the type.
    pub fn general(ty: &Type) -> Self {
        match ty.class() {
            Class::Int | Class::Wide => Repr::Int(Range::of(ty)),
            Class::Float => Repr::Float,
            Class::Text | Class::Bytes => Repr::View { stable: false },
        }
    }

    pub fn register(&self) -> wimble_ir::Type {
        match self {
            Repr::Int(range) => range.register(),
            Repr::Float => wimble_ir::Type::Float,
            Repr::View { .. } => wimble_ir::Type::Wide,
            Repr::Code(_) => wimble_ir::Type::Int,
        }
    }

    /// The range of the number in the register, if it is an integer or a code.
    pub fn range(&self) -> Option<Range> {
        match self {
            Repr::Int(range) => Some(*range),
            Repr::Code(dictionary) => Some(Range::new(0, dictionary.len() as i128 - 1)),
            Repr::Float | Repr::View { .. } => None,
        }
    }
}

impl Form {
    pub fn new(ty: Type, nullable: bool, repr: Repr) -> Self {
        Self { ty, nulls: if nullable { Nulls::Maybe } else { Nulls::Never }, repr }
    }

    pub fn general(ty: &Type) -> Self {
        Self::new(ty.clone(), true, Repr::general(ty))
    }

    pub fn nullable(&self) -> bool {
        self.nulls != Nulls::Never
    }

    /// The narrowest form that holds the values of both.
    pub fn merge(self, other: &Form) -> Form {
        let repr = match (self.repr, &other.repr) {
            (repr, _) if other.nulls == Nulls::Always => repr,
            (_, repr) if self.nulls == Nulls::Always => repr.clone(),
            (Repr::Int(a), Repr::Int(b)) => Repr::Int(a.union(*b)),
            (Repr::Float, _) => Repr::Float,
            (Repr::Code(a), Repr::Code(b)) if a.views.ptr_eq(&b.views) => Repr::Code(a),
            (a, b) => Repr::View { stable: ![&a, b].iter().any(|repr| matches!(repr, Repr::View { stable: false })) },
        };
        Form { ty: self.ty, nulls: if self.nulls == other.nulls { self.nulls } else { Nulls::Maybe }, repr }
    }
}

/// Distinct strings as Arrow views into one buffer. Equal codes mean equal bytes, and the reverse.
#[derive(Clone, Debug)]
pub struct Dictionary {
    pub views: ScalarBuffer<u128>,
    pub data: Buffer,
}

impl Dictionary {
    pub fn shared(values: &BinaryViewArray) -> Self {
        Self { views: values.views().clone(), data: values.data_buffers().first().cloned().unwrap_or_default() }
    }

    /// `None` if the strings do not fit one buffer.
    pub fn from_distinct<'a>(values: impl Iterator<Item = &'a [u8]>) -> Option<Self> {
        let (mut views, mut data) = (Vec::new(), Vec::new());
        for value in values {
            views.push(arrow::array::make_view(value, 0, data.len().try_into().ok()?));
            data.extend_from_slice(value);
        }
        Some(Self { views: views.into(), data: data.into() })
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    #[inline]
    pub fn bytes(&self, code: usize) -> &[u8] {
        View::arrow_bytes(&self.views[code], &self.data)
    }

    /// The NULLs of a column have the empty entry, which is no value of a type with a structure.
    #[inline]
    pub fn value(&self, code: usize, ty: &Type) -> Datum<'_> {
        match (self.bytes(code), ty) {
            ([], Type::Array(_) | Type::Numeric | Type::Json | Type::Jsonb | Type::Variant | Type::Mixed) => {
                Datum::Null
            }
            ([], Type::Row(fields) | Type::Struct(fields)) if !fields.is_empty() => Datum::Null,
            (bytes, _) => View::datum(bytes, ty.class()),
        }
    }
}
