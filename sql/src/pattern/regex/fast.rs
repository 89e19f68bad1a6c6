//! A pattern in the hands of regex-automata, which follows Perl's rules.
//!
//! Both sets of rules agree on whether a text matches, and on where the first match starts.

use std::sync::{Mutex, OnceLock};

use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson;
use regex_automata::{Input, MatchKind, hybrid, meta};
use regex_syntax::hir::{self, Hir, Look};

use super::GaveUp;
use super::node::{Assertion, Node};

/// The library cannot be stopped, and at worst it visits every state for every byte. This many take some 40 ms.
const UNSTOPPED_STEPS_MAX: usize = 4_000_000;

pub struct Fast {
    regex: meta::Regex,
    /// A longer text is given only to `lazy`, which takes a step for each byte or else gives up.
    text_bytes_max: usize,
    lazy: OnceLock<Option<Box<Lazy>>>,
    hir: Hir,
}

struct Lazy {
    regex: hybrid::regex::Regex,
    cache: Mutex<hybrid::regex::Cache>,
}

impl Fast {
    /// `None` if the pattern has lookaround or a back reference, or is too large.
    pub fn new(root: &Node, states: usize) -> Option<Self> {
        let hir = translate(root)?;
        let regex = meta::Builder::new().build_from_hir(&hir).ok()?;
        Some(Self { regex, text_bytes_max: UNSTOPPED_STEPS_MAX / states, lazy: OnceLock::new(), hir })
    }

    /// The two disagree on which characters beyond ASCII make up words.
    pub fn accepts(&self, text: &str) -> bool {
        !self.hir.properties().look_set().contains_word() || text.is_ascii()
    }

    pub fn is_match(&self, text: &str) -> Result<bool, GaveUp> {
        if text.len() <= self.text_bytes_max {
            Ok(self.regex.is_match(text))
        } else {
            Ok(self.start(text, 0)?.is_some())
        }
    }

    /// Where the first match from `from` on starts.
    pub fn start(&self, text: &str, from: usize) -> Result<Option<usize>, GaveUp> {
        let input = Input::new(text).range(from..);
        let found = if text.len() <= self.text_bytes_max {
            self.regex.find(input)
        } else {
            let lazy = self.lazy.get_or_init(|| Lazy::new(&self.hir)).as_ref().ok_or(GaveUp)?;
            let cache = &mut *lazy.cache.lock().map_err(|_| GaveUp)?;
            lazy.regex.try_search(cache, &input).inspect_err(|_| cache.reset(&lazy.regex)).map_err(|_| GaveUp)?
        };
        Ok(found.map(|found| found.start()))
    }
}

impl Lazy {
    fn new(hir: &Hir) -> Option<Box<Self>> {
        /// It gives up if it keeps making states that it uses for fewer bytes than this.
        const BYTES_FOR_EACH_STATE_MIN: usize = 1000;
        let automaton = |reverse, kind| {
            let shape = thompson::Config::new().reverse(reverse).which_captures(thompson::WhichCaptures::None);
            let nfa = thompson::Compiler::new().configure(shape).build_from_hir(hir).ok()?;
            let patience = DFA::config().minimum_cache_clear_count(Some(0));
            let config = patience.minimum_bytes_per_state(Some(BYTES_FOR_EACH_STATE_MIN)).match_kind(kind);
            DFA::builder().configure(config).build_from_nfa(nfa).ok()
        };
        let (forward, backward) = (automaton(false, MatchKind::LeftmostFirst)?, automaton(true, MatchKind::All)?);
        let regex = hybrid::regex::Builder::new().build_from_dfas(forward, backward);
        Some(Box::new(Self { cache: Mutex::new(regex.create_cache()), regex }))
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
