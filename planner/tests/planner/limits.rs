//! Statements that are large, or that rewrites could make large.

use wimble_planner::explain;
use wimble_sql::SqlState;

use crate::plan;

/// More than the stack of a test's thread, as the server's threads have.
const STACK_BYTES: usize = 256 << 20;

pub fn explained(sql: String) -> wimble_sql::Result<String> {
    let explain = move || Ok(explain::render(&plan(&sql)?, None));
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(explain).unwrap().join().unwrap()
}

#[test]
fn long_chain_of_joins_has_no_cross_product() {
    let tables = (1..150).map(|n| format!("JOIN orders o{n} ON o{n}.o_id = o{}.o_buyer ", n - 1));
    let text = explained(format!("SELECT count(*) FROM orders o0 {}", tables.collect::<String>())).unwrap();
    assert_eq!(text.matches("Join Inner on").count(), 149);
}

#[test]
fn ctes_that_each_read_the_last_twice_do_not_multiply() {
    let ctes = (1..40).map(|n| format!(", t{n} AS (SELECT * FROM t{0} UNION ALL SELECT * FROM t{0})", n - 1));
    let text =
        explained(format!("WITH t0 AS (SELECT n_id FROM nation) {} TABLE t39", ctes.collect::<String>())).unwrap();
    assert!(text.lines().count() < 5_000);
}

#[test]
fn columns_that_each_use_the_last_twice_do_not_multiply() {
    let nested = (0..60)
        .fold("SELECT n_id AS x FROM nation".to_owned(), |inner, _| format!("SELECT x + x AS x FROM ({inner}) t"));
    assert!(explained(format!("SELECT x FROM ({nested}) t WHERE x > 0")).unwrap().len() < 20_000);
}

#[test]
fn deeply_nested_not_in_is_refused() {
    let nested = (0..30).rev().fold("SELECT 1".to_owned(), |inner, n| {
        format!("SELECT n_id FROM nation t{} WHERE n_name = t{n}.n_name AND n_id NOT IN ({inner})", n + 1)
    });
    let error = explained(format!("SELECT n_id IN ({nested}) FROM nation t0")).unwrap_err();
    assert_eq!(error.state, SqlState::STATEMENT_TOO_COMPLEX);
}
