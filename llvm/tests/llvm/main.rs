//! Tests of the IR and of its two back ends.

mod cache;
mod differential;
mod text;
