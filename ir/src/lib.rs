//! A small typed IR, with a builder, a verifier, a printer and an interpreter. It knows no SQL.
//!
//! A function is a list of instructions cut into blocks by labels. A [`Value`] is assigned once;
//! what must change, such as a loop counter, is a [`Variable`]. Addresses are integers.
//! Every function takes the address of a frame and a count, and returns an integer.
//! Integer arithmetic wraps, and shift amounts are taken modulo the width, so no result is undefined.

mod builder;
mod interpret;
mod print;
mod verify;

pub use builder::{Builder, Operand};
pub use interpret::{Interpreter, load, store};
pub use verify::verify;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    /// 64 bits.
    Int,
    /// 128 bits.
    Wide,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// On `Int` or `Float`. An integer divisor must be neither 0 nor -1.
    Div,
    Rem,
    And,
    Or,
    Xor,
    ShiftLeft,
    /// Fills with zeros.
    ShiftRight,
}

/// On floats, `NotEq` alone holds for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Eq,
    NotEq,
    Less,
    LessOrEq,
    /// Unsigned `Less`.
    Below,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// `Bool` to `Int`, as 0 or 1.
    FromBool,
    /// `Int` to `Wide`, keeping the sign.
    Widen,
    /// The low half of a `Wide`.
    Narrow,
    /// `Int` to the nearest `Float`.
    ToFloat,
    /// The bits of a `Float`, as an `Int`.
    FloatBits,
    CountOnes,
    SwapBytes,
}

/// What a load or a store moves. Narrow integers load as unsigned. No alignment is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    U8,
    U16,
    U32,
    Int,
    Wide,
    Float,
}

impl Width {
    pub fn bytes(self) -> usize {
        match self {
            Width::U8 => 1,
            Width::U16 => 2,
            Width::U32 => 4,
            Width::Int | Width::Float => 8,
            Width::Wide => 16,
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Width::Wide => Type::Wide,
            Width::Float => Type::Float,
            _ => Type::Int,
        }
    }
}

pub type HostFunction = unsafe extern "C" fn(i64, i64, i64, i64) -> i64;

/// A function of this process that generated code may call. Its name identifies it.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub name: &'static str,
    pub function: HostFunction,
}

impl PartialEq for Host {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Host {}

impl std::hash::Hash for Host {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Frame,
    Count,
    /// An `Int` is sign-extended, and a `Float` is given by its bits.
    Constant(i128),
    Get(Variable),
    Set(Variable, Value),
    Binary(Binary, Value, Value),
    Compare(Compare, Value, Value),
    Unary(Unary, Value),
    Select(Value, Value, Value),
    Load(Width, Value),
    Store(Width, Value, Value),
    /// A hint. Any address will do.
    Prefetch(Value),
    Call(&'static Host, [Value; 4]),
    Label(Label),
    Jump(Label),
    /// `rare` says that `then` is seldom taken.
    Branch {
        condition: Value,
        then: Label,
        otherwise: Label,
        rare: bool,
    },
    Return(Value),
}

impl Op {
    pub fn operands(self) -> impl Iterator<Item = Value> {
        let unused = Value(0);
        let (values, count) = match self {
            Op::Frame | Op::Count | Op::Constant(_) | Op::Get(_) | Op::Label(_) | Op::Jump(_) => ([unused; 4], 0),
            Op::Set(_, a) | Op::Unary(_, a) | Op::Load(_, a) | Op::Prefetch(a) | Op::Return(a) => ([a; 4], 1),
            Op::Branch { condition, .. } => ([condition; 4], 1),
            Op::Binary(_, a, b) | Op::Compare(_, a, b) | Op::Store(_, a, b) => ([a, b, unused, unused], 2),
            Op::Select(a, b, c) => ([a, b, c, unused], 3),
            Op::Call(_, args) => (args, 4),
        };
        values.into_iter().take(count)
    }

    pub fn ends_block(self) -> bool {
        matches!(self, Op::Jump(_) | Op::Branch { .. } | Op::Return(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub result: Value,
    pub op: Op,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub code: Vec<Instruction>,
    /// The type of each value, or `None` if its instruction gives nothing.
    pub types: Vec<Option<Type>>,
    pub variables: Vec<Type>,
    /// Where each label is in `code`.
    pub labels: Vec<usize>,
}

impl Function {
    pub fn type_of(&self, value: Value) -> Option<Type> {
        self.types[value.0 as usize]
    }
}
