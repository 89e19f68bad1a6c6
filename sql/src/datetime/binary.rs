//! The binary forms of the wire protocol, which count from 2000-01-01.

use super::*;
use crate::{Datum, Result, Type, error};

/// Appends the binary form of a date, time, timestamp or interval.
pub fn write_binary(ty: &Type, value: Datum, out: &mut Vec<u8>) {
    match ty {
        Type::Interval => {
            let interval = Interval::from_wide(value.wide());
            out.extend(interval.micros.to_be_bytes());
            out.extend(interval.days.to_be_bytes());
            out.extend(interval.months.to_be_bytes());
        }
        Type::Date => {
            let epoch = if is_finite_date(value.int()) { POSTGRES_EPOCH_DAYS } else { 0 };
            out.extend((value.int() as i32).saturating_sub(epoch as i32).to_be_bytes());
        }
        _ => {
            let epoch = if *ty != Type::Time && is_finite_timestamp(value.int()) { POSTGRES_EPOCH_MICROS } else { 0 };
            out.extend(value.int().saturating_sub(epoch).to_be_bytes());
        }
    }
}

pub fn parse_binary(ty: &Type, bytes: &[u8]) -> Result<Datum<'static>> {
    Ok(match ty {
        Type::Interval => {
            let wire = i128::from_be_bytes(exactly(bytes)?);
            Interval { micros: (wire >> 64) as i64, days: (wire >> 32) as i32, months: wire as i32 }.into()
        }
        Type::Date => match i32::from_be_bytes(exactly(bytes)?).into() {
            days if is_finite_date(days) => checked_date(days + POSTGRES_EPOCH_DAYS)?.into(),
            infinity => infinity.into(),
        },
        Type::Time => match i64::from_be_bytes(exactly(bytes)?) {
            time @ 0..=MICROS_PER_DAY => time.into(),
            _ => return Err(out_of_range("time")),
        },
        _ => match i64::from_be_bytes(exactly(bytes)?) {
            micros if is_finite_timestamp(micros) => {
                checked_timestamp(micros.saturating_add(POSTGRES_EPOCH_MICROS))?.into()
            }
            infinity => infinity.into(),
        },
    })
}

fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| error!(INVALID_BINARY_REPRESENTATION, "incorrect binary data format"))
}
