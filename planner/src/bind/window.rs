//! Window functions, windows and their frames.

use wimble_sql::function::{Body, FunctionId};
use wimble_sql::{Result, SqlError, Type, Value, bail, cast, error};

use super::aggregate::{require_star, uses_any};
use super::call::Call;
use super::scope::Clause;
use super::{Binder, Locate, build, coerce, naming, refuse};
use crate::expr::{ColumnId, Comparison, Expr, Frame, FrameBound, FrameExclusion, SortKey, WindowCall};
use crate::logical::Plan;
use crate::parse::ast::{self, WindowFrameBound, WindowFrameUnits};
use crate::parse::form;

#[derive(Clone, Default)]
pub struct WindowDefinition {
    partition: Vec<Expr>,
    order: Vec<SortKey>,
    frame: Option<Frame>,
}

/// The calls that share one partition and one order.
pub struct PendingWindow {
    partition: Vec<Expr>,
    order: Vec<SortKey>,
    calls: Vec<(ColumnId, WindowCall)>,
}

impl PendingWindow {
    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let calls = self.calls.iter_mut().flat_map(|(_, call)| call.expressions_mut());
        self.partition.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.expr)).chain(calls)
    }

    pub fn apply(self, input: Plan) -> Plan {
        let Self { partition, order, calls } = self;
        Plan::Window { input: Box::new(input), partition, order, calls }
    }
}

const DEFAULT_FRAME: Frame =
    Frame { start: FrameBound::Unbounded, end: FrameBound::Groups(0), exclude: FrameExclusion::NoOthers };

