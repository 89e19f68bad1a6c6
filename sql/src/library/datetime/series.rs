//! `generate_series` over timestamps.

use crate::Type::{Interval, Text, Timestamp, TimestampTz};
use crate::datetime::add_interval;
use crate::function::{Call, Function, Rows};
use crate::{Datum, Result, bail};

pub(super) fn declare(table: &mut Vec<Function>) {
    let doc = "Timestamps from a start to a stop. Each adds the step to the one before.";
    table.extend([
        Function::set("generate_series", [Timestamp, Timestamp, Interval], Timestamp, doc, series),
        Function::set("generate_series", [TimestampTz, TimestampTz, Interval], TimestampTz, doc, series),
        Function::set("generate_series", [TimestampTz, TimestampTz, Interval, Text], TimestampTz, doc, series),
    ]);
}

fn series<'a>(call: &Call<'a>) -> Result<Rows<'a>> {
    let (stop, step) = (call.int(1), call.interval(2));
    let zone = (*call.returns == TimestampTz).then(|| call.zone_rules(3, call.int(0))).transpose()?;
    if step.span() == 0 {
        bail!(INVALID_PARAMETER_VALUE, "step size cannot equal zero");
    }
    if !step.is_finite() {
        bail!(INVALID_PARAMETER_VALUE, "step size cannot be infinite");
    }
    let beyond = step.span().cmp(&0);
    let moments = std::iter::successors(Some(Ok(call.int(0))), move |last: &Result<i64>| {
        let last = last.as_ref().ok().filter(|&&last| last.cmp(&stop) != beyond)?;
        Some(add_interval(*last, step, zone.as_ref()))
    });
    let within = move |moment: &Result<i64>| !moment.as_ref().is_ok_and(|moment| moment.cmp(&stop) == beyond);
    Ok(Box::new(moments.take_while(within).map(|moment| moment.map(Datum::Int))))
}
