//! Computes in `Decimal`, which is a scaled integer, what the binder had to type `Numeric`, which is far slower.
//!
//! `CASE WHEN c THEN price ELSE 0 END` is `Numeric` only because its values print with different scales. Its value
//! fits a `Decimal` of the largest scale, and that is all that a comparison needs. A sum also needs the largest
//! scale among its rows. And where the scale turns out to be always the same, columns can be `Decimal` throughout.

use std::mem::take;

use foldhash::HashMap;
use wimble_sql::numeric::Numeric;
use wimble_sql::{DECIMAL_DIGITS_MAX, Result, Type, Value};

use super::build::{aggregate_call, call, case, cast, integer, is_null, map, not, null, only_when, or};
use super::context::Context;
use super::facts::{is_null_constant, size, standard_name};
use super::narrowing::digits;
use super::quotients::exact_quotient;
use super::simplify::simplify;
use crate::expr::{AggregateCall, ColumnId, Comparison, Expr, ExprKind};
use crate::logical::{CteId, Plan, Relation};

/// The scale of nested `COALESCE`s repeats their operands, so only small expressions are taken apart.
const PARTS_MAX: usize = 60;

/// A `Decimal` sum of a larger scale would leave too few digits before the point.
const SUMMED_SCALE_MAX: u8 = 12;

/// A `Numeric` expression taken apart.
#[derive(Clone)]
struct Fixed {
    /// A `Decimal` that holds it exactly.
    value: Expr,
    /// The scale that it prints with, where it is not NULL. `None` if that is always the scale of `value`.
    scale: Option<Expr>,
    /// Whether it may print with more zeros than `value` does, as a quotient does.
    is_padded: bool,
}

impl Fixed {
    fn uniform(value: Expr) -> Self {
        Self { value, scale: None, is_padded: false }
    }

    fn scale(&self) -> Expr {
        self.scale.clone().unwrap_or_else(|| integer(self.largest_scale().into(), Type::Int4))
    }

    fn largest_scale(&self) -> u8 {
        digits(&self.value.ty).map_or(0, |(_, scale)| scale)
    }

    /// The same number, with each part replaced.
    fn map(self, mut replace: impl FnMut(Expr) -> Expr) -> Self {
        Self { value: replace(self.value), scale: self.scale.map(replace), ..self }
    }
}

pub fn use_decimals(plan: &mut Plan, context: &mut Context) -> Result<()> {
    let mut pass = Pass { context, fixed: HashMap::default(), ctes: HashMap::default() };
    plan.walk(&mut |plan| {
        if let Plan::With { id, definition, .. } = plan {
            pass.ctes.insert(*id, definition.columns.clone());
        }
    });
    plan.rewrite(&mut |plan| pass.node(plan))
}

struct Pass<'a, 'c> {
    context: &'a mut Context<'c>,
    /// The parts of `Numeric` columns, as columns that are defined beside them.
    fixed: HashMap<ColumnId, Fixed>,
    /// The columns that each CTE had at the start. The parts of those follow them.
    ctes: HashMap<CteId, Vec<ColumnId>>,
}

