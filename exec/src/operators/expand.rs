//! Set-returning functions.

use std::sync::Arc;

use wimble_planner::expr::ColumnId;
use wimble_planner::logical::SetCall;
use wimble_planner::physical::Node;
use wimble_sql::function::Body;
use wimble_sql::{Result, SqlError, Type};

use super::{Demand, open as open_input};
use crate::codegen::Pipeline;
use crate::form::{Form, Range, Repr};
use crate::run::Run;
use crate::runtime::BATCH_ROWS;
use crate::runtime::expand::{ItemExpander, NewExpander, SetCalls, SetExpander};
use crate::runtime::host::Signature;
use crate::runtime::rows::Layout;

pub(super) fn open(
    run: &Arc<Run>,
    input: &Node,
    calls: &[SetCall],
    ordinality: Option<ColumnId>,
    demand: &Demand,
) -> Result<Vec<Pipeline>> {
    let mut pipelines = open_input(run, input, &demand.clone().and(calls.iter().flat_map(|call| &call.args)))?;
    pipelines.iter_mut().try_for_each(|p| expand(p, calls, ordinality))?;
    Ok(pipelines)
}

fn expand(p: &mut Pipeline, calls: &[SetCall], ordinality: Option<ColumnId>) -> Result<()> {
    let (mut input, mut output, mut planned, mut arguments) =
        (Layout::default(), Layout::default(), Vec::new(), Vec::new());
    for call in calls {
        let (function, returns) = (call.function.get(), p.run.plan.columns.ty(call.column).clone());
        let Body::Set(kernel) = function.body else {
            return Err(SqlError::internal(format!("{} returns no set", function.name)));
        };
        let args = arguments.push_mut(p.eval_all(&call.args)?);
        planned.push((
            kernel,
            function.strict,
            Pipeline::signature(&mut input, args, &returns),
            output.add(Form::general(&returns)),
        ));
    }
    let counter = output.add(Form::new(Type::Int8, false, Repr::Int(Range::new(1, i64::MAX.into()))));
    let [inputs, outputs] = [input, output].map(|layout| (p.allocate(BATCH_ROWS * layout.width()), layout.width()));
    let plan = Arc::new(SetCalls {
        calls: planned,
        ordinality: counter,
        inputs,
        outputs,
        parents: p.allocate(BATCH_ROWS * 2),
    });

    let exit = p.exit_position();
    let input_row = p.element(p.frame_address(inputs.0), exit, inputs.1);
    plan.calls
        .iter()
        .zip(&arguments)
        .for_each(|((_, _, signature, _), args)| p.store_arguments(input_row, signature, args));
    let shared = plan.clone();
    let gives_items = matches!((calls, &plan.calls[..]), ([call], [(_, _, Signature { types, returns, .. }, _)])
        if call.function.get().name == "unnest" && *types == [Type::array(returns.clone())]);
    let expander: NewExpander = match gives_items {
        true => Box::new(move || Box::new(ItemExpander::new(shared.clone()))),
        false => Box::new(move || Box::new(SetExpander::new(shared.clone()))),
    };
    p.expand(p.bool(true), plan.parents, expander);

    let row = p.root(p.element(p.frame_address(outputs.0), p.position(), outputs.1));
    calls.iter().zip(&plan.calls).for_each(|(call, (.., field))| p.bind_field(call.column, row, field.clone()));
    ordinality.into_iter().for_each(|column| p.bind_field(column, row, plan.ordinality.clone()));
    p.multiply_rows(u64::MAX);
    p.describe("Expand");
    Ok(())
}
