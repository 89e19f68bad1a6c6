//! The patterns of a number template, and what they add up to.

use crate::library::formatting::{Case, take_keyword, take_literal};
use crate::{Result, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pattern {
    Nine,
    /// Keeps a leading or trailing zero.
    Zero,
    Point,
    Group,
    Currency,
    /// `S`: a sign that touches the number.
    AnchoredSign,
    Minus,
    Plus,
    Sign,
    /// `PR`.
    Brackets,
    Roman,
    Ordinal,
    /// `V`: the digits after it multiply the value.
    Shift,
    Exponent,
    FillMode,
    /// `B`, which has no effect but to rule out `EEEE` and `RN`.
    Blank,
    /// PostgreSQL takes these and does nothing with them.
    Idle,
}

use Pattern::*;

/// A keyword comes before any that is a prefix of it.
const KEYWORDS: &[(&str, Pattern)] = &[
    ("9", Nine),
    ("0", Zero),
    (".", Point),
    (",", Group),
    ("B", Blank),
    ("C", Idle),
    ("D", Point),
    ("EEEE", Exponent),
    ("FM", FillMode),
    ("G", Group),
    ("L", Currency),
    ("MI", Minus),
    ("PL", Plus),
    ("PR", Brackets),
    ("RN", Roman),
    ("SG", Sign),
    ("SP", Idle),
    ("S", AnchoredSign),
    ("TH", Ordinal),
    ("V", Shift),
];

pub(super) enum Node {
    Pattern(Pattern, Case),
    Literal(String),
}

#[derive(Default)]
pub(super) struct Template {
    pub nodes: Vec<Node>,
    /// The patterns that occur, a bit for each.
    seen: u32,
    /// Places before the point, those after `V` included.
    pub whole_places: usize,
    pub fraction_places: usize,
    /// The `9`s after `V`.
    pub shift: usize,
    /// The place of the first `0` before the point, from which on leading zeros are written.
    pub zeros_from: Option<usize>,
    /// How many places there are up to the last `0`.
    pub zeros_end: usize,
    /// How many places come before an `S` that is ahead of the point.
    pub sign_after: Option<usize>,
}

impl Template {
    pub fn parse(mut text: &str) -> Result<Self> {
        let mut template = Self::default();
        while !text.is_empty() {
            match KEYWORDS.iter().find_map(|&(keyword, pattern)| Some((pattern, take_keyword(&mut text, keyword)?))) {
                Some((pattern, case)) => template.add(pattern, case)?,
                None => template.nodes.push(Node::Literal(take_literal(&mut text))),
            }
        }
        let others = [Zero, Blank, Point, AnchoredSign, Minus, Plus, Sign, Brackets, Shift];
        if template.has(Roman) && template.has_any(&others) {
            bail!(SYNTAX_ERROR, "\"RN\" is incompatible with other formats");
        }
        Ok(template)
    }

    #[inline]
    pub fn has(&self, pattern: Pattern) -> bool {
        self.seen & (1 << pattern as u32) != 0
    }

    #[inline]
    pub fn has_any(&self, patterns: &[Pattern]) -> bool {
        patterns.iter().any(|&pattern| self.has(pattern))
    }

    fn conflict(&self, pattern: Pattern) -> Option<&'static str> {
        Some(match pattern {
            _ if self.has(Exponent) => "\"EEEE\" must be the last pattern used",
            Nine | Zero if self.has(Brackets) => "digits must be ahead of \"PR\"",
            Point if self.has(Point) => "multiple decimal points",
            Point | Shift if self.has(if pattern == Point { Shift } else { Point }) => {
                "cannot use \"V\" and decimal point together"
            }
            AnchoredSign if self.has(AnchoredSign) => "cannot use \"S\" twice",
            AnchoredSign if self.has_any(&[Minus, Plus, Sign, Brackets]) => {
                "cannot use \"S\" and \"PL\"/\"MI\"/\"SG\"/\"PR\" together"
            }
            Minus | Plus | Sign if self.has(AnchoredSign) => "cannot use \"S\" and \"PL\"/\"MI\"/\"SG\" together",
            Brackets if self.has_any(&[AnchoredSign, Minus, Plus, Sign]) => {
                "cannot use \"PR\" and \"S\"/\"PL\"/\"MI\"/\"SG\" together"
            }
            Roman if self.has(Roman) => "cannot use \"RN\" twice",
            Exponent if self.has_any(&[Blank, FillMode, AnchoredSign, Brackets, Minus, Plus, Sign, Roman, Shift]) => {
                "\"EEEE\" is incompatible with other formats"
            }
            _ => return None,
        })
    }

    fn add(&mut self, pattern: Pattern, case: Case) -> Result<()> {
        if let Some(conflict) = self.conflict(pattern) {
            bail!(SYNTAX_ERROR, "{conflict}");
        }
        match pattern {
            Nine | Zero if self.has(Point) => self.fraction_places += 1,
            Nine | Zero => {
                self.zeros_from = self.zeros_from.or((pattern == Zero).then_some(self.whole_places - self.shift));
                self.shift += usize::from(pattern == Nine && self.has(Shift));
                self.whole_places += 1;
            }
            AnchoredSign if !self.has(Point) => self.sign_after = Some(self.whole_places - self.shift),
            _ => {}
        }
        if pattern == Zero {
            self.zeros_end = self.whole_places + self.fraction_places;
        }
        self.seen |= 1 << pattern as u32;
        self.nodes.push(Node::Pattern(pattern, case));
        Ok(())
    }
}
