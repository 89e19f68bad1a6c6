//! Writes a function. Methods take `&self`, so that calls can nest like the expressions they build.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::{Binary, Compare, Function, Host, Instruction, Label, Op, Type, Unary, Value, Variable, Width};

/// A value, or a constant that takes the type of the value beside it.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Value(Value),
    Constant(i128),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Operand::Value(value)
    }
}

impl From<i128> for Operand {
    fn from(constant: i128) -> Self {
        Operand::Constant(constant)
    }
}

#[derive(Default)]
pub struct Builder(RefCell<State>);

#[derive(Default)]
struct State {
    /// Runs once, before the body, so its values can be used anywhere.
    prologue: Vec<Instruction>,
    body: Vec<Instruction>,
    in_prologue: bool,
    definitions: Vec<(Op, Option<Type>)>,
    constants: HashMap<(Type, i128), Value>,
    variables: Vec<Type>,
    labels: u32,
}

macro_rules! operators {
    ($method:ident, $kind:ident: $($name:ident $op:ident),*) => {
        $(pub fn $name(&self, left: Value, right: impl Into<Operand>) -> Value {
            self.$method($kind::$op, left, self.operand(self.type_of(left), right))
        })*
    };
}

impl Builder {
    fn emit(&self, op: Op, ty: Option<Type>) -> Value {
        let state = &mut *self.0.borrow_mut();
        let result = Value(state.definitions.len() as u32);
        state.definitions.push((op, ty));
        if state.in_prologue { &mut state.prologue } else { &mut state.body }.push(Instruction { result, op });
        result
    }

    fn definition(&self, value: Value) -> Op {
        self.0.borrow().definitions[value.0 as usize].0
    }

    fn operand(&self, ty: Type, operand: impl Into<Operand>) -> Value {
        match operand.into() {
            Operand::Value(value) => value,
            Operand::Constant(bits) => self.constant(ty, bits),
        }
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.0.borrow().definitions[value.0 as usize].1.expect("the instruction gives a value")
    }

    /// Puts what `build` emits, which must not branch, at the start of the function.
    pub fn hoisted<T>(&self, build: impl FnOnce() -> T) -> T {
        let was_in_prologue = std::mem::replace(&mut self.0.borrow_mut().in_prologue, true);
        let built = build();
        self.0.borrow_mut().in_prologue = was_in_prologue;
        built
    }

    pub fn frame(&self) -> Value {
        self.hoisted(|| self.emit(Op::Frame, Some(Type::Int)))
    }

    pub fn count(&self) -> Value {
        self.hoisted(|| self.emit(Op::Count, Some(Type::Int)))
    }

    pub fn constant(&self, ty: Type, bits: i128) -> Value {
        let bits = if ty == Type::Wide { bits } else { bits as i64 as i128 };
        if let Some(&value) = self.0.borrow().constants.get(&(ty, bits)) {
            return value;
        }
        let value = self.hoisted(|| self.emit(Op::Constant(bits), Some(ty)));
        self.0.borrow_mut().constants.insert((ty, bits), value);
        value
    }

    pub fn int(&self, value: i128) -> Value {
        self.constant(Type::Int, value)
    }

    pub fn bool(&self, value: bool) -> Value {
        self.constant(Type::Bool, value.into())
    }

    pub fn float(&self, value: f64) -> Value {
        self.constant(Type::Float, value.to_bits().into())
    }

    pub fn as_constant(&self, value: Value) -> Option<i128> {
        if let Op::Constant(bits) = self.definition(value) { Some(bits) } else { None }
    }

