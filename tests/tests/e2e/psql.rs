//! What a user of the real `psql` sees.

use expect_test::expect;
use wimble_tests::TestServer;

#[test]
fn one_query_joins_json_csv_and_parquet() {
    let query = "SELECT c.name, o.shipping.city, sum(o.quantity * p.price) AS spent
        FROM orders o JOIN customers c ON c.id = o.customer_id JOIN products p ON p.id = o.product_id
        GROUP BY 1, 2 ORDER BY spent DESC";
    expect![[r#"
            name     |   city    | spent
        -------------+-----------+--------
         Bjørn Lie   | Bergen    | 170.99
    "#]]
    .assert_eq(&TestServer::on_samples().psql(&[query]));
}
