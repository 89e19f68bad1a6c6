//! Reads PostgreSQL's advanced, extended and basic regular expressions.

use std::rc::Rc;

use regex_syntax::hir::ClassUnicode;

use super::automaton::Direction;
use super::node::{Assertion, Node, Preference, Quantifier};
use super::{Flags, Syntax, class, invalid, too_complex};
use crate::{Result, SqlError};

/// Parentheses inside one another. Every pass over a pattern recurses this deep.
const NESTING_MAX: usize = 64;
/// PostgreSQL's limit on the numbers in `{m,n}`.
const COUNT_MAX: u32 = 255;

/// Ranges of characters in all classes. `\w` alone has hundreds.
const RANGES_MAX: usize = 200_000;

pub struct Pattern {
    pub root: Node,
    /// The body of each group. `None` until its parenthesis closes.
    pub groups: Vec<Option<Rc<Node>>>,
    /// Inner ones come before those that hold them.
    pub lookarounds: Vec<(Node, Direction)>,
}

pub fn parse(pattern: &str, flags: Flags) -> Result<Pattern> {
    let mut parser = Parser {
        ranges: 0,
        rest: pattern,
        flags,
        groups: Vec::new(),
        lookarounds: Vec::new(),
        depth: 0,
        in_lookaround: false,
    };
    parser.options()?;
    let root = match parser.flags.syntax {
        Syntax::Literal => Node::Sequence(parser.rest.chars().map(|char| parser.literal(char)).collect()),
        _ => parser.choice()?,
    };
    Ok(Pattern { root, groups: parser.groups, lookarounds: parser.lookarounds })
}

struct Parser<'a> {
    ranges: usize,
    rest: &'a str,
    flags: Flags,
    groups: Vec<Option<Rc<Node>>>,
    lookarounds: Vec<(Node, Direction)>,
    depth: usize,
    in_lookaround: bool,
}

/// What an escape or a member of a bracket expression stands for.
enum Item {
    Char(char),
    Class(ClassUnicode),
    Other(Node),
}

