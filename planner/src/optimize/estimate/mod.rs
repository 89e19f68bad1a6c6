//! Guesses how many rows each plan gives and what it costs. A bad guess makes a query slow, never wrong.
//!
//! Costs are in nanoseconds of one core.

pub mod join;
mod selectivity;
mod tables;

use foldhash::HashMap;
use wimble_sql::{Class, Env, Type};

use self::join::Link;
use self::tables::Tables;
use super::facts::sides;
use super::implied::equated_columns;
use super::narrowing::widened;
use crate::catalog::Statistics;
use crate::column_set::ColumnSet;
use crate::expr::{AggregateCall, ColumnId, Columns, Comparison, Expr, ExprKind};
use crate::logical::{CteId, JoinKind, Plan, SetCall};

const SCAN_COST: f64 = 0.3;
const SORT_COST: f64 = 60.0;
/// What a set-returning function gives for a row, and what recursion makes of a starting row.
const EXPANSION: f64 = 10.0;
/// Groups whose table stays in a core's cache.
const CACHED_GROUPS: f64 = 20_000.0;
/// Keeps products of many cross joins finite.
const ROWS_MAX: f64 = 1e30;

/// A plan's rows and costs, without its columns.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub rows: f64,
    pub cost: f64,
    /// The part of the cost that shrinks if a runtime filter drops rows at the source.
    pub reducible: f64,
    /// The words that a row takes in a hash table.
    pub width: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct ColumnEstimate {
    pub distinct: f64,
    /// The distinct values that its own are drawn from. A filter on another column leaves this as it is.
    pub domain: f64,
    pub null_fraction: f64,
    pub range: Option<(f64, f64)>,
    /// The rows of the table or the groups that it comes from, which also tell two sources apart.
    pub source_rows: f64,
    /// Whether a runtime filter on it would reach a scan that can test it, which takes an integer.
    pub is_filterable: bool,
}

