//! Translates a function to an LLVM module, an instruction at a time.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::Module;
use inkwell::types::{BasicTypeEnum, IntType};
use inkwell::values::{BasicMetadataValueEnum, BasicValue, BasicValueEnum, FunctionValue, IntValue, PointerValue};
use inkwell::{AddressSpace, FloatPredicate, IntPredicate};
use wimble_ir::{Binary, Compare, Function, Op, Type, Unary, Value, Width};

type Result<T> = std::result::Result<T, BuilderError>;

/// How much more often the usual side of a rare branch is taken.
const USUAL_BRANCH_WEIGHT: u64 = 2000;

pub fn lower<'c>(context: &'c Context, function: &Function, name: &str, features: &str) -> Result<Module<'c>> {
    let (module, int) = (context.create_module("pipeline"), context.i64_type());
    let target = module.add_function(name, int.fn_type(&[int.into(); 2], false), None);
    let no_unwind = context.create_enum_attribute(Attribute::get_named_enum_kind_id("nounwind"), 0);
    target.add_attribute(AttributeLoc::Function, no_unwind);
    target.add_attribute(AttributeLoc::Function, context.create_string_attribute("target-features", features));
    let builder = context.create_builder();
    builder.position_at_end(context.append_basic_block(target, ""));
    let mut lowering = Lowering {
        context,
        module: &module,
        builder,
        function,
        target,
        blocks: function.labels.iter().map(|_| context.append_basic_block(target, "")).collect(),
        variables: Vec::new(),
        values: vec![None; function.types.len()],
    };
    for &ty in &function.variables {
        lowering.variables.push(lowering.builder.build_alloca(lowering.ty(ty), "")?);
    }
    for instruction in &function.code {
        lowering.values[instruction.result.0 as usize] = lowering.instruction(instruction.result, instruction.op)?;
    }
    for &block in lowering.blocks.iter().filter(|block| block.get_terminator().is_none()) {
        lowering.builder.position_at_end(block);
        lowering.builder.build_unreachable()?;
    }
    Ok(module)
}

struct Lowering<'a, 'c> {
    context: &'c Context,
    module: &'a Module<'c>,
    builder: Builder<'c>,
    function: &'a Function,
    target: FunctionValue<'c>,
    blocks: Vec<BasicBlock<'c>>,
    variables: Vec<PointerValue<'c>>,
    values: Vec<Option<BasicValueEnum<'c>>>,
}

