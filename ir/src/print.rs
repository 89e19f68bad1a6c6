//! The text form, for `EXPLAIN (CODE)` and golden tests.

use std::fmt::{Display, Formatter, Result};

use crate::{Function, Instruction, Op, Type};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> Result {
        for &Instruction { result, op } in &self.code {
            let ty = self.type_of(result);
            let name = match op {
                Op::Label(label) => {
                    writeln!(f, "L{}:", label.0)?;
                    continue;
                }
                Op::Constant(bits) if ty == Some(Type::Float) => format!("{:?}", f64::from_bits(bits as u64)),
                Op::Constant(bits) => bits.to_string(),
                Op::Frame | Op::Count => format!("{op:?}"),
                Op::Get(variable) => format!("Get x{}", variable.0),
                Op::Set(variable, _) => format!("Set x{}", variable.0),
                Op::Binary(op, ..) => format!("{op:?}"),
                Op::Compare(op, ..) => format!("{op:?}"),
                Op::Unary(op, _) => format!("{op:?}"),
                Op::Select(..) => "Select".into(),
                Op::Load(width, _) => format!("Load.{width:?}"),
                Op::Store(width, ..) => format!("Store.{width:?}"),
                Op::Prefetch(_) => "Prefetch".into(),
                Op::Call(host, _) => format!("Call {}", host.name),
                Op::Jump(label) => format!("Jump L{}", label.0),
                Op::Branch { then, otherwise, rare, .. } => {
                    format!("Branch L{}{} else L{} if", then.0, if rare { " (rare)" } else { "" }, otherwise.0)
                }
                Op::Return(_) => "Return".into(),
            };
            match ty {
                Some(ty) => write!(f, "  v{}: {ty:?} = {name}", result.0)?,
                None => write!(f, "  {name}")?,
            }
            op.operands().try_for_each(|operand| write!(f, " v{}", operand.0))?;
            writeln!(f)?;
        }
        Ok(())
    }
}
