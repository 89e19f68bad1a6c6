//! Checks that each operator has the columns that it uses, and the shape that the executor relies on.

use std::collections::HashSet;

use wimble_sql::compare::require_order;
use wimble_sql::function::{Body, FunctionId};
use wimble_sql::{Field, Result, Type};

use super::expressions::{call, require_comparable, require_fit};
use super::{invalid, require};
use crate::catalog::{ColumnPath, TableId};
use crate::column_set::ColumnSet;
use crate::expr::{ColumnId, Columns, Expr, FrameBound, SortKey};
use crate::logical::{self, CteId, Plan, SetOperator};
use crate::physical::{Fragment, Join, JoinKind, Node, Nodes, Operator};

/// Exchanges are numbered after the last operator.
const NODE_ID_MAX: u32 = 1 << 30;

pub struct Checker<'a> {
    pub columns: &'a Columns,
    tables: &'a [Vec<Field>],
    defined: ColumnSet,
    /// Those that may be read here, with the types of their rows.
    ctes: Vec<(CteId, Vec<Type>)>,
    cte_ids: HashSet<CteId>,
}

impl<'a> Checker<'a> {
    pub fn new(columns: &'a Columns, tables: &'a [Vec<Field>]) -> Self {
        Self { columns, tables, defined: ColumnSet::default(), ctes: Vec::new(), cte_ids: HashSet::new() }
    }

    /// Checks enough for operators to be chosen, which are then checked in full.
    pub fn logical(&mut self, plan: &Plan, output: &[ColumnId]) -> Result<()> {
        if let Plan::With { id, .. } | Plan::Recursive { id, .. } = plan {
            self.cte_ids.insert(*id);
        }
        let relations = plan.relations();
        for (place, input) in plan.inputs().into_iter().enumerate() {
            self.logical(input, relations.get(place).map_or(&[], |relation| &relation.columns))?;
        }
        plan.defined_columns().into_iter().try_for_each(|column| self.define(*column).map(drop))?;
        let mut scope =
            plan.inputs().into_iter().fold(ColumnSet::default(), |all, input| all.union(&input.output_columns()));
        match plan {
            Plan::Scan { table, columns, .. } => self.scan(*table, columns)?,
            Plan::Map { columns, .. } => scope.extend(columns.iter().map(|(column, _)| *column)),
            Plan::CteScan { id, .. } => require(self.cte_ids.contains(id), format_args!("it has no cte{}", id.0))?,
            Plan::Aggregate { sets: Some(_), .. } => {
                return Err(invalid("grouping sets must be a union of aggregates"));
            }
            Plan::SetOperation { operator, all, .. } => {
                require(*operator == SetOperator::Union && *all, "the only set operation is UNION ALL")?
            }
            Plan::Join { kind: logical::JoinKind::In(_), on, .. } => require(on.len() == 1, "In takes one condition")?,
            _ => {}
        }
        plan.expressions().into_iter().try_for_each(|expr| self.expression(expr, &scope))?;
        self.types_of(output, &plan.output_columns()).map(drop)
    }

    /// Gives the types of its rows.
    pub fn fragment(&mut self, Fragment { node, output, children, runs_on }: &Fragment) -> Result<Vec<Type>> {
        require(*runs_on == Nodes::Foreman, "the server chooses where fragments run")?;
        let visible = self.ctes.len();
        for (id, child) in children {
            let types = self.fragment(child)?;
            self.declare(*id, types)?;
        }
        let given = self.node(node)?;
        self.ctes.truncate(visible);
        self.types_of(output, &given)
    }

