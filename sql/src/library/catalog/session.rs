//! Who the session is, its settings, and signals to other sessions.

use std::time::{Duration, Instant};

use super::NO_PARAMS;
use crate::Type::{Bool, Float8, Int4, Name, Text, TimestampTz, Void};
use crate::function::{Call, Function};
use crate::{Datum, Result, Type, bail, nested};

/// How long a cancel request may wait for `pg_sleep` to notice it.
const SLEEP_STEP: Duration = Duration::from_millis(10);

pub(super) fn declare(table: &mut Vec<Function>) {
    for name in ["current_user", "current_role", "user"] {
        table.push(Function::scalar(name, NO_PARAMS, Name, "The role whose rights apply.", |call| {
            Ok(call.new_text(&call.env.user))
        }));
    }
    for name in ["current_database", "current_catalog"] {
        table.push(Function::scalar(name, NO_PARAMS, Name, "The database name that the client gave.", |call| {
            Ok(call.new_text(&call.env.database))
        }));
    }
    table.extend([
        Function::scalar("session_user", NO_PARAMS, Name, "The session's user name.", |call| {
            Ok(call.new_text(&call.env.session().map_or_else(|_| call.env.user.clone(), |it| it.session_user())))
        }),
        Function::scalar(
            "system_user",
            NO_PARAMS,
            Text,
            "The login's method and name, if it sent a credential.",
            |call| Ok(call.env.session().ok().and_then(|it| it.system_user()).map(|name| call.new_text(name)).into()),
        ),
        Function::scalar(
            "version",
            NO_PARAMS,
            Text,
            "The version of PostgreSQL that Wimble follows, and its own.",
            |call| {
                let (postgres, wimble) = (call.env.session()?.setting("server_version")?, env!("CARGO_PKG_VERSION"));
                let (arch, os) = (std::env::consts::ARCH, std::env::consts::OS);
                Ok(call
                    .new_text(&format!("PostgreSQL {postgres} (Wimble {wimble}) on {arch}-{os}, {}-bit", usize::BITS)))
            },
        ),
        Function::scalar("current_schema", NO_PARAMS, Name, "The first schema of `search_path` that exists.", |call| {
            Ok(call.env.session()?.searched_schemas(false).first().map(|name| call.new_text(name)).into())
        }),
        Function::scalar("current_schemas", [Bool], Type::array(Name), "The schemas that are searched.", |call| {
            let schemas = call.env.session()?.searched_schemas(call.bool(0));
            Ok(nested::array(call.arena, schemas.iter().map(|name| Datum::Text(name))))
        }),
        Function::scalar("current_setting", [Text, Bool], Text, "A setting's value.", |call| {
            match call.env.session()?.setting(call.text(0)) {
                Err(_) if call.bool(1) => Ok(Datum::Null),
                value => Ok(call.new_text(&value?)),
            }
        })
        .defaults(&["false"]),
        Function::scalar("set_config", [Text, Text, Bool], Text, "Changes a setting for later statements.", set_config)
            .called_on_null()
            .volatile(),
        Function::scalar("pg_backend_pid", NO_PARAMS, Int4, "The session's number.", |call| {
            Ok(Datum::Int(call.env.session()?.pid().into()))
        }),
        Function::scalar("pg_cancel_backend", [Int4], Bool, "Cancels a session's statement.", |call| {
            Ok(call.env.session()?.signal(call.int(0) as i32, false)?.into())
        })
        .volatile(),
        Function::scalar("pg_terminate_backend", [Int4], Bool, "Ends a session.", |call| {
            Ok(call.env.session()?.signal(call.int(0) as i32, true)?.into())
        })
        .volatile(),
        Function::scalar("pg_postmaster_start_time", NO_PARAMS, TimestampTz, "When the server started.", |call| {
            Ok(Datum::Int(call.env.session()?.server_start()))
        }),
        Function::scalar("inet_client_addr", NO_PARAMS, Text, "The client's address.", address::<0>),
        Function::scalar("inet_server_addr", NO_PARAMS, Text, "The server's address.", address::<1>),
        Function::scalar("inet_client_port", NO_PARAMS, Int4, "The client's port.", port::<0>),
        Function::scalar("inet_server_port", NO_PARAMS, Int4, "The server's port.", port::<1>),
        Function::scalar(
            "pg_blocking_pids",
            [Int4],
            Type::array(Int4),
            "The sessions that one is waiting for.",
            |call| {
                let pids = call.env.session()?.blocking_pids(call.int(0) as i32);
                Ok(nested::array(call.arena, pids.into_iter().map(|pid| Datum::Int(pid.into()))))
            },
        )
        .volatile(),
        Function::scalar("pg_sleep", [Float8], Void, "Waits for some seconds.", sleep).volatile(),
        Function::scalar("pg_is_in_recovery", NO_PARAMS, Bool, "False: Wimble has no standby.", |_| Ok(false.into())),
        Function::scalar("pg_client_encoding", NO_PARAMS, Name, "The client's encoding.", |call| {
            Ok(call.new_text(&call.env.session()?.setting("client_encoding")?))
        }),
        Function::scalar(
            "pg_advisory_unlock_all",
            NO_PARAMS,
            Void,
            "Does nothing: no advisory lock can be taken.",
            |_| Ok("".into()),
        ),
    ]);
}

fn address<'a, const END: usize>(call: &Call<'a>) -> Result<Datum<'a>> {
    Ok(call.env.session()?.addresses().map(|ends| call.new_text(&ends[END].ip().to_string())).into())
}

fn port<'a, const END: usize>(call: &Call<'a>) -> Result<Datum<'a>> {
    Ok(call.env.session()?.addresses().map(|ends| i64::from(ends[END].port())).into())
}

fn set_config<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let Some(name) = call.args[0].non_null().map(Datum::text) else {
        bail!(NULL_VALUE_NOT_ALLOWED, "SET requires parameter name");
    };
    let session = call.env.session()?;
    session.change_setting(name, call.args[1].non_null().map(Datum::text), call.args[2] == true.into())?;
    Ok(call.new_text(&session.setting(name)?))
}

fn sleep<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let start = Instant::now();
    while start.elapsed().as_secs_f64() < call.float(0) {
        call.env.cancel.check()?;
        std::thread::sleep(SLEEP_STEP);
    }
    Ok("".into())
}
