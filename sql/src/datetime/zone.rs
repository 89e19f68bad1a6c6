//! Time zones: finding one by name, and converting between instants and wall clocks.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase, TimeZoneOffsetInfo};

use super::abbreviations::{self, Meaning};
use super::{DAYS_PER_CYCLE, MICROS_PER_SECOND, checked_timestamp, days_from_civil, is_finite_timestamp};
use crate::{Env, Result, error};

/// The bundled rules, so that every machine gives the same answers.
static DATABASE: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);

pub(crate) static UTC: TimeZone = TimeZone::UTC;

/// No zone has ever been farther from Greenwich, and PostgreSQL reads no larger offset.
pub(crate) const OFFSET_HOURS_MAX: i64 = 15;

/// When a POSIX zone names a summer time and gives no rules, it follows those of the United States.
const DEFAULT_POSIX_RULES: &str = ",M3.2.0,M11.1.0";

/// Zones only repeat their last rules after this second, so a search of their history stops there.
const HISTORY_END: i64 = i32::MAX as i64;

/// The zone for `SET TIME ZONE`: a name, a POSIX zone, or a number of hours east of Greenwich.
pub fn time_zone(name: &str) -> Result<TimeZone> {
    match name.trim().parse::<f64>() {
        Ok(hours) if hours.is_finite() => fixed_zone((hours * 3600.0) as i64),
        _ => named_zone(name),
    }
    .ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "invalid value for parameter \"TimeZone\": \"{name}\""))
}

fn fixed_zone(seconds_east: i64) -> Option<TimeZone> {
    Offset::from_seconds(seconds_east.try_into().ok()?).ok().map(TimeZone::fixed)
}

fn named_zone(name: &str) -> Option<TimeZone> {
    DATABASE.get(name).ok().filter(|zone| !zone.is_unknown()).or_else(|| posix_zone(&name.to_ascii_uppercase()))
}

/// POSIX counts hours west of Greenwich, so `UTC+8` and `+08` are behind it.
fn posix_zone(spec: &str) -> Option<TimeZone> {
    if let Ok(zone) = TimeZone::posix(spec).or_else(|_| TimeZone::posix(&format!("{spec}{DEFAULT_POSIX_RULES}"))) {
        return Some(zone);
    }
    // PostgreSQL also takes a name that is short, odd or missing.
    let spec = spec.strip_prefix('<').and_then(|quoted| quoted.split_once('>')).map_or(spec, |(_, offset)| offset);
    let offset = spec.trim_start_matches(|c: char| !c.is_ascii_digit() && !matches!(c, '+' | '-' | ','));
    let zone = TimeZone::posix(&format!("UTC{offset}")).ok()?;
    Some(TimeZone::fixed(zone.to_offset(Timestamp::UNIX_EPOCH)))
}

/// An instant that `jiff` can hold and that falls on the same day of the 400-year cycle.
#[inline]
fn representable(micros: i64) -> Timestamp {
    const CYCLE: i64 = DAYS_PER_CYCLE * 86_400;
    const LAST_CYCLE: i64 = days_from_civil(9200, 1, 1) * 86_400;
    let mut second = micros.div_euclid(MICROS_PER_SECOND);
    if second >= LAST_CYCLE {
        second = LAST_CYCLE + (second - LAST_CYCLE) % CYCLE;
    }
    Timestamp::from_second(second).unwrap_or(Timestamp::MIN)
}

/// Seconds east of Greenwich at an instant.
#[inline]
pub(crate) fn offset_at(zone: &TimeZone, instant: i64) -> i64 {
    zone.to_offset(representable(instant)).seconds().into()
}

/// The offset and its abbreviation at an instant.
pub(crate) fn offset_info(zone: &TimeZone, instant: i64) -> TimeZoneOffsetInfo<'_> {
    zone.to_offset_info(representable(instant))
}

/// Seconds east of Greenwich when the zone's clocks show `local`.
/// A skipped time takes the offset from before the change, and a repeated one that from after it.
fn offset_of_local(zone: &TimeZone, local: i64) -> i64 {
    if *zone == UTC {
        return 0;
    }
    let offset = match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(representable(local))).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Gap { before, .. } => before,
        AmbiguousOffset::Fold { after, .. } => after,
    };
    offset.seconds().into()
}

