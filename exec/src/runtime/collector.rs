//! `DISTINCT` and `ORDER BY` within an aggregate: collects a group's rows, and feeds the real accumulator at the end.

use std::any::Any;
use std::sync::Arc;

use wimble_sql::function::{Accumulator, Call};
use wimble_sql::{Datum, Result, compare, nested};

pub struct Collecting {
    pub new: fn() -> Box<dyn Accumulator>,
    /// How many of a call's arguments are the aggregate's. The rest are its sort keys.
    pub arguments: usize,
    /// The arguments to sort by, each with whether it descends and whether its NULLs come first.
    pub order: Vec<(usize, bool, bool)>,
    pub distinct: bool,
}

/// A row's sort key and then its arguments, as they lie in the collector's bytes.
#[derive(Clone, Copy)]
struct Item {
    start: usize,
    key_len: u32,
    arguments_len: u32,
}

pub struct Collector {
    plan: Arc<Collecting>,
    bytes: Vec<u8>,
    items: Vec<Item>,
}

impl Collector {
    pub fn new(plan: Arc<Collecting>) -> Self {
        Self { plan, bytes: Vec::new(), items: Vec::new() }
    }

    fn key(&self, item: Item) -> &[u8] {
        &self.bytes[item.start..][..item.key_len as usize]
    }
}

/// Appends bytes that compare as the value sorts, NULL included.
pub fn write_sort_key(ty: &wimble_sql::Type, value: Datum, descending: bool, nulls_first: bool, out: &mut Vec<u8>) {
    out.push(u8::from(value.is_null() != nulls_first));
    let start = out.len();
    if !value.is_null() {
        compare::write_key(ty, value, out);
    }
    if descending {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

impl Accumulator for Collector {
    fn update(&mut self, call: &Call) -> Result<()> {
        let start = self.bytes.len();
        for &(index, descending, nulls_first) in &self.plan.order {
            write_sort_key(&call.types[index], call.args[index], descending, nulls_first, &mut self.bytes);
        }
        let key_end = self.bytes.len();
        call.args[..self.plan.arguments].iter().for_each(|&arg| nested::push_item(&mut self.bytes, arg));
        self.items.push(Item {
            start,
            key_len: (key_end - start) as u32,
            arguments_len: (self.bytes.len() - key_end) as u32,
        });
        Ok(())
    }

    fn merge(&mut self, later: &dyn Accumulator) -> Result<()> {
        let later: &Self = (later as &dyn Any).downcast_ref().expect("both are collectors");
        self.items.extend(later.items.iter().map(|item| Item { start: item.start + self.bytes.len(), ..*item }));
        self.bytes.extend(&later.bytes);
        Ok(())
    }

    fn finish<'a>(&self, call: &Call<'a>) -> Result<Datum<'a>> {
        let prefix =
            |key: &[u8]| u128::from_be_bytes(std::array::from_fn(|index| key.get(index).copied().unwrap_or(0)));
        let mut items = Vec::with_capacity(self.items.len());
        let entry = |&item: &Item| (prefix(self.key(item)), item);
        call.env.cancel.pass(&self.items, |stretch| items.extend(stretch.iter().map(entry)))?;
        let long = |a: Item| a.key_len as usize > size_of::<u128>();
        let order = |a: &(u128, Item), b: &(u128, Item)| {
            a.0.cmp(&b.0)
                .then_with(|| if long(a.1) { self.key(a.1).cmp(self.key(b.1)) } else { std::cmp::Ordering::Equal })
        };
        call.env.cancel.sort_by(&mut items, order)?;
        if self.plan.distinct {
            items.dedup_by(|a, b| order(a, b).is_eq());
        }
        let call = Call { types: &call.types[..self.plan.arguments], ..*call };
        let (mut accumulator, mut args) = ((self.plan.new)(), Vec::new());
        for (_, item) in items {
            call.env.cancel.check()?;
            args.clear();
            args.extend(nested::row_items(Datum::Bytes(
                &self.bytes[item.start + item.key_len as usize..][..item.arguments_len as usize],
            )));
            accumulator.update(&Call { args: &args, ..call })?;
        }
        accumulator.finish(&call)
    }
}
