//! MySQL and MariaDB, by prepared statements.

use datafusion_sql::unparser::dialect::{Dialect, MySqlDialect};
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, DriverError, Error, Opts, OptsBuilder, SslOpts};
use wimble_sql::{Result, SqlError, Type, Value, error};

use super::Driver;
use super::address::{Address, Tls};
use super::idle::Idle;
use super::mysql_types::{self, Listed, Readings, SORTED_BYTES_MAX};
use super::statement::Statement;
use super::table::Description;
use crate::databases::feed::Outlet;
use crate::databases::{self, choose_tls_provider, connect_in_time};
use crate::runtime;

const SYSTEM_SCHEMAS: [&str; 4] = ["information_schema", "mysql", "performance_schema", "sys"];
const KEEPALIVE_IDLE: std::time::Duration = std::time::Duration::from_secs(60);
/// How long the server waits for a statement whose client has stopped reading.
const WRITE_TIMEOUT_SECONDS: u32 = 3600;

const TABLES: &str = "SELECT table_name FROM information_schema.tables WHERE table_schema = ?";
const SIZE: &str = "SELECT table_rows FROM information_schema.tables WHERE table_schema = ? AND table_name = ?";
const COLUMNS: &str = "SELECT column_name, data_type, column_type, character_set_name, character_maximum_length,
        numeric_precision, numeric_scale, is_nullable = 'YES'
    FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position";

const OPTIONS_OF_JAVA: [&str; 11] = [
    "allowPublicKeyRetrieval",
    "autoReconnect",
    "cachePrepStmts",
    "characterEncoding",
    "defaultFetchSize",
    "rewriteBatchedStatements",
    "serverTimezone",
    "useCursorFetch",
    "useLegacyDatetimeCode",
    "useServerPrepStmts",
    "useUnicode",
];

pub struct Mysql {
    options: Opts,
    mode: Tls,
    readings: Readings,
    idle: Idle<Conn>,
}

/// Has the server end a connection that is dropped in the middle of a query. The client would read all that is left.
struct Busy(Option<(Opts, u32)>);

impl Drop for Busy {
    fn drop(&mut self) {
        let Some((options, id)) = self.0.take() else { return };
        let kill = async move { Conn::new(options).await?.query_drop(format!("KILL CONNECTION {id}")).await };
        runtime().spawn(connect_in_time(async { kill.await.map_err(failure) }));
    }
}

fn failure(problem: Error) -> SqlError {
    match problem {
        Error::Server(it) => error!(IO_ERROR, "{}", it.message).detail(format!("The database's code is {}.", it.code)),
        other => databases::failure(other),
    }
}

impl Mysql {
    pub fn new(mut address: Address) -> Result<Self, String> {
        use Tls::*;
        let modes = [("DISABLED", Never), ("PREFERRED", IfOffered), ("REQUIRED", Always)];
        let mariadb_modes = [("disable", Never), ("trust", Always), ("verify-ca", Verified), ("verify-full", Verified)];
        let modes = [&modes[..], &[("VERIFY_CA", Verified), ("VERIFY_IDENTITY", Verified)], &mariadb_modes].concat();
        let flags = (address.flag("useSSL")?, address.flag("requireSSL")?, address.flag("verifyServerCertificate")?);
        let mode = address.choose("sslMode", &modes)?.unwrap_or(match flags {
            (Some(false), ..) => Never,
            (.., Some(true)) => Verified,
            (Some(true), ..) | (_, Some(true), _) => Always,
            _ => IfOffered,
        });
        let roots = Vec::from_iter(address.take("serverSslCert").map(|path| std::path::PathBuf::from(path).into()));
        let is_checked = mode == Verified || !roots.is_empty();
        let tls = SslOpts::default().with_disable_built_in_roots(!roots.is_empty()).with_root_certs(roots);
        let tls = tls.with_danger_accept_invalid_certs(!is_checked).with_danger_skip_domain_validation(!is_checked);

        let zero_dates = [("exception", false), ("convertToNull", true), ("CONVERT_TO_NULL", true)];
        let readings = Readings {
            tiny_is_bool: address.flag("tinyInt1isBit")?.unwrap_or(true),
            zero_date_is_null: address.choose("zeroDateTimeBehavior", &zero_dates)?.unwrap_or(false),
        };
        let session = format!(
            "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', sql_select_limit = DEFAULT, sql_auto_is_null = 0, \
             autocommit = 1, max_sort_length = {}, net_write_timeout = {WRITE_TIMEOUT_SECONDS}",
            SORTED_BYTES_MAX + size_of::<u32>()
        );
        let options = OptsBuilder::default()
            .ip_or_hostname(&address.host)
            .tcp_port(address.port.unwrap_or(3306))
            .prefer_socket(false)
            .tcp_keepalive(Some(KEEPALIVE_IDLE))
            .user(address.user.take())
            .pass(address.password.take())
            .db_name(address.database.take())
            .ssl_opts((mode != Never).then_some(tls))
            .init(vec![session]);
        address.finish(&OPTIONS_OF_JAVA)?;
        Ok(Self { options: options.into(), mode, readings, idle: Idle::default() })
    }

