//! Divides a match among the groups of its pattern.
//!
//! From left to right, each part takes as much as it can (or as little, if it is lazy) and still leaves the parts
//! after it a match. Only a back reference can prove such a division wrong, and then the next is tried.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;
use std::slice;

use super::Groups;
use super::automaton::{Automata, Direction, Program, Subject};
use super::node::{Node, Preference, Quantifier};
use crate::Result;
use crate::pattern::case;

/// What a call of `dissect` costs, in the automaton's steps.
const STEPS_PER_CALL: usize = 20;

pub enum Plan {
    /// Holds no group and no back reference.
    Plain,
    Group(usize, Box<Plan>),
    BackReference {
        group: usize,
        ignore_case: bool,
    },
    /// With a backward automaton of all the parts.
    Sequence(Vec<Part>, Program),
    Choice(Vec<Part>),
    Repeat(Box<Part>, Quantifier),
}

pub struct Part {
    plan: Plan,
    program: Program,
    preference: Preference,
}

pub fn captures(node: &Node) -> bool {
    node.any(&|node| matches!(node, Node::Group(..) | Node::BackReference { .. }))
}

impl Plan {
    pub fn new(node: &Node, automata: &mut Automata) -> Result<Self> {
        Ok(match node {
            _ if !captures(node) => Plan::Plain,
            Node::Class(_) | Node::Assertion(_) => Plan::Plain,
            Node::Group(number, body) => Plan::Group(*number, Box::new(Plan::new(body, automata)?)),
            &Node::BackReference { group, ignore_case } => Plan::BackReference { group, ignore_case },
            Node::Sequence(nodes) => Plan::sequence(&join_plain_runs(nodes), automata)?,
            Node::Choice(nodes) => Plan::Choice(Part::all(nodes, automata)?),
            Node::Repeat(body, Quantifier { min: 1, max: Some(1), .. }) => Plan::new(body, automata)?,
            // Only the last round sets the groups, so the earlier ones are matched as one.
            Node::Repeat(body, quantifier) if quantifier.min > 0 && !body.has_back_reference() => {
                let (min, max) = (quantifier.min - 1, quantifier.max.map(|max| max - 1));
                let nodes = [Node::Repeat(Rc::clone(body), Quantifier { min, max, ..*quantifier }), (**body).clone()];
                let earlier = Part {
                    plan: Plan::Plain,
                    program: automata.compile(&nodes[..1], Direction::Forward)?,
                    preference: quantifier.preference.unwrap_or(Preference::Longest),
                };
                let parts = vec![earlier, Part::new(body, automata)?];
                Plan::Sequence(parts, automata.compile(&nodes, Direction::Backward)?)
            }
            Node::Repeat(body, quantifier) => Plan::Repeat(Box::new(Part::new(body, automata)?), *quantifier),
        })
    }

    fn sequence(nodes: &[Node], automata: &mut Automata) -> Result<Self> {
        match nodes {
            [only] => Plan::new(only, automata),
            _ => Ok(Plan::Sequence(Part::all(nodes, automata)?, automata.compile(nodes, Direction::Backward)?)),
        }
    }

    /// Sets the groups within `span`, which this plan's automaton matches. False if a back reference rules it out.
    pub fn dissect(&self, subject: &mut Subject, span: Range<usize>, groups: &mut Groups) -> Result<bool> {
        subject.steps += STEPS_PER_CALL;
        subject.check_steps()?;
        match self {
            Plan::Plain => Ok(true),
            Plan::Group(number, plan) => {
                groups[*number] = Some(span.clone());
                plan.dissect(subject, span, groups)
            }
            Plan::BackReference { group, ignore_case } => Ok(groups[*group].clone().is_some_and(|earlier| {
                let (earlier, here) = (&subject.text[earlier], &subject.text[span]);
                earlier == here || *ignore_case && earlier.chars().map(case::lower).eq(here.chars().map(case::lower))
            })),
            Plan::Sequence(parts, backward) => dissect_sequence(parts, backward, subject, span, groups),
            Plan::Choice(parts) => {
                for part in parts {
                    if subject.best_end(&part.program, span.clone(), Preference::Longest) == Some(span.end)
                        && part.plan.dissect(subject, span.clone(), groups)?
                    {
                        return Ok(true);
                    }
                    part.plan.clear(groups);
                }
                Ok(false)
            }
            Plan::Repeat(part, quantifier) => dissect_repeat(part, *quantifier, subject, span, groups),
        }
    }

