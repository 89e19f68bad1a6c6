//! The text of `EXPLAIN`: a line for each operator, above its inputs. A join lists its probe side first.

use std::collections::HashMap;
use std::fmt::Write;

use wimble_sql::pushdown::Output;
use wimble_sql::{Env, Type, Value, function, io};

use crate::expr::{AggregateCall, ColumnId, Columns, Comparison, Expr, ExprKind, SortKey};
use crate::physical::{
    Exchange, Fragment, Hot, Join, JoinKind, Node, Nodes, Operator, Partitioning, PhysicalPlan, Pushed, Route, Scan,
    Share,
};

/// A longer `IN` list is cut short.
const LISTED_VALUES_MAX: usize = 8;

/// An operator, or the heading of a fragment.
pub struct Line {
    /// It belongs to the last line before it that is less deep.
    pub depth: usize,
    pub text: String,
    /// An operator's id and estimated rows.
    pub node: Option<(u32, f64)>,
}

/// `actual_rows` is by node id.
pub fn render(plan: &PhysicalPlan, actual_rows: Option<&HashMap<u32, u64>>) -> String {
    let line = |Line { depth, text, node }| {
        let rows = node.map(|(id, estimated)| {
            let actual = actual_rows.and_then(|rows| rows.get(&id)).map(|rows| format!(" actual={rows}"));
            format!("  (rows={estimated:.0}{})", actual.unwrap_or_default())
        });
        format!("{}{text}{}\n", "  ".repeat(depth), rows.unwrap_or_default())
    };
    outline(plan).into_iter().map(line).collect()
}

pub fn outline(plan: &PhysicalPlan) -> Vec<Line> {
    let mut printer = Printer {
        columns: &plan.columns,
        env: Env::default(),
        labels: HashMap::new(),
        name_uses: HashMap::new(),
        lines: Vec::new(),
        fragments: 0,
    };
    printer.fragment("Output", &plan.root, 0);
    printer.lines
}

struct Printer<'a> {
    columns: &'a Columns,
    env: Env,
    labels: HashMap<ColumnId, String>,
    name_uses: HashMap<&'a str, usize>,
    lines: Vec<Line>,
    /// The major fragments so far, besides the root.
    fragments: usize,
}

