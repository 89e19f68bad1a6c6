//! The rank that a row would have if it were added to a group.
//!
//! The arguments are that row's values and then, for each sort key, its value, whether it descends and whether
//! its NULLs come first. The binder has given each of the row's values the type of its key.

use std::cmp::Ordering;

use foldhash::HashSet;

use super::{Start, State, start};
use crate::compare::{compare_nulls_last, write_key_nulls_last};
use crate::function::{Body, Call, Function, Param};
use crate::{Result, Type};

/// One direct argument, and three for its sort key.
const ARGS_PER_KEY: usize = 4;

pub(super) fn declare(table: &mut Vec<Function>) {
    let mut add = |name, returns, doc, start: Start| {
        table
            .push(Function::new(name, [Param::Any], returns, Body::OrderedSet(start), doc).variadic().called_on_null());
    };
    add("rank", Type::Int8, "The rank that a row of these values would have.", || {
        start(|place: &Place, _| Ok((place.before + 1).into()))
    });
    add("dense_rank", Type::Int8, "The dense rank that a row of these values would have.", || {
        start(|keys: &KeysBefore, _| Ok((keys.0.len() as i64 + 1).into()))
    });
    add("percent_rank", Type::Float8, "The relative rank that a row of these values would have.", || {
        start(|place: &Place, _| Ok((place.before as f64 / place.rows.max(1) as f64).into()))
    });
    add("cume_dist", Type::Float8, "The cumulative distribution that a row of these values would have.", || {
        start(|place: &Place, _| Ok(((place.before + place.peers + 1) as f64 / (place.rows + 1) as f64).into()))
    });
}

/// The places of each direct argument and of its sort key, among this many arguments.
fn key_places(args: usize) -> impl Iterator<Item = (usize, usize)> {
    let keys = args / ARGS_PER_KEY;
    (0..keys).map(move |key| (key, keys + key * (ARGS_PER_KEY - 1)))
}

/// Where the call's row sorts against the hypothetical one.
fn order(call: &Call) -> Ordering {
    let orders = key_places(call.args.len()).map(|(direct, sorted)| {
        let (value, hypothetical) = (call.args[sorted], call.args[direct]);
        let order = compare_nulls_last(&call.types[sorted], value, hypothetical);
        let reversed = call.bool(if value.is_null() || hypothetical.is_null() { sorted + 2 } else { sorted + 1 });
        if reversed { order.reverse() } else { order }
    });
    orders.fold(Ordering::Equal, Ordering::then)
}

#[derive(Default)]
struct Place {
    rows: i64,
    before: i64,
    peers: i64,
}

impl State for Place {
    fn update(&mut self, call: &Call) -> Result<()> {
        let order = order(call);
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
        if order(call).is_lt() {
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
