//! Properties of patterns, on seeded random patterns and texts.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use wimble_sql::function::{Argument, Body, Call, Memo, resolve};
use wimble_sql::pattern::Like;
use wimble_sql::{Arena, Cancel, Datum, Env, Type};

fn joined(random: &mut StdRng, pieces: &[&str], count_max: usize) -> String {
    (0..random.random_range(0..=count_max)).map(|_| *pieces.choose(random).unwrap()).collect()
}

fn like_by_definition(pattern: &[char], text: &[char]) -> bool {
    match (pattern, text) {
        (['%', rest @ ..], _) => (0..=text.len()).any(|skipped| like_by_definition(rest, &text[skipped..])),
        ([wanted, rest @ ..], [found, text @ ..]) => ['_', *found].contains(wanted) && like_by_definition(rest, text),
        _ => pattern.is_empty() && text.is_empty(),
    }
}

#[test]
fn like_follows_its_definition() {
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..5000 {
        let pattern = joined(&mut random, &["a", "b", "é", "%", "%", "_"], 6);
        let text = joined(&mut random, &["a", "a", "b", "é"], 7);
        let like = Like::new(&pattern, &Cancel::default()).unwrap();
        let expected = like_by_definition(&Vec::from_iter(pattern.chars()), &Vec::from_iter(text.chars()));
        assert_eq!(like.matches(text.as_bytes()), expected, "{text} LIKE {pattern}");
        if expected && let Some(piece) = like.searched_piece() {
            assert!(text.contains(str::from_utf8(piece).unwrap()), "{text} LIKE {pattern}");
        }
    }
}

/// The text with every match, and its first two groups, marked.
fn marked(text: &str, pattern: &str) -> String {
    let (env, arena, memo) = (Env::default(), Arena::new(), Memo::default());
    let resolved =
        resolve("regexp_replace", &vec![Argument { ty: Type::Text, constant: None }; 4], env.dialect).unwrap();
    let Body::Scalar(kernel) = resolved.function.get().body else { panic!("regexp_replace is a scalar function") };
    let args = [text, pattern, r"<\&|\1|\2>", "g"].map(Datum::Text);
    let call =
        Call { args: &args, types: &resolved.params, returns: &Type::Text, env: &env, arena: &arena, memo: &memo };
    kernel(&call).unwrap().text().to_owned()
}

/// Looking for the other case of every character in each would take minutes.
#[test]
fn many_wide_ranges_that_ignore_case() {
    let pattern = format!("(?i)([a-z]){}", "[Ā-\u{10ffff}]".repeat(2000));
    let tail = "ÿ".repeat(2000);
    assert_eq!(marked(&format!("Q{tail}"), &pattern), format!("<Q{tail}|Q|>"));
}

/// Repeating nothing changes no match, but leaves the pattern to the automata.
#[test]
fn trials_and_automata_find_the_same_matches() {
    let pieces = [
        "a",
        "b",
        "é",
        "a*",
        "(b?)",
        "(.*)",
        "([ab]+)",
        "(a{1,2}b*)",
        "(a|ab)",
        "(?:ab)*",
        "(?:ab)?",
        "(ab)?",
        "(?:(a)|(a?b))",
        "[^b]+",
        "a*?",
        "(b??)",
        "(.*?)",
        "([ab]+?)",
        "(a{1,2}?b*?)",
        "(?:a|bb){1,2}",
        "(?=b)",
        r"\y",
        "^",
        "$",
    ];
    let mut random = StdRng::seed_from_u64(2);
    for _ in 0..1000 {
        let (pattern, text) =
            (joined(&mut random, &pieces, 4), joined(&mut random, &["a", "a", "b", "b", "é", " "], 8));
        assert_eq!(marked(&text, &pattern), marked(&text, &format!("{pattern}(?:(?=)){{2}}")), "{text} ~ {pattern}");
    }
}
