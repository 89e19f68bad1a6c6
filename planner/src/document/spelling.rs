//! Puts names in the place of a plan's numbers, and text in the place of its constants' bytes, and back.
//!
//! So a document outlives a release and a table's new columns, and its constants are read as those of SQL are.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use wimble_sql::function::FunctionId;
use wimble_sql::{Arena, DECIMAL_DIGITS_MAX, Datum, Env, Field, Result, Type, Value, error, io, nested};

use super::{invalid, require};

/// PostgreSQL's limit for `char(n)`.
const LENGTH_MAX: u64 = 10 << 20;

/// Each function's signature, with a number if an earlier one has the same.
static FUNCTIONS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut seen = HashMap::<_, usize>::new();
    let name = |signature: String| match *seen.entry(signature.clone()).and_modify(|count| *count += 1).or_insert(1) {
        1 => signature,
        count => format!("{signature} {count}"),
    };
    FunctionId::all().map(|id| id.get().signature()).map(name).collect()
});

/// A place in a plan's JSON that is spelled in another way than it is serialized.
enum Spot<'a> {
    Function(&'a mut Json),
    Constant(Type, &'a mut Json),
    Path(&'a [Field], &'a mut Json),
}

pub struct Speller<'a> {
    pub tables: &'a [Vec<Field>],
}

impl Speller<'_> {
    pub fn spell(&self, plan: &mut Json) -> Result<()> {
        self.visit(plan, &|spot| {
            match spot {
                Spot::Function(id) => *id = json!(FUNCTIONS[parse::<usize>(id)?]),
                Spot::Constant(ty, value) => *value = spell_constant(&ty, parse::<Value>(value)?.datum()),
                Spot::Path(mut fields, path) => {
                    let name = |place: usize| {
                        let Field { name, ty } = &fields[place];
                        fields = ty.fields().unwrap_or_default();
                        name
                    };
                    *path = json!(Vec::from_iter(parse::<Vec<_>>(path)?.into_iter().map(name)));
                }
            }
            Ok(())
        })
    }

    pub fn read(&self, plan: &mut Json) -> Result<()> {
        self.visit(plan, &|spot| {
            match spot {
                Spot::Function(name) => {
                    let unknown = || error!(UNDEFINED_FUNCTION, "function {name} does not exist");
                    *name = json!(FUNCTIONS.iter().position(|known| name.as_str() == Some(known)).ok_or_else(unknown)?);
                }
                Spot::Constant(ty, text) => *text = json!(read_constant(&ty, text, &Arena::new())?.to_value()),
                Spot::Path(mut fields, path) => {
                    let place = |name: String| {
                        let unknown = || error!(UNDEFINED_COLUMN, "column \"{name}\" does not exist");
                        let place = fields.iter().position(|field| field.name == name).ok_or_else(unknown)?;
                        fields = fields[place].ty.fields().unwrap_or_default();
                        Ok(place)
                    };
                    *path = json!(parse::<Vec<_>>(path)?.into_iter().map(place).collect::<Result<Vec<_>>>()?);
                }
            }
            Ok(())
        })
    }

    /// What it misses because an edit gave it another shape, the reader of that type refuses.
    fn visit(&self, json: &mut Json, change: &dyn Fn(Spot) -> Result<()>) -> Result<()> {
        if let Json::Object(members) = json {
            let (ty, table) = (members.get("ty").cloned(), members.get("table").cloned());
            for (key, member) in members {
                match (&**key, member, &ty, &table) {
                    ("function", function, ..) => change(Spot::Function(function))?,
                    ("Call", Json::Array(call), ..) if !call.is_empty() => change(Spot::Function(&mut call[0]))?,
                    ("kind", kind, Some(ty), _) if kind.get("Constant").is_some() => {
                        change(Spot::Constant(parse(ty)?, &mut kind["Constant"]))?
                    }
                    ("InList", Json::Array(parts), ..) if parts.len() == 2 => {
                        let ty: Type = parse(&parts[0]["ty"])?;
                        parts[1]
                            .as_array_mut()
                            .into_iter()
                            .flatten()
                            .try_for_each(|value| change(Spot::Constant(ty.clone(), value)))?
                    }
                    ("columns", Json::Array(columns), _, Some(table)) => {
                        let fields = self.tables.get(parse::<usize>(table)?);
                        let fields = fields.ok_or_else(|| invalid(format_args!("it has no table {table}")))?;
                        let mut paths = columns.iter_mut().filter_map(|column| column.get_mut(1));
                        paths.try_for_each(|path| change(Spot::Path(fields, path)))?
                    }
                    _ => {}
                }
            }
        }
        members_of(json).try_for_each(|member| self.visit(member, change))
    }
}

