//! Matches a pattern by trying every way in which it fits, and keeping the way that PostgreSQL's rules prefer.
//!
//! An ordinary pattern fits an ordinary text in very few ways, which makes this far quicker than the automata.
//! It gives up when the work outgrows the text, and leaves the answer to them.
//!
//! A way of matching is told by its marks: where the whole ends, and then where each part of a
//! [`Plan`](super::dissect::Plan) does, outer and left parts first. The way with the greatest marks wins.

use std::ops::Range;

use super::GaveUp;
use super::Groups;
use super::automaton::{Class, Subject};
use super::dissect::{captures, join_plain_runs};
use super::node::{Assertion, Node, Preference};

const MARKS_MAX: usize = 32;
const STEPS_MAX: usize = 256;
/// Each choice that is still open takes a frame of the stack.
const DEPTH_MAX: usize = 100;
/// The work allowed on one text, in bytes passed and choices tried.
const EFFORT_FOR_EACH_BYTE: usize = 16;
const EFFORT_AT_LEAST: usize = 256;

/// A place is marked as one more than itself, so that 0 is no mark, or inverted if an earlier place is better.
type Marks = [u32; MARKS_MAX];

enum Step {
    Literal(Vec<u8>),
    Run(Box<Run>),
    Assert(Assertion),
    /// Goes on both to the next step and to this one.
    Fork(usize),
    Jump(usize),
    Mark(usize, Preference),
    /// Enters a branch: drops the marks of the others, and sets the first of these marks to its rank.
    Branch(Range<usize>, u32),
    Accept,
}

/// A repeated class.
struct Run {
    class: Class,
    min: u32,
    max: u32,
    follow: Follow,
    /// No way that leaves a character of the class behind can win.
    takes_all: bool,
}

/// What may come first from some step on.
struct Follow {
    /// The bytes that the next character may start with.
    bytes: [bool; 256],
    /// The match may end here.
    accepts: bool,
    /// It may end here if some assertion holds, other than that of the end of the text.
    may_accept: bool,
}

impl Follow {
    const NOTHING: Self = Self { bytes: [false; _], accepts: false, may_accept: false };

    #[inline]
    fn admits(&self, next: Option<&u8>) -> bool {
        next.is_none_or(|byte| self.bytes[usize::from(*byte)]) || self.accepts || self.may_accept
    }
}

pub struct Trial {
    steps: Vec<Step>,
    marks: usize,
    /// Each group's number and the first of its two marks.
    groups: Vec<(usize, usize)>,
    preference: Preference,
    first: Box<Follow>,
}

impl Trial {
    /// `None` if the pattern is large, has a back reference, or repeats a group.
    pub fn new(root: &Node) -> Option<Self> {
        let preference = root.preference().unwrap_or(Preference::Longest);
        let mut trial =
            Self { steps: Vec::new(), marks: 0, groups: Vec::new(), preference, first: Box::new(Follow::NOTHING) };
        trial.part(root, preference)?;
        trial.steps.push(Step::Accept);
        *trial.first = trial.follow(0);
        for index in 0..trial.steps.len() - 1 {
            if let Step::Run(_) = trial.steps[index]
                && let follow = trial.follow(index + 1)
                && let Step::Run(run) = &mut trial.steps[index]
            {
                run.takes_all = !follow.may_accept
                    && (!follow.accepts || preference == Preference::Longest)
                    && !(0..=u8::MAX).any(|byte| follow.bytes[usize::from(byte)] && run.class.may_start_with(byte));
                run.follow = follow;
            }
        }
        (trial.marks <= MARKS_MAX).then_some(trial)
    }

    fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn new_marks(&mut self, count: usize) -> usize {
        self.marks += count;
        self.marks - count
    }

    fn part(&mut self, node: &Node, preference: Preference) -> Option<()> {
        let mark = self.new_marks(1);
        self.node(node)?;
        self.push(Step::Mark(mark, preference));
        Some(())
    }

