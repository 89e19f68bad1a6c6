//! What the name of a type means.

use wimble_sql::{DECIMAL_DIGITS_MAX, Dialect, Result, SqlError, Type, bail};

use super::ast::{ArrayElemTypeDef, CharacterLength, DataType, ExactNumberInfo, IntervalFields, TimezoneInfo};
use super::{Name, form};

/// PostgreSQL's limits on the modifiers of types.
const STRING_LENGTH_MAX: i64 = 10_485_760;
const NUMERIC_DIGITS_MAX: i64 = 1_000;
const SECOND_DIGITS_MAX: i64 = 6;
pub const ARRAY_DIMENSIONS_MAX: usize = 6;

/// PostgreSQL has these, so they are refused as unsupported, not as unknown.
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "bit", "box", "cidr", "circle", "daterange", "inet", "int4range", "int8range", "line", "lseg", "macaddr",
    "money", "numrange", "path", "point", "polygon", "record", 
    "timetz", "tsquery", "tsrange", "tstzrange", "tsvector", "varbit", "xml",
];

/// A type, and the modifiers that a cast applies but that [`Type`] does not keep.
#[derive(Clone, Debug)]
pub struct TypeName {
    pub ty: Type,
    /// Digits of a second.
    pub precision: Option<i64>,
    /// Such as `day to second`.
    pub interval_fields: Option<&'static str>,
    /// A precision and a scale that no `Decimal` has.
    pub digits: Option<(i64, i64)>,
}

impl From<Type> for TypeName {
    fn from(ty: Type) -> Self {
        Self { ty, precision: None, interval_fields: None, digits: None }
    }
}

impl TypeName {
    pub fn array(&self) -> Self {
        Type::array(self.ty.clone()).into()
    }

    pub fn element(&self) -> Option<Self> {
        self.ty.element().map(|_| self.ty.leaf().clone().into())
    }
}

/// The name that a cast gives its column.
pub fn column_name(data_type: &DataType) -> String {
    element_of(data_type).map_or_else(|| spelling(data_type).0, column_name)
}

pub fn has_modifiers(data_type: &DataType) -> bool {
    !spelling(data_type).1.is_empty()
}

fn element_of(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::Array(ArrayElemTypeDef::SquareBracket(element, _) | ArrayElemTypeDef::Qualified(element, _)) => {
            Some(element)
        }
        _ => None,
    }
}

pub fn resolve(data_type: &DataType, dialect: Dialect) -> Result<TypeName> {
    if let Some(element) = element_of(data_type) {
        return match resolve(element, dialect)? {
            TypeName { ty, precision: None, interval_fields: None, digits: None } => {
                Ok(Type::array(ty.leaf().clone()).into())
            }
            _ => Err(SqlError::unsupported(format_args!("the type {data_type}"))),
        };
    }
    if let DataType::Float(ExactNumberInfo::Precision(0 | 54..)) = data_type {
        bail!(INVALID_PARAMETER_VALUE, "precision for type float must be between 1 and 53 bits");
    }
    let (name, modifiers) = spelling(data_type);
    let Some(ty) = named(&name, dialect) else {
        if UNSUPPORTED.contains(&&*name) {
            return Err(SqlError::unsupported(format_args!("the type {name}")));
        }
        bail!(UNDEFINED_OBJECT, "type \"{name}\" does not exist");
    };
    let mut resolved = modified(ty, &modifiers)?;
    if let DataType::Interval { fields: Some(fields), .. } = data_type {
        resolved.interval_fields = Some(fields_name(fields));
    }
    Ok(resolved)
}

/// Unlike a cast's type, a column's has as many dimensions as pairs of brackets.
pub fn resolve_column(data_type: &DataType, dialect: Dialect) -> Result<TypeName> {
    let resolved = resolve(data_type, dialect)?;
    let dimensions = std::iter::successors(element_of(data_type), |element| element_of(element)).count();
    if dimensions > ARRAY_DIMENSIONS_MAX {
        bail!(
            PROGRAM_LIMIT_EXCEEDED,
            "number of array dimensions exceeds the maximum allowed ({ARRAY_DIMENSIONS_MAX})"
        );
    }
    Ok(TypeName { ty: (1..dimensions).fold(resolved.ty.clone(), |ty, _| Type::array(ty)), ..resolved })
}

/// The type with this name in `pg_type`, or in Drill.
pub fn named(name: &str, dialect: Dialect) -> Option<Type> {
    if let Some(element) = name.strip_prefix('_').filter(|element| !element.starts_with('_')) {
        return named(element, dialect).map(Type::array);
    }
    Type::SCALARS.into_iter().find(|ty| ty.catalog_name() == name).or(match (name, dialect) {
        ("double", Dialect::Drill) => Some(Type::Float8),
        ("varbinary" | "binary", Dialect::Drill) => Some(Type::Bytea),
        ("tinyint", Dialect::Drill) => Some(Type::Int2),
        _ => None,
    })
}

