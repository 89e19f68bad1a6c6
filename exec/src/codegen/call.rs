//! Calls from generated code into the SQL library, a row at a time and only for the rows that reach them.

use wimble_ir::{Value, Width};
use wimble_sql::function::{Call, Kernel};
use wimble_sql::{Class, Datum, Result, Type, nested};

use super::{Pipeline, Val};
use crate::form::{Form, Nulls, Repr};
use crate::runtime::datums;
use crate::runtime::host::{self, Argument, Callee, NewAccumulator, Signature, Site};
use crate::runtime::rows::{Field, Layout};
use crate::runtime::view::View;

struct PreparedCall {
    site: usize,
    varying: Vec<Varying>,
}

/// An argument that is written for each call, with its places in the frame.
struct Varying {
    val: Val,
    datum: usize,
    /// Holds the bytes of a short string.
    view: Option<usize>,
}

impl Pipeline {
    /// Gives each argument that is not a constant a field.
    pub fn signature(layout: &mut Layout, args: &[Val], returns: &Type) -> Signature {
        let argument = |arg: &Val| match &arg.constant {
            Some(value) => Argument::Constant((**value).clone()),
            None => Argument::Stored(layout.add(arg.form.clone())),
        };
        Signature {
            arguments: args.iter().map(argument).collect(),
            types: args.iter().map(|arg| arg.ty().clone()).collect(),
            returns: returns.clone(),
        }
    }

    pub fn store_arguments(&self, row: Value, signature: &Signature, args: &[Val]) {
        for (argument, val) in signature.arguments.iter().zip(args) {
            if let Argument::Stored(field) = argument {
                self.store_field(row, field, val);
            }
        }
    }

    fn lay_out_result(&mut self, returns: &Type) -> Field {
        let (mut layout, start) = (Layout::default(), self.allocate(0));
        layout.reserve(start);
        let result = layout.add(Form::general(returns));
        self.allocate(layout.width() - start);
        result
    }

    fn add_site(&mut self, callee: Callee, args: &[Val], returns: &Type) -> PreparedCall {
        // Even an empty slice must be aligned.
        let (arguments, mut varying) = (self.allocate(args.len().max(1) * datums::BYTES), Vec::new());
        for (arg, datum) in args.iter().zip((arguments..).step_by(datums::BYTES)) {
            if let Some(value) = &arg.constant {
                self.preset(datum, datums::words(value.datum()));
                self.keep(value.clone());
            } else if arg.form.nulls != Nulls::Always {
                let is_string = matches!(arg.ty().class(), Class::Text | Class::Bytes);
                let (val, view) = (self.decode(arg.clone()), is_string.then(|| self.allocate(size_of::<View>())));
                assert_eq!(is_string, matches!(val.form.repr, Repr::View { .. }), "only strings are views");
                varying.push(Varying { val, datum, view });
            }
        }
        let types = args.iter().map(|arg| arg.ty().clone()).collect();
        self.sites.push(Site { arguments, types, returns: returns.clone(), callee });
        PreparedCall { site: self.sites.len() - 1, varying }
    }

    fn store_datum(&self, Varying { val, datum, view }: &Varying) {
        let (class, part) = (val.ty().class(), |offset| self.frame_address(datum + offset));
        self.store(Width::Int, part(0), self.select(val.null, 0, self.int(datums::tag(class).into())));
        match (class, *view) {
            (_, Some(view)) => {
                let [head, tail] = self.halves(val.data);
                self.store(Width::Wide, self.frame_address(view), val.data);
                let inline = self.frame_address(view + View::INLINE_OFFSET);
                self.store(Width::Int, part(datums::ADDRESS), self.select(self.is_long(head), tail, inline));
                self.store(Width::Int, part(datums::LENGTH), self.and(head, i128::from(u32::MAX)));
            }
            (Class::Wide, _) => self.store(Width::Wide, part(datums::WIDE), val.data),
            (Class::Float, _) => self.store(Width::Float, part(datums::WORD), val.data),
            _ => self.store(Width::Int, part(datums::WORD), val.data),
        }
    }

    fn make_call(&self, call: &PreparedCall, state: Value) {
        call.varying.iter().for_each(|argument| self.store_datum(argument));
        let host = if let Callee::Kernel(..) = self.sites[call.site].callee { &host::CALL } else { &host::ACCUMULATE };
        self.call_checked(host, &[self.int(call.site as i128), state]);
    }

    fn kernel_site(&mut self, kernel: Kernel, args: &[Val], returns: &Type) -> (PreparedCall, Field) {
        let result = self.lay_out_result(returns);
        (self.add_site(Callee::Kernel(kernel, result.clone()), args, returns), result)
    }

