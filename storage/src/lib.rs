//! Storage plugins, file formats, schema discovery, statistics, the column cache and writers; and what all statements
//! share: the memory budget and the pool of threads.

pub mod builder;
mod cache;
pub mod chunk;
mod dictionary;
pub mod disk;
mod distinct;
pub mod drift;
pub mod faults;
pub mod files;
pub mod formats;
mod lanes;
pub mod memory;
mod opening;
pub mod options;
pub mod plugin;
pub mod pool;
mod preloaded;
pub mod relabeled;
pub mod remote;
pub mod store;
mod strings;
pub mod table;
mod varint;
pub mod write;
