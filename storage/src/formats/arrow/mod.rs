//! Arrow's arrays as chunks, and the formats that are read only through them: Arrow IPC and Avro.

mod avro;
mod avro_shape;
mod blocks;
pub(super) mod convert;
mod ipc;
pub(super) mod types;
pub(super) mod weight;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use avro::Avro;
pub use ipc::Ipc;
use wimble_sql::Result;

use crate::store::File;

/// The libraries' decoders panic on some damage that they do not check for. This makes that an error like the rest.
pub(super) fn guarded<T>(file: &File, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(file.damaged(message.unwrap_or("it is damaged")))
    })
}