impl ColumnEstimate {
    fn unique(rows: f64) -> Self {
        Self { distinct: rows, domain: rows, null_fraction: 0.0, range: None, source_rows: rows, is_filterable: false }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Estimate {
    pub size: Size,
    pub columns: HashMap<ColumnId, ColumnEstimate>,
    /// Whether these are all the rows of a table, so that its sample speaks for them.
    is_scan: bool,
}

impl Estimate {
    pub fn column_set(&self) -> ColumnSet {
        self.columns.keys().copied().collect()
    }

    /// The values of an expression over these rows.
    pub fn of(&self, expr: &Expr) -> ColumnEstimate {
        let rows = self.size.rows;
        let computed =
            |distinct: f64| ColumnEstimate { source_rows: rows, ..ColumnEstimate::unique(distinct.min(rows)) };
        match &expr.kind {
            ExprKind::Column(column) => self.columns.get(column).copied().unwrap_or(computed(rows)),
            ExprKind::Cast(arg) if widened(expr).is_some() => {
                let source = self.of(arg);
                ColumnEstimate { range: source.range.filter(|_| arg.ty != Type::Date), ..source }
            }
            _ if expr.ty == Type::Bool => computed(2.0),
            _ => computed(expr.columns().iter().filter_map(|id| self.columns.get(&id)).map(|c| c.distinct).product()),
        }
    }

    /// How many different combinations of these expressions' values there are.
    pub fn groups<'a>(&self, keys: impl IntoIterator<Item = &'a Expr>) -> f64 {
        let mut by_source: Vec<(f64, f64)> = Vec::new();
        for key in keys.into_iter().map(|key| self.of(key)) {
            // The columns of one table have no more combinations than it has rows.
            match by_source.iter_mut().find(|(rows, _)| *rows == key.source_rows) {
                Some((rows, combinations)) => *combinations = (*combinations * key.distinct).min(*rows),
                None => by_source.push((key.source_rows, key.distinct)),
            }
        }
        by_source.iter().map(|(_, combinations)| combinations).product::<f64>().clamp(1.0, self.size.rows.max(1.0))
    }

    /// Scales the rows, of which `kept` is the fraction that a choice unrelated to the columns leaves.
    fn thin(&mut self, kept: f64) {
        let rows = self.size.rows;
        for column in self.columns.values_mut() {
            let copies = (rows / column.distinct).max(1.0);
            column.distinct = (column.distinct * (1.0 - (1.0 - kept.min(1.0)).powf(copies))).max(1.0);
        }
        self.size.rows = (rows * kept).max(1.0);
    }

    fn group(&mut self, keys: &[(ColumnId, Expr)], aggregates: &[(ColumnId, AggregateCall)]) {
        let groups = self.groups(keys.iter().map(|(_, key)| key));
        self.spend(aggregation_cost(self.size.rows, groups, keys.iter().map(|(_, key)| words(&key.ty)).sum()));
        let keys = keys.iter().map(|(column, key)| {
            let key = self.of(key);
            (*column, ColumnEstimate { source_rows: key.source_rows.min(groups), ..key })
        });
        let rows_in_group = self.size.rows / groups;
        let results = aggregates.iter().map(|(column, call)| {
            let values = call.args.first().and_then(|arg| self.of(arg).range);
            let range = match call.function.get().name {
                "count" => Some((1.0, 2.0 * rows_in_group)),
                "sum" => values.map(|(min, max)| (min * rows_in_group, max * rows_in_group)),
                "min" | "max" => values,
                _ => None,
            };
            (*column, ColumnEstimate { range, ..ColumnEstimate::unique(groups) })
        });
        self.columns = keys.chain(results).collect();
        self.size.rows = groups;
    }

    fn spend(&mut self, cost: f64) {
        self.size.cost += cost;
        self.size.reducible += cost;
    }
}

fn aggregation_cost(rows: f64, groups: f64, key_words: f64) -> f64 {
    if groups <= CACHED_GROUPS { rows * (1.0 + key_words) } else { rows * (8.0 + 4.0 * key_words) + groups * 10.0 }
}

/// The words that a value takes in a hash table.
fn words(ty: &Type) -> f64 {
    if matches!(ty.class(), Class::Text | Class::Bytes) { 2.0 } else { 1.0 }
}

pub struct Estimator<'a> {
    tables: Tables<'a>,
    ctes: HashMap<CteId, (f64, Vec<ColumnEstimate>)>,
    /// The words of each column that is used above the joins, and so is carried through their tables.
    carried: HashMap<ColumnId, f64>,
}

impl<'a> Estimator<'a> {
    pub fn new(statistics: &'a dyn Statistics, env: &'a Env) -> Self {
        Self { tables: Tables::new(statistics, env), ctes: HashMap::default(), carried: HashMap::default() }
    }

    /// Learns the columns of a plan. Call it before estimating any part of the plan, and again after a rewrite.
    pub fn survey(&mut self, plan: &Plan, output: &[ColumnId], columns: &Columns) {
        let mut carried: ColumnSet = output.iter().copied().collect();
        let mut examined = ColumnSet::default();
        plan.walk(&mut |plan| {
            let is_test = matches!(plan, Plan::Join { .. } | Plan::Filter { .. });
            let uses = if is_test { &mut examined } else { &mut carried };
            plan.expressions().into_iter().for_each(|expr| expr.add_columns(uses));
            carried.extend(plan.relations().into_iter().flat_map(|relation| relation.columns.iter().copied()));
            match plan {
                Plan::Aggregate { keys, aggregates, .. } => {
                    let tested = aggregates.iter().filter(|(column, _)| examined.contains(*column));
                    let arguments: Vec<_> = tested.flat_map(|(_, call)| &call.args).collect();
                    keys.iter().map(|(_, key)| key).chain(arguments).for_each(|expr| expr.add_columns(&mut examined));
                }
                Plan::Map { columns, .. } => {
                    for (column, expr) in columns.iter().rev() {
                        if examined.contains(*column) {
                            expr.add_columns(&mut examined);
                        }
                    }
                }
                _ => {
                    examined.extend(plan.relations().into_iter().flat_map(|relation| relation.columns.iter().copied()))
                }
            }
        });
        self.carried = carried.iter().map(|column| (column, words(columns.ty(column)))).collect();
        self.tables.survey(plan, &examined, columns);
    }

