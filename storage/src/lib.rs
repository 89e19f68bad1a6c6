//! Storage plugins, file formats, schema discovery, statistics and the column cache.

pub mod builder;
pub mod chunk;
pub mod drift;
pub mod files;
pub mod formats;
pub mod memory;
mod opening;
pub mod options;
pub mod plugin;
pub mod rows;
pub mod store;
mod strings;
pub mod table;
