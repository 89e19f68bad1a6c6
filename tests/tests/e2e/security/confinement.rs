//! No statement reaches outside a workspace, even an admin's.

use std::fs;
use std::os::unix::fs::symlink;

use wimble::{Config, Workspace};
use wimble_tests::{TestServer, answer};

use super::files;

#[tokio::test]
async fn nothing_is_read_or_written_outside() {
    let (dir, outside) = (files(), files());
    let (root, beyond) = (dir.path().to_str().unwrap(), outside.path().to_str().unwrap());
    let sibling = beyond.rsplit('/').next().unwrap();
    symlink(beyond, dir.path().join("way")).unwrap();
    symlink(outside.path().join("orders.csv"), dir.path().join("logs/2023/link.csv")).unwrap();
    let workspace = Workspace { location: root.into(), writable: true, default_input_format: None };
    let workspaces = [("w".to_owned(), workspace)].into();
    let server = TestServer::with_config(Config { dir: Some(root.into()), workspaces, ..Config::default() });
    let client = server.connect().await;
    let names = [
        format!("../{sibling}/orders.csv"),
        format!("logs/../../{sibling}/*.csv"),
        format!("{root}/../{sibling}/orders.csv"),
        format!("{beyond}/orders.csv"),
        format!("file://{beyond}/orders.csv"),
        "{..,x}/*/orders.csv".into(),
        "way".into(),
        "way/orders.csv".into(),
        "way/logs".into(),
        "w*/orders.csv".into(),
        "logs/2023/link.csv".into(),
    ];
    let statements = [
        r#"SELECT * FROM "{}""#,
        r#"SELECT * FROM table("{}"(type => 'text'))"#,
        r#"COPY dfs.w."{}" TO STDOUT"#,
        r#"DESCRIBE "{}""#,
        r#"SHOW FILES FROM dfs.w."{}""#,
        r#"CREATE SCHEMA (n int) FOR TABLE "{}""#,
        r#"DROP TABLE dfs.w."{}""#,
        "SELECT maxdir('dfs.w', '{}')",
        "COPY (SELECT 1) TO '{}'",
    ];
    for sql in statements.iter().flat_map(|sql| names.iter().map(|name| sql.replace("{}", name))) {
        let refusal = answer(&client, &sql).await;
        assert!(
            ["42501", "42P01", "58P01", "0A000"].iter().any(|state| refusal.starts_with(state)),
            "{sql}: {refusal}"
        );
    }
    answer(&client, "CREATE TABLE dfs.w.t AS SELECT 1").await;
    for name in ["way/new", "way/logs/new/deeper", &format!("../{sibling}/new")] {
        for sql in [
            format!(r#"CREATE TABLE dfs.w."{name}" AS SELECT 1"#),
            format!(r#"ALTER TABLE dfs.w.t RENAME TO "{name}""#),
        ] {
            let refusal = answer(&client, &sql).await;
            assert!(refusal.starts_with("42501"), "{sql}: {refusal}");
        }
    }
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 3);
}
