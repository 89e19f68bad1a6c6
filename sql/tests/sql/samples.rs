//! Ordinary and extreme values of each type.

use wimble_sql::{Arena, Env, Type, Value, io};

/// In ascending order, for the types that have one.
fn texts(ty: &Type) -> &'static [&'static str] {
    use Type::*;
    match ty {
        Bool => &["f", "t"],
        Int2 => &["-32768", "-1", "0", "2", "32767"],
        Int4 => &["-2147483648", "-1", "0", "2", "2147483647"],
        Int8 => &["-9223372036854775808", "-1", "0", "2", "9223372036854775807"],
        Float4 => &["-Infinity", "-3.4e+38", "-1.5", "0", "1e-45", "0.1", "Infinity", "NaN"],
        Float8 => &["-Infinity", "-1e+308", "-1.5", "0", "5e-324", "0.1", "Infinity", "NaN"],
        Decimal { .. } => &["-99999999.99", "-0.01", "0.00", "2.50"],
        Numeric => &[
            "-Infinity",
            "-170141183460469231731687303715884105728",
            "-1.5",
            "0",
            "0.0000000001",
            "2.50",
            "1234567890123456789012345678901234567890.5",
            "Infinity",
            "NaN",
        ],
        Text | Varchar(_) | Char(_) => &["", "\u{1}", "%", "\\", "a", "a, \"b\"", "day", "null", "é茶"],
        Name | InternalChar => &["", "a"],
        Oid | Reg(_) => &["1", "4294967295"],
        Bytea => &["\\x", "\\x00", "\\x0000", "\\x01", "\\xff"],
        Date => &["-infinity", "4714-11-24 BC", "2024-02-29", "5874897-12-31", "infinity"],
        Time => &["00:00:00", "12:34:56.789", "24:00:00"],
        Timestamp => &["-infinity", "4714-11-24 00:00:00 BC", "2024-02-29 12:00:00", "infinity"],
        TimestampTz => &["-infinity", "4714-11-24 00:00:00+00 BC", "2024-02-29 12:00:00+00", "infinity"],
        Interval => &["-infinity", "-178956970 years", "00:00:00", "29 days", "1 mon", "2147483647 days", "infinity"],
        Uuid => &["00000000-0000-7000-8000-000000000001", "ffffffff-ffff-1fff-bfff-ffffffffffff"],
        Json | Jsonb => &["null", "\"a\"", "1.50", "[1, [2]]", "{}", "{\"a\": {\"b\": null}}"],
        JsonPath => &["$", "$.\"a\"[*]?(@ > 1)", "strict $.**.size()"],
        Array(element) => match **element {
            Text => &["{}", "{\"\",\"NULL\"}", "{a}", "{a,\"b c\"}", "{a,NULL}"],
            Array(_) => &["{}", "{{1,2},{3,NULL}}", "{{2}}"],
            Int4 | Int8 | Float8 | Numeric => &["{}", "{-1}", "{0,1}", "{0,NULL}"],
            _ => &["{}", "{NULL}"],
        },
        _ => &[],
    }
}

pub fn samples(ty: &Type) -> Vec<(&'static str, Value)> {
    let (env, arena) = (Env::default(), Arena::new());
    texts(ty).iter().map(|text| (*text, io::parse_text(ty, text, &env, &arena).unwrap().to_value())).collect()
}

pub fn types() -> impl Iterator<Item = Type> {
    let integers = Type::array(Type::Int4);
    let decimal = Type::Decimal { precision: 10, scale: 2 };
    Type::SCALARS.into_iter().chain([decimal, Type::array(Type::Text), integers.clone(), Type::array(integers)])
}
