//! What the binder tells the catalog of a statement, and the types that it infers for parameters.

use std::cell::RefCell;

use wimble_planner::bind::{Bound, Parameters, bind};
use wimble_planner::catalog::{Catalog, TableColumn, TableId, TableRequest, TableSource};
use wimble_planner::parse::{Statement, parse};
use wimble_sql::{Env, Field, Result, Type, Value};

const FOLDERS: [&str; 3] = ["2022", "2023", "2024"];

/// Every table has a file in each of [`FOLDERS`].
#[derive(Default)]
struct Logs {
    requests: RefCell<Vec<Request>>,
}

struct Request {
    folders: Vec<&'static str>,
    preview: Option<u64>,
    needs_all_columns: bool,
}

impl Catalog for Logs {
    fn table(&self, request: &TableRequest) -> Result<TableSource> {
        let files = FOLDERS.map(|folder| vec![Value::Text(folder.into())]);
        let mut needed =
            request.file_filter.map(|filter| filter(&[Field::new("dir0", Type::Text)], &files).into_iter());
        let folders =
            FOLDERS.into_iter().filter(|_| needed.as_mut().is_none_or(|needed| needed.next().unwrap())).collect();
        self.requests.borrow_mut().push(Request {
            folders,
            preview: request.preview,
            needs_all_columns: request.mentions.all,
        });
        let columns = [("dir0", Type::Text), ("hits", Type::Int4), ("day", Type::Date)];
        let columns = columns.map(|(name, ty)| TableColumn {
            name: name.into(),
            ty,
            hidden: false,
            any_case: true,
            inferred: false,
            ragged: true,
        });
        Ok(TableSource::Table { id: TableId(0), columns: columns.into() })
    }

    fn directories(&self, _: &str, _: Option<&str>) -> Result<Vec<String>> {
        Ok(FOLDERS.map(String::from).into())
    }
}

fn bound(sql: &str, catalog: &Logs, parameters: Parameters) -> Bound {
    let env = Env::default();
    let [Statement::Query(query)] = &parse(sql, env.dialect).unwrap()[..] else { panic!("not one query: {sql}") };
    bind(query, catalog, &env, parameters).unwrap()
}

/// The request for the last table that the statement names.
fn request(sql: &str) -> Request {
    let catalog = Logs::default();
    bound(sql, &catalog, Parameters::Values(&[(Type::Text, Value::Text("2022".into()))]));
    catalog.requests.take().pop().unwrap()
}

#[test]
fn conjuncts_on_folders_prune_files() {
    assert_eq!(
        request("SELECT 1 FROM logs WHERE hits > 1 AND (dir0::int > 2022 AND dir0 <> '2024')").folders,
        ["2023"]
    );
    assert_eq!(request("SELECT 1 FROM logs WHERE dir0 = MAXDIR('dfs.data', 'logs')").folders, ["2024"]);
    assert_eq!(request("SELECT 1 FROM logs a JOIN logs b USING (hits) WHERE b.dir0 = $1").folders, ["2022"]);
}

#[test]
fn other_conjuncts_prune_nothing() {
    for sql in [
        "SELECT 1 FROM logs WHERE dir0 = '2023' OR hits > 1",
        "SELECT 1 FROM logs WHERE dir0 = '2023' OR random() < 0.5",
        "SELECT 1 FROM logs a, logs b WHERE a.dir0 = '2023'",
        "SELECT 1 FROM logs a LEFT JOIN logs b USING (hits) WHERE b.dir0 IS NULL",
        "SELECT 1 FROM (SELECT * FROM logs LIMIT 1) t WHERE dir0 = '2023'",
        "SELECT 1 FROM logs t(year, dir0) WHERE dir0 IS NULL",
    ] {
        assert_eq!(request(sql).folders, FOLDERS, "{sql}");
    }
}

#[test]
fn only_a_plain_limit_is_a_preview() {
    assert_eq!(request("SELECT hits + 1 FROM logs LIMIT 10 OFFSET 5").preview, Some(15));
    for sql in [
        "SELECT * FROM logs",
        "SELECT * FROM logs WHERE hits > 1 LIMIT 1",
        "SELECT * FROM logs ORDER BY hits LIMIT 1",
        "SELECT DISTINCT hits FROM logs LIMIT 1",
        "SELECT count(*) FROM logs LIMIT 1",
        "SELECT rank() OVER () FROM logs LIMIT 1",
        "SELECT (SELECT hits FROM logs) FROM logs LIMIT 1",
    ] {
        assert_eq!(request(sql).preview, None, "{sql}");
    }
}

#[test]
fn stars_and_whole_rows_need_all_columns() {
    assert!(!request("SELECT count(*), max(t.hits) FROM logs t").needs_all_columns);
    for sql in ["SELECT t.* FROM logs t", "SELECT to_json(t) FROM logs t", "SELECT 1 FROM logs a NATURAL JOIN logs b"] {
        assert!(request(sql).needs_all_columns, "{sql}");
    }
}

#[test]
fn parameters_take_the_types_that_their_contexts_need() {
    let sql = "SELECT $1, $2::numeric(5, 2) FROM logs WHERE hits = ANY ($3) AND day > $4 AND dir0 LIKE $5 AND hits < $6 LIMIT $7";
    let given = [vec![Type::Unknown; 5], vec![Type::Float8]].concat();
    let types = bound(sql, &Logs::default(), Parameters::Types(&given)).parameter_types;
    let names: Vec<_> = types.iter().map(Type::name).collect();
    assert_eq!(names, ["text", "numeric", "integer[]", "date", "text", "double precision", "bigint"]);
}
