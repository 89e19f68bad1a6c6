//! A pattern in the hands of regex-automata, which follows Perl's rules.
//!
//! Both sets of rules agree on whether a text matches, and on where the first match starts. They agree on its end and
//! on its groups too if the pattern is a chain: a run of single characters, each perhaps repeated, all greedy or all
//! lazy. Any two ways of matching a chain that cross can swap tails there, so the greediest way is also the longest.

use std::ops::Range;

use regex_automata::{Input, meta};
use regex_syntax::hir::{self, Hir, Look};

use super::Groups;
use super::node::{Assertion, Node, Preference};

pub struct Fast {
    regex: meta::Regex,
    /// The two disagree on which other characters make up words.
    needs_ascii: bool,
    pub agrees_on_groups: bool,
}

impl Fast {
    /// `None` if the pattern has lookaround or a back reference, or is too large.
    pub fn new(root: &Node) -> Option<Self> {
        let hir = translate(root)?;
        let has_branches = root.any(&|node| match node {
            Node::Choice(_) => true,
            Node::Repeat(node, _) => !matches!(**node, Node::Class(_)),
            _ => false,
        });
        let is_mixed = root.ever_prefers(Preference::Longest) && root.ever_prefers(Preference::Shortest);
        Some(Self {
            regex: meta::Builder::new().build_from_hir(&hir).ok()?,
            needs_ascii: hir.properties().look_set().contains_word(),
            agrees_on_groups: !has_branches && !is_mixed,
        })
    }

    pub fn accepts(&self, text: &str) -> bool {
        !self.needs_ascii || text.is_ascii()
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    pub fn find(&self, text: &str, from: usize) -> Option<Range<usize>> {
        self.regex.find(Input::new(text).range(from..)).map(|found| found.range())
    }

    pub fn find_groups(&self, text: &str, from: usize, groups: &mut Groups) -> Option<Range<usize>> {
        let mut slots = vec![None; groups.len() * 2];
        self.regex.search_slots(&Input::new(text).range(from..), &mut slots)?;
        for (group, &[start, end]) in groups.iter_mut().zip(slots.as_chunks().0) {
            *group = start.zip(end).map(|(start, end)| start.get()..end.get());
        }
        groups[0].clone()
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
            greedy: quantifier.preference != Some(Preference::Shortest),
            sub: Box::new(translate(node)?),
        }),
        Node::Group(number, node) => {
            Hir::capture(hir::Capture { index: *number as u32, name: None, sub: Box::new(translate(node)?) })
        }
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
