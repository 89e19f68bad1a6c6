//! Follows a path through a value, depth first, and hands each item that it finds to a sink.

use std::cell::Cell;

use super::item::Item;
use super::{Expr, LAST_LEVEL, Path, Step};
use crate::json::{Builder, Jsonb, Kind};
use crate::numeric::Numeric;
use crate::{Arena, Env, Result, SqlError, error};

/// Steps, items and bytes found that a path may take, beyond a few for each byte of the value.
/// Repeated subscripts, `.**` and filters multiply one another.
const STEPS_MAX: usize = 10_000_000;
const STEPS_FOR_EACH_BYTE: usize = 2;
const BYTES_FOR_EACH_STEP: usize = 16;

/// A path with all that it is evaluated against.
pub struct Query<'a> {
    pub path: &'a Path,
    pub root: Jsonb<'a>,
    /// An object.
    pub variables: Jsonb<'a>,
    /// Whether times with and without a zone may convert to each other.
    pub uses_time_zone: bool,
    pub env: &'a Env,
    pub arena: &'a Arena,
    /// The work done so far.
    pub steps: Cell<usize>,
}

/// Why an evaluation ended early.
pub enum Stop {
    /// The sink needs no more.
    Found,
    /// The value does not fit the path. A predicate is then unknown, and a silent function carries on.
    Mismatch(SqlError),
    /// An error that nothing hides.
    Fatal(SqlError),
}

impl From<SqlError> for Stop {
    fn from(error: SqlError) -> Self {
        Stop::Mismatch(error)
    }
}

pub(super) type Flow<T = ()> = Result<T, Stop>;
type Sink<'s, 'a> = &'s mut dyn FnMut(Item<'a>) -> Flow;

#[derive(Clone, Copy)]
pub(super) struct Scope<'s, 'a> {
    pub current: &'s Item<'a>,
    /// The last index of the array whose subscript this is.
    last: i64,
    /// Whether a missing key or index is no error.
    is_forgiving: bool,
}

impl Scope<'_, '_> {
    fn missing(self, error: impl FnOnce() -> SqlError) -> Flow {
        if self.is_forgiving { Ok(()) } else { Err(error().into()) }
    }
}

impl<'a> Query<'a> {
    pub fn for_each(&self, mut take: impl FnMut(Jsonb<'a>)) -> Flow {
        self.in_root_scope(|scope| {
            self.evaluate(&self.path.root, scope, &mut |item| {
                let found = self.to_jsonb(&item)?;
                self.spend(found.datum().bytes().len() / BYTES_FOR_EACH_STEP).map(|()| take(found))
            })
        })
    }

    pub(super) fn spend(&self, steps: usize) -> Flow {
        self.steps.update(|spent| spent + steps);
        if self.steps.get() > STEPS_MAX + STEPS_FOR_EACH_BYTE * self.root.datum().bytes().len() {
            let error = error!(STATEMENT_TOO_COMPLEX, "jsonpath takes too many steps");
            return Err(Stop::Fatal(error.hint("Use fewer wildcards and filters inside one another.")));
        }
        self.env.cancel.check().map_err(Stop::Fatal)
    }

    fn weight(item: &Item) -> usize {
        item.json().map_or(0, |value| value.datum().bytes().len() / BYTES_FOR_EACH_STEP)
    }

    pub fn finds_any(&self) -> Flow<bool> {
        self.in_root_scope(|scope| self.exists(&self.path.root, scope))
    }

    fn in_root_scope<T>(&self, run: impl FnOnce(Scope<'_, 'a>) -> T) -> T {
        run(Scope { current: &Item::Json(self.root), last: 0, is_forgiving: self.path.is_lax })
    }

    /// Strict mode reads on after the first item, to see if there is an error.
    pub(super) fn exists(&self, expr: &'a Expr, scope: Scope<'_, 'a>) -> Flow<bool> {
        // PostgreSQL passes over what is no number here, though it is an error where the values are wanted.
        if let (Expr::Sign(_, operand), true) = (expr, self.path.is_lax) {
            return Ok(self.collect(operand, scope, true)?.iter().any(|item| item.as_number().is_some()));
        }
        let mut found = false;
        let flow = self.evaluate(expr, scope, &mut |_| {
            found = true;
            if self.path.is_lax { Err(Stop::Found) } else { Ok(()) }
        });
        match flow {
            Ok(()) | Err(Stop::Found) => Ok(found),
            Err(stop) => Err(stop),
        }
    }

    /// With `unwrap`, lax mode takes the items of each array in its place.
    pub(super) fn collect(&self, expr: &'a Expr, scope: Scope<'_, 'a>, unwrap: bool) -> Flow<Vec<Item<'a>>> {
        let mut items = Vec::new();
        self.evaluate(expr, scope, &mut |item| {
            match item.of_kind(Kind::Array) {
                Some(array) if unwrap && self.path.is_lax => {
                    self.spend(array.len())?;
                    items.extend(array.items().map(Item::Json));
                }
                _ => items.push(item),
            }
            Ok(())
        })?;
        Ok(items)
    }

    pub(super) fn number(&self, number: &Numeric) -> Result<Item<'a>> {
        number.to_typed(&crate::Type::Numeric, self.arena)?;
        Builder::default().number(number).finish(self.arena).map(Item::Json)
    }

    pub(super) fn string(&self, string: &str) -> Result<Item<'a>> {
        Builder::default().string(string).finish(self.arena).map(Item::Json)
    }

