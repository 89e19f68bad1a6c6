//! PostgreSQL. Values travel in its binary forms, which are Wimble's own.

use std::error::Error;
use std::pin::pin;
use std::time::Duration;

use bytes::BytesMut;
use datafusion_sql::unparser::dialect::{Dialect, PostgreSqlDialect};
use futures::TryStreamExt;
use tokio::sync::OnceCell;
use tokio::task::AbortHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{self, FromSql, IsNull, ToSql, to_sql_checked};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;
use wimble_sql::{Datum, Env, Field, Result, SqlError, Type, Value, bail, error, io};

use super::Driver;
use super::address::{Address, Tls};
use super::idle::Idle;
use super::statement::Statement;
use super::table::{Column, Description, Index};
use crate::databases::feed::Outlet;
use crate::databases::{self, connect_in_time};
use crate::postgres_tls;
use crate::runtime;

/// After so long a silence, the system starts to check that the server's host is still there.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(60);

const SCHEMAS: &str = "SELECT nspname::text, nspname ~ '^pg_' OR nspname = 'information_schema'
    FROM pg_catalog.pg_namespace WHERE has_schema_privilege(oid, 'USAGE')";
const TABLES: &str = "SELECT relname::text
    FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE nspname = $1 AND relkind IN ('r', 'p', 'v', 'm', 'f')";
/// A table that was never analyzed is taken to have a row for each 100 bytes.
const SIZE: &str = "SELECT CASE WHEN reltuples > 0 THEN reltuples::int8
        WHEN relkind IN ('r', 'm') THEN pg_relation_size(oid) / 100 END, getdatabaseencoding() = 'UTF8'
    FROM pg_catalog.pg_class WHERE oid = $1::regclass";
const COLUMNS: &str = "SELECT a.attname::text, NOT attnotnull, collisdeterministic IS NOT FALSE, n_distinct, null_frac
    FROM pg_catalog.pg_attribute a LEFT JOIN pg_catalog.pg_collation c ON c.oid = attcollation
    LEFT JOIN pg_catalog.pg_stats s ON (schemaname, tablename, s.attname) = ($2, $3, a.attname)
    WHERE attrelid = $1::regclass AND attnum > 0";

pub struct Postgres {
    config: Config,
    mode: Tls,
    roots_file: Option<String>,
    tls: OnceCell<MakeRustlsConnect>,
    idle: Idle<Connection>,
}

/// If it is dropped in the middle of a query, the server is told to stop.
struct Connection {
    client: Client,
    task: AbortHandle,
    tls: MakeRustlsConnect,
    is_busy: bool,
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.is_busy {
            let (token, tls) = (self.client.cancel_token(), self.tls.clone());
            runtime().spawn(connect_in_time(async move { token.cancel_query(tls).await.map_err(failure) }));
            self.task.abort();
        }
    }
}

fn failure(problem: tokio_postgres::Error) -> SqlError {
    match problem.as_db_error() {
        Some(report) => error!(IO_ERROR, "{}", report.message())
            .detail(format!("The database's SQLSTATE is {}.", report.code().code())),
        None => databases::failure(problem),
    }
}

impl Postgres {
    pub fn new(mut address: Address) -> Result<Self, String> {
        use Tls::*;
        let modes = [("disable", Never), ("allow", IfOffered), ("prefer", IfOffered), ("require", Always)];
        let modes = [&modes[..], &[("verify-ca", Verified), ("verify-full", Verified)]].concat();
        let unnamed = if address.flag("ssl")? == Some(true) { Verified } else { IfOffered };
        let (mode, mut config) = (address.choose("sslmode", &modes)?.unwrap_or(unnamed), Config::new());
        config.host(&address.host).port(address.port.unwrap_or(5432)).keepalives_idle(KEEPALIVE_IDLE);
        config.user(address.user.take().ok_or("it has no \"username\"")?);
        config.application_name(address.take("ApplicationName").unwrap_or("wimble".into()));
        config.ssl_mode(match mode {
            Never => SslMode::Disable,
            IfOffered => SslMode::Prefer,
            Always | Verified => SslMode::Require,
        });
        address.password.take().map(|password| config.password(password));
        address.database.take().map(|database| config.dbname(database));
        let path = address.take("currentSchema").map(|path| path.replace('\\', "\\\\").replace(' ', "\\ "));
        let options = address.take("options").into_iter().chain(path.map(|path| format!("-c search_path={path}")));
        options.reduce(|first, second| format!("{first} {second}")).map(|options| config.options(options));
        let roots_file = address.take("sslrootcert");
        address.finish(&["defaultRowFetchSize", "prepareThreshold", "readOnly", "stringtype", "tcpKeepAlive"])?;
        Ok(Self { config, mode, roots_file, tls: OnceCell::new(), idle: Idle::default() })
    }

