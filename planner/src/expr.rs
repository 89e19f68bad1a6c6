//! Typed expressions. Columns are ids, never names, and every cast is written out.

use serde::{Deserialize, Serialize};
use wimble_sql::function::FunctionId;
use wimble_sql::{Type, Value};

use crate::logical::Subquery;

/// Unique within a statement: one plan node defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ColumnId(pub u32);

/// The name and type of each column of a statement. Names are for `EXPLAIN`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Columns(Vec<(String, Type)>);

impl Columns {
    pub fn add(&mut self, name: impl Into<String>, ty: Type) -> ColumnId {
        self.0.push((name.into(), ty));
        ColumnId(self.0.len() as u32 - 1)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn name(&self, column: ColumnId) -> &str {
        &self.0[column.0 as usize].0
    }

    pub fn ty(&self, column: ColumnId) -> &Type {
        &self.0[column.0 as usize].1
    }

    pub fn expr(&self, column: ColumnId) -> Expr {
        Expr { kind: ExprKind::Column(column), ty: self.ty(column).clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ExprKind {
    Column(ColumnId),
    Constant(Value),
    /// A scalar function or an operator.
    Call(FunctionId, Vec<Expr>),
    /// To the type of this expression.
    Cast(Box<Expr>),
    /// Both sides have one type, but for a string's length or a decimal's precision.
    Compare(Comparison, Box<Expr>, Box<Expr>),
    /// `x IN (…)` over constants of `x`'s type, none of them NULL.
    InList(Box<Expr>, Vec<Value>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    /// Pairs of `WHEN` and `THEN`, and then `ELSE`.
    Case(Vec<(Expr, Expr)>, Box<Expr>),
    Coalesce(Vec<Expr>),
    /// One field of a `Row` or a `Struct`.
    Field(Box<Expr>, u32),
    /// Only before unnesting.
    #[serde(skip)]
    Subquery(Box<Subquery>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Eq,
    NotEq,
    Less,
    LessOrEq,
    Greater,
    GreaterOrEq,
    /// `IS NOT DISTINCT FROM`.
    Same,
}

impl Comparison {
    /// The comparison that gives the same answer when the sides change places.
    pub fn flipped(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEq => Self::GreaterOrEq,
            Self::Greater => Self::Less,
            Self::GreaterOrEq => Self::LessOrEq,
            symmetric => symmetric,
        }
    }

    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Eq | Self::Same => order.is_eq(),
            Self::NotEq => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEq => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEq => order.is_ge(),
        }
    }
}

macro_rules! children {
    ($kind:expr, $iter:ident, $($mut:tt)?) => {
        match $kind {
            ExprKind::Column(_) | ExprKind::Constant(_) => Vec::new(),
            ExprKind::Call(_, all) | ExprKind::And(all) | ExprKind::Or(all) | ExprKind::Coalesce(all) => all.$iter().collect(),
            ExprKind::Cast(one) | ExprKind::InList(one, _) | ExprKind::Not(one) | ExprKind::IsNull(one) | ExprKind::Field(one, _) => {
                vec![&$($mut)? **one]
            }
            ExprKind::Compare(_, left, right) => vec![&$($mut)? **left, &$($mut)? **right],
            ExprKind::Case(branches, otherwise) => {
                branches.$iter().flat_map(|(when, then)| [when, then]).chain([&$($mut)? **otherwise]).collect()
            }
            ExprKind::Subquery(subquery) => subquery.operands.$iter().collect(),
        }
    };
}

impl Expr {
    pub fn constant(value: Value, ty: Type) -> Self {
        Self { kind: ExprKind::Constant(value), ty }
    }

    pub fn compare(comparison: Comparison, left: Expr, right: Expr) -> Self {
        Self { kind: ExprKind::Compare(comparison, Box::new(left), Box::new(right)), ty: Type::Bool }
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        if let ExprKind::Column(column) = self.kind { Some(column) } else { None }
    }

    pub fn as_constant(&self) -> Option<&Value> {
        if let ExprKind::Constant(value) = &self.kind { Some(value) } else { None }
    }

    /// The direct operands. A subquery's plan is not among them.
    pub fn children(&self) -> Vec<&Expr> {
        children!(&self.kind, iter,)
    }

    pub fn children_mut(&mut self) -> Vec<&mut Expr> {
        children!(&mut self.kind, iter_mut, mut)
    }

    /// Calls `visit` on this expression and on all below it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.children().into_iter().for_each(|child| child.walk(visit));
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AggregateCall {
    pub function: FunctionId,
    /// None for `count(*)`.
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
    /// The order in which the accumulator gets its rows: `ORDER BY` in the call, or `WITHIN GROUP`.
    pub order: Vec<SortKey>,
    pub ty: Type,
}

/// A window function, or an aggregate over a frame.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WindowCall {
    pub function: FunctionId,
    pub args: Vec<Expr>,
    pub filter: Option<Expr>,
    pub frame: Frame,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Frame {
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclude: FrameExclusion,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameBound {
    /// The partition's first row as a start, and its last as an end.
    Unbounded,
    /// This many rows after the current one, or before it if negative.
    Rows(i64),
    /// Likewise in groups of peers. `CURRENT ROW` in `RANGE` mode is `Groups(0)`.
    Groups(i64),
    /// Where the one sort key reaches `target`, which is the current row's key plus or minus the offset.
    /// `key` is the sort key cast to the type of `target`. A NULL target means the current row's peers.
    Range { key: Expr, target: Expr },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameExclusion {
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}
