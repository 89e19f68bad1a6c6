//! Runs sqllogictest files against any server that speaks PostgreSQL's protocol.

use std::fmt;
use std::path::Path;

use async_trait::async_trait;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, MakeConnection, Record, Runner};
use tokio_postgres::{Client, SimpleQueryMessage};

/// Where files run. `engine` is the name that `skipif` and `onlyif` test.
pub struct SltRun {
    pub engine: &'static str,
    pub dsn: String,
}

impl SltRun {
    /// Gives a report for each record that fails.
    pub async fn check(&self, file: &Path) -> Vec<String> {
        let records = match sqllogictest::parse_file(file) {
            Ok(records) => records,
            Err(error) => return vec![error.to_string()],
        };
        let mut runner = self.runner();
        let mut failures = Vec::new();
        for record in records.into_iter().take_while(|record| !matches!(record, Record::Halt { .. })) {
            failures.extend(runner.run_async(record).await.err().map(|error| error.display(false).to_string()));
        }
        failures
    }

    /// Rewrites the answers in the file that differ from the server's.
    pub async fn record(&self, file: &Path) {
        use sqllogictest::{default_column_validator, default_normalizer, default_validator};
        let mut runner = self.runner();
        runner
            .update_test_file(file, " ", default_validator, default_normalizer, default_column_validator)
            .await
            .unwrap();
    }

    fn runner(&self) -> Runner<Database, impl MakeConnection<Conn = Database>> {
        let (engine, dsn) = (self.engine, self.dsn.clone());
        Runner::new(move || {
            let dsn = dsn.clone();
            async move { Ok(Database { engine, client: crate::connect(&dsn).await.map_err(Failure)? }) }
        })
    }
}

struct Database {
    engine: &'static str,
    client: Client,
}

#[async_trait]
impl AsyncDB for Database {
    type Error = Failure;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Failure> {
        let messages = self.client.simple_query(sql).await.map_err(Failure)?;
        let (mut columns, mut count) = (None, 0);
        for message in &messages {
            match message {
                SimpleQueryMessage::RowDescription(description) => columns = Some(description.len()),
                SimpleQueryMessage::CommandComplete(rows) => count = *rows,
                _ => {}
            }
        }
        let Some(columns) = columns else { return Ok(DBOutput::StatementComplete(count)) };
        let shown = |value: &str| if value.is_empty() { "(empty)".to_owned() } else { value.replace('\n', "\\n") };
        let rows = crate::text_rows(&messages).into_iter().map(|row| row.into_iter().map(shown).collect()).collect();
        Ok(DBOutput::Rows { types: vec![DefaultColumnType::Any; columns], rows })
    }

    async fn shutdown(&mut self) {}

    fn engine_name(&self) -> &str {
        self.engine
    }

    fn error_sql_state(failure: &Failure) -> Option<String> {
        failure.0.code().map(|state| state.code().to_owned())
    }
}

#[derive(Debug)]
struct Failure(tokio_postgres::Error);

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&crate::error_text(&self.0))
    }
}

impl std::error::Error for Failure {}
