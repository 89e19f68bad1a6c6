//! Tests of tables, formats and the cache, through the crate's public interface.

mod arrow_formats;
mod cache;
mod csv;
mod dictionaries;
mod disk;
mod excel;
mod folder;
mod json;
mod limits;
mod parquet_footers;
mod parquet_pages;
mod parquet_types;
mod statistics;
mod tables;
mod text;
