//! The functions of PostgreSQL's manual that Wimble lacks. A call of one is unsupported, not a mistake.

use crate::{Result, SqlError, Type};

#[rustfmt::skip]
const FAMILIES: [(&str, &[&str]); 7] = [
    ("range types", &[
        "int4range", "int8range", "numrange", "tsrange", "tstzrange", "daterange", "int4multirange", "int8multirange",
        "nummultirange", "tsmultirange", "tstzmultirange", "datemultirange", "range_agg", "range_intersect_agg",
    ]),
    ("text search", &[
        "to_tsvector", "to_tsquery", "plainto_tsquery", "phraseto_tsquery", "websearch_to_tsquery", "ts_headline",
        "json_to_tsvector", "jsonb_to_tsvector", "array_to_tsvector",
    ]),
    ("geometric types", &["point", "box", "circle", "line", "lseg", "path", "polygon"]),
    ("XML", &["xpath", "xpath_exists", "xmlagg", "xmlcomment", "xmlconcat", "xmlforest", "xmltext", "xml_is_well_formed"]),
    ("sequences", &["nextval", "currval", "setval", "lastval"]),
    ("PostgreSQL's storage format", &["hashtext", "hashtextextended", "pg_column_size"]),
    ("conversion to ASCII", &["to_ascii"]),
];

pub(super) fn refuse(name: &str, types: &[Type]) -> Result<()> {
    if name == "timezone" && types.last() == Some(&Type::Time) {
        return Err(SqlError::unsupported("type time with time zone"));
    }
    match FAMILIES.iter().find(|(_, names)| names.contains(&name)) {
        Some((family, _)) => {
            Err(SqlError::unsupported(format_args!("function {name}"))
                .detail(format!("Wimble does not have {family}.")))
        }
        None => Ok(()),
    }
}