    async fn connection(&self) -> Result<(Conn, Busy)> {
        let connect = async {
            while let Some(mut kept) = self.idle.take() {
                if kept.ping().await.is_ok() {
                    return Ok(kept);
                }
            }
            choose_tls_provider();
            match Conn::new(self.options.clone()).await {
                Err(Error::Driver(DriverError::NoClientSslFlagFromServer)) if self.mode == Tls::IfOffered => {
                    Conn::new(OptsBuilder::from_opts(self.options.clone()).ssl_opts(None)).await.map_err(failure)
                }
                outcome => outcome.map_err(failure),
            }
        };
        let connection = connect_in_time(connect).await?;
        let busy = Busy(Some((connection.opts().clone(), connection.id())));
        Ok((connection, busy))
    }

    /// After an error of the connection, its id might by now be another's, on a server that has restarted.
    fn release<T>(&self, connection: Conn, mut busy: Busy, outcome: Result<T, Error>) -> Result<T> {
        busy.0 = None;
        outcome.inspect(|_| self.idle.keep(connection)).map_err(failure)
    }

    async fn ask<T: FromRow + Send + 'static>(&self, query: &str, arguments: &[&str]) -> Result<Vec<T>> {
        let (mut connection, busy) = self.connection().await?;
        let outcome = connection.exec::<mysql_async::Row, _, _>(query, arguments.to_vec()).await;
        let rows = self.release(connection, busy, outcome)?;
        rows.into_iter().map(|row| T::from_row_opt(row).map_err(databases::failure)).collect()
    }
}

impl Driver for Mysql {
    const DIALECT: &dyn Dialect = &MySqlDialect {};
    const QUOTE: char = '`';

    fn placeholder(_: usize, ty: &Type) -> String {
        match ty {
            // It is sent as text, which MySQL would compare as a double.
            Type::Decimal { scale, .. } => format!("CAST(? AS DECIMAL(65, {scale}))"),
            _ => "?".into(),
        }
    }

    fn takes(ty: &Type, value: &Value) -> bool {
        mysql_types::parameter(ty, value).is_some()
    }

    async fn schemas(&self) -> Result<Vec<(String, bool)>> {
        let names: Vec<String> = self.ask("SELECT schema_name FROM information_schema.schemata", &[]).await?;
        Ok(names.into_iter().map(|name| (name.clone(), SYSTEM_SCHEMAS.contains(&&*name))).collect())
    }

    async fn default_schema(&self) -> Result<Option<String>> {
        Ok(self.options.db_name().map(String::from))
    }

    async fn tables(&self, schema: &str) -> Result<Vec<String>> {
        self.ask(TABLES, &[schema]).await
    }

    async fn describe(&self, schema: &str, table: &str) -> Result<Description> {
        let rows: Vec<Option<usize>> = self.ask(SIZE, &[schema, table]).await?;
        let listed: Vec<Listed> = self.ask(COLUMNS, &[schema, table]).await?;
        let columns = listed.into_iter().map(|listed| mysql_types::column(listed, self.readings)).collect();
        Ok(Description { columns, rows: rows.first().copied().flatten() })
    }

    async fn run(&self, statement: Statement, outlet: &mut Outlet) -> Result<()> {
        let parameters = statement.parameters.iter().map(|(ty, value)| mysql_types::parameter(ty, value));
        let parameters: Vec<_> = parameters.collect::<Option<_>>().expect("only values that it takes are sent");
        let (mut connection, busy) = self.connection().await?;
        let read = async {
            let prepared = connection.prep(&*statement.text).await?;
            let mut rows = connection.exec_iter(&prepared, parameters).await?;
            while let Some(row) = rows.next().await? {
                let mut added = mysql_types::add_row(&row, outlet.row());
                if added.is_ok() && outlet.is_full() {
                    added = outlet.flush().await;
                }
                if added.is_err() {
                    return Ok(added);
                }
            }
            connection.close(prepared).await.map(Ok)
        };
        match read.await {
            Ok(Err(own)) => Err(own),
            outcome => self.release(connection, busy, outcome.map(drop)),
        }
    }
}
