//! Puts the body of an SQL function in the place of its call.
//!
//! The body is bound anew for each call, and its parameters stand for the arguments themselves, so that the plan is
//! that of the body written out. An argument that must not be copied gets a column instead, by a `Let`.

use std::mem::{replace, take};
use std::sync::Arc;

use wimble_sql::cast::{self, Coercion};
use wimble_sql::{Dialect, Env, Field, Result, SqlError, Type, Value, bail, error};

use super::created::{Chosen, Overloads};
use super::mentions::Survey;
use super::query::Literals;
use super::scope::{Clause, Column, Range, Source, Table};
use super::{Binder, Parameters, build};
use crate::Catalog;
use crate::expr::{ColumnId, Expr, ExprKind};
use crate::function::{Body, Parameter, Returns, UserFunction};
use crate::logical::{JoinKind, Plan, SubqueryKind};
use crate::optimize::{is_null_with, size};
use crate::parse::{self, Statement, ast, not_one_query};

/// Functions within functions.
const DEPTH_MAX: usize = 100;
/// A larger argument is not copied, or `f(f(f(…)))` would grow exponentially.
const COPIED_PARTS_MAX: usize = 100;

/// A function whose body is being bound.
pub struct Frame {
    pub function: Arc<UserFunction>,
    /// The column that each parameter's name finds, and what it stands for.
    pub arguments: Vec<(ColumnId, Expr)>,
}

/// Arguments that are computed once, each with the column that stands for it.
type Lets = Vec<(ColumnId, Expr)>;

/// Binds a new function's defaults and its body, but one that is a string only if asked.
pub fn check_function(function: &Arc<UserFunction>, with_body: bool, catalog: &dyn Catalog, env: &Env) -> Result<()> {
    let mut binder = Binder { is_checking_function: true, ..Binder::new(catalog, env, Parameters::Values(&[])) };
    for parameter in function.parameters.iter().filter(|parameter| parameter.default.is_some()) {
        binder.default_argument(function, parameter)?;
    }
    let columns: Vec<_> = function.parameter_types().map(|ty| binder.columns.add("argument", ty.clone())).collect();
    let args = columns.into_iter().map(|column| binder.columns.expr(column)).collect();
    let with_body = with_body || matches!(function.body, Body::Sql { is_standard: true, .. });
    match (&function.body, &function.returns) {
        (Body::Sql { .. }, Returns::Value(ty)) if with_body => binder.inline_scalar(function, args, ty).map(drop),
        (Body::Sql { .. }, _) if with_body => binder.inline_set(function, args).map(drop),
        _ => Ok(()),
    }
}

