//! The JSON in which Delta Lake and Iceberg write a schema. The two differ in little but their words.

use serde_json::Value as Json;
use wimble_sql::{DECIMAL_DIGITS_MAX, Result, SqlError, Type};
use wimble_storage::files::planned::PlannedColumn;

pub struct Grammar<'a> {
    /// What a plain `timestamp` is.
    pub timestamp: Type,
    /// Says how files know a field, given its JSON and whether it is nested.
    pub identify: &'a dyn Fn(&mut PlannedColumn, &Json, bool) -> Result<()>,
}

impl Grammar<'_> {
    pub fn columns(&self, schema: &Json) -> Result<Vec<PlannedColumn>> {
        self.fields(schema, false)
    }

    fn fields(&self, parent: &Json, is_nested: bool) -> Result<Vec<PlannedColumn>> {
        let column = |field: &Json| {
            let (ty, fields) = self.sql_type(&field["type"])?;
            let mut column = PlannedColumn::new(field["name"].as_str().unwrap_or_default(), ty, fields);
            (self.identify)(&mut column, field, is_nested).map(|()| column)
        };
        parent["fields"].as_array().into_iter().flatten().map(column).collect()
    }

    /// With the fields of the struct within it.
    fn sql_type(&self, ty: &Json) -> Result<(Type, Vec<PlannedColumn>)> {
        let inner = |iceberg: &str, delta: &str| self.sql_type(ty.get(iceberg).unwrap_or(&ty[delta]));
        match ty["type"].as_str() {
            Some("struct") => self.fields(ty, true).map(|fields| (PlannedColumn::struct_type(&fields), fields)),
            Some("list" | "array") => inner("element", "elementType").map(|(item, fields)| (Type::array(item), fields)),
            Some("map") => inner("value", "valueType").map(|(_, fields)| (Type::Variant, fields)),
            _ => match ty.as_str().and_then(|name| self.scalar(name)) {
                Some(scalar) => Ok((scalar, Vec::new())),
                None => Err(SqlError::unsupported(format_args!("a column of type {ty}"))),
            },
        }
    }

    fn scalar(&self, name: &str) -> Option<Type> {
        Some(match name {
            "boolean" => Type::Bool,
            "byte" | "short" => Type::Int2,
            "int" | "integer" => Type::Int4,
            "long" => Type::Int8,
            "float" => Type::Float4,
            "double" => Type::Float8,
            "string" | "void" | "unknown" => Type::Text,
            "uuid" => Type::Uuid,
            "date" => Type::Date,
            "time" => Type::Time,
            "timestamp" => self.timestamp.clone(),
            "timestamp_ntz" | "timestamp_ns" => Type::Timestamp,
            "timestamptz" | "timestamptz_ns" => Type::TimestampTz,
            _ if name == "binary" || name.starts_with("fixed[") => Type::Bytea,
            _ => {
                let (precision, scale) = name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
                decimal(precision.trim().parse().ok()?, scale.trim().parse().ok()?)?
            }
        })
    }
}

pub fn decimal(precision: u8, scale: u8) -> Option<Type> {
    ((1..=DECIMAL_DIGITS_MAX).contains(&precision) && scale <= precision).then_some(Type::Decimal { precision, scale })
}
