//! Makes changed copies of `jsonb` values.

use super::{Builder, Jsonb, Kind};
use crate::{Datum, Result, bail, error};

#[derive(Clone, Copy)]
pub enum Edit<'a> {
    Delete,
    Set { value: Jsonb<'a>, create: bool },
    Insert { value: Jsonb<'a>, after: bool },
}

/// Reads a step of a path as an index of an array.
pub fn parse_index(step: &str) -> Option<i64> {
    step.trim_ascii_start().parse::<i32>().ok().map(Into::into)
}

/// Writes `target` with an edit at `path[level..]`. A path that leads nowhere changes nothing.
pub fn edit_at(target: Jsonb, path: &[Datum], level: usize, edit: Edit, out: &mut Builder) -> Result<()> {
    let Datum::Text(step) = path[level] else {
        bail!(NULL_VALUE_NOT_ALLOWED, "path element at position {} is null", level + 1)
    };
    let is_last = level + 1 == path.len();
    match target.kind() {
        Kind::Object => {
            out.open(Kind::Object);
            for (key, value) in target.members().filter(|(key, _)| *key != step) {
                out.key(key).value(value);
            }
            match (target.member(step), edit) {
                (Some(child), _) if !is_last => edit_at(child, path, level + 1, edit, out.key(step))?,
                (Some(_), Edit::Insert { .. }) => {
                    return Err(error!(INVALID_PARAMETER_VALUE, "cannot replace existing key")
                        .hint("Try using the function jsonb_set to replace key value."));
                }
                (Some(_), Edit::Set { value, .. })
                | (None, Edit::Set { value, create: true } | Edit::Insert { value, .. })
                    if is_last =>
                {
                    out.key(step).value(value);
                }
                _ => {}
            }
            out.close();
        }
        Kind::Array => {
            let Some(index) = parse_index(step) else {
                let position = level + 1;
                bail!(INVALID_TEXT_REPRESENTATION, "path element at position {position} is not an integer: \"{step}\"")
            };
            let len = target.len() as i64;
            let index = if index < 0 { len + index } else { index };
            let exists = (0..len).contains(&index);
            // The items from `start` to `end` give way to `new`.
            let (start, end, new) = match edit {
                _ if !is_last => (index, index + 1, None),
                Edit::Delete | Edit::Set { create: false, .. } if !exists => (0, 0, None),
                Edit::Delete => (index, index + 1, None),
                Edit::Set { value, .. } => (index, index + 1, Some(value)),
                Edit::Insert { value, after } => (index + i64::from(after), index + i64::from(after), Some(value)),
            };
            target.items().take(start.max(0) as usize).chain(new).fold(out.open(Kind::Array), Builder::value);
            if !is_last && let Some(child) = usize::try_from(index).ok().and_then(|index| target.item(index)) {
                edit_at(child, path, level + 1, edit, out)?;
            }
            target.items().skip(end.max(0) as usize).fold(out, Builder::value).close();
        }
        _ => {
            out.value(target);
        }
    }
    Ok(())
}

/// `||`. Unless both are objects, what is not an array counts as an array of one.
pub fn concatenate<'b>(left: Jsonb, right: Jsonb, out: &'b mut Builder) -> &'b mut Builder {
    if left.kind() == Kind::Object && right.kind() == Kind::Object {
        return out.object(left.members().chain(right.members()));
    }
    out.array(
        [left, right].into_iter().flat_map(|side| side.items().chain((side.kind() != Kind::Array).then_some(side))),
    )
}
