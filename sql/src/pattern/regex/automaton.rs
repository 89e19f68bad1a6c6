//! Automata that find every place where a part of a pattern can end, or start, in one pass over the text.
//!
//! They know nothing of groups. A back reference stands for whatever its group could match, so a pattern that has one
//! is matched too freely here, and `dissect` has the last word.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;
use std::sync::Arc;

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::node::{Assertion, Node, Preference};
use super::{class, too_complex};
use crate::{Cancel, Result, error};

/// Nodes compiled for all the automata of one pattern. Counted repeats inside one another multiply them.
const NODES_MAX: usize = 1_000_000;
/// Work on one text before giving up, some seconds' worth. Back references can take exponential time.
const STEPS_MAX: usize = 300_000_000;
/// Back references to groups that hold back references nest deeper than the pattern's parentheses do.
const DEPTH_MAX: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Direction {
    pub fn reversed(self) -> Self {
        if self == Self::Forward { Self::Backward } else { Self::Forward }
    }
}

enum State {
    Class(Arc<Class>, usize),
    Assertion(Assertion, usize),
    Split(usize, usize),
    /// Reports the boundary between two nodes.
    Boundary(usize, usize),
    Accept,
}

pub struct Class {
    ascii: [bool; 128],
    /// Those that reach beyond ASCII.
    ranges: Box<[ClassUnicodeRange]>,
}

impl Class {
    pub fn new(class: &ClassUnicode) -> Self {
        let ascii = std::array::from_fn(|code| class::contains(class.ranges(), char::from(code as u8)));
        Self { ascii, ranges: class.iter().filter(|range| !range.end().is_ascii()).copied().collect() }
    }

    #[inline]
    fn contains(&self, char: char) -> bool {
        self.ascii.get(char as usize).copied().unwrap_or_else(|| class::contains(&self.ranges, char))
    }

    pub fn may_start_with(&self, byte: u8) -> bool {
        self.ascii.get(usize::from(byte)).copied().unwrap_or(!self.ranges.is_empty())
    }

    /// The end of the character at `at`, if it is a member.
    #[inline]
    pub fn after(&self, text: &str, at: usize) -> Option<usize> {
        match self.ascii.get(usize::from(*text.as_bytes().get(at)?)) {
            Some(is_member) => is_member.then_some(at + 1),
            None => text[at..].chars().next().filter(|char| self.contains(*char)).map(|char| at + char.len_utf8()),
        }
    }

    /// Passes over at most `max` members. Gives their end and their number.
    #[inline]
    pub fn pass(&self, text: &str, mut at: usize, max: u32) -> (usize, u32) {
        let mut count = 0;
        while count < max
            && let Some(next) = self.after(text, at)
        {
            (at, count) = (next, count + 1);
        }
        (at, count)
    }
}

pub struct Program {
    states: Vec<State>,
    start: usize,
    direction: Direction,
}

impl Program {
    pub fn state_count(&self) -> usize {
        self.states.len()
    }
}

/// Compiles the automata of one pattern.
pub struct Automata<'a> {
    groups: &'a [Option<Rc<Node>>],
    classes: HashMap<*const ClassUnicode, Arc<Class>>,
    nodes: usize,
    depth: usize,
    states: Vec<State>,
    direction: Direction,
    /// What a group asserted of its surroundings need not hold where its text appears again.
    in_back_reference: bool,
}

impl<'a> Automata<'a> {
    pub fn new(groups: &'a [Option<Rc<Node>>]) -> Self {
        let (classes, states) = Default::default();
        Self { groups, classes, nodes: 0, depth: 0, states, direction: Direction::Forward, in_back_reference: false }
    }

