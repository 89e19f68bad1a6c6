//! Arithmetic on `numeric`, and the rules for which results keep one static scale.

use super::{doc, type_of_first};
use crate::function::{Argument, Call, Function, Kernel, Returns};
use crate::numeric::{self, Numeric, Rounding};
use crate::{DECIMAL_DIGITS_MAX, Datum, Result, Type, bail};

/// A result whose bound passes 38 digits stays a `Decimal` if it keeps this many digits before the point.
/// Bounds grow far faster than real values do.
const WHOLE_DIGITS_MIN: i64 = 24;

/// The largest argument whose factorial a `numeric` holds.
const FACTORIAL_MAX: i64 = 32_177;

type Rule = fn(&[Argument]) -> Result<Type>;

const DYNAMIC: Rule = |_| Ok(Type::Numeric);

const UNARY: [(&str, Rule, &str, Kernel); 16] = [
    ("-", type_of_first, doc::NEGATE, |call| call.new_numeric(&-&call.numeric(0))),
    ("+", type_of_first, doc::PLUS, |call| Ok(call.args[0])),
    ("@", type_of_first, doc::ABS, |call| call.new_numeric(&call.numeric(0).abs())),
    ("abs", type_of_first, doc::ABS, |call| call.new_numeric(&call.numeric(0).abs())),
    ("sign", rounded_type, doc::SIGN, sign),
    ("ceil", rounded_type, doc::CEIL, |call| rescale(call, Rounding::Ceiling)),
    ("ceiling", rounded_type, doc::CEIL, |call| rescale(call, Rounding::Ceiling)),
    ("floor", rounded_type, doc::FLOOR, |call| rescale(call, Rounding::Floor)),
    ("round", rounded_type, "Rounds to an integer, away from zero on a tie.", |call| rescale(call, Rounding::Nearest)),
    ("trunc", rounded_type, doc::TRUNC, |call| rescale(call, Rounding::TowardZero)),
    ("trim_scale", DYNAMIC, "Drops zeros at the end of the fraction.", |call| {
        call.new_numeric(&call.numeric(0).trim_scale())
    }),
    ("sqrt", DYNAMIC, doc::SQRT, |call| call.new_numeric(&call.numeric(0).sqrt()?)),
    ("exp", DYNAMIC, doc::EXP, |call| call.new_numeric(&call.numeric(0).exp()?)),
    ("ln", DYNAMIC, doc::LN, |call| call.new_numeric(&call.numeric(0).ln()?)),
    ("log", DYNAMIC, doc::LOG10, log10),
    ("log10", DYNAMIC, doc::LOG10, log10),
];

const BINARY: [(&str, Rule, &str, Kernel); 13] = [
    ("+", sum_type, doc::ADD, |call| binary(call, |a, b| Ok(a + b))),
    ("-", sum_type, doc::SUBTRACT, |call| binary(call, |a, b| Ok(a - b))),
    ("*", product_type, doc::MULTIPLY, |call| binary(call, |a, b| Ok(a * b))),
    ("/", DYNAMIC, doc::DIVIDE, |call| result(call, &call.numeric(0).divide(&call.numeric(1))?)),
    ("%", remainder_type, doc::REMAINDER, |call| binary(call, Numeric::remainder)),
    ("mod", remainder_type, doc::REMAINDER, |call| binary(call, Numeric::remainder)),
    ("div", DYNAMIC, "The quotient, truncated toward zero.", |call| binary(call, Numeric::divide_whole)),
    ("gcd", DYNAMIC, doc::GCD, |call| binary(call, |a, b| Ok(a.gcd(b)))),
    ("lcm", DYNAMIC, doc::LCM, |call| binary(call, |a, b| Ok(a.lcm(b)))),
    ("^", DYNAMIC, doc::POWER, |call| binary(call, Numeric::power)),
    ("power", DYNAMIC, doc::POWER, |call| binary(call, Numeric::power)),
    ("pow", DYNAMIC, doc::POWER, |call| binary(call, Numeric::power)),
    ("log", DYNAMIC, "The logarithm of the second number to the base of the first.", |call| {
        binary(call, |base, x| x.log(base))
    }),
];

