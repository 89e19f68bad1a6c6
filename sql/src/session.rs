//! What functions ask of the session that calls them, and of its catalog.

use std::fmt::Debug;
use std::net::SocketAddr;
use std::sync::Arc;

use crate::function::Routine;
use crate::privilege::{Object, Privilege};
use crate::{Reg, Result};

/// The OID of the server's own admin, who owns whatever no other role created.
pub const OWNER_OID: u32 = 10;
/// It stands for every role.
pub const PUBLIC_OID: u32 = 0;

/// A part of a created function's definition.
#[derive(Clone, Copy)]
pub enum FunctionText {
    Arguments,
    /// Without their defaults.
    IdentityArguments,
    Result,
    /// Only one that was not written as a string.
    SqlBody,
    Definition,
}

pub trait Session: Debug + Send + Sync {
    fn pid(&self) -> i32;

    /// Fails with 42704 if there is no such setting.
    fn setting(&self, name: &str) -> Result<String>;

    /// With no value, resets the setting. A `local` change ends with the transaction.
    fn change_setting(&self, name: &str, value: Option<&str>, local: bool) -> Result<()>;

    /// The schemas of `search_path` that exist, and if `implicit` those that are searched without being named.
    fn searched_schemas(&self, implicit: bool) -> Vec<String>;

    /// Cancels another session's statement, or ends the session. Gives whether there is such a session.
    fn signal(&self, pid: i32, terminate: bool) -> Result<bool>;

    fn session_user(&self) -> String;

    /// The method of the login and the name that it vouched for, if the client sent a credential.
    fn system_user(&self) -> Option<&str>;

    fn role_oid(&self, name: &str) -> Result<u32>;

    fn role_name(&self, oid: u32) -> Option<String>;

    /// With no `role`, the current one. `to_pass_on` asks whether it may grant the privilege too.
    /// `None` if there is no such object.
    fn has_privilege(&self, role: Option<u32>, object: Object, privilege: Privilege, to_pass_on: bool) -> Option<bool>;

    /// If `inherited`, whether it has the group's rights without `SET ROLE`.
    fn has_role(&self, member: Option<u32>, group: u32, inherited: bool, to_pass_on: bool) -> bool;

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

    /// Whether rows can be added to a table, or tables to a schema, by a role that is granted it.
    fn is_writable(&self, oid: u32) -> bool;

    fn view_definition(&self, oid: u32) -> Option<String>;

    /// Finds users' code by the text of a [`crate::function::Reference`].
    fn routine(&self, reference: &str) -> Result<Arc<dyn Routine>>;

    fn function_text(&self, oid: u32, part: FunctionText) -> Option<String>;

    /// Whether its bare name finds it.
    fn function_is_visible(&self, oid: u32) -> bool;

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
