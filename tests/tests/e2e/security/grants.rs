//! What roles may do. The owner takes each role in turn, so these need no logins.

use wimble::{Config, Server};
use wimble_tests::{TestServer, connect};

use super::{check, files};

async fn on_files(script: &str) {
    let dir = files();
    let server = TestServer::start(dir.path());
    let client = server.connect().await;
    check(&client, "CREATE USER alice; CREATE USER bob; CREATE ROLE analysts").await;
    check(&client, script).await;
}

#[tokio::test]
async fn no_way_of_naming_files_gets_around_a_grant() {
    on_files(
        r#"
        SELECT n FROM salaries => 2
        GRANT SELECT ON orders, "logs/2024" TO alice
        SET ROLE alice
        SELECT n FROM orders => 1
        SELECT n FROM dfs.data."/orders.csv" => 1
        SELECT n FROM "logs/2024/*.csv" => 4
        SELECT n FROM salaries => 42501: permission denied for table salaries
        SELECT n FROM "salaries.csv" => 42501
        SELECT n FROM dfs.`SALARIES` => 42501
        SELECT n FROM "logs/2024/../../salaries.csv" => 42501
        SELECT n FROM "logs/2024/*/../../../sal*" => 42501
        SELECT n FROM "*.csv" => 42501
        SELECT n FROM "{orders,salaries}.csv" => 42501
        SELECT n FROM "/" => 42501
        SELECT n FROM logs => 42501
        SELECT n FROM "logs/202[34]" => 42501
        SELECT * FROM table("salaries.csv"(type => 'text')) => 42501
        SELECT (SELECT n FROM salaries) FROM orders => 42501
        COPY salaries TO STDOUT => 42501
        EXPLAIN SELECT * FROM salaries => 42501
        DESCRIBE salaries => 42501
        ANALYZE salaries => 42501
        CREATE TEMP TABLE t AS SELECT * FROM salaries => 42501
        CREATE TEMP VIEW v AS SELECT * FROM salaries => 42501
        SELECT maxdir('dfs.data', 'logs') => 42501
        SELECT * FROM cp."employee.json" => 42501: permission denied for schema cp
        SELECT * FROM "../x.csv" => 42501
        SELECT * FROM nothing => 42P01
        "#,
    )
    .await;
}

#[tokio::test]
async fn the_catalog_shows_only_what_a_role_may_use() {
    on_files(
        "
        CREATE SCHEMA hr; CREATE VIEW hr.pay AS SELECT 1; CREATE VIEW hidden AS SELECT 'x' AS y
        GRANT SELECT ON orders, hr.pay TO alice
        SELECT relacl FROM pg_class WHERE oid = 'orders'::regclass => {tester=arwdDxtm/tester,alice=r/tester}
        SET ROLE alice
        SELECT nspname FROM pg_namespace ORDER BY 1 => information_schema,pg_catalog,public,sys
        SHOW TABLES => dfs.data|orders
        SELECT DISTINCT table_name FROM information_schema.columns WHERE table_schema IN ('public', 'hr') => orders
        SELECT table_name, privilege_type FROM information_schema.table_privileges => orders|SELECT
        SELECT count(*), pg_get_viewdef('hidden'), pg_relation_size('salaries') FROM pg_views => 0|NULL|NULL
        SELECT has_table_privilege('orders', 'select'), has_table_privilege('salaries', 'select') => t|f
        SELECT has_table_privilege('bob', 'orders', 'select'), has_schema_privilege('hr', 'usage') => f|f
        SELECT has_table_privilege('orders', 'select with grant option') => f
        SELECT * FROM hr.pay => 42501: permission denied for schema hr
        SELECT * FROM pg_authid => 42501
        SET dialect = drill
        SELECT FILE_NAME FROM INFORMATION_SCHEMA.`FILES` => orders.csv
        ",
    )
    .await;
}

