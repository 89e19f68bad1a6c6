//! Functions in WebAssembly. `scripts/test-functions` builds the example and runs the test that needs it.

use std::{env, fs};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio_postgres::{Client, NoTls};
use wimble_tests::{TestServer, answer, wait_for, wait_until_all_is_freed};

use super::check;

const MODULE: &str = include_str!("module.wat");

async fn create(client: &Client, head: &str, export: &str) {
    client.batch_execute(&format!("CREATE {head} LANGUAGE wasm AS $m${MODULE}$m$, '{export}'")).await.unwrap();
}

#[tokio::test]
async fn values_come_back_as_they_went() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    #[rustfmt::skip]
    let values = [
        ("bool", "n % 3 = 0"), ("int2", "-n"), ("int8", "n * 1e15"), ("float4", "n / 7.0"), ("float8", "n / 7.0"),
        ("numeric", "n / 7.0"), ("text", "repeat('é', n % 40)"), ("bytea", "repeat('\\000', n % 9)"),
        ("date", "date '2000-01-01' - n"), ("timestamptz", "to_timestamp(n * 1.5)"), ("jsonb", "to_jsonb(ARRAY[n])"),
        ("int4[]", "array_fill(nullif(n % 3, 1), ARRAY[n % 11])"), ("text[]", "ARRAY[n::text, NULL, '']"),
    ];
    for (ty, value) in values {
        create(&client, &format!("FUNCTION echo({ty}) RETURNS {ty}"), "echo").await;
        for mode in ["interpreted", "compiled"] {
            let rows = format!("SELECT CASE WHEN n % 5 > 0 THEN ({value})::{ty} END v FROM generate_series(1, 5000) n");
            let sql = format!(
                "SET execution_mode = {mode}; SELECT count(*), count(echo(v)) FROM ({rows}) WHERE echo(v) IS NOT DISTINCT FROM v"
            );
            assert_eq!(answer(&client, &sql).await, "5000|4000", "{ty}");
        }
    }
    let large = "SELECT sum(length(echo(repeat('x', 10000 + n % 2)))) FROM generate_series(1, 2000) n => 20001000";
    client.batch_execute("SET exec.udf.memory_bytes = 8000000").await.unwrap();
    check(&client, large).await;
}

#[tokio::test]
async fn code_gets_whole_batches_of_the_rows_that_reach_it() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    create(&client, "FUNCTION batch_rows(int) RETURNS int", "batch_rows").await;
    create(&client, "FUNCTION divide(int) RETURNS int STRICT", "divide").await;
    let cases = "
        CREATE VIEW t AS SELECT n FROM generate_series(0, 2047) n =>
        SELECT min(batch_rows(n)), min(batch_rows(batch_rows(n) + n)) FROM t => 2048|2048
        SELECT count(*) FROM t WHERE batch_rows(n) = 100 AND n < 100 => 100
        SELECT min(CASE WHEN n < 7 THEN batch_rows(n) END), min(batch_rows(n)) FILTER (WHERE n < 9) FROM t => 7|9
        SELECT count(*) FROM t JOIN (VALUES (2048), (1)) v(m) ON batch_rows(n) = m => 2048
        SELECT sum(batch_rows(n)) OVER () FROM t LIMIT 1 => 4194304
        SELECT n FROM t ORDER BY abs(batch_rows(n) - n) LIMIT 1 => 2047
        SELECT divide(5), divide(NULL), sum(divide(nullif(n, 0))), sum(100 / nullif(n, 0)) FROM t => 20|NULL|482|482
        SELECT count(*) FROM t WHERE n = 0 OR divide(n) > 20 => 5
        SELECT sum(coalesce(nullif(n = 0, false)::int, divide(n))) FROM t => 483
        SELECT sum(CASE WHEN n = 0 OR random() > 2 THEN 1 ELSE divide(n) END) FROM t => 483
        SELECT count(*) FROM t a JOIN t b ON a.n = b.n AND a.n > 0 AND divide(a.n + b.n) > 9 => 5
        SELECT sum(divide(n)) FROM t => 38000: wasm trap: integer divide by zero";
    check(&client, cases).await;
    assert!(answer(&client, "EXPLAIN SELECT divide(n) FROM t").await.contains("= divide(generate_series)"));
}

#[tokio::test]
async fn an_aggregate_agrees_with_the_built_in_one() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    create(&client, "AGGREGATE total(int8) RETURNS int8 STRICT", "total").await;
    let mut random = StdRng::seed_from_u64(9);
    for _ in 0..3 {
        let (rows, groups) = (random.random_range(1..40_000), 1 << random.random_range(0..10));
        let from =
            |rows| format!("(SELECT nullif(n % 1000, 7) v, n, n % {groups} g FROM generate_series(1, {rows}) n)");
        for shape in [
            format!("SELECT F(v) FROM {}", from(rows)),
            format!(
                "SELECT g, F(v), F(DISTINCT v), F(v ORDER BY n) FILTER (WHERE v < 9) FROM {} GROUP BY ROLLUP (g) ORDER BY g",
                from(rows)
            ),
            format!(
                "SELECT F(v) OVER (ORDER BY n), F(v) OVER (ORDER BY n ROWS 1500 PRECEDING) FROM {} ORDER BY n",
                from(rows / 20)
            ),
        ] {
            let [own, built_in] = ["total(", "sum("].map(|name| shape.replace("F(", name));
            assert_eq!(answer(&client, &own).await, answer(&client, &built_in).await, "{own}");
        }
    }
    let cases = "
        SELECT total(id) FROM orders LIMIT 1 => 621
        SELECT total(id), total(NULL) FROM orders WHERE id < 0 => NULL|NULL
        DROP FUNCTION total => 42809: \"total\" is an aggregate function
        DROP AGGREGATE total(bigint) =>";
    check(&client, cases).await;
    wait_until_all_is_freed(&client).await;
}

