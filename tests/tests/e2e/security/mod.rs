//! Roles, grants and logins.

mod grants;

use std::fs;

use tempfile::TempDir;
use tokio_postgres::Client;
use wimble_tests::answer;

/// `orders.csv`, `salaries.csv`, and the folder `logs` with two years in it.
fn files() -> TempDir {
    let dir = TempDir::new().unwrap();
    for (path, value) in [("orders.csv", 1), ("salaries.csv", 2), ("logs/2023/a.csv", 3), ("logs/2024/a.csv", 4)] {
        let path = dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("n,word\n{value},x\n")).unwrap();
    }
    dir
}

/// Each line is a statement, and after `=>` its rows with commas between them, or else the start of its error.
async fn check(client: &Client, script: &str) {
    for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (sql, expected) = line.rsplit_once(" => ").unwrap_or((line, ""));
        let given = answer(client, sql).await.replace('\n', ",");
        let is_error = given.get(5..7) == Some(": ") && !expected.is_empty();
        assert!(if is_error { given.starts_with(expected) } else { given == expected }, "{line}\ngave: {given}");
    }
}
