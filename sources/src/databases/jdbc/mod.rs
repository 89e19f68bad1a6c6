//! PostgreSQL and MySQL, under Drill's `jdbc` configuration. Each is reached by its own protocol, with no Java.

mod address;
mod idle;
mod mysql;
mod mysql_types;
mod postgres;
mod statement;
mod table;

use std::sync::Arc;

use datafusion_sql::unparser::dialect::Dialect;
use serde::Deserialize;
use serde_json::Value as Json;
use wimble_sql::{Cancel, Result, SqlError, Type, Value};
use wimble_storage::files::Storage;
use wimble_storage::plugin::{Plugin, Request, Source};
use wimble_storage::remote::RemoteSource;

use self::address::Address;
use self::statement::Statement;
use self::table::{Description, Table};
use super::feed::Outlet;
use super::{Origin, find_name, refuse_options};
use crate::{Connector, DEFAULT_SCHEMA, invalid_config, parse_config};

/// What differs between databases.
trait Driver: Send + Sync + 'static {
    const DIALECT: &dyn Dialect;
    const QUOTE: char;

    /// What stands for the parameter of this number, counted from 1.
    fn placeholder(number: usize, ty: &Type) -> String;
    /// Whether the database has this value.
    fn takes(ty: &Type, value: &Value) -> bool;

    /// Each with whether it is the database's own, and so not listed.
    fn schemas(&self) -> impl Future<Output = Result<Vec<(String, bool)>>>;
    fn default_schema(&self) -> impl Future<Output = Result<Option<String>>>;
    fn tables(&self, schema: &str) -> impl Future<Output = Result<Vec<String>>>;
    fn describe(&self, schema: &str, table: &str) -> impl Future<Output = Result<Description>>;
    /// The result may have more columns than the outlet.
    fn run(&self, statement: Statement, outlet: &mut Outlet) -> impl Future<Output = Result<()>> + Send;

    fn quoted(name: &str) -> String {
        let quote = Self::QUOTE;
        format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
    }

    fn qualified(schema: &str, table: &str) -> String {
        format!("{}.{}", Self::quoted(schema), Self::quoted(table))
    }
}

#[derive(Deserialize)]
struct Config {
    url: String,
    username: Option<String>,
    password: Option<String>,
    writable: Option<bool>,
}

pub fn connect(name: &str, json: &Json, _: &Arc<Storage>) -> Result<Arc<dyn Connector>> {
    let Config { url, username, password, writable } = parse_config(name, json)?;
    if writable == Some(true) {
        return Err(SqlError::unsupported("writing to a jdbc storage").hint("Set \"writable\" to false."));
    }
    let (origin, invalid) = (Origin::new(name, json), |problem| invalid_config(name, problem));
    let address = || Address::parse(&url, username, password);
    Ok(match url.strip_prefix("jdbc:").and_then(|rest| rest.split(':').next()) {
        Some("postgresql") => Jdbc::of(origin, address().and_then(postgres::Postgres::new).map_err(invalid)?),
        Some("mysql" | "mariadb") => Jdbc::of(origin, address().and_then(mysql::Mysql::new).map_err(invalid)?),
        _ => {
            let hint = "The URL must start with jdbc:postgresql://, jdbc:mysql:// or jdbc:mariadb://.";
            return Err(SqlError::unsupported(format_args!("the database of storage \"{name}\"")).hint(hint));
        }
    })
}

struct Database<D> {
    origin: Origin,
    driver: D,
}

struct Jdbc<D>(Arc<Database<D>>);

impl<D: Driver> Jdbc<D> {
    fn of(origin: Origin, driver: D) -> Arc<dyn Connector> {
        Arc::new(Self(Arc::new(Database { origin, driver })))
    }
}

impl<D: Driver> Connector for Jdbc<D> {
    fn schemas(&self, cancel: &Cancel) -> Result<Vec<String>> {
        let schemas = self.0.origin.wait(self.0.driver.schemas(), cancel)?;
        Ok(schemas.into_iter().filter(|(_, is_own)| !is_own).map(|(name, _)| name).collect())
    }

    fn schema(&self, name: &str, cancel: &Cancel) -> Result<Option<Arc<dyn Plugin>>> {
        let Database { origin, driver } = &*self.0;
        let find = async {
            match find_name(driver.schemas().await?.into_iter().map(|(name, _)| name).collect(), name, false)? {
                None if name.is_empty() || name == DEFAULT_SCHEMA => driver.default_schema().await,
                found => Ok(found),
            }
        };
        let schema = |name| Arc::new(Schema { database: self.0.clone(), name, cancel: cancel.clone() }) as _;
        Ok(origin.wait(find, cancel)?.map(schema))
    }
}

struct Schema<D> {
    database: Arc<Database<D>>,
    name: String,
    cancel: Cancel,
}

impl<D: Driver> Plugin for Schema<D> {
    fn tables(&self) -> Result<Vec<String>> {
        let mut names = self.database.origin.wait(self.database.driver.tables(&self.name), &self.cancel)?;
        names.sort();
        Ok(names)
    }

    fn open(&self, name: &str, request: &Request) -> Result<Option<Arc<dyn Source>>> {
        let Database { origin, driver } = &*self.database;
        let open = async {
            let tables = driver.tables(&self.name).await?;
            let Some(name) = find_name(tables, name, request.exact_name)? else { return Ok(None) };
            refuse_options(&name, request)?;
            let description = driver.describe(&self.name, &name).await?;
            Ok(Some(RemoteSource::of(Table::new(&self.database, D::qualified(&self.name, &name), description))))
        };
        origin.wait(open, &request.cancel)
    }
}
