//! Functions that users create. `tests/sql/user_functions` has those in SQL, with PostgreSQL's answers.

mod hive;
mod wasm;

use expect_test::expect;
use tokio_postgres::Client;
use wimble_tests::{TestServer, answer};

/// Checks lines of `query => answer`, where a semicolon stands for a new row.
async fn check(client: &Client, cases: &str) {
    let mut failures = Vec::new();
    for (sql, expected) in cases.trim().lines().map(|case| case.rsplit_once("=>").unwrap()) {
        let given = answer(client, sql).await.replace('\n', ";");
        failures.extend((given != expected.trim()).then(|| format!("{}=> {given}", sql.trim_start())));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// So it costs the same, down to the code that is generated.
#[tokio::test]
async fn a_function_in_sql_has_the_plan_of_its_body_written_out() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    let definitions = "
        CREATE FUNCTION gross(net numeric, rate numeric DEFAULT 0.20) RETURNS numeric STRICT RETURN net * (1 + rate);
        CREATE FUNCTION is_bulk(n bigint) RETURNS bool LANGUAGE sql AS 'SELECT $1 BETWEEN 2 AND 50'";
    client.batch_execute(definitions).await.unwrap();
    let query =
        |value, test| format!("SELECT sum({value}) FROM orders JOIN products p ON p.id = product_id WHERE {test}");
    let called = query("gross(price * quantity)", "is_bulk(quantity)");
    let written = query("price * quantity * (1 + 0.20)", "quantity BETWEEN 2 AND 50");
    let explain = async |options, query: &str| answer(&client, &format!("EXPLAIN ({options}) {query}")).await;
    expect![[r#"
        Output sum
          Aggregate sum = sum((price * quantity::numeric(19,0)) * 1.20)  (rows=1)
            Join Inner on id::bigint = product_id as keys0  (rows=3)
              Scan products [id, price] with id in keys0  (rows=4)
              Scan orders [product_id, quantity] where quantity >= 2 AND quantity <= 50  (rows=3)"#]]
    .assert_eq(&explain("COSTS OFF", &called).await);
    assert_eq!(explain("CODE", &called).await, explain("CODE", &written).await);
}

#[tokio::test]
async fn functions_are_listed() {
    let server = TestServer::on_samples();
    let listing = server.psql(&[
        "CREATE FUNCTION area(w float8, h float8 DEFAULT 1) RETURNS float8 RETURN w * h",
        "\\df",
        "\\sf area",
        "SELECT name, signature, returnType, source FROM sys.functions WHERE source <> 'built-in'",
    ]);
    expect![[r#"
        CREATE FUNCTION
                                             List of functions
         Schema | Name | Result data type |               Argument data types                | Type
        --------+------+------------------+--------------------------------------------------+------
         public | area | double precision | w double precision, h double precision DEFAULT 1 | func
        (1 row)

        CREATE OR REPLACE FUNCTION public.area(w double precision, h double precision DEFAULT 1)
         RETURNS double precision
         LANGUAGE sql
        BEGIN ATOMIC
         SELECT w * h;
        END
         name |                    signature                     |    returnType    | source
        ------+--------------------------------------------------+------------------+--------
         area | w double precision, h double precision DEFAULT 1 | double precision | sql
        (1 row)

    "#]]
    .assert_eq(&listing);
}

#[tokio::test]
async fn a_chain_of_functions_cannot_grow_without_bound() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    let link = |n| {
        format!(
            "CREATE FUNCTION f{n}(int) RETURNS int LANGUAGE sql AS 'SELECT f{0}($1) + f{0}($1){1:1000}';",
            n + 1,
            ""
        )
    };
    let chain: String = (0..60).map(link).collect();
    let script = format!("SET check_function_bodies = off; {chain} CREATE FUNCTION f60(int) RETURNS int RETURN $1");
    client.batch_execute(&script).await.unwrap();
    check(&client, "SELECT f55(1) => 32\nSELECT f0(1) => 54001: statement repeats more than 1000000 operands").await;
}

#[tokio::test]
async fn a_function_has_an_owner_and_its_callers_rights() {
    let server = TestServer::on_samples();
    let cases = r#"
        CREATE ROLE ann; CREATE SCHEMA hers AUTHORIZATION ann; CREATE SCHEMA closed; CREATE TABLE secrets AS SELECT 7 n =>
        CREATE FUNCTION peek() RETURNS int RETURN (SELECT n FROM secrets); CREATE FUNCTION closed.one() RETURNS int RETURN 1 =>
        SET ROLE ann =>
        SELECT peek() => 42501: permission denied for table secrets
        SELECT closed.one() => 42501: permission denied for schema closed
        CREATE FUNCTION closed.two() RETURNS int RETURN 2 => 42501: permission denied for schema closed
        DROP FUNCTION peek => 42501: must be owner of function peek
        CREATE FUNCTION hers.f() RETURNS int LANGUAGE wasm AS 'f.wasm' => 42501: permission denied to add a function that runs code
        CREATE FUNCTION hers.f AS 'a.B' => 42501: permission denied to add a function that runs code
        CREATE FUNCTION hers.f() RETURNS int RETURN 3; SELECT hers.f() => 3
        SELECT proname, proowner = 'ann'::regrole FROM pg_proc WHERE prolang = 14 ORDER BY 1 => f|t;peek|f
        DROP FUNCTION hers.f; RESET ROLE; DROP SCHEMA hers; DROP ROLE ann =>"#;
    check(&server.connect().await, cases).await;
}
