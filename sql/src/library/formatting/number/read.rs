//! Reads a number out of text, by a template. Each pattern takes about one character, whether it fits or not.

use super::digits::power_of_ten;
use super::roman;
use super::template::Pattern::*;
use super::template::{Node, Template};
use crate::library::formatting::take_if;
use crate::numeric::Numeric;
use crate::{Result, SqlError, error};

/// The digits that PostgreSQL gives a negative power of ten, which it multiplies by for `V`.
const SHIFT_DIGITS: i32 = 16;

struct Reader<'a> {
    template: &'a Template,
    rest: &'a str,
    negative: Option<bool>,
    /// With the point, once it is read.
    digits: String,
    /// How many digits have come after the point, if there is one.
    fraction_digits: Option<usize>,
}

pub(super) fn read(text: &str, template: &Template) -> Result<Numeric> {
    if template.has(Exponent) {
        return Err(SqlError::unsupported("\"EEEE\" for input"));
    }
    let mut reader = Reader { template, rest: text, negative: None, digits: String::new(), fraction_digits: None };
    for node in &template.nodes {
        if !reader.rest.is_empty() {
            reader.take(node)?;
        }
    }
    let (places, shift) = (reader.fraction_digits.unwrap_or(0) as i32, template.shift as i32);
    let number = Numeric::parse(if reader.digits.is_empty() { " " } else { &reader.digits })?;
    let whole_places = if template.has(Roman) { roman::WIDTH } else { template.whole_places };
    let mut number = number.constrain(whole_places as i32 + places, places)?;
    if template.has(Shift) {
        number = (&number * &power_of_ten((-shift).into())?).round(SHIFT_DIGITS + shift);
    }
    Ok(if reader.negative == Some(true) { -&number } else { number })
}

impl Reader<'_> {
    fn take(&mut self, node: &Node) -> Result<()> {
        match *node {
            Node::Literal(ref text) => text.chars().for_each(|_| _ = take_if(&mut self.rest, |_| true)),
            Node::Pattern(pattern @ (Nine | Zero | Point), _) => self.place(pattern != Point),
            Node::Pattern(Group, _) if !self.template.has(FillMode) => _ = take_if(&mut self.rest, |c| c == ','),
            Node::Pattern(Minus | Sign, _) if self.take_sign('-') => {}
            Node::Pattern(Plus | Sign, _) if self.take_sign('+') => {}
            Node::Pattern(Currency | Minus | Plus | Sign, _) => self.skip_decoration(1),
            Node::Pattern(Ordinal, _) if self.negative != Some(true) && !self.template.has_any(&[Roman, Point]) => {
                self.skip_decoration(2);
            }
            Node::Pattern(Roman, _) => {
                let value = roman::take(&mut self.rest);
                self.digits +=
                    &value.ok_or_else(|| error!(INVALID_TEXT_REPRESENTATION, "invalid Roman numeral"))?.to_string();
            }
            Node::Pattern(..) => {}
        }
        Ok(())
    }

    fn take_sign(&mut self, sign: char) -> bool {
        let taken = take_if(&mut self.rest, |c| c == sign);
        if taken {
            self.negative = Some(sign != '+');
        }
        taken
    }

    fn take_either_sign(&mut self) -> bool {
        self.take_sign('-') || self.take_sign('+')
    }

    /// Passes over characters, as long as they cannot be part of the number.
    fn skip_decoration(&mut self, count: usize) {
        for _ in 0..count {
            take_if(&mut self.rest, |c| !"0123456789.,+-".contains(c));
        }
    }

    fn has_digits(&self) -> bool {
        self.digits.bytes().any(|byte| byte != b'.')
    }

    fn place(&mut self, is_digit: bool) {
        let template = self.template;
        take_if(&mut self.rest, |c| c == ' ');
        if is_digit && self.negative.is_none() && !self.has_digits() {
            _ = self.take_either_sign() || template.has(Brackets) && self.take_sign('<');
        }
        let Some(next) = self.rest.chars().next() else { return };
        let wanted = match (next, &mut self.fraction_digits) {
            ('0'..='9', Some(count)) if *count == template.fraction_places => {
                self.rest = &self.rest[1..];
                return;
            }
            ('0'..='9', count) => {
                *count = count.map(|count| count + 1);
                true
            }
            ('.', count @ None) if template.has(Point) => count.replace(0).is_none(),
            _ => false,
        };
        let seeks_sign = |reader: &Self| reader.negative.is_none() && reader.has_digits();
        if wanted {
            self.digits.push(next);
        } else if seeks_sign(self) && template.has_any(&[Minus, Plus, Sign]) && self.take_either_sign() {
            return;
        }
        self.rest = &self.rest[next.len_utf8()..];
        if wanted && seeks_sign(self) && template.has(AnchoredSign) {
            self.take_either_sign();
        }
    }
}
