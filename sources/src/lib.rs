//! Object stores, lakehouse tables and databases as sources of tables.