#[tokio::test]
async fn a_faulty_function_fails_only_its_own_query() {
    let server = TestServer::on_samples();
    let (client, other) = (server.connect().await, server.connect().await);
    for name in ["spin", "dive", "hoard", "stray", "short", "refuse", "echo"] {
        create(&client, &format!("FUNCTION {name}(int8) RETURNS int2"), name).await;
    }
    create(&client, "FUNCTION as_text(bytea) RETURNS text", "echo").await;
    let cases = r#"
        SELECT dive(id) FROM orders => 38000: wasm trap: call stack exhausted
        SELECT hoard(id) FROM orders => 53200: the function needs more than 268435456 bytes of memory
        SELECT stray(id) FROM orders => 39000: the function gave an address outside its memory
        SELECT short(id) FROM orders => 39000: the function's reply is malformed
        SELECT refuse(id) FROM orders => 38000: no
        SELECT echo(id * 1000) FROM orders => 22003: smallint out of range
        SELECT as_text('\xff') => 22021: invalid byte sequence for encoding "UTF8": 0xff
        SET exec.udf.timeout_millis = 100; SELECT spin(id) FROM orders => 53400: the function took more than 100ms for one batch
        SET exec.udf.timeout_millis = 100; SELECT spin(1) => 53400: the function took more than 100ms for one batch
        SET exec.udf.timeout_millis = 0 => t|exec.udf.timeout_millis updated."#;
    check(&client, cases).await;

    let (spun, ()) = tokio::join!(answer(&client, "SELECT spin(n) FROM generate_series(1, 100000) n"), async {
        wait_for(&other, "SELECT query_current > 0 FROM sys.memory", "t").await;
        check(&other, "SELECT sum(echo(id)) FROM orders => 621").await;
        client.cancel_token().cancel_query(NoTls).await.unwrap();
    });
    assert_eq!(spun, "57014: canceling statement due to user request");
    check(&client, "SELECT sum(echo(id)) FROM orders => 621").await;
    wait_until_all_is_freed(&client).await;
}

#[tokio::test]
async fn a_module_is_checked_when_it_is_added() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("large.wasm"), [&b"\0asm"[..], &vec![0; 9 << 20]].concat()).unwrap();
    fs::write(folder.path().join("notes.txt"), "(secret").unwrap();
    let server = TestServer::start(folder.path());
    let cases = r#"
        @ '(module (import "wasi" "open" (func)))' => 42P13: invalid WebAssembly module: it imports wasi.open
        @ '(module (memory (export "memory") 1))' => 42P13: invalid WebAssembly module: it does not export "wimble_v1_input" as a function (i32) -> i32
        @ '\x0061736d01000000' => 42P13: invalid WebAssembly module: it does not export "memory" as a memory
        @ 'AGFzbQEAAAA=' => 42P13: invalid WebAssembly module: it does not export "memory" as a memory
        @ '(module (memory 60000))' => 53200: the function needs more than 268435456 bytes of memory
        @ '(module (table 1000000000 funcref))' => 53200: the function needs more than 268435456 bytes of memory
        SET exec.udf.timeout_millis = 50; @ '(module (func $f (loop (br 0))) (start $f))' => 53400: the function took more than 50ms for one batch
        @ 'large.wasm' => 54000: the module is larger than the limit of 8 MB
        @ 'notes.txt' => 42P13: invalid module: it does not start as one does
        @ 'missing.wasm' => 58P01: there is no file "missing.wasm"
        SELECT f() => 42883: function f() does not exist"#;
    check(&server.connect().await, &cases.replace('@', "CREATE FUNCTION f() RETURNS int LANGUAGE wasm AS")).await;
}

#[tokio::test]
#[ignore = "needs the example, built for wasm32"]
async fn the_example_works() {
    let (server, module) = (TestServer::on_samples(), env::var("EXAMPLE_WASM").unwrap());
    let cases = "
        CREATE FUNCTION edit_distance(text, text) RETURNS int LANGUAGE wasm AS '@' =>
        CREATE FUNCTION slug(text) RETURNS text LANGUAGE wasm AS '@' =>
        CREATE AGGREGATE geomean(float8) RETURNS float8 LANGUAGE wasm AS '@' =>
        SELECT edit_distance('kitten', 'sitting'), edit_distance('', 'été'), edit_distance(NULL, 'a') => 3|3|NULL
        SELECT slug(name), slug(country) FROM customers WHERE id > 3 ORDER BY id => diaz-elena|spain;farah-haddad|NULL
        SELECT abs(geomean(n) - exp(avg(ln(n)))) < 1e-6, geomean(NULL) FROM generate_series(1, 30000) n => t|NULL
        SELECT geomean(-2) => 38000: -2 has no logarithm";
    check(&server.connect().await, &cases.replace('@', &module)).await;
}
