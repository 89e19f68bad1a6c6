//! Properties of the types and of the function table. What SQL shows is tested in `tests/sql/`.

mod aggregates;
mod datetime;
mod json;
mod kernels;
mod numeric;
mod patterns;
mod reference;
mod samples;
mod values;
