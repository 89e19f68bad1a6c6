//! `AT TIME ZONE` and `AT LOCAL`.

use crate::Type::{Text, Timestamp, TimestampTz};
use crate::datetime::*;
use crate::function::{Call, Function};
use crate::{Datum, Result, Type, bail};

pub(super) fn declare(table: &mut Vec<Function>) {
    let directions = [
        (TimestampTz, Timestamp, "What a zone's clocks show at an instant."),
        (Timestamp, TimestampTz, "The instant at which a zone's clocks show a date and a time."),
    ];
    for (from, to, doc) in directions {
        let local = cast_kernel(&from, &to).expect("the timestamp types cast to each other");
        table.extend([
            Function::scalar("timezone", [Text, from.clone()], to.clone(), doc, in_named_zone),
            Function::scalar("timezone", [Type::Interval, from.clone()], to.clone(), doc, at_offset),
            Function::scalar("timezone", [from], to, doc, local),
        ]);
    }
}

fn in_named_zone<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let moment = call.int(1);
    Ok(Datum::Int(match call.returns {
        _ if !is_finite_timestamp(moment) => moment,
        Timestamp => checked_timestamp(call.zone(0)?.to_local(moment))?,
        _ => call.zone(0)?.to_instant(moment)?,
    }))
}

fn at_offset<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (offset, moment) = (call.interval(0), call.int(1));
    if !is_finite_timestamp(moment) {
        return Ok(moment.into());
    }
    if offset.months != 0 || offset.days != 0 {
        let mut text = Vec::new();
        write_text(&Type::Interval, call.args[0], call.env, &mut text);
        let rule = if offset.is_finite() { "not include months or days" } else { "be finite" };
        bail!(INVALID_PARAMETER_VALUE, "interval time zone \"{}\" must {rule}", String::from_utf8_lossy(&text));
    }
    let east = offset.truncate(Unit::Second).micros;
    Ok(checked_timestamp(moment.saturating_add(if *call.returns == Timestamp { east } else { -east }))?.into())
}
