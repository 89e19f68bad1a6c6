//! Every setting. `SET`, `SHOW`, `pg_settings` and `sys.options` all read this table.

use std::collections::HashMap;
use std::sync::LazyLock;

use wimble_storage::write::COMPRESSIONS;

use super::Kind::{self, *};

pub struct Setting {
    pub name: &'static str,
    pub default: &'static str,
    pub kind: Kind,
    /// Whether the client is told of its value, at login and whenever it changes.
    pub reported: bool,
    pub description: &'static str,
}

const fn setting(name: &'static str, default: &'static str, kind: Kind, description: &'static str) -> Setting {
    Setting { name, default, kind, reported: false, description }
}

const fn only(name: &'static str, value: &'static str, kind: &'static Kind, description: &'static str) -> Setting {
    setting(name, value, Only(kind, value), description)
}

const fn planner(name: &'static str, default: &'static str, kind: Kind) -> Setting {
    setting(name, default, kind, "No effect: a setting of PostgreSQL's planner.")
}

const fn reported(mut setting: Setting) -> Setting {
    setting.reported = true;
    setting
}

pub const ISOLATION_LEVELS: &[&str] = &["serializable", "repeatable read", "read committed", "read uncommitted"];
const MESSAGE_LEVELS: &[&str] =
    &["debug5", "debug4", "debug3", "debug2", "debug1", "log", "notice", "warning", "error"];
const COUNT: Kind = Integer(0..=i64::MAX);

/// Settings that stand for an option of a file format, with that option's name.
pub const READER_OPTIONS: [(&str, &str); 4] = [
    ("store.json.all_text_mode", "allTextMode"),
    ("store.json.read_numbers_as_double", "readNumbersAsDouble"),
    ("store.json.reader.allow_nan_inf", "nanInf"),
    ("store.json.reader.skip_invalid_records", "skipMalformedJSONRecords"),
];