    fn evaluate(&self, expr: &'a Expr, scope: Scope<'_, 'a>, sink: Sink<'_, 'a>) -> Flow {
        match expr {
            Expr::Root => sink(Item::Json(self.root)),
            Expr::Current => sink(scope.current.clone()),
            Expr::Last => sink(self.number(&scope.last.into())?),
            Expr::Constant(value) => sink(Item::Json(Jsonb::of(value.datum()))),
            Expr::Variable(name) => match self.variables.member(name) {
                Some(value) => sink(Item::Json(value)),
                None => Err(Stop::Fatal(error!(UNDEFINED_OBJECT, "could not find jsonpath variable \"{name}\""))),
            },
            Expr::Steps(start, steps) => self
                .collect(start, scope, false)?
                .into_iter()
                .try_for_each(|item| self.follow(steps, item, scope, sink)),
            Expr::Sign(sign, operand) => self.collect(operand, scope, true)?.into_iter().try_for_each(|item| {
                let number = item.as_number().ok_or_else(|| {
                    error!(
                        SQL_JSON_NUMBER_NOT_FOUND,
                        "operand of unary jsonpath operator {sign} is not a numeric value"
                    )
                })?;
                sink(if *sign == '-' { self.number(&-&number)? } else { item })
            }),
            Expr::Arithmetic(first, rest) => {
                let mut left = self.collect(first, scope, true)?;
                for (operator, operand) in rest {
                    let result = self.number(&calculate(&left, *operator, &self.collect(operand, scope, true)?)?)?;
                    self.spend(Self::weight(&result).pow(2))?;
                    left = vec![result];
                }
                left.into_iter().try_for_each(sink)
            }
            Expr::Predicate(predicate) => {
                sink(Item::Json(self.test(predicate, scope)?.map_or(Jsonb::NULL, Jsonb::from_bool)))
            }
        }
    }

    fn follow(&self, steps: &'a [Step], item: Item<'a>, scope: Scope<'_, 'a>, sink: Sink<'_, 'a>) -> Flow {
        self.spend(1)?;
        let Some((step, rest)) = steps.split_first() else { return sink(item) };
        let rest_scope = Scope { is_forgiving: scope.is_forgiving || matches!(step, Step::Descendants(..)), ..scope };
        let next = &mut |item| self.follow(rest, item, rest_scope, sink);
        let unwraps =
            matches!(step, Step::Key(_) | Step::AnyKey | Step::Filter(_) | Step::KeyValue | Step::Convert(..));
        match item.of_kind(Kind::Array) {
            Some(array) if unwraps && self.path.is_lax => {
                array.items().try_for_each(|item| self.take_step(step, Item::Json(item), scope, next))
            }
            _ => self.take_step(step, item, scope, next),
        }
    }