/// The name in `pg_type` that a spelling stands for, and its modifiers.
fn spelling(data_type: &DataType) -> (String, Vec<i64>) {
    use DataType::*;
    let one = |modifier: Option<u64>| modifier.map(|value| value.try_into().unwrap_or(i64::MAX)).into_iter().collect();
    let length = |length: &Option<CharacterLength>| match length {
        Some(CharacterLength::IntegerLength { length, .. }) => Some(*length),
        Some(CharacterLength::Max) => Some(u64::MAX),
        None => None,
    };
    let (name, modifiers): (_, Vec<i64>) = match data_type {
        Boolean => ("bool", vec![]),
        SmallInt(width) => ("int2", one(*width)),
        Int(width) | Integer(width) => ("int4", one(*width)),
        BigInt(width) => ("int8", one(*width)),
        Real | Float(ExactNumberInfo::Precision(1..=24)) => ("float4", vec![]),
        DoublePrecision | Float(ExactNumberInfo::None | ExactNumberInfo::Precision(25..=53)) => ("float8", vec![]),
        Numeric(digits) | Decimal(digits) | Dec(digits) => match digits {
            ExactNumberInfo::None => ("numeric", vec![]),
            ExactNumberInfo::Precision(precision) => ("numeric", one(Some(*precision))),
            ExactNumberInfo::PrecisionAndScale(precision, scale) => {
                ("numeric", [one(Some(*precision)), vec![*scale]].concat())
            }
        },
        Varchar(limit) | CharacterVarying(limit) | CharVarying(limit) => ("varchar", one(length(limit))),
        Char(limit) | Character(limit) => ("bpchar", one(length(limit).or(Some(1)))),
        Time(precision, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => ("time", one(*precision)),
        Time(precision, _) => ("timetz", one(*precision)),
        Timestamp(precision, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => ("timestamp", one(*precision)),
        Timestamp(precision, _) => ("timestamptz", one(*precision)),
        Interval { precision, .. } => ("interval", one(*precision)),
        Bit(_) => ("bit", vec![]),
        BitVarying(_) | VarBit(_) => ("varbit", vec![]),
        Varbinary(_) => ("varbinary", vec![]),
        Custom(name, modifiers) => {
            let names = form::parts(name).into_iter().map(|part| Name::from(part).folded());
            let names: Vec<_> = names.skip_while(|name| name == "pg_catalog").collect();
            return (names.join("."), modifiers.iter().map(|text| text.parse().unwrap_or(i64::MAX)).collect());
        }
        other => return (other.to_string().to_lowercase(), vec![]),
    };
    (name.into(), modifiers)
}

fn modified(ty: Type, modifiers: &[i64]) -> Result<TypeName> {
    let name = ty.name();
    Ok(match (&ty, modifiers) {
        (_, []) => ty.into(),
        (Type::Varchar(_) | Type::Char(_), [length]) if !(1..=STRING_LENGTH_MAX).contains(length) => {
            bail!(INVALID_PARAMETER_VALUE, "length for type {name} must be between 1 and {STRING_LENGTH_MAX}")
        }
        (Type::Varchar(_), [length]) => Type::Varchar(Some(*length as u32)).into(),
        (Type::Char(_), [length]) => Type::Char(Some(*length as u32)).into(),
        (Type::Numeric, [precision]) => numeric(*precision, 0)?,
        (Type::Numeric, [precision, scale]) => numeric(*precision, *scale)?,
        (Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval, [precision]) => {
            TypeName { precision: Some(*precision).filter(|precision| *precision < SECOND_DIGITS_MAX), ..ty.into() }
        }
        _ => bail!(SYNTAX_ERROR, "type modifier is not allowed for type \"{}\"", ty.catalog_name()),
    })
}

fn numeric(precision: i64, scale: i64) -> Result<TypeName> {
    const MAX: i64 = NUMERIC_DIGITS_MAX;
    if !(1..=MAX).contains(&precision) {
        bail!(INVALID_PARAMETER_VALUE, "NUMERIC precision {precision} must be between 1 and {MAX}");
    }
    if !(-MAX..=MAX).contains(&scale) {
        bail!(INVALID_PARAMETER_VALUE, "NUMERIC scale {scale} must be between -{MAX} and {MAX}");
    }
    if precision <= DECIMAL_DIGITS_MAX.into() && (0..=precision).contains(&scale) {
        return Ok(Type::Decimal { precision: precision as u8, scale: scale as u8 }.into());
    }
    Ok(TypeName { digits: Some((precision, scale)), ..Type::Numeric.into() })
}

fn fields_name(fields: &IntervalFields) -> &'static str {
    INTERVAL_FIELDS.iter().find(|(_, listed)| listed == fields).expect("every choice of fields is listed").0
}

/// A longer spelling comes before any that it starts with.
pub const INTERVAL_FIELDS: [(&str, IntervalFields); 13] = [
    ("year to month", IntervalFields::YearToMonth),
    ("day to hour", IntervalFields::DayToHour),
    ("day to minute", IntervalFields::DayToMinute),
    ("day to second", IntervalFields::DayToSecond),
    ("hour to minute", IntervalFields::HourToMinute),
    ("hour to second", IntervalFields::HourToSecond),
    ("minute to second", IntervalFields::MinuteToSecond),
    ("year", IntervalFields::Year),
    ("month", IntervalFields::Month),
    ("day", IntervalFields::Day),
    ("hour", IntervalFields::Hour),
    ("minute", IntervalFields::Minute),
    ("second", IntervalFields::Second),
];
