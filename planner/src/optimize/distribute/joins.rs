//! The ways to bring a join's matching rows to one node: one side everywhere, or both divided by a key.

use std::rc::Rc;

use wimble_sql::{Type, Value};

use super::draft::{Draft, Drafts, Key, Spread};
use super::{Distributor, Step, source};
use crate::build;
use crate::expr::{Expr, ExprKind};
use crate::physical::JoinKind::*;
use crate::physical::{FilterId, Hot, Join, JoinKind, Node, Operator, Partitioning, Route};

/// Whether what a probe row gives depends only on it and on all the build rows, so that those may be everywhere.
fn follows_probe(kind: JoinKind) -> bool {
    matches!(kind, Inner | ProbeOuter | Single | ProbeSemi | ProbeAnti | ProbeMark(_) | ProbeIn(_))
}

fn follows_build(kind: JoinKind) -> bool {
    matches!(kind, Inner | BuildOuter | BuildSemi | BuildAnti | BuildMark(_))
}

/// The share of its probe side that each filter of a join keeps.
pub fn selectivities(node: &Node) -> Vec<(FilterId, f64)> {
    let Operator::Join(Join { kind: Inner | ProbeSemi, probe, keys, .. }) = &*node.operator else { return Vec::new() };
    let share = (node.estimated_rows / probe.estimated_rows).min(1.0);
    keys.iter().filter_map(|key| Some((key.filter?, share))).collect()
}

impl Distributor<'_> {
    pub fn join(&self, step: &Rc<Step>, join: &Join, probe: &Drafts, build: &Drafts, drafts: &mut Drafts) {
        // Rows that are only on the foreman may have an order, which a probe keeps.
        if probe.divided().next().is_none() {
            return;
        }
        let (probe_keys, build_keys): (Vec<_>, Vec<_>) =
            join.keys.iter().map(|key| (key.probe.clone(), key.build.clone())).unzip();
        let mut add = |probe: &Rc<Draft>, build: &Rc<Draft>| {
            // A side that the join fills with NULLs no longer tells where a row is.
            let sides = [(follows_probe(join.kind), probe), (follows_build(join.kind), build)];
            let mut keys = Vec::from_iter(sides.iter().filter(|side| side.0).flat_map(|side| side.1.keys()).cloned());
            if join.kind == Inner {
                let pairs =
                    || probe_keys.iter().zip(&build_keys).flat_map(|(probe, build)| [(probe, build), (build, probe)]);
                let equal =
                    |column| pairs().find(|(own, _)| source(own) == Some(column)).and_then(|(_, other)| source(other));
                let equals = Vec::from_iter(keys.iter().filter_map(|key| key.renamed(equal)));
                equals.into_iter().for_each(|key| keys.extend((!keys.contains(&key)).then_some(key)));
            }
            drafts.add(self.draft(step, Spread::Divided(keys), [probe.clone(), build.clone()]));
        };
        if follows_probe(join.kind) {
            let build = self.everywhere(build);
            probe.divided().for_each(|probe| add(probe, &build));
        }
        if follows_build(join.kind) {
            let probe = self.everywhere(probe);
            build.divided().for_each(|build| add(&probe, build));
        }
        // `IN` has to know whether any build row at all has a NULL.
        if join.keys.is_empty() || matches!(join.kind, ProbeIn(_)) {
            return;
        }
        let matching = |key: &Key, own: &[Expr], others: &[Expr]| {
            Some(Vec::from_iter(key.places_in(own)?.into_iter().map(|place| others[place].clone())))
        };
        for probe in probe.divided() {
            for key in probe.keys() {
                if let Some(keys) = matching(key, &probe_keys, &build_keys) {
                    add(probe, &self.partitioned(build, keys, &key.by));
                }
            }
        }
        if let Some([probe_hot, build_hot]) = self.hot_tests(join) {
            let send = |side: &Drafts, keys, hot| {
                let route = Route::Partition { keys, by: Partitioning::Hash, hot: Some(hot) };
                self.exchange(side.sendable().next().expect("there is a draft"), route, Spread::Divided(Vec::new()))
            };
            let (probe, build) =
                (send(probe, probe_keys.clone(), probe_hot), send(build, build_keys.clone(), build_hot));
            return add(&probe, &build);
        }
        for build in build.divided() {
            for key in build.keys() {
                if let Some(keys) = matching(key, &build_keys, &probe_keys) {
                    add(&self.partitioned(probe, keys, &key.by), build);
                }
            }
        }
        let by = &Partitioning::Hash;
        add(&self.partitioned(probe, probe_keys.clone(), by), &self.partitioned(build, build_keys.clone(), by));
    }

    /// One side's rows with a very common key stay where they are, and those that they may match go everywhere.
    /// The probe side's test comes first.
    fn hot_tests(&self, join: &Join) -> Option<[Hot; 2]> {
        let [key] = &join.keys[..] else { return None };
        let staying = |may_stay: bool, own, other| may_stay.then(|| self.hot_tests_of(own, other, key.nulls_match))?;
        staying(follows_probe(join.kind), &key.probe, &key.build)
            .or_else(|| staying(follows_build(join.kind), &key.build, &key.probe).map(|[build, probe]| [probe, build]))
    }

    fn hot_tests_of(&self, staying: &Expr, other: &Expr, nulls_match: bool) -> Option<[Hot; 2]> {
        let (nulls, values): (Vec<_>, Vec<_>) =
            self.facts.common_values(source(staying)?).into_iter().partition(Value::is_null);
        let test = |operand: &Expr, takes_null: bool| {
            let list = Expr { kind: ExprKind::InList(Box::new(operand.clone()), values.clone()), ty: Type::Bool };
            let tests = [(!values.is_empty()).then_some(list), takes_null.then(|| build::is_null(operand.clone()))];
            build::or(tests.into_iter().flatten().collect())
        };
        let takes_null = !nulls.is_empty();
        (takes_null || !values.is_empty()).then(|| {
            [Hot::Stays(test(staying, takes_null)), Hot::GoesEverywhere(test(other, takes_null && nulls_match))]
        })
    }
}
