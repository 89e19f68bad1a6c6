//! Reads one record into the tree of what the file has held.

use std::ops::ControlFlow;

use super::decode;
use super::tokens::{TOO_DEEP, Tokens, starts_number};
use crate::formats::limit::DEPTH_MAX;
use crate::formats::text::Fault;
use crate::formats::text::seen::Seen;
use crate::formats::text::shape::{Lead, Node};
use crate::options::Hints;

pub struct Scan<'a> {
    pub tokens: Tokens<'a>,
    pub row: u32,
    pub hints: &'a Hints,
}

impl Scan<'_> {
    /// Reads a value, and notes its place if it is wanted.
    #[inline(always)]
    pub fn field(&self, at: usize, node: &mut Node, depth: usize) -> Result<usize, Fault> {
        // Of duplicate keys the last wins, as in `jsonb`.
        if node.capture.as_ref().is_some_and(|capture| capture.span_of(self.row).is_some()) {
            node.forget(self.row);
        }
        let end = self.value(at, node, depth)?;
        if let Some(capture) = &mut node.capture {
            capture.note(self.row, at..end);
        }
        Ok(end)
    }

    #[inline(always)]
    fn value(&self, at: usize, node: &mut Node, depth: usize) -> Result<usize, Fault> {
        let (end, seen) = match self.tokens.window.byte(at) {
            b'"' => (self.tokens.string(at)?, Seen::TEXT),
            byte if starts_number(byte) => self.tokens.number(at)?,
            b'{' => return self.object(at, node, depth),
            b'[' => return self.list(at, node, depth),
            _ => self.tokens.word(at)?,
        };
        node.seen |= seen;
        Ok(end)
    }

    fn list(&self, at: usize, node: &mut Node, depth: usize) -> Result<usize, Fault> {
        if depth == DEPTH_MAX {
            return TOO_DEEP.at(at);
        }
        node.seen |= Seen::LIST;
        let item = node.item.get_or_insert_default();
        self.tokens.items(at, |at| self.value(at, item, depth + 1))
    }

    pub fn object(&self, start: usize, node: &mut Node, depth: usize) -> Result<usize, Fault> {
        if depth == DEPTH_MAX {
            return TOO_DEEP.at(start);
        }
        node.seen |= Seen::OBJECT;
        let window = &self.tokens.window;
        let (mut at, mut previous, mut lead) = (start, None, &node.first);
        loop {
            let (position, value) = if lead.matches(window, at) && window.byte(at + lead.len) > b' ' {
                (lead.field, at + lead.len)
            } else {
                match self.unexpected_member(at, node, previous, depth)? {
                    ControlFlow::Continue(member) => member,
                    ControlFlow::Break(end) => return Ok(end),
                }
            };
            let field = &mut node.fields[position];
            at = self.field(value, field, depth + 1)?;
            if window.byte(at) == b'}' {
                return Ok(at + 1);
            }
            (previous, lead) = (Some(position), &field.next);
        }
    }

    /// Finds the next field and its value, and expects them in the same place next time. Or gives the object's end.
    #[inline(never)]
    fn unexpected_member(
        &self,
        at: usize,
        node: &mut Node,
        previous: Option<usize>,
        depth: usize,
    ) -> Result<ControlFlow<usize, (usize, usize)>, Fault> {
        let (tokens, window) = (&self.tokens, &self.tokens.window);
        let member = match tokens.member(at, previous.is_none())? {
            Ok(member) => member,
            Err(end) => return Ok(ControlFlow::Break(end)),
        };
        let mut unescaped = Vec::new();
        let Some(position) = node.field(decode::string(window, member.key, &mut unescaped), self.hints) else {
            return tokens.skip_members(at, previous.is_none(), depth).map(ControlFlow::Break);
        };
        let lead = previous.map_or(&mut node.first, |previous| &mut node.fields[previous].next);
        *lead = Lead::new(window, at, member.value - at, position);
        Ok(ControlFlow::Continue((position, member.value)))
    }
}
