//! Statements other than queries, where errors point, and the limits on a statement's size.

use expect_test::expect;
use wimble_planner::parse::{self, DrillStatement, Statement, parse};
use wimble_sql::{Dialect, SqlState};

use crate::limits::explained;
use crate::plan;

/// Queries are shown as SQL, since their trees are long.
fn shown(statement: &Statement) -> String {
    match statement {
        Statement::Query(query) => query.to_string(),
        Statement::Explain { options, statement } => format!("Explain {options:?} {}", shown(statement)),
        Statement::CopyOut { query, options } => format!("CopyOut {options:?} {query}"),
        Statement::Declare { name, hold, query, .. } => format!("Declare {name} hold={hold} {query}"),
        Statement::Drill(DrillStatement::Describe(query)) => format!("Describe {query}"),
        other => format!("{other:?}"),
    }
}

#[test]
fn commands() {
    let text = "; SET LOCAL TIME ZONE 'UTC'; SET search_path = a, \"B\"; SET x.y TO -1; RESET ALL;
        SHOW TRANSACTION ISOLATION LEVEL; ALTER SESSION SET `store.format` = 'json';
        BEGIN READ ONLY, ISOLATION LEVEL REPEATABLE READ; ROLLBACK TO s; END AND CHAIN;
        DECLARE c NO SCROLL CURSOR WITH HOLD FOR TABLE t; FETCH FORWARD 5 IN c; MOVE ALL c; FETCH PRIOR FROM c;
        COPY s.t (a, \"B\") TO STDOUT CSV HEADER; EXPLAIN (ANALYZE, FORMAT json) (SELECT 1);
        DESCRIBE dfs.`a.json`; ANALYZE TABLE t COMPUTE STATISTICS (a) SAMPLE 10 PERCENT; CREATE OR REPLACE RULE r AS NOTHING";
    let lines: String =
        parse(text, Dialect::Postgres).unwrap().iter().map(|statement| shown(statement) + "\n").collect();
    expect![[r#"
        Set { scope: Transaction, name: "timezone", values: ["UTC"] }
        Set { scope: Session, name: "search_path", values: ["a", "B"] }
        Set { scope: Session, name: "x.y", values: ["-1"] }
        Reset { scope: Session, name: None }
        Show(Some("transaction_isolation"))
        Set { scope: AlterSession, name: "store.format", values: ["json"] }
        Transaction(Begin(TransactionModes { isolation: Some("repeatable read"), read_only: Some(true), deferrable: None }))
        Transaction(RollbackTo("s"))
        Transaction(Commit { chain: true })
        Declare c hold=true SELECT * FROM t
        Fetch { cursor: "c", direction: Forward(Some(5)), skip: false }
        Fetch { cursor: "c", direction: Forward(None), skip: true }
        Fetch { cursor: "c", direction: Backward(Some(1)), skip: false }
        CopyOut [StatementOption { name: "format", values: ["csv"] }, StatementOption { name: "header", values: [] }] SELECT a, "B" FROM s.t
        Explain [StatementOption { name: "analyze", values: [] }, StatementOption { name: "format", values: ["json"] }] (SELECT 1)
        Describe SELECT * FROM dfs.`a.json` LIMIT 0
        Drill(Analyze([Name { text: "t", quoting: Bare }]))
        Unsupported("CREATE OR REPLACE RULE")
    "#]].assert_eq(&lines);
}

#[test]
fn errors_point_at_characters() {
    let statements = [
        "SELECT 'é', FROM nation",
        "SELECT n_id FROM nation WHERE",
        "SELECT * FROM (SELECT 1 +) t",
        "SELECT 1,\n  n_nmae FROM nation",
        "SELECT n_id + n_name FROM nation",
        "SELECT n_id = 'x' FROM nation",
        "SELECT n_id, n_name FROM nation GROUP BY n_id",
        "SELECT c_address.cty FROM customer",
        "SELECT n_id FROM nation UNION SELECT n_name FROM nation",
    ];
    let report = |sql: &str| {
        let error = plan(sql).unwrap_err();
        let rest: String = sql.chars().skip(error.position.unwrap() - 1).take(8).collect();
        format!("[{rest}] {error} {}", error.hint.as_deref().unwrap_or_default()).trim_end().to_owned() + "\n"
    };
    expect![[r#"
        [FROM nat] 42601: syntax error at or near "FROM"
        [] 42601: syntax error at end of input
        [) t] 42601: syntax error at or near ")"
        [n_nmae F] 42703: column "n_nmae" does not exist Perhaps you meant "n_name".
        [+ n_name] 42883: operator does not exist: integer + text No operator matches the given name and argument types. You might need to add explicit type casts.
        ['x' FROM] 22P02: invalid input syntax for type integer: "x"
        [n_name F] 42803: column "nation.n_name" must appear in the GROUP BY clause or be used in an aggregate function
        [cty FROM] 42703: field "cty" does not exist Perhaps you meant "city".
        [n_name F] 42804: UNION types integer and text cannot be matched
    "#]].assert_eq(&statements.map(report).concat());
}

#[test]
fn long_flat_statements_are_planned() {
    let list = |count, item: fn(usize) -> String, separator| (0..count).map(item).collect::<Vec<_>>().join(separator);
    explained(format!("SELECT 1 FROM nation WHERE n_id IN ({})", list(50_000, |n| n.to_string(), ","))).unwrap();
    explained(format!("SELECT 1 FROM nation WHERE {}", list(10_000, |n| format!("n_id = {n}"), " OR "))).unwrap();
    explained(list(5_000, |n| format!("SELECT {n}"), " UNION ALL ")).unwrap();
}

#[test]
fn nesting_is_planned_up_to_its_limits() {
    let depth = parse::NESTING_MAX;
    explained(format!("SELECT {}n_id{} FROM nation", "abs(".repeat(depth), ")".repeat(depth))).unwrap();
    explained(format!("{}TABLE nation{}", "SELECT * FROM (".repeat(depth), ") t".repeat(depth))).unwrap();
    explained(format!("SELECT n_id{} FROM nation", " + n_id".repeat(parse::EXPRESSION_HEIGHT_MAX - 1))).unwrap();
}

#[test]
fn deeper_nesting_is_refused() {
    let statements = [
        format!("SELECT {}1{}", "(".repeat(200_000), ")".repeat(200_000)),
        format!("SELECT {}true", "NOT ".repeat(50_001)),
        format!("SELECT 1{}", " + 1".repeat(50_001)),
        format!("SELECT 1{}", " UNION SELECT 1".repeat(50_001)),
        format!("SELECT NULL::int{}", "[]".repeat(50_001)),
        format!("SELECT 1 FROM nation{}", " JOIN nation".repeat(50_001)),
        format!("SELECT 1 FROM {}nation", "(SELECT), ".repeat(5_000)),
        format!("SELECT {}true{}", "(".repeat(100), " BETWEEN false AND true)".repeat(100)),
    ];
    for sql in statements {
        assert_eq!(explained(sql.clone()).unwrap_err().state, SqlState::STATEMENT_TOO_COMPLEX, "{}", &sql[..40]);
    }
}
