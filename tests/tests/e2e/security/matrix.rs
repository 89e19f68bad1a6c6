//! Every role against every action, through each interface.

use reqwest::Method;
use serde_json::{Value, json};
use tokio_postgres::Client;

use super::{Guarded, check};

const ROLES: [&str; 6] = ["admin", "boss", "owner", "writer", "reader", "stranger"];

const SETUP: &str = "
    ALTER USER boss SUPERUSER; CREATE ROLE analysts; GRANT analysts TO reader; CREATE ROLE spare
    CREATE SCHEMA shop AUTHORIZATION owner; GRANT USAGE ON SCHEMA shop TO PUBLIC; GRANT SELECT ON orders TO owner, analysts
    SET ROLE owner; CREATE TABLE shop.t (n int); CREATE VIEW shop.v AS SELECT n FROM orders
    GRANT SELECT ON shop.t TO analysts; GRANT INSERT, TRUNCATE ON shop.t TO writer; GRANT SELECT ON shop.v TO writer; RESET ROLE";

/// For each of `ROLES`, `y` if it may. `{pid}` is a session of `reader`'s. Each is rolled back unless it starts with `!`.
#[rustfmt::skip]
const ACTIONS: &[(&str, &str)] = &[
    ("yyyyyy", "SELECT count(*) FROM sys.options"),
    ("yyy-y-", "SELECT * FROM orders"),
    ("yyy-y-", "SELECT * FROM dfs.data.`orders.csv`"),
    ("yy----", "SELECT * FROM salaries"),
    ("yy----", "SELECT * FROM dfs.data.`sal*`"),
    ("yy----", "EXPLAIN SELECT * FROM salaries"),
    ("yyy-y-", "SELECT * FROM shop.t"),
    ("yyyy--", "SELECT * FROM shop.v"),
    ("yyyy--", "INSERT INTO shop.t VALUES (1)"),
    ("yyyy--", "TRUNCATE shop.t"),
    ("yyy---", "DROP TABLE shop.t"),
    ("yyy---", "ALTER TABLE shop.t RENAME TO u"),
    ("yyy---", "COMMENT ON VIEW shop.v IS 'x'"),
    ("yyy---", "CREATE TABLE shop.u (n int)"),
    ("yyy---", "GRANT SELECT ON shop.t TO stranger"),
    ("yyy---", "CREATE FUNCTION shop.f() RETURNS int LANGUAGE sql RETURN 1"),
    ("yyyyyy", "CREATE TEMP TABLE u (n int)"),
    ("yy----", "CREATE TABLE public.u (n int)"),
    ("yy----", "CREATE TABLE dfs.tmp.u (n int)"),
    ("yy----", "CREATE SCHEMA other"),
    ("yy----", "SET exec.udf.timeout_millis = 0"),
    ("yy----", "CREATE SCHEMA (n int) FOR TABLE orders"),
    ("yy----", "GRANT SELECT ON orders TO stranger"),
    ("yy----", "GRANT SELECT ON PLUGIN dfs TO stranger"),
    ("yy----", "CREATE USER other"),
    ("yy----", "ALTER ROLE spare SUPERUSER"),
    ("yy----", "DROP ROLE spare"),
    ("yy----", "GRANT analysts TO stranger"),
    ("yy--y-", "SET ROLE analysts"),
    ("yy----", "SET SESSION AUTHORIZATION spare"),
    ("yy----", "!ALTER SYSTEM RESET jit"),
    ("yy--y-", "SELECT pg_cancel_backend({pid})"),
    ("yy----", "SELECT * FROM pg_authid"),
    ("yy----", "SELECT * FROM sys.storage"),
    ("yy----", r#"CREATE STORAGE lake CONFIG '{"type": "file", "connection": "file:///"}'"#),
    ("yy----", "DROP STORAGE IF EXISTS lake"),
];

#[derive(Clone, Copy, Debug)]
enum Interface {
    Simple,
    Extended,
    Password,
    Cookie,
}

struct User<'a> {
    guarded: &'a Guarded,
    name: &'a str,
    client: Client,
    cookie: String,
}

impl User<'_> {
    /// Gives the SQLSTATE if it fails.
    async fn run(&self, interface: Interface, action: &str) -> Option<String> {
        let (sql, script) = match action.strip_prefix('!') {
            Some(sql) => (sql, sql.to_owned()),
            None => (action, format!("BEGIN; {action}; ROLLBACK")),
        };
        let request = self.guarded.request(Method::POST, "/query.json").json(&json!({"query": script}));
        let request = match interface {
            Interface::Password => request.basic_auth(self.name, Some(format!("{}-secret", self.name))),
            Interface::Cookie => request.header("cookie", &self.cookie),
            _ => {
                if sql == action {
                    self.client.batch_execute("BEGIN").await.unwrap();
                }
                let outcome = match interface {
                    Interface::Simple => self.client.batch_execute(sql).await,
                    _ => self.client.execute(sql, &[]).await.map(drop),
                };
                self.client.batch_execute("ROLLBACK").await.unwrap();
                return outcome.err().map(|error| error.code().unwrap().code().into());
            }
        };
        let reply: Value = request.send().await.unwrap().json().await.unwrap();
        (reply["queryState"] != "COMPLETED").then(|| reply["sqlState"].as_str().unwrap_or("none").into())
    }
}

#[tokio::test]
async fn one_set_of_rules_holds_on_every_interface() {
    let guarded = Guarded::with_users(&ROLES[1..]).await;
    check(&guarded.connect("admin").await, SETUP).await;
    let watched = guarded.connect("reader").await;
    let pid = wimble_tests::answer(&watched, "SELECT pg_backend_pid()").await;
    let mut wrong = Vec::new();
    for (place, name) in ROLES.into_iter().enumerate() {
        let user =
            User { guarded: &guarded, name, client: guarded.connect(name).await, cookie: guarded.cookie(name).await };
        for interface in [Interface::Simple, Interface::Extended, Interface::Password, Interface::Cookie] {
            for (allowed, action) in ACTIONS {
                let failure = user.run(interface, &action.replace("{pid}", &pid)).await;
                if failure.as_deref() != (&allowed[place..=place] == "-").then_some("42501") {
                    wrong.push(format!("{name}, {interface:?}, {action}: {failure:?}"));
                }
            }
        }
        let is_admin = place < 2;
        for (method, path) in [(Method::GET, "/storage.json"), (Method::DELETE, "/option/jit")] {
            let response = guarded.request(method, path).header("cookie", &user.cookie).send().await.unwrap();
            assert_eq!(response.status(), if is_admin { 200 } else { 403 }, "{name}, {path}");
        }
        let own_id = r#"SELECT "queryId" FROM sys.profiles WHERE pid = pg_backend_pid()"#;
        let query_id = wimble_tests::answer(&guarded.connect("reader").await, own_id).await;
        let profile =
            guarded.request(Method::GET, &format!("/profiles/{query_id}.json")).header("cookie", &user.cookie);
        assert_eq!(profile.send().await.unwrap().status(), if is_admin || name == "reader" { 200 } else { 404 });
        let sees = if ["admin", "boss", "reader"].contains(&name) {
            "SELECT pg_backend_pid()"
        } else {
            "<insufficient privilege>"
        };
        check(&user.client, &format!("SELECT query FROM pg_stat_activity WHERE pid = {pid} => {sees}")).await;
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(guarded.audit_log().contains("permission denied for table salaries"));
}
