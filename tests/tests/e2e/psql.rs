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
    expect![[r#"
             name     |   city    | spent
        --------------+-----------+--------
         Bjørn Lie    | Bergen    | 170.99
         Amara Okafor | Lagos     | 106.25
         Chen Wei     | Singapore |  68.00
         Diaz, Elena  | Valencia  |  42.50
        (4 rows)

    "#]]
    .assert_eq(&TestServer::on_samples().psql(&[query]));
}

#[test]
fn errors_point_at_their_cause() {
    let commands =
        ["SELECT id FROM product", "SELECT id,\n  nmae FROM products", "DELETE FROM products", "SELECT 1 AS alive"];
    expect![[r#"
         alive
        -------
             1
        (1 row)

        ERROR:  relation "product" does not exist
        LINE 1: SELECT id FROM product
                               ^
        HINT:  Perhaps you meant the table "products".
        ERROR:  column "nmae" does not exist
        LINE 2:   nmae FROM products
                  ^
        HINT:  Perhaps you meant "name".
        ERROR:  DELETE is not supported
        HINT:  Rows are only added. Make the table again, with CREATE TABLE AS.
    "#]]
    .assert_eq(&TestServer::on_samples().psql(&commands));
}

#[test]
fn the_catalog_can_be_browsed() {
    let commands = [r"\dt", r"\d orders", r"\d+ cp.products", r"\dn", r"\df pg_size_pretty", r"\dv"];
    expect![[r#"
                  List of relations
         Schema |   Name    | Type  | Owner
        --------+-----------+-------+--------
         public | customers | table | tester
         public | employee  | table | tester
         public | orders    | table | tester
         public | products  | table | tester
        (4 rows)

                         Table "public.orders"
           Column    |  Type  | Collation | Nullable | Default
        -------------+--------+-----------+----------+---------
         id          | bigint |           |          |
         customer_id | bigint |           |          |
         product_id  | bigint |           |          |
         quantity    | bigint |           |          |
         shipping    | jsonb  |           |          |
         tags        | text[] |           |          |
         coupon      | text   |           |          |

                                                     Table "cp.products"
         Column |     Type     | Collation | Nullable | Default | Storage  | Compression | Stats target | Description
        --------+--------------+-----------+----------+---------+----------+-------------+--------------+-------------
         id     | integer      |           |          |         | plain    |             |              |
         name   | text         |           |          |         | extended |             |              |
         price  | numeric(8,2) |           |          |         | main     |             |              |
        Access method: files

         List of schemas
          Name   | Owner
        ---------+--------
         cp      | tester
         dfs.tmp | tester
         public  | tester
         sys     | tester
        (4 rows)

                                      List of functions
           Schema   |      Name      | Result data type | Argument data types | Type
        ------------+----------------+------------------+---------------------+------
         pg_catalog | pg_size_pretty | text             | bigint              | func
         pg_catalog | pg_size_pretty | text             | numeric             | func
        (2 rows)

        Did not find any relations.
    "#]]
    .assert_eq(&TestServer::on_samples().psql(&commands));
}

#[test]
fn a_damaged_file_does_not_break_browsing() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("damaged.parquet"), "PAR1").unwrap();
    fs::write(dir.path().join("sound.csv"), "a\n1\n").unwrap();
    let columns = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'";
    expect![[r#"
                 List of relations
         Schema |  Name   | Type  | Owner
        --------+---------+-------+--------
         public | damaged | table | tester
         public | sound   | table | tester
        (2 rows)

         table_name | column_name
        ------------+-------------
         sound      | a
        (1 row)

    "#]]
    .assert_eq(&TestServer::start(dir.path()).psql(&[r"\dt", columns]));
}

#[test]
fn copy_escapes_as_postgresql_does() {
    let rows = r#"(SELECT * FROM (VALUES (E'a\tb\\', NULL), ('', E'say "hi",\nthen go')) t(x, "y,z"))"#;
    let options =
        ["", "CSV HEADER", "(FORMAT csv, DELIMITER ';', NULL 'nil', FORCE_QUOTE (x), ESCAPE '\\')", "(QUOTE '~')"];
    let commands = options.map(|options| format!("COPY {rows} TO STDOUT {options}"));
    expect![[r#"
        a\tb\\	\N
        	say "hi",\nthen go
        x,"y,z"
        a	b\,
        "","say ""hi"",
        then go"
        "a	b\\";nil
        "";"say \"hi\",
        then go"
        ERROR:  COPY QUOTE requires CSV mode
    "#]]
    .assert_eq(&TestServer::on_samples().psql(&commands.each_ref().map(String::as_str)));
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