impl Binder<'_> {
    /// What a column or `$n` stands for, if it is a parameter of the function that is being bound.
    pub(super) fn argument(&mut self, is_it: impl Fn(usize, ColumnId) -> bool) -> Option<Result<Expr>> {
        let (_, (_, arg)) = self.frames.last()?.arguments.iter().enumerate().find(|(index, it)| is_it(*index, it.0))?;
        Some(self.reuse(&arg.clone()))
    }

    pub(super) fn default_argument(&mut self, function: &Arc<UserFunction>, parameter: &Parameter) -> Result<Expr> {
        let syntax = parse::parse_expression(parameter.default.as_deref().expect("the overload was chosen for it"))?;
        let survey = Survey::of_part(&syntax, Dialect::Postgres)?;
        if survey.queries > 0 {
            bail!(FEATURE_NOT_SUPPORTED, "cannot use subquery in DEFAULT expression");
        }
        self.in_frame(function, &[], (survey, Dialect::Postgres), true, |binder| {
            let value = binder.expr_in(Clause::Default, &syntax)?;
            if cast::coercion(&value.ty, &parameter.ty).is_none_or(|needed| needed > Coercion::Assignment) {
                bail!(
                    DATATYPE_MISMATCH,
                    "argument of DEFAULT must be type {}, not type {}",
                    parameter.ty,
                    value.ty.name()
                );
            }
            binder.cast(value, &parameter.ty.clone().into())
        })
    }

    pub(super) fn inline_scalar(
        &mut self,
        function: &Arc<UserFunction>,
        mut args: Vec<Expr>,
        ty: &Type,
    ) -> Result<Expr> {
        let (Table { plan, columns }, lets) = self.bind_body(function, &mut args)?;
        let [column] = &columns[..] else {
            return Err(mismatch(function, ty, "Final statement must return exactly one column.".into()));
        };
        let value = match plan {
            Plan::Map { input, mut columns } if *input == Plan::default() && columns.len() == 1 => columns.remove(0).1,
            plan => {
                let value = SubqueryKind::Scalar(column.id);
                build::subquery(value, first_row(plan), Vec::new(), self.columns.ty(column.id).clone())
            }
        };
        // A subquery runs once for all rows where it can, and a function would run it for each.
        if value.any(&|part| matches!(&part.kind, ExprKind::Subquery(subquery) if subquery.plan.is_volatile())) {
            return Err(in_function(SqlError::unsupported("a volatile call within a function's query"), function));
        }
        let mut value = self.returned(function, value, ty)?;
        if function.strict {
            args.retain(|arg| !is_null_when(&value, arg));
            let tests = self.not_null_tests(&args)?;
            if !tests.is_empty() {
                value = build::only_when(build::and(tests), value);
            }
        }
        Ok(with_lets(value, lets))
    }

    /// A function in `FROM` whose name some created function has. Gives `None` if none of those returns a set.
    pub(super) fn created_table_function(
        &mut self,
        overloads: &Overloads,
        args: &[ast::FunctionArg],
        with_ordinality: bool,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Option<Source>> {
        let is_set = |function: &UserFunction| matches!(function.returns, Returns::Set(_) | Returns::Table(_));
        if !overloads.functions.iter().any(|function| is_set(function)) {
            return Ok(None);
        }
        let (function, args) = match self.in_clause(Clause::FromFunction, |binder| binder.choose(overloads, args))? {
            Chosen::Created(function, args) if is_set(&function) => (function, args),
            _ => return Ok(None),
        };
        self.count_plan_level()?;
        let Table { mut plan, mut columns } = self.inline_set(&function, args)?;
        let mut range = Range { name: Some(function.name.clone()), ..Range::default() };
        if let [only] = &mut columns[..] {
            range.row = (!with_ordinality).then_some(only.id);
            if let (Returns::Set(_), Some(alias)) = (&function.returns, alias) {
                only.name = self.label(&alias.name);
            }
        }
        if with_ordinality {
            let (order, number) =
                (crate::optimize::order_of(&plan).to_vec(), self.new_column("ordinality", Type::Int8));
            let (numbered, value) = self.number_rows(plan, "row_number", Vec::new(), order)?;
            plan = build::map(numbered, vec![(columns.push_mut(number).id, value)]);
        }
        self.source(Table { plan, columns }, alias, range).map(Some)
    }

    fn inline_set(&mut self, function: &Arc<UserFunction>, mut args: Vec<Expr>) -> Result<Table> {
        let (fields, declared) = match &function.returns {
            Returns::Set(ty) => (vec![Field::new(&function.name, ty.clone())], ty.clone()),
            Returns::Table(fields) => (fields.clone(), Type::Row(fields[..].into())),
            _ => unreachable!("it returns a set"),
        };
        let (Table { mut plan, columns: given }, lets) = self.bind_body(function, &mut args)?;
        if given.len() != fields.len() {
            let amount = if given.len() > fields.len() { "many" } else { "few" };
            return Err(mismatch(function, &declared, format!("Final statement returns too {amount} columns.")));
        }
        if function.strict {
            plan = build::filter(plan, self.not_null_tests(&args)?);
        }
        if !lets.is_empty() {
            plan = build::join(JoinKind::Inner, build::map(Plan::default(), lets), plan, Vec::new());
        }
        let (mut columns, mut values) = (Vec::new(), Vec::new());
        for (field, given) in fields.into_iter().zip(given) {
            let value = self.returned(function, self.columns.expr(given.id), &field.ty)?;
            values.push((columns.push_mut(self.new_column(field.name, value.ty.clone())).id, value));
        }
        Ok(Table { plan: build::map(plan, values), columns })
    }

    /// Leaves in `args` what the body has used for each.
    fn bind_body(&mut self, function: &Arc<UserFunction>, args: &mut [Expr]) -> Result<(Table, Lets)> {
        let Body::Sql { query: text, dialect, is_standard } = &function.body else {
            unreachable!("it is written in SQL")
        };
        if !self.frames.is_empty() {
            // Each of a chain of functions may call the next twice.
            self.count_copies(text.len())?;
        }
        let statements = parse::parse(text, *dialect).map_err(|error| in_function(error, function))?;
        let [Statement::Query(query)] = &statements[..] else { return Err(not_one_query()) };
        let (survey, mut lets) = (Survey::of_part(query, *dialect)?, Lets::new());
        let is_expression = survey.queries == 1 && query.body.as_select().is_some_and(|select| select.from.is_empty());
        for arg in args.iter_mut().filter(|arg| !matches!(arg.kind, ExprKind::Column(_) | ExprKind::Constant(_))) {
            let is_constant = arg.columns().is_empty();
            if arg.is_volatile()
                || arg.has_subquery()
                || size(arg) > COPIED_PARTS_MAX
                || !(is_expression || is_constant)
            {
                let column = self.columns.add("argument", arg.ty.clone());
                lets.push((column, replace(arg, self.columns.expr(column))));
            }
        }
        Ok((
            self.in_frame(function, args, (survey, *dialect), *is_standard, |binder| {
                binder.query(query, Literals::Text)
            })?,
            lets,
        ))
    }

    /// Binds text that sees nothing of the statement but these arguments. As in PostgreSQL, the names in a body that
    /// is a string are looked up anew for each call, and any others mean what they did when it was created.
    fn in_frame<T>(
        &mut self,
        function: &Arc<UserFunction>,
        args: &[Expr],
        (survey, dialect): (Survey, Dialect),
        has_fixed_names: bool,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.env.cancel.check()?;
        if self.frames.iter().any(|frame| frame.function.oid == function.oid) {
            let error = SqlError::unsupported(format_args!("recursion of function {}", function.name));
            return Err(error.hint("Use WITH RECURSIVE in its body."));
        }
        if self.frames.len() == DEPTH_MAX {
            bail!(STATEMENT_TOO_COMPLEX, "functions are nested more than {DEPTH_MAX} deep");
        }
        let column = |(parameter, arg): (&Parameter, &Expr)| Column {
            hidden: true,
            ..self.new_column(parameter.name.clone().unwrap_or_default(), arg.ty.clone())
        };
        let columns: Vec<_> = function.parameters.iter().zip(args).map(column).collect();
        let arguments = columns.iter().map(|column| column.id).zip(args.iter().cloned()).collect();
        let is_created = !(self.is_checking_function && self.frames.is_empty());
        self.frames.push(Frame { function: function.clone(), arguments });
        let outer = (replace(&mut self.survey, survey), replace(&mut self.dialect, dialect));
        let hidden = (take(&mut self.levels), take(&mut self.ctes), take(&mut self.references), take(&mut self.views));
        let positions = take(&mut self.literal_positions);
        self.views.extend((has_fixed_names && is_created).then_some(function.oid));
        let bound = self.in_level(|binder| {
            binder.level().ranges.push(Range { name: Some(function.name.clone()), columns, ..Range::default() });
            bind(binder)
        });
        ((self.survey, self.dialect), self.literal_positions) = (outer, positions);
        (self.levels, self.ctes, self.references, self.views) = hidden;
        self.frames.pop();
        bound.map_err(|error| in_function(error, function))
    }

    fn returned(&mut self, function: &UserFunction, value: Expr, ty: &Type) -> Result<Expr> {
        let is_loose = matches!(value.ty, Type::Drifted | Type::Variant | Type::Mixed);
        match cast::coercion(&value.ty, ty) {
            Some(needed) if needed <= Coercion::Assignment || is_loose => self.cast(value, &ty.clone().into()),
            _ => Err(mismatch(function, ty, format!("Actual return type is {}.", value.ty.name()))),
        }
    }

    fn not_null_tests(&mut self, args: &[Expr]) -> Result<Vec<Expr>> {
        let may_be_null = args.iter().filter(|arg| arg.as_constant().is_none_or(Value::is_null));
        may_be_null.map(|arg| Ok(build::not(build::is_null(self.reuse(arg)?)))).collect()
    }
}