#[tokio::test]
async fn grants_on_schemas_and_plugins_cover_what_is_in_them() {
    on_files(
        "
        GRANT SELECT ON PLUGIN dfs TO analysts; GRANT analysts TO alice
        GRANT SELECT ON ALL TABLES IN SCHEMA public TO bob; REVOKE ALL ON salaries FROM bob
        CREATE TABLE dfs.tmp.later AS SELECT 5 AS n; CREATE TABLE later AS SELECT 6 AS n
        SET ROLE alice; SELECT n FROM salaries UNION ALL SELECT n FROM dfs.tmp.later ORDER BY 1 => 2,5
        INSERT INTO later VALUES (1) => 42501
        SET ROLE bob; SELECT sum(n) FROM logs => 7
        SELECT n FROM salaries => 42501
        SELECT n FROM later => 42501
        RESET ROLE; ALTER ROLE alice NOINHERIT; SET SESSION AUTHORIZATION alice
        SELECT n FROM salaries => 42501
        SELECT pg_has_role('analysts', 'member'), pg_has_role('analysts', 'usage') => t|f
        SELECT pg_has_role('pg_read_all_stats', 'usage') => f
        SET ROLE analysts; SELECT n, current_user, session_user FROM salaries => 2|analysts|alice
        RESET ALL; SELECT current_user, current_setting('is_superuser') => analysts|off
        SET ROLE bob => 42501
        SELECT set_config('role', 'tester', false) => 42501
        SET ROLE nobody => 22023
        DISCARD ALL
        BEGIN; SET LOCAL ROLE bob; SELECT current_user; COMMIT; SELECT current_user => bob,tester
        GRANT alice TO analysts => 0LP01
        GRANT USAGE ON orders TO bob => 0LP01
        GRANT SELECT ON orders TO bob WITH GRANT OPTION => 0A000
        GRANT SELECT (n) ON orders TO bob => 0A000
        GRANT SELECT ON PLUGIN nothing TO bob => 42704
        ",
    )
    .await;
}

#[tokio::test]
async fn creators_own_their_objects_and_views_read_as_their_owners() {
    on_files(
        "
        CREATE SCHEMA AUTHORIZATION alice; GRANT SELECT ON salaries TO alice
        SET ROLE alice
        CREATE TABLE public.t (n int) => 42501: permission denied for schema public
        CREATE SCHEMA more => 42501
        CREATE TABLE t AS SELECT 1 AS n; CREATE VIEW total AS SELECT sum(n) FROM salaries
        SELECT schemaname, tableowner FROM pg_tables WHERE tablename = 't' => alice|alice
        GRANT USAGE ON SCHEMA alice TO bob; GRANT SELECT ON total TO bob; GRANT INSERT ON t TO bob
        GRANT SELECT ON SCHEMA alice TO bob => 42501
        GRANT SELECT ON salaries TO bob => 42501
        ALTER VIEW total OWNER TO tester => 42501
        SET ROLE bob
        SELECT * FROM alice.total => 2
        INSERT INTO alice.t VALUES (2)
        SELECT * FROM alice.t => 42501
        TRUNCATE alice.t => 42501
        DROP TABLE alice.t => 42501: must be owner of table t
        ALTER TABLE alice.t RENAME TO u => 42501
        COMMENT ON TABLE alice.t IS 'x' => 42501
        CREATE OR REPLACE VIEW alice.total AS SELECT 1 => 42501
        GRANT SELECT ON alice.t TO bob => 42501
        DROP SCHEMA alice CASCADE => 42501
        CREATE TEMP TABLE own AS SELECT 7; SELECT * FROM own => 7
        RESET ROLE; REVOKE SELECT ON salaries FROM alice; SET ROLE bob
        SELECT * FROM alice.total => 42501: permission denied for table salaries
        RESET ROLE
        DROP ROLE alice => 2BP01
        DROP SCHEMA alice CASCADE; DROP ROLE alice, bob; DROP ROLE IF EXISTS alice
        SELECT rolname FROM pg_roles ORDER BY 1 => analysts,tester
        ",
    )
    .await;
}

