//! Casts among numbers, and the range checks that arithmetic shares with them.

use crate::function::{Call, Kernel};
use crate::io::{float_out_of_range, parse_float};
use crate::numeric::Numeric;
use crate::{Datum, Result, SqlError, Type, error};

pub(super) fn kernel(from: &Type, to: &Type) -> Option<Kernel> {
    use Type::{Bool, Bytea, Decimal, Float4, Float8, Int2, Int4, Int8};
    Some(match (from, to) {
        (Int2 | Int4 | Int8, Int2 | Int4 | Int8) => |call| checked_integer(call.returns, Some(call.int(0))),
        (Int2 | Int4 | Int8, Float4) => |call| Ok(f64::from(call.int(0) as f32).into()),
        (Int2 | Int4 | Int8, Float8) => |call| Ok((call.int(0) as f64).into()),
        (Int2 | Int4 | Int8 | Decimal { .. } | Type::Numeric, Decimal { .. } | Type::Numeric) => {
            |call| call.new_numeric(&call.numeric(0))
        }
        (Float4 | Float8, Int2 | Int4 | Int8) => float_to_integer,
        (Float8, Float4) => narrow_float,
        (Float4, Decimal { .. } | Type::Numeric) => |call| call.new_numeric(&Numeric::from_f32(call.float(0) as f32)),
        (Float8, Decimal { .. } | Type::Numeric) => |call| call.new_numeric(&Numeric::from_f64(call.float(0))),
        (Decimal { .. } | Type::Numeric, Int2 | Int4 | Int8) => numeric_to_integer,
        (Decimal { .. } | Type::Numeric, Float4) => {
            |call| Ok(parse_float(&Float4, &call.numeric(0).to_string())?.into())
        }
        (Decimal { .. } | Type::Numeric, Float8) => numeric_to_double,
        (Int4, Bool) => |call| Ok(call.bool(0).into()),
        (Int2 | Int4 | Int8, Bytea) => {
            |call| Ok(call.new_bytes(&call.int(0).to_be_bytes()[8 - call.types[0].size() as usize..]))
        }
        (Bytea, Int2 | Int4 | Int8) => bytes_to_integer,
        _ => return None,
    })
}

/// Whether an integer type holds the value.
#[inline]
pub(crate) fn fits(ty: &Type, value: i64) -> bool {
    match ty {
        Type::Int2 => i16::try_from(value).is_ok(),
        Type::Int4 => i32::try_from(value).is_ok(),
        _ => true,
    }
}

fn out_of_range(ty: &Type) -> SqlError {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "{ty} out of range")
}

/// The result of a checked operation as an integer of this type.
#[inline]
pub(crate) fn checked_integer(ty: &Type, value: Option<i64>) -> Result<Datum<'static>> {
    value.filter(|value| fits(ty, *value)).map(Datum::Int).ok_or_else(|| out_of_range(ty))
}

pub(crate) fn float_overflow() -> SqlError {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: overflow")
}

fn float_underflow() -> SqlError {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: underflow")
}

/// Rounds a result to a float type. It may be infinite or zero only where the operands account for that.
#[inline]
pub(crate) fn checked_float(ty: &Type, value: f64, may_be_infinite: bool, may_be_zero: bool) -> Result<f64> {
    match if *ty == Type::Float4 { f64::from(value as f32) } else { value } {
        value if value.is_infinite() && !may_be_infinite => Err(float_overflow()),
        0.0 if !may_be_zero => Err(float_underflow()),
        value => Ok(value),
    }
}

fn narrow_float<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let value = call.float(0);
    Ok(checked_float(call.returns, value, value.is_infinite(), value == 0.0)?.into())
}

fn float_to_integer<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let rounded = call.float(0).round_ties_even();
    checked_integer(call.returns, (i64::MIN as f64..-(i64::MIN as f64)).contains(&rounded).then_some(rounded as i64))
}

fn numeric_to_integer<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let number = call.numeric(0);
    number.require_finite(call.returns)?;
    checked_integer(call.returns, number.to_i64())
}

fn numeric_to_double<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let number = call.numeric(0);
    let value = checked_float(call.returns, number.to_f64(), !number.is_finite(), number.is_zero());
    Ok(value.map_err(|_| float_out_of_range(call.returns, &number.to_string()))?.into())
}

fn bytes_to_integer<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (bytes, size) = (call.bytes(0), call.returns.size() as usize);
    if bytes.len() > size {
        return Err(out_of_range(call.returns));
    }
    let unused_bits = 64 - 8 * size;
    let bits = bytes.iter().fold(0, |bits, byte| bits << 8 | i64::from(*byte));
    Ok((bits << unused_bits >> unused_bits).into())
}
