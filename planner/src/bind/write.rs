//! The rows that `INSERT`, `COPY FROM` and `CREATE TABLE AS` store: assignment casts, defaults and `RETURNING`.

use std::ops::ControlFlow;

use foldhash::HashMap;
use wimble_sql::cast::{self, Coercion};
use wimble_sql::{Dialect, Env, Result, SqlError, SqlState, Type, bail, error};

use super::mentions::Survey;
use super::query::Literals;
use super::scope::{Clause, Column, Range, Table};
use super::table::has_list_of_lists;
use super::{Binder, Bound, Parameters, build};
use crate::Catalog;
use crate::catalog::{ColumnDefinition, differ_beyond_case};
use crate::expr::{ColumnId, Expr, ExprKind};
use crate::logical::Plan;
use crate::parse::ast::{self, Visit, Visitor};
use crate::parse::{self, Insert, InsertSource, Name};

/// The query gives a value for each of the table's columns, and then those of `RETURNING`.
pub fn insert(
    insert: &Insert,
    columns: &[ColumnDefinition],
    catalog: &dyn Catalog,
    env: &Env,
    parameters: Parameters,
) -> Result<Bound> {
    let mut binder = Binder::new(catalog, env, parameters);
    binder.survey = Survey::of_part(insert, env.dialect)?;
    let name = insert.table.last().expect("a name has a part").identifier();
    let places = named_columns(&insert.columns, columns, &name)?;
    let target = Target { columns, places, is_listed: !insert.columns.is_empty() };
    let stored: Vec<_> = columns.iter().map(|column| binder.new_column(&column.name, column.ty.clone())).collect();
    let ids = stored.iter().map(|column| column.id).collect::<Vec<_>>();
    let plan = match &insert.source {
        InsertSource::Values(rows) => Plan::Values { columns: ids, rows: binder.inserted_values(rows, &target)? },
        InsertSource::Query(query) => {
            let Table { plan, columns: given } = binder.query(query, Literals::Untyped)?;
            let value = |column: Column| Some(column.untyped.unwrap_or_else(|| binder.columns.expr(column.id)));
            let given = given.into_iter().map(value).collect();
            let row = binder.inserted_row(given, &target, &mut HashMap::default())?;
            build::map(plan, ids.into_iter().zip(row).collect())
        }
    };
    let mut table = Table { plan, columns: stored };
    if !insert.returning.is_empty() {
        table = binder.returning(table, insert.alias.clone().unwrap_or(name), &insert.returning)?;
    }
    binder.conclude(table)
}

/// Binds the query of `CREATE TABLE AS` or `CREATE VIEW`, and gives the columns that hold its result. As in PostgreSQL,
/// a `numeric` one has a precision and a scale only if a table or a cast declared them.
pub fn table_query(
    query: &ast::Query,
    catalog: &dyn Catalog,
    env: &Env,
    parameters: Parameters,
) -> Result<(Bound, Vec<ColumnDefinition>)> {
    let mut binder = Binder::new(catalog, env, parameters);
    binder.survey = Survey::of_part(query, env.dialect)?;
    let table = binder.query(query, Literals::Text)?;
    let definition = |column: &Column| {
        let ty = match binder.columns.ty(column.id) {
            Type::Unknown | Type::Drifted => Type::Text,
            ty if ty.leaf().is_numeric() && !binder.declared.contains(column.id) => ty.unconstrained(),
            ty => ty.clone(),
        };
        let ragged = binder.reads_lists_of_lists && has_list_of_lists(&ty);
        ColumnDefinition { ragged, ..ColumnDefinition::new(column.name.clone(), ty) }
    };
    let columns = table.columns.iter().map(definition).collect();
    Ok((binder.conclude(table)?, columns))
}

/// How `COPY FROM` makes each of a table's columns, if not by reading it as its type. `ColumnId(n)` stands for the
/// value that was read for the column at `n`.
pub fn loaded_columns(
    columns: &[ColumnDefinition],
    given: &[usize],
    catalog: &dyn Catalog,
    env: &Env,
) -> Result<Vec<Option<Expr>>> {
    let mut binder = Binder::new(catalog, env, Parameters::Values(&[]));
    let loaded = |(place, column): (usize, &ColumnDefinition)| {
        let read = Expr { kind: ExprKind::Column(ColumnId(place as u32)), ty: column.ty.clone() };
        match given.contains(&place) {
            true => column.modifier.is_some().then(|| binder.assign(read, column, "expression")).transpose(),
            false => binder.default_value(column).map(Some),
        }
    };
    columns.iter().enumerate().map(loaded).collect()
}

/// The places of the columns that a statement lists. With no names, those of all.
pub fn named_columns(names: &[Name], columns: &[ColumnDefinition], table: &str) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Ok((0..columns.len()).collect());
    }
    let mut places = Vec::with_capacity(names.len());
    for name in names {
        let Some(place) = name.find_among(columns.iter().map(|column| column.name.as_str())) else {
            bail!(UNDEFINED_COLUMN, "column \"{name}\" of relation \"{table}\" does not exist");
        };
        if places.contains(&place) {
            bail!(DUPLICATE_COLUMN, "column \"{name}\" specified more than once");
        }
        places.push(place);
    }
    Ok(places)
}

struct Target<'a> {
    columns: &'a [ColumnDefinition],
    /// Where each value of a row goes.
    places: Vec<usize>,
    /// The statement lists them, so a row has a value for each.
    is_listed: bool,
}

