//! Aggregates and sorts, each in two steps with an exchange between.

use std::rc::Rc;

use wimble_sql::Result;

use super::draft::{Draft, Drafts, Spread};
use super::{Distributor, Step, hole, source};
use crate::expr::{Expr, SortKey};
pub use crate::optimize::aggregates::partial::is_decomposable;
use crate::optimize::aggregates::partial::split;
use crate::physical::{Node, Operator, Route};

impl Distributor<'_> {
    pub fn aggregate(&mut self, step: &Rc<Step>, input: &Drafts, drafts: &mut Drafts) -> Result<()> {
        let Operator::Aggregate { keys, aggregates, .. } = &*step.node.operator else { return Ok(()) };
        self.group_where_keys_meet(step, input).into_iter().for_each(|draft| drafts.add(draft));
        let Some(rows) = input.divided().next().filter(|_| aggregates.iter().all(|(_, call)| is_decomposable(call)))
        else {
            return Ok(());
        };

        let (calls, combination) = split(aggregates.clone(), &mut self.context)?;
        let early_keys = Vec::from_iter(keys.iter().map(|(column, key)| (self.context.twin(*column), key.clone())));
        let late_keys =
            keys.iter().zip(&early_keys).map(|((column, _), (early, _))| (*column, self.context.expr(*early)));
        let late = Operator::Aggregate { input: hole(), keys: late_keys.collect(), aggregates: combination.calls };
        for ((column, _), (early, _)) in keys.iter().zip(&early_keys) {
            self.facts.add_copy(*early, *column);
        }
        let columns = Vec::from_iter(early_keys.iter().map(|key| key.0).chain(calls.iter().map(|call| call.0)));
        let row_bytes = self.row_bytes(columns.iter().copied(), &columns.iter().copied().collect());
        let early = Operator::Aggregate { input: hole(), keys: early_keys, aggregates: calls };
        let mut early = self.added(early, (step.rows * self.nodes).min(rows.step.rows), row_bytes);
        Rc::get_mut(&mut early).expect("it is new").node.estimated_rows = step.node.estimated_rows;
        let mut partial = Drafts::default();
        partial.add(self.draft(&early, Spread::Divided(Vec::new()), [rows.clone()]));

        let late = Rc::new(Step { node: Node { operator: Box::new(late), ..step.node }, ..**step });
        let mut combined = self.group_where_keys_meet(&late, &partial);
        if keys.is_empty() || step.node.estimated_rows <= self.slice_rows {
            combined.push(self.draft(&late, Spread::Foreman, [self.on_foreman(&partial)]));
        }
        let results =
            self.added(Operator::Map { input: hole(), columns: combination.results }, step.rows, step.row_bytes);
        for draft in combined {
            drafts.add(if aggregates.is_empty() { draft } else { self.draft(&results, draft.spread.clone(), [draft]) });
        }
        Ok(())
    }

    fn group_where_keys_meet(&self, step: &Rc<Step>, input: &Drafts) -> Vec<Rc<Draft>> {
        let Operator::Aggregate { keys, .. } = &*step.node.operator else { return Vec::new() };
        let grouped = |old| keys.iter().find(|(_, key)| source(key) == Some(old)).map(|(new, _)| *new);
        let group = |input: Rc<Draft>| {
            let spread = Spread::Divided(input.keys().iter().filter_map(|key| key.renamed(grouped)).collect());
            self.draft(step, spread, [input])
        };
        self.together(input, &Vec::from_iter(keys.iter().map(|(_, key)| key.clone()))).into_iter().map(group).collect()
    }

    pub fn sort(&mut self, step: &Rc<Step>, input: &Drafts, drafts: &mut Drafts) {
        let (Operator::Sort { keys, limit, .. }, Some(input)) = (&*step.node.operator, input.divided().next()) else {
            return;
        };
        // The foreman compares the values that the senders sorted by.
        let mut computed = Vec::new();
        let mut as_column = |expr: &Expr| {
            let column =
                expr.as_column().unwrap_or_else(|| computed.push_mut(self.context.define("key", expr.clone())).0);
            self.context.expr(column)
        };
        let keys = Vec::from_iter(keys.iter().map(|key| SortKey { expr: as_column(&key.expr), ..*key }));
        let (mut input, anywhere) = (input.clone(), || Spread::Divided(Vec::new()));
        if !computed.is_empty() {
            let map =
                self.added(Operator::Map { input: hole(), columns: computed }, input.step.rows, input.step.row_bytes);
            input = self.draft(&map, anywhere(), [input]);
        }
        let sort = Operator::Sort { input: hole(), keys: keys.clone(), limit: *limit };
        let sort = Rc::new(Step { node: Node { operator: Box::new(sort), ..step.node }, ..**step });
        let sorted = self.draft(&sort, anywhere(), [input]);
        drafts.add(self.exchange(&sorted, Route::Merge { keys, limit: *limit }, Spread::Foreman));
    }
}
