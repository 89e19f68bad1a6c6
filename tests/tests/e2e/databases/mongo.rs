use mongodb::bson::oid::ObjectId;
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, DateTime, Document, JavaScriptCodeWithScope, Regex, Timestamp, bson, doc};
use mongodb::options::{Collation, CollationStrength};
use mongodb::{Client, Database};

use super::Sessions;
use super::random::{Dice, TEXTS};

const ADDRESS: &str = "mongodb://127.0.0.1:27117";

/// Makes a database anew, with a collection `t`.
async fn seeded(name: &str, documents: impl IntoIterator<Item = Document>) -> (Sessions, Database) {
    let own = Client::with_uri_str(ADDRESS).await.unwrap().database(name);
    own.drop().await.unwrap();
    own.collection("t").insert_many(documents).await.unwrap();
    (Sessions::new(&format!(r#"{{"type": "mongo", "connection": "{ADDRESS}/{name}", "splits": 3}}"#)).await, own)
}

fn decimal(text: &str) -> Bson {
    Bson::Decimal128(text.parse().unwrap())
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn every_type_is_read() {
    let id = ObjectId::from_bytes(*b"abcdefghijkl");
    let pointer = Document::from_reader(&b"\x1a\0\0\0\x0cp\0\x02\0\0\0c\0abcdefghijkl\0"[..]).unwrap().remove("p");
    let values = doc! {
        "_id": id, "int": 1, "long": i64::MAX, "double": 0.5, "decimal": decimal("1.50"), "text": "Zoë", "bool": true,
        "date": DateTime::from_millis(-1), "stamp": Timestamp { time: 60, increment: 1 },
        "binary": Binary { subtype: BinarySubtype::Generic, bytes: vec![0, 255] },
        "regex": Regex { pattern: "a+".try_into().unwrap(), options: "i".try_into().unwrap() },
        "code": Bson::JavaScriptCode("f()".into()), "scoped": JavaScriptCodeWithScope { code: "g()".into(), scope: doc! {} },
        "symbol": Bson::Symbol("s".into()), "least": Bson::MinKey, "most": Bson::MaxKey, "undefined": Bson::Undefined,
        "nothing": null, "list": [1, null], "object": { "a": [{ "b": 1 }] }, "pointer": pointer, "a.b": 7,
    };
    let (sessions, _) = seeded("types", [values]).await;
    let row = r#"\x6162636465666768696a6b6c|1|9223372036854775807|0.5|1.50|Zoë|t|1969-12-31 23:59:59.999|1970-01-01 00:01:00|\x00ff|/a+/i|f()|g()|s|MinKey|MaxKey|NULL|NULL|{1,NULL}|{"a": [{"b": 1}]}|{"$dbPointer":{"$ref":"c","$id":{"$oid":"6162636465666768696a6b6c"}}}|7"#;
    sessions
        .check(&[
            ("SELECT * FROM db.types.t", row),
            (r#"SELECT t.object.a[1].b, "a.b" FROM db.t t WHERE "a.b" = 7 AND _id = 'abcdefghijkl'"#, "1|7"),
            ("SHOW TABLES FROM db.types", "db.types|t"),
            ("SELECT missing FROM db.t", "42703:"),
        ])
        .await;
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn columns_are_those_of_every_document_as_it_is_now() {
    let usual = |id| doc! { "_id": id, "n": 1, "code": 1, "shape": 1, "o": { "a": 1 }, "list": [{ "a": 1 }] };
    let (sessions, own) = seeded("drift", (0..3000).map(usual)).await;
    sessions.check(&[("SELECT pg_typeof(n), sum(code) FROM db.t GROUP BY 1", "bigint|3000")]).await;
    let late = [
        doc! { "n": 0.5 },
        doc! { "code": "2" },
        doc! { "shape": { "x": [true, "y"] } },
        doc! { "o": { "b": "deep" } },
        doc! { "list": [{ "a": 1 }, { "a": 2.5 }] },
        doc! { "Late": true },
    ];
    own.collection("t").insert_many(late).await.unwrap();
    sessions
        .check(&[
            ("SELECT pg_typeof(n), sum(n) FROM db.t GROUP BY 1", "double precision|3000.5"),
            ("SELECT count(*) FROM db.t WHERE code > 1", "1"),
            ("SELECT shape, t.shape.x[2] FROM db.t t WHERE t.shape.x IS NOT NULL", r#"{"x":[true,"y"]}|y"#),
            ("SELECT o FROM db.t t WHERE t.o.b = 'deep'", r#"{"a": null, "b": "deep"}"#),
            ("SELECT max(t.list[2].a) FROM db.t t", "2.5"),
            ("SELECT count(*) FROM db.t WHERE late", "1"),
        ])
        .await;
    let sampled =
        Sessions::new(&format!(r#"{{"type": "mongo", "connection": "{ADDRESS}", "schemaSampleSize": 10}}"#)).await;
    sampled.check(&[("SELECT sum(n) FROM db.drift.t", "40001:"), ("SELECT late FROM db.drift.t", "42703:")]).await;
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn splits_give_each_document_once() {
    let ids =
        (0..70_000).map(Bson::from).chain([bson!("a"), bson!(0.5), bson!(f64::NAN), bson!(null), bson!({ "k": 1 })]);
    let (sessions, _) = seeded("splits", ids.zip(1..).map(|(id, n)| doc! { "_id": id, "n": n })).await;
    sessions.check(&[("SELECT count(n), count(DISTINCT n), max(n) FROM db.t", "70005|70005|70005")]).await;
    sessions
        .check_pushed(&[
            ("SELECT _id FROM db.t WHERE n BETWEEN 3 AND 5", "where n >= 3 AND n <= 5", 3),
            ("SELECT n FROM db.t LIMIT 4", "limit 4", 4),
            ("SELECT count(*) FROM db.t WHERE n > 9", "where n > 9 aggregate count", 1),
            ("SELECT _id FROM db.t JOIN (VALUES (7), (9)) v (k) ON n = k", "join keys of n", 2),
        ])
        .await;
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn random_queries_agree() {
    let texts = Vec::from_iter(TEXTS.iter().map(|text| Bson::from(text[1..text.len() - 1].replace("''", "'"))));
    let ids = [*b"abcdefghijkl", *b"abcdefghijkm", [0xff; 12]].map(|id| ObjectId::from_bytes(id).into());
    let exact_limit = 1_i64 << 53;
    let fields = [
        ("i", vec![bson!(0), bson!(1), bson!(-1), bson!(1_i64), bson!(i64::MAX)]),
        ("f", vec![bson!(1), bson!(0.1), bson!(f64::NAN), bson!(f64::INFINITY), bson!(exact_limit + 1), bson!(-1.5)]),
        ("d", vec![decimal("1.50"), decimal("NaN"), decimal("-2.25"), bson!(1)]),
        ("s", texts.clone()),
        ("drifted", vec![bson!(1), bson!("1"), bson!("a"), bson!(10)]),
        ("mixed", vec![bson!("a"), bson!(["a", null]), bson!([]), bson!({ "x": "a" })]),
        ("list", vec![bson!([1, null]), bson!([]), bson!([2])]),
        ("o", texts.iter().map(|text| bson!({ "s": text })).chain([bson!({})]).collect()),
        ("u", vec![bson!(1), Bson::Undefined]),
        ("ts", [0, 1, -1, 1000].map(|millis| DateTime::from_millis(millis).into()).into()),
        ("b", vec![bson!(true), bson!(false)]),
        ("oid", ids.into()),
    ];
    let mut dice = Dice::new();
    let mut document = |id: i32| {
        let mut document = doc! { "id": id };
        for (name, values) in &fields {
            let value = dice.pick(values);
            let kept = dice.pick(&[vec![None, Some(Bson::Null)], vec![Some(value); 8]].concat());
            document.extend(kept.map(|value| (name.to_string(), value)));
        }
        document
    };
    let documents = Vec::from_iter((0..300).map(&mut document));
    let (sessions, own) = seeded("random", documents.clone()).await;
    let blind = Collation::builder().locale("en").strength(CollationStrength::Primary).build();
    own.create_collection("blind").collation(blind).await.unwrap();
    own.collection("blind").insert_many(documents).await.unwrap();

    let moments =
        ["'1970-01-01'", "'1970-01-01 00:00:00.0005'", "'1969-12-31 23:59:59.9995'", "'infinity'", "'-infinity'"];
    let operands = [
        ("i", &["0", "1", "0.5", "9223372036854775807"][..]),
        ("f", &["1", "0.1", "'NaN'", "'Infinity'", "9007199254740992", "-2"]),
        ("d", &["1.5", "1", "'NaN'", "-3"]),
        ("s", TEXTS),
        ("t.o.s", TEXTS),
        ("drifted", &["'1'", "'a'", "'2'"]),
        ("mixed::text", &["'a'", "'[]'"]),
        ("list", &["'{2}'", "'{}'"]),
        ("u", &["1", "2"]),
        ("ts", &moments),
        ("b", &["true", "false"]),
        ("oid", &["'abcdefghijkl'", "'abcdefghijkm'", "'b'"]),
    ];
    sessions.check_random("db.t", "id", &operands).await;
    sessions.check_random("db.blind", "id", &operands).await;
}

#[tokio::test]
#[ignore = "kills MongoDB"]
async fn killed() {
    let (sessions, own) = seeded("killed", (0..1000).map(|id| doc! { "_id": id })).await;
    let pipeline = [doc! { "$set": { "n": { "$range": [0, 100_000] } } }, doc! { "$unwind": "$n" }];
    own.create_collection("endless").view_on("t".to_owned()).pipeline(pipeline).await.unwrap();
    drop(sessions);
    let config = format!(r#"{{"type": "mongo", "connection": "{ADDRESS}/killed", "schemaSampleSize": 1}}"#);
    Sessions::new(&config).await.check_killed("SELECT n FROM db.endless", "KILL_MONGO").await;
}
