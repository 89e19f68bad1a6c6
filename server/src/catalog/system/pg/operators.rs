//! Operators, aggregates and casts, as the function table and the rules of coercion have them.

use wimble_sql::cast::{Coercion, coercion};
use wimble_sql::function::{Body, Function, FunctionId};
use wimble_sql::{Result, Type};

use super::SystemTable;
use crate::catalog::Scope;
use crate::catalog::system::{Rows, row};

/// An OID need only be unique within its catalog.
const OID_FIRST: u32 = 1;

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new(
        "pg_operator",
        "oid oid, oprname name, oprnamespace oid = 11, oprowner oid = 10, oprkind char, oprcanmerge bool = f,
         oprcanhash bool = f, oprleft oid, oprright oid, oprresult oid, oprcom oid = 0, oprnegate oid = 0,
         oprcode regproc = 0, oprrest regproc = 0, oprjoin regproc = 0",
        operators,
    )
    .with_oid(2617),
    SystemTable::new(
        "pg_aggregate",
        "aggfnoid regproc, aggkind char, aggnumdirectargs int2 =?, aggtransfn regproc = 0, aggfinalfn regproc = 0,
         aggcombinefn regproc = 0, aggserialfn regproc = 0, aggdeserialfn regproc = 0, aggmtransfn regproc = 0,
         aggminvtransfn regproc = 0, aggmfinalfn regproc = 0, aggfinalextra bool = f, aggmfinalextra bool = f,
         aggfinalmodify char = r, aggmfinalmodify char = r, aggsortop oid = 0, aggtranstype oid = 2281,
         aggtransspace int4 = 0, aggmtranstype oid = 0, aggmtransspace int4 = 0, agginitval text =?,
         aggminitval text =?",
        aggregates,
    )
    .with_oid(2600),
    SystemTable::new(
        "pg_cast",
        "oid oid, castsource oid, casttarget oid, castfunc oid = 0, castcontext char, castmethod char = f",
        casts,
    )
    .with_oid(2605),
];

fn numbered(rows: impl Iterator<Item = Vec<wimble_sql::Value>>) -> Rows {
    (OID_FIRST..).zip(rows).map(|(oid, row)| [row![oid], row].concat()).collect()
}

fn operators(_: &Scope) -> Result<Rows> {
    let functions = FunctionId::all().map(FunctionId::get).filter(|function| function.is_operator());
    let declared =
        functions.filter(|function| function.dialect.is_none() && !function.doc.is_empty()).map(|function| {
            let mut operands: Vec<_> = function.parameter_types().map(|(oid, _)| oid).collect();
            let (right, left) = (operands.pop(), operands.pop());
            row![
                function.name,
                if left.is_some() { "b" } else { "l" },
                left.unwrap_or(0),
                right,
                function.result_type().0
            ]
        });
    let comparisons = Type::SCALARS.into_iter().filter(|ty| *ty != Type::Json).flat_map(|ty| {
        ["=", "<>", "<", "<=", ">", ">="].map(|name| row![name, "b", ty.oid(), ty.oid(), Type::Bool.oid()])
    });
    Ok(numbered(declared.chain(comparisons)))
}

fn aggregates(_: &Scope) -> Result<Rows> {
    let rows = Function::documented().filter_map(|(oid, function)| match function.body {
        Body::Aggregate(_) => Some(row![oid, "n"]),
        Body::OrderedSet(_) => Some(row![oid, "o"]),
        _ => None,
    });
    Ok(rows.collect())
}

/// As in PostgreSQL, the casts that every type has to and from strings are left out.
fn casts(_: &Scope) -> Result<Rows> {
    let pairs = Type::SCALARS.into_iter().flat_map(|from| Type::SCALARS.map(|to| (from.clone(), to)));
    let rows = pairs.filter(|(from, to)| from != to && from.is_string() == to.is_string()).filter_map(|(from, to)| {
        let context = match coercion(&from, &to)? {
            Coercion::Implicit => "i",
            Coercion::Assignment => "a",
            Coercion::Explicit => "e",
        };
        Some(row![from.oid(), to.oid(), context])
    });
    Ok(numbered(rows))
}