#[rustfmt::skip]
pub static SETTINGS: &[Setting] = &[
    setting("dialect", "postgres", OneOf(&["postgres", "drill"]), "Whose meaning applies where PostgreSQL and Drill differ."),
    setting("execution_mode", "auto", OneOf(&["auto", "interpreted", "compiled"]), "Whether pipelines are compiled to machine code."),

    reported(setting("application_name", "", Text, "The name that pg_stat_activity shows.")),
    reported(setting("client_encoding", "UTF8", Encoding, "The client's character encoding.")),
    setting("client_min_messages", "notice", OneOf(MESSAGE_LEVELS), "The least severe messages that are sent."),
    reported(setting("DateStyle", "ISO, MDY", DateStyle, "The format of dates.")),
    setting("default_transaction_deferrable", "off", Bool, "Whether new transactions are deferrable."),
    setting("default_transaction_isolation", "read committed", OneOf(ISOLATION_LEVELS), "The isolation level of new transactions."),
    reported(setting("default_transaction_read_only", "off", Bool, "Whether new transactions are read-only.")),
    setting("extra_float_digits", "1", Integer(1..=3), "Floats are printed in their shortest exact form."),
    setting("idle_in_transaction_session_timeout", "0", Duration, "Ends a session that is idle for longer in a transaction."),
    setting("idle_session_timeout", "0", Duration, "Ends a session that is idle for longer outside a transaction."),
    reported(setting("IntervalStyle", "postgres", OneOf(&["postgres", "iso_8601"]), "The format of intervals.")),
    setting("role", "none", Text, "The role whose rights apply, if not the session's user."),
    reported(setting("session_authorization", "", Text, "The session's user name.")),
    reported(setting("search_path", "\"$user\", public", Names, "The schemas in which a bare table name is looked for.")),
    setting("statement_timeout", "0", Duration, "Cancels a statement that takes longer. 0 turns it off."),
    reported(setting("TimeZone", "UTC", TimeZone, "The time zone in which timestamps are shown and read.")),
    setting("transaction_deferrable", "off", Bool, "Whether this transaction is deferrable."),
    setting("transaction_isolation", "read committed", OneOf(ISOLATION_LEVELS), "This transaction's isolation level."),
    setting("transaction_read_only", "off", Bool, "Whether this transaction is read-only."),

    // Any value of these holds, because Wimble lacks what they govern.
    setting("check_function_bodies", "on", Bool, "Whether CREATE FUNCTION checks a body in SQL."),
    setting("client_connection_check_interval", "0", Duration, "No effect: a lost connection is always noticed."),
    setting("cursor_tuple_fraction", "0.1", Text, "No effect: a cursor's rows are computed as they are read."),
    setting("escape_string_warning", "on", Bool, "No effect: strings always conform to the standard."),
    setting("max_parallel_workers_per_gather", "2", COUNT, "No effect: see --threads."),
    setting("work_mem", "4MB", Text, "No effect: see --memory-limit."),
    setting("xmloption", "content", OneOf(&["content", "document"]), "No effect: there is no xml type."),
    setting("jit", "on", Bool, "No effect: see execution_mode."),
    setting("lock_timeout", "0", Duration, "How long a write may wait for another transaction; 0 is for ever."),
    setting("row_security", "on", Bool, "No effect: there are no row policies."),
    setting("synchronous_commit", "on", Text, "No effect: every commit waits for the disk."),
    setting("lc_messages", "C", Text, "No effect: messages are in English."),
    setting("maintenance_work_mem", "64MB", Text, "No effect: see --memory-limit."),
    setting("max_parallel_workers", "8", COUNT, "No effect: see --threads."),
    setting("session_replication_role", "origin", OneOf(&["origin", "replica", "local"]), "No effect: there are no triggers."),
    setting("synchronize_seqscans", "on", Bool, "No effect: a scan always starts at the first row."),
    setting("tcp_keepalives_idle", "0", Text, "No effect: the system's own setting applies."),
    planner("enable_bitmapscan", "on", Bool),
    planner("enable_hashagg", "on", Bool),
    planner("enable_hashjoin", "on", Bool),
    planner("enable_indexonlyscan", "on", Bool),
    planner("enable_indexscan", "on", Bool),
    planner("enable_material", "on", Bool),
    planner("enable_mergejoin", "on", Bool),
    planner("enable_nestloop", "on", Bool),
    planner("enable_seqscan", "on", Bool),
    planner("enable_sort", "on", Bool),
    planner("geqo", "on", Bool),
    planner("effective_cache_size", "4GB", Text),
    planner("from_collapse_limit", "8", COUNT),
    planner("join_collapse_limit", "8", COUNT),
    planner("plan_cache_mode", "auto", OneOf(&["auto", "force_generic_plan", "force_custom_plan"])),
    planner("random_page_cost", "4", Text),

    only("bytea_output", "hex", &Text, "The format of bytea."),
    only("lc_monetary", "C", &Text, "The locale of amounts of money."),
    only("lc_numeric", "C", &Text, "The locale of numbers."),
    only("lc_time", "C", &Text, "The locale of dates and times."),
    only("default_tablespace", "", &Text, "There is one tablespace."),
    reported(only("standard_conforming_strings", "on", &Bool, "A backslash in an ordinary string is itself.")),
    only("transaction_timeout", "0", &Duration, "A transaction may last any time."),

    setting("default_table_access_method", "files", ReadOnly, "The one row of pg_am."),
    reported(setting("in_hot_standby", "off", ReadOnly, "Whether the server is a standby.")),
    reported(setting("integer_datetimes", "on", ReadOnly, "Whether times are integers in binary form.")),
    reported(setting("is_superuser", "on", ReadOnly, "Whether the user is an administrator.")),
    setting("block_size", "8192", ReadOnly, "PostgreSQL's page size, which tools ask for."),
    setting("max_connections", "500", ReadOnly, "The most sessions at once."),
    setting("max_function_args", "100", ReadOnly, "PostgreSQL's limit, which drivers ask for."),
    setting("max_prepared_transactions", "0", ReadOnly, "There is no two-phase commit."),
    setting("password_encryption", "scram-sha-256", ReadOnly, "How passwords are kept."),
    setting("scram_iterations", "4096", ReadOnly, "The rounds of hashing for a new password."),
    setting("ssl", "off", ReadOnly, "Whether connections may be encrypted."),
    setting("max_identifier_length", "63", ReadOnly, "The most bytes in a name."),
    setting("max_index_keys", "32", ReadOnly, "PostgreSQL's limit, which drivers ask for."),
    reported(setting("server_encoding", "UTF8", ReadOnly, "The server's character encoding.")),
    reported(setting("server_version", "18.0", ReadOnly, "The version of PostgreSQL whose SQL Wimble speaks.")),
    setting("server_version_num", "180000", ReadOnly, "That version as a number."),

    setting("drill.exec.functions.cast_empty_string_to_null", "false", Bool, "Whether an empty string casts to NULL."),
    setting("exec.query.max_rows", "0", COUNT, "The most rows that a query gives. 0 is no limit."),
    setting("exec.query_profile.save", "true", Bool, "Whether a query's profile is kept once it has ended."),
    setting("exec.queue.threshold", "10000000", COUNT, "A query that is expected to handle more rows is a large one."),
    setting("exec.queue.timeout_millis", "300000", COUNT, "How long a query may wait in a queue. 0 is for ever."),
    setting("planner.enable_pushdown", "true", Bool, "Whether other databases are given filters, aggregates, limits and join keys."),
    setting("exec.udf.memory_bytes", "268435456", Integer(1..=1 << 40), "The most memory for each instance of a user's code."),
    setting("exec.udf.timeout_millis", "10000", COUNT, "How long a user's code may take for one batch. 0 is for ever."),
    setting("planner.memory.max_query_memory_per_node", "0", COUNT, "The most bytes that a query's operators hold. 0 is --memory-limit."),
    setting("planner.slice_target", "5000000", Integer(1..=i64::MAX), "In a cluster, the rows that are worth another node. 1 spreads every query."),
    setting("planner.width.max_per_query", "0", COUNT, "The most nodes that run one query. 0 is all."),
    setting("planner.width.max_per_node", "0", COUNT, "The most threads that run one pipeline. 0 is --threads."),
    setting("store.json.all_text_mode", "false", Bool, "Whether every JSON scalar is read as text."),
    setting("store.json.read_numbers_as_double", "false", Bool, "Whether every JSON number is read as a double."),
    setting("store.json.reader.allow_nan_inf", "true", Bool, "Whether JSON may hold NaN and Infinity."),
    setting("store.json.reader.skip_invalid_records", "false", Bool, "Whether malformed JSON records are skipped."),

    setting("exec.enable_union_type", "true", Bool, "No effect: a column may always hold several types."),
    setting("drill.exec.http.rest.errors.verbose", "false", Bool, "No effect: errors always have their detail."),
    setting("exec.errors.verbose", "false", Bool, "No effect: errors always have their detail."),
    setting("store.format", "parquet", OneOf(&["parquet", "json", "csv", "tsv", "psv"]), "The format of a new table's folder in a writable workspace."),
    setting("store.parquet.compression", "none", OneOf(COMPRESSIONS), "How a new table's Parquet files are compressed."),

    only("store.parquet.reader.int96_as_timestamp", "true", &Bool, "Parquet's INT96 is read as a timestamp."),
    setting("store.table.use_schema_file", "true", Bool, "Whether columns have the types that CREATE SCHEMA FOR TABLE declared."),
];

/// Finds a setting by its name in any case.
pub fn find(name: &str) -> Option<&'static Setting> {
    static BY_NAME: LazyLock<HashMap<String, &Setting>> =
        LazyLock::new(|| SETTINGS.iter().map(|setting| (setting.name.to_ascii_lowercase(), setting)).collect());
    BY_NAME.get(name).or_else(|| BY_NAME.get(&name.to_ascii_lowercase())).copied()
}
