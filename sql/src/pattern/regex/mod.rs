//! PostgreSQL's regular expressions.
//!
//! They differ from Perl's in what they match, not only in how they are written. The match is the longest of the
//! leftmost ones (the shortest, if the first quantifier is lazy), and each group then takes its share by the same rule.
//! So the work is divided:
//!
//! 1. `parse` reads a pattern into a `Node`.
//! 2. `fast` asks regex-automata what the two rules agree on: whether there is a match, and where it starts.
//! 3. `trial` finds the end and the groups of an ordinary match, by trying each way. That covers most calls.
//! 4. `automaton` answers the rest in linear time, lookaround included.
//! 5. `dissect` places the groups inside a match and checks back references.

mod automaton;
mod class;
mod dissect;
mod fast;
mod node;
mod parse;
mod trial;

use std::ops::Range;

use automaton::{Automata, Direction, Program, Subject};
pub use class::is_word;
use dissect::Plan;
use fast::Fast;
use node::Preference;
use trial::Trial;

use crate::{Cancel, Result, SqlError, error};

/// Where each group matched. The first is the whole match.
pub type Groups = [Option<Range<usize>>];

/// A quick way has failed, and leaves the text to the automata.
struct GaveUp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Syntax {
    #[default]
    Advanced,
    Extended,
    Basic,
    Literal,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Flags {
    syntax: Syntax,
    ignore_case: bool,
    /// `.` and `[^…]` do not match a newline.
    newline_stops: bool,
    /// `^` and `$` match at newlines.
    newline_anchors: bool,
    /// White space and `#` comments are ignored.
    expanded: bool,
}

impl Flags {
    /// Applies an option letter. False if there is no such option.
    pub fn set(&mut self, letter: char) -> bool {
        match letter {
            'b' => self.syntax = Syntax::Basic,
            'e' => self.syntax = Syntax::Extended,
            'q' => self.syntax = Syntax::Literal,
            'c' | 'i' => self.ignore_case = letter == 'i',
            't' | 'x' => self.expanded = letter == 'x',
            'm' | 'n' | 'p' | 's' | 'w' => {
                self.newline_stops = matches!(letter, 'm' | 'n' | 'p');
                self.newline_anchors = matches!(letter, 'm' | 'n' | 'w');
            }
            _ => return false,
        }
        true
    }
}

pub struct Regex {
    fast: Option<Fast>,
    trial: Option<Trial>,
    forward: Program,
    backward: Program,
    lookarounds: Vec<Program>,
    plan: Plan,
    preference: Preference,
    group_count: usize,
    has_back_references: bool,
}

impl Regex {
    pub fn new(pattern: &str, flags: Flags) -> Result<Self> {
        let pattern = parse::parse(pattern, flags)?;
        let root = std::slice::from_ref(&pattern.root);
        let mut automata = Automata::new(&pattern.groups);
        let forward = automata.compile(root, Direction::Forward)?;
        Ok(Self {
            backward: automata.compile(root, Direction::Backward)?,
            lookarounds: (pattern.lookarounds.iter())
                .map(|(node, direction)| automata.compile(std::slice::from_ref(node), direction.reversed()))
                .collect::<Result<_>>()?,
            plan: Plan::new(&pattern.root, &mut automata)?,
            fast: Fast::new(&pattern.root, forward.state_count()),
            forward,
            trial: Trial::new(&pattern.root),
            preference: pattern.root.preference().unwrap_or(Preference::Longest),
            group_count: pattern.groups.len(),
            has_back_references: pattern.root.has_back_reference(),
        })
    }

    /// The number of parenthesized groups.
    pub fn group_count(&self) -> usize {
        self.group_count
    }

    pub fn is_match(&self, text: &str, cancel: &Cancel) -> Result<bool> {
        match self.fast_for(text).map(|fast| fast.is_match(text)) {
            Some(Ok(is_match)) => Ok(is_match),
            _ => Ok(self.search(text, 0, false, cancel).next()?.is_some()),
        }
    }

