//! The text of an expression, and what is known of its values.

use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Int,
    Numeric,
    Float,
    Bool,
    Text,
    Date,
    Timestamp,
    /// Of `integer`.
    Array,
}

pub const INT2: f64 = i16::MAX as f64;
pub const INT4: f64 = i32::MAX as f64;
/// A little short of the limit, which no float holds.
pub const INT8: f64 = 9.2e18;

/// The scale of a quotient, or of a float that is no multiple of a small power of two.
pub const INEXACT: i32 = 60;

/// Bounds that hold for every row. They keep expressions from failing, and sums from depending on their order.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub kind: Kind,
    /// The largest magnitude, but for NaN and the infinities.
    pub max: f64,
    /// The most digits after the point, which for a float are binary.
    pub scale: i32,
    /// The limit of an integer's type.
    pub limit: f64,
    /// Whether equal numbers print alike, as 1.0 and 1.00 do not.
    pub is_uniform: bool,
}

impl Shape {
    pub const fn of(kind: Kind) -> Self {
        Self { kind, max: 0.0, scale: 0, limit: INT4, is_uniform: true }
    }

    pub const fn number(kind: Kind, max: f64, scale: i32) -> Self {
        Self { max, scale, ..Self::of(kind) }
    }

    pub const fn int(max: f64, limit: f64) -> Self {
        Self { max, limit, ..Self::of(Kind::Int) }
    }

    /// The shape of values that come from either.
    pub fn or(self, other: Self) -> Self {
        let kind = self.kind.max(other.kind);
        let is_rounded = kind == Kind::Float && [self, other].iter().any(|shape| shape.kind == Kind::Numeric);
        Self {
            kind,
            max: self.max.max(other.max),
            scale: if is_rounded { INEXACT } else { self.scale.max(other.scale) },
            limit: self.limit.max(other.limit),
            is_uniform: kind != Kind::Numeric || self.is_uniform && other.is_uniform && self.scale == other.scale,
        }
    }

    /// Whether the type holds every such value.
    pub fn fits(self) -> bool {
        match self.kind {
            Kind::Int => self.max <= self.limit,
            Kind::Numeric => self.max.max(1.0) * 10f64.powi(self.scale) < 1e37,
            _ => self.max < 1e60,
        }
    }
}

/// PostgreSQL's, from the loosest to the tightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Or,
    And,
    Not,
    Is,
    Comparison,
    Membership,
    Other,
    Sum,
    Product,
    Power,
    Sign,
    Atom,
}

#[derive(Clone, Debug)]
pub struct Value {
    pub sql: String,
    pub precedence: Precedence,
    pub shape: Shape,
    /// The most rows that share a value other than NULL.
    pub copies: f64,
    /// Literals of values that it is known to take.
    pub samples: Rc<[String]>,
}

impl Value {
    pub fn new(sql: String, precedence: Precedence, shape: Shape) -> Self {
        Self { sql, precedence, shape, copies: f64::INFINITY, samples: Rc::new([]) }
    }

    pub fn atom(sql: impl Into<String>, shape: Shape) -> Self {
        Self::new(sql.into(), Precedence::Atom, shape)
    }

    pub fn boolean(sql: String, precedence: Precedence) -> Self {
        Self::new(sql, precedence, Shape::of(Kind::Bool))
    }

    /// As an operand that must bind at least this tightly. It has parentheses only if it needs them.
    pub fn at(&self, precedence: Precedence) -> String {
        if self.precedence >= precedence { self.sql.clone() } else { format!("({})", self.sql) }
    }

    pub fn cast(&self, type_name: &str, shape: Shape) -> Self {
        Self::atom(format!("{}::{type_name}", self.at(Precedence::Atom)), shape)
    }

    /// A number of the same kind whose magnitude is at most 1,000.
    pub fn small(self) -> Self {
        let (shape, operand) = (self.shape, self.at(Precedence::Product));
        match shape.kind {
            _ if shape.max <= 1000.0 && shape.scale <= 4 => self,
            Kind::Int => {
                Self::new(format!("{operand}%1000"), Precedence::Product, Shape::int(999.0, shape.limit.max(INT4)))
            }
            Kind::Numeric => Self::atom(format!("round({operand}%1000, 2)"), Shape::number(Kind::Numeric, 1000.0, 2)),
            Kind::Float => Self::atom(
                format!("floor(least(greatest({}, -999), 999))", self.sql),
                Shape::number(Kind::Float, 999.0, 0),
            ),
            _ => self,
        }
    }

    /// An `integer` whose magnitude is at most 1,000, from any integer.
    pub fn small_int4(self) -> Self {
        let small = self.small();
        if small.shape.limit == INT4 { small } else { small.cast("int", Shape::int(small.shape.max, INT4)) }
    }

    /// Of equal values, a group keeps any one. This makes them print alike.
    pub fn uniform(self) -> Self {
        if self.shape.is_uniform { self } else { self.with_common_scale() }
    }

    /// Makes a number print like the equal ones of any other value that this was done to.
    pub fn with_common_scale(self) -> Self {
        let rounded = Shape::number(Kind::Numeric, self.shape.max + 1.0, 2);
        match self.shape {
            Shape { kind: Kind::Numeric, is_uniform, scale, .. } if !is_uniform || scale != 2 => match rounded.fits() {
                true => Self::atom(format!("round({}, 2)", self.sql), rounded),
                false => self.small(),
            },
            _ => self,
        }
    }

    /// Minus zero equals zero, so that the text of a float is taken after adding zero.
    pub fn printable(self) -> Self {
        match self.shape.kind {
            Kind::Float => Self::new(format!("{}+0", self.at(Precedence::Sum)), Precedence::Sum, self.shape),
            _ => self,
        }
    }
}

pub fn list<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(|value| &*value.sql).collect::<Vec<_>>().join(", ")
}