impl<'c> Lowering<'_, 'c> {
    fn ty(&self, ty: Type) -> BasicTypeEnum<'c> {
        match ty {
            Type::Bool => self.context.bool_type().into(),
            Type::Int => self.context.i64_type().into(),
            Type::Wide => self.context.i128_type().into(),
            Type::Float => self.context.f64_type().into(),
        }
    }

    /// The type in memory, where it is narrower than in a register.
    fn narrow_type(&self, width: Width) -> Option<IntType<'c>> {
        match width {
            Width::U8 => Some(self.context.i8_type()),
            Width::U16 => Some(self.context.i16_type()),
            Width::U32 => Some(self.context.i32_type()),
            _ => None,
        }
    }

    fn value(&self, value: Value) -> BasicValueEnum<'c> {
        self.values[value.0 as usize].expect("a value is defined before its use")
    }

    fn int(&self, value: Value) -> IntValue<'c> {
        self.value(value).into_int_value()
    }

    fn pointer(&self, address: IntValue<'c>) -> Result<PointerValue<'c>> {
        self.builder.build_int_to_ptr(address, self.context.ptr_type(AddressSpace::default()), "")
    }

    /// Calls an intrinsic that is overloaded on the type of its first argument.
    fn intrinsic(&self, name: &str, args: &[BasicValueEnum<'c>]) -> Result<Option<BasicValueEnum<'c>>> {
        let declaration =
            Intrinsic::find(name).and_then(|found| found.get_declaration(self.module, &[args[0].get_type()]));
        let args: Vec<BasicMetadataValueEnum> = args.iter().map(|&arg| arg.into()).collect();
        let call = self.builder.build_call(declaration.expect("LLVM has the intrinsic"), &args, "")?;
        Ok(call.try_as_basic_value().basic())
    }

    fn instruction(&self, result: Value, op: Op) -> Result<Option<BasicValueEnum<'c>>> {
        let (builder, int) = (&self.builder, self.context.i64_type());
        let result_type = || self.ty(self.function.type_of(result).expect("the instruction gives a value"));
        Ok(Some(match op {
            Op::Frame => return Ok(self.target.get_nth_param(0)),
            Op::Count => return Ok(self.target.get_nth_param(1)),
            Op::Constant(bits) => match result_type() {
                BasicTypeEnum::IntType(ty) => {
                    ty.const_int_arbitrary_precision(&[bits as u64, (bits >> 64) as u64]).into()
                }
                float => builder.build_bit_cast(int.const_int(bits as u64, false), float, "")?,
            },
            Op::Get(variable) => builder.build_load(result_type(), self.variables[variable.0 as usize], "")?,
            Op::Binary(op, left, right) => self.binary(op, self.value(left), self.value(right))?,
            Op::Compare(op, left, right) => self.compare(op, self.value(left), self.value(right))?.into(),
            Op::Unary(Unary::CountOnes, value) => return self.intrinsic("llvm.ctpop", &[self.value(value)]),
            Op::Unary(Unary::SwapBytes, value) => return self.intrinsic("llvm.bswap", &[self.value(value)]),
            Op::Unary(Unary::FromBool, value) => builder.build_int_z_extend(self.int(value), int, "")?.into(),
            Op::Unary(Unary::Widen | Unary::Narrow, value) => {
                builder.build_int_cast_sign_flag(self.int(value), result_type().into_int_type(), true, "")?.into()
            }
            Op::Unary(Unary::ToFloat, value) => {
                builder.build_signed_int_to_float(self.int(value), self.context.f64_type(), "")?.into()
            }
            Op::Unary(Unary::FloatBits, value) => builder.build_bit_cast(self.value(value), int, "")?,
            Op::Select(condition, then, otherwise) => {
                builder.build_select(self.int(condition), self.value(then), self.value(otherwise), "")?
            }
            Op::Load(width, address) => {
                let narrow = self.narrow_type(width);
                let stored = narrow.map_or_else(result_type, Into::into);
                let loaded = builder.build_load(stored, self.pointer(self.int(address))?, "")?;
                loaded
                    .as_instruction_value()
                    .expect("a load is an instruction")
                    .set_alignment(1)
                    .expect("1 is an alignment");
                if narrow.is_some() {
                    builder.build_int_z_extend(loaded.into_int_value(), int, "")?.into()
                } else {
                    loaded
                }
            }
            Op::Call(host, args) => {
                let callee = self.pointer(int.const_int(host.function as usize as u64, false))?;
                let signature = int.fn_type(&[int.into(); 4], false);
                let call =
                    builder.build_indirect_call(signature, callee, &args.map(|arg| self.int(arg).into()), host.name)?;
                return Ok(call.try_as_basic_value().basic());
            }
            effect => return self.effect(effect).map(|()| None),
        }))
    }

    fn effect(&self, op: Op) -> Result<()> {
        let (builder, word) = (&self.builder, |value| self.context.i32_type().const_int(value, false));
        match op {
            Op::Set(variable, value) => {
                _ = builder.build_store(self.variables[variable.0 as usize], self.value(value))?
            }
            Op::Store(width, address, value) => {
                let value = match self.narrow_type(width) {
                    Some(narrow) => builder.build_int_truncate(self.int(value), narrow, "")?.into(),
                    None => self.value(value),
                };
                builder
                    .build_store(self.pointer(self.int(address))?, value)?
                    .set_alignment(1)
                    .expect("1 is an alignment");
            }
            Op::Prefetch(address) => {
                let (read, all_cache_levels, data) = (word(0).into(), word(3).into(), word(1).into());
                self.intrinsic(
                    "llvm.prefetch",
                    &[self.pointer(self.int(address))?.into(), read, all_cache_levels, data],
                )?;
            }
            Op::Label(label) => builder.position_at_end(self.blocks[label.0 as usize]),
            Op::Jump(label) => _ = builder.build_unconditional_branch(self.blocks[label.0 as usize])?,
            Op::Branch { condition, then, otherwise, rare } => {
                let [then, otherwise] = [then, otherwise].map(|label| self.blocks[label.0 as usize]);
                let branch = builder.build_conditional_branch(self.int(condition), then, otherwise)?;
                if rare {
                    let name = self.context.metadata_string("branch_weights");
                    let weights =
                        self.context.metadata_node(&[name.into(), word(1).into(), word(USUAL_BRANCH_WEIGHT).into()]);
                    branch.set_metadata(weights, self.context.get_kind_id("prof")).expect("weights are a node");
                }
            }
            Op::Return(value) => _ = builder.build_return(Some(&self.value(value)))?,
            _ => unreachable!("{op:?} gives a value"),
        }
        Ok(())
    }

    fn binary(&self, op: Binary, left: BasicValueEnum<'c>, right: BasicValueEnum<'c>) -> Result<BasicValueEnum<'c>> {
        let builder = &self.builder;
        if let (BasicValueEnum::FloatValue(a), BasicValueEnum::FloatValue(b)) = (left, right) {
            let result = match op {
                Binary::Add => builder.build_float_add(a, b, ""),
                Binary::Sub => builder.build_float_sub(a, b, ""),
                Binary::Mul => builder.build_float_mul(a, b, ""),
                _ => builder.build_float_div(a, b, ""),
            };
            return result.map(Into::into);
        }
        let (a, b) = (left.into_int_value(), right.into_int_value());
        let amount =
            || builder.build_and(b, b.get_type().const_int(u64::from(b.get_type().get_bit_width()) - 1, false), "");
        let result = match op {
            Binary::Add => builder.build_int_add(a, b, ""),
            Binary::Sub => builder.build_int_sub(a, b, ""),
            Binary::Mul => builder.build_int_mul(a, b, ""),
            Binary::Div => builder.build_int_signed_div(a, b, ""),
            Binary::Rem => builder.build_int_signed_rem(a, b, ""),
            Binary::And => builder.build_and(a, b, ""),
            Binary::Or => builder.build_or(a, b, ""),
            Binary::Xor => builder.build_xor(a, b, ""),
            Binary::ShiftLeft => builder.build_left_shift(a, amount()?, ""),
            Binary::ShiftRight => builder.build_right_shift(a, amount()?, false, ""),
        };
        result.map(Into::into)
    }

    fn compare(&self, op: Compare, left: BasicValueEnum<'c>, right: BasicValueEnum<'c>) -> Result<IntValue<'c>> {
        let (on_ints, on_floats) = match op {
            Compare::Eq => (IntPredicate::EQ, FloatPredicate::OEQ),
            Compare::NotEq => (IntPredicate::NE, FloatPredicate::UNE),
            Compare::Less => (IntPredicate::SLT, FloatPredicate::OLT),
            Compare::LessOrEq => (IntPredicate::SLE, FloatPredicate::OLE),
            Compare::Below => (IntPredicate::ULT, FloatPredicate::OLT),
        };
        match left {
            BasicValueEnum::FloatValue(left) => {
                self.builder.build_float_compare(on_floats, left, right.into_float_value(), "")
            }
            _ => self.builder.build_int_compare(on_ints, left.into_int_value(), right.into_int_value(), ""),
        }
    }
}
