//! Checks that a function is well typed and that each value is defined on every path to its uses.

use crate::{Binary, Compare, Function, Instruction, Label, Op, Type, Unary};

pub fn verify(function: &Function) -> Result<(), String> {
    let mut ended = false;
    for instruction in &function.code {
        if ended != matches!(instruction.op, Op::Label(_)) {
            return Err(format!("v{} breaks a block's bounds", instruction.result.0));
        }
        ended = instruction.op.ends_block();
        if targets(instruction.op).any(|label| function.labels[label.0 as usize] >= function.code.len()) {
            return Err(format!("v{} jumps to a label that is never placed", instruction.result.0));
        }
        if !is_well_typed(function, instruction) {
            return Err(format!("v{} has operands of the wrong type", instruction.result.0));
        }
    }
    if !ended {
        return Err("the last block does not end".into());
    }
    verify_definitions(function)
}

fn targets(op: Op) -> impl Iterator<Item = Label> {
    let labels = match op {
        Op::Jump(label) => [Some(label), None],
        Op::Branch { then, otherwise, .. } => [Some(then), Some(otherwise)],
        _ => [None, None],
    };
    labels.into_iter().flatten()
}

fn is_well_typed(function: &Function, instruction: &Instruction) -> bool {
    use Type::*;
    let Some(operands) = instruction.op.operands().map(|value| function.type_of(value)).collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    match (instruction.op, &operands[..]) {
        (Op::Binary(op, ..), &[left, right]) if left == right => match op {
            Binary::Add | Binary::Sub | Binary::Mul => left != Bool,
            Binary::Div => matches!(left, Int | Float),
            Binary::Rem => left == Int,
            Binary::And | Binary::Or | Binary::Xor => left != Float,
            Binary::ShiftLeft | Binary::ShiftRight => matches!(left, Int | Wide),
        },
        (Op::Compare(op, ..), &[left, right]) if left == right => match op {
            Compare::Eq | Compare::NotEq => true,
            Compare::Less | Compare::LessOrEq => left != Bool,
            Compare::Below => matches!(left, Int | Wide),
        },
        (Op::Unary(Unary::FromBool, _) | Op::Branch { .. }, operands) => operands == [Bool],
        (Op::Unary(Unary::Narrow, _), operands) => operands == [Wide],
        (Op::Unary(Unary::FloatBits, _), operands) => operands == [Float],
        (Op::Select(..), &[Bool, then, otherwise]) => then == otherwise,
        (Op::Set(variable, _), &[value]) => function.variables[variable.0 as usize] == value,
        (Op::Store(width, ..), &[Int, value]) => width.ty() == value,
        (Op::Binary(..) | Op::Compare(..) | Op::Select(..) | Op::Set(..) | Op::Store(..), _) => false,
        (_, operands) => operands.iter().all(|&operand| operand == Int),
    }
}

/// Follows the branches until the set of values known to be defined at each label stops shrinking.
fn verify_definitions(function: &Function) -> Result<(), String> {
    let mut at_label: Vec<Option<Vec<u64>>> = vec![None; function.labels.len()];
    let mut pending = vec![(0, vec![0u64; function.types.len().div_ceil(64)])];
    // Taking blocks in code order visits most of them once.
    while let Some(first) = (0..pending.len()).min_by_key(|&index| pending[index].0) {
        let (start, mut defined) = pending.swap_remove(first);
        for Instruction { result, op } in &function.code[start..] {
            if let Some(value) = op.operands().find(|value| defined[value.0 as usize / 64] >> (value.0 % 64) & 1 == 0) {
                return Err(format!("v{} uses v{} where it may not be defined", result.0, value.0));
            }
            defined[result.0 as usize / 64] |= 1 << (result.0 % 64);
            for label in targets(*op) {
                let known = &mut at_label[label.0 as usize];
                let common: Vec<u64> =
                    known.as_ref().unwrap_or(&defined).iter().zip(&defined).map(|(a, b)| a & b).collect();
                if known.as_ref() != Some(&common) {
                    let position = function.labels[label.0 as usize];
                    pending.retain(|(start, _)| *start != position);
                    pending.push((position, known.insert(common).clone()));
                }
            }
            if op.ends_block() {
                break;
            }
        }
    }
    Ok(())
}
