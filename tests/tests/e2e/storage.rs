//! Storage plugins that need no other server. `scripts/sources` tests those that do.

use std::fs;
use std::net::TcpListener;

use tempfile::TempDir;
use tokio_postgres::Client;
use wimble::{Config, Server};
use wimble_sql::Cancel;
use wimble_storage::files::Storage;
use wimble_storage::memory::Budget;
use wimble_storage::plugin::Request;
use wimble_tests::{TestServer, answer, connect};

const SECRET: &str = "hunter2-secret";

async fn check(client: &Client, cases: &[(&str, &str)]) {
    for (sql, expected) in cases {
        let found = answer(client, sql).await;
        let is_state = expected.len() == 6 && expected.ends_with(':');
        assert!(if is_state { found.starts_with(expected) } else { found == *expected }, "{sql}\ngives {found}");
    }
}

fn folder_with_files() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("out")).unwrap();
    fs::write(folder.path().join("people.csv"), "id,name\n1,Ada\n2,Bo\n").unwrap();
    fs::write(folder.path().join("codes.dat"), "a^b\nx,y^2\n").unwrap();
    folder
}

fn local(folder: &TempDir) -> String {
    format!(
        r#"{{"type": "file", "connection": "file://{}", "workspaces": {{"Out": {{"location": "/out", "writable": true}}}},
            "formats": {{"carets": {{"type": "text", "extensions": ["dat"], "fieldDelimiter": "^"}}}}}}"#,
        folder.path().display()
    )
}

fn bucket(endpoint: &str, secret: &str) -> String {
    format!(
        r#"{{"type": "file", "connection": "s3a://b",
            "config": {{"fs.s3a.endpoint": "http://{endpoint}", "fs.s3a.access.key": "me", "fs.s3a.secret.key": {secret}}}}}"#
    )
}

#[tokio::test]
async fn a_plugin_is_created_browsed_disabled_and_dropped() {
    let (folder, server) = (folder_with_files(), TestServer::on_samples());
    let create = format!("CREATE STORAGE Lake CONFIG '{}'", local(&folder));
    let cases = [
        (&*format!("BEGIN; {create}; ROLLBACK; SELECT * FROM lake.people"), "42P01:"),
        (&create, ""),
        (&create, "42710:"),
        ("CREATE SCHEMA lake", "42P06:"),
        ("SELECT name, type, enabled FROM sys.storage", "cp|file|t\ndfs|file|t\nlake|file|t"),
        ("SHOW DATABASES LIKE 'lake%'", "lake.default\nlake.out"),
        ("SHOW TABLES FROM lake", "lake.default|out\nlake.default|people"),
        ("SELECT name FROM lake.people WHERE id = 2", "Bo"),
        ("SELECT a, b FROM lake.`default`.`codes.dat`", "x,y|2"),
        ("SELECT * FROM lake.out.`../people.csv`", "42501:"),
        (
            "SELECT column_name FROM information_schema.columns WHERE table_schema = 'lake' AND table_name = 'people'",
            "id\nname",
        ),
        ("CREATE VIEW names AS SELECT name FROM lake.people; SELECT min(name) FROM names", "Ada"),
        ("USE lake; SELECT count(*) FROM people; RESET search_path", "t|Default schema changed to [lake]\n2"),
        ("ALTER STORAGE lake DISABLE; SHOW DATABASES LIKE 'lake%'", ""),
        ("SELECT * FROM names", "42P01:"),
        ("ALTER STORAGE lake ENABLE; SELECT count(*) FROM names", "2"),
        ("DROP STORAGE lake; DROP STORAGE IF EXISTS lake; SELECT count(*) FROM sys.storage", "2"),
        ("DROP STORAGE lake", "42704:"),
        ("ALTER STORAGE lake ENABLE", "42704:"),
    ];
    check(&server.connect().await, &cases).await;
}