    /// An automaton for the nodes in sequence. Backward, it also reports where each `nodes[i + 1..]` can start.
    pub fn compile(&mut self, nodes: &[Node], direction: Direction) -> Result<Program> {
        self.states = vec![State::Accept];
        self.direction = direction;
        let mut start = 0;
        if direction == Direction::Forward {
            start = self.sequence(nodes, start)?;
        } else {
            for (index, node) in nodes.iter().enumerate() {
                start = self.node(node, start)?;
                if index + 1 < nodes.len() {
                    start = self.add(State::Boundary(index, start));
                }
            }
        }
        Ok(Program { states: std::mem::take(&mut self.states), start, direction })
    }

    fn add(&mut self, state: State) -> usize {
        self.states.push(state);
        self.states.len() - 1
    }

    fn sequence(&mut self, nodes: &[Node], next: usize) -> Result<usize> {
        match self.direction {
            Direction::Forward => nodes.iter().try_rfold(next, |next, node| self.node(node, next)),
            Direction::Backward => nodes.iter().try_fold(next, |next, node| self.node(node, next)),
        }
    }

    /// Adds states that match `node` and go on to `next`, and gives the first.
    fn node(&mut self, node: &Node, next: usize) -> Result<usize> {
        self.nodes += 1;
        self.depth += 1;
        if self.nodes > NODES_MAX || self.depth > DEPTH_MAX {
            return Err(too_complex());
        }
        let start = match node {
            Node::Class(class) => {
                let class =
                    self.classes.entry(Rc::as_ptr(class)).or_insert_with(|| Arc::new(Class::new(class))).clone();
                self.add(State::Class(class, next))
            }
            Node::Assertion(_) if self.in_back_reference => next,
            Node::Assertion(assertion) => self.add(State::Assertion(*assertion, next)),
            Node::Sequence(nodes) => self.sequence(nodes, next)?,
            Node::Choice(branches) => {
                let mut start = self.node(&branches[0], next)?;
                for branch in &branches[1..] {
                    let other = self.node(branch, next)?;
                    start = self.add(State::Split(start, other));
                }
                start
            }
            Node::Repeat(body, quantifier) => {
                let mut start = next;
                if let Some(max) = quantifier.max {
                    for _ in quantifier.min..max {
                        let once_more = self.node(body, start)?;
                        start = self.add(State::Split(once_more, next));
                    }
                } else {
                    start = self.add(State::Accept);
                    self.states[start] = State::Split(self.node(body, start)?, next);
                }
                (0..quantifier.min).try_fold(start, |next, _| self.node(body, next))?
            }
            Node::Group(_, body) => self.node(body, next)?,
            Node::BackReference { group, .. } => {
                let body = self.groups[group - 1].as_ref().expect("a back reference follows its group");
                let was_inside = std::mem::replace(&mut self.in_back_reference, true);
                let start = self.node(body, next)?;
                self.in_back_reference = was_inside;
                start
            }
        };
        self.depth -= 1;
        Ok(start)
    }
}

/// A text, and the scratch space for running automata over it.
pub struct Subject<'a> {
    pub text: &'a str,
    /// States visited so far, as a measure of work.
    pub steps: usize,
    pub cancel: &'a Cancel,
    lookarounds: Vec<Vec<bool>>,
    /// For each state, the value of `round` when it was last reached.
    reached: Vec<usize>,
    round: usize,
    pending: Vec<usize>,
    waiting: Vec<usize>,
}

impl<'a> Subject<'a> {
    #[inline]
    pub fn new(text: &'a str, lookarounds: &[Program], cancel: &'a Cancel) -> Self {
        let (reached, pending, waiting) = Default::default();
        let mut subject = Self { text, steps: 0, cancel, lookarounds: Vec::new(), reached, round: 0, pending, waiting };
        for program in lookarounds {
            if subject.check_steps().is_err() {
                break;
            }
            let mut holds = vec![false; text.len() + 1];
            subject.all_stops(program).into_iter().for_each(|at| holds[at] = true);
            subject.lookarounds.push(holds);
        }
        subject
    }