    fn node(&mut self, node: &Node) -> Option<()> {
        if self.steps.len() > STEPS_MAX {
            return None;
        }
        match node {
            Node::Class(class) => self.run(Class::new(class), 1, 1),
            Node::Assertion(assertion) => _ = self.push(Step::Assert(*assertion)),
            Node::Sequence(nodes) if captures(node) => {
                for part in join_plain_runs(nodes) {
                    self.part(&part, part.preference().unwrap_or(Preference::Longest))?;
                }
            }
            Node::Sequence(nodes) => {
                for run in nodes.chunk_by(|a, b| literal(a).is_some() && literal(b).is_some()) {
                    match run.iter().map(literal).collect::<Option<String>>() {
                        Some(text) => _ = self.push(Step::Literal(text.into())),
                        None => self.node(&run[0])?,
                    }
                }
            }
            Node::Choice(branches) => self.choice(branches, captures(node))?,
            Node::Group(number, body) => {
                let mark = self.new_marks(2);
                self.groups.push((*number, mark));
                self.push(Step::Mark(mark, Preference::Longest));
                self.node(body)?;
                self.push(Step::Mark(mark + 1, Preference::Longest));
            }
            Node::Repeat(body, quantifier) => match (&**body, quantifier.min, quantifier.max) {
                (Node::Class(class), min, max) => self.run(Class::new(class), min, max.unwrap_or(u32::MAX)),
                (_, 1, Some(1)) => self.node(body)?,
                _ if may_be_empty(body) => return None,
                (_, 0, Some(1)) => self.choice(&[(**body).clone(), Node::Sequence(Vec::new())], captures(body))?,
                _ if captures(body) => return None,
                (_, min, max) => self.repeat(body, min, max)?,
            },
            Node::BackReference { .. } => return None,
        }
        Some(())
    }

    fn run(&mut self, class: Class, min: u32, max: u32) {
        self.push(Step::Run(Box::new(Run { class, min, max, follow: Follow::NOTHING, takes_all: false })));
    }

    /// Of branches that capture, the first that fits wins.
    fn choice(&mut self, branches: &[Node], captures: bool) -> Option<()> {
        let first_mark = self.new_marks(captures.into());
        let (mut entries, mut exits) = (Vec::new(), Vec::new());
        for (index, branch) in branches.iter().enumerate() {
            let fork = (index + 1 < branches.len()).then(|| self.push(Step::Accept));
            entries.extend(captures.then(|| self.push(Step::Accept)));
            self.node(branch)?;
            if let Some(fork) = fork {
                exits.push(self.push(Step::Accept));
                self.steps[fork] = Step::Fork(self.steps.len());
            }
        }
        for (entry, rank) in entries.into_iter().rev().zip(1..) {
            self.steps[entry] = Step::Branch(first_mark..self.marks, rank);
        }
        exits.into_iter().for_each(|exit| self.steps[exit] = Step::Jump(self.steps.len()));
        Some(())
    }

    fn repeat(&mut self, body: &Node, min: u32, max: Option<u32>) -> Option<()> {
        (0..min).try_for_each(|_| self.node(body))?;
        let mut forks = Vec::new();
        for _ in min..max.unwrap_or(min + 1) {
            forks.push(self.push(Step::Accept));
            self.node(body)?;
        }
        if max.is_none() {
            self.push(Step::Jump(forks[0]));
        }
        forks.into_iter().for_each(|fork| self.steps[fork] = Step::Fork(self.steps.len()));
        Some(())
    }

    fn follow(&self, from: usize) -> Follow {
        let (mut follow, mut seen) = (Follow::NOTHING, vec![[false; 2]; self.steps.len()]);
        let mut pending = vec![(from, false)];
        while let Some((index, is_asserted)) = pending.pop() {
            if std::mem::replace(&mut seen[index][usize::from(is_asserted)], true) {
                continue;
            }
            match &self.steps[index] {
                Step::Literal(bytes) => follow.bytes[usize::from(bytes[0])] = true,
                Step::Run(run) => {
                    (0..=u8::MAX).for_each(|byte| follow.bytes[usize::from(byte)] |= run.class.may_start_with(byte));
                    pending.extend((run.min == 0).then_some((index + 1, is_asserted)));
                }
                Step::Assert(Assertion::TextEnd) => {}
                Step::Assert(_) => pending.push((index + 1, true)),
                Step::Fork(other) => pending.extend([(index + 1, is_asserted), (*other, is_asserted)]),
                Step::Jump(target) => pending.push((*target, is_asserted)),
                Step::Mark(..) | Step::Branch(..) => pending.push((index + 1, is_asserted)),
                Step::Accept if is_asserted => follow.may_accept = true,
                Step::Accept => follow.accepts = true,
            }
        }
        follow
    }

    pub fn effort_for(text: &str) -> usize {
        if u32::try_from(text.len() + 2).is_ok() { EFFORT_AT_LEAST + EFFORT_FOR_EACH_BYTE * text.len() } else { 0 }
    }

    /// The first place from `from` on where a match might start.
    #[inline]
    pub fn candidate(&self, text: &str, from: usize) -> usize {
        let passed = text.as_bytes()[from..].iter().take_while(|byte| !self.first.admits(Some(byte))).count();
        text.ceil_char_boundary(from + passed)
    }