impl Binder<'_> {
    pub(super) fn name_windows(&mut self, windows: &[ast::NamedWindowDefinition]) -> Result<()> {
        for ast::NamedWindowDefinition(ident, window) in windows {
            let name = naming::identifier(ident);
            if self.named_window(ident).is_ok() {
                return Err(error!(WINDOWING_ERROR, "window \"{name}\" is already defined")).at(ident);
            }
            let definition = match window {
                ast::NamedWindowExpr::NamedWindow(other) => self.named_window(other)?,
                ast::NamedWindowExpr::WindowSpec(spec) => self.define_window(spec).at(ident)?,
            };
            self.level().named_windows.push((name, definition));
        }
        Ok(())
    }

    fn named_window(&mut self, ident: &ast::Ident) -> Result<WindowDefinition> {
        let name = naming::identifier(ident);
        let found = self.level().named_windows.iter().find(|(known, _)| *known == name).map(|known| known.1.clone());
        found.ok_or_else(|| error!(UNDEFINED_OBJECT, "window \"{name}\" does not exist")).at(ident)
    }

    pub(super) fn window_call(&mut self, call: &Call, args: Vec<Expr>, window: &ast::WindowType) -> Result<Expr> {
        let name = &call.name;
        refuse([(!call.within_group.is_empty(), &*format!("OVER for ordered-set aggregate {name}"))])?;
        let resolved = self.resolve(name, args)?;
        self.resolved_window_call(call, resolved, window)
    }

    pub(super) fn resolved_window_call(
        &mut self,
        call: &Call,
        (function, args, ty): (FunctionId, Vec<Expr>, Type),
        window: &ast::WindowType,
    ) -> Result<Expr> {
        let name = &call.name;
        match function.get().body {
            Body::Aggregate(_) => require_star(call, &args)?,
            Body::Window(_) => refuse([(call.filter.is_some(), "FILTER for a window function that is no aggregate")])?,
            Body::OrderedSet(_) => {
                bail!(WRONG_OBJECT_TYPE, "WITHIN GROUP is required for ordered-set aggregate {name}")
            }
            _ => bail!(
                WRONG_OBJECT_TYPE,
                "OVER specified, but {name} is not a window function nor an aggregate function"
            ),
        }
        refuse([
            (call.distinct, "DISTINCT for a window function"),
            (!call.order.is_empty(), "aggregate ORDER BY for a window function"),
        ])?;
        match self.level().clause {
            Clause::Select => {}
            clause => bail!(WINDOWING_ERROR, "window functions are not allowed in {}", clause.name()),
        }
        if args.iter().any(|arg| self.calls_window_function(arg)) {
            bail!(WINDOWING_ERROR, "window function calls cannot be nested");
        }
        if args.iter().any(|arg| self.calls_set_function(arg)) {
            bail!(FEATURE_NOT_SUPPORTED, "window function calls cannot contain set-returning function calls");
        }
        let filter = self.aggregate_filter(call)?;
        let WindowDefinition { partition, order, frame } = match window {
            ast::WindowType::NamedWindow(name) => self.named_window(name)?,
            ast::WindowType::WindowSpec(spec) => self.define_window(spec)?,
        };
        let call = WindowCall { function, args, filter, frame: frame.unwrap_or(DEFAULT_FRAME), ty };
        let windows = &mut self.levels.last_mut().expect("a call is within a level").windows;
        let index = windows.iter().position(|known| known.partition == partition && known.order == order);
        let calls = match index {
            Some(index) => &mut windows[index].calls,
            None => &mut windows.push_mut(PendingWindow { partition, order, calls: Vec::new() }).calls,
        };
        let column = match calls.iter().find(|(_, known)| *known == call) {
            Some((column, _)) => *column,
            None => calls.push_mut((self.columns.add(name, call.ty.clone()), call)).0,
        };
        Ok(self.columns.expr(column))
    }

    pub(super) fn calls_window_function(&mut self, expr: &Expr) -> bool {
        uses_any(expr, self.level().windows.iter().flat_map(|window| &window.calls).map(|call| call.0))
    }

    /// Adds a column of `row_number` or `rank` to a plan.
    pub(super) fn number_rows(
        &mut self,
        input: Plan,
        name: &str,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
    ) -> Result<(Plan, Expr)> {
        let (function, args, ty) = self.resolve(name, Vec::new())?;
        let column = self.columns.add(name, ty.clone());
        let calls = vec![(column, WindowCall { function, args, filter: None, frame: DEFAULT_FRAME, ty })];
        Ok((PendingWindow { partition, order, calls }.apply(input), self.columns.expr(column)))
    }

    fn define_window(&mut self, spec: &ast::WindowSpec) -> Result<WindowDefinition> {
        let ast::WindowSpec { window_name, partition_by, order_by, window_frame } = spec;
        let (exclude, partition_by) = split_exclusion(partition_by);
        let mut window = WindowDefinition::default();
        if let Some(ident) = window_name {
            window = self.named_window(ident)?;
            let name = naming::identifier(ident);
            if !partition_by.is_empty() {
                bail!(WINDOWING_ERROR, "cannot override PARTITION BY clause of window \"{name}\"");
            } else if !order_by.is_empty() && !window.order.is_empty() {
                bail!(WINDOWING_ERROR, "cannot override ORDER BY clause of window \"{name}\"");
            } else if window.frame.is_some() {
                bail!(WINDOWING_ERROR, "cannot copy window \"{name}\" because it has a frame clause");
            }
        }
        self.in_clause(Clause::WindowDefinition, |binder| {
            for expr in partition_by {
                let key = binder.typed(expr)?;
                coerce::require_comparable(&key.ty, "equality").at(expr)?;
                window.partition.push(key);
            }
            window.order.extend(binder.sort_keys(order_by)?);
            window.frame =
                window_frame.as_ref().map(|frame| binder.frame(frame, exclude, &window.order)).transpose()?;
            Ok(window)
        })
    }

    fn frame(&mut self, frame: &ast::WindowFrame, exclude: FrameExclusion, order: &[SortKey]) -> Result<Frame> {
        use WindowFrameBound::*;
        let ast::WindowFrame { units, start_bound: start, end_bound } = frame;
        let end = end_bound.as_ref().unwrap_or(&CurrentRow);
        match (start, end) {
            (Following(None), _) => bail!(WINDOWING_ERROR, "frame start cannot be UNBOUNDED FOLLOWING"),
            (_, Preceding(None)) => bail!(WINDOWING_ERROR, "frame end cannot be UNBOUNDED PRECEDING"),
            (CurrentRow, Preceding(_)) => {
                bail!(WINDOWING_ERROR, "frame starting from current row cannot have preceding rows")
            }
            (Following(_), Preceding(_) | CurrentRow) => {
                bail!(WINDOWING_ERROR, "frame starting from following row cannot have preceding rows")
            }
            _ if *units == WindowFrameUnits::Groups && order.is_empty() => {
                bail!(WINDOWING_ERROR, "GROUPS mode requires an ORDER BY clause")
            }
            _ => {}
        }
        let mut bound = |bound: &WindowFrameBound, side| match bound {
            Preceding(None) | Following(None) => Ok(FrameBound::Unbounded),
            CurrentRow if *units == WindowFrameUnits::Rows => Ok(FrameBound::Rows(0)),
            CurrentRow => Ok(FrameBound::Groups(0)),
            Preceding(Some(offset)) | Following(Some(offset)) => {
                self.frame_offset(*units, offset, matches!(bound, Preceding(_)), order, side).at(&**offset)
            }
        };
        Ok(Frame { start: bound(start, "starting")?, end: bound(end, "ending")?, exclude })
    }

    fn frame_offset(
        &mut self,
        units: WindowFrameUnits,
        offset: &ast::Expr,
        precedes: bool,
        order: &[SortKey],
        side: &str,
    ) -> Result<FrameBound> {
        let construct = units.to_string();
        let offset = self.without_variables(offset, &construct)?;
        let (key, offset) = match (units, order) {
            (WindowFrameUnits::Range, [key]) => {
                self.range_types(key, offset).map(|(key, offset)| (Some(key), offset))?
            }
            (WindowFrameUnits::Range, _) => {
                bail!(WINDOWING_ERROR, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
            }
            _ => (None, self.require(offset, &Type::Int8, &construct)?),
        };
        let Some(value) = self.constant_value(&offset, &construct)? else { return Ok(FrameBound::Unbounded) };
        if value.is_null() {
            bail!(NULL_VALUE_NOT_ALLOWED, "frame {side} offset must not be null");
        }
        let offset = Expr::constant(value, offset.ty);
        let is_negative = self.compare(Comparison::Less, offset.clone(), build::text("0", Type::Unknown))?;
        if self.fold(is_negative) == build::boolean(true) {
            bail!(INVALID_PRECEDING_OR_FOLLOWING_SIZE, "frame {side} offset must not be negative");
        }
        if let Some(key) = key {
            let symbol = if precedes == order[0].descending { "+" } else { "-" };
            if offset.as_constant() == Some(&Value::Float(f64::INFINITY)) {
                // Such an offset reaches the other infinity from either, where arithmetic would give NaN.
                let float = |value| Expr::constant(Value::Float(value), Type::Float8);
                let is_nan = Expr::compare(Comparison::Eq, self.reuse(&key)?, float(f64::NAN));
                let end = float(if symbol == "+" { f64::INFINITY } else { f64::NEG_INFINITY });
                let target = build::case(vec![(build::is_not_false(is_nan), self.reuse(&key)?)], end);
                return Ok(FrameBound::Range { key, target });
            }
            let args = vec![self.reuse(&key)?, offset];
            let target = self.call(symbol, args)?;
            let ty = super::compare::comparison_type(Comparison::Less, &key.ty, &target.ty)?;
            return Ok(FrameBound::Range { key: self.convert(key, &ty)?, target: self.convert(target, &ty)? });
        }
        let Some(Value::Int(count)) = offset.as_constant() else {
            return Err(SqlError::internal("an offset is no bigint"));
        };
        let count = if precedes { -count } else { *count };
        Ok(if units == WindowFrameUnits::Rows { FrameBound::Rows(count) } else { FrameBound::Groups(count) })
    }

    /// The sort key and the offset in types whose sum neither overflows nor wraps past midnight.
    fn range_types(&mut self, key: &SortKey, offset: Expr) -> Result<(Expr, Expr)> {
        let ty = &key.expr.ty;
        let (key_type, offset_type) = match ty {
            Type::Int2 | Type::Int4 if offset.ty != Type::Int8 => (Type::Int8, Type::Int8),
            _ if ty.is_integer() => (ty.as_decimal().unwrap_or(Type::Numeric), Type::Int8),
            _ if ty.is_numeric() => (ty.clone(), Type::Numeric),
            _ if ty.is_float() => (Type::Float8, Type::Float8),
            Type::Time | Type::Interval => (Type::Interval, Type::Interval),
            _ if ty.is_datetime() => (ty.clone(), Type::Interval),
            _ => bail!(
                FEATURE_NOT_SUPPORTED,
                "RANGE with offset PRECEDING/FOLLOWING is not supported for column type {}",
                ty.name()
            ),
        };
        let given = offset.ty.name();
        let Some(offset) = self.try_coerce(offset, &offset_type, cast::Coercion::Implicit)? else {
            bail!(
                FEATURE_NOT_SUPPORTED,
                "RANGE with offset PRECEDING/FOLLOWING is not supported for column type {} and offset type {given}",
                ty.name()
            );
        };
        let offset = if offset_type == Type::Numeric { self.narrow(offset)? } else { offset };
        let key = self.reuse(&key.expr)?;
        Ok((self.convert(key, &key_type)?, offset))
    }
}

fn split_exclusion(partition_by: &[ast::Expr]) -> (FrameExclusion, &[ast::Expr]) {
    match partition_by {
        [first, rest @ ..] if form::is_name(first, form::EXCLUDE_CURRENT_ROW) => (FrameExclusion::CurrentRow, rest),
        [first, rest @ ..] if form::is_name(first, form::EXCLUDE_GROUP) => (FrameExclusion::Group, rest),
        [first, rest @ ..] if form::is_name(first, form::EXCLUDE_TIES) => (FrameExclusion::Ties, rest),
        _ => (FrameExclusion::NoOthers, partition_by),
    }
}