    pub fn call_kernel(&mut self, kernel: Kernel, strict: bool, args: &[Val], returns: &Type) -> Val {
        if strict && args.iter().any(|arg| arg.form.nulls == Nulls::Always) {
            return self.literal(&wimble_sql::Value::Null, returns);
        }
        let (call, result) = self.kernel_site(kernel, args, returns);
        let reached = self.is_reached();
        let runs = if strict { self.and(reached, self.not(self.any_null(args))) } else { reached };
        self.result_if(runs, &result, || self.make_call(&call, self.int(0)))
    }

    /// What a call leaves in the frame, or NULL where it does not run.
    fn result_if(&self, runs: Value, result: &Field, call: impl FnOnce()) -> Val {
        let (data, null) = (self.variable(self.constant(result.width.ty(), 0)), self.variable(self.bool(true)));
        self.when(runs, || {
            call();
            let val = self.load_field(self.frame_address(0), result);
            self.set(data, self.convert(val.data, result.width.ty()));
            self.set(null, val.null);
        });
        self.val(&result.form.ty, result.form.repr.clone(), self.get(data), self.get(null))
    }

    /// One field of a row.
    pub(super) fn field(&mut self, row: Val, index: usize, returns: &Type) -> Result<Val> {
        let of_entry =
            |row: Datum, _: &_, _: &_| Ok(nested::row_items(row).nth(index).unwrap_or(Datum::Null).to_value());
        if let Some(val) = self.tabulate(&row, returns, of_entry)? {
            return Ok(val);
        }
        let (row, mut result) = (self.decode(row), self.lay_out_result(returns));
        if let Repr::View { .. } = result.form.repr {
            // Its bytes are the row's own.
            result = result.narrowed(row.form.repr.clone());
        }
        let site = self.add_site(Callee::Field(index, result.clone()), &[], returns).site;
        let (reached, [head, tail]) = (self.is_reached(), self.halves(row.data));
        let call = || self.call_checked(&host::FIELD, &[self.int(site as i128), head, tail]);
        Ok(self.result_if(self.and(reached, self.not(row.null)), &result, call))
    }

    /// Calls a strict kernel whose result depends on its arguments alone, through a table if that is cheaper.
    pub fn call_pure(&mut self, kernel: Kernel, args: &[Val], returns: &Type) -> Result<Val> {
        let mut varying = args.iter().filter(|arg| arg.constant.is_none());
        if let (Some(operand), None) = (varying.next(), varying.next())
            && args.iter().all(|arg| arg.form.nulls != Nulls::Always)
        {
            let (types, env): (Vec<_>, _) = (args.iter().map(|arg| arg.ty().clone()).collect(), self.run.env.clone());
            let constants: Vec<_> = args.iter().map(|arg| arg.constant.clone()).collect();
            let table = self.tabulate(operand, returns, |value, arena, memo| {
                let args =
                    constants.iter().map(|constant| constant.as_ref().map_or(value, |constant| constant.datum()));
                let args = arena.alloc_slice_fill_iter(args);
                Ok(kernel(&Call { args, types: &types, returns, env: &env, arena, memo })?.to_value())
            });
            if let Some(val) = table? {
                return Ok(val);
            }
        }
        Ok(self.call_kernel(kernel, true, args, returns))
    }

    /// The inline result, unless `unsure` holds: then the kernel decides, and raises the error if there is one.
    /// The kernel must not give NULL for arguments that are not.
    pub fn or_kernel(
        &mut self,
        inline: Value,
        unsure: Value,
        repr: Repr,
        kernel: Kernel,
        args: &[Val],
        returns: &Type,
    ) -> Val {
        let (null, inline) = (self.any_null(args), self.convert(inline, repr.register()));
        if self.as_constant(unsure) == Some(0) {
            return self.val(returns, repr, inline, null);
        }
        let (call, result) = self.kernel_site(kernel, args, returns);
        let (data, reached) = (self.variable(inline), self.is_reached());
        self.when_rarely(self.and(unsure, self.and(reached, self.not(null))), || {
            self.make_call(&call, self.int(0));
            self.set(data, self.convert(self.load_field(self.frame_address(0), &result).data, repr.register()));
        });
        self.val(returns, repr, self.get(data), null)
    }

    /// Gives the row to the accumulator whose address is at `state`, where `counts` holds.
    pub fn accumulate(
        &mut self,
        new: NewAccumulator,
        grows: bool,
        args: &[Val],
        returns: &Type,
        state: Value,
        counts: Value,
    ) {
        let call = self.add_site(Callee::Accumulator { new, grows }, args, returns);
        self.when(counts, || self.make_call(&call, state));
    }

    /// The value of a host function that cannot fail, or 0 where `runs` does not hold.
    pub fn call_if(&self, runs: Value, host: &'static wimble_ir::Host, args: &[Value]) -> Value {
        let result = self.variable(self.int(0));
        self.when(runs, || self.set(result, self.call(host, args)));
        self.get(result)
    }
}
