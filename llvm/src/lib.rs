//! Turns IR into machine code, and caches it. It knows no SQL, and no other crate sees LLVM.

mod cache;
mod code;
mod compiler;
mod lower;

pub use cache::{CodeCache, Entry, Usage};
pub use code::Code;
pub use compiler::{Effort, compile, llvm_text};
