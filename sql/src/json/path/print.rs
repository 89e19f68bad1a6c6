//! Writes a path as PostgreSQL does. The text reads back as the same path.

use std::cmp::Ordering;
use std::fmt::{Display, Formatter, Result};

use super::{Conversion, DatetimeMethod, Expr, LAST_LEVEL, Path, Predicate, Step};
use crate::json::{Jsonb, Kind};
use crate::{Env, Type, io};

/// How tightly an operator binds. An operand is put in parentheses unless it binds tighter than its operator.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Priority {
    None,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Sign,
    LikeRegex,
}

impl Display for Path {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(if self.is_lax { "" } else { "strict " })?;
        self.root.write(f, Priority::LikeRegex)
    }
}

fn quoted(text: &str) -> impl Display {
    serde_json::Value::from(text)
}

fn enclosed(f: &mut Formatter, is_enclosed: bool, write: impl FnOnce(&mut Formatter) -> Result) -> Result {
    f.write_str(if is_enclosed { "(" } else { "" })?;
    write(f)?;
    f.write_str(if is_enclosed { ")" } else { "" })
}

impl Expr {
    fn write(&self, f: &mut Formatter, outer: Priority) -> Result {
        match self {
            Expr::Root => f.write_str("$"),
            Expr::Current => f.write_str("@"),
            Expr::Last => f.write_str("last"),
            Expr::Variable(name) => write!(f, "${}", quoted(name)),
            Expr::Constant(value) => f.write_str(&io::to_text(&Type::Jsonb, value.datum(), &Env::default())),
            Expr::Steps(start, steps) => {
                let is_enclosed = match &**start {
                    Expr::Constant(value) => Jsonb::of(value.datum()).kind() == Kind::Number,
                    start => matches!(start, Expr::Sign(..) | Expr::Arithmetic(..) | Expr::Predicate(_)),
                };
                enclosed(f, is_enclosed, |f| start.write(f, Priority::None))?;
                steps.iter().try_for_each(|step| step.fmt(f))
            }
            Expr::Sign(sign, operand) => enclosed(f, Priority::Sign <= outer, |f| {
                write!(f, "{sign}")?;
                operand.write(f, Priority::Sign)
            }),
            Expr::Arithmetic(first, rest) => {
                let own = if matches!(rest[0].0, '+' | '-') { Priority::Sum } else { Priority::Product };
                enclosed(f, own <= outer, |f| {
                    chain(f, rest.len(), |f, index| match index.checked_sub(1).map(|index| &rest[index]) {
                        None => first.write(f, own),
                        Some((operator, operand)) => write!(f, " {operator} ").and_then(|()| operand.write(f, own)),
                    })
                })
            }
            Expr::Predicate(predicate) => predicate.write(f, outer),
        }
    }
}

/// Writes operands from 0 to `last`, grouped from the left: `(a + b) + c`.
/// A long chain goes without the parentheses, which would nest too deeply to be read back.
fn chain(f: &mut Formatter, last: usize, write: impl Fn(&mut Formatter, usize) -> Result) -> Result {
    const GROUPED_MAX: usize = 20;
    let groups = if last > GROUPED_MAX { 0 } else { last - 1 };
    f.write_str(&"(".repeat(groups))?;
    (0..=last).try_for_each(|index| {
        write(f, index)?;
        f.write_str(if (1..=groups).contains(&index) { ")" } else { "" })
    })
}

impl Predicate {
    fn write(&self, f: &mut Formatter, outer: Priority) -> Result {
        let comparison = |f: &mut Formatter, left: &Expr, symbol, right: &Expr| {
            enclosed(f, Priority::Comparison <= outer, |f| {
                left.write(f, Priority::Comparison)?;
                write!(f, " {symbol} ")?;
                right.write(f, Priority::Comparison)
            })
        };
        match self {
            Predicate::Compare(left, holds, right) => {
                let symbol = match [Ordering::Less, Ordering::Equal, Ordering::Greater].map(holds) {
                    [true, false, false] => "<",
                    [true, true, false] => "<=",
                    [false, false, true] => ">",
                    [false, true, true] => ">=",
                    [_, true, _] => "==",
                    [_, false, _] => "!=",
                };
                comparison(f, left, symbol, right)
            }
            Predicate::StartsWith(whole, start) => comparison(f, whole, "starts with", start),
            Predicate::LikeRegex(operand, _, [pattern, flags]) => enclosed(f, Priority::LikeRegex <= outer, |f| {
                operand.write(f, Priority::LikeRegex)?;
                write!(f, " like_regex {}", quoted(pattern))?;
                let flags: String = "ismxq".matches(|letter| flags.contains(letter)).collect();
                if flags.is_empty() { Ok(()) } else { write!(f, " flag {}", quoted(&flags)) }
            }),
            Predicate::Exists(operand) => {
                f.write_str("exists ").and_then(|()| enclosed(f, true, |f| operand.write(f, Priority::None)))
            }
            Predicate::And(operands) | Predicate::Or(operands) => {
                let (own, symbol) =
                    if matches!(self, Predicate::And(_)) { (Priority::And, " && ") } else { (Priority::Or, " || ") };
                enclosed(f, own <= outer, |f| {
                    chain(f, operands.len() - 1, |f, index| {
                        f.write_str(if index > 0 { symbol } else { "" })?;
                        operands[index].write(f, own)
                    })
                })
            }
            Predicate::Not(operand) => write!(f, "!({operand})"),
            Predicate::IsUnknown(operand) => write!(f, "({operand}) is unknown"),
        }
    }
}

impl Display for Predicate {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.write(f, Priority::None)
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let level = |level: u32| if level == LAST_LEVEL { "last".into() } else { level.to_string() };
        match self {
            Step::Key(key) => write!(f, ".{}", quoted(key)),
            Step::AnyKey => f.write_str(".*"),
            Step::AnyIndex => f.write_str("[*]"),
            Step::Indexes(indexes) => {
                for (index, (from, to)) in indexes.iter().enumerate() {
                    f.write_str(if index == 0 { "[" } else { "," })?;
                    from.write(f, Priority::None)?;
                    to.iter().try_for_each(|to| f.write_str(" to ").and_then(|()| to.write(f, Priority::None)))?;
                }
                f.write_str("]")
            }
            Step::Descendants(0, LAST_LEVEL) => f.write_str(".**"),
            Step::Descendants(first, last) if first == last => write!(f, ".**{{{}}}", level(*first)),
            Step::Descendants(first, last) => write!(f, ".**{{{} to {}}}", level(*first), level(*last)),
            Step::Filter(predicate) => write!(f, "?({predicate})"),
            Step::Type => f.write_str(".type()"),
            Step::Size => f.write_str(".size()"),
            Step::KeyValue => f.write_str(".keyvalue()"),
            Step::Convert(name, conversion) => match conversion {
                Conversion::Number(Some((precision, None))) => write!(f, ".{name}({precision})"),
                Conversion::Number(Some((precision, Some(scale)))) => write!(f, ".{name}({precision},{scale})"),
                Conversion::Datetime(DatetimeMethod::Template(template)) => write!(f, ".{name}({})", quoted(template)),
                Conversion::Datetime(DatetimeMethod::To(_, Some(digits))) => write!(f, ".{name}({digits})"),
                _ => write!(f, ".{name}()"),
            },
        }
    }
}
