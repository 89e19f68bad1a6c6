//! Several nodes in this process. `tests/cluster` has the tests that need processes and a network.

mod catalog;
mod queries;
