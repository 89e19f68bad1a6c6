//! The functions and operators of PostgreSQL's chapter on dates and times.

mod construct;
mod current;
mod extract;
mod operators;
mod overlaps;
mod series;
mod truncate;
mod zones;

use std::cell::Ref;

use jiff::tz::TimeZone;

use crate::Result;
use crate::datetime::{Interval, Zone};
use crate::function::{Call, Function};

pub(super) fn declare(table: &mut Vec<Function>) {
    operators::declare(table);
    current::declare(table);
    construct::declare(table);
    extract::declare(table);
    truncate::declare(table);
    zones::declare(table);
    overlaps::declare(table);
    series::declare(table);
}

impl Call<'_> {
    #[inline]
    pub(super) fn interval(&self, index: usize) -> Interval {
        Interval::from_wide(self.args[index].wide())
    }

    /// The zone that an argument names.
    fn zone(&self, index: usize) -> Result<Ref<'_, Zone>> {
        let name = self.text(index);
        self.memo.get(name, || Zone::find(name, &self.env.time_zone))
    }

    /// The rules around `instant` of the zone that an argument names, or the session's if there is no such argument.
    fn zone_rules(&self, index: usize, instant: i64) -> Result<TimeZone> {
        if index >= self.args.len() {
            return Ok(self.env.time_zone.clone());
        }
        Ok(self.zone(index)?.rules_at(instant).into_owned())
    }
}