fn members_of(json: &mut Json) -> Box<dyn Iterator<Item = &mut Json> + '_> {
    match json {
        Json::Array(items) => Box::new(items.iter_mut()),
        Json::Object(members) => Box::new(members.values_mut()),
        _ => Box::new(std::iter::empty()),
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a Json) -> Result<T> {
    T::deserialize(json).map_err(invalid)
}

/// The type whose text form keeps all that a value of this one holds.
fn written_as(ty: &Type) -> &Type {
    match ty {
        Type::Reg(_) => &Type::Oid,
        Type::Variant | Type::Mixed => &Type::Json,
        _ => ty,
    }
}

fn spell_constant(ty: &Type, value: Datum) -> Json {
    match (ty, ty.fields()) {
        _ if value.is_null() => Json::Null,
        (Type::Array(element), _) => nested::array_items(value).map(|item| spell_constant(element, item)).collect(),
        (_, Some(fields)) => {
            nested::row_items(value).zip(fields).map(|(item, field)| spell_constant(&field.ty, item)).collect()
        }
        _ => {
            let mut text = Vec::new();
            io::write_text(written_as(ty), value, &Env::default(), &mut text);
            String::from_utf8_lossy(&text).into()
        }
    }
}

fn read_constant<'a>(ty: &Type, json: &'a Json, arena: &'a Arena) -> Result<Datum<'a>> {
    let read_all = |items: &'a [Json], types: &mut dyn Iterator<Item = &Type>| {
        items.iter().zip(types).map(|(item, ty)| read_constant(ty, item, arena)).collect::<Result<Vec<_>>>()
    };
    Ok(match (json, ty.element(), ty.fields()) {
        (Json::Null, ..) => Datum::Null,
        (Json::Array(items), Some(element), _) => {
            nested::array(arena, read_all(items, &mut std::iter::repeat(element))?)
        }
        (Json::Array(items), _, Some(fields)) if items.len() == fields.len() => {
            nested::row(arena, read_all(items, &mut fields.iter().map(|field| &field.ty))?)
        }
        (Json::String(text), ..) if !text.contains('\0') => {
            io::parse_text(written_as(ty), text, &Env::default(), arena)?
        }
        (Json::Number(_) | Json::Bool(_), ..) => {
            io::parse_text(written_as(ty), arena.alloc_str(&json.to_string()), &Env::default(), arena)?
        }
        _ => return Err(invalid(format_args!("{json} is no constant of type {ty}"))),
    })
}

/// Refuses the types that SQL cannot name. Also refuses the other ways in which serde would read a constant or a type,
/// such as a struct given as a list, since those would be neither respelled nor checked.
pub fn check_types(json: &Json) -> Result<()> {
    let Json::Object(members) = json else {
        return json.as_array().into_iter().flatten().try_for_each(|item| {
            require(item.get("Constant").is_none() && item.get("InList").is_none(), "an expression must be an object")?;
            check_types(item)
        });
    };
    members.iter().try_for_each(|(key, member)| {
        match &**key {
            "Decimal" => {
                let digits = member["precision"].as_u64().zip(member["scale"].as_u64());
                let is_valid =
                    |(precision, scale)| (1..=DECIMAL_DIGITS_MAX.into()).contains(&precision) && scale <= precision;
                require(digits.is_some_and(is_valid), format_args!("{member} is no precision and scale"))?
            }
            "Char" | "Varchar" => require(
                member.as_u64().is_none_or(|n| (1..=LENGTH_MAX).contains(&n)),
                format_args!("{member} is no length"),
            )?,
            "Scan" => require(member.is_object(), "a scan must be an object")?,
            "InList" => require(member[0].is_object(), "an expression must be an object")?,
            _ => {}
        }
        check_types(member)
    })
}
