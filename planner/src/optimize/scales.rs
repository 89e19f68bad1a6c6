//! Computes in `Decimal`, which is a scaled integer, what the binder had to type `Numeric`, which is far slower.
//!
//! `CASE WHEN c THEN price ELSE 0 END` is `Numeric` only because its values print with different scales. Its value
//! fits a `Decimal` of the largest scale, and that is all that a comparison needs. A sum also needs the largest
//! scale among its rows. And where the scale turns out to be always the same, columns can be `Decimal` throughout.

use std::mem::take;

use foldhash::HashMap;
use wimble_sql::numeric::Numeric;
use wimble_sql::{DECIMAL_DIGITS_MAX, Result, Type, Value};

use super::build::{aggregate_call, call, case, cast, integer, is_null, map, not, null, only_when};
use super::context::Context;
use super::facts::{is_null_constant, size, standard_name};
use super::narrowing::digits;
use super::simplify::simplify;
use crate::expr::{AggregateCall, ColumnId, Comparison, Expr, ExprKind};
use crate::logical::Plan;

/// The scale of nested `COALESCE`s repeats their operands, so only small expressions are taken apart.
const PARTS_MAX: usize = 60;

/// A `Numeric` expression taken apart.
#[derive(Clone)]
struct Fixed {
    /// A `Decimal` of the largest scale that it can have.
    value: Expr,
    /// The scale that it prints with, where it is not NULL. `None` if that is always the scale of `value`.
    scale: Option<Expr>,
}

impl Fixed {
    fn scale(&self) -> Expr {
        self.scale.clone().unwrap_or_else(|| integer(self.largest_scale().into(), Type::Int4))
    }

    fn largest_scale(&self) -> u8 {
        digits(&self.value.ty).map_or(0, |(_, scale)| scale)
    }
}

pub fn use_decimals(plan: &mut Plan, context: &mut Context) -> Result<()> {
    let mut pass = Pass { context, fixed: HashMap::default() };
    plan.rewrite(&mut |plan| pass.node(plan))
}

struct Pass<'a, 'c> {
    context: &'a mut Context<'c>,
    /// The parts of `Numeric` columns, as columns that are defined beside them.
    fixed: HashMap<ColumnId, Fixed>,
}

impl Pass<'_, '_> {
    fn node(&mut self, plan: &mut Plan) -> Result<()> {
        plan.expressions_mut().into_iter().for_each(|expr| expr.rewrite(&mut |part| self.compare_values(part)));
        let mut restored = Vec::new();
        match plan {
            Plan::Map { columns, .. } => {
                for (column, expr) in take(columns) {
                    if let Some(Fixed { value, scale }) = self.numeric_parts(&expr) {
                        let mut define = |name, expr| {
                            columns.push(self.context.define(name, expr));
                            self.context.expr(columns[columns.len() - 1].0)
                        };
                        let fixed =
                            Fixed { value: define("value", value), scale: scale.map(|scale| define("scale", scale)) };
                        self.fixed.insert(column, fixed);
                    }
                    columns.push((column, expr));
                }
            }
            Plan::Aggregate { keys, aggregates, .. } => {
                for (column, key) in keys {
                    if let Some(Fixed { value, scale: None }) = self.numeric_parts(key) {
                        let original = *column;
                        (*column, *key) = self.context.define("value", value);
                        restored.push(self.restore(original, *column));
                    }
                }
                for (column, call) in take(aggregates) {
                    restored.extend(self.aggregate(column, call, aggregates)?);
                }
            }
            Plan::SetOperation { inputs, columns, .. } => {
                for (place, column) in columns.iter_mut().enumerate() {
                    let parts = inputs.iter().map(|input| self.numeric_parts(&self.context.expr(input.columns[place])));
                    let Some(parts) = parts.collect::<Option<Vec<_>>>() else { continue };
                    let Some((ty, true)) = common(&parts) else { continue };
                    for (input, part) in inputs.iter_mut().zip(parts) {
                        input.columns[place] =
                            self.context.compute(&mut input.plan, "value", cast(part.value, ty.clone()));
                    }
                    let original = std::mem::replace(column, self.context.columns.add("value", ty));
                    restored.push(self.restore(original, *column));
                }
            }
            _ => {}
        }
        *plan = map(take(plan), restored);
        Ok(())
    }

    /// Defines a `Numeric` column from the `Decimal` one that has taken its place.
    fn restore(&mut self, original: ColumnId, decimal: ColumnId) -> (ColumnId, Expr) {
        let value = self.context.expr(decimal);
        self.fixed.insert(original, Fixed { value: value.clone(), scale: None });
        (original, cast(value, Type::Numeric))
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
            "sum" => parts.scale.is_none() || !original.distinct,
            "min" | "max" => parts.scale.is_none(),
            _ => false,
        });
        let Some(Fixed { value, scale }) = parts else {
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
        let Some(scale) = scale else { return Ok(Some(self.restore(column, result))) };
        let largest = self.context.columns.add("scale", Type::Int4);
        calls.push((largest, like("max", only_when(not(is_null(value)), scale))?));
        let (value, scale) = (self.context.expr(result), self.context.expr(largest));
        self.fixed.insert(column, Fixed { value: value.clone(), scale: Some(scale.clone()) });
        Ok(Some((column, cast(call("round", vec![cast(value, Type::Numeric), scale])?, Type::Numeric))))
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
            return Some(Fixed {
                value: cast(expr.clone(), Type::Decimal { precision: whole + scale, scale }),
                scale: None,
            });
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
                (value.ty != Type::Numeric).then_some(Fixed { value, scale: None })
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

/// The first of `results` whose condition holds, or else the last.
fn choice(conditions: Vec<Expr>, results: Vec<Fixed>, is_coalesce: bool) -> Option<Fixed> {
    let (ty, is_uniform) = common(&results)?;
    let choose = |mut options: Vec<Expr>| {
        let otherwise = options.pop()?;
        Some(case(conditions.iter().cloned().zip(options).collect(), otherwise))
    };
    let scale = if is_uniform { None } else { choose(results.iter().map(Fixed::scale).collect()) };
    let values = results.into_iter().map(|part| cast(part.value, ty.clone())).collect();
    Some(Fixed {
        value: if is_coalesce { Expr { kind: ExprKind::Coalesce(values), ty } } else { choose(values)? },
        scale,
    })
}

fn arithmetic(name: &str, operands: &[Fixed]) -> Option<Fixed> {
    let value = call(name, operands.iter().map(|part| part.value.clone()).collect()).ok()?;
    let (_, largest) = digits(&value.ty)?;
    let scale = match operands {
        _ if operands.iter().all(|part| part.scale.is_none()) => None,
        [only] => only.scale.clone(),
        [a, b] if name == "*" => Some(call("+", vec![a.scale(), b.scale()]).ok()?),
        // A sum has the larger of its operands' scales.
        _ if operands.iter().any(|part| part.scale.is_none() && part.largest_scale() == largest) => None,
        [a, b] => {
            let is_larger = Expr::compare(Comparison::Greater, a.scale(), b.scale());
            Some(case(vec![(is_larger, a.scale())], b.scale()))
        }
        _ => return None,
    };
    Some(Fixed { value, scale })
}