    /// Learns the columns and CTEs that a rewrite has given new ids.
    pub fn survey_part(&mut self, part: &Plan, columns: &Columns) {
        let carried = std::mem::take(&mut self.carried);
        self.survey(part, &part.output_columns().iter().collect::<Vec<_>>(), columns);
        self.carried.extend(carried);
        self.estimate(part);
    }

    pub fn estimate(&mut self, plan: &Plan) -> Estimate {
        let mut inputs = Vec::new();
        for input in plan.inputs() {
            inputs.push(self.estimate(input));
            self.note_inputs(plan, &inputs);
        }
        self.node(plan, inputs)
    }

    /// Takes a node's inputs as each is estimated, since the second may read the first as a CTE.
    pub fn note_inputs(&mut self, plan: &Plan, inputs: &[Estimate]) {
        if let (Plan::With { id, definition: rows, .. } | Plan::Recursive { id, start: rows, .. }, [first]) =
            (plan, inputs)
        {
            let column = |id| ColumnEstimate { is_filterable: false, ..first.columns[id] };
            self.ctes.insert(*id, (first.size.rows, rows.columns.iter().map(column).collect()));
        }
    }

    /// Estimates one node from the estimates of its inputs. It does not look at the inputs themselves.
    pub fn node(&mut self, plan: &Plan, mut inputs: Vec<Estimate>) -> Estimate {
        let mut estimate = inputs.pop().unwrap_or_default();
        let rows = estimate.size.rows;
        match plan {
            Plan::Scan { table, columns, .. } => {
                let rows = self.tables.rows(*table);
                estimate.size = Size { rows, cost: rows * SCAN_COST, ..Size::default() };
                estimate.columns = columns.iter().map(|(id, _)| (*id, self.tables.column(*id, rows))).collect();
            }
            Plan::Values { rows, .. } => estimate.size.rows = rows.len() as f64,
            Plan::CteScan { id, columns } => {
                let (rows, known) = self.ctes.get(id).cloned().unwrap_or_default();
                estimate.size = Size { rows, cost: rows, ..Size::default() };
                estimate.columns = columns.iter().copied().zip(known).collect();
            }
            Plan::Filter { predicate, .. } => self.filter(&mut estimate, predicate),
            Plan::Map { columns, .. } => {
                for (column, expr) in columns {
                    estimate.columns.insert(*column, estimate.of(expr));
                }
            }
            Plan::Join { kind, on, .. } => estimate = self.join(*kind, inputs.remove(0), estimate, on),
            Plan::Aggregate { keys, aggregates, .. } => estimate.group(keys, aggregates),
            Plan::Window { .. } | Plan::Sort { .. } => estimate.spend(rows * SORT_COST),
            Plan::Expand { calls, .. } => estimate.size.rows *= series_length(calls).unwrap_or(EXPANSION),
            Plan::Limit { offset, count, .. } => {
                estimate.size.rows = (rows - *offset as f64).min(count.map_or(rows, |count| count as f64));
                estimate.columns.values_mut().for_each(|column| column.is_filterable = false);
            }
            Plan::SetOperation { inputs: relations, columns, .. } => {
                inputs.push(estimate);
                let parts = inputs.iter().zip(relations).map(|(input, relation)| (input, &relation.columns[..]));
                estimate = union(parts, columns);
            }
            Plan::With { .. } => estimate.size.cost += inputs[0].size.cost,
            Plan::Recursive { .. } => {
                estimate.size.rows = (inputs[0].size.rows + rows) * EXPANSION;
                estimate.columns.clear();
            }
        }
        let rows = estimate.size.rows.clamp(1.0, ROWS_MAX);
        estimate.size.rows = rows;
        estimate.is_scan = matches!(plan, Plan::Scan { .. });
        for &column in plan.defined_columns() {
            estimate.columns.entry(column).or_insert(ColumnEstimate::unique(rows));
        }
        estimate.columns.values_mut().for_each(|column| column.distinct = column.distinct.clamp(1.0, rows));
        estimate.size.width = estimate.columns.keys().filter_map(|column| self.carried.get(column)).sum();
        estimate
    }

