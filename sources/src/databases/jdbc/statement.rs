//! The `SELECT` for a selection, written by datafusion-sql's unparser. Every value in it is a parameter.
//!
//! The unparser's expressions have no `COLLATE`, and it prints a name's doubled quotes as they are, which would let a
//! name end its own quoting. So its plan has stand-ins for the table and the columns, which are replaced in the tree.

use std::ops::ControlFlow;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion_expr::expr::Sort;
use datafusion_expr::{Expr, LogicalPlanBuilder, col, placeholder, table_scan};
use datafusion_functions_aggregate::expr_fn::{count, max, min, sum};
use datafusion_sql::sqlparser::ast::{self, Ident, visit_expressions_mut, visit_relations_mut};
use datafusion_sql::unparser::Unparser;
use wimble_sql::pushdown::{Filter, Output, Selection, Test};
use wimble_sql::{Result, SqlError, Type, Value};

use super::Driver;
use super::table::{Column, Index};

pub struct Statement {
    pub text: String,
    pub parameters: Vec<(Type, Value)>,
}

impl Statement {
    pub(super) fn new<D: Driver>(table: &str, columns: &[Column], selection: &Selection) -> Result<Self> {
        let mut writer = Writer { columns, placeholder: D::placeholder, terms: Vec::new(), parameters: Vec::new() };
        let plan = writer.plan(selection, D::DIALECT.supports_nulls_first_in_sort());
        let mut tree = plan
            .and_then(|plan| Ok(Unparser::new(D::DIALECT).plan_to_sql(&plan.build()?)?))
            .map_err(|problem| SqlError::internal(format!("could not write the query for {table}: {problem}")))?;
        _ = visit_relations_mut(&mut tree, |name| {
            *name = vec![Ident::new(table)].into();
            ControlFlow::<()>::Continue(())
        });
        _ = visit_expressions_mut(&mut tree, |expr| {
            let name = match expr {
                ast::Expr::Identifier(name) => Some(&*name),
                ast::Expr::CompoundIdentifier(names) => names.last(),
                _ => None,
            };
            if let Some(term) = name.and_then(|name| name.value.strip_prefix('c')?.parse::<usize>().ok()) {
                *expr = ast::Expr::Identifier(Ident::new(&writer.terms[term]));
            }
            ControlFlow::<()>::Continue(())
        });
        Ok(Self { text: tree.to_string(), parameters: writer.parameters })
    }
}

struct Writer<'a> {
    columns: &'a [Column],
    placeholder: fn(usize, &Type) -> String,
    /// The SQL that each stand-in is for.
    terms: Vec<String>,
    /// In the order of the text.
    parameters: Vec<(Type, Value)>,
}

impl<'a> Writer<'a> {
    fn plan(
        &mut self,
        selection: &Selection,
        places_nulls: bool,
    ) -> Result<LogicalPlanBuilder, Box<dyn std::error::Error>> {
        let condition = (!selection.filters.is_empty()).then(|| self.join(&selection.filters, Expr::and));
        let mut outputs: Vec<_> =
            selection.outputs.iter().map(|(it, _)| self.output(it, selection.is_grouped)).collect();
        let mut order = Vec::new();
        for key in &selection.order {
            let column = self.column(&key.column);
            // A database that cannot be told has NULL below all values.
            if !places_nulls && column.is_nullable && key.nulls_first == key.descending {
                order.push(Sort::new(self.term(&format!("({} IS NULL)", column.read)), !key.nulls_first, false));
            }
            order.push(Sort::new(self.compared(column), !key.descending, key.nulls_first));
        }
        outputs.extend(order.iter().map(|key| key.expr.clone()));
        if outputs.is_empty() {
            outputs.push(self.term("1"));
        }

        let stand_ins = (0..self.terms.len()).map(|term| Field::new(format!("c{term}"), DataType::Int64, true));
        let mut plan = table_scan(Some("t"), &Schema::new(Vec::from_iter(stand_ins)), None)?;
        if let Some(condition) = condition {
            plan = plan.filter(condition)?;
        }
        if selection.is_grouped {
            let (keys, calls): (Vec<_>, Vec<_>) = outputs.iter().cloned().partition(|it| matches!(it, Expr::Column(_)));
            plan = plan.aggregate(keys, calls)?;
        }
        plan = plan.project(outputs)?;
        if !order.is_empty() {
            plan = plan.sort(order)?;
        }
        Ok(match selection.limit {
            Some(rows) => plan.limit(0, Some(rows as usize))?,
            None => plan,
        })
    }

    fn column(&self, path: &[u32]) -> &'a Column {
        &self.columns[path[0] as usize]
    }

    fn term(&mut self, sql: &str) -> Expr {
        self.terms.push(sql.into());
        col(format!("c{}", self.terms.len() - 1))
    }

    fn compared(&mut self, column: &Column) -> Expr {
        self.term(column.compared.as_ref().expect("only a column that compares is compared"))
    }

    fn parameter(&mut self, column: &Column, value: &Value) -> Expr {
        self.parameters.push((column.field.ty.clone(), value.clone()));
        placeholder((self.placeholder)(self.parameters.len(), &column.field.ty))
    }

    fn output(&mut self, output: &Output, is_grouped: bool) -> Expr {
        match output {
            Output::Column(path) if is_grouped => self.compared(self.column(path)),
            Output::Column(path) => self.term(&self.column(path).read),
            Output::CountRows => count(self.term("*")),
            Output::Count(path) => count(self.term(&self.column(path).read)),
            Output::Sum(path) => sum(self.compared(self.column(path))),
            Output::Min(path) => min(self.compared(self.column(path))),
            Output::Max(path) => max(self.compared(self.column(path))),
        }
    }

    /// The tree is balanced, since printing it recurses.
    fn join(&mut self, filters: &[Filter], connect: fn(Expr, Expr) -> Expr) -> Expr {
        match filters {
            [Filter::All(parts)] => self.join(parts, Expr::and),
            [Filter::Any(parts)] => self.join(parts, Expr::or),
            [Filter::Test(path, test)] => self.test(self.column(path), test),
            _ => {
                let (first, second) = filters.split_at(filters.len() / 2);
                connect(self.join(first, connect), self.join(second, connect))
            }
        }
    }

    fn test(&mut self, column: &Column, test: &Test) -> Expr {
        let (compare, value): (fn(Expr, Expr) -> Expr, _) = match test {
            Test::Null => return self.term(&column.read).is_null(),
            Test::NotNull => return self.term(&column.read).is_not_null(),
            Test::In(values) => return self.search(column, values),
            Test::NotIn(values) => return self.compared(column).in_list(self.list(column, values), true),
            Test::Below { value, or_equal } => (if *or_equal { Expr::lt_eq } else { Expr::lt }, value),
            Test::Above { value, or_equal } => (if *or_equal { Expr::gt_eq } else { Expr::gt }, value),
        };
        compare(self.compared(column), self.parameter(column, value))
    }

    fn list(&mut self, column: &Column, values: &[Value]) -> Vec<Expr> {
        values.iter().map(|value| self.parameter(column, value)).collect()
    }

    fn search(&mut self, column: &Column, values: &[Value]) -> Expr {
        let by_index = |this: &mut Self| this.term(&column.read).in_list(this.list(column, values), false);
        let exactly = |this: &mut Self| this.compared(column).in_list(this.list(column, values), false);
        match column.index {
            Index::Decides => by_index(self),
            Index::Narrows { is_unicode } if is_unicode || values.iter().all(|it| it.datum().bytes().is_ascii()) => {
                by_index(self).and(exactly(self))
            }
            _ => exactly(self),
        }
    }
}
