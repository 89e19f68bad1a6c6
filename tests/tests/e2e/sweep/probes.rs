//! What the sweep calls: each entry of the function table, and each cast and comparison between two types.

use std::collections::HashSet;

use wimble_sql::Type;
use wimble_sql::function::{Body, Function, FunctionId, Param, Returns};

use super::values::{self, TYPES};

/// The types that stand in for the elements of an array parameter.
const ELEMENTS: [&str; 4] = ["int4", "text", "numeric", "date"];

/// Their last digit depends on the C library that PostgreSQL was built with.
const INEXACT: [&str; 6] = ["cbrt", "||/", "erf", "erfc", "gamma", "lgamma"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Scalar,
    Set,
    Aggregate,
}

pub struct Probe {
    pub name: String,
    pub kind: Kind,
    /// An expression with `$0`, `$1` and so on for its arguments.
    template: String,
    pub types: Vec<String>,
}

impl Probe {
    pub fn expression(&self, args: &[impl AsRef<str>]) -> String {
        let mut pieces = self.template.split('$');
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.zip(args).fold(first, |text, (piece, arg)| text + arg.as_ref() + &piece[1..])
    }

    /// Each value of an argument as SQL, NULL among them.
    pub fn choices(&self, position: usize) -> Vec<String> {
        let ty = &self.types[position];
        let texts = values::of_parameter(&self.name, position, &self.types).unwrap_or_else(|| values::of_type(ty));
        let literals = texts.iter().map(|text| format!("'{}'", text.replace('\'', "''"))).chain(["NULL".into()]);
        literals.map(|literal| format!("{literal}::{ty}")).collect()
    }
}

/// `comparable` names the functions and operators that PostgreSQL has and that only compute.
pub fn all(comparable: &HashSet<String>) -> Vec<Probe> {
    let functions = FunctionId::all().map(FunctionId::get).filter(|function| {
        function.dialect.is_none() && !function.doc.is_empty() && comparable.contains(function.name)
    });
    let mut probes: Vec<_> = functions.flat_map(of_function).collect();
    let mut add = |name: &str, template: String, types: &[&str]| {
        let types = types.iter().map(|ty| ty.to_string()).collect();
        probes.push(Probe { name: name.into(), kind: Kind::Scalar, template, types });
    };
    for left in TYPES {
        for right in TYPES {
            add("cast", format!("CAST($0 AS {right})"), &[left]);
            add("=", "$0 = $1".into(), &[left, right]);
            add("<", "$0 < $1".into(), &[left, right]);
            add("coalesce", "coalesce($0, $1)".into(), &[left, right]);
        }
    }
    probes
}

fn of_function(function: &Function) -> Vec<Probe> {
    let has = |wanted: fn(&Param) -> bool| function.params.iter().any(wanted);
    let stand_ins: &[&str] = match () {
        _ if has(|param| matches!(param, Param::Array | Param::DeepArray))
            || matches!(function.returns, Returns::Array) =>
        {
            &ELEMENTS
        }
        _ if has(|param| matches!(param, Param::Any | Param::Element)) => TYPES,
        _ if has(|param| *param == Param::Is(Type::Numeric)) => &["numeric", "numeric(12,4)", "numeric(38,0)"],
        _ => &["numeric"],
    };
    let most = function.params.len() + usize::from(function.variadic);
    let counts = (function.params.len() - function.defaults.len()).max(1)..=most;
    let signatures = counts.flat_map(|count| {
        stand_ins.iter().map(move |stand_in| {
            let params = function.params.iter().chain(function.params.last()).take(count);
            params.map(|param| type_name(param, stand_in)).collect::<Vec<_>>()
        })
    });
    let has_values = |types: &Vec<String>| types.iter().all(|ty| !values::of_type(ty).is_empty());
    signatures.filter(has_values).filter_map(|types| probe(function, types)).collect()
}

fn type_name(param: &Param, stand_in: &str) -> String {
    match param {
        Param::Is(Type::Numeric) if stand_in.starts_with("numeric") => stand_in.into(),
        Param::Is(ty) => ty.leaf().catalog_name() + if ty.element().is_some() { "[]" } else { "" },
        Param::Any | Param::Element => stand_in.into(),
        Param::Array | Param::DeepArray => format!("{stand_in}[]"),
    }
}

fn probe(function: &Function, types: Vec<String>) -> Option<Probe> {
    let name = function.name;
    let list = (0..types.len()).map(|position| format!("${position}")).collect::<Vec<_>>().join(", ");
    // Quotes get a function with a syntax of its own called like any other.
    let call = format!("\"{name}\"({list})");
    let (kind, template) = match (function.body, types.len()) {
        (Body::Scalar(_), 1) if function.is_operator() => (Kind::Scalar, format!("{name} $0")),
        (Body::Scalar(_), _) if function.is_operator() => (Kind::Scalar, format!("$0 {name} $1")),
        (Body::Scalar(_), _) if matches!(name, "greatest" | "least") => (Kind::Scalar, format!("{name}({list})")),
        (Body::Scalar(_), _) => (Kind::Scalar, call),
        (Body::Set(_), _) => (Kind::Set, call),
        (Body::Aggregate(_), _) => (Kind::Aggregate, call),
        (Body::OrderedSet(_), 1) if !function.variadic => {
            (Kind::Aggregate, format!("{name}() WITHIN GROUP (ORDER BY $0)"))
        }
        (Body::OrderedSet(_), 2) => (Kind::Aggregate, format!("{name}($0) WITHIN GROUP (ORDER BY $1)")),
        (Body::OrderedSet(_) | Body::Window(_), _) => return None,
    };
    let template = if INEXACT.contains(&name) { format!("to_char({template}, '9.99999999999EEEE')") } else { template };
    Some(Probe { name: name.into(), kind, template, types })
}

impl Probe {
    /// Whether an argument is the same for all the rows of an aggregate.
    pub fn is_direct(&self, position: usize) -> bool {
        position == 0 && self.template.contains("($0) WITHIN GROUP")
    }
}
