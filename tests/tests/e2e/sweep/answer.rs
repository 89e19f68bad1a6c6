//! All that a client can see of a statement's outcome.

use std::error::Error;

use tokio_postgres::types::{FromSql, Kind, Type};
use tokio_postgres::{Client, SimpleQueryMessage};

#[derive(Debug, PartialEq)]
pub struct Table {
    /// Names and type OIDs. They are read from the first row.
    columns: Vec<(String, u32)>,
    text: Vec<Vec<Option<String>>>,
    binary: Vec<Vec<Option<Binary>>>,
}

#[derive(Debug)]
pub struct Failure {
    pub state: String,
    pub message: String,
}

#[derive(Debug, PartialEq)]
struct Binary(Vec<u8>);

impl FromSql<'_> for Binary {
    fn from_sql(ty: &Type, raw: &[u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        // A NaN's sign and payload depend on the instructions that made it.
        let is_nan = match *ty {
            Type::FLOAT4 => f32::from_sql(ty, raw)?.is_nan(),
            Type::FLOAT8 => f64::from_sql(ty, raw)?.is_nan(),
            _ => false,
        };
        let mut bytes = if is_nan { Vec::new() } else { raw.to_vec() };
        if let Kind::Array(_) = ty.kind() {
            // This flag says only that the array may have a NULL.
            bytes[4..8].fill(0);
        }
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let report = error.as_db_error().unwrap_or_else(|| panic!("the connection failed: {error}"));
        Self { state: report.code().code().into(), message: report.message().into() }
    }
}

pub async fn ask(client: &Client, sql: &str) -> Result<Table, Failure> {
    let text = client.simple_query(sql).await?.into_iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|index| row.get(index).map(Into::into)).collect()),
        _ => None,
    });
    let rows = client.query_typed(sql, &[]).await?;
    let columns = rows.first().map_or(&[][..], |row| row.columns());
    Ok(Table {
        columns: columns.iter().map(|column| (column.name().into(), column.type_().oid())).collect(),
        text: text.collect(),
        binary: rows.iter().map(|row| (0..row.len()).map(|index| row.get(index)).collect()).collect(),
    })
}

/// The part of an outcome that tells it from another.
pub fn describe(outcome: &Result<Table, Failure>, other: &Result<Table, Failure>) -> String {
    let description = match (outcome, other) {
        (Err(Failure { state, message }), _) => format!("{state}: {message}"),
        (Ok(table), Ok(other)) if table.columns != other.columns => format!("{:?} {:?}", table.columns, table.text),
        (Ok(table), Ok(other)) if table.text == other.text => format!("{:?}", table.binary),
        (Ok(table), _) => format!("{:?}", table.text),
    };
    description.chars().take(200).collect()
}