#[tokio::test]
async fn the_state_folder_is_closed_even_within_a_granted_workspace() {
    let dir = files();
    let any_port = Some("127.0.0.1:0".to_owned());
    let (served, state_dir) = (Some(dir.path().into()), Some(dir.path().join("state")));
    let config = Config { dir: served, state_dir, listen: any_port.clone(), http: any_port, ..Config::default() };
    let open =
        async |server: &Server| connect(&format!("host=127.0.0.1 port={} user=me", server.address().port())).await;
    let server = Server::start(&config).unwrap();
    check(&open(&server).await.unwrap(), "CREATE USER alice; GRANT SELECT ON SCHEMA public TO alice").await;
    drop(server);

    let server = Server::start(&config).unwrap();
    std::os::unix::fs::symlink("state/catalog.log", dir.path().join("link.csv")).unwrap();
    let script = r#"
        SET ROLE alice; SELECT n FROM salaries => 2
        SELECT * FROM table("state/catalog.log"(type => 'text')) => 42501
        SELECT * FROM link => 42501
        SHOW FILES FROM state
        "#;
    check(&open(&server).await.unwrap(), script).await;
}

#[tokio::test]
async fn a_link_leads_only_to_what_was_granted() {
    let dir = files();
    for (link, target) in [("latest", "logs/2024"), ("logs/2023/b.csv", "../../salaries.csv")] {
        std::os::unix::fs::symlink(target, dir.path().join(link)).unwrap();
    }
    let server = TestServer::start(dir.path());
    let script = r#"
        CREATE USER alice; GRANT SELECT ON latest, "logs/2023" TO alice; SET ROLE alice
        SELECT n FROM latest => 4
        SELECT n FROM "logs/2023" => 42501
        RESET ROLE; GRANT SELECT ON salaries TO alice; SET ROLE alice; SELECT sum(n) FROM "logs/2023" => 5
        "#;
    check(&server.connect().await, script).await;
}

#[tokio::test]
async fn a_plugins_grants_go_with_it() {
    let other = files();
    let create = format!(
        r#"CREATE STORAGE lake CONFIG '{{"type": "file", "connection": "file://{}"}}'"#,
        other.path().display()
    );
    on_files(&format!(
        "
        {create}; GRANT USAGE ON PLUGIN lake TO PUBLIC; GRANT SELECT ON lake.orders TO alice
        SET ROLE alice; SELECT n FROM lake.orders => 1
        SELECT n FROM lake.salaries => 42501
        SELECT table_name FROM information_schema.tables WHERE table_schema = 'lake' => orders
        RESET ROLE; DROP STORAGE lake; {create}; GRANT USAGE ON SCHEMA lake TO alice; SET ROLE alice
        SELECT n FROM lake.orders => 42501: permission denied for table
        SET ROLE bob; SELECT n FROM lake.orders => 42501: permission denied for schema
        "
    ))
    .await;
}

#[test]
fn psql_lists_roles_and_grants() {
    let dir = files();
    let commands =
        ["CREATE ROLE analysts; CREATE USER alice SUPERUSER IN ROLE analysts", "GRANT SELECT ON orders TO analysts"];
    let printed = TestServer::start(dir.path()).psql(&[&commands[..], &["\\du", "\\dp orders"]].concat());
    for expected in ["Superuser", "Cannot login", "analysts=r/tester"] {
        assert!(printed.contains(expected), "{printed}");
    }
}

#[tokio::test]
async fn a_grant_is_revoked_while_its_file_is_away() {
    let dir = files();
    let server = TestServer::start(dir.path());
    let (client, path, away) = (server.connect().await, dir.path().join("orders.csv"), dir.path().join(".orders"));
    check(&client, "CREATE USER alice").await;
    for object in ["orders", "ALL TABLES IN SCHEMA public"] {
        check(&client, "GRANT SELECT ON orders TO alice").await;
        std::fs::rename(&path, &away).unwrap();
        check(&client, &format!("REVOKE SELECT ON {object} FROM alice")).await;
        std::fs::rename(&away, &path).unwrap();
        check(&client, "SET ROLE alice\nTABLE orders => 42501\nRESET ROLE").await;
    }
}

#[tokio::test]
async fn a_role_adds_nothing_to_what_others_read() {
    on_files(
        r#"CREATE TABLE dfs.tmp."sales/2024" AS SELECT 1 n; GRANT USAGE, CREATE ON SCHEMA dfs.tmp TO alice; GRANT CREATE ON DATABASE files TO alice
        SET ROLE alice
        CREATE TABLE dfs.tmp."sales/forged" AS SELECT 2 n => 42501
        CREATE SCHEMA "s3.logs" => 42501"#,
    )
    .await
}
