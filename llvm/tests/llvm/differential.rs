//! Random functions must do the same when interpreted and when compiled.
#![allow(unsafe_code)]

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use wimble_ir::{Binary, Builder, Compare, Host, Interpreter, Type, Unary, Value, Width};
use wimble_llvm::{Effort, compile};

const FRAME_BYTES: usize = 1024;
const EDGES: [i128; 10] = [0, 1, -1, 63, 64, 127, i64::MAX as i128, i64::MIN as i128, i128::MAX, i128::MIN];
const FLOAT_EDGES: [f64; 7] = [0.0, -0.0, 1.5, f64::MAX, f64::MIN_POSITIVE, f64::INFINITY, f64::NAN];

static WEIGH: Host = {
    extern "C" fn function(a: i64, b: i64, c: i64, d: i64) -> i64 {
        a ^ b.rotate_left(1) ^ c.rotate_left(2) ^ d.rotate_left(3)
    }
    Host { name: "WEIGH", function }
};

struct Generator {
    rng: StdRng,
    b: Builder,
    values: Vec<Value>,
}

impl Generator {
    fn one_of<T: Copy>(&mut self, all: &[T]) -> T {
        *all.choose(&mut self.rng).unwrap()
    }

    fn value(&mut self, ty: Type) -> Value {
        let made: Vec<_> = self.values.iter().copied().filter(|&value| self.b.type_of(value) == ty).collect();
        if !made.is_empty() && self.rng.random_bool(0.8) {
            return self.one_of(&made);
        }
        let (edge, float) = (self.one_of(&EDGES), self.one_of(&FLOAT_EDGES));
        match ty {
            Type::Bool => self.b.bool(self.rng.random()),
            Type::Float => self.b.float(float),
            _ => self.b.constant(ty, edge),
        }
    }

    fn address(&mut self) -> Value {
        self.b.offset(self.b.frame(), self.rng.random_range(0..FRAME_BYTES - 16))
    }

    /// A NaN's bits are not defined, so none may reach memory or an integer.
    fn without_nan(&self, value: Value) -> Value {
        if self.b.type_of(value) == Type::Float { self.b.select(self.b.ne(value, value), 0, value) } else { value }
    }

    fn instruction(&mut self, depth: usize) {
        use Binary::*;
        let ty = self.one_of(&[Type::Bool, Type::Int, Type::Int, Type::Wide, Type::Float]);
        let (x, y, int, condition) = (self.value(ty), self.value(ty), self.value(Type::Int), self.value(Type::Bool));
        let width = self.one_of(&[Width::U8, Width::U16, Width::U32, Width::Int, Width::Wide, Width::Float]);
        let (address, stored) = (self.address(), self.value(width.ty()));
        let (operator, comparison) = match ty {
            Type::Bool => (self.one_of(&[And, Or, Xor]), self.one_of(&[Compare::Eq, Compare::NotEq])),
            Type::Float => (
                self.one_of(&[Add, Sub, Mul, Div]),
                self.one_of(&[Compare::Eq, Compare::NotEq, Compare::Less, Compare::LessOrEq]),
            ),
            _ => (
                self.one_of(&[Add, Sub, Mul, And, Or, Xor, ShiftLeft, ShiftRight]),
                self.one_of(&[Compare::Eq, Compare::NotEq, Compare::Less, Compare::LessOrEq, Compare::Below]),
            ),
        };
        let (division, unary) = (
            self.one_of(&[Div, Rem]),
            self.one_of(&[Unary::Widen, Unary::ToFloat, Unary::CountOnes, Unary::SwapBytes]),
        );
        let b = &self.b;
        let made = match self.rng.random_range(0..14) {
            0..=3 => b.binary(operator, x, y),
            4 => b.compare(comparison, x, y),
            5 => b.select(condition, x, y),
            6 => b.unary(unary, int),
            7 if ty == Type::Float => b.unary(Unary::FloatBits, self.without_nan(x)),
            7 => b.convert(x, Type::Int),
            8 => b.binary(division, b.load(Width::Int, address), b.select(b.below(b.add(int, 1), 2), 7, int)),
            9 => b.load(width, address),
            10 => b.call(&WEIGH, &[int, b.count(), b.convert(condition, Type::Int)]),
            11 if depth < 3 => self.repeat(x, b.and(int, 3), depth),
            _ => return b.store(width, address, self.without_nan(stored)),
        };
        self.values.push(made);
    }

    /// A loop that runs up to three times and changes a variable.
    fn repeat(&mut self, initial: Value, times: Value, depth: usize) -> Value {
        let (carried, left, again, done) =
            (self.b.variable(initial), self.b.variable(times), self.b.label(), self.b.label());
        self.b.place(again);
        self.b.jump_if(self.b.eq(self.b.get(left), 0), done);
        self.b.set(left, self.b.sub(self.b.get(left), 1));
        let outer = self.values.len();
        self.values.push(self.b.get(carried));
        (0..8).for_each(|_| self.instruction(depth + 1));
        let (next, condition) = (self.value(self.b.type_of(initial)), self.value(Type::Bool));
        self.b.when_rarely(condition, || self.b.set(carried, next));
        self.values.truncate(outer);
        self.b.jump(again);
        self.b.place(done);
        self.b.get(carried)
    }
}

#[test]
fn the_interpreter_and_llvm_agree() {
    for seed in 0..300 {
        let mut generator = Generator { rng: StdRng::seed_from_u64(seed), b: Builder::default(), values: Vec::new() };
        (0..80).for_each(|_| generator.instruction(0));
        let result = generator.value(Type::Int);
        generator.b.ret(result);
        let function = generator.b.finish();
        let effort = if seed % 2 == 0 { Effort::Quick } else { Effort::Optimized };
        let code =
            compile(&function, effort, "random").unwrap_or_else(|error| panic!("seed {seed}: {error}\n{function}"));

        let mut interpreted: [u8; FRAME_BYTES] = std::array::from_fn(|_| generator.rng.random());
        let mut compiled = interpreted;
        // SAFETY: every address is within the frame.
        let results = unsafe {
            (Interpreter::default().run(&function, interpreted.as_mut_ptr(), 5), code.run(compiled.as_mut_ptr(), 5))
        };
        assert!(results.0 == results.1 && interpreted == compiled, "seed {seed}\n{function}");
    }
}
