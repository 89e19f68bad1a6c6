//! Arithmetic and bit operators on integers.

use num_integer::Integer;

use super::{INTEGERS, doc};
use crate::cast::checked_integer;
use crate::function::{Call, Function, Kernel};
use crate::numeric::division_by_zero;
use crate::{Datum, Result, Type};

const UNARY: [(&str, &str, Kernel); 5] = [
    ("-", doc::NEGATE, |call| checked_integer(call.returns, call.int(0).checked_neg())),
    ("+", doc::PLUS, |call| Ok(call.args[0])),
    ("@", doc::ABS, abs),
    ("abs", doc::ABS, abs),
    ("~", "Inverts each bit.", |call| Ok((!call.int(0)).into())),
];

const BINARY: [(&str, &str, Kernel); 9] = [
    ("+", doc::ADD, |call| checked_integer(call.returns, call.int(0).checked_add(call.int(1)))),
    ("-", doc::SUBTRACT, |call| checked_integer(call.returns, call.int(0).checked_sub(call.int(1)))),
    ("*", doc::MULTIPLY, |call| checked_integer(call.returns, call.int(0).checked_mul(call.int(1)))),
    ("/", doc::DIVIDE, |call| checked_integer(call.returns, call.int(0).checked_div(divisor(call)?))),
    ("%", doc::REMAINDER, remainder),
    ("mod", doc::REMAINDER, remainder),
    ("&", "Bitwise AND.", |call| Ok((call.int(0) & call.int(1)).into())),
    ("|", "Bitwise OR.", |call| Ok((call.int(0) | call.int(1)).into())),
    ("#", "Bitwise exclusive OR.", |call| Ok((call.int(0) ^ call.int(1)).into())),
];

pub(super) fn declare(table: &mut Vec<Function>) {
    for ty in INTEGERS {
        let one = || ty.clone();
        table.extend(UNARY.map(|(name, doc, kernel)| Function::scalar(name, [one()], one(), doc, kernel)));
        table.extend(BINARY.map(|(name, doc, kernel)| Function::scalar(name, [one(), one()], one(), doc, kernel)));
        table.extend([
            Function::scalar("<<", [one(), Type::Int4], one(), "Shifts the bits left.", shift_left),
            Function::scalar(">>", [one(), Type::Int4], one(), "Shifts the bits right, keeping the sign.", |call| {
                Ok((call.int(0) >> shift_count(call)).into())
            }),
        ]);
        if ty != Type::Int2 {
            table.extend([
                Function::scalar("gcd", [one(), one()], one(), doc::GCD, |call| widened(call, i128::gcd)),
                Function::scalar("lcm", [one(), one()], one(), doc::LCM, |call| widened(call, i128::lcm)),
            ]);
        }
    }
}

fn abs<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    checked_integer(call.returns, call.int(0).checked_abs())
}

fn divisor(call: &Call) -> Result<i64> {
    if call.int(1) == 0 { Err(division_by_zero()) } else { Ok(call.int(1)) }
}

fn remainder<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    Ok(call.int(0).wrapping_rem(divisor(call)?).into())
}

/// The count wraps at the width of C's `int` or `long`, as it does in PostgreSQL.
fn shift_count(call: &Call) -> i64 {
    call.int(1) & if *call.returns == Type::Int8 { 63 } else { 31 }
}

fn shift_left<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let unused_bits = 64 - 8 * call.returns.size();
    Ok((call.int(0) << shift_count(call) << unused_bits >> unused_bits).into())
}

fn widened<'a>(call: &Call<'a>, combine: fn(&i128, &i128) -> i128) -> Result<Datum<'a>> {
    checked_integer(call.returns, combine(&call.int(0).into(), &call.int(1).into()).try_into().ok())
}
