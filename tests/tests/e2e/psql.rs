//! What a user of the real `psql` sees.

use std::fs;

use expect_test::expect;
use tempfile::TempDir;
use wimble_tests::TestServer;

#[test]
fn one_query_joins_json_csv_and_parquet() {
    let query = "SELECT c.name, o.shipping.city, sum(o.quantity * p.price) AS spent
        FROM orders o JOIN customers c ON c.id = o.customer_id JOIN products p ON p.id = o.product_id
        GROUP BY 1, 2 ORDER BY spent DESC";
    expect![""].assert_eq(&TestServer::on_samples().psql(&[query]));
}

#[test]
fn errors_point_at_their_cause() {
    let commands =
        ["SELECT id FROM product", "SELECT id,\n  nmae FROM products", "DELETE FROM products", "SELECT 1 AS alive"];
    expect![""].assert_eq(&TestServer::on_samples().psql(&commands));
}

#[test]
fn the_catalog_can_be_browsed() {
    let commands = [r"\dt", r"\d orders", r"\d+ cp.products", r"\dn", r"\df pg_size_pretty", r"\dv"];
    expect![""].assert_eq(&TestServer::on_samples().psql(&commands));
}

#[test]
fn a_damaged_file_does_not_break_browsing() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("damaged.parquet"), "PAR1").unwrap();
    fs::write(dir.path().join("sound.csv"), "a\n1\n").unwrap();
    let columns = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'";
    expect![""].assert_eq(&TestServer::start(dir.path()).psql(&[r"\dt", columns]));
}

#[test]
fn copy_escapes_as_postgresql_does() {
    let rows = r#"(SELECT * FROM (VALUES (E'a\tb\\', NULL), ('', E'say "hi",\nthen go')) t(x, "y,z"))"#;
    let options =
        ["", "CSV HEADER", "(FORMAT csv, DELIMITER ';', NULL 'nil', FORCE_QUOTE (x), ESCAPE '\\')", "(QUOTE '~')"];
    let commands = options.map(|options| format!("COPY {rows} TO STDOUT {options}"));
    expect![""].assert_eq(&TestServer::on_samples().psql(&commands.each_ref().map(String::as_str)));
}

#[test]
fn explain_names_the_back_end_and_shows_the_code() {
    let server = TestServer::on_samples();
    let explain = |mode, options| {
        server
            .psql(&[&format!("SET execution_mode = {mode}"), &format!("EXPLAIN {options} SELECT sum(id) FROM orders")])
    };
    assert!(!explain("compiled", "").contains("Pipeline"));
    assert!(explain("interpreted", "ANALYZE").contains("ms interpreted)"));
    assert!(explain("compiled", "ANALYZE").contains("ms compiled)"));
    assert!(explain("compiled", "(CODE)").contains("define "));
}