    /// Folds the identities that generators meet when a value cannot be NULL or an offset is zero.
    pub fn binary(&self, op: Binary, left: Value, right: Value) -> Value {
        let ty = self.type_of(left);
        match (op, ty, self.as_constant(left), self.as_constant(right)) {
            (_, Type::Float, ..) => {}
            (Binary::Xor, _, Some(a), Some(b)) => return self.constant(ty, a ^ b),
            (Binary::And, Type::Bool, Some(1), _) | (Binary::Or, Type::Bool, _, Some(1)) => return right,
            (Binary::And, Type::Bool, _, Some(1)) | (Binary::Or, Type::Bool, Some(1), _) => return left,
            (Binary::And, _, Some(0), _) | (Binary::Mul, _, _, Some(1)) => return left,
            (Binary::And, _, _, Some(0)) | (Binary::Add | Binary::Or | Binary::Xor, _, Some(0), _) => return right,
            (Binary::Mul | Binary::Div | Binary::Rem, ..) => {}
            (_, _, _, Some(0)) => return left,
            _ => {}
        }
        self.emit(Op::Binary(op, left, right), Some(ty))
    }

    pub fn compare(&self, op: Compare, left: Value, right: Value) -> Value {
        match (op, self.definition(left), self.as_constant(right)) {
            (Compare::NotEq, Op::Unary(Unary::FromBool, condition), Some(0)) => condition,
            (Compare::NotEq, Op::Constant(bits), Some(other)) if self.type_of(left) != Type::Float => {
                self.bool(bits != other)
            }
            _ => self.emit(Op::Compare(op, left, right), Some(Type::Bool)),
        }
    }

    operators!(binary, Binary: add Add, sub Sub, mul Mul, div Div, rem Rem, and And, or Or, xor Xor);
    operators!(binary, Binary: shift_left ShiftLeft, shift_right ShiftRight);
    operators!(compare, Compare: eq Eq, ne NotEq, less Less, less_or_eq LessOrEq, below Below);

    pub fn not(&self, condition: Value) -> Value {
        self.xor(condition, 1)
    }

    pub fn unary(&self, op: Unary, value: Value) -> Value {
        let ty = match op {
            Unary::Widen => Type::Wide,
            Unary::ToFloat => Type::Float,
            _ => Type::Int,
        };
        match (op, self.definition(value)) {
            (Unary::FromBool | Unary::Widen | Unary::Narrow, Op::Constant(bits)) => self.constant(ty, bits),
            (Unary::Narrow, Op::Unary(Unary::Widen, narrow)) => narrow,
            _ => self.emit(Op::Unary(op, value), Some(ty)),
        }
    }

    /// Converts between `Bool`, `Int` and `Wide`.
    pub fn convert(&self, value: Value, to: Type) -> Value {
        match (self.type_of(value), to) {
            (from, to) if from == to => value,
            (_, Type::Bool) => self.ne(value, 0),
            (Type::Bool, _) => self.convert(self.unary(Unary::FromBool, value), to),
            (_, Type::Wide) => self.unary(Unary::Widen, value),
            _ => self.unary(Unary::Narrow, value),
        }
    }

    pub fn select(&self, condition: Value, then: impl Into<Operand>, otherwise: Value) -> Value {
        let ty = self.type_of(otherwise);
        let then = self.operand(ty, then);
        match self.as_constant(condition) {
            _ if then == otherwise => then,
            Some(0) => otherwise,
            Some(_) => then,
            None => self.emit(Op::Select(condition, then, otherwise), Some(ty)),
        }
    }

    /// The address of item `index` in an array of items of `size` bytes.
    pub fn element(&self, array: Value, index: Value, size: usize) -> Value {
        self.add(array, self.mul(index, size as i128))
    }

    pub fn offset(&self, address: Value, bytes: usize) -> Value {
        self.add(address, bytes as i128)
    }

    pub fn load(&self, width: Width, address: Value) -> Value {
        self.emit(Op::Load(width, address), Some(width.ty()))
    }

    pub fn load_element(&self, width: Width, array: Value, index: Value) -> Value {
        self.load(width, self.element(array, index, width.bytes()))
    }

    pub fn store(&self, width: Width, address: Value, value: impl Into<Operand>) {
        let value = self.convert(self.operand(width.ty(), value), width.ty());
        self.emit(Op::Store(width, address, value), None);
    }