    async fn connection(&self) -> Result<Connection> {
        let connect = async {
            while let Some(mut kept) = self.idle.take() {
                kept.is_busy = true;
                if kept.client.check_connection().await.is_ok() {
                    return Ok(kept);
                }
            }
            let roots_file = self.roots_file.as_deref().filter(|_| self.mode != Tls::Never);
            let make_tls = async || postgres_tls::connector(self.mode == Tls::Verified, roots_file);
            let tls = self.tls.get_or_try_init(make_tls).await?.clone();
            let (client, traffic) = self.config.connect(tls.clone()).await.map_err(failure)?;
            Ok(Connection { client, task: tokio::spawn(traffic).abort_handle(), tls, is_busy: true })
        };
        connect_in_time(connect).await
    }

    fn release(&self, mut connection: Connection) {
        connection.is_busy = false;
        self.idle.keep(connection);
    }

    async fn ask(&self, query: &str, arguments: &[&str]) -> Result<Vec<Row>> {
        let connection = self.connection().await?;
        let arguments = arguments.iter().map(|text| (*text, types::Type::TEXT));
        let rows = connection.client.query_typed_raw(query, arguments).await.map_err(failure)?;
        let rows = rows.try_collect().await.map_err(failure)?;
        self.release(connection);
        Ok(rows)
    }
}

fn get<'a, T: FromSql<'a>>(row: &'a Row, column: usize) -> Result<T> {
    row.try_get(column).map_err(failure)
}

impl Driver for Postgres {
    const DIALECT: &dyn Dialect = &PostgreSqlDialect {};
    const QUOTE: char = '"';

    fn placeholder(number: usize, _: &Type) -> String {
        format!("${number}")
    }

    fn takes(_: &Type, value: &Value) -> bool {
        !matches!(value, Value::Text(text) if text.contains('\0'))
    }

    async fn schemas(&self) -> Result<Vec<(String, bool)>> {
        self.ask(SCHEMAS, &[]).await?.iter().map(|row| Ok((get(row, 0)?, get(row, 1)?))).collect()
    }

    async fn default_schema(&self) -> Result<Option<String>> {
        self.ask("SELECT current_schema()::text", &[]).await?.first().map_or(Ok(None), |row| get(row, 0))
    }

    async fn tables(&self, schema: &str) -> Result<Vec<String>> {
        self.ask(TABLES, &[schema]).await?.iter().map(|row| get(row, 0)).collect()
    }

    async fn describe(&self, schema: &str, table: &str) -> Result<Description> {
        let name = Self::qualified(schema, table);
        let size = self.ask(SIZE, &[&name]).await?.pop().ok_or_else(changed)?;
        let (rows, is_utf8) = (get::<Option<i64>>(&size, 0)?.map(|rows| rows as usize), get(&size, 1)?);
        let facts = self.ask(COLUMNS, &[&name, schema, table]).await?;
        let facts: foldhash::HashMap<&str, &Row> =
            facts.iter().map(|row| Ok((get(row, 0)?, row))).collect::<Result<_>>()?;
        // The server describes a column of a domain by the type below it.
        let connection = self.connection().await?;
        let all = connection.client.prepare(&format!("SELECT * FROM {name}")).await.map_err(failure)?;
        self.release(connection);

        let mut columns = Vec::new();
        for described in all.columns() {
            let facts = facts.get(described.name()).ok_or_else(changed)?;
            let mut column = column(described, get(facts, 1)?, is_utf8, get(facts, 2)?);
            // A negative count is a share of the rows.
            let distinct = |count: f32| f64::from(count.max(-count * rows.unwrap_or_default() as f32));
            column.statistics.distinct = get::<Option<f32>>(facts, 3)?.map(distinct).filter(|&count| count > 0.0);
            column.statistics.null_fraction = get::<Option<f32>>(facts, 4)?.unwrap_or_default().into();
            columns.push(column);
        }
        Ok(Description { columns, rows })
    }

