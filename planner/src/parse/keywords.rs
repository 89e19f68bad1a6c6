//! Which words may be names, by PostgreSQL's appendix C.

#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "all", "analyse", "analyze", "and", "any", "array", "as", "asc", "asymmetric", "both", "case", "cast", "check",
    "collate", "column", "constraint", "create", "current_catalog", "current_date", "current_role", "current_time",
    "current_timestamp", "current_user", "default", "deferrable", "desc", "distinct", "do", "else", "end", "except",
    "false", "fetch", "for", "foreign", "from", "grant", "group", "having", "in", "initially", "intersect", "into",
    "lateral", "leading", "limit", "localtime", "localtimestamp", "not", "null", "offset", "on", "only", "or", "order",
    "placing", "primary", "references", "returning", "select", "session_user", "some", "symmetric", "system_user",
    "table", "then", "to", "trailing", "true", "union", "unique", "user", "using", "variadic", "when", "where",
    "window", "with",
];

/// Reserved, but for the names of functions and types.
#[rustfmt::skip]
const FUNCTION_NAMES: &[&str] = &[
    "authorization", "binary", "collation", "concurrently", "cross", "current_schema", "freeze", "full", "ilike",
    "inner", "is", "isnull", "join", "left", "like", "natural", "notnull", "outer", "overlaps", "right", "similar",
    "tablesample", "verbose",
];

/// These label a column only after `AS`.
#[rustfmt::skip]
const LABELS_AFTER_AS: &[&str] = &[
    "array", "as", "char", "character", "create", "day", "except", "fetch", "filter", "for", "from", "grant", "group",
    "having", "hour", "intersect", "into", "isnull", "limit", "minute", "month", "notnull", "offset", "on", "order",
    "over", "overlaps", "precision", "returning", "second", "to", "union", "varying", "where", "window", "with",
    "within", "without", "year",
];

/// Keywords of other databases, on which sqlparser would act in any dialect.
#[rustfmt::skip]
const FOREIGN: &[&str] = &[
    "anti", "apply", "asof", "bucket", "cluster", "connect", "distribute", "exclude", "format", "global", "json_table", "minus",
    "openjson", "percent", "pivot", "prewhere", "qualify", "sample", "seed", "semi", "settings", "signed", "sort",
    "start", "straight_join", "top", "unnest", "unpivot", "unsigned", "value", "view",
];

/// These start the names of types that are several words long or take modifiers.
#[rustfmt::skip]
const TYPE_STARTS: &[&str] = &[
    "bit", "char", "character", "dec", "decimal", "double", "float", "numeric", "time", "timestamp", "timestamptz",
    "varchar",
];

pub(super) fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

pub(super) fn is_reserved(word: &str) -> bool {
    is_among(word, RESERVED) || is_among(word, FUNCTION_NAMES)
}

pub(super) fn may_name_function(word: &str) -> bool {
    !is_among(word, RESERVED)
}

pub(super) fn is_bare_label(word: &str) -> bool {
    !is_among(word, LABELS_AFTER_AS)
}

pub(super) fn is_foreign(word: &str) -> bool {
    is_among(word, FOREIGN)
}

pub(super) fn starts_type(word: &str) -> bool {
    is_among(word, TYPE_STARTS)
}
