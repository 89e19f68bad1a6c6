//! Turns IR into machine code, and caches it. It knows no SQL, and no other crate sees LLVM.

mod cache;
mod code;
mod lower;

pub use cache::{CodeCache, Entry};
pub use code::{Code, compile, llvm_text};
