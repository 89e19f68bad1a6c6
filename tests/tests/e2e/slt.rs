//! Every file under `tests/sql`, on both back ends. CONTRIBUTING.md describes the `SLT` variables.

use std::env;

use wimble_tests::{SltRun, TestServer, repository_path, wait_until_all_is_freed};

#[tokio::test]
async fn interpreted() {
    let server = TestServer::start(&repository_path("tests/data"));
    let run = match env::var("SLT_POSTGRES") {
        Ok(dsn) => SltRun { engine: "postgres", dsn: format!("{dsn} options='-c TimeZone=UTC'") },
        Err(_) => wimble(&server, "interpreted"),
    };
    run_files(&run).await;
    wait_until_all_is_freed(&server.connect().await).await;
}

#[tokio::test]
async fn compiled() {
    // One run is enough to record a file, or to check it against PostgreSQL.
    if !recording() && env::var_os("SLT_POSTGRES").is_none() {
        let server = TestServer::start(&repository_path("tests/data"));
        run_files(&wimble(&server, "compiled")).await;
    }
}

fn wimble(server: &TestServer, mode: &str) -> SltRun {
    SltRun { engine: "wimble", dsn: format!("{} options='-c execution_mode={mode}'", server.dsn()) }
}

fn recording() -> bool {
    env::var_os("SLT_RECORD").is_some()
}

async fn run_files(run: &SltRun) {
    let filter = env::var("SLT").unwrap_or_default();
    assert!(!(recording() && filter.is_empty()), "name the files to record with SLT");
    let files = glob::glob(&repository_path("tests/sql/**/*.slt").to_string_lossy()).unwrap().map(Result::unwrap);
    let files: Vec<_> = files.filter(|file| file.to_string_lossy().contains(&filter)).collect();
    assert!(!files.is_empty(), "no file's path contains {filter:?}");

    let mut failures = Vec::new();
    for file in &files {
        if recording() {
            run.record(file).await;
        } else {
            failures.extend(run.check(file).await);
        }
    }
    assert!(failures.is_empty(), "{}\n{} records failed", failures.join("\n"), failures.len());
}
