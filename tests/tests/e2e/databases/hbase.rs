//! The tables are those of `tests/databases/HBaseTables.java`, and the server's own `people`.

use std::process::Command;

use wimble_sources::{Properties, open_mapped};
use wimble_sql::pushdown::{Output, Selection};
use wimble_sql::{Cancel, Env, Field, Result, Type, io};
use wimble_storage::memory::Budget;

use super::random::TEXTS;
use super::{Sessions, variable};

const LARGE: &str = "SELECT convert_from(row_key, 'UTF8'), t.f.padding FROM db.large t";

async fn sessions() -> Sessions {
    let config = r#"{"type": "hbase", "config": {"hbase.zookeeper.quorum": "127.0.0.1",
        "hbase.zookeeper.property.clientPort": 12181, "hbase.client.retries.number": 7}}"#;
    let sessions = Sessions::new(config).await;
    sessions.check(&[("SET dialect = 'drill'", "")]).await;
    sessions
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn families_are_structs_of_cells() {
    let people = "SELECT convert_from(row_key, 'UTF8'), convert_from(t.info.city, 'UTF8'), \
                  convert_from(t.stats.visits, 'BIGINT_BE') FROM db.people t";
    let sessions = sessions().await;
    sessions
        .check(&[
            (people, "row1|Oslo|10\nrow2|NULL|-20\nrow3|Lima|30\nrow4|Oslo|NULL\nrow5|Pune|5000000000"),
            ("SELECT count(*), count(t.stats.visits) FROM db.people t", "5|4"),
            ("SELECT row_key FROM db.people t WHERE t.info.city IS NULL", r"\x726f7732"),
            ("SELECT info FROM db.people WHERE row_key = 'row2'", r#"{"city": null, "name": "\\x426f"}"#),
            ("SELECT stats FROM db.people WHERE row_key = 'row4'", "NULL"),
            ("SELECT t.info.nmae FROM db.people t", "42703:"),
            ("SELECT * FROM db.nobody", "42P01:"),
            ("SHOW TABLES FROM db.other", "db.other|empty\ndb.other|wide"),
            ("SELECT count(*) FROM db.`other:empty`", "0"),
            // Each row is larger than a page.
            ("SELECT length(t.f.c0) + length(t.f.c599) FROM db.other.wide t", "20000\n20000"),
            ("SELECT count(*) FROM db.other.wide t, jsonb_object_keys(t.f)", "1200"),
            ("SELECT convert_from(t.f.late, 'UTF8') FROM db.large t WHERE t.f.late IS NOT NULL", "last"),
            ("SELECT pg_typeof(f) FROM db.large LIMIT 1", "jsonb"),
        ])
        .await;
    let join =
        "SELECT k FROM db.large JOIN (VALUES ('000007'), ('030000'), ('x')) v (k) ON convert_from(row_key, 'UTF8') = k";
    sessions
        .check_pushed(&[
            ("SELECT 1 FROM db.people WHERE row_key > 'row3'", r"where row_key > '\x726f7733'", 2),
            ("SELECT 1 FROM db.people t WHERE t.info.city = 'Oslo'", r"where info.city = '\x4f736c6f'", 2),
            ("SELECT row_key FROM db.large LIMIT 2", "limit 2", 2),
            (join, "join keys of row_key", 2),
        ])
        .await;
}

/// The rows of `people` as a Hive table.
fn mapped(mapping: &str, types: &[Type]) -> Result<Vec<String>> {
    let properties = |key: &str, value: &str| Properties([(key.into(), value.into())].into());
    let (settings, cancel) = (properties("hbase.zookeeper.quorum", "127.0.0.1:12181"), Cancel::default());
    let fields = types.iter().map(|ty| Field::new("column", ty.clone())).collect();
    let parameters = properties("hbase.columns.mapping", mapping);
    let table = open_mapped("hive", &settings, "default.people", &parameters, fields, &cancel)?.remote().unwrap();
    let outputs = types.iter().zip(0..).map(|(ty, index)| (Output::Column(vec![index]), ty.clone())).collect();
    let mut rows = Vec::new();
    for batches in table.scan(Selection { outputs, ..Selection::default() }, &Budget::new(1 << 30), &cancel)? {
        for batch in batches? {
            for row in 0..batch.rows {
                let values = batch.chunks.iter().zip(types).map(|(chunk, ty)| {
                    let value = chunk.value(row, ty).non_null();
                    value.map_or("NULL".into(), |value| io::to_text(ty, value, &Env::default()))
                });
                rows.push(Vec::from_iter(values).join("|"));
            }
        }
    }
    rows.sort();
    Ok(rows)
}

#[test]
#[ignore = "needs HBase"]
fn cells_are_mapped_to_the_columns_of_a_hive_table() {
    use Type::{Int4, Int8, Text, Variant};
    let rows = mapped(":key,info:city,stats:visits#b,info:name,info:", &[Text, Text, Int8, Int4, Variant]).unwrap();
    assert_eq!(rows[1], r#"row2|NULL|-20|NULL|{"name":"Bo"}"#);
    assert_eq!(rows[3], r#"row4|Oslo|NULL|NULL|{"city":"Oslo","name":"Zoë"}"#);
    assert_eq!(mapped("info:city", &[Text, Text]).unwrap().len(), 5);
    assert_eq!(mapped(":key,:timestamp", &[Text, Int8]).unwrap_err().state.0, "0A000");
    assert_eq!(mapped(":key", &[Text, Int8]).unwrap_err().state.0, "42P16");
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn random_queries_agree() {
    let sessions = sessions().await;
    let keys = ["''", "'a'", "'a1'", "'a10'", "'b'", "'b7'", "'é'", r"'\x6100'", r"'\xff'", "'é5'", "'A3'"];
    let numbers = ["0", "-1", "1", "-150", "149", "-2147483648", "77"];
    let (id, key) = ("convert_from(t.f.id, 'INT_BE')", "convert_from(row_key, 'UTF8')");
    let operands = [
        ("row_key", &keys[..]),
        ("row_key", &keys),
        (key, TEXTS),
        ("convert_from(t.g.s, 'UTF8')", TEXTS),
        (id, &numbers),
    ];
    sessions.check_random("db.texts", id, &operands).await;
    sessions.check_random("db.numbers", id, &[("convert_from(row_key, 'INT_BE')", &numbers), ("t.g.s", &keys)]).await;
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn regions_may_split_and_move_during_a_scan() {
    let reshape = async || {
        let reshaping =
            Command::new("sh").args(["-c", &format!("{} reshape", variable("HBASE_TABLES"))]).output().unwrap();
        assert!(reshaping.status.success(), "{}", String::from_utf8_lossy(&reshaping.stderr));
    };
    let mut keys = sessions().await.interrupted(LARGE, reshape).await.unwrap();
    keys.sort();
    assert!(keys == Vec::from_iter((0..100_000).map(|key| format!("{key:06}"))), "there are {} keys", keys.len());
}

#[tokio::test]
#[ignore = "kills HBase"]
async fn killed() {
    sessions().await.check_killed(LARGE, "KILL_HBASE").await;
}
