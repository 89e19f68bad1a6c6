//! What functions ask of the session that calls them, and of its catalog.

use std::fmt::Debug;
use std::net::SocketAddr;

use crate::{Reg, Result};

/// The OID of the one role, which owns everything.
pub const OWNER_OID: u32 = 10;

pub trait Session: Debug + Send + Sync {
    fn pid(&self) -> i32;

    /// Fails with 42704 if there is no such setting.
    fn setting(&self, name: &str) -> Result<String>;

    /// With no value, resets the setting. A `local` change ends with the transaction.
    fn change_setting(&self, name: &str, value: Option<&str>, local: bool) -> Result<()>;

    /// The schemas of `search_path` that exist, and if `implicit` those that are searched without being named.
    fn searched_schemas(&self, implicit: bool) -> Vec<String>;

    /// Cancels another session's statement, or ends the session. Gives whether there is such a session.
    fn signal(&self, pid: i32, terminate: bool) -> bool;

    /// The sessions that hold a lock that this one is waiting for.
    fn blocking_pids(&self, pid: i32) -> Vec<i32>;

    /// The name that a `reg` type prints for an object, if there is one with that OID.
    fn name_of(&self, kind: Reg, oid: u32) -> Option<String>;

    /// Finds an object by its name as SQL spells it.
    fn oid_of(&self, kind: Reg, name: &str) -> Result<u32>;

    /// Whether a table's bare name finds it. `None` if there is no such table.
    fn table_is_visible(&self, oid: u32) -> Option<bool>;

    /// The size of a table's files.
    fn table_bytes(&self, oid: u32) -> Option<u64>;

    /// Whether rows can be added to a table, or tables to a schema.
    fn is_writable(&self, oid: u32) -> bool;

    fn view_definition(&self, oid: u32) -> Option<String>;

    /// The comment on a schema or a relation, or with a number above 0 on that column.
    fn description(&self, oid: u32, column: i32) -> Option<String>;

    fn temporary_schema_oid(&self) -> Option<u32>;

    fn is_other_temporary_schema(&self, oid: u32) -> bool;

    /// The size of every table's files.
    fn database_bytes(&self) -> u64;

    /// When the server started, as a `timestamptz`.
    fn server_start(&self) -> i64;

    /// The client's end of the connection and the server's, if there is one.
    fn addresses(&self) -> Option<[SocketAddr; 2]>;
}
