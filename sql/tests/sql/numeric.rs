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

#[test]
fn a_float_becomes_the_number_that_it_prints_as() {
    let mut random = StdRng::seed_from_u64(7);
    for _ in 0..20_000 {
        // Short mantissas make ties, and values next to a power of ten.
        let mantissa = random.random_range(-1_i64 << 53..1 << 53) >> random.random_range(0..53);
        let value = mantissa as f64 * [2_f64, 10.0][random.random_range(0..2)].powi(random.random_range(-25..5));
        let printed = |text: String| Numeric::parse(&text).unwrap().trim_scale().to_string();
        assert_eq!(Numeric::from_f64(value).to_string(), printed(format!("{value:.14e}")), "{value:e}");
        assert_eq!(Numeric::from_f32(value as f32).to_string(), printed(format!("{:.5e}", value as f32)), "{value:e}");
    }
}

/// Many zeros after the point take a logarithm the long way.
#[test]
fn quick_logarithms_agree_with_long_ones() {
    let mut random = StdRng::seed_from_u64(8);
    for _ in 0..300 {
        let units = (random.random::<u64>() >> random.random_range(0..64)).max(1);
        let value = Numeric::new(units.into(), random.random_range(0..=20));
        let quick = value.ln().unwrap();
        assert_eq!(quick, value.round(40).ln().unwrap().round(quick.scale().unwrap()), "ln({value})");
    }
}

/// Zeros before the point move both operands by whole groups of digits, and so take the division the long way.
#[test]
fn quick_quotients_and_sums_agree_with_long_ones() {
    let mut random = StdRng::seed_from_u64(9);
    let mut next =
        || Numeric::new((random.random::<i64>() >> random.random_range(0..64)).into(), random.random_range(0..24));
    let large = Numeric::parse("1e40").unwrap();
    for (a, b) in (0..20_000).map(|_| (next(), next())).filter(|(a, b)| !a.is_zero() && !b.is_zero()) {
        let long = (&a * &large).divide(&(&b * &large)).unwrap();
        assert_eq!(a.divide(&b).unwrap().to_string(), long.to_string(), "{a} / {b}");
    }
    for (a, b) in pairs() {
        let mut sum = a.clone();
        sum += b.clone();
        assert_eq!(sum.to_string(), (&a + &b).to_string());
    }
}