    /// How the conditions of a join relate its two sides.
    pub fn link(&self, left: &Estimate, right: &Estimate, on: &[Expr]) -> Link {
        let left_columns = left.column_set();
        let mut keys = Vec::new();
        let mut others = Vec::new();
        for condition in on {
            match sides(condition, &left_columns) {
                Some((Comparison::Eq, a, b)) => keys.push([left.of(a), right.of(b)]),
                Some((Comparison::Same, a, b)) => keys.push(join::nulls_match([left.of(a), right.of(b)])),
                _ => others.push(condition),
            }
        }
        let mut residual = 1.0;
        if !others.is_empty() {
            let mut both = left.clone();
            both.columns.extend(&right.columns);
            residual = both.selectivity(&others);
        }
        Link::new(&keys, [left.size.rows, right.size.rows], residual)
    }

    fn join(&self, kind: JoinKind, mut left: Estimate, mut right: Estimate, on: &[Expr]) -> Estimate {
        let link = self.link(&left, &right, on);
        let size = link.choose(kind, left.size, right.size).size;
        let keeps_left = !matches!(kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Anti);
        if !keeps_left {
            left.thin((size.rows / left.size.rows).min(1.0));
        }
        if matches!(kind, JoinKind::Inner | JoinKind::Left | JoinKind::Full | JoinKind::Single) {
            right.thin((size.rows / right.size.rows).min(1.0));
            left.columns.extend(right.columns);
        }
        if kind == JoinKind::Inner {
            for (a, b) in on.iter().filter_map(equated_columns) {
                let distinct = left.columns[&a].distinct.min(left.columns[&b].distinct);
                let domain = left.columns[&a].domain.min(left.columns[&b].domain);
                for column in [a, b] {
                    left.columns.entry(column).and_modify(|column| {
                        *column = ColumnEstimate { distinct, domain, null_fraction: 0.0, ..*column };
                    });
                }
            }
        }
        Estimate { size, ..left }
    }
}

fn union<'a>(parts: impl Iterator<Item = (&'a Estimate, &'a [ColumnId])>, columns: &[ColumnId]) -> Estimate {
    let mut all = Estimate::default();
    for (part, sources) in parts {
        all.size.rows += part.size.rows;
        all.size.cost += part.size.cost;
        all.size.reducible += part.size.reducible;
        for (column, source) in columns.iter().zip(sources) {
            let new = part.columns[source];
            let merge = |known: &mut ColumnEstimate| {
                // Branches tend to share their keys, and to differ in their constants.
                let combine = |a: f64, b: f64| if b <= 1.0 { a + b } else { a.max(b) };
                (known.distinct, known.domain) =
                    (combine(known.distinct, new.distinct), combine(known.domain, new.domain));
                known.range = known.range.zip(new.range).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
                known.source_rows += new.source_rows;
                known.is_filterable |= new.is_filterable;
            };
            all.columns.entry(*column).and_modify(merge).or_insert(new);
        }
    }
    all
}

fn series_length(calls: &[SetCall]) -> Option<f64> {
    let [call] = calls else { return None };
    let bounds: Vec<_> =
        call.args.iter().map(|arg| tables::position(&arg.ty, arg.as_constant()?)).collect::<Option<_>>()?;
    let is_series = call.function.get().name == "generate_series" && bounds.len() >= 2;
    is_series.then(|| (bounds[1] - bounds[0]) / bounds.get(2).unwrap_or(&1.0) + 1.0).filter(|length| length.is_finite())
}