    /// The end of the match that starts at `start`, if there is one. It then sets the groups.
    #[inline]
    pub fn match_at(
        &self,
        subject: &Subject,
        start: usize,
        effort: &mut usize,
        groups: &mut Groups,
    ) -> Result<Option<usize>, GaveUp> {
        let mut attempt = Attempt { trial: self, subject, effort, marks: [0; _], best: [0; _] };
        attempt.walk(0, start, 0)?;
        let Some(end) = attempt.best_end() else { return Ok(None) };
        for &(number, mark) in &self.groups {
            let [start, end] = [mark, mark + 1].map(|mark| attempt.best[mark] as usize);
            groups[number] = (start > 0).then(|| start - 1..end - 1);
        }
        Ok(Some(end))
    }
}

fn literal(node: &Node) -> Option<char> {
    let Node::Class(class) = node else { return None };
    if let [range] = class.ranges() { (range.start() == range.end()).then(|| range.start()) } else { None }
}

fn may_be_empty(node: &Node) -> bool {
    match node {
        Node::Class(_) => false,
        Node::Assertion(_) | Node::BackReference { .. } => true,
        Node::Sequence(nodes) => nodes.iter().all(may_be_empty),
        Node::Choice(nodes) => nodes.iter().any(may_be_empty),
        Node::Repeat(body, quantifier) => quantifier.min == 0 || may_be_empty(body),
        Node::Group(_, body) => may_be_empty(body),
    }
}

struct Attempt<'a> {
    trial: &'a Trial,
    subject: &'a Subject<'a>,
    effort: &'a mut usize,
    marks: Marks,
    best: Marks,
}

impl Attempt<'_> {
    #[inline]
    fn best_end(&self) -> Option<usize> {
        let mark = Some(self.best[0]).filter(|mark| *mark != 0)?;
        Some(if self.trial.preference == Preference::Longest { mark - 1 } else { !mark } as usize)
    }

    #[inline]
    fn spend(&mut self, effort: usize) -> Result<(), GaveUp> {
        *self.effort = self.effort.checked_sub(effort).filter(|_| !self.subject.cancel.is_set()).ok_or(GaveUp)?;
        Ok(())
    }

    /// Tries every way on from a step. A mark that an earlier way left is set again or dropped before it is read.
    fn walk(&mut self, mut index: usize, mut at: usize, depth: usize) -> Result<(), GaveUp> {
        let (trial, text) = (self.trial, self.subject.text);
        self.spend(if depth < DEPTH_MAX { 1 } else { usize::MAX })?;
        loop {
            match &trial.steps[index] {
                Step::Literal(bytes) => {
                    let found = text.as_bytes()[at..].iter().zip(bytes).take_while(|(a, b)| a == b).count();
                    self.spend(found)?;
                    if found < bytes.len() {
                        return Ok(());
                    }
                    at += found;
                }
                Step::Run(run) => {
                    let (end, count) = run.class.pass(text, at, if run.takes_all { run.max } else { run.min });
                    self.spend(count as usize)?;
                    if count < run.min {
                        return Ok(());
                    }
                    at = if run.takes_all { end } else { self.try_shorter(run, index, end, depth)? };
                }
                Step::Assert(assertion) if self.subject.holds(*assertion, at) => {}
                Step::Assert(_) => return Ok(()),
                Step::Fork(other) => {
                    self.walk(index + 1, at, depth + 1)?;
                    index = *other;
                    continue;
                }
                Step::Jump(target) => {
                    index = *target;
                    continue;
                }
                Step::Mark(mark, Preference::Longest) => self.marks[*mark] = at as u32 + 1,
                Step::Mark(mark, Preference::Shortest) => self.marks[*mark] = !(at as u32),
                Step::Branch(marks, rank) => {
                    self.marks[marks.clone()].fill(0);
                    self.marks[marks.start] = *rank;
                }
                Step::Accept => {
                    if self.marks[..trial.marks] > self.best[..trial.marks] {
                        self.best = self.marks;
                    }
                    return Ok(());
                }
            }
            index += 1;
        }
    }

    /// Goes on from each place where a run may stop but the last, which it gives.
    fn try_shorter(&mut self, run: &Run, index: usize, mut at: usize, depth: usize) -> Result<usize, GaveUp> {
        let (text, start) = (self.subject.text, at);
        for _ in run.min..run.max {
            let Some(next) = run.class.after(text, at) else { break };
            if run.follow.admits(text.as_bytes().get(at)) {
                self.walk(index + 1, at, depth + 1)?;
                if self.trial.preference == Preference::Shortest && self.best_end().is_some_and(|end| end < next) {
                    at = next;
                    break;
                }
            }
            at = next;
        }
        self.spend(at - start).map(|()| at)
    }
}