/// A position would be within the function, not within the statement.
fn in_function(error: SqlError, function: &UserFunction) -> SqlError {
    if error.context.is_some() { error } else { error.context(format!("SQL function \"{}\"", function.name)) }.nowhere()
}

fn mismatch(function: &UserFunction, declared: &Type, detail: String) -> SqlError {
    let error =
        error!(INVALID_FUNCTION_DEFINITION, "return type mismatch in function declared to return {}", declared.name());
    in_function(error.detail(detail), function)
}

fn first_row(plan: Plan) -> Plan {
    let mut top = &plan;
    while let Plan::Map { input, .. } = top {
        top = input;
    }
    match top {
        Plan::Aggregate { keys, sets: None, .. } if keys.is_empty() => plan,
        Plan::Limit { count: Some(0 | 1), .. } => plan,
        _ => Plan::Limit { input: Box::new(plan), offset: 0, count: Some(1) },
    }
}

/// Whether the value is NULL whenever this part of it is.
fn is_null_when(value: &Expr, part: &Expr) -> bool {
    let mut value = value.clone();
    fn blank(expr: &mut Expr, part: &Expr) {
        match expr == part {
            true => *expr = build::null(part.ty.clone()),
            false => expr.children_mut().into_iter().for_each(|child| blank(child, part)),
        }
    }
    blank(&mut value, part);
    is_null_with(&value, &Default::default())
}

/// An argument that an expression uses at most once needs no column.
fn with_lets(mut value: Expr, mut lets: Lets) -> Expr {
    if !value.has_subquery() {
        lets.retain_mut(|(column, arg)| {
            let mut uses = 0;
            value.walk(&mut |part| uses += usize::from(part.as_column() == Some(*column)));
            if uses == 1 {
                value.rewrite(&mut |part| {
                    if part.as_column() == Some(*column) {
                        *part = build::take(arg);
                    }
                });
            }
            uses > 1
        });
    }
    if lets.is_empty() {
        return value;
    }
    let ((columns, mut operands), ty): ((Vec<_>, Vec<_>), _) = (lets.into_iter().unzip(), value.ty.clone());
    operands.push(value);
    build::subquery(SubqueryKind::Let(columns), Plan::default(), operands, ty)
}
