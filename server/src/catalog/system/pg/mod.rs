//! `pg_catalog`, with PostgreSQL 18's columns.
//!
//! The role with OID 10 owns what is built in, and the namespace with OID 11 is `pg_catalog`. Columns of the types that
//! Wimble lacks have the nearest that it has: `text` for `pg_node_tree` and `aclitem`, arrays for the vectors.

mod absent;
mod definitions;
mod operators;
mod relations;
mod roles;
mod server;
mod sessions;
mod statistics;
mod types;

pub use self::types::io_function_names;
use super::SystemTable;

pub(super) const GROUPS: &[&[SystemTable]] = &[
    absent::TABLES,
    definitions::TABLES,
    operators::TABLES,
    relations::TABLES,
    roles::TABLES,
    server::TABLES,
    sessions::TABLES,
    statistics::TABLES,
    types::TABLES,
];