    /// Gives the columns of its rows.
    fn node(&mut self, node: &Node) -> Result<ColumnSet> {
        require(node.id <= NODE_ID_MAX && node.estimated_rows >= 0.0, "an operator's id or estimate is out of range")?;
        let inputs = node.inputs().into_iter().map(|input| self.node(input)).collect::<Result<Vec<_>>>()?;
        let mut scope = inputs.iter().fold(ColumnSet::default(), ColumnSet::union);
        let are_tests = |tests: &[Expr]| tests.iter().try_for_each(|test| require_fit(&test.ty, &Type::Bool));
        let are_ordered = |keys: &[SortKey]| keys.iter().try_for_each(|key| require_order(&key.expr.ty));
        match &*node.operator {
            Operator::Scan(scan) => {
                let is_plain = scan.runtime_filters.is_empty() && scan.pushed.is_none() && scan.share.is_none();
                require(is_plain, "the server chooses a scan's runtime filters, pushdown and share")?;
                scan.columns.iter().try_for_each(|(column, _)| self.define(*column).map(|_| scope.insert(*column)))?;
                self.scan(scan.table, &scan.columns).and_then(|()| are_tests(&scan.predicates))?
            }
            Operator::Values { columns, rows } => {
                let types = self.define_all(columns)?;
                rows.iter()
                    .try_for_each(|row| all_fit(&Vec::from_iter(row.iter().map(|value| value.ty.clone())), &types))?
            }
            Operator::Filter { predicates, .. } => are_tests(predicates)?,
            Operator::Map { columns, .. } => {
                for (column, expr) in columns {
                    self.expression(expr, &scope).and_then(|()| self.give(*column, &expr.ty))?;
                    scope.insert(*column);
                }
            }
            Operator::Join(join) => self.join(join, &inputs[0], &inputs[1]).and_then(|()| are_tests(&join.residual))?,
            Operator::Aggregate { keys, aggregates, .. } => {
                keys.iter()
                    .try_for_each(|(column, key)| require_order(&key.ty).and_then(|()| self.give(*column, &key.ty)))?;
                for (column, it) in aggregates {
                    require_body(
                        it.function,
                        matches!(it.function.get().body, Body::Aggregate(_) | Body::OrderedSet(_)),
                    )?;
                    require(!it.distinct || !it.args.is_empty(), "a distinct aggregate needs arguments")?;
                    it.args.iter().filter(|_| it.distinct).try_for_each(|arg| require_order(&arg.ty))?;
                    are_tests(it.filter.as_slice()).and_then(|()| are_ordered(&it.order))?;
                    call(it.function, &it.args, &it.ty).and_then(|()| self.give(*column, &it.ty))?;
                }
            }
            Operator::Window { partition, order, calls, .. } => {
                partition.iter().try_for_each(|key| require_order(&key.ty)).and_then(|()| are_ordered(order))?;
                for (column, it) in calls {
                    require_body(it.function, matches!(it.function.get().body, Body::Aggregate(_) | Body::Window(_)))?;
                    [&it.frame.start, &it.frame.end].into_iter().try_for_each(|bound| frame_bound(bound, order))?;
                    are_tests(it.filter.as_slice())?;
                    call(it.function, &it.args, &it.ty).and_then(|()| self.give(*column, &it.ty))?;
                }
            }
            Operator::Expand { calls, ordinality, .. } => {
                require(!calls.is_empty(), "Expand needs a call")?;
                for it in calls {
                    require_body(it.function, matches!(it.function.get().body, Body::Set(_)))?;
                    call(it.function, &it.args, &self.define(it.column)?)?;
                }
                ordinality.iter().try_for_each(|column| self.give(*column, &Type::Int8))?
            }
            Operator::Sort { keys, .. } => {
                require(!keys.is_empty(), "Sort needs a key").and_then(|()| are_ordered(keys))?
            }
            Operator::Limit { .. } => {}
            Operator::Union { inputs: sources, columns } => {
                let types = self.define_all(columns)?;
                require(!sources.is_empty(), "Union needs an input")?;
                sources
                    .iter()
                    .zip(&inputs)
                    .try_for_each(|((_, own), given)| all_fit(&self.types_of(own, given)?, &types))?
            }
            Operator::CteScan { id, columns } => {
                for (column, place) in columns {
                    let ty = self
                        .ctes
                        .iter()
                        .find(|(known, _)| known == id)
                        .and_then(|(_, types)| types.get(*place).cloned());
                    self.give(
                        *column,
                        &ty.ok_or_else(|| invalid(format_args!("it has no cte{} with a column {place}", id.0)))?,
                    )?;
                }
            }
            Operator::Recursive { id, start, step, all, columns } => {
                let types = self.define_all(columns)?;
                types.iter().filter(|_| !all).try_for_each(require_order)?;
                all_fit(&self.fragment(start)?, &types).and_then(|()| self.declare(*id, types.clone()))?;
                all_fit(&self.fragment(step)?, &types)?;
                self.ctes.pop();
            }
            Operator::Exchange(_) => return Err(invalid("the server places exchanges")),
        }
        node.expressions().into_iter().try_for_each(|expr| self.expression(expr, &scope))?;
        Ok(node.columns().into_iter().collect())
    }