    fn take_step(&self, step: &'a Step, item: Item<'a>, scope: Scope<'_, 'a>, next: Sink<'_, 'a>) -> Flow {
        self.spend(1)?;
        let (object, array) = (item.of_kind(Kind::Object), item.of_kind(Kind::Array));
        match step {
            Step::Key(key) if let Some(value) = object.and_then(|object| object.member(key)) => next(Item::Json(value)),
            Step::Key(key) => scope.missing(|| match object {
                Some(_) => error!(SQL_JSON_MEMBER_NOT_FOUND, "JSON object does not contain key \"{key}\""),
                None => error!(SQL_JSON_MEMBER_NOT_FOUND, "jsonpath member accessor can only be applied to an object"),
            }),
            Step::AnyKey if let Some(object) = object => object.children().map(Item::Json).try_for_each(next),
            Step::AnyKey => scope.missing(|| {
                error!(SQL_JSON_OBJECT_NOT_FOUND, "jsonpath wildcard member accessor can only be applied to an object")
            }),
            Step::AnyIndex | Step::Indexes(_) | Step::Size if array.is_none() && !self.path.is_lax => {
                scope.missing(|| {
                    let what = match step {
                        Step::AnyIndex => "wildcard array accessor",
                        Step::Size => "item method .size()",
                        _ => "array accessor",
                    };
                    error!(SQL_JSON_ARRAY_NOT_FOUND, "jsonpath {what} can only be applied to an array")
                })
            }
            Step::AnyIndex if let Some(array) = array => array.items().map(Item::Json).try_for_each(next),
            Step::AnyIndex => next(item),
            Step::Indexes(indexes) => self.take_indexes(indexes, item, scope, next),
            Step::Descendants(first, last) => {
                self.spend(Self::weight(&item))?;
                descend(item, *first, *last, next)
            }
            Step::Filter(predicate) => match self.test(predicate, Scope { current: &item, ..scope })? {
                Some(true) => next(item),
                _ => Ok(()),
            },
            Step::Size => next(self.number(&(array.map_or(1, Jsonb::len) as i64).into())?),
            Step::Type => next(match &item {
                Item::Json(value) => self.string(value.kind().name())?,
                Item::Datetime(datetime) => self.string(&datetime.ty.name())?,
            }),
            Step::KeyValue => self.key_values(object)?.into_iter().try_for_each(next),
            Step::Convert(name, conversion) => next(self.convert(name, conversion, &item)?),
        }
    }

    fn take_indexes(
        &self,
        indexes: &'a [(Expr, Option<Expr>)],
        item: Item<'a>,
        scope: Scope<'_, 'a>,
        next: Sink<'_, 'a>,
    ) -> Flow {
        let array = item.of_kind(Kind::Array);
        let last = array.map_or(1, Jsonb::len) as i64 - 1;
        let invalid = |problem| error!(INVALID_SQL_JSON_SUBSCRIPT, "jsonpath array subscript is {problem}");
        let index = |expr| -> Flow<i64> {
            let number = single_number(&self.collect(expr, Scope { last, ..scope }, false)?);
            let index = number.ok_or_else(|| invalid("not a single numeric value"))?.trunc(0).to_i64();
            Ok(index.filter(|index| i32::try_from(*index).is_ok()).ok_or_else(|| invalid("out of integer range"))?)
        };
        for (from, to) in indexes {
            let from = index(from)?;
            let to = to.as_ref().map_or(Ok(from), index)?;
            if from < 0 || from > to || to > last {
                scope.missing(|| invalid("out of bounds"))?;
            }
            for index in from.max(0)..=to.min(last) {
                next(array.and_then(|array| array.item(index as usize)).map_or_else(|| item.clone(), Item::Json))?;
            }
        }
        Ok(())
    }
}

fn descend<'a>(item: Item<'a>, first: u32, last: u32, next: Sink<'_, 'a>) -> Flow {
    let mut pending = vec![(item, 0)];
    while let Some((item, level)) = pending.pop() {
        let container = item.json().filter(|value| !value.kind().is_scalar());
        if let Some(container) = container
            && level < last
        {
            pending.extend(container.children().rev().map(|child| (Item::Json(child), level + 1)));
        }
        let wants_leaves = first == LAST_LEVEL && last == LAST_LEVEL;
        if level >= first || wants_leaves && level > 0 && container.is_none() {
            next(item)?;
        }
    }
    Ok(())
}

fn single_number(items: &[Item]) -> Option<Numeric> {
    if let [only] = items { only.as_number() } else { None }
}

fn calculate(left: &[Item], operator: char, right: &[Item]) -> Result<Numeric> {
    let operand = |items, side| {
        single_number(items).ok_or_else(|| {
            error!(
                SINGLETON_SQL_JSON_ITEM_REQUIRED,
                "{side} operand of jsonpath operator {operator} is not a single numeric value"
            )
        })
    };
    let (left, right) = (operand(left, "left")?, operand(right, "right")?);
    match operator {
        '+' => Ok(&left + &right),
        '-' => Ok(&left - &right),
        '*' => Ok(&left * &right),
        '/' => left.divide(&right),
        _ => left.remainder(&right),
    }
}
