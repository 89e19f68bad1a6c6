//! A pattern in the hands of regex-automata, which follows Perl's rules.
//!
//! Both sets of rules agree on whether a text matches, and on where the first match starts.

use regex_automata::{Input, meta};
use regex_syntax::hir::{self, Hir, Look};

use super::node::{Assertion, Node};

pub struct Fast {
    regex: meta::Regex,
    /// The two disagree on which other characters make up words.
    needs_ascii: bool,
}

impl Fast {
    /// `None` if the pattern has lookaround or a back reference, or is too large.
    pub fn new(root: &Node) -> Option<Self> {
        let hir = translate(root)?;
        Some(Self {
            regex: meta::Builder::new().build_from_hir(&hir).ok()?,
            needs_ascii: hir.properties().look_set().contains_word(),
        })
    }

    pub fn accepts(&self, text: &str) -> bool {
        !self.needs_ascii || text.is_ascii()
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// Where the first match from `from` on starts.
    pub fn start(&self, text: &str, from: usize) -> Option<usize> {
        self.regex.find(Input::new(text).range(from..)).map(|found| found.start())
    }
}

fn translate(node: &Node) -> Option<Hir> {
    let all = |nodes: &[Node]| nodes.iter().map(translate).collect::<Option<Vec<_>>>();
    Some(match node {
        Node::Class(class) => Hir::class(hir::Class::Unicode((**class).clone())),
        Node::Sequence(nodes) => Hir::concat(all(nodes)?),
        Node::Choice(nodes) => Hir::alternation(all(nodes)?),
        Node::Repeat(node, quantifier) => Hir::repetition(hir::Repetition {
            min: quantifier.min,
            max: quantifier.max,
            greedy: false,
            sub: Box::new(translate(node)?),
        }),
        Node::Group(_, node) => translate(node)?,
        Node::Assertion(assertion) => Hir::look(match assertion {
            Assertion::TextStart => Look::Start,
            Assertion::TextEnd => Look::End,
            Assertion::LineStart => Look::StartLF,
            Assertion::LineEnd => Look::EndLF,
            Assertion::WordStart => Look::WordStartAscii,
            Assertion::WordEnd => Look::WordEndAscii,
            Assertion::WordEdge => Look::WordAscii,
            Assertion::NotWordEdge => Look::WordAsciiNegate,
            Assertion::Lookaround { .. } => return None,
        }),
        Node::BackReference { .. } => return None,
    })
}
