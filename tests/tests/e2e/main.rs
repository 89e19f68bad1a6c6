//! End-to-end tests. Each starts a server in this process and talks to it over the wire.

mod differential;
mod engine;
mod messages;
mod protocol;
mod psql;
mod slt;
mod spill;
mod sweep;
mod writes;