    pub fn prefetch(&self, address: Value) {
        self.emit(Op::Prefetch(address), None);
    }

    /// Arguments that are left out are zero.
    pub fn call(&self, host: &'static Host, args: &[Value]) -> Value {
        let args = std::array::from_fn(|index| args.get(index).copied().unwrap_or_else(|| self.int(0)));
        self.emit(Op::Call(host, args), Some(Type::Int))
    }

    pub fn variable(&self, initial: Value) -> Variable {
        let ty = self.type_of(initial);
        self.0.borrow_mut().variables.push(ty);
        let variable = Variable(self.0.borrow().variables.len() as u32 - 1);
        self.set(variable, initial);
        variable
    }

    pub fn get(&self, variable: Variable) -> Value {
        let ty = self.0.borrow().variables[variable.0 as usize];
        self.emit(Op::Get(variable), Some(ty))
    }

    pub fn set(&self, variable: Variable, value: Value) {
        self.emit(Op::Set(variable, value), None);
    }

    pub fn label(&self) -> Label {
        self.0.borrow_mut().labels += 1;
        Label(self.0.borrow().labels - 1)
    }

    /// Starts the label's block. The block before falls through to it, if it has not ended.
    pub fn place(&self, label: Label) {
        if !self.0.borrow().body.last().is_some_and(|last| last.op.ends_block()) {
            self.jump(label);
        }
        self.emit(Op::Label(label), None);
    }

    pub fn jump(&self, label: Label) {
        self.emit(Op::Jump(label), None);
    }

    fn branch(&self, condition: Value, then: Label, otherwise: Label, rare: bool) {
        self.emit(Op::Branch { condition, then, otherwise, rare }, None);
    }

    pub fn jump_if(&self, condition: Value, target: Label) {
        if self.as_constant(condition) != Some(0) {
            let onward = self.label();
            self.branch(condition, target, onward, false);
            self.place(onward);
        }
    }

    pub fn jump_unless(&self, condition: Value, target: Label) {
        if self.as_constant(condition) != Some(1) {
            let onward = self.label();
            self.branch(condition, onward, target, false);
            self.place(onward);
        }
    }

    /// Runs what `then` emits only where the condition holds. It is not called if that is never.
    pub fn when(&self, condition: Value, then: impl FnOnce()) {
        self.conditional(condition, false, then);
    }

    pub fn when_rarely(&self, condition: Value, then: impl FnOnce()) {
        self.conditional(condition, true, then);
    }

    fn conditional(&self, condition: Value, rare: bool, then: impl FnOnce()) {
        if self.as_constant(condition) != Some(0) {
            let (body, after) = (self.label(), self.label());
            self.branch(condition, body, after, rare);
            self.place(body);
            then();
            self.place(after);
        }
    }

    pub fn ret(&self, value: Value) {
        self.emit(Op::Return(value), None);
    }

    /// Drops the instructions that have no effect and whose values nothing uses.
    pub fn finish(self) -> Function {
        let State { prologue, body, definitions, variables, labels, .. } = self.0.into_inner();
        let mut used = vec![false; definitions.len()];
        let mut code = Vec::with_capacity(definitions.len());
        for instruction in prologue.into_iter().chain(body).rev() {
            let index = instruction.result.0 as usize;
            if used[index] || definitions[index].1.is_none() || matches!(instruction.op, Op::Call(..)) {
                instruction.op.operands().for_each(|operand| used[operand.0 as usize] = true);
                code.push(instruction);
            }
        }
        code.reverse();
        let mut labels = vec![usize::MAX; labels as usize];
        for (position, instruction) in code.iter().enumerate() {
            if let Op::Label(label) = instruction.op {
                labels[label.0 as usize] = position;
            }
        }
        Function { code, types: definitions.into_iter().map(|(_, ty)| ty).collect(), variables, labels }
    }
}