    fn scan(&self, table: TableId, columns: &[(ColumnId, ColumnPath)]) -> Result<()> {
        columns.iter().try_for_each(|(column, path)| {
            let (mut fields, mut ty) = (self.tables.get(table.0 as usize).map_or(&[][..], Vec::as_slice), None);
            for place in path {
                ty = fields.get(*place as usize).map(|field| &field.ty);
                fields = ty.and_then(Type::fields).unwrap_or_default();
            }
            let (ty, claimed) = (ty.ok_or_else(|| invalid("a scan's path names no column"))?, self.columns.ty(*column));
            require_fit(ty, claimed).and_then(|()| require_fit(claimed, ty))
        })
    }

    fn join(&mut self, join: &Join, probe: &ColumnSet, build: &ColumnSet) -> Result<()> {
        require(join.keys.iter().all(|key| key.filter.is_none()), "the server chooses a join's runtime filters")?;
        let bounds = join
            .range
            .iter()
            .flat_map(|range| range.lower.iter().chain(&range.upper).map(|bound| (bound, &range.build)));
        for (from_probe, from_build) in join.keys.iter().map(|key| (&key.probe, &key.build)).chain(bounds) {
            self.expression(from_probe, probe).and_then(|()| self.expression(from_build, build))?;
            require_comparable(&from_probe.ty, &from_build.ty)?;
        }
        require(
            join.range.as_ref().is_none_or(|range| range.lower.is_some() || range.upper.is_some()),
            "a join's range needs a bound",
        )?;
        if let JoinKind::ProbeIn(_) = join.kind {
            require(
                join.keys.len() == 1 && join.residual.is_empty() && join.range.is_none(),
                "ProbeIn takes one key and no more",
            )?;
        }
        match join.kind {
            JoinKind::ProbeMark(mark) | JoinKind::BuildMark(mark) | JoinKind::ProbeIn(mark) => {
                self.give(mark, &Type::Bool)
            }
            _ => Ok(()),
        }
    }

    fn declare(&mut self, id: CteId, types: Vec<Type>) -> Result<()> {
        self.ctes.push((id, types));
        require(self.cte_ids.insert(id), format_args!("it defines cte{} twice", id.0))
    }

    /// Gives its type.
    fn define(&mut self, column: ColumnId) -> Result<Type> {
        let is_new = (column.0 as usize) < self.columns.count() && !self.defined.contains(column);
        require(is_new, format_args!("column {} is defined twice, or is not listed", column.0))?;
        self.defined.insert(column);
        Ok(self.columns.ty(column).clone())
    }

    fn define_all(&mut self, columns: &[ColumnId]) -> Result<Vec<Type>> {
        columns.iter().map(|column| self.define(*column)).collect()
    }

    fn give(&mut self, column: ColumnId, ty: &Type) -> Result<()> {
        require_fit(ty, &self.define(column)?)
    }

    fn types_of(&self, columns: &[ColumnId], given: &ColumnSet) -> Result<Vec<Type>> {
        let missing = |column: &ColumnId| invalid(format_args!("column {} is not there where it is output", column.0));
        columns
            .iter()
            .map(|it| given.contains(*it).then(|| self.columns.ty(*it).clone()).ok_or_else(|| missing(it)))
            .collect()
    }
}

fn all_fit(types: &[Type], wanted: &[Type]) -> Result<()> {
    require(
        types.len() == wanted.len(),
        format_args!("it has {} columns where {} are needed", types.len(), wanted.len()),
    )?;
    types.iter().zip(wanted).try_for_each(|(ty, wanted)| require_fit(ty, wanted))
}

fn require_body(function: FunctionId, is_right: bool) -> Result<()> {
    require(is_right, format_args!("{} is not of the kind that its operator calls", function.get().name))
}

fn frame_bound(bound: &FrameBound, order: &[SortKey]) -> Result<()> {
    match bound {
        FrameBound::Range { key, target } => require(order.len() == 1, "a frame by range needs one sort key")
            .and_then(|()| require_comparable(&key.ty, &target.ty)),
        FrameBound::Rows(i64::MIN) | FrameBound::Groups(i64::MIN) => Err(invalid("a frame's offset is out of range")),
        _ => Ok(()),
    }
}
