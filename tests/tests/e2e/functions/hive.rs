//! Hive's functions. `scripts/test-functions` gets Hive's jars and runs the tests that need them.

use std::env;
use std::process::Command;

use wimble::Config;
use wimble_tests::{TestServer, repository_path};

use super::check;

fn with_hive(dir: &std::path::Path) -> TestServer {
    let hive_classpath = Some(env::var_os("HIVE_JARS").unwrap().into());
    TestServer::with_config(Config { dir: Some(dir.into()), hive_classpath, ..Config::default() })
}

#[tokio::test]
async fn hive_is_off_until_it_is_set_up() {
    let server = TestServer::on_samples();
    check(&server.connect().await, "CREATE FUNCTION f AS 'a.B' => 55000: Hive functions are not set up on this node")
        .await;
}

#[tokio::test]
#[ignore = "needs Java and Hive's jars"]
async fn hives_own_functions_run_unchanged() {
    let server = with_hive(&repository_path("samples"));
    let cases = r#"
        CREATE FUNCTION conv AS '@UDFConv' =>
        SELECT conv('ff', 16, 2), conv(NULL, 16, 2) => 11111111|NULL
        SELECT count(*) FROM generate_series(1, 20000) n WHERE conv(n::text, 10, 16) = upper(to_hex(n)) => 20000
        CREATE FUNCTION hive_nvl AS '@generic.GenericUDFNvl' =>
        SELECT hive_nvl(country, 'é?') FROM customers WHERE id > 3 ORDER BY id => Spain;é?
        SELECT hive_nvl(NULL, true), hive_nvl(-1::int2, 1::int2), hive_nvl(1e18::int8, 0), hive_nvl(1.5::float4, NULL), hive_nvl(12.25, 0) => t|-1|1000000000000000000|1.5|12.25
        SELECT hive_nvl(date '2024-02-29', NULL), hive_nvl(timestamp '2024-03-31 02:30:00.25', NULL), hive_nvl('\x00ff'::bytea, NULL) => 2024-02-29|2024-03-31 02:30:00.25|\x00ff
        SELECT hive_nvl(ARRAY[id, NULL], ARRAY[id]), pg_typeof(hive_nvl(tags, tags)) FROM orders WHERE id = 101 => {101,NULL}|text[]
        SELECT hive_nvl(now(), now()) => 0A000: an argument of type timestamp with time zone to a Hive function is not supported
        SELECT hive_nvl(1) => 38000: org.apache.hadoop.hive.ql.exec.UDFArgumentLengthException: The operator 'NVL'  accepts 2 arguments.
        CREATE FUNCTION mask_first_n AS '@generic.GenericUDFMaskFirstN' =>
        SELECT mask_first_n(name, 3) FROM customers WHERE id = 5 => Xxxah Haddad
        CREATE FUNCTION str_to_map AS '@generic.GenericUDFStringToMap' =>
        SELECT str_to_map('a:1,b:2') ->> 'b' => 2
        CREATE FUNCTION f AS 'java.lang.String' => 38000: java.lang.IllegalArgumentException: java.lang.String extends neither UDF nor GenericUDF"#;
    check(&server.connect().await, &cases.replace('@', "org.apache.hadoop.hive.ql.udf.")).await;
}

#[tokio::test]
#[ignore = "needs Java and Hive's jars"]
async fn a_users_jar_runs_and_fails_only_its_own_query() {
    let folder = tempfile::tempdir().unwrap();
    let run = |program, args: &[&str]| {
        assert!(Command::new(program).args(args).current_dir(&folder).status().unwrap().success())
    };
    let (source, jars) = (repository_path("tests/tests/e2e/functions/Examples.java"), env::var("HIVE_JARS").unwrap());
    run("javac", &["-proc:none", "-d", "classes", "-cp", &format!("{jars}/*"), source.to_str().unwrap()]);
    run("jar", &["--create", "--file", "examples.jar", "-C", "classes", "."]);
    let server = with_hive(folder.path());
    let client = server.connect().await;
    for name in ["Describe", "Counter", "Misbehave"] {
        client
            .batch_execute(&format!("CREATE FUNCTION {name} AS 'Examples${name}' USING JAR 'examples.jar'"))
            .await
            .unwrap();
    }
    std::fs::remove_file(folder.path().join("examples.jar")).unwrap();
    let cases = "
        SELECT describe(v), describe(7, 2) FROM (VALUES ('a'), (NULL)) t(v) => <a>|3;nothing|3
        SELECT describe(7, n) FROM generate_series(0, 1) n => 38000: java.lang.ArithmeticException: / by zero
        SELECT counter() FROM generate_series(1, 3) => 1;2;3
        SELECT counter() FROM generate_series(1, 2) => 1;2
        SELECT misbehave(n) FROM generate_series(0, 1) n => 38000: the Java process has ended
        SET exec.udf.timeout_millis = 200; SELECT misbehave(n) FROM generate_series(2, 3) n => 53400: the function took more than 200ms for one batch
        SELECT misbehave(3) => 3";
    check(&client, cases).await;
}