impl Parser<'_> {
    fn counted(&mut self, class: ClassUnicode) -> Result<Node> {
        self.ranges += class.ranges().len();
        if self.ranges > RANGES_MAX { Err(too_complex()) } else { Ok(Node::Class(Rc::new(class))) }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let char = self.rest.chars().next()?;
        self.rest = &self.rest[char.len_utf8()..];
        Some(char)
    }

    /// How the syntax writes a parenthesis or a brace, given how the basic syntax does.
    fn spelling(&self, basic: &'static str) -> &'static str {
        if self.flags.syntax == Syntax::Basic { basic } else { &basic[1..] }
    }

    fn options(&mut self) -> Result<()> {
        if self.flags.syntax == Syntax::Literal {
            return Ok(());
        }
        if self.eat("***=") {
            self.flags.syntax = Syntax::Literal;
        } else if self.eat("***:") {
            self.flags.syntax = Syntax::Advanced;
        }
        if self.flags.syntax == Syntax::Advanced
            && let Some(rest) = self.rest.strip_prefix("(?")
            && rest.starts_with(char::is_alphabetic)
        {
            match rest.split_once(')') {
                Some((letters, rest)) if letters.chars().all(|letter| self.flags.set(letter)) => self.rest = rest,
                _ => return Err(invalid("invalid embedded option")),
            }
        }
        Ok(())
    }

    fn skip_comments(&mut self) {
        loop {
            if self.flags.expanded {
                self.rest = self.rest.trim_start();
            }
            let end = if self.flags.expanded && self.eat("#") {
                '\n'
            } else if self.flags.syntax == Syntax::Advanced && self.eat("(?#") {
                ')'
            } else {
                return;
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn choice(&mut self) -> Result<Node> {
        let mut branches = vec![self.sequence()?];
        while self.eat("|") {
            branches.push(self.sequence()?);
        }
        Ok(if branches.len() == 1 { branches.remove(0) } else { Node::Choice(branches) })
    }

    fn sequence(&mut self) -> Result<Node> {
        let mut nodes = Vec::new();
        loop {
            self.skip_comments();
            if self.rest.is_empty()
                || self.flags.syntax != Syntax::Basic && self.rest.starts_with('|')
                || self.depth > 0 && self.rest.starts_with(self.spelling("\\)"))
            {
                return Ok(Node::Sequence(nodes));
            }
            let atom = if self.flags.syntax == Syntax::Basic { self.basic_atom(&nodes)? } else { self.atom()? };
            self.skip_comments();
            let quantifier = if matches!(atom, Node::Assertion(_)) { None } else { self.quantifier()? };
            match quantifier {
                Some(Quantifier { max: Some(0), .. }) => {}
                Some(quantifier) => nodes.push(Node::Repeat(Rc::new(atom), quantifier)),
                None => nodes.push(atom),
            }
        }
    }

    fn at_count(&self) -> bool {
        let Some(rest) = self.rest.strip_prefix(self.spelling("\\{")) else { return false };
        let rest = if self.flags.expanded { rest.trim_start() } else { rest };
        self.flags.syntax == Syntax::Basic || rest.starts_with(|char: char| char.is_ascii_digit())
    }

    fn quantifier(&mut self) -> Result<Option<Quantifier>> {
        let extended = self.flags.syntax != Syntax::Basic;
        let (min, max, has_preference) = if self.eat("*") {
            (0, None, true)
        } else if extended && self.eat("+") {
            (1, None, true)
        } else if extended && self.eat("?") {
            (0, Some(1), true)
        } else if self.at_count() {
            self.eat(self.spelling("\\{"));
            let min = self.count().unwrap_or(0);
            let is_range = self.eat(",");
            let max = if is_range { self.count() } else { Some(min) };
            if self.rest.is_empty() {
                return Err(invalid("braces {} not balanced"));
            }
            if !self.eat(self.spelling("\\}")) || !(min..=COUNT_MAX).contains(&max.unwrap_or(min)) {
                return Err(invalid("invalid repetition count(s)"));
            }
            (min, max, is_range)
        } else {
            return Ok(None);
        };
        let lazy = self.flags.syntax == Syntax::Advanced && self.eat("?");
        let preference = has_preference.then_some(if lazy { Preference::Shortest } else { Preference::Longest });
        Ok(Some(Quantifier { min, max, preference }))
    }

    fn count(&mut self) -> Option<u32> {
        self.skip_comments();
        let count = self.number(10, usize::MAX).map(|(count, _)| count);
        self.skip_comments();
        count
    }

    /// Reads up to `digits_max` digits. Gives their value, saturated, and how many there were.
    fn number(&mut self, radix: u32, digits_max: usize) -> Option<(u32, usize)> {
        let len = self.rest.chars().take(digits_max).take_while(|char| char.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(len);
        self.rest = rest;
        (len > 0).then(|| (u32::from_str_radix(digits, radix).unwrap_or(u32::MAX), len))
    }

    fn atom(&mut self) -> Result<Node> {
        let advanced = self.flags.syntax == Syntax::Advanced;
        if self.at_count() || self.rest.starts_with(['*', '+', '?']) {
            return Err(invalid("quantifier operand invalid"));
        }
        Ok(match self.next().ok_or_else(bad_escape)? {
            '(' if advanced && self.eat("?:") => Node::Sequence(vec![self.parenthesized()?]),
            '(' if advanced && self.eat("?=") => self.lookaround(Direction::Forward, false)?,
            '(' if advanced && self.eat("?!") => self.lookaround(Direction::Forward, true)?,
            '(' if advanced && self.eat("?<=") => self.lookaround(Direction::Backward, false)?,
            '(' if advanced && self.eat("?<!") => self.lookaround(Direction::Backward, true)?,
            '(' => self.group()?,
            ')' if advanced => return Err(unbalanced_parentheses()),
            '^' => self.anchor(Assertion::LineStart, Assertion::TextStart),
            '$' => self.anchor(Assertion::LineEnd, Assertion::TextEnd),
            '\\' if advanced => match self.escape()? {
                Item::Char(char) => self.literal(char),
                Item::Class(class) => self.counted(class)?,
                Item::Other(node) => node,
            },
            '\\' => self.next().map(|char| self.literal(char)).ok_or_else(bad_escape)?,
            char => self.common_atom(char)?,
        })
    }

    fn basic_atom(&mut self, before: &[Node]) -> Result<Node> {
        Ok(match self.next().ok_or_else(bad_escape)? {
            '^' if before.is_empty() => self.anchor(Assertion::LineStart, Assertion::TextStart),
            '$' if self.rest.is_empty() || self.rest.starts_with("\\)") => {
                self.anchor(Assertion::LineEnd, Assertion::TextEnd)
            }
            '*' if !matches!(before, [] | [Node::Assertion(_)]) => return Err(invalid("quantifier operand invalid")),
            '\\' => match self.next().ok_or_else(bad_escape)? {
                '(' => self.group()?,
                ')' => return Err(unbalanced_parentheses()),
                '{' => return Err(invalid("quantifier operand invalid")),
                '<' => Node::Assertion(Assertion::WordStart),
                '>' => Node::Assertion(Assertion::WordEnd),
                digit @ '1'..='9' => self.back_reference(digit as usize - '0' as usize)?,
                char => self.literal(char),
            },
            char => self.common_atom(char)?,
        })
    }

    fn common_atom(&mut self, char: char) -> Result<Node> {
        Ok(match char {
            '.' => self.any_but(ClassUnicode::empty()),
            '[' if self.eat("[:<:]]") => Node::Assertion(Assertion::WordStart),
            '[' if self.eat("[:>:]]") => Node::Assertion(Assertion::WordEnd),
            '[' if self.eat("^") => self.brackets().map(|class| self.any_but(class))?,
            '[' => self.brackets().and_then(|class| self.counted(class))?,
            _ => self.literal(char),
        })
    }

    fn literal(&self, char: char) -> Node {
        Node::Class(Rc::new(class::range(char, char, self.flags.ignore_case)))
    }

    fn any_but(&self, mut class: ClassUnicode) -> Node {
        if self.flags.newline_stops {
            class.union(&class::range('\n', '\n', false));
        }
        class.negate();
        Node::Class(Rc::new(class))
    }

    fn anchor(&self, of_line: Assertion, of_text: Assertion) -> Node {
        Node::Assertion(if self.flags.newline_anchors { of_line } else { of_text })
    }

    fn parenthesized(&mut self) -> Result<Node> {
        if self.depth == NESTING_MAX {
            return Err(too_complex());
        }
        self.depth += 1;
        let node = self.choice()?;
        self.depth -= 1;
        if self.eat(self.spelling("\\)")) { Ok(node) } else { Err(unbalanced_parentheses()) }
    }

    fn group(&mut self) -> Result<Node> {
        if self.in_lookaround {
            return Ok(Node::Sequence(vec![self.parenthesized()?]));
        }
        self.groups.push(None);
        let number = self.groups.len();
        let body = Rc::new(self.parenthesized()?);
        self.groups[number - 1] = Some(body.clone());
        Ok(Node::Group(number, body))
    }

    fn lookaround(&mut self, direction: Direction, negated: bool) -> Result<Node> {
        let was_inside = std::mem::replace(&mut self.in_lookaround, true);
        let body = self.parenthesized()?;
        self.in_lookaround = was_inside;
        self.lookarounds.push((body, direction));
        Ok(Node::Assertion(Assertion::Lookaround { index: self.lookarounds.len() - 1, negated }))
    }

    fn back_reference(&self, group: usize) -> Result<Node> {
        match self.groups.get(group - 1) {
            Some(Some(_)) if !self.in_lookaround => {
                Ok(Node::BackReference { group, ignore_case: self.flags.ignore_case })
            }
            _ => Err(invalid("invalid backreference number")),
        }
    }

    /// What follows a backslash in the advanced syntax.
    fn escape(&mut self) -> Result<Item> {
        let start = self.rest;
        let assertion = |assertion| Ok(Item::Other(Node::Assertion(assertion)));
        let code = match self.next().ok_or_else(bad_escape)? {
            char if !char.is_ascii_alphanumeric() => Some(char as u32),
            'A' => return assertion(Assertion::TextStart),
            'Z' => return assertion(Assertion::TextEnd),
            'm' => return assertion(Assertion::WordStart),
            'M' => return assertion(Assertion::WordEnd),
            'y' => return assertion(Assertion::WordEdge),
            'Y' => return assertion(Assertion::NotWordEdge),
            'a' => Some(0x07),
            'b' => Some(0x08),
            't' => Some(0x09),
            'n' => Some(0x0A),
            'v' => Some(0x0B),
            'f' => Some(0x0C),
            'r' => Some(0x0D),
            'e' => Some(0x1B),
            'B' => Some('\\' as u32),
            'c' => self.next().map(|char| char as u32 & 0x1F),
            'u' => self.number(16, 4).filter(|&(_, len)| len == 4).map(|(code, _)| code),
            'U' => self.number(16, 8).filter(|&(_, len)| len == 8).map(|(code, _)| code),
            'x' => self.number(16, usize::MAX).map(|(code, _)| code),
            digit @ '0'..='9' => {
                self.rest = start;
                if let Some((group, len)) = self.number(10, usize::MAX)
                    && digit != '0'
                    && (len == 1 || group as usize <= self.groups.len())
                {
                    return self.back_reference(group as usize).map(Item::Other);
                }
                self.rest = start;
                self.number(8, if digit > '3' { 2 } else { 3 }).map(|(code, _)| code)
            }
            letter => return class::shorthand(letter).map(Item::Class).ok_or_else(bad_escape),
        };
        code.and_then(char::from_u32).map(Item::Char).ok_or_else(bad_escape)
    }

    /// The members of a bracket expression, up to and with its `]`.
    fn brackets(&mut self) -> Result<ClassUnicode> {
        let bad_range = || invalid("invalid character range");
        let mut class = ClassUnicode::empty();
        let mut is_first = true;
        while is_first || !self.eat("]") {
            let at_dash = |rest: &str| rest.starts_with('-') && !rest.starts_with("-]");
            if !is_first && at_dash(self.rest) {
                return Err(bad_range());
            }
            is_first = false;
            class.union(&match self.member()? {
                Item::Char(first) if at_dash(self.rest) && self.eat("-") => match self.member()? {
                    Item::Char(last) if first <= last => class::range(first, last, self.flags.ignore_case),
                    _ => return Err(bad_range()),
                },
                Item::Char(char) => class::range(char, char, self.flags.ignore_case),
                Item::Class(members) => members,
                Item::Other(_) => return Err(bad_escape()),
            });
        }
        Ok(class)
    }

    fn member(&mut self) -> Result<Item> {
        let unbalanced = || invalid("brackets [] not balanced");
        for (open, close) in [("[:", ":]"), ("[.", ".]"), ("[=", "=]")] {
            if self.eat(open) {
                let (name, rest) = self.rest.split_once(close).ok_or_else(unbalanced)?;
                self.rest = rest;
                return match open {
                    "[:" => class::named(name, self.flags.ignore_case)
                        .map(Item::Class)
                        .ok_or_else(|| invalid("invalid character class")),
                    _ => name.parse().map(Item::Char).map_err(|_| invalid("invalid collating element")),
                };
            }
        }
        match self.next().ok_or_else(unbalanced)? {
            '\\' if self.flags.syntax == Syntax::Advanced => self.escape(),
            char => Ok(Item::Char(char)),
        }
    }
}

fn bad_escape() -> SqlError {
    invalid("invalid escape \\ sequence")
}

fn unbalanced_parentheses() -> SqlError {
    invalid("parentheses () not balanced")
}