impl Pass<'_, '_> {
    fn node(&mut self, plan: &mut Plan) -> Result<()> {
        plan.expressions_mut().into_iter().for_each(|expr| expr.rewrite(&mut |part| self.compare_values(part)));
        let mut restored = Vec::new();
        match plan {
            Plan::Map { columns, .. } => {
                for (column, expr) in take(columns) {
                    if let Some(parts) = self.numeric_parts(&expr) {
                        let parts = parts.map(|part| {
                            let column = columns.push_mut(self.context.define("part", part)).0;
                            self.context.expr(column)
                        });
                        self.fixed.insert(column, parts);
                    }
                    columns.push((column, expr));
                }
            }
            Plan::Aggregate { keys, aggregates, .. } => {
                for (column, key) in keys {
                    if let Some(Fixed { value, scale: None, .. }) = self.numeric_parts(key) {
                        let original = *column;
                        (*column, *key) = self.context.define("value", value);
                        restored.push(self.restore(original, Fixed::uniform(self.context.expr(*column)))?);
                    }
                }
                for (column, call) in take(aggregates) {
                    restored.extend(self.aggregate(column, call, aggregates)?);
                }
            }
            Plan::SetOperation { inputs, columns, .. } => {
                for place in 0..columns.len() {
                    restored.extend(self.unite(place, inputs, columns)?);
                }
            }
            Plan::Sort { keys, .. } => keys.iter_mut().for_each(|key| self.use_value(&mut key.expr)),
            Plan::Window { partition, order, .. } => partition
                .iter_mut()
                .chain(order.iter_mut().map(|key| &mut key.expr))
                .for_each(|key| self.use_value(key)),
            Plan::CteScan { id, columns } => {
                for (place, source) in self.ctes.get(id).into_iter().flatten().enumerate() {
                    let Some(parts) = self.fixed.get(source).cloned() else { continue };
                    let parts = parts.map(|part| {
                        let column = *columns.push_mut(self.context.columns.add("part", part.ty));
                        self.context.expr(column)
                    });
                    self.fixed.insert(columns[place], parts);
                }
            }
            Plan::With { id, definition, .. } => {
                let all = self.ctes[id].iter().filter_map(|column| self.fixed.get(column));
                let parts = all.flat_map(|parts| [Some(&parts.value), parts.scale.as_ref()]).flatten();
                definition.columns.extend(parts.map(|part| part.as_column().expect("a column's parts are columns")));
            }
            _ => {}
        }
        *plan = map(take(plan), restored);
        Ok(())
    }

    /// Defines a `Numeric` column from the columns that have taken its place.
    fn restore(&mut self, original: ColumnId, parts: Fixed) -> Result<(ColumnId, Expr)> {
        self.fixed.insert(original, parts.clone());
        let value = cast(parts.value, Type::Numeric);
        let Some(scale) = parts.scale else { return Ok((original, value)) };
        Ok((original, cast(call("round", vec![value, scale])?, Type::Numeric)))
    }

    /// Unites the parts of one column of a union, if every input has them, and gives that column's definition.
    fn unite(
        &mut self,
        place: usize,
        inputs: &mut [Relation],
        columns: &mut Vec<ColumnId>,
    ) -> Result<Option<(ColumnId, Expr)>> {
        let parts = inputs.iter().map(|input| self.numeric_parts(&self.context.expr(input.columns[place])));
        let Some(parts) = parts.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let Some((ty, is_uniform)) = common(&parts) else { return Ok(None) };
        for (input, part) in inputs.iter_mut().zip(&parts) {
            input.columns[place] = self.context.compute(&mut input.plan, "part", cast(part.value.clone(), ty.clone()));
            input.columns.extend((!is_uniform).then(|| self.context.compute(&mut input.plan, "scale", part.scale())));
        }
        let original = std::mem::replace(&mut columns[place], self.context.columns.add("part", ty));
        let scale = (!is_uniform).then(|| *columns.push_mut(self.context.columns.add("scale", Type::Int4)));
        let (value, scale) = (self.context.expr(columns[place]), scale.map(|scale| self.context.expr(scale)));
        self.restore(original, Fixed { value, scale, is_padded: any_padded(&parts) }).map(Some)
    }

    /// For a key that is only compared.
    fn use_value(&self, key: &mut Expr) {
        if let Some(parts) = self.numeric_parts(key) {
            *key = parts.value;
        }
    }