impl Binder<'_> {
    fn inserted_values(&mut self, rows: &[Vec<Option<ast::Expr>>], target: &Target) -> Result<Vec<Vec<Expr>>> {
        if rows.iter().any(|row| row.len() != rows[0].len()) {
            bail!(SYNTAX_ERROR, "VALUES lists must all be the same length");
        }
        let mut defaults = HashMap::default();
        let bind_row = |row: &Vec<Option<ast::Expr>>| {
            let mut bind = |item: &ast::Expr| self.in_level(|binder| binder.expr_in(Clause::Values, item));
            let given = row.iter().map(|item| item.as_ref().map(&mut bind).transpose()).collect::<Result<_>>()?;
            self.inserted_row(given, target, &mut defaults)
        };
        rows.iter().map(bind_row).collect()
    }

    /// A value for each column, from those that are given. `defaults` keeps those that were bound, by place.
    fn inserted_row(
        &mut self,
        given: Vec<Option<Expr>>,
        target: &Target,
        defaults: &mut HashMap<usize, Expr>,
    ) -> Result<Vec<Expr>> {
        if given.len() > target.places.len() {
            bail!(SYNTAX_ERROR, "INSERT has more expressions than target columns");
        }
        if target.is_listed && given.len() < target.places.len() {
            bail!(SYNTAX_ERROR, "INSERT has more target columns than expressions");
        }
        let mut row = vec![None; target.columns.len()];
        for (value, &place) in given.into_iter().zip(&target.places) {
            row[place] = value.map(|value| self.assign(value, &target.columns[place], "expression")).transpose()?;
        }
        let complete = |(place, value): (usize, Option<Expr>)| match value.or_else(|| defaults.get(&place).cloned()) {
            Some(value) => Ok(value),
            None => {
                self.default_value(&target.columns[place]).inspect(|value| _ = defaults.insert(place, value.clone()))
            }
        };
        row.into_iter().enumerate().map(complete).collect()
    }

    fn default_value(&mut self, column: &ColumnDefinition) -> Result<Expr> {
        let Some(text) = &column.default else { return Ok(build::null(column.ty.clone())) };
        let syntax = parse::parse_expression(text)?;
        if super::mentions::has_query(&syntax) {
            bail!(FEATURE_NOT_SUPPORTED, "cannot use subquery in DEFAULT expression");
        }
        let mut binder = Binder::new(self.catalog, self.env, Parameters::Values(&[]));
        binder.dialect = Dialect::Postgres;
        let value = binder.in_level(|binder| binder.expr_in(Clause::Default, &syntax));
        let value = value.and_then(|value| binder.assign(value, column, "default expression"));
        // A position would be within the default, not within the statement.
        let value = value.map_err(|error| match error.state {
            SqlState::UNDEFINED_COLUMN => {
                error!(FEATURE_NOT_SUPPORTED, "cannot use column reference in DEFAULT expression")
            }
            _ => error.nowhere(),
        })?;
        super::refuse([(!binder.draws.is_empty(), "repeating a volatile operand in a default")])?;
        Ok(value)
    }

    /// Unlike a cast, an assignment does not cut a string that is too long.
    fn assign(&mut self, value: Expr, column: &ColumnDefinition, what: &str) -> Result<Expr> {
        let (name, ty, given) = (&column.name, &column.ty, &value.ty);
        // A file's column of several types is read as the one that is needed.
        let context = if matches!(given, Type::Drifted | Type::Variant | Type::Mixed) {
            Coercion::Explicit
        } else {
            Coercion::Assignment
        };
        if given.dimensions() > 0 && ty.dimensions() > 0 && given.dimensions() != ty.dimensions() {
            let (given, wanted) = (given.dimensions(), ty.dimensions());
            let what = format!("storing an array of {given} dimensions in column \"{name}\", which has {wanted},");
            return Err(
                SqlError::unsupported(what).hint("Declare a column with a pair of brackets for each dimension.")
            );
        }
        if cast::coercion(given, ty).is_none_or(|needed| needed > context) {
            let (ty, given) = (ty.name(), given.name());
            return Err(error!(DATATYPE_MISMATCH, "column \"{name}\" is of type {ty} but {what} is of type {given}")
                .hint("You will need to rewrite or cast the expression."));
        }
        if column.modifier.is_some() {
            let modified = self.cast(value, &column.type_name())?;
            return self.convert(modified, ty);
        }
        if given == ty || !cast::has_length(ty) {
            return self.convert(value, ty);
        }
        let whole = self.convert(value, &ty.unconstrained())?;
        Ok(self.fold(build::hidden("$fit_length", vec![whole], ty.clone())))
    }

    fn returning(&mut self, mut table: Table, name: String, items: &[ast::SelectItem]) -> Result<Table> {
        let any_case = differ_beyond_case(table.columns.iter().map(|column| column.name.as_str()));
        let columns =
            table.columns.iter().zip(any_case).map(|(column, any_case)| Column { any_case, ..column.clone() });
        let columns = columns.collect();
        let targets = self.in_level(|binder| {
            binder.level().ranges.push(Range { name: Some(name), columns, ..Range::default() });
            binder.in_clause(Clause::Returning, |binder| binder.targets(items))
        })?;
        let mut definitions = Vec::new();
        for target in targets {
            let value = self.settle(target.expr)?;
            let column = self.new_column(target.name.unwrap_or_default(), value.ty.clone());
            definitions.push((column.id, value));
            table.columns.push(column);
        }
        Ok(Table { plan: build::map(table.plan, definitions), columns: table.columns })
    }
}

impl Visit for Insert {
    fn visit<V: Visitor>(&self, visitor: &mut V) -> ControlFlow<V::Break> {
        match &self.source {
            InsertSource::Values(rows) => rows.visit(visitor)?,
            InsertSource::Query(query) => query.visit(visitor)?,
        }
        self.returning.visit(visitor)
    }
}
