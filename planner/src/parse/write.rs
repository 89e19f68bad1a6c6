//! The statements that change tables, views and schemas, as plain data.

use serde::{Deserialize, Serialize};
use wimble_sql::Field;

use super::ast::{Expr, Query, SelectItem};
use super::{AccessChange, CreateFunction, DropFunctions, Name, RoleName, StatementOption};
use crate::catalog::ColumnDefinition;
use crate::function::Returns;

#[derive(Clone, Debug)]
pub enum Write {
    /// Also `SELECT … INTO`.
    CreateTable(CreateTable),
    CreateView(CreateView),
    CreateFunction(CreateFunction),
    DropFunctions(DropFunctions),
    CreateSchema {
        name: String,
        if_not_exists: bool,
        owner: Option<RoleName>,
    },
    Access(AccessChange),
    /// One that is not unique.
    CreateIndex {
        table: Vec<Name>,
        columns: Vec<Name>,
    },
    Insert(Insert),
    /// `COPY … FROM STDIN`. With no `columns`, all.
    CopyIn {
        table: Vec<Name>,
        columns: Vec<Name>,
        options: Vec<StatementOption>,
    },
    Truncate(Vec<Vec<Name>>),
    Drop {
        kind: ObjectKind,
        names: Vec<Vec<Name>>,
        if_exists: bool,
        cascade: bool,
    },
    Alter {
        kind: ObjectKind,
        name: Vec<Name>,
        if_exists: bool,
        alteration: Alteration,
    },
    /// A column's name follows its table's. With no `text`, it removes the comment.
    Comment {
        kind: ObjectKind,
        name: Vec<Name>,
        text: Option<String>,
    },
    /// Drill's `CREATE SCHEMA (…) FOR TABLE`.
    DeclareColumns {
        table: Vec<Name>,
        columns: Vec<Field>,
        or_replace: bool,
    },
    /// Drill's `DROP SCHEMA FOR TABLE`.
    UndeclareColumns {
        table: Vec<Name>,
        if_exists: bool,
    },
}

impl Write {
    /// Its first words, as PostgreSQL names the command.
    pub fn command(&self) -> String {
        match self {
            Self::CreateTable(CreateTable { content: Content::Query { .. }, .. }) => "CREATE TABLE AS".into(),
            Self::CreateTable(_) => "CREATE TABLE".into(),
            Self::CreateView(_) => "CREATE VIEW".into(),
            Self::CreateSchema { .. } | Self::DeclareColumns { .. } => "CREATE SCHEMA".into(),
            Self::Access(change) => change.command(),
            Self::CreateFunction(CreateFunction { returns: Returns::Aggregate(_), .. }) => "CREATE AGGREGATE".into(),
            Self::CreateFunction(_) => "CREATE FUNCTION".into(),
            Self::DropFunctions(DropFunctions { is_aggregate: true, .. }) => "DROP AGGREGATE".into(),
            Self::DropFunctions(_) => "DROP FUNCTION".into(),
            Self::CreateIndex { .. } => "CREATE INDEX".into(),
            Self::Insert(_) => "INSERT".into(),
            Self::CopyIn { .. } => "COPY FROM".into(),
            Self::Truncate(_) => "TRUNCATE TABLE".into(),
            Self::Drop { kind, .. } => format!("DROP {}", kind.name().to_uppercase()),
            Self::Alter { kind, .. } => format!("ALTER {}", kind.name().to_uppercase()),
            Self::Comment { .. } => "COMMENT".into(),
            Self::UndeclareColumns { .. } => "DROP SCHEMA".into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
    Schema,
    Column,
    Index,
}

impl ObjectKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::View => "view",
            Self::Schema => "schema",
            Self::Column => "column",
            Self::Index => "index",
        }
    }
}

#[derive(Clone, Debug)]
pub struct CreateTable {
    pub name: Vec<Name>,
    pub temporary: bool,
    pub if_not_exists: bool,
    pub on_commit: Option<OnCommit>,
    /// Drill's `PARTITION BY`.
    pub partition_by: Vec<Name>,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Columns(Vec<ColumnDefinition>),
    /// `names` replace those of the query's first columns.
    Query {
        names: Vec<String>,
        query: Box<Query>,
        with_data: bool,
    },
}

/// What each commit does to a temporary table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnCommit {
    PreserveRows,
    DeleteRows,
    Drop,
}

#[derive(Clone, Debug)]
pub struct CreateView {
    pub name: Vec<Name>,
    pub temporary: bool,
    pub or_replace: bool,
    /// Drill has this clause.
    pub if_not_exists: bool,
    pub names: Vec<String>,
    pub query: Box<Query>,
    /// The query as it was written.
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Insert {
    pub table: Vec<Name>,
    pub alias: Option<String>,
    /// With none, the table's first columns.
    pub columns: Vec<Name>,
    pub source: InsertSource,
    pub returning: Vec<SelectItem>,
}

#[derive(Clone, Debug)]
pub enum InsertSource {
    /// `None` is `DEFAULT`. `DEFAULT VALUES` is one row with no items.
    Values(Vec<Vec<Option<Expr>>>),
    Query(Box<Query>),
}

#[derive(Clone, Debug)]
pub enum Alteration {
    Rename(Name),
    RenameColumn { from: Name, to: String },
    SetSchema(Vec<Name>),
}
