//! Calls of users' code. One stage lays out the arguments of a batch, and the next reads the results.

use std::sync::Arc;

use wimble_ir::Width;
use wimble_planner::expr::{ColumnId, Expr, ExprKind};
use wimble_sql::{Result, SqlError, Value};

use crate::codegen::Pipeline;
use crate::form::Form;
use crate::runtime::BATCH_ROWS;
use crate::runtime::external::{BatchCall, BatchCaller};
use crate::runtime::rows::Layout;

/// The call that the planner has given a column, and what holds of the rows that need it.
pub(super) fn lifted(definition: &Expr) -> Option<(&Expr, Option<&Expr>)> {
    match &definition.kind {
        ExprKind::Case(branches, otherwise) if let [(guard, call)] = &branches[..] => {
            (call.is_external_call() && otherwise.as_constant() == Some(&Value::Null)).then_some((call, Some(guard)))
        }
        _ => definition.is_external_call().then_some((definition, None)),
    }
}

pub(super) fn bind(p: &mut Pipeline, column: ColumnId, call: &Expr, guard: Option<&Expr>) -> Result<()> {
    let malformed = || SqlError::internal("a call of a user's function does not name it");
    let ExprKind::Call(function, args) = &call.kind else { return Err(malformed()) };
    let (reference, args) = args.split_last().ok_or_else(malformed)?;
    let Some(Value::Text(reference)) = reference.as_constant() else { return Err(malformed()) };
    let routine = p.run.env.session()?.routine(reference)?;

    let reached = p.test_all(guard)?;
    let args = p.guarded(reached, |p| p.eval_all(args))?;
    let runs = if function.get().strict { p.and(reached, p.not(p.any_null(&args))) } else { reached };
    let (mut input, mut output) = (Layout::default(), Layout::default());
    let (signature, result) = (Pipeline::signature(&mut input, &args, &call.ty), output.add(Form::general(&call.ty)));
    let flag = input.reserve(1);
    let [inputs, outputs] = [input, output].map(|layout| (p.allocate(BATCH_ROWS * layout.width()), layout.width()));
    let exit = p.exit_position();
    let input_row = p.element(p.frame_address(inputs.0), exit, inputs.1);
    p.store_arguments(input_row, &signature, &args);
    p.store(Width::U8, p.offset(input_row, flag), runs);

    let parents = p.allocate(BATCH_ROWS * 2);
    let plan = Arc::new(BatchCall { routine, signature, flag, result: result.clone(), inputs, outputs, parents });
    p.expand(p.bool(true), parents, Box::new(move || Box::new(BatchCaller::new(plan.clone()))));
    let row = p.root(p.element(p.frame_address(outputs.0), p.position(), outputs.1));
    p.bind_field(column, row, result);
    p.describe("Call");
    Ok(())
}
