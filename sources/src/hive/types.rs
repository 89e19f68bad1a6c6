//! Hive's types, as the metastore spells them: `map<string,array<decimal(9,2)>>`.

use wimble_sql::{Field, Result, SqlError, Type};
use wimble_storage::files::planned::PlannedColumn;

use crate::lakehouse::schema::decimal;

const DEPTH_MAX: usize = 100;

#[derive(Clone, Hash)]
pub enum HiveType {
    /// It has a range of its own, though it is `smallint` in SQL.
    TinyInt,
    Scalar(Type),
    Array(Box<HiveType>),
    Map(Box<HiveType>, Box<HiveType>),
    Struct(Vec<(String, HiveType)>),
}

fn word<'a>(text: &mut &'a str, ends: &[char]) -> &'a str {
    let (word, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
    *text = rest;
    word.trim()
}

fn eat(text: &mut &str, mark: char) -> Option<()> {
    text.trim_start().strip_prefix(mark).map(|rest| *text = rest)
}

impl HiveType {
    pub fn parse(column: &str, text: &str) -> Result<Self> {
        let mut rest = text;
        let parsed = Self::take(&mut rest, DEPTH_MAX).filter(|_| rest.trim().is_empty());
        parsed.ok_or_else(|| SqlError::unsupported(format_args!("the type {text} of column \"{column}\"")))
    }

    fn take(text: &mut &str, depth: usize) -> Option<Self> {
        let (name, depth) = (word(text, &['<', '>', '(', ',']).to_lowercase(), depth.checked_sub(1)?);
        if eat(text, '<').is_some() {
            let mut item = |end| Self::take(text, depth).filter(|_| eat(text, end).is_some()).map(Box::new);
            return match &*name {
                "array" => Some(Self::Array(item('>')?)),
                "map" => Some(Self::Map(item(',')?, item('>')?)),
                "struct" => Self::take_fields(text, depth).map(Self::Struct),
                _ => None,
            };
        }
        let mut sizes = Vec::<u32>::new();
        if eat(text, '(').is_some() {
            sizes = word(text, &[')']).split(',').map(|size| size.trim().parse().ok()).collect::<Option<_>>()?;
            eat(text, ')')?;
        }
        Some(Self::Scalar(match (&*name, &sizes[..]) {
            ("tinyint", []) => return Some(Self::TinyInt),
            ("boolean", []) => Type::Bool,
            ("smallint", []) => Type::Int2,
            ("int" | "integer", []) => Type::Int4,
            ("bigint", []) => Type::Int8,
            ("float", []) => Type::Float4,
            ("double", []) => Type::Float8,
            ("string" | "void", []) => Type::Text,
            ("varchar", &[length @ 1..=65535]) => Type::Varchar(Some(length)),
            ("char", &[length @ 1..=255]) => Type::Char(Some(length)),
            ("binary", []) => Type::Bytea,
            ("date", []) => Type::Date,
            ("timestamp" | "timestamp_ntz", []) => Type::Timestamp,
            ("timestamp with local time zone", []) => Type::TimestampTz,
            ("decimal", _) => decimal(
                (*sizes.first().unwrap_or(&10)).try_into().ok()?,
                (*sizes.get(1).unwrap_or(&0)).try_into().ok()?,
            )?,
            _ => return None,
        }))
    }

    fn take_fields(text: &mut &str, depth: usize) -> Option<Vec<(String, Self)>> {
        let mut fields = Vec::new();
        loop {
            let name = word(text, &[':']).trim_matches('`').to_owned();
            eat(text, ':')?;
            fields.push((name, Self::take(text, depth)?));
            if eat(text, ',').is_none() {
                return eat(text, '>').map(|()| fields);
            }
        }
    }

    pub fn sql_type(&self) -> Type {
        match self {
            Self::TinyInt => Type::Int2,
            Self::Scalar(ty) => ty.clone(),
            Self::Array(item) => Type::array(item.sql_type()),
            Self::Map(..) => Type::Variant,
            Self::Struct(fields) => {
                Type::Struct(fields.iter().map(|(name, ty)| Field::new(name, ty.sql_type())).collect())
            }
        }
    }

    pub fn column(&self, name: &str) -> PlannedColumn {
        let fields = match self {
            Self::TinyInt | Self::Scalar(_) => Vec::new(),
            Self::Array(inner) | Self::Map(_, inner) => inner.column(name).fields,
            Self::Struct(fields) => fields.iter().map(|(name, ty)| ty.column(name)).collect(),
        };
        PlannedColumn::new(name, self.sql_type(), fields)
    }
}
