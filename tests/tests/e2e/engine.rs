//! What the executor promises in every mode: its code, its errors, and results that stream.

use std::pin::pin;

use expect_test::expect_file;
use futures::{StreamExt, TryStreamExt};
use wimble::Config;
use wimble_tests::{TestServer, answer, repository_path};

/// The filter is left to the scan, the ranges prove that nothing overflows, and the sum stays in a variable.
#[tokio::test]
async fn a_pipeline_is_made_for_its_data() {
    let server = TestServer::on_samples();
    let query = "EXPLAIN (CODE, COSTS OFF) SELECT sum(quantity * 2) FROM orders WHERE id > 1";
    let text = answer(&server.connect().await, query).await;
    let (ir, llvm_ir) = text.split_once("define i64 @stage0").unwrap();
    expect_file!["golden/sum.ir"].assert_eq(ir);
    assert!(llvm_ir.contains("mul i64"), "{llvm_ir}");
}

#[tokio::test]
async fn an_overflow_is_an_error_in_every_tier() {
    let server = TestServer::on_samples();
    let client = server.connect().await;
    // Only the last rows overflow, by when `auto` has left the interpreter.
    let query = "SELECT max(n * 30744573456182) FROM generate_series(1, 300001) n";
    for mode in ["interpreted", "auto", "compiled"] {
        client.batch_execute(&format!("DISCARD PLANS; SET execution_mode = {mode}")).await.unwrap();
        assert_eq!(answer(&client, query).await, "22003: bigint out of range");
        let plan = answer(&client, &format!("EXPLAIN ANALYZE {}", query.replace("300001", "300000"))).await;
        assert_eq!(plan.contains("compiled)"), mode != "interpreted", "{plan}");
    }
}

#[tokio::test]
async fn a_result_far_larger_than_memory_streams() {
    let config =
        Config { dir: Some(repository_path("samples")), memory_limit: "32MiB".parse().ok(), ..Config::default() };
    let server = TestServer::with_config(config);
    let client = server.connect().await;
    let pairs = "SELECT * FROM generate_series(1, 100000) a, generate_series(1, 100000) b";
    let rows = pin!(client.simple_query_raw(pairs).await.unwrap());
    assert_eq!(rows.take(100_000).try_collect::<Vec<_>>().await.unwrap().len(), 100_000);
}