    async fn run(&self, statement: Statement, outlet: &mut Outlet) -> Result<()> {
        let env = Env::default();
        let encode = |(ty, value): &(Type, Value)| {
            let mut bytes = Vec::new();
            io::write_binary(ty, value.datum(), &env, &mut bytes)?;
            Ok((Binary(bytes), types::Type::from_oid(ty.oid()).expect("a type that compares is built in")))
        };
        let parameters = statement.parameters.iter().map(encode).collect::<Result<Vec<_>>>()?;
        let connection = self.connection().await?;
        let mut rows = pin!(connection.client.query_typed_raw(&statement.text, parameters).await.map_err(failure)?);
        let mut is_first = true;
        while let Some(received) = rows.try_next().await.map_err(failure)? {
            add_row(&received, std::mem::take(&mut is_first), outlet)?;
            if outlet.is_full() {
                outlet.flush().await?;
            }
        }
        self.release(connection);
        Ok(())
    }
}

fn changed() -> SqlError {
    error!(SERIALIZATION_FAILURE, "the table's definition changed while it was being read")
}

fn add_row(received: &Row, checks_types: bool, outlet: &mut Outlet) -> Result<()> {
    let mut row = outlet.row();
    for (index, ty) in row.types.iter().enumerate() {
        let is_as_described = || {
            let sent = received.columns().get(index).and_then(|column| Type::from_oid(column.type_().oid()));
            sent.is_some_and(|sent| sent.oid() == ty.oid() || sent.is_string() && ty.is_string())
        };
        if checks_types && !is_as_described() {
            return Err(changed());
        }
        let value = match (get::<Option<Binary<&[u8]>>>(received, index)?, ty) {
            (None, _) => Datum::Null,
            (Some(Binary(bytes)), Type::Text | Type::Varchar(_) | Type::Char(_)) => match str::from_utf8(bytes) {
                Ok(text) => Datum::Text(text),
                Err(_) => bail!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\""),
            },
            (Some(Binary(bytes)), _) => io::parse_binary(ty, bytes, row.arena)?,
        };
        row.push(value);
    }
    Ok(())
}

fn column(described: &tokio_postgres::Column, is_nullable: bool, is_utf8: bool, is_deterministic: bool) -> Column {
    use Type::*;
    let (name, oid) = (Postgres::quoted(described.name()), described.type_().oid());
    let own = Type::from_oid(oid).filter(|ty| !matches!(ty.leaf(), Reg(_) | Unknown | InternalChar));
    let with_modifier = |ty: &Type| {
        let sized = Type::format(oid, Some(described.type_modifier())).and_then(|it| Type::from_name(&it).ok());
        sized.filter(|sized| sized.oid() == oid).unwrap_or_else(|| ty.clone())
    };
    // A cast to text may differ from the type's own output, and `IS NULL` looks into a composite.
    let as_text = || format!("CASE WHEN num_nulls({name}) = 0 THEN concat({name}) END");
    let (ty, read) = own.as_ref().map_or_else(|| (Text, as_text()), |ty| (with_modifier(ty), name.clone()));
    let column = Column::new(Field::new(described.name(), ty.clone()), read, is_nullable);
    match ty {
        Text | Varchar(_) | Char(_) if is_utf8 => Column {
            compared: Some(format!("({} COLLATE pg_catalog.\"C\")", column.read)),
            index: if is_deterministic { Index::Decides } else { Index::Narrows { is_unicode: true } },
            sorts: true,
            ..column
        },
        _ if ty.is_number() || ty.is_datetime() || matches!(ty, Bool | Bytea | Uuid) => column.compared_as_read(),
        _ => column,
    }
}

/// A value of any type, in its binary form.
#[derive(Debug)]
struct Binary<B>(B);

impl<'a> FromSql<'a> for Binary<&'a [u8]> {
    fn from_sql(_: &types::Type, bytes: &'a [u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        Ok(Self(bytes))
    }

    fn accepts(_: &types::Type) -> bool {
        true
    }
}

impl ToSql for Binary<Vec<u8>> {
    fn to_sql(&self, _: &types::Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &types::Type) -> bool {
        true
    }

    to_sql_checked!();
}
