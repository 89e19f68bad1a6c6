//! The calendar agrees with `jiff`'s, and dates, times and intervals read back as they were written.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use wimble_sql::datetime::{self, Interval, MICROS_PER_DAY, civil_from_days, days_from_civil};
use wimble_sql::{Datum, Env, Type, io};

const ROUNDS: usize = 2000;

#[test]
fn the_calendar_is_the_gregorian() {
    for days in (-4_000_000..2_900_000).step_by(997) {
        let date = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_second(days * 86_400).unwrap());
        let (year, month, day) = (date.year().into(), date.month().into(), date.day().into());
        assert_eq!(civil_from_days(days), (year, month, day));
        assert_eq!(days_from_civil(year, month, day), days);
    }
}

#[test]
fn values_read_back_in_any_zone() {
    let mut random = StdRng::seed_from_u64(1);
    for zone in ["UTC", "America/St_Johns", "Australia/Lord_Howe", "UTC+8"] {
        let env = Env { time_zone: datetime::time_zone(zone).unwrap(), ..Env::default() };
        for round in 0..ROUNDS {
            let days = if round % 2 == 0 { -40_000..40_000 } else { -2_400_000..100_000_000 };
            let (days, time) = (random.random_range(days), random.random_range(0..MICROS_PER_DAY));
            let interval = Interval { months: random.random(), days: random.random(), micros: random.random() };
            for (ty, value) in [
                (Type::Date, Datum::Int(days)),
                (Type::Time, Datum::Int(time)),
                (Type::Timestamp, Datum::Int(days * MICROS_PER_DAY + time)),
                (Type::TimestampTz, Datum::Int(days * MICROS_PER_DAY + time)),
                (Type::Interval, interval.into()),
            ] {
                let text = io::to_text(&ty, value, &env);
                // A leading space turns the quick path for plain ISO away.
                for text in [format!(" {text}"), text] {
                    assert_eq!(datetime::parse_text(&ty, &text, &env), Ok(value), "{ty} {text:?} in {zone}");
                }
            }
        }
    }
}

#[test]
fn scrambled_input_never_panics() {
    let pieces: Vec<_> =
        "2024|1|99999999999999999999|2147483647|-|+|:|.|/| |T|P|J|jan|day|ago|pm|bc|utc|Y|é|e9".split('|').collect();
    let (mut random, env) = (StdRng::seed_from_u64(2), Env::default());
    for _ in 0..ROUNDS * 10 {
        let text: String =
            (0..random.random_range(1..8)).map(|_| pieces[random.random_range(..pieces.len())]).collect();
        for ty in [Type::Date, Type::Time, Type::TimestampTz, Type::Interval] {
            if let Err(error) = datetime::parse_text(&ty, &text, &env) {
                assert!(error.state.0.starts_with("22"), "{ty} {text:?}: {error}");
            }
        }
    }
}