    /// The matches that start at byte `from` or later. Unless `with_groups`, only the whole of each is sure to be set.
    #[inline]
    pub fn search<'a>(&'a self, text: &'a str, from: usize, with_groups: bool, cancel: &'a Cancel) -> Search<'a> {
        Search {
            regex: self,
            fast: self.fast_for(text),
            trial: self.trial.as_ref(),
            effort: Trial::effort_for(text),
            subject: Subject::new(text, &self.lookarounds, cancel),
            starts: None,
            from,
            with_groups: with_groups && self.group_count > 0,
            groups: vec![None; self.group_count + 1],
        }
    }

    fn fast_for(&self, text: &str) -> Option<&Fast> {
        self.fast.as_ref().filter(|fast| fast.accepts(text))
    }
}

pub struct Search<'a> {
    regex: &'a Regex,
    /// Each until it gives up.
    fast: Option<&'a Fast>,
    trial: Option<&'a Trial>,
    /// What the trial has left to spend.
    effort: usize,
    subject: Subject<'a>,
    /// Where matches may yet start, last first. Found in one pass, if there is no `fast`.
    starts: Option<Vec<usize>>,
    from: usize,
    with_groups: bool,
    groups: Vec<Option<Range<usize>>>,
}

pub struct Match<'a> {
    pub whole: Range<usize>,
    pub groups: &'a Groups,
}

impl Search<'_> {
    pub fn next(&mut self) -> Result<Option<Match<'_>>> {
        let text = self.subject.text;
        if self.from > text.len() {
            return Ok(None);
        }
        self.subject.check_steps()?;
        let found = self.find()?;
        self.subject.check_steps()?;
        let Some(whole) = found else { return Ok(None) };
        self.from = whole.end;
        if whole.is_empty() {
            self.from += text[whole.end..].chars().next().map_or(1, char::len_utf8);
        }
        self.groups[0] = Some(whole.clone());
        Ok(Some(Match { whole, groups: &self.groups }))
    }

    fn find(&mut self) -> Result<Option<Range<usize>>> {
        let (regex, text) = (self.regex, self.subject.text);
        if let Some(trial) = self.trial {
            match self.find_by_trial(trial) {
                Ok(found) => return Ok(found),
                Err(GaveUp) => self.trial = None,
            }
        }
        match self.fast.map(|fast| fast.start(text, self.from)) {
            Some(Ok(start)) => return start.map_or(Ok(None), |start| self.match_at(start)),
            _ => self.fast = None,
        }
        let mut starts = self.starts.take().unwrap_or_else(|| self.subject.all_stops(&regex.backward));
        let mut found = None;
        while found.is_none()
            && let Some(start) = starts.pop()
        {
            if start >= self.from {
                self.subject.check_steps()?;
                found = self.match_at(start)?;
            }
        }
        self.starts = Some(starts);
        Ok(found)
    }

    #[inline]
    fn find_by_trial(&mut self, trial: &Trial) -> Result<Option<Range<usize>>, GaveUp> {
        /// After this many false starts, it is quicker to ask where the match starts.
        const GUESSES: usize = 2;
        let (text, mut start) = (self.subject.text, self.from);
        for guess in 0.. {
            start = match guess {
                GUESSES if let Some(fast) = self.fast => match fast.start(text, start)? {
                    Some(start) => start,
                    None => break,
                },
                _ => trial.candidate(text, start),
            };
            if let Some(end) = trial.match_at(&self.subject, start, &mut self.effort, &mut self.groups)? {
                return Ok(Some(start..end));
            }
            let Some(char) = text[start..].chars().next() else { break };
            start += char.len_utf8();
        }
        Ok(None)
    }

    fn match_at(&mut self, start: usize) -> Result<Option<Range<usize>>> {
        let regex = self.regex;
        let span = start..self.subject.text.len();
        if !regex.has_back_references {
            let Some(end) = self.subject.best_end(&regex.forward, span, regex.preference) else { return Ok(None) };
            if self.with_groups {
                self.groups.fill(None);
                regex.plan.dissect(&mut self.subject, start..end, &mut self.groups)?;
            }
            return Ok(Some(start..end));
        }
        for end in self.subject.ends(&regex.forward, span, regex.preference) {
            self.groups.fill(None);
            if regex.plan.dissect(&mut self.subject, start..end, &mut self.groups)? {
                return Ok(Some(start..end));
            }
        }
        Ok(None)
    }
}

fn invalid(reason: &str) -> SqlError {
    error!(INVALID_REGULAR_EXPRESSION, "invalid regular expression: {reason}")
}

fn too_complex() -> SqlError {
    invalid("regular expression is too complex")
}
