//! End-to-end tests. Each starts a server in this process and talks to it over the wire.

mod cluster;
mod databases;
mod differential;
mod engine;
mod faults;
mod functions;
mod http;
mod messages;
mod plans;
mod protocol;
mod psql;
mod security;
mod sharing;
mod slt;
mod soak;
mod spill;
mod storage;
mod sweep;
mod writes;