/// What the zone's clocks show at an instant. Infinities stay as they are.
#[inline]
pub(crate) fn to_local(zone: &TimeZone, instant: i64) -> i64 {
    if !is_finite_timestamp(instant) {
        return instant;
    }
    instant.saturating_add(offset_at(zone, instant) * MICROS_PER_SECOND)
}

/// The instant at which the zone's clocks show `local`. Infinities stay as they are.
#[inline]
pub(crate) fn to_instant(zone: &TimeZone, local: i64) -> Result<i64> {
    if !is_finite_timestamp(local) {
        return Ok(local);
    }
    checked_timestamp(local.saturating_sub(offset_of_local(zone, local) * MICROS_PER_SECOND))
}

impl Env {
    /// What the session's clocks showed when the transaction began.
    pub(crate) fn local_now(&self) -> i64 {
        to_local(&self.time_zone, self.transaction_start)
    }
}

/// The offset that `name` last stood for in a zone before an instant, or else the first that it stands for after.
fn offset_of_abbreviation(zone: &TimeZone, name: &str, instant: i64) -> Option<Offset> {
    let named = |at: Timestamp| {
        let info = zone.to_offset_info(at);
        info.abbreviation().eq_ignore_ascii_case(name).then(|| info.offset())
    };
    let at = representable(instant.min(HISTORY_END * MICROS_PER_SECOND));
    let earlier = zone.preceding(at).map(|change| change.timestamp());
    let later = zone.following(at).map(|change| change.timestamp()).take_while(|at| at.as_second() < HISTORY_END);
    // A POSIX zone has two changes in every year back to the first.
    let earlier = earlier.take_while(|at| zone.iana_name().is_some() || at.as_second() > 0);
    [at].into_iter().chain(earlier).chain([Timestamp::MIN]).chain(later).find_map(named)
}

/// A zone that a value or an argument names.
#[derive(Clone, Debug)]
pub(crate) struct Zone {
    rules: TimeZone,
    /// Picks one of the offsets in `rules`, whatever the season.
    abbreviation: Option<Box<str>>,
}

impl From<TimeZone> for Zone {
    fn from(rules: TimeZone) -> Self {
        Self { rules, abbreviation: None }
    }
}

impl Zone {
    /// An abbreviation, a name or a POSIX zone.
    pub fn find(name: &str, session: &TimeZone) -> Result<Self> {
        Self::abbreviated(name, session)
            .or_else(|| Self::named(name))
            .ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "time zone \"{name}\" not recognized"))
    }

    pub fn named(name: &str) -> Option<Self> {
        named_zone(name).map(Self::from)
    }

    pub fn fixed(seconds_east: i64) -> Option<Self> {
        fixed_zone(seconds_east).map(Self::from)
    }

    /// The session's own abbreviations come before the standard ones.
    pub fn abbreviated(name: &str, session: &TimeZone) -> Option<Self> {
        if session.to_fixed_offset().is_err() && offset_of_abbreviation(session, name, 0).is_some() {
            return Some(Self { rules: session.clone(), abbreviation: Some(name.into()) });
        }
        match abbreviations::meaning(name)? {
            Meaning::MinutesEast(minutes) => Self::fixed(minutes * 60),
            Meaning::AsUsedIn(zone) => Some(Self { rules: named_zone(zone)?, abbreviation: Some(name.into()) }),
        }
    }

    /// Seconds east of Greenwich, unless the zone has rules.
    pub fn fixed_offset(&self) -> Option<i64> {
        self.rules.to_fixed_offset().ok().map(|offset| offset.seconds().into())
    }

    /// Whether the offset cannot be told without a date.
    pub fn needs_date(&self) -> bool {
        self.abbreviation.is_none() && self.rules.following(Timestamp::MIN).next().is_some()
    }

    /// The rules, or the one offset that the abbreviation stands for around an instant.
    pub fn rules_at(&self, instant: i64) -> Cow<'_, TimeZone> {
        match self.abbreviation.as_ref().and_then(|name| offset_of_abbreviation(&self.rules, name, instant)) {
            Some(offset) => Cow::Owned(TimeZone::fixed(offset)),
            None => Cow::Borrowed(&self.rules),
        }
    }

    pub fn to_local(&self, instant: i64) -> i64 {
        to_local(&self.rules_at(instant), instant)
    }

    pub fn to_instant(&self, local: i64) -> Result<i64> {
        match self.abbreviation {
            Some(_) => to_instant(&self.rules_at(to_instant(&self.rules, local)?), local),
            None => to_instant(&self.rules, local),
        }
    }
}
