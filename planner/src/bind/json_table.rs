//! `JSON_TABLE`: a row for each item that a path finds, joined to the rows of the paths nested in it.

use wimble_sql::{Result, SqlError, Type, bail};

use super::scope::{Clause, Column, Range, Source, Table};
use super::{Binder, build};
use crate::logical::{JoinKind, Plan, SetCall};
use crate::parse::{ast, form};

impl Binder<'_> {
    /// `args` are those of [`form::JSON_TABLE`].
    pub(super) fn json_table(&mut self, args: &[&ast::Expr], alias: Option<&ast::TableAlias>) -> Result<Source> {
        let [value, variables, is_silent, rows] = args else { return Err(malformed()) };
        let (mut inputs, mut definitions) = (Vec::new(), Vec::new());
        for (name, expr) in [(form::JSON_ITEM, value), (form::JSON_VARIABLES, variables)] {
            let value = self.expr_in(Clause::FromFunction, expr)?;
            definitions.push((inputs.push_mut(self.new_column(name, Type::Jsonb)).id, value));
        }
        let Table { plan, columns } = self.path_rows(&inputs[0], &inputs[1], is_silent, rows)?;
        if let Some((_, column)) = columns
            .iter()
            .enumerate()
            .find(|(index, column)| columns[..*index].iter().any(|other| other.name == column.name))
        {
            bail!(DUPLICATE_ALIAS, "duplicate JSON_TABLE column or path name: {}", column.name);
        }
        let plan = build::join(JoinKind::Inner, build::map(Plan::default(), definitions), plan, Vec::new());
        self.source(Table { plan, columns }, alias, Range { name: Some("json_table".into()), ..Range::default() })
    }

    fn path_rows(
        &mut self,
        parent: &Column,
        variables: &Column,
        is_silent: &ast::Expr,
        rows: &ast::Expr,
    ) -> Result<Table> {
        self.count_plan_level()?;
        let parts = form::arguments(rows, form::JSON_PATH_ROWS).ok_or_else(malformed)?;
        let (path, specifications) = parts.split_first().ok_or_else(malformed)?;
        let (path, silent) = (self.expr(path)?, self.expr(is_silent)?);
        let args = vec![self.columns.expr(parent.id), path, self.columns.expr(variables.id), silent];
        let (function, args, ty) = self.resolve("jsonb_path_query", args)?;
        let (item, number) = (self.new_column(form::JSON_ITEM, ty), self.new_column(form::JSON_ORDINALITY, Type::Int8));
        let calls = vec![SetCall { function, args, column: item.id }];
        let plan = Plan::Expand { input: Box::default(), calls, ordinality: Some(number.id) };
        let scope = Range { columns: vec![item.clone(), number, variables.clone()], ..Range::default() };

        let (mut columns, mut definitions, mut nested) = (Vec::new(), Vec::new(), Vec::new());
        for specification in specifications {
            let ast::Expr::Named { expr, name } = specification else {
                nested.push(self.path_rows(&item, variables, is_silent, specification)?);
                continue;
            };
            let value = self.in_level(|binder| {
                binder.level().ranges.push(scope.clone());
                binder.expr_in(Clause::FromFunction, expr)
            })?;
            definitions.push((columns.push_mut(self.new_column(self.label(name), value.ty.clone())).id, value));
        }
        columns.extend(nested.iter().flat_map(|table| table.columns.iter().cloned()));
        let plan = build::map(plan, definitions);
        // The rows of sibling paths follow one another, each with NULL in the others' columns.
        let one_after_another = |left, right| build::join(JoinKind::Full, left, right, vec![build::boolean(false)]);
        let plan = match nested.into_iter().map(|table| table.plan).reduce(one_after_another) {
            Some(nested) => build::join(JoinKind::Left, plan, nested, Vec::new()),
            None => plan,
        };
        Ok(Table { plan, columns })
    }
}

fn malformed() -> SqlError {
    SqlError::internal("the parser gave a malformed JSON_TABLE")
}
