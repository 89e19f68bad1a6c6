//! Turns IR into machine code, and caches it.
