//! A Postgres-wire SQL server for files and other stores.