    /// Adds the calls that stand for one, and gives the definition of its column if that is no longer a call.
    fn aggregate(
        &mut self,
        column: ColumnId,
        original: AggregateCall,
        calls: &mut Vec<(ColumnId, AggregateCall)>,
    ) -> Result<Option<(ColumnId, Expr)>> {
        let name = standard_name(original.function).unwrap_or_default();
        let parts = original.args.first().and_then(|arg| self.numeric_parts(arg)).filter(|parts| match name {
            "count" => true,
            "sum" => parts.largest_scale() <= SUMMED_SCALE_MAX && (parts.scale.is_none() || !original.distinct),
            "min" | "max" => parts.scale.is_none(),
            _ => false,
        });
        let Some(Fixed { value, scale, is_padded }) = parts else {
            calls.push((column, original));
            return Ok(None);
        };
        let like = |name, arg| -> Result<_> {
            Ok(AggregateCall {
                distinct: original.distinct,
                filter: original.filter.clone(),
                ..aggregate_call(name, vec![arg])?
            })
        };
        let decimal = like(name, value.clone())?;
        if decimal.ty == original.ty {
            calls.push((column, if name == "count" { decimal } else { original }));
            return Ok(None);
        }
        let result = self.context.columns.add(name, decimal.ty.clone());
        calls.push((result, decimal));
        let mut parts = Fixed { value: self.context.expr(result), scale: None, is_padded };
        if let Some(scale) = scale {
            let largest = self.context.columns.add("scale", Type::Int4);
            calls.push((largest, like("max", only_when(not(is_null(value)), scale))?));
            parts.scale = Some(self.context.expr(largest));
        }
        self.restore(column, parts).map(Some)
    }

    fn compare_values(&self, expr: &mut Expr) {
        if let ExprKind::Compare(comparison, left, right) = &expr.kind
            && let (Some(left), Some(right)) = (self.numeric_parts(left), self.numeric_parts(right))
            && let parts = [left, right]
            && let Some((ty, _)) = common(&parts)
        {
            let [left, right] = parts.map(|part| cast(part.value, ty.clone()));
            *expr = Expr::compare(*comparison, left, right);
            simplify(expr, self.context.env);
        }
    }

    fn numeric_parts(&self, expr: &Expr) -> Option<Fixed> {
        let mut parts = (expr.ty == Type::Numeric && size(expr) <= PARTS_MAX && !expr.is_volatile())
            .then(|| self.parts(expr))??;
        parts.scale.iter_mut().chain([&mut parts.value]).for_each(|expr| simplify(expr, self.context.env));
        Some(parts)
    }

    fn parts(&self, expr: &Expr) -> Option<Fixed> {
        let all =
            |exprs: &mut dyn Iterator<Item = &Expr>| exprs.map(|expr| self.parts(expr)).collect::<Option<Vec<_>>>();
        if let Some((whole, scale)) = digits(&expr.ty) {
            return Some(Fixed::uniform(cast(expr.clone(), Type::Decimal { precision: whole + scale, scale })));
        }
        match &expr.kind {
            _ if expr.ty != Type::Numeric => None,
            ExprKind::Column(column) => self.fixed.get(column).cloned(),
            ExprKind::Cast(arg) => self.parts(arg),
            ExprKind::Constant(Value::Null) => self.parts(&null(Type::Decimal { precision: 1, scale: 0 })),
            ExprKind::Constant(value) => {
                let ty = Numeric::from_datum(&expr.ty, value.datum()).literal_type();
                let mut value = cast(expr.clone(), ty);
                simplify(&mut value, self.context.env);
                (value.ty != Type::Numeric).then_some(Fixed::uniform(value))
            }
            ExprKind::Case(branches, otherwise) => {
                let results = all(&mut branches.iter().map(|(_, then)| then).chain([&**otherwise]))?;
                choice(branches.iter().map(|(when, _)| when.clone()).collect(), results, false)
            }
            ExprKind::Coalesce(args) => {
                let results = all(&mut args.iter())?;
                let conditions = results[..results.len() - 1].iter().map(|part| not(is_null(part.value.clone())));
                choice(conditions.collect(), results, true)
            }
            ExprKind::Call(function, args) if standard_name(*function) == Some("/") => {
                let divisor = args[1].as_constant().filter(|divisor| !divisor.is_null())?;
                let dividend = self.parts(&args[0]).filter(|dividend| dividend.scale.is_none())?.value;
                let (value, scale) = exact_quotient(dividend, &Numeric::from_datum(&args[1].ty, divisor.datum()))?;
                Some(Fixed { value, scale: Some(scale), is_padded: true })
            }
            ExprKind::Call(function, args) if let Some(name @ ("least" | "greatest")) = standard_name(*function) => {
                all(&mut args.iter())?.into_iter().map(Some).reduce(|best, next| extreme(name, best?, next?))?
            }
            ExprKind::Call(function, args) => {
                let name = standard_name(*function).filter(|name| matches!(*name, "+" | "-" | "*" | "abs"))?;
                arithmetic(name, &all(&mut args.iter())?)
            }
            _ => None,
        }
    }
}

