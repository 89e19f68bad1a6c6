//! Functions in `FROM`. They may always name the items before them.

use wimble_sql::function::Body;
use wimble_sql::{Dialect, Field, Result, Type, bail};

use super::scope::{Clause, Column, Range, Source, Table};
use super::{Binder, Locate, build, refuse};
use crate::expr::{ColumnId, Expr};
use crate::logical::{Plan, SetCall};
use crate::parse::ast::{self, FunctionArg};
use crate::parse::{form, types};

/// One function of a `FROM` item.
struct Output {
    call: SetCall,
    name: String,
    /// The name of its one column, if that is not the function's or the alias.
    column_name: Option<&'static str>,
}

impl Binder<'_> {
    pub(super) fn table_function(
        &mut self,
        name: &ast::ObjectName,
        args: &[FunctionArg],
        with_ordinality: bool,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Source> {
        if let [arg] = args
            && let Some(parts) = form::plain_argument(arg).and_then(|arg| form::arguments(arg, form::JSON_TABLE))
        {
            refuse([(with_ordinality, "WITH ORDINALITY after JSON_TABLE")])?;
            return self.json_table(&parts, alias);
        }
        if let Some(overloads) = self.created_overloads(name)?
            && let Some(source) = self.created_table_function(&overloads, args, with_ordinality, alias)?
        {
            return Ok(source);
        }
        let mut outputs = self.in_clause(Clause::FromFunction, |binder| binder.outputs(name, args))?;
        let alias = self.define_record(&mut outputs, alias)?;
        let alias = alias.as_ref();
        let is_alone = outputs.len() == 1;
        let mut range = Range { name: outputs.first().map(|output| output.name.clone()), ..Range::default() };
        let (mut columns, mut fields, mut calls) = (Vec::new(), Vec::<(ColumnId, Expr)>::new(), Vec::new());
        for Output { call, name, column_name } in outputs {
            let value = self.columns.expr(call.column);
            if is_alone && !with_ordinality {
                range.row = Some(call.column);
            }
            // Drill keeps an object whole, and so does an alias that names one column for it.
            let is_named = alias.is_some_and(|alias| !alias.columns.is_empty());
            let spreads_objects = self.dialect == Dialect::Postgres && !is_named;
            if matches!(value.ty, Type::Row(_)) || spreads_objects && matches!(value.ty, Type::Struct(_)) {
                for (column, field) in self.expand_fields(value)? {
                    fields.push((column.id, field));
                    columns.push(column);
                }
            } else {
                let alias = alias.filter(|_| is_alone).map(|alias| self.label(&alias.name));
                columns.push(Column::new(column_name.map(str::to_owned).or(alias).unwrap_or(name), call.column));
            }
            calls.push(call);
        }
        let ordinality = with_ordinality.then(|| columns.push_mut(self.new_column("ordinality", Type::Int8)).id);
        let plan = build::map(Plan::Expand { input: Box::default(), calls, ordinality }, fields);
        self.source(Table { plan, columns }, alias, range)
    }

    /// Gives a function that returns `record` the columns that the alias defines. Returns what is left of the alias.
    fn define_record(
        &mut self,
        outputs: &mut [Output],
        alias: Option<&ast::TableAlias>,
    ) -> Result<Option<ast::TableAlias>> {
        let mut alias = alias.cloned();
        let defines = alias.iter().flat_map(|alias| &alias.columns).any(|column| column.data_type.is_some());
        let is_record = |output: &&mut Output| match self.columns.ty(output.call.column) {
            Type::Row(fields) => defines || fields.is_empty(),
            _ => false,
        };
        let Some(Output { call, name, .. }) = outputs.iter_mut().find(is_record) else { return Ok(alias) };
        let mut fields = Vec::new();
        for column in alias.iter_mut().flat_map(|alias| std::mem::take(&mut alias.columns)) {
            let Some(data_type) = &column.data_type else { break };
            fields.push(Field::new(self.label(&column.name), types::resolve(data_type, self.dialect)?.ty));
        }
        if fields.is_empty() {
            bail!(SYNTAX_ERROR, "a column definition list is required for functions returning \"record\"");
        }
        let returned = self.columns.ty(call.column).fields().unwrap_or_default();
        if !returned.is_empty() {
            if !returned.iter().map(|field| field.ty.oid()).eq(fields.iter().map(|field| field.ty.oid())) {
                bail!(DATATYPE_MISMATCH, "function return row and query-specified return row do not match");
            }
            fields.iter_mut().zip(returned).for_each(|(field, returned)| field.ty = returned.ty.clone());
        }
        let ty = Type::Row(fields.into());
        if call.function == build::hidden_function("$once") {
            call.args[0].ty = ty.clone();
        }
        call.column = self.columns.add(&*name, ty);
        Ok(alias)
    }

    fn outputs(&mut self, name: &ast::ObjectName, args: &[FunctionArg]) -> Result<Vec<Output>> {
        match &*self.function_name(name)? {
            form::ROWS_FROM => {
                let mut outputs = Vec::new();
                for arg in args {
                    let Some(ast::Expr::Function(function)) = form::plain_argument(arg) else {
                        bail!(SYNTAX_ERROR, "ROWS FROM takes calls of functions");
                    };
                    let call = super::call::take_apart(String::new(), function)?;
                    refuse([(
                        call.aggregate_clause().is_some() || call.over.is_some(),
                        "this clause within ROWS FROM",
                    )])?;
                    outputs.extend(self.outputs(&function.name, call.args).at(&function.name)?);
                }
                Ok(outputs)
            }
            "unnest" if args.len() > 1 => args.chunks(1).map(|arg| self.output(name, arg)).collect(),
            _ => Ok(vec![self.output(name, args)?]),
        }
    }

    fn output(&mut self, written: &ast::ObjectName, args: &[FunctionArg]) -> Result<Output> {
        let name = self.function_name(written)?;
        let mut overloads = wimble_sql::function::overloads(&name, self.dialect);
        let (function, args, ty) = if overloads.any(|function| matches!(function.get().body, Body::Set(_))) {
            let args = self.arguments(&name, args)?;
            // Drill's UNNEST opens one level of a list, as FLATTEN does, and so does one over a list of several shapes.
            let is_drills = self.dialect == Dialect::Drill || args.first().is_some_and(|arg| arg.ty.is_variant());
            self.resolve(if name == "unnest" && is_drills { "flatten" } else { &name }, args)?
        } else {
            let value =
                self.function(&form::function(written.clone(), args.to_vec())).and_then(|value| self.settle(value))?;
            let ty = value.ty.clone();
            (build::hidden_function("$once"), vec![value], ty)
        };
        let name = form::parts(written).pop().filter(|_| name.contains('.')).map_or(name, super::naming::identifier);
        let call = SetCall { function, args, column: self.columns.add(&name, ty) };
        Ok(Output { call, name, column_name: function.get().column_name })
    }
}
