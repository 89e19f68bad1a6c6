//! A parsed regular expression.

use std::rc::Rc;

use regex_syntax::hir::ClassUnicode;

use super::class::is_word;

#[derive(Clone, Debug)]
pub enum Node {
    Class(Rc<ClassUnicode>),
    Assertion(Assertion),
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Repeat(Rc<Node>, Quantifier),
    /// Groups are numbered from 1.
    Group(usize, Rc<Node>),
    BackReference {
        group: usize,
        ignore_case: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Quantifier {
    pub min: u32,
    pub max: Option<u32>,
    /// `{m}` has none of its own.
    pub preference: Option<Preference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preference {
    Longest,
    Shortest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assertion {
    TextStart,
    TextEnd,
    LineStart,
    LineEnd,
    WordStart,
    WordEnd,
    WordEdge,
    NotWordEdge,
    Lookaround { index: usize, negated: bool },
}

impl Assertion {
    /// `lookarounds` says for each lookaround at which bytes its pattern matches.
    #[inline]
    pub fn holds(self, text: &str, at: usize, lookarounds: &[Vec<bool>]) -> bool {
        let (before, after) = text.split_at(at);
        let words = || (before.ends_with(is_word), after.starts_with(is_word));
        match self {
            Self::TextStart => before.is_empty(),
            Self::TextEnd => after.is_empty(),
            Self::LineStart => before.is_empty() || before.ends_with('\n'),
            Self::LineEnd => after.is_empty() || after.starts_with('\n'),
            Self::WordStart => words() == (false, true),
            Self::WordEnd => words() == (true, false),
            Self::WordEdge => matches!(words(), (true, false) | (false, true)),
            Self::NotWordEdge => matches!(words(), (true, true) | (false, false)),
            Self::Lookaround { index, negated } => lookarounds[index][at] != negated,
        }
    }
}

impl Node {
    /// That of the first quantifier or choice.
    pub fn preference(&self) -> Option<Preference> {
        match self {
            Node::Class(_) | Node::Assertion(_) | Node::BackReference { .. } => None,
            Node::Sequence(nodes) => nodes.iter().find_map(Node::preference),
            Node::Choice(_) => Some(Preference::Longest),
            Node::Repeat(node, quantifier) => quantifier.preference.or_else(|| node.preference()),
            Node::Group(_, node) => node.preference(),
        }
    }

    /// Whether `test` holds for this node or one below it.
    pub fn any(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self)
            || match self {
                Node::Sequence(nodes) | Node::Choice(nodes) => nodes.iter().any(|node| node.any(test)),
                Node::Repeat(node, _) | Node::Group(_, node) => node.any(test),
                Node::Class(_) | Node::Assertion(_) | Node::BackReference { .. } => false,
            }
    }

    pub fn has_back_reference(&self) -> bool {
        self.any(&|node| matches!(node, Node::BackReference { .. }))
    }

    /// Whether any part of it has this preference.
    pub fn ever_prefers(&self, preference: Preference) -> bool {
        self.any(&|node| matches!(node, Node::Choice(_) | Node::Repeat(..)) && node.preference() == Some(preference))
    }
}
