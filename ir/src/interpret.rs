//! Runs a function without compiling it.
//!
//! Invariant: a register holds an `Int` sign-extended, a `Bool` as 0 or 1, and a `Float` as its bits.
#![allow(unsafe_code)]

use crate::{Binary, Compare, Function, Instruction, Op, Type, Unary, Value, Width};

/// Keeps its registers between runs.
#[derive(Default)]
pub struct Interpreter {
    registers: Vec<i128>,
    /// The instructions that the last run executed.
    pub steps: u64,
}

impl Interpreter {
    /// # Safety
    /// The function must pass [`verify`](crate::verify), and its loads, stores and calls must be valid for these arguments.
    pub unsafe fn run(&mut self, function: &Function, frame: *mut u8, count: i64) -> i64 {
        let needed = function.types.len() + function.variables.len();
        if self.registers.len() < needed {
            self.registers.resize(needed, 0);
        }
        let (values, variables) = self.registers.split_at_mut(function.types.len());
        let (mut position, mut steps) = (0, 0);
        loop {
            steps += 1;
            let Instruction { result, op } = &function.code[position];
            position += 1;
            let get = |value: Value| values[value.0 as usize];
            values[result.0 as usize] = match *op {
                Op::Frame => frame.expose_provenance() as i128,
                Op::Count => count.into(),
                Op::Constant(bits) => bits,
                Op::Get(variable) => variables[variable.0 as usize],
                Op::Set(variable, value) => {
                    variables[variable.0 as usize] = get(value);
                    continue;
                }
                Op::Binary(op, left, right) => binary(op, function.type_of(left), get(left), get(right)),
                Op::Compare(op, left, right) => compare(op, function.type_of(left), get(left), get(right)).into(),
                Op::Unary(op, value) => unary(op, get(value)),
                Op::Select(condition, then, otherwise) => get(if get(condition) != 0 { then } else { otherwise }),
                // SAFETY: the caller vouches for the address.
                Op::Load(width, address) => unsafe { load(width, pointer(get(address))) },
                Op::Store(width, address, value) => {
                    // SAFETY: the caller vouches for the address.
                    unsafe { store(width, pointer(get(address)), get(value)) };
                    continue;
                }
                Op::Call(host, args) => {
                    let [a, b, c, d] = args.map(|arg| get(arg) as i64);
                    // SAFETY: the caller vouches for the arguments.
                    unsafe { (host.function)(a, b, c, d) }.into()
                }
                Op::Prefetch(_) | Op::Label(_) => continue,
                Op::Jump(label) => {
                    position = function.labels[label.0 as usize] + 1;
                    continue;
                }
                Op::Branch { condition, then, otherwise, .. } => {
                    position = function.labels[if get(condition) != 0 { then } else { otherwise }.0 as usize] + 1;
                    continue;
                }
                Op::Return(value) => {
                    self.steps = steps;
                    return get(value) as i64;
                }
            };
        }
    }
}

fn pointer(address: i128) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

fn float(bits: i128) -> f64 {
    f64::from_bits(bits as u64)
}

fn float_bits(value: f64) -> i128 {
    (value.to_bits() as i64).into()
}

#[inline]
fn binary(op: Binary, ty: Option<Type>, a: i128, b: i128) -> i128 {
    if ty == Some(Type::Float) {
        return float_bits(match op {
            Binary::Add => float(a) + float(b),
            Binary::Sub => float(a) - float(b),
            Binary::Mul => float(a) * float(b),
            _ => float(a) / float(b),
        });
    }
    let wide = ty == Some(Type::Wide);
    let result = match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div => (a as i64 / b as i64).into(),
        Binary::Rem => (a as i64 % b as i64).into(),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft if wide => a.wrapping_shl(b as u32),
        Binary::ShiftLeft => (a as i64).wrapping_shl(b as u32).into(),
        Binary::ShiftRight if wide => (a as u128).wrapping_shr(b as u32) as i128,
        Binary::ShiftRight => (a as u64).wrapping_shr(b as u32).into(),
    };
    if wide { result } else { (result as i64).into() }
}

#[inline]
fn compare(op: Compare, ty: Option<Type>, a: i128, b: i128) -> bool {
    fn ordered<T: PartialOrd>(op: Compare, a: T, b: T) -> bool {
        match op {
            Compare::Eq => a == b,
            Compare::NotEq => a != b,
            Compare::Less | Compare::Below => a < b,
            Compare::LessOrEq => a <= b,
        }
    }
    match (op, ty) {
        (_, Some(Type::Float)) => ordered(op, float(a), float(b)),
        // Sign extension keeps the unsigned order.
        (Compare::Below, _) => ordered(op, a as u128, b as u128),
        _ => ordered(op, a, b),
    }
}

#[inline]
fn unary(op: Unary, value: i128) -> i128 {
    match op {
        Unary::FromBool | Unary::Widen | Unary::FloatBits => value,
        Unary::Narrow => (value as i64).into(),
        Unary::ToFloat => float_bits(value as i64 as f64),
        Unary::CountOnes => (value as i64).count_ones().into(),
        Unary::SwapBytes => (value as i64).swap_bytes().into(),
    }
}

/// Reads as [`Op::Load`] does.
///
/// # Safety
/// `address` must be valid for a read of that width.
#[inline]
pub unsafe fn load(width: Width, address: *const u8) -> i128 {
    // SAFETY: the caller vouches for the address.
    unsafe {
        match width {
            Width::U8 => address.read().into(),
            Width::U16 => address.cast::<u16>().read_unaligned().into(),
            Width::U32 => address.cast::<u32>().read_unaligned().into(),
            Width::Int | Width::Float => address.cast::<i64>().read_unaligned().into(),
            Width::Wide => address.cast::<i128>().read_unaligned(),
        }
    }
}

/// Writes as [`Op::Store`] does.
///
/// # Safety
/// `address` must be valid for a write of that width.
#[inline]
pub unsafe fn store(width: Width, address: *mut u8, value: i128) {
    // SAFETY: the caller vouches for the address.
    unsafe {
        match width {
            Width::U8 => address.write(value as u8),
            Width::U16 => address.cast::<u16>().write_unaligned(value as u16),
            Width::U32 => address.cast::<u32>().write_unaligned(value as u32),
            Width::Int | Width::Float => address.cast::<i64>().write_unaligned(value as i64),
            Width::Wide => address.cast::<i128>().write_unaligned(value),
        }
    }
}
