//! Plans as JSON that people edit and submit. `docs/plans.md` describes it.
//!
//! A document has no exchanges, runtime filters or pushdown. They hold only under conditions that are hard to check, so
//! they are worked out again from the plan that was checked.

mod expressions;
mod operators;
mod spelling;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use wimble_sql::{Arena, Env, Field, Result, SqlError, Type, error, io};

use self::operators::Checker;
use self::spelling::Speller;
use crate::catalog::Statistics;
use crate::expr::{ColumnId, Columns};
use crate::logical::{Plan, Query};
use crate::optimize;
use crate::physical::{Fragment, PhysicalPlan};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    version: u32,
    /// What the catalog needs to open each.
    tables: Vec<Json>,
    /// Of the result's columns.
    names: Vec<String>,
    plan: Json,
    columns: Json,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Body {
    /// After all rewrites, and before operators are chosen.
    Logical {
        root: Plan,
        output: Vec<ColumnId>,
    },
    Physical(Fragment),
}

/// Each table comes as its description and its fields.
pub fn write(
    query: Query,
    is_logical: bool,
    tables: Vec<(Json, Vec<Field>)>,
    statistics: &dyn Statistics,
    env: &Env,
) -> Result<String> {
    let (names, mut logical) = (query.output.iter().map(|(name, _)| name.clone()).collect(), None);
    let keep = |root: &Plan, output: &[ColumnId]| {
        logical = is_logical.then(|| Body::Logical { root: root.clone(), output: output.to_vec() })
    };
    let PhysicalPlan { root, columns } = optimize::choose_plan(query, statistics, env, keep)?;
    let (tables, fields): (_, Vec<_>) = tables.into_iter().unzip();
    let json = |value: serde_json::Result<Json>| value.map_err(|error| SqlError::internal(error.to_string()));
    let mut plan = json(serde_json::to_value(logical.unwrap_or(Body::Physical(root))))?;
    Speller { tables: &fields }.spell(&mut plan)?;
    let document = Document { version: VERSION, tables, names, plan, columns: json(serde_json::to_value(columns))? };
    Ok(format!("{:#}", json(serde_json::to_value(document))?))
}

/// `open` is given each table's description in turn, and gives its fields. The result has the plan's own fields too.
pub fn read(
    text: &str,
    mut open: impl FnMut(Json) -> Result<Vec<Field>>,
    statistics: &dyn Statistics,
    env: &Env,
) -> Result<(PhysicalPlan, Vec<Field>)> {
    // This bounds the nesting, and says where the text is not JSON.
    io::parse_text(&Type::Json, text, env, &Arena::new())?;
    let mut reader = serde_json::Deserializer::from_str(text);
    reader.disable_recursion_limit();
    let Document { version, tables, names, mut plan, columns } = Document::deserialize(&mut reader).map_err(invalid)?;
    if version != VERSION {
        return Err(SqlError::unsupported(format_args!("version {version} of the format of plans")));
    }
    tables.iter().chain([&plan, &columns]).try_for_each(spelling::check_types)?;
    let tables = tables.into_iter().map(&mut open).collect::<Result<Vec<_>>>()?;
    Speller { tables: &tables }.read(&mut plan)?;
    let columns = Columns::deserialize(columns).map_err(invalid)?;
    let root = match Body::deserialize(plan).map_err(invalid)? {
        Body::Physical(root) => root,
        Body::Logical { root, output } => {
            Checker::new(&columns, &tables).logical(&root, &output)?;
            optimize::choose_operators(root, output, &columns, statistics, env)?
        }
    };
    let types = Checker::new(&columns, &tables).fragment(&root)?;
    if types.len() != names.len() {
        return Err(invalid(format_args!("it has {} names for {} columns", names.len(), types.len())));
    }
    let fields = names.into_iter().zip(types).map(|(name, ty)| Field::new(name, ty)).collect();
    Ok((optimize::finish(PhysicalPlan { root, columns }, statistics), fields))
}

pub fn invalid(problem: impl std::fmt::Display) -> SqlError {
    error!(INVALID_OBJECT_DEFINITION, "invalid plan: {problem}")
}

fn require(holds: bool, problem: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(invalid(problem)) }
}
