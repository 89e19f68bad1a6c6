//! Recursive CTEs, with the columns that `SEARCH` and `CYCLE` add to them.

use wimble_sql::{Result, SqlError, Type, bail, error};

use super::cte::{Cte, CteState, Definition};
use super::query::Tail;
use super::scope::{Column, Table};
use super::set_operation::operator_of;
use super::{Binder, Locate, build, naming, refuse};
use crate::expr::{Comparison, Expr};
use crate::logical::{CteId, JoinKind, Plan, SetOperator};
use crate::parse::{ast, form};

impl Binder<'_> {
    pub(super) fn recursive(&mut self, definition: &Definition) -> Result<Table> {
        let (name, query) = (&definition.name, &definition.cte.query);
        let mut body = &*query.body;
        while let ast::SetExpr::Query(inner) = body
            && inner.with.is_none()
            && Tail::of(inner)?.is_empty()
        {
            body = &inner.body;
        }
        let ast::SetExpr::SetOperation { left, op: op @ ast::SetOperator::Union, set_quantifier, right } = body else {
            bail!(
                INVALID_RECURSION,
                "recursive query \"{name}\" does not have the form non-recursive-term UNION [ALL] recursive-term"
            );
        };
        refuse([(!Tail::of(query)?.is_empty(), "ORDER BY, LIMIT or OFFSET in a recursive query")])?;
        let (_, all) = operator_of(op, set_quantifier)?;
        let (id, index) = (self.new_cte_id(), self.ctes.len());
        self.ctes.push(Cte {
            name: name.clone(),
            id,
            columns: Vec::new(),
            state: CteState::Barred("within a subquery"),
        });
        let table = self.with(query.with.as_ref(), |binder| binder.terms(definition, index, left, right, all))?;
        self.ctes.pop();
        Ok(table)
    }

    /// `index` is the CTE's place among those in scope.
    fn terms(
        &mut self,
        definition: &Definition,
        index: usize,
        start: &ast::SetExpr,
        step: &ast::SetExpr,
        all: bool,
    ) -> Result<Table> {
        let (name, id) = (&definition.name, self.ctes[index].id);
        self.ctes[index].state = CteState::Barred("within its non-recursive term");
        let mut start = self.set_operand(start)?;
        self.rename(&mut start.columns, &definition.cte.alias, "WITH query")?;
        // Later rounds must keep to a length or a precision that the first declares.
        let plain = |column: &Column| match self.columns.ty(column.id) {
            ty if ty.is_string() || ty.is_numeric() && self.declared.contains(column.id) => ty.clone(),
            ty => ty.unconstrained(),
        };
        let types: Vec<_> = start.columns.iter().map(plain).collect();
        let mut start = self.retype(start, &types)?;
        for clause in definition.clauses {
            start = self.track(start, clause, None).at(&clause.alias.name)?;
        }
        let width = types.len();
        let mut visible = start.columns.clone();
        visible[width..].iter_mut().for_each(|column| column.hidden = true);
        self.ctes[index].columns = visible;
        self.ctes[index].state = CteState::Recursing(Vec::new());

        let step = self.set_operand(step)?;
        let CteState::Recursing(previous) = std::mem::replace(&mut self.ctes[index].state, CteState::Barred("here"))
        else {
            return Err(SqlError::internal("a CTE changed its state while it was bound"));
        };
        if previous.is_empty() {
            return self.combine((SetOperator::Union, all), vec![start, step]);
        }
        check_recursion(&step.plan, id).map_err(|place| {
            error!(INVALID_RECURSION, "recursive reference to query \"{name}\" must not appear {place}")
        })?;
        let inputs = [Table { plan: Plan::default(), columns: start.columns[..width].to_vec() }, step];
        let overall = self.set_types(SetOperator::Union, all, &inputs)?;
        if let Some((number, (ty, overall))) = (1..)
            .zip(types.iter().zip(&overall))
            .find(|(_, (a, b))| a.oid() != b.oid() || a != b && (a.is_string() || matches!(a, Type::Decimal { .. })))
        {
            let message = format!("column {number} has type {ty} in non-recursive term but type {overall} overall");
            return Err(error!(DATATYPE_MISMATCH, "recursive query \"{name}\" {message}")
                .hint("Cast the output of the non-recursive term to the correct type."));
        }
        let [_, mut step] = inputs;
        step.columns.iter_mut().zip(&start.columns).for_each(|(column, model)| column.name.clone_from(&model.name));
        let mut step = self.retype(step, &types)?;
        for clause in definition.clauses {
            let output = step.plan.output_columns();
            refuse([(!output.contains(previous[0].id), "SEARCH or CYCLE with a recursive term that groups its rows")])?;
            let added = &previous[step.columns.len()..];
            step = self.track(step, clause, Some(added))?;
        }
        let types: Vec<_> = start.columns.iter().map(|column| self.columns.ty(column.id).clone()).collect();
        let columns = self.columns_like(&start.columns, &types);
        let (start, step) = (Box::new(start.into_relation()), Box::new(self.conform(step, &types)?));
        let plan = Plan::Recursive { id, start, step, all, columns: columns.iter().map(|column| column.id).collect() };
        Ok(Table { plan, columns })
    }

    fn retype(&mut self, table: Table, types: &[Type]) -> Result<Table> {
        let mut columns = table.columns.clone();
        let relation = self.conform(table, types)?;
        columns.iter_mut().zip(relation.columns).for_each(|(column, id)| (column.id, column.untyped) = (id, None));
        Ok(Table { plan: relation.plan, columns })
    }

    /// Adds the columns of a `SEARCH` or `CYCLE` clause to a term.
    /// In the recursive term, `previous` starts with those columns of the round before.
    fn track(&mut self, term: Table, clause: &ast::Cte, previous: Option<&[Column]>) -> Result<Table> {
        let Table { mut plan, mut columns } = term;
        let kind = &clause.alias.name;
        let mut tracked = Vec::new();
        for ast::TableAliasColumnDef { name, data_type: _ } in &clause.alias.columns {
            let [column] = self.matching_columns(name, columns.iter())[..] else {
                bail!(SYNTAX_ERROR, "column \"{}\" not in WITH query column list", naming::identifier(name));
            };
            tracked.push(self.columns.expr(column.id));
        }
        let arguments = match &*clause.query.body {
            ast::SetExpr::Values(values) => &values.rows[0].content[..],
            _ => return Err(SqlError::internal("a SEARCH or CYCLE clause has no arguments")),
        };
        let previous: Option<Vec<_>> =
            previous.map(|columns| columns.iter().map(|column| self.columns.expr(column.id)).collect());
        let previous = |index: usize| previous.as_ref().map(|columns| columns[index].clone());
        let values = if form::is(kind, form::SEARCH_BREADTH) {
            let depth = match previous(0) {
                Some(sequence) => self.call("+", vec![build::field(sequence, 0), build::integer(1, Type::Int8)])?,
                None => build::integer(0, Type::Int8),
            };
            vec![build::anonymous_row([depth].into_iter().chain(tracked))]
        } else if form::is(kind, form::SEARCH_DEPTH) {
            vec![self.extend_path(previous(0), build::anonymous_row(tracked))?]
        } else {
            let marks = match arguments {
                [_, _, marks @ ..] if !marks.is_empty() => self.in_level(|binder| binder.exprs(marks))?,
                _ => vec![build::boolean(true), build::boolean(false)],
            };
            let (marks, row) = (self.unify(marks, "CYCLE")?, build::anonymous_row(tracked));
            let mut mark = marks[1].clone();
            if let (Some(previous_mark), Some(path)) = (previous(0), previous(1)) {
                plan = build::filter(plan, vec![self.compare(Comparison::NotEq, previous_mark, marks[0].clone())?]);
                let is_seen = super::compare::any_item(Comparison::Eq, row.clone(), path);
                mark = build::case(vec![(is_seen, marks[0].clone())], mark);
            }
            vec![mark, self.extend_path(previous(1), row)?]
        };
        let mut definitions = Vec::new();
        for (name, value) in arguments.iter().filter_map(naming::last_ident).zip(values) {
            let name = self.label(name);
            if columns.iter().any(|column| column.name == name) {
                bail!(SYNTAX_ERROR, "column name \"{name}\" already used in WITH query column list");
            }
            definitions.push((columns.push_mut(self.new_column(name, value.ty.clone())).id, value));
        }
        Ok(Table { plan: build::map(plan, definitions), columns })
    }

    fn extend_path(&mut self, path: Option<Expr>, row: Expr) -> Result<Expr> {
        match path {
            Some(path) => self.call("array_append", vec![path, row]),
            None => Ok(build::hidden("$make_array", vec![row.clone()], Type::array(row.ty))),
        }
    }
}

/// Fails with the place, if the step reads the round before where that would not be linear recursion.
fn check_recursion(step: &Plan, id: CteId) -> Result<(), &'static str> {
    let scans = |plan: &Plan| {
        let mut count = 0;
        plan.walk(&mut |plan| count += usize::from(matches!(plan, Plan::CteScan { id: read, .. } if *read == id)));
        count
    };
    if scans(step) > 1 {
        return Err("more than once");
    }
    let mut plan = step;
    while !matches!(plan, Plan::CteScan { .. }) {
        let (index, input) =
            plan.inputs().into_iter().enumerate().find(|(_, input)| scans(input) > 0).ok_or("within a subquery")?;
        match (plan, index) {
            (Plan::Join { kind: JoinKind::Full, .. }, _) | (Plan::Join { kind: JoinKind::Left, .. }, 1) => {
                return Err("within an outer join");
            }
            (Plan::SetOperation { operator: SetOperator::Intersect, all: true, .. }, _) => {
                return Err("within INTERSECT");
            }
            (Plan::SetOperation { operator: SetOperator::Except, all, .. }, _) if *all || index > 0 => {
                return Err("within EXCEPT");
            }
            _ => plan = input,
        }
    }
    Ok(())
}