#[tokio::test]
async fn bad_definitions_are_refused() {
    let cases = [
        ("CREATE STORAGE x CONFIG '{'", "22023:"),
        ("CREATE STORAGE x CONFIG '[1]'", "22023:"),
        (r#"CREATE STORAGE x CONFIG '{"type": "kafka"}'"#, "0A000:"),
        (r#"CREATE STORAGE x CONFIG '{"type": "file"}'"#, "22023:"),
        (r#"CREATE STORAGE x CONFIG '{"type": "file", "connection": "s3a://me:key@b"}'"#, "22023:"),
        (r#"CREATE STORAGE x CONFIG '{"type": "file", "connection": {"$env": "WIMBLE_NOT_SET"}}'"#, "22023:"),
        (r#"CREATE STORAGE x CONFIG '{"type": "file", "connection": "file:///", "password": "********"}'"#, "22023:"),
        (r#"CREATE STORAGE x CONFIG '{"type": "file", "connection": "file:///", "enable": false}'"#, "22023:"),
        (r#"CREATE STORAGE "a.b" CONFIG '{"type": "file", "connection": "file:///"}'"#, "42602:"),
        (r#"CREATE STORAGE sys CONFIG '{"type": "file", "connection": "file:///"}'"#, "42939:"),
        ("DROP STORAGE dfs", "0A000:"),
        ("ALTER STORAGE cp DISABLE", "0A000:"),
        ("SELECT count(*) FROM sys.storage", "2"),
    ];
    check(&TestServer::on_samples().connect().await, &cases).await;
}

#[tokio::test]
async fn only_an_admin_manages_plugins_and_grants_reach_them() {
    let (folder, server) = (folder_with_files(), TestServer::on_samples());
    let cases = [
        (&*format!("CREATE STORAGE lake CONFIG '{}'; CREATE ROLE ann", local(&folder)), ""),
        ("SET ROLE ann; DROP STORAGE lake", "42501:"),
        ("SET ROLE ann; SELECT * FROM sys.storage", "42501:"),
        ("SET ROLE ann; SELECT * FROM lake.people", "42501:"),
        ("GRANT SELECT ON PLUGIN lake TO ann; SET ROLE ann; SELECT count(*) FROM lake.people", "2"),
        ("CREATE TABLE lake.out.t AS SELECT 1", "42501:"),
    ];
    check(&server.connect().await, &cases).await;
}

#[tokio::test]
async fn dfs_takes_more_workspaces() {
    let (folder, server) = (folder_with_files(), TestServer::on_samples());
    let client = server.connect().await;
    let with = async |name: &str| {
        let workspace = format!(r#"{{"location": "{}"}}"#, folder.path().display());
        let sql = format!(
            "SELECT jsonb_set(config::jsonb, '{{workspaces,{name}}}', '{workspace}') FROM sys.storage WHERE name = 'dfs'"
        );
        format!("CREATE OR REPLACE STORAGE dfs CONFIG '{}'", answer(&client, &sql).await)
    };
    let cases = [
        (&*with("data").await, "0A000:"),
        (&*with("more").await, ""),
        ("SELECT count(*) FROM dfs.more.people", "2"),
        ("SHOW DATABASES LIKE 'dfs%'", "dfs.data\ndfs.tmp\ndfs.more"),
    ];
    check(&client, &cases).await;
}

#[tokio::test]
async fn a_writable_workspace_takes_whole_tables() {
    let (folder, server) = (folder_with_files(), TestServer::on_samples());
    let client = server.connect().await;
    let count_files = || fs::read_dir(folder.path().join("out")).unwrap().count();
    let cases = [
        (&*format!("CREATE STORAGE lake CONFIG '{}'", local(&folder)), ""),
        ("CREATE TABLE lake.t AS SELECT 1", "42501:"),
        ("DROP TABLE lake.people", "42501:"),
        ("CREATE TABLE lake.out.t AS SELECT 1 / (n - 200000) FROM generate_series(1, 200000) n", "22012:"),
        ("BEGIN; CREATE TABLE lake.out.t AS SELECT 1", "25001:"),
        ("ROLLBACK; CREATE VIEW lake.out.v AS SELECT 1", "0A000:"),
    ];
    check(&client, &cases).await;
    assert_eq!(count_files(), 0);
    let cases = [
        ("CREATE TABLE lake.out.t PARTITION BY (id) AS SELECT * FROM lake.people", ""),
        ("CREATE TABLE lake.out.t AS SELECT 1", "42P07:"),
        ("SELECT name, filename FROM lake.out.t ORDER BY id", "Ada|part-00000.parquet\nBo|part-00001.parquet"),
        ("INSERT INTO lake.out.t VALUES (3, 'Cy')", "42501:"),
        ("CREATE ROLE ann; GRANT USAGE ON SCHEMA lake.out TO ann; GRANT SELECT ON lake.out.t TO ann", ""),
        ("DROP TABLE lake.out.t", ""),
        ("CREATE TABLE lake.out.t AS SELECT 1", ""),
        ("SET ROLE ann; TABLE lake.out.t", "42501:"),
        ("DROP TABLE lake.out.t", ""),
    ];
    check(&client, &cases).await;
    assert_eq!(count_files(), 0);
}

#[tokio::test]
async fn secrets_are_masked_and_kept() {
    let (state, folder) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (server, client) = start(&state, Config::default()).await;
    let config = format!(
        r#"{{"type": "later", "enabled": false, "password": "{SECRET}", "url": "x://me:{SECRET};a=b@host/db?token={SECRET};c&a=b"}}"#
    );
    let shown = "SELECT config::jsonb ->> 'password', config::jsonb ->> 'url' FROM sys.storage WHERE name = 'x'";
    let cases = [
        (
            &*format!("SELECT 1; CREATE STORAGE x CONFIG '{config}'; SELECT query FROM pg_stat_activity"),
            "1\nSELECT 1; CREATE STORAGE x CONFIG '********'; SELECT query FROM pg_stat_activity",
        ),
        (shown, "********|x://me:********@host/db?token=********&a=b"),
    ];
    check(&client, &cases).await;
    let masked = answer(&client, "SELECT config FROM sys.storage WHERE name = 'x'").await;
    check(&client, &[(&format!("CREATE OR REPLACE STORAGE x CONFIG '{}'", masked.replace("host", "moved")), "")]).await;
    drop((client, server));
    let files = glob::glob(&format!("{}/**/*", state.path().display())).unwrap().flatten();
    let kept = format!("x://me:{SECRET};a=b@moved/db?token={SECRET};c&a=b");
    assert!(files.flat_map(fs::read).any(|bytes| String::from_utf8_lossy(&bytes).contains(&kept)));

    let (_server, client) = start(&state, Config::default()).await;
    let file = folder.path().join("secret");
    let unused = TcpListener::bind("127.0.0.1:0").unwrap();
    let create = format!(
        "CREATE STORAGE s3 CONFIG '{}'",
        bucket(&unused.local_addr().unwrap().to_string(), &format!(r#"{{"$file": {file:?}}}"#))
    );
    check(&client, &[(&create, "22023:"), (shown, "********|x://me:********@moved/db?token=********&a=b")]).await;
    fs::write(file, SECRET).unwrap();
    check(&client, &[(&create, ""), ("SELECT count(*) FROM sys.storage WHERE config LIKE '%$file%'", "1")]).await;
}

async fn start(state: &TempDir, config: Config) -> (Server, Client) {
    let (any_port, state_dir) = (Some("127.0.0.1:0".to_owned()), Some(state.path().into()));
    let server = Server::start(&Config { listen: any_port.clone(), http: any_port, state_dir, ..config }).unwrap();
    let client = connect(&format!("host=127.0.0.1 port={} user=tester", server.address().port())).await.unwrap();
    (server, client)
}

#[tokio::test]
async fn the_later_of_a_file_and_a_statement_wins() {
    let (state, first, second) = (TempDir::new().unwrap(), folder_with_files(), folder_with_files());
    let (json, toml) = (first.path().join("_plugins.json"), first.path().join("_wimble.toml"));
    let own = format!("[storage.own]\ntype = 'file'\nconnection = {:?}", first.path());
    fs::write(&toml, format!("storage-file = '_plugins.json'\n{own}")).unwrap();
    let runs = [
        (&first, "SELECT count(*) FROM lake.people, own.people o; ALTER STORAGE lake DISABLE; DROP STORAGE own", "4"),
        (&first, "SELECT name, enabled FROM sys.storage WHERE name > 'dfs'", "lake|f"),
        (&second, "SELECT name, enabled FROM sys.storage WHERE name > 'dfs'", "lake|t"),
    ];
    for (folder, sql, expected) in runs {
        fs::write(&json, format!(r#"{{"storage": {{"lake": {}}}}}"#, local(folder))).unwrap();
        let (_server, client) = start(&state, Config::read(&toml).unwrap()).await;
        check(&client, &[(sql, expected)]).await;
    }
}

#[tokio::test]
async fn a_silent_source_stalls_only_its_own_queries() {
    let (silent, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), TestServer::on_samples());
    let config = bucket(&silent.local_addr().unwrap().to_string(), &format!("{SECRET:?}"));
    let client = server.connect().await;
    // Were browsing to wait for the source, it would meet this timeout.
    let cases = [
        (&*format!("CREATE STORAGE s3 CONFIG '{config}'; SET statement_timeout = '25s'"), ""),
        ("SHOW DATABASES LIKE 's3%'", "s3.default"),
        ("SELECT count(*) FROM information_schema.tables WHERE table_schema IN ('s3', 'cp')", "4"),
        ("SET statement_timeout = '100ms'", ""),
        ("SELECT * FROM s3.t", "57014:"),
        ("RESET statement_timeout", ""),
    ];
    check(&client, &cases).await;
}

#[test]
#[ignore = "scripts/sources hdfs starts its server"]
fn hdfs_names_the_hosts_of_a_split() {
    let (storage, cancel) = (Storage::new(Budget::new(1 << 30), None), Cancel::default());
    let config = r#"{"type": "file", "connection": "hdfs://127.0.0.1:18020/wimble"}"#.parse().unwrap();
    let files =
        wimble_sources::connect("hdfs", &config, &storage).unwrap().schema("default", &cancel).unwrap().unwrap();
    for name in ["people", "out/blocks"] {
        let table = files.open(name, &Request::default()).unwrap().unwrap();
        assert_eq!(table.hosts(table.splits(&[]).unwrap()[0]), ["localhost"]);
    }
}
