//! The functions that statements create, as the binder sees them. Their JSON is a stored format.

use serde::{Deserialize, Serialize};
use wimble_sql::{Dialect, Field, Type};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserFunction {
    pub oid: u32,
    /// Drawn anew whenever the function is replaced.
    pub revision: u64,
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub returns: Returns,
    pub strict: bool,
    pub stability: Stability,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: Option<String>,
    pub ty: Type,
    /// An expression in the `postgres` dialect.
    pub default: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Returns {
    Value(Type),
    Set(Type),
    Table(Vec<Field>),
    Aggregate(Type),
    /// The function takes any arguments, and its code works out the type for each call.
    Inferred,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stability {
    Immutable,
    Stable,
    Volatile,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    /// One query. `is_standard` says that it was written with `RETURN` or `BEGIN ATOMIC`, not as a string.
    Sql {
        query: String,
        dialect: Dialect,
        is_standard: bool,
    },
    Wasm {
        export: String,
    },
    Hive {
        class: String,
    },
}

impl UserFunction {
    pub fn parameter_types(&self) -> impl Iterator<Item = &Type> {
        self.parameters.iter().map(|parameter| &parameter.ty)
    }

    pub fn has_parameters_of(&self, other: &Self) -> bool {
        self.parameter_types().eq(other.parameter_types())
    }
}

impl Body {
    pub fn language(&self) -> &'static str {
        match self {
            Self::Sql { .. } => "sql",
            Self::Wasm { .. } => "wasm",
            Self::Hive { .. } => "hive",
        }
    }
}

/// Spells a function as errors name it: `area(integer, integer)`.
pub fn signature<'a>(name: &str, types: impl IntoIterator<Item = &'a Type>) -> String {
    format!("{name}({})", types.into_iter().map(Type::name).collect::<Vec<_>>().join(", "))
}
