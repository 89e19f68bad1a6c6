//! Statements, as plain data for the server to act on. Only queries and expressions keep sqlparser's tree.

use wimble_sql::Type;

use super::ast::{Expr, Query};
use super::{Name, Write};

/// Names of settings, options, cursors, savepoints and prepared statements are folded to lower case unless quoted.
#[derive(Clone, Debug)]
pub enum Statement {
    Query(Box<Query>),
    /// `EXPLAIN ANALYZE VERBOSE` gives the options `analyze` and `verbose`.
    Explain {
        options: Vec<StatementOption>,
        statement: Box<Statement>,
    },
    /// `values` is empty for `DEFAULT`. `SET TIME ZONE`, `SET SCHEMA` and `SET NAMES` set `timezone`, `search_path`
    /// and `client_encoding`.
    Set {
        scope: SettingScope,
        name: String,
        values: Vec<String>,
    },
    /// With no name, `RESET ALL`.
    Reset {
        scope: SettingScope,
        name: Option<String>,
    },
    /// With no name, `SHOW ALL`. Forms of several words give their setting, such as `transaction_isolation`.
    Show(Option<String>),
    Discard(Discard),
    Transaction(Transaction),
    Prepare {
        name: String,
        types: Vec<Type>,
        /// A query or an `INSERT`.
        statement: Box<Statement>,
    },
    /// [`crate::bind::constant`] evaluates the arguments.
    Execute {
        name: String,
        arguments: Vec<Expr>,
    },
    /// With no name, `DEALLOCATE ALL`.
    Deallocate(Option<String>),
    Declare {
        name: String,
        binary: bool,
        scroll: bool,
        hold: bool,
        query: Box<Query>,
    },
    /// `MOVE` sets `skip`.
    Fetch {
        cursor: String,
        direction: Direction,
        skip: bool,
    },
    /// With no name, `CLOSE ALL`.
    Close(Option<String>),
    /// `COPY … TO STDOUT`. A table is given as the query that reads it, and the old syntax as options of the new:
    /// `CSV HEADER` gives `format csv` and `header`.
    CopyOut {
        query: Box<Query>,
        options: Vec<StatementOption>,
    },
    Write(Box<Write>),
    /// `ANALYZE` or `VACUUM`.
    Maintain {
        is_vacuum: bool,
        tables: Vec<Vec<Name>>,
    },
    Unlisten,
    Backup {
        takes_last_known: bool,
    },
    Restore,
    /// `SUBMIT PLAN`, with its JSON.
    Submit(String),
    /// `ALTER CLUSTER DROP NODE`, with its address.
    DropNode(String),
    Storage {
        name: String,
        action: super::StorageAction,
    },
    Drill(DrillStatement),
    /// Valid SQL that Wimble does not run, named by its first words, such as `UPDATE`.
    Unsupported(String),
}

/// The rows that a `FETCH` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// With no count, all that are left.
    Forward(Option<u64>),
    Backward(Option<u64>),
    /// One row, counting from the first as 1 or from the last as -1.
    Absolute(i64),
    Relative(i64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatementOption {
    pub name: String,
    /// Empty if the option stands alone. Only a list in parentheses gives several.
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingScope {
    Session,
    /// `SET LOCAL`.
    Transaction,
    /// Drill's `ALTER SESSION`.
    AlterSession,
    AlterSystem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discard {
    All,
    Plans,
    Sequences,
    Temporary,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transaction {
    Begin(TransactionModes),
    /// `START TRANSACTION`, which differs from `BEGIN` only in its command tag.
    Start(TransactionModes),
    Commit {
        chain: bool,
    },
    Rollback {
        chain: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    /// `SET TRANSACTION`.
    SetModes(TransactionModes),
    /// `SET SESSION CHARACTERISTICS AS TRANSACTION`.
    SetDefaultModes(TransactionModes),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TransactionModes {
    /// In lower case, such as `repeatable read`.
    pub isolation: Option<&'static str>,
    pub read_only: Option<bool>,
    pub deferrable: Option<bool>,
}

#[derive(Clone, Debug)]
pub enum DrillStatement {
    Use(Vec<Name>),
    /// Also `SHOW DATABASES`.
    ShowSchemas {
        like: Option<String>,
    },
    /// `schema` is empty for the current one.
    ShowTables {
        schema: Vec<Name>,
        like: Option<String>,
    },
    ShowFiles {
        path: Vec<Name>,
    },
    /// The query to describe. For a table it is `SELECT * FROM table LIMIT 0`.
    Describe(Box<Query>),
    /// `logical` is `WITHOUT IMPLEMENTATION`.
    ExplainPlan {
        logical: bool,
        query: Box<Query>,
    },
    /// `DESCRIBE SCHEMA FOR TABLE`.
    DescribeDeclared(Vec<Name>),
    RefreshMetadata(Vec<Name>),
    /// Every form of `ANALYZE TABLE` that collects.
    Analyze(Vec<Name>),
    DropStatistics(Vec<Name>),
}
