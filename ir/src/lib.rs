//! A small typed IR with a builder, a verifier, a printer and an interpreter.