impl Printer<'_> {
    fn line(&mut self, depth: usize, line: &str) {
        self.lines.push(Line { depth, text: line.into(), node: None });
    }

    fn fragment(&mut self, title: &str, fragment: &Fragment, depth: usize) {
        let output = self.column_list(&fragment.output);
        self.line(depth, format!("{title} {output}").trim_end());
        self.node(&fragment.node, depth + 1);
        for (id, child) in &fragment.children {
            self.fragment(&format!("With cte{}:", id.0), child, depth + 1);
        }
    }

    fn node(&mut self, node: &Node, depth: usize) {
        let text = self.operator(&node.operator).trim_end().into();
        self.lines.push(Line { depth, text, node: Some((node.id, node.estimated_rows)) });
        if let Operator::Exchange(Exchange { input, senders, .. }) = &*node.operator {
            self.fragments += 1;
            let is_leaf = !input.any(|below| matches!(*below.operator, Operator::Exchange(_)));
            let place = if *senders == Nodes::All { "each node" } else { "the foreman" };
            let title =
                format!("Fragment {}: {}, on {place}", self.fragments, if is_leaf { "leaf" } else { "intermediate" });
            self.line(depth + 1, &title);
            return self.node(input, depth + 2);
        }
        node.inputs().into_iter().for_each(|input| self.node(input, depth + 1));
        if let Operator::Recursive { start, step, .. } = &*node.operator {
            self.fragment("Start", start, depth + 1);
            self.fragment("Step", step, depth + 1);
        }
    }

    fn operator(&mut self, operator: &Operator) -> String {
        match operator {
            Operator::Scan(scan) => self.scan(scan),
            Operator::Values { columns, .. } => format!("Values {}", self.column_list(columns)),
            Operator::Filter { predicates, .. } => format!("Filter {}", self.conjunction(predicates)),
            Operator::Map { columns, .. } => format!("Map {}", self.list(columns, Self::definition)),
            Operator::Join(join) => self.join(join),
            Operator::Aggregate { keys, aggregates, .. } => {
                let calls = self.list(aggregates, |this, (column, call)| {
                    format!("{} = {}", this.column(*column), this.aggregate(call))
                });
                format!("Aggregate{}{}", clause("", calls), clause("by ", self.list(keys, Self::definition)))
            }
            Operator::Window { partition, order, calls, .. } => {
                let calls = self.list(calls, |this, (column, call)| {
                    format!("{} = {}", this.column(*column), this.call(call.function.get().name, &call.args))
                });
                let partition = clause("partition by ", self.list(partition, Self::expr));
                format!("Window {calls}{partition}{}", clause("order by ", self.list(order, Self::sort_key)))
            }
            Operator::Expand { calls, ordinality, .. } => {
                let calls = self.list(calls, |this, call| {
                    format!("{} = {}", this.column(call.column), this.call(call.function.get().name, &call.args))
                });
                format!("Expand {calls}{}", clause("numbered as ", self.column_list(ordinality.as_slice())))
            }
            Operator::Sort { keys, limit, .. } => {
                format!("Sort {}{}", self.list(keys, Self::sort_key), number("top ", *limit))
            }
            Operator::Limit { offset, count, .. } => {
                format!("Limit{}{}", number("", *count), number("offset ", (*offset > 0).then_some(*offset)))
            }
            Operator::Union { columns, .. } => format!("UnionAll {}", self.column_list(columns)),
            Operator::CteScan { id, columns } => {
                format!("CteScan cte{} [{}]", id.0, self.list(columns, |this, (column, _)| this.column(*column)))
            }
            Operator::Recursive { id, all, columns, .. } => {
                format!("Recursive{} cte{} [{}]", if *all { "" } else { "Distinct" }, id.0, self.column_list(columns))
            }
            Operator::Exchange(exchange) => self.exchange(exchange),
        }
    }

    fn exchange(&mut self, Exchange { columns, route, filters, .. }: &Exchange) -> String {
        let route = match route {
            Route::Gather => "Gather".into(),
            Route::Merge { keys, limit } => {
                format!("Merge {}{}", self.list(keys, Self::sort_key), number("top ", *limit))
            }
            Route::Broadcast => "Broadcast".into(),
            Route::Partition { keys, by, hot } => {
                let hot = match hot {
                    Some(Hot::Stays(test)) => format!(", kept if {}", self.expr(test)),
                    Some(Hot::GoesEverywhere(test)) => format!(", broadcast if {}", self.expr(test)),
                    None => String::new(),
                };
                format!(
                    "{} {}{hot}",
                    if *by == Partitioning::Hash { "Hash" } else { "Range" },
                    self.list(keys, Self::expr)
                )
            }
        };
        let filters = clause("with ", self.list(filters, |_, id| format!("keys{}", id.0)));
        format!("Exchange {route} [{}]{filters}", self.column_list(columns))
    }

    fn scan(&mut self, scan: &Scan) -> String {
        let columns = self.list(&scan.columns, |this, (column, _)| this.column(*column));
        let filters =
            self.list(&scan.runtime_filters, |this, (id, column)| format!("{} in keys{}", this.column(*column), id.0));
        let share = match &scan.share {
            Some(Share::Splits) => "splits".into(),
            Some(Share::Range(column, _)) => self.column(*column),
            None => String::new(),
        };
        let pushed = scan.pushed.as_ref().map(|pushed| self.pushed(pushed)).filter(|text| !text.is_empty());
        format!(
            "Scan {} [{columns}]{}{}{}{}",
            scan.name,
            pushed.map(|text| format!(" pushed ({})", text.trim_start())).unwrap_or_default(),
            clause("divided by ", share),
            clause("where ", self.conjunction(&scan.predicates)),
            clause("with ", filters)
        )
    }

    fn pushed(&mut self, Pushed { filters, keys, grouped, order, limit }: &Pushed) -> String {
        let predicates: Vec<_> = filters.iter().map(|(predicate, _)| predicate.clone()).collect();
        let outputs = grouped.iter().flatten();
        let (group, calls): (Vec<_>, Vec<_>) = outputs.partition(|(_, output)| matches!(output, Output::Column(_)));
        [
            clause("where ", self.conjunction(&predicates)),
            clause("join keys of ", self.list(keys, |this, (column, _)| this.column(*column))),
            clause("aggregate ", self.list(&calls, |this, (column, _)| this.column(*column))),
            clause("group by ", self.list(&group, |this, (column, _)| this.column(*column))),
            clause("order by ", self.list(order, |this, (key, _)| this.sort_key(key))),
            number("limit ", *limit),
        ]
        .concat()
    }

    fn join(&mut self, join: &Join) -> String {
        let kind = match join.kind {
            JoinKind::ProbeMark(mark) => format!("ProbeMark({})", self.column(mark)),
            JoinKind::BuildMark(mark) => format!("BuildMark({})", self.column(mark)),
            JoinKind::ProbeIn(mark) => format!("ProbeIn({})", self.column(mark)),
            kind => format!("{kind:?}"),
        };
        let keys = self.list(&join.keys, |this, key| {
            let sign = symbol(if key.nulls_match { Comparison::Same } else { Comparison::Eq });
            let filter = key.filter.map(|id| format!(" as keys{}", id.0)).unwrap_or_default();
            format!("{} {sign} {}{filter}", this.operand(&key.probe), this.operand(&key.build))
        });
        let range = join.range.as_ref().map(|range| self.expr(&range.build)).unwrap_or_default();
        let residual = clause("where ", self.conjunction(&join.residual));
        format!("Join {kind}{}{}{residual}", clause("on ", keys), clause("sorted by ", range))
    }

    fn list<T>(&mut self, items: &[T], print: impl Fn(&mut Self, &T) -> String) -> String {
        items.iter().map(|item| print(self, item)).collect::<Vec<_>>().join(", ")
    }

    fn column_list(&mut self, columns: &[ColumnId]) -> String {
        self.list(columns, |this, column| this.column(*column))
    }

    /// Columns that share a name are numbered as they are met.
    fn column(&mut self, column: ColumnId) -> String {
        let name = self.columns.name(column);
        let label = self.labels.entry(column).or_insert_with(|| {
            let uses = self.name_uses.entry(name).or_default();
            *uses += 1;
            if *uses == 1 { name.to_owned() } else { format!("{name}#{uses}") }
        });
        label.clone()
    }

    fn definition(&mut self, (column, expr): &(ColumnId, Expr)) -> String {
        format!("{} = {}", self.column(*column), self.expr(expr))
    }

    fn sort_key(&mut self, key: &SortKey) -> String {
        let nulls = match (key.descending, key.nulls_first) {
            (false, true) => " NULLS FIRST",
            (true, false) => " NULLS LAST",
            _ => "",
        };
        format!("{}{}{nulls}", self.expr(&key.expr), if key.descending { " DESC" } else { "" })
    }

    fn aggregate(&mut self, call: &AggregateCall) -> String {
        let (name, args) = as_written(call.function.get().name, &call.args);
        let args = if args.is_empty() { "*".to_owned() } else { self.list(args, Self::expr) };
        let order = clause("ORDER BY ", self.list(&call.order, Self::sort_key));
        let filter = call.filter.as_ref().map(|filter| format!(" FILTER ({})", self.expr(filter))).unwrap_or_default();
        format!("{name}({}{args}{order}){filter}", if call.distinct { "DISTINCT " } else { "" })
    }

    fn conjunction(&mut self, predicates: &[Expr]) -> String {
        self.connective(predicates, " AND ")
    }

    fn connective(&mut self, operands: &[Expr], word: &str) -> String {
        let print = |operand: &Expr| match operand.kind {
            ExprKind::And(_) | ExprKind::Or(_) if operands.len() > 1 => self.operand(operand),
            _ => self.expr(operand),
        };
        operands.iter().map(print).collect::<Vec<_>>().join(word)
    }

    fn call(&mut self, name: &str, args: &[Expr]) -> String {
        let (name, args) = as_written(name, args);
        match args {
            [only] if is_operator(name) => format!("{name}{}", self.operand(only)),
            [left, right] if is_operator(name) => format!("{} {name} {}", self.operand(left), self.operand(right)),
            _ => format!("{name}({})", self.list(args, Self::expr)),
        }
    }

    /// In brackets, unless it reads as one term.
    fn operand(&mut self, expr: &Expr) -> String {
        use ExprKind::*;
        match &expr.kind {
            Call(function, _) if !is_operator(function.get().name) => self.expr(expr),
            Column(_) | Constant(_) | Cast(_) | Case(..) | Coalesce(_) | Field(..) => self.expr(expr),
            _ => format!("({})", self.expr(expr)),
        }
    }

    fn expr(&mut self, expr: &Expr) -> String {
        match &expr.kind {
            ExprKind::Column(column) => self.column(*column),
            ExprKind::Constant(value) => self.constant(value, &expr.ty),
            ExprKind::Call(function, args) => self.call(function.get().name, args),
            ExprKind::Cast(arg) => format!("{}::{}", self.operand(arg), expr.ty),
            ExprKind::Compare(comparison, left, right) => {
                format!("{} {} {}", self.operand(left), symbol(*comparison), self.operand(right))
            }
            ExprKind::InList(arg, values) => {
                let listed = self
                    .list(&values[..values.len().min(LISTED_VALUES_MAX)], |this, value| this.constant(value, &arg.ty));
                format!(
                    "{} IN ({listed}{})",
                    self.operand(arg),
                    if values.len() > LISTED_VALUES_MAX { ", …" } else { "" }
                )
            }
            ExprKind::And(args) => self.conjunction(args),
            ExprKind::Or(args) => self.connective(args, " OR "),
            ExprKind::Not(arg) if let ExprKind::IsNull(tested) = &arg.kind => {
                format!("{} IS NOT NULL", self.operand(tested))
            }
            ExprKind::Not(arg) => format!("NOT {}", self.operand(arg)),
            ExprKind::IsNull(arg) => format!("{} IS NULL", self.operand(arg)),
            ExprKind::Case(branches, otherwise) => {
                let mut text = "CASE".to_owned();
                for (when, then) in branches {
                    let _ = write!(text, " WHEN {} THEN {}", self.expr(when), self.expr(then));
                }
                let is_null = otherwise.as_constant().is_some_and(Value::is_null);
                format!("{text}{} END", if is_null { String::new() } else { clause("ELSE ", self.expr(otherwise)) })
            }
            ExprKind::Coalesce(args) => self.call("coalesce", args),
            ExprKind::Field(arg, index) => {
                let field = arg.ty.fields().and_then(|fields| fields.get(*index as usize));
                format!("({}).{}", self.expr(arg), field.map_or("?", |field| &field.name))
            }
            ExprKind::Subquery(_) => "(subquery)".to_owned(),
        }
    }

    fn constant(&self, value: &Value, ty: &Type) -> String {
        use Type::*;
        match (value, ty) {
            (Value::Null, _) => "NULL".to_owned(),
            (_, Bool) => value.datum().bool().to_string(),
            _ => {
                let mut bytes = Vec::new();
                io::write_text(ty, value.datum(), &self.env, &mut bytes);
                let text = String::from_utf8_lossy(&bytes);
                let is_number = matches!(ty, Int2 | Int4 | Int8 | Float4 | Float8 | Decimal { .. } | Numeric);
                if is_number { text.into_owned() } else { format!("'{}'", text.replace('\'', "''")) }
            }
        }
    }
}

fn clause(label: &str, text: String) -> String {
    if text.is_empty() { text } else { format!(" {label}{text}") }
}

fn number(label: &str, value: Option<u64>) -> String {
    clause(label, value.map(|value| value.to_string()).unwrap_or_default())
}

fn is_operator(name: &str) -> bool {
    !name.contains(char::is_alphanumeric)
}

fn symbol(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Eq => "=",
        Comparison::NotEq => "<>",
        Comparison::Less => "<",
        Comparison::LessOrEq => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEq => ">=",
        Comparison::Same => "IS NOT DISTINCT FROM",
    }
}

/// A call of users' code names the function in its last argument.
pub(crate) fn as_written<'a>(name: &'a str, args: &'a [Expr]) -> (&'a str, &'a [Expr]) {
    match args {
        [args @ .., Expr { kind: ExprKind::Constant(Value::Text(text)), .. }]
            if name.starts_with(function::EXTERNAL)
                && let Some(reference) = function::Reference::parse(text) =>
        {
            (reference.name, args)
        }
        _ => (name, args),
    }
}
