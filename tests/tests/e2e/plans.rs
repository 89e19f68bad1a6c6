//! Plans as JSON: edited, submitted and checked. The random statements also run by way of theirs.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio_postgres::Client;
use wimble_tests::{TestCluster, TestServer, answer, repository_path};

const QUERY: &str = "SELECT name, id * 10 AS tens FROM customers WHERE id > 3 ORDER BY id LIMIT 5";

async fn explain(client: &Client, options: &str, query: &str) -> String {
    answer(client, &format!("EXPLAIN (FORMAT JSON{options}) {query}")).await
}

async fn submit(client: &Client, plan: &str) -> String {
    answer(client, &format!("SUBMIT PLAN $plan${plan}$plan$")).await
}

#[tokio::test]
async fn an_edited_plan_runs_on_a_cluster() {
    let cluster = TestCluster::start(&repository_path("samples"), 2);
    let client = cluster.connect(0).await;
    for options in ["", ", LOGICAL"] {
        let plan = explain(&client, options, QUERY).await;
        assert_eq!(submit(&client, &plan).await, "Diaz, Elena|40\nFarah Haddad|50");
        let edited =
            plan.replace(r#""Constant": "3""#, r#""Constant": 4"#).replace("*(bigint,bigint)", "+(bigint,bigint)");
        assert_eq!(submit(&client, &edited).await, "Farah Haddad|15");
    }
}

#[tokio::test]
async fn a_faulty_plan_is_refused() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    let plan = explain(&client, "", QUERY).await;
    for (old, new, state) in [
        (r#""version": 1"#, r#""version": 2"#, "0A000"),
        (r#""customers""#, r#""../Cargo.toml""#, "42501"),
        (r#""customers""#, r#""products""#, "42"),
        (r#""Constant": "3""#, r#""Constant": "three""#, "22P02"),
        (r#""Constant": "3""#, r#""Constant": {"Bytes": [1]}"#, "42P17"),
        ("*(bigint,bigint)", "*(integer,integer)", "42883"),
        ("*(bigint,bigint)", "system(text)", "42883"),
        (r#""table": 0"#, r#""table": 1"#, "42P17"),
        (r#""Text""#, r#""Jsonb""#, "42804"),
        (r#""Column": 0"#, r#""Column": 99999"#, "42703"),
        (r#""offset""#, r#""ofset""#, "42P17"),
        ("{", "[", "22P02"),
    ] {
        assert!(plan.contains(old), "{old} is not in {plan}");
        let outcome = submit(&client, &plan.replace(old, new)).await;
        assert!(outcome.starts_with(state), "{new}: {outcome}");
    }
}

#[tokio::test]
async fn a_plan_has_only_the_rights_of_whoever_submits_it() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    let script = "CREATE TABLE pay AS SELECT 1 AS id, 9000 AS wage; CREATE VIEW ids AS SELECT id FROM pay;
        CREATE ROLE clerk; GRANT USAGE ON SCHEMA public TO clerk; GRANT SELECT ON ids TO clerk; SET ROLE clerk";
    client.batch_execute(script).await.unwrap();
    assert_eq!(answer(&client, "TABLE ids").await, "1");
    assert!(submit(&client, &explain(&client, "", "TABLE ids").await).await.starts_with("42501"));
}

#[tokio::test]
async fn no_edit_of_a_line_gives_an_internal_error() {
    let server = TestServer::on_samples();
    let (client, mut dice) = (server.connect().await, StdRng::seed_from_u64(8));
    let query = "WITH m AS MATERIALIZED (SELECT customer_id, unnest(tags) tag, (shipping).city, ARRAY[id, quantity] a FROM orders)
        SELECT name, max(tag), count(DISTINCT city), rank() OVER (ORDER BY name), sum(a[1] * 1.5) FROM customers c
        LEFT JOIN m ON customer_id = c.id WHERE c.id IN (1, 2, 4) AND name NOT IN (SELECT tag FROM m) GROUP BY 1 ORDER BY 1";
    for options in ["", ", LOGICAL"] {
        let plan = explain(&client, options, query).await;
        assert_eq!(submit(&client, &plan).await, answer(&client, query).await);
        // A line that holds one value gets that of another.
        let lines = Vec::from_iter(plan.lines());
        let value = |line: &'_ str| {
            Some(line.rsplit(": ").next()?.trim().trim_end_matches(',').to_owned())
                .filter(|it| !it.contains(['{', '}', '[', ']']))
        };
        let places = Vec::from_iter((0..lines.len()).filter(|place| value(lines[*place]).is_some()));
        for _ in 0..300 {
            let (place, mut edited) =
                (*places.choose(&mut dice).unwrap(), Vec::from_iter(lines.iter().map(|line| line.to_string())));
            let old = value(lines[place]).unwrap();
            let is_alike = |other: &String| other.starts_with('"') == old.starts_with('"');
            let others = Vec::from_iter(places.iter().filter_map(|place| value(lines[*place])).filter(is_alike));
            edited[place] = lines[place].replace(&old, &others[dice.random_range(0..others.len())]);
            let outcome = submit(&client, &edited.join("\n")).await;
            assert!(!outcome.starts_with("XX"), "{} became {}: {outcome}", lines[place], edited[place]);
        }
    }
}
