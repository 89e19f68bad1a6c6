//! The quick path for plain ISO 8601, which is what files hold. It declines all else, errors included.

use crate::datetime::*;
use crate::{Env, Type};

pub(super) fn read(ty: &Type, mut text: &[u8], env: &Env) -> Option<i64> {
    let text = &mut text;
    if *ty == Type::Time {
        return clock(text).filter(|_| text.is_empty());
    }
    let year = digits::<4>(text).filter(|&year| year > 0)?;
    let days = existing_day(year, after(b'-', text)?, after(b'-', text)?)?;
    let (time, offset) = match text.split_off_first() {
        None => (0, None),
        Some(b' ' | b'T') => (clock(text)?, if text.is_empty() { None } else { Some(offset(text)?) }),
        Some(_) => return None,
    };
    let local = days * MICROS_PER_DAY + time;
    match (ty, offset) {
        (Type::Date, _) => Some(days),
        (Type::Timestamp, _) => Some(local),
        (_, Some(offset)) => Some(local - offset),
        (_, None) => to_instant(&env.time_zone, local).ok(),
    }
}

#[inline]
fn digits<const N: usize>(text: &mut &[u8]) -> Option<i64> {
    let (head, rest) = text.split_first_chunk::<N>()?;
    *text = rest;
    head.iter().try_fold(0, |value, byte| byte.is_ascii_digit().then(|| value * 10 + i64::from(byte - b'0')))
}

/// Two digits that follow a separator.
#[inline]
fn after(separator: u8, text: &mut &[u8]) -> Option<i64> {
    *text = text.strip_prefix(&[separator])?;
    digits::<2>(text)
}

#[inline]
fn clock(text: &mut &[u8]) -> Option<i64> {
    let (hour, minute) = (digits::<2>(text)?, after(b':', text)?);
    let mut micros = after(b':', text)? * MICROS_PER_SECOND;
    if let [b'.', rest @ ..] = *text {
        *text = rest;
        let mut weight = MICROS_PER_SECOND;
        while weight > 1 && text.first().is_some_and(u8::is_ascii_digit) {
            weight /= 10;
            micros += digits::<1>(text)? * weight;
        }
    }
    existing_time(hour, minute, micros)
}

/// The rest of the text, as microseconds east of Greenwich.
fn offset(text: &mut &[u8]) -> Option<i64> {
    let sign = match text.split_off_first()? {
        b'Z' if text.is_empty() => return Some(0),
        b'+' => 1,
        b'-' => -1,
        _ => return None,
    };
    let hours = digits::<2>(text)?;
    let minutes = if text.is_empty() { 0 } else { after(b':', text)? };
    (text.is_empty() && hours <= OFFSET_HOURS_MAX && minutes < 60)
        .then(|| sign * (hours * MICROS_PER_HOUR + minutes * MICROS_PER_MINUTE))
}
