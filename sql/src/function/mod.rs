//! The one table of functions, operators and aggregates.
//!
//! Binding, constant folding, execution and the reference in the docs all read it.
//! An operator is a function whose name is its symbol.

mod call;
pub(crate) mod external;
mod resolve;
mod unsupported;

use std::sync::LazyLock;

pub use call::{Call, Memo};
pub use external::{EXTERNAL, Reference, Routine};
pub use resolve::{Resolved, choose, overloads, resolve};
use serde::{Deserialize, Serialize};

use crate::{Datum, Dialect, Result, Type};

pub type Kernel = for<'a> fn(&Call<'a>) -> Result<Datum<'a>>;

/// A function of one or two floats without its checks. Where it is finite and not zero, the kernel gives the same.
pub type OfFloats = fn(f64, f64) -> f64;

/// Gives one value for each row. A function of several columns returns a `Row`.
pub type SetKernel = for<'a> fn(&Call<'a>) -> Result<Rows<'a>>;
pub type Rows<'a> = Box<dyn Iterator<Item = Result<Datum<'a>>> + 'a>;

/// The running state of an aggregate for one group or frame.
pub trait Accumulator: std::any::Any + Send {
    /// Takes one row. A strict aggregate never sees a row whose first argument is NULL.
    fn update(&mut self, call: &Call) -> Result<()>;
    /// Takes in an accumulator of the same function, whose rows come after this one's.
    fn merge(&mut self, later: &dyn Accumulator) -> Result<()>;
    /// Asks an aggregate that has one sort key to take its rows in any order, and tells whether it will.
    fn sort_by_itself(&mut self, _descending: bool) -> bool {
        false
    }
    /// May be called between updates. The call has the types and no arguments.
    fn finish<'a>(&self, call: &Call<'a>) -> Result<Datum<'a>>;
}

#[derive(Clone, Copy)]
pub enum Body {
    Scalar(Kernel),
    Set(SetKernel),
    Aggregate(fn() -> Box<dyn Accumulator>),
    /// Called with `WITHIN GROUP`. Its arguments are the direct ones and then the sorted ones.
    OrderedSet(fn() -> Box<dyn Accumulator>),
    Window(WindowFunction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile,
    Lag,
    Lead,
    FirstValue,
    LastValue,
    NthValue,
}

/// What a parameter accepts.
#[derive(Clone, Debug, PartialEq)]
pub enum Param {
    /// This type, after an implicit cast. `Numeric` also accepts any `Decimal` as it is, and casts an integer to one.
    Is(Type),
    /// Any type, as it is.
    Any,
    /// All such arguments, and the items of all `Array` arguments, have one type. See [`Function::unifies`].
    Element,
    /// An array of that type.
    Array,
    /// An array of any number of dimensions, which it keeps. Its scalars are cast as `Element` arguments are.
    DeepArray,
}

impl From<Type> for Param {
    fn from(ty: Type) -> Self {
        Param::Is(ty)
    }
}

#[derive(Clone, Debug)]
pub enum Returns {
    Is(Type),
    /// The type that the `Element` parameters agreed on.
    Element,
    /// An array of that type.
    Array,
    /// Worked out from the arguments' types, after their casts, and from those that are constants.
    Computed(fn(&[Argument]) -> Result<Type>),
}

impl From<Type> for Returns {
    fn from(ty: Type) -> Self {
        Returns::Is(ty)
    }
}

/// What the binder knows of an argument.
#[derive(Clone, Debug)]
pub struct Argument<'a> {
    pub ty: Type,
    pub constant: Option<Datum<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Volatility {
    /// The same arguments give the same result throughout a statement, so the planner may fold it.
    Stable,
    Volatile,
}

pub struct Function {
    pub name: &'static str,
    pub params: Vec<Param>,
    /// Names for `name => value` calls. Empty if the function takes none.
    pub param_names: &'static [&'static str],
    /// Defaults for the last parameters, in their text form.
    pub defaults: &'static [&'static str],
    /// The last parameter repeats, once or more.
    pub variadic: bool,
    /// Its `Element` and `Array` arguments are cast to a common type, as PostgreSQL's `anycompatible` ones are.
    /// Otherwise they must have one type already, as for `anyelement`.
    pub unifies: bool,
    pub returns: Returns,
    /// What a set function's one column is called in `FROM`, if not after the function or its alias.
    pub column_name: Option<&'static str>,
    pub body: Body,
    pub ordinary: Option<OfFloats>,
    /// A NULL argument gives NULL, or no rows, without a call.
    pub strict: bool,
    pub volatility: Volatility,
    /// It may ask the session or its catalog, so it runs on the node that has them.
    pub reads_session: bool,
    /// The only dialect that has this function. It hides others of the same name there.
    pub dialect: Option<Dialect>,
    /// One sentence for the reference. Empty for a function that only the binder calls.
    pub doc: &'static str,
}

impl Function {
    pub fn new<P: Into<Param>>(
        name: &'static str,
        params: impl IntoIterator<Item = P>,
        returns: impl Into<Returns>,
        body: Body,
        doc: &'static str,
    ) -> Self {
        Self {
            name,
            params: params.into_iter().map(Into::into).collect(),
            param_names: &[],
            defaults: &[],
            variadic: false,
            unifies: false,
            returns: returns.into(),
            column_name: None,
            body,
            ordinary: None,
            strict: true,
            volatility: Volatility::Stable,
            reads_session: false,
            dialect: None,
            doc,
        }
    }

    pub fn scalar<P: Into<Param>>(
        name: &'static str,
        params: impl IntoIterator<Item = P>,
        returns: impl Into<Returns>,
        doc: &'static str,
        kernel: Kernel,
    ) -> Self {
        Self::new(name, params, returns, Body::Scalar(kernel), doc)
    }

    pub fn set<P: Into<Param>>(
        name: &'static str,
        params: impl IntoIterator<Item = P>,
        returns: impl Into<Returns>,
        doc: &'static str,
        kernel: SetKernel,
    ) -> Self {
        Self::new(name, params, returns, Body::Set(kernel), doc)
    }

    pub fn called_on_null(self) -> Self {
        Self { strict: false, ..self }
    }

    pub fn variadic(self) -> Self {
        Self { variadic: true, ..self }
    }

    pub fn unifying(self) -> Self {
        Self { unifies: true, ..self }
    }

    pub fn volatile(self) -> Self {
        Self { volatility: Volatility::Volatile, ..self }
    }

    pub fn named(self, param_names: &'static [&'static str]) -> Self {
        Self { param_names, ..self }
    }

    pub fn defaults(self, defaults: &'static [&'static str]) -> Self {
        Self { defaults, ..self }
    }

    pub fn column_name(self, name: &'static str) -> Self {
        Self { column_name: Some(name), ..self }
    }

    pub fn only_in(self, dialect: Dialect) -> Self {
        Self { dialect: Some(dialect), ..self }
    }
}

static TABLE: LazyLock<Vec<Function>> = LazyLock::new(crate::library::declare);

/// A place in the table. It is the same in every process of one build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub struct FunctionId(u32);

impl TryFrom<u32> for FunctionId {
    type Error = &'static str;

    fn try_from(place: u32) -> Result<Self, Self::Error> {
        ((place as usize) < TABLE.len()).then_some(Self(place)).ok_or("there is no such function")
    }
}

impl FunctionId {
    pub fn all() -> impl Iterator<Item = FunctionId> {
        (0..TABLE.len() as u32).map(FunctionId)
    }

    pub fn get(self) -> &'static Function {
        &TABLE[self.0 as usize]
    }
}