pub(super) fn declare(table: &mut Vec<Function>) {
    use Returns::Computed;
    use Type::{Int4, Int8, Numeric};
    table.extend(UNARY.map(|(name, rule, doc, kernel)| Function::scalar(name, [Numeric], Computed(rule), doc, kernel)));
    table.extend(
        BINARY.map(|(name, rule, doc, kernel)| Function::scalar(name, [Numeric, Numeric], Computed(rule), doc, kernel)),
    );
    table.extend([
        Function::scalar(
            "round",
            [Numeric, Int4],
            Computed(rounded_type),
            "Rounds to a number of decimal places.",
            |call| rescale(call, Rounding::Nearest),
        ),
        Function::scalar(
            "trunc",
            [Numeric, Int4],
            Computed(rounded_type),
            "Cuts to a number of decimal places.",
            |call| rescale(call, Rounding::TowardZero),
        ),
        Function::scalar("scale", [Numeric], Int4, "The count of digits after the decimal point.", |call| {
            Ok(call.numeric(0).scale().map(i64::from).into())
        }),
        Function::scalar("min_scale", [Numeric], Int4, "The least scale that holds the value.", |call| {
            Ok(call.numeric(0).trim_scale().scale().map(i64::from).into())
        }),
        Function::scalar(
            "factorial",
            [Int8],
            Numeric,
            "The product of the integers from 1 to the argument.",
            factorial,
        ),
    ]);
}

/// The most digits before the point that an argument has, and its scale. A constant is taken at its own size.
fn shape(arg: &Argument) -> Option<(i64, i64)> {
    let mut ty = arg.ty.as_decimal()?;
    if let Some(constant) = arg.constant.and_then(Datum::non_null) {
        ty = Numeric::from_datum(&ty, constant).literal_type();
    }
    let (precision, scale) = ty.precision_and_scale()?;
    Some((i64::from(precision) - i64::from(scale), scale.into()))
}

/// The type of a result that has at most `whole` digits before the point.
fn bounded(args: &[Argument], (whole, scale): (i64, i64)) -> Type {
    let room = i64::from(DECIMAL_DIGITS_MAX) - scale;
    let may_cap = room >= WHOLE_DIGITS_MIN && args.iter().any(|arg| arg.constant.is_none());
    if room < 0 || (whole > room && !may_cap) {
        return Type::Numeric;
    }
    Type::Decimal { precision: (whole.clamp(0, room) + scale).max(1) as u8, scale: scale as u8 }
}

fn binary_type(args: &[Argument], bound: impl Fn((i64, i64), (i64, i64)) -> (i64, i64)) -> Result<Type> {
    Ok(shape(&args[0]).zip(shape(&args[1])).map_or(Type::Numeric, |(left, right)| bounded(args, bound(left, right))))
}

fn sum_type(args: &[Argument]) -> Result<Type> {
    binary_type(args, |left, right| (left.0.max(right.0) + 1, left.1.max(right.1)))
}

fn product_type(args: &[Argument]) -> Result<Type> {
    binary_type(args, |left, right| (left.0 + right.0, left.1 + right.1))
}

fn remainder_type(args: &[Argument]) -> Result<Type> {
    binary_type(args, |left, right| (left.0.min(right.0), left.1.max(right.1)))
}

/// For rounding to the places in the second argument, or to none.
fn rounded_type(args: &[Argument]) -> Result<Type> {
    let places = args.get(1).map_or(Some(0), |places| places.constant?.non_null().map(Datum::int));
    let bound = shape(&args[0]).zip(places).map(|((whole, _), places)| (whole.max(0) + 1, places.max(0)));
    Ok(bound.map_or(Type::Numeric, |bound| bounded(args, bound)))
}

#[inline]
fn binary<'a>(call: &Call<'a>, operate: impl Fn(&Numeric, &Numeric) -> Result<Numeric>) -> Result<Datum<'a>> {
    result(call, &operate(&call.numeric(0), &call.numeric(1))?)
}

#[inline]
fn rescale<'a>(call: &Call<'a>, rounding: Rounding) -> Result<Datum<'a>> {
    let places = call.args.get(1).map_or(0, |places| places.int() as i32);
    result(call, &call.numeric(0).rescale(places, rounding))
}

#[inline(always)]
fn result<'a>(call: &Call<'a>, number: &Numeric) -> Result<Datum<'a>> {
    call.new_numeric(number)
        .map_err(|error| if *call.returns == Type::Numeric { error } else { numeric::too_many_digits() })
}

fn sign<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let number = call.numeric(0);
    call.new_numeric(&if number.is_nan() { number } else { i64::from(number.signum()).into() })
}

fn log10<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    call.new_numeric(&call.numeric(0).log(&10.into())?)
}

fn factorial<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    match call.int(0) {
        ..0 => bail!(NUMERIC_VALUE_OUT_OF_RANGE, "factorial of a negative number is undefined"),
        n @ 0..=FACTORIAL_MAX => call.new_numeric(&(2..=n).fold(Numeric::from(1), |product, n| &product * &n.into())),
        _ => Err(numeric::overflow()),
    }
}
