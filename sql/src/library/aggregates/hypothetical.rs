//! The rank that a row would have if it were added to a group.
//!
//! The arguments are that row's values and then, for each sort key, its value, whether it descends and whether
//! its NULLs come first.

use std::cmp::Ordering;

use foldhash::HashSet;

use super::{Start, State, start};
use crate::cast::{common_type, convert};
use crate::compare::{compare, write_key_nulls_last};
use crate::function::{Argument, Body, Call, Function, Param, Returns};
use crate::{Result, Type, bail, error};

/// One direct argument, and three for its sort key.
const ARGS_PER_KEY: usize = 4;

pub(super) fn declare(table: &mut Vec<Function>) {
    let mut add = |name, returns, doc, start: Start| {
        table
            .push(Function::new(name, [Param::Any], returns, Body::OrderedSet(start), doc).variadic().called_on_null());
    };
    let rank = || Returns::Computed(|args| check(args).map(|()| Type::Int8));
    let share = || Returns::Computed(|args| check(args).map(|()| Type::Float8));
    add("rank", rank(), "The rank that a row of these values would have.", || {
        start(|place: &Place, _| Ok((place.before + 1).into()))
    });
    add("dense_rank", rank(), "The dense rank that a row of these values would have.", || {
        start(|keys: &KeysBefore, _| Ok((keys.0.len() as i64 + 1).into()))
    });
    add("percent_rank", share(), "The relative rank that a row of these values would have.", || {
        start(|place: &Place, _| Ok((place.before as f64 / place.rows.max(1) as f64).into()))
    });
    add("cume_dist", share(), "The cumulative distribution that a row of these values would have.", || {
        start(|place: &Place, _| Ok(((place.before + place.peers + 1) as f64 / (place.rows + 1) as f64).into()))
    });
}

/// The places of each direct argument and of its sort key, among this many arguments.
fn key_places(args: usize) -> impl Iterator<Item = (usize, usize)> {
    let keys = args / ARGS_PER_KEY;
    (0..keys).map(move |key| (key, keys + key * (ARGS_PER_KEY - 1)))
}

fn check(args: &[Argument]) -> Result<()> {
    let has_flags = |(_, sorted): (usize, usize)| args[sorted + 1..sorted + 3].iter().all(|flag| flag.ty == Type::Bool);
    if !args.len().is_multiple_of(ARGS_PER_KEY) || !key_places(args.len()).all(has_flags) {
        bail!(
            UNDEFINED_FUNCTION,
            "the number of hypothetical direct arguments must match the number of ordering columns"
        );
    }
    key_places(args.len()).try_for_each(|(direct, sorted)| key_type(&args[direct].ty, &args[sorted].ty).map(drop))
}

fn key_type(direct: &Type, sorted: &Type) -> Result<Type> {
    common_type(&[sorted.clone(), direct.clone()]).ok_or_else(|| {
        error!(DATATYPE_MISMATCH, "WITHIN GROUP types {} and {} cannot be matched", sorted.name(), direct.name())
    })
}

/// Where the call's row sorts against the hypothetical one.
fn order(call: &Call) -> Result<Ordering> {
    for (direct, sorted) in key_places(call.args.len()) {
        let ty = key_type(&call.types[direct], &call.types[sorted])?;
        let read = |index: usize| convert(&call.types[index], &ty, call.args[index], call.env, call.arena);
        let (value, hypothetical) = (read(sorted)?, read(direct)?);
        let (order, reversed) = match (value.is_null(), hypothetical.is_null()) {
            (false, false) => (compare(&ty, value, hypothetical), call.bool(sorted + 1)),
            (value, hypothetical) => (value.cmp(&hypothetical), call.bool(sorted + 2)),
        };
        if order.is_ne() {
            return Ok(if reversed { order.reverse() } else { order });
        }
    }
    Ok(Ordering::Equal)
}

#[derive(Default)]
struct Place {
    rows: i64,
    before: i64,
    peers: i64,
}

impl State for Place {
    fn update(&mut self, call: &Call) -> Result<()> {
        let order = order(call)?;
        self.merge(&Self { rows: 1, before: order.is_lt().into(), peers: order.is_eq().into() })
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.rows += later.rows;
        self.before += later.before;
        self.peers += later.peers;
        Ok(())
    }
}

/// The distinct sort keys that come before the hypothetical row.
#[derive(Default)]
struct KeysBefore(HashSet<Vec<u8>>);

impl State for KeysBefore {
    fn update(&mut self, call: &Call) -> Result<()> {
        if order(call)?.is_lt() {
            let mut key = Vec::new();
            key_places(call.args.len())
                .for_each(|(_, at)| write_key_nulls_last(&call.types[at], call.args[at], &mut key));
            self.0.insert(key);
        }
        Ok(())
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.0.extend(later.0.iter().cloned());
        Ok(())
    }
}
