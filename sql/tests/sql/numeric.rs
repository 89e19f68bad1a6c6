//! Laws of `numeric` arithmetic, on random values from both sides of the 128-bit boundary.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use wimble_sql::numeric::Numeric;

fn pairs() -> impl Iterator<Item = (Numeric, Numeric)> {
    let mut random = StdRng::seed_from_u64(1);
    let mut next = move || {
        let length = random.random_range(1..45);
        let digits: String = (0..length).map(|_| ['0', '0', '1', '5', '9', '9'][random.random_range(0..6)]).collect();
        let sign = if random.random() { "-" } else { "" };
        let scale = if random.random_ratio(1, 20) { 300 } else { random.random_range(0..20) };
        Numeric::parse(&format!("{sign}{digits}e-{scale}")).unwrap()
    };
    (0..2000).map(move |_| (next(), next()))
}

fn encoded(number: &Numeric) -> Vec<u8> {
    let mut bytes = Vec::new();
    number.encode(&mut bytes);
    bytes
}

fn key(number: &Numeric) -> Vec<u8> {
    let mut key = Vec::new();
    number.write_key(&mut key);
    key
}

#[test]
fn operations_undo_each_other() {
    for (a, b) in pairs().filter(|(_, b)| !b.is_zero()) {
        assert_eq!(&(&a + &b) - &b, a);
        assert_eq!((&a * &b).divide(&b).unwrap(), a);
        assert_eq!(&(&a.divide_whole(&b).unwrap() * &b) + &a.remainder(&b).unwrap(), a);
        assert_eq!((&a * &a).sqrt().unwrap(), a.abs());
    }
}

#[test]
fn held_and_text_forms_keep_the_scale() {
    for (a, _) in pairs() {
        assert_eq!(Numeric::decode(&encoded(&a)).to_string(), a.to_string());
        assert_eq!(encoded(&Numeric::parse(&a.to_string()).unwrap()), encoded(&a));
    }
}

#[test]
fn keys_follow_the_value_and_not_the_scale() {
    for (a, b) in pairs() {
        assert_eq!(key(&a).cmp(&key(&b)), (&a - &b).signum().cmp(&0), "{a} {b}");
        assert_eq!(key(&a), key(&a.round(400)));
    }
}

#[test]
fn an_average_fits_inside_a_string_view() {
    let average = Numeric::parse("56586554400.73").unwrap().divide(&1_478_493.into()).unwrap();
    assert_eq!(average.to_string(), "38273.129734621672");
    assert!(encoded(&average).len() <= 12);
}