/// The `Decimal` that holds the values of all these parts, and whether they all print with its scale.
fn common(parts: &[Fixed]) -> Option<(Type, bool)> {
    let known = || parts.iter().filter(|part| !is_null_constant(&part.value));
    let widest = |a: (u8, u8), b: (u8, u8)| (a.0.max(b.0), a.1.max(b.1));
    let (whole, scale) = known().filter_map(|part| digits(&part.value.ty)).reduce(widest)?;
    let is_uniform = known().all(|part| part.scale.is_none() && part.largest_scale() == scale);
    (whole + scale <= DECIMAL_DIGITS_MAX).then_some((Type::Decimal { precision: whole + scale, scale }, is_uniform))
}

fn any_padded(parts: &[Fixed]) -> bool {
    parts.iter().any(|part| part.is_padded)
}

/// The first of `results` whose condition holds, or else the last.
fn choice(conditions: Vec<Expr>, results: Vec<Fixed>, is_coalesce: bool) -> Option<Fixed> {
    let (ty, is_uniform) = common(&results)?;
    let choose = |mut options: Vec<Expr>| {
        let otherwise = options.pop()?;
        Some(case(conditions.iter().cloned().zip(options).collect(), otherwise))
    };
    let scale = if is_uniform { None } else { choose(results.iter().map(Fixed::scale).collect()) };
    let is_padded = any_padded(&results);
    let values = results.into_iter().map(|part| cast(part.value, ty.clone())).collect();
    Some(Fixed {
        value: if is_coalesce { Expr { kind: ExprKind::Coalesce(values), ty } } else { choose(values)? },
        scale,
        is_padded,
    })
}

/// Of equal values, the first gives its scale.
fn extreme(name: &str, first: Fixed, second: Fixed) -> Option<Fixed> {
    let parts = [second, first];
    let (ty, _) = common(&parts)?;
    let [second, first] = parts.each_ref().map(|part| cast(part.value.clone(), ty.clone()));
    let comparison = if name == "least" { Comparison::Less } else { Comparison::Greater };
    let second_wins = or(vec![Expr::compare(comparison, second.clone(), first.clone()), is_null(first.clone())]);
    Some(Fixed { value: call(name, vec![first, second]).ok()?, ..choice(vec![second_wins], parts.into(), false)? })
}

fn arithmetic(name: &str, operands: &[Fixed]) -> Option<Fixed> {
    let value = call(name, operands.iter().map(|part| part.value.clone()).collect()).ok()?;
    let ((_, largest), is_padded) = (digits(&value.ty)?, any_padded(operands));
    let scale = match operands {
        _ if operands.iter().all(|part| part.scale.is_none()) => None,
        [only] => only.scale.clone(),
        [a, b] if name == "*" => Some(call("+", vec![a.scale(), b.scale()]).ok()?),
        // A sum has the larger of its operands' scales.
        _ if !is_padded && operands.iter().any(|part| part.scale.is_none() && part.largest_scale() == largest) => None,
        [a, b] => {
            let is_larger = Expr::compare(Comparison::Greater, a.scale(), b.scale());
            Some(case(vec![(is_larger, a.scale())], b.scale()))
        }
        _ => return None,
    };
    Some(Fixed { value, scale, is_padded })
}
