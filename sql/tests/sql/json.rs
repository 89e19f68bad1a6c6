//! Properties of `jsonb`, on seeded random documents.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use wimble_sql::{Arena, Env, SqlState, Type, io, json};

fn document(random: &mut StdRng, depth: u32) -> Value {
    const STRINGS: [&str; 7] = ["", "a", "b", "aa", "\"\\\n", "],:{", "é😀"];
    let string = |random: &mut StdRng| *STRINGS.choose(random).unwrap();
    let len = random.random_range(0..5);
    match random.random_range(0..if depth == 0 { 5 } else { 9 }) {
        0 => json!(null),
        1 => json!(random.random::<bool>()),
        2 => json!(random.random::<i64>()),
        3 => json!(f64::from(random.random_range(-99..99)) + 0.25),
        4 => json!(string(random)),
        5 | 6 => (0..len).map(|_| document(random, depth - 1)).collect(),
        _ => (0..len).map(|_| (string(random), document(random, depth - 1))).collect(),
    }
}

fn reprint(ty: &Type, text: &str) -> wimble_sql::Result<String> {
    let (env, arena) = (Env::default(), Arena::new());
    io::parse_text(ty, text, &env, &arena).map(|value| io::to_text(ty, value, &env))
}

#[test]
fn jsonb_keeps_every_value() {
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..500 {
        let value = document(&mut random, 4);
        let printed = reprint(&Type::Jsonb, &format!("{value:#}")).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), value);
    }
}

#[test]
fn damaged_text_is_refused_when_another_parser_refuses_it() {
    let mut random = StdRng::seed_from_u64(2);
    for _ in 0..2000 {
        let mut text: Vec<char> = document(&mut random, 3).to_string().chars().collect();
        let at = random.random_range(0..text.len());
        text.splice(
            at..=at,
            ['"', '\\', ',', ':', ']', '}', '0', '-', '.', ' '].get(random.random_range(0..12)).copied(),
        );
        let text = String::from_iter(text);
        let is_valid = serde_json::from_str::<Value>(&text).is_ok();
        assert_eq!([Type::Json, Type::Jsonb].map(|ty| reprint(&ty, &text).is_ok()), [is_valid; 2], "{text}");
    }
}

#[test]
fn the_deepest_value_fits_the_stack() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(reprint(&Type::Jsonb, &nested(json::DEPTH_MAX)).unwrap(), nested(json::DEPTH_MAX));
    let error = reprint(&Type::Jsonb, &nested(json::DEPTH_MAX + 1)).unwrap_err();
    assert_eq!(error.state, SqlState::STATEMENT_TOO_COMPLEX);
}
