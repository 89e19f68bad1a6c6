//! `json`, `jsonb` and JSON paths.
