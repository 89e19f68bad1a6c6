//! A path's conditions, which are true, false or unknown.

use std::cmp::Ordering;

use super::evaluate::{Flow, Scope};
use super::item::Item;
use super::{Predicate, Query, Stop};
use crate::Result;
use crate::json::Kind;

type Truth = Option<bool>;

impl<'a> Query<'a> {
    pub(super) fn test(&self, predicate: &'a Predicate, scope: Scope<'_, 'a>) -> Flow<Truth> {
        match self.test_or_mismatch(predicate, scope) {
            Err(Stop::Mismatch(_)) => Ok(None),
            outcome => outcome,
        }
    }

    fn test_or_mismatch(&self, predicate: &'a Predicate, scope: Scope<'_, 'a>) -> Flow<Truth> {
        match predicate {
            Predicate::And(operands) | Predicate::Or(operands) => {
                let decisive = matches!(predicate, Predicate::Or(_));
                let mut truth = Some(!decisive);
                for operand in operands {
                    match self.test(operand, scope)? {
                        Some(value) if value == decisive => return Ok(Some(decisive)),
                        Some(_) => {}
                        None => truth = None,
                    }
                }
                Ok(truth)
            }
            Predicate::Not(operand) => Ok(self.test(operand, scope)?.map(|truth| !truth)),
            Predicate::IsUnknown(operand) => Ok(Some(self.test(operand, scope)?.is_none())),
            Predicate::Exists(operand) => self.exists(operand, scope).map(Some),
            Predicate::Compare(left, holds, right) => {
                let (left, right) = (self.collect(left, scope, true)?, self.collect(right, scope, true)?);
                self.any(pairs(&left, &right).map(|(left, right)| self.compare(left, *holds, right)))
            }
            Predicate::StartsWith(whole, start) => {
                let (whole, start) = (self.collect(whole, scope, true)?, self.collect(start, scope, false)?);
                let strings = pairs(&whole, &start).map(|(whole, start)| whole.as_str().zip(start.as_str()));
                self.any(strings.map(|pair| Ok(pair.map(|(whole, start)| whole.starts_with(start)))))
            }
            Predicate::LikeRegex(operand, regex, _) => {
                let items = self.collect(operand, scope, true)?;
                let is_match = |string| regex.is_match(string, &self.env.cancel);
                self.any(items.iter().map(|item| item.as_str().map(is_match).transpose()))
            }
        }
    }

    /// In lax mode a true outweighs an unknown, and in strict mode the reverse.
    fn any(&self, truths: impl Iterator<Item = Result<Truth>>) -> Flow<Truth> {
        let mut outcome = Some(false);
        for truth in truths {
            self.spend(1)?;
            match truth.map_err(Stop::Fatal)? {
                Some(false) => {}
                truth if truth.is_some() == self.path.is_lax => return Ok(truth),
                truth => outcome = truth,
            }
        }
        Ok(outcome)
    }

    fn compare(&self, left: &Item, holds: fn(Ordering) -> bool, right: &Item) -> Result<Truth> {
        // Null differs from all else, but is neither above nor below it.
        if left.of_kind(Kind::Null).is_some() != right.of_kind(Kind::Null).is_some() {
            return Ok(Some(holds(Ordering::Less) && holds(Ordering::Greater)));
        }
        Ok(self.order(left, right)?.map(holds))
    }
}

fn pairs<'s, T>(left: &'s [T], right: &'s [T]) -> impl Iterator<Item = (&'s T, &'s T)> {
    left.iter().flat_map(move |left| right.iter().map(move |right| (left, right)))
}
