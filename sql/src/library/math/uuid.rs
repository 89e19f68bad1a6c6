//! Making UUIDs and reading their parts.

use uuid::{Builder, Uuid, Variant};

use crate::datetime::{add_interval, out_of_range};
use crate::function::{Call, Function};
use crate::{Datum, Result, Type};

pub(super) fn declare(table: &mut Vec<Function>) {
    let random = |name| Function::scalar::<Type>(name, [], Type::Uuid, "A random UUID.", |_| datum(Uuid::new_v4()));
    table.extend([
        random("gen_random_uuid").volatile(),
        random("uuidv4").volatile(),
        Function::scalar::<Type>("uuidv7", [], Type::Uuid, "A UUID that sorts by time.", |_| datum(Uuid::now_v7()))
            .volatile(),
        Function::scalar(
            "uuidv7",
            [Type::Interval],
            Type::Uuid,
            "A UUID for the time shifted by an interval.",
            shifted,
        )
        .named(&["shift"])
        .volatile(),
        Function::scalar("uuid_extract_version", [Type::Uuid], Type::Int2, "The version of a standard UUID.", |call| {
            Ok(standard(call).map(|uuid| uuid.get_version_num() as i64).into())
        }),
        Function::scalar(
            "uuid_extract_timestamp",
            [Type::Uuid],
            Type::TimestampTz,
            "When a UUID of version 1 or 7 was made.",
            |call| Ok(standard(call).and_then(micros).into()),
        ),
    ]);
}

fn datum(uuid: Uuid) -> Result<Datum<'static>> {
    Ok(Datum::Wide(uuid.as_u128() as i128))
}

fn shifted<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    const MILLIS_BITS: u32 = 48;
    let moment = add_interval(jiff::Timestamp::now().as_microsecond(), call.interval(0), Some(&call.env.time_zone))?;
    match u64::try_from(moment).map(|micros| micros / 1000) {
        Ok(millis) if millis >> MILLIS_BITS == 0 => {
            datum(Builder::from_unix_timestamp_millis(millis, &rand::random()).into_uuid())
        }
        _ => Err(out_of_range("timestamp")),
    }
}

fn standard(call: &Call) -> Option<Uuid> {
    Some(Uuid::from_u128(call.args[0].wide() as u128)).filter(|uuid| uuid.get_variant() == Variant::RFC4122)
}

fn micros(uuid: Uuid) -> Option<i64> {
    match uuid.get_version_num() {
        1 => Some(
            (uuid.get_timestamp()?.to_gregorian().0 / 10) as i64
                - (uuid::timestamp::UUID_TICKS_BETWEEN_EPOCHS / 10) as i64,
        ),
        7 => Some((uuid.as_u128() >> 80) as i64 * 1000),
        _ => None,
    }
}
