//! Storage plugins, file formats, schema discovery, statistics and the column cache.

pub mod chunk;
pub mod drift;
pub mod memory;
pub mod table;