    fn clear(&self, groups: &mut Groups) {
        match self {
            Plan::Plain | Plan::BackReference { .. } => {}
            Plan::Group(number, plan) => {
                groups[*number] = None;
                plan.clear(groups);
            }
            Plan::Sequence(parts, _) | Plan::Choice(parts) => parts.iter().for_each(|part| part.plan.clear(groups)),
            Plan::Repeat(part, _) => part.plan.clear(groups),
        }
    }
}

impl Part {
    fn new(node: &Node, automata: &mut Automata) -> Result<Self> {
        Ok(Self {
            plan: Plan::new(node, automata)?,
            program: automata.compile(slice::from_ref(node), Direction::Forward)?,
            preference: node.preference().unwrap_or(Preference::Longest),
        })
    }

    fn all(nodes: &[Node], automata: &mut Automata) -> Result<Vec<Self>> {
        nodes.iter().map(|node| Part::new(node, automata)).collect()
    }
}

/// Neighbours that capture nothing and agree in their preference take their share as one.
pub fn join_plain_runs(nodes: &[Node]) -> Vec<Node> {
    let mut joined = Vec::new();
    let mut run = Vec::new();
    let (mut longest, mut shortest) = (false, false);
    for node in nodes {
        longest |= node.ever_prefers(Preference::Longest);
        shortest |= node.ever_prefers(Preference::Shortest);
        if captures(node) || longest && shortest {
            joined.extend((!run.is_empty()).then(|| Node::Sequence(std::mem::take(&mut run))));
            joined.push(node.clone());
            (longest, shortest) = (false, false);
        } else {
            run.push(node.clone());
        }
    }
    joined.extend((!run.is_empty()).then_some(Node::Sequence(run)));
    joined
}

fn dissect_sequence(
    parts: &[Part],
    backward: &Program,
    subject: &mut Subject,
    span: Range<usize>,
    groups: &mut Groups,
) -> Result<bool> {
    let boundaries = subject.boundaries(backward, span.clone(), parts.len() - 1);
    let ends_of = |index: usize, start: usize, subject: &mut Subject| {
        let Some(allowed) = boundaries.get(index) else { return vec![span.end].into_iter() };
        let mut ends = subject.ends(&parts[index].program, start..span.end, parts[index].preference);
        ends.retain(|end| allowed.binary_search_by(|place| end.cmp(place)).is_ok());
        ends.into_iter()
    };
    // For each part so far, where it starts and the ends that are yet to be tried.
    let mut trail = vec![(span.start, ends_of(0, span.start, subject))];
    while let Some(index) = trail.len().checked_sub(1) {
        let (start, ends) = &mut trail[index];
        parts[index].plan.clear(groups);
        match ends.next() {
            None => drop(trail.pop()),
            Some(end) if !parts[index].plan.dissect(subject, *start..end, groups)? => {}
            Some(_) if index + 1 == parts.len() => return Ok(true),
            Some(end) => trail.push((end, ends_of(index + 1, end, subject))),
        }
    }
    Ok(false)
}

fn dissect_repeat(
    part: &Part,
    Quantifier { min, max, .. }: Quantifier,
    subject: &mut Subject,
    span: Range<usize>,
    groups: &mut Groups,
) -> Result<bool> {
    if let Plan::BackReference { group, .. } = part.plan
        && groups[group].is_none()
    {
        return Ok(false);
    }
    let needs_no_round = min == 0 && span.is_empty();
    if needs_no_round && part.preference == Preference::Shortest {
        return Ok(true);
    }
    let (min, max) = (min as usize, max.map(|max| max as usize));
    let ends_from =
        |start: usize, subject: &mut Subject| subject.ends(&part.program, start..span.end, part.preference).into_iter();
    let mut visited = HashSet::new();
    let mut trail = vec![(span.start, ends_from(span.start, subject))];
    while let (rounds, Some((start, ends))) = (trail.len(), trail.last_mut()) {
        let (start, Some(end)) = (*start, ends.next()) else {
            trail.pop();
            continue;
        };
        let is_last = end == span.end && rounds >= min;
        // An empty round serves only to make up the number.
        let is_idle = end == start && (rounds >= min || min - rounds < span.end - end);
        if !is_last && (is_idle || Some(rounds) == max) {
            continue;
        }
        part.plan.clear(groups);
        if part.plan.dissect(subject, start..end, groups)? {
            if is_last {
                return Ok(true);
            }
            if visited.insert((end, if max.is_some() { rounds } else { rounds.min(min) })) {
                trail.push((end, ends_from(end, subject)));
            }
        }
    }
    part.plan.clear(groups);
    Ok(needs_no_round)
}