    #[inline]
    pub fn holds(&self, assertion: Assertion, at: usize) -> bool {
        assertion.holds(self.text, at, &self.lookarounds)
    }

    /// Once this fails, the automata have stopped early and what they found is incomplete.
    #[inline]
    pub fn check_steps(&self) -> Result<()> {
        if self.steps > STEPS_MAX {
            return Err(error!(INVALID_REGULAR_EXPRESSION, "regular expression failed: it takes too many steps")
                .hint("Use fewer back references and counted repeats, or a shorter text."));
        }
        self.cancel.check()
    }

    /// Every place where the automaton accepts, having set out from anywhere, in the order in which it gets there.
    pub fn all_stops(&mut self, program: &Program) -> Vec<usize> {
        self.stops(program, 0..self.text.len(), true)
    }

    /// Where a match from the start of `span` can end within it, the preferred first.
    pub fn ends(&mut self, program: &Program, span: Range<usize>, preference: Preference) -> Vec<usize> {
        let mut ends = self.stops(program, span, false);
        if preference == Preference::Longest {
            ends.reverse();
        }
        ends
    }

    pub fn best_end(&mut self, program: &Program, span: Range<usize>, preference: Preference) -> Option<usize> {
        let mut best = None;
        self.run(program, span, false, |_, at| {
            best = Some(at);
            if preference == Preference::Longest { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        best
    }

    /// For each of `count` boundaries, the places from which the nodes after it match to the end of `span`, last first.
    pub fn boundaries(&mut self, program: &Program, span: Range<usize>, count: usize) -> Vec<Vec<usize>> {
        let mut places = vec![Vec::new(); count];
        self.run(program, span, false, |boundary, at| {
            if let Some(index) = boundary {
                places[index].push(at);
            }
            ControlFlow::Continue(())
        });
        places
    }

    fn stops(&mut self, program: &Program, span: Range<usize>, from_anywhere: bool) -> Vec<usize> {
        let mut stops = Vec::new();
        self.run(program, span, from_anywhere, |_, at| {
            stops.push(at);
            ControlFlow::Continue(())
        });
        stops
    }

    /// Reports each boundary that it reaches, and `None` where it accepts.
    fn run(
        &mut self,
        program: &Program,
        span: Range<usize>,
        from_anywhere: bool,
        mut report: impl FnMut(Option<usize>, usize) -> ControlFlow<()>,
    ) {
        let forward = program.direction == Direction::Forward;
        let mut at = if forward { span.start } else { span.end };
        let mut chars = self.text[span].chars();
        self.reached.resize(self.reached.len().max(program.states.len()), 0);
        self.pending.clear();
        self.pending.push(program.start);
        while !self.pending.is_empty() && self.steps <= STEPS_MAX && !self.cancel.is_set() {
            let char = if forward { chars.next() } else { chars.next_back() };
            self.round += 1;
            self.waiting.clear();
            while let Some(state) = self.pending.pop() {
                if std::mem::replace(&mut self.reached[state], self.round) == self.round {
                    continue;
                }
                self.steps += 1;
                let mut flow = ControlFlow::Continue(());
                match program.states[state] {
                    State::Class(ref class, next) => {
                        if char.is_some_and(|char| class.contains(char)) {
                            self.waiting.push(next);
                        }
                    }
                    State::Assertion(assertion, next) => {
                        if self.holds(assertion, at) {
                            self.pending.push(next);
                        }
                    }
                    State::Split(first, second) => self.pending.extend([first, second]),
                    State::Boundary(index, next) => {
                        self.pending.push(next);
                        flow = report(Some(index), at);
                    }
                    State::Accept => flow = report(None, at),
                }
                if flow.is_break() {
                    return;
                }
            }
            let Some(char) = char else { return };
            at = if forward { at + char.len_utf8() } else { at - char.len_utf8() };
            std::mem::swap(&mut self.pending, &mut self.waiting);
            if from_anywhere {
                self.pending.push(program.start);
            }
        }
    }
}
