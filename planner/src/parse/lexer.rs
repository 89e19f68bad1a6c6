//! Cuts text into sqlparser's tokens by the rules of PostgreSQL's chapter on lexical structure.
//!
//! sqlparser's own tokenizer reads `k>=-1` as one operator, `0x1F` as bytes and `0o17` as a number and its alias.
//!
//! Every string is an `EscapedStringLiteral`, since sqlparser takes the other kinds for names too. Every operator but
//! `*` and `-` is a `CustomBinaryOperator`. A span is on line 1, and its columns count characters from 1.

use datafusion_sql::sqlparser::keywords::Keyword;
use datafusion_sql::sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};
use wimble_sql::{Result, SqlError, bail, error};

use super::{NESTING_MAX, keywords};

const OPERATOR_CHARACTERS: &str = "+-*/<>=~!@#%^&|?";

/// The last token is `EOF`.
pub(super) fn tokens(text: &str) -> Result<Vec<TokenWithSpan>> {
    let mut lexer = Lexer { rest: text, token_start: text };
    let mut tokens = Vec::new();
    let (mut position, mut counted, mut depth) = (1, text, 0usize);
    let mut locate = |rest: &str| {
        let (passed, remaining) = counted.split_at(counted.len() - rest.len());
        position += passed.chars().count();
        counted = remaining;
        position
    };
    loop {
        let token = lexer.token();
        let start = locate(lexer.token_start);
        let token = token.map_err(|error| error.at(start))?;
        match token {
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > NESTING_MAX {
            return Err(error!(STATEMENT_TOO_COMPLEX, "brackets are nested more than {NESTING_MAX} deep").at(start));
        }
        let is_last = token == Token::EOF;
        let [start, end] = [start, locate(lexer.rest)].map(|column| Location::new(1, column as u64));
        tokens.push(TokenWithSpan::new(token, Span::new(start, end)));
        if is_last {
            return Ok(tokens);
        }
    }
}

/// Each token with its bytes. If one cannot be read, the rest of the text comes last, with no token.
pub(super) fn pieces(text: &str) -> impl Iterator<Item = (Option<Token>, std::ops::Range<usize>)> {
    let mut lexer = Lexer { rest: text, token_start: text };
    std::iter::from_fn(move || {
        let token = lexer.token().inspect_err(|_| lexer.rest = "").ok();
        (token != Some(Token::EOF))
            .then(|| (token, text.len() - lexer.token_start.len()..text.len() - lexer.rest.len()))
    })
}

struct Lexer<'a> {
    rest: &'a str,
    token_start: &'a str,
}

impl<'a> Lexer<'a> {
    fn token(&mut self) -> Result<Token> {
        self.skip_space()?;
        self.token_start = self.rest;
        let punctuation = [
            ("::", Token::DoubleColon),
            (":=", Token::RArrow),
            (":", Token::Colon),
            (",", Token::Comma),
            (";", Token::SemiColon),
            ("(", Token::LParen),
            (")", Token::RParen),
            ("[", Token::LBracket),
            ("]", Token::RBracket),
        ];
        if let Some((_, token)) = punctuation.into_iter().find(|(text, _)| self.eat(text)) {
            return Ok(token);
        }
        Ok(match self.rest.as_bytes() {
            [] => Token::EOF,
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.number()?,
            [b'.', ..] => self.skip(1, Token::Period),
            [b'\'', ..] => Token::EscapedStringLiteral(self.string(0, false)?),
            [b'n' | b'N', b'\'', ..] => Token::EscapedStringLiteral(self.string(1, false)?),
            [b'e' | b'E', b'\'', ..] => Token::EscapedStringLiteral(self.string(1, true)?),
            [b'b' | b'B' | b'x' | b'X', b'\'', ..] => return Err(SqlError::unsupported("a bit string")),
            [b'u' | b'U', b'&', b'\'', ..] => {
                let text = self.string(2, false)?;
                Token::EscapedStringLiteral(self.unicode_escapes(&text)?)
            }
            [b'u' | b'U', b'&', b'"', ..] => {
                self.skip(2, ());
                let text = self.quoted_name('"')?;
                Token::make_word(&self.unicode_escapes(&text)?, Some('"'))
            }
            [quote @ (b'"' | b'`'), ..] => {
                let quote = char::from(*quote);
                Token::make_word(&self.quoted_name(quote)?, Some(quote))
            }
            [b'$', ..] => self.dollar()?,
            _ if self.rest.starts_with(starts_word) => word(self.take_while(continues_word)),
            _ if self.rest.starts_with(|c| OPERATOR_CHARACTERS.contains(c)) => self.operator(),
            [other, ..] => self.skip(1, Token::Char(char::from(*other))),
        })
    }

    fn skip<T>(&mut self, bytes: usize, result: T) -> T {
        self.rest = &self.rest[bytes..];
        result
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.starts_with(prefix) && self.skip(prefix.len(), true)
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let taken = &self.rest[..self.rest.find(|c| !test(c)).unwrap_or(self.rest.len())];
        self.skip(taken.len(), taken)
    }

    fn next_char(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.skip(next.len_utf8(), Some(next))
    }

    /// The token so far.
    fn taken(&self) -> &'a str {
        &self.token_start[..self.token_start.len() - self.rest.len()]
    }

    fn fail(&self, what: &str) -> SqlError {
        error!(SYNTAX_ERROR, "{what} at or near \"{}\"", self.taken())
    }

    fn skip_space_and_line_comments(&mut self) -> &'a str {
        let start = self.rest;
        loop {
            self.take_while(|c| c.is_ascii_whitespace() || c == '\x0b');
            if !self.eat("--") {
                return &start[..start.len() - self.rest.len()];
            }
            self.take_while(|c| c != '\n' && c != '\r');
        }
    }

    fn skip_space(&mut self) -> Result<()> {
        loop {
            self.skip_space_and_line_comments();
            self.token_start = self.rest;
            let mut depth = usize::from(self.eat("/*"));
            if depth == 0 {
                return Ok(());
            }
            while depth > 0 {
                if self.eat("/*") {
                    depth += 1;
                } else if self.eat("*/") {
                    depth -= 1;
                } else if self.next_char().is_none() {
                    return Err(self.fail("unterminated /* comment"));
                }
            }
        }
    }

    fn operator(&mut self) -> Token {
        // Longer than any operator that exists, so that a long run of signs is not scanned again for each.
        const RUN_BYTES_MAX: usize = 64;
        let bytes = self.rest.bytes().take(RUN_BYTES_MAX);
        let mut symbol = &self.rest[..bytes.take_while(|byte| OPERATOR_CHARACTERS.as_bytes().contains(byte)).count()];
        for comment in ["--", "/*"] {
            symbol = symbol.split_once(comment).map_or(symbol, |(before, _)| before);
        }
        // A sign may end an operator only if that holds a character that standard SQL has no use for.
        if !symbol.contains(|c| "~!@#%^&|?".contains(c)) {
            symbol = &symbol[..symbol.trim_end_matches(['+', '-']).len().max(1)];
        }
        let token = match symbol {
            "*" => Token::Mul,
            "-" => Token::Minus,
            "=>" => Token::RArrow,
            "!=" => Token::CustomBinaryOperator("<>".into()),
            _ => Token::CustomBinaryOperator(symbol.into()),
        };
        self.skip(symbol.len(), token)
    }

    /// Takes digits, with single underscores between them.
    fn digits(&mut self, radix: u32) {
        let is_digit = |c: char| c.is_digit(radix);
        while !self.take_while(is_digit).is_empty()
            && self.rest.strip_prefix('_').is_some_and(|rest| rest.starts_with(is_digit))
        {
            self.skip(1, ());
        }
    }

    /// Gives the number in decimal, without underscores.
    fn number(&mut self) -> Result<Token> {
        let radix = match self.rest.as_bytes() {
            [b'0', b'x' | b'X', ..] => 16,
            [b'0', b'o' | b'O', ..] => 8,
            [b'0', b'b' | b'B', ..] => 2,
            _ => 10,
        };
        if radix != 10 {
            self.skip(2, ());
            self.eat("_");
        }
        self.digits(radix);
        if radix == 10 {
            if !self.rest.starts_with("..") && self.eat(".") {
                self.digits(10);
            }
            if let Some(exponent) = self.rest.strip_prefix(['e', 'E'])
                && let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent)
                && exponent.starts_with(|c: char| c.is_ascii_digit())
            {
                self.rest = exponent;
                self.digits(10);
            }
        }
        if !self.take_while(continues_word).is_empty() {
            return Err(self.fail("trailing junk after numeric literal"));
        }
        let mut text = self.taken().replace('_', "");
        if radix != 10 {
            let value = u128::from_str_radix(&text[2..], radix).map_err(|_| self.fail("invalid integer"))?;
            text = value.to_string();
        }
        Ok(Token::Number(text, false))
    }

    fn dollar(&mut self) -> Result<Token> {
        self.skip(1, ());
        if !self.take_while(|c| c.is_ascii_digit()).is_empty() {
            if !self.take_while(starts_word).is_empty() {
                return Err(self.fail("trailing junk after parameter"));
            }
            return Ok(Token::Placeholder(self.taken().into()));
        }
        self.take_while(|c| c != '$' && continues_word(c));
        if !self.eat("$") {
            return Err(self.fail("syntax error"));
        }
        let Some((text, rest)) = self.rest.split_once(self.taken()) else {
            self.rest = "";
            return Err(self.fail("unterminated dollar-quoted string"));
        };
        self.rest = rest;
        Ok(Token::EscapedStringLiteral(text.into()))
    }

    fn quoted_name(&mut self, quote: char) -> Result<String> {
        let mut name = String::new();
        self.skip(1, ());
        loop {
            name += self.take_while(|c| c != quote);
            self.next_char().ok_or_else(|| self.fail("unterminated quoted identifier"))?;
            if !self.rest.starts_with(quote) {
                return if name.is_empty() { Err(self.fail("zero-length delimited identifier")) } else { Ok(name) };
            }
            name.push(self.skip(1, quote));
        }
    }

    /// A string goes on after its closing quote if a line break and another string follow.
    fn string(&mut self, prefix: usize, escapes: bool) -> Result<String> {
        let mut bytes = Vec::new();
        self.skip(prefix + 1, ());
        loop {
            bytes.extend(self.take_while(|c| c != '\'' && !(escapes && c == '\\')).bytes());
            match self.next_char() {
                None => return Err(self.fail("unterminated quoted string")),
                Some('\\') => self.escape(&mut bytes)?,
                Some(_) if self.eat("'") => bytes.push(b'\''),
                Some(_) => {
                    let end = self.rest;
                    if !(self.skip_space_and_line_comments().contains(['\n', '\r']) && self.eat("'")) {
                        self.rest = end;
                        break;
                    }
                }
            }
        }
        match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => Ok(text),
            _ => bail!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\""),
        }
    }

    fn escape(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let character = match self.rest.as_bytes() {
            [b'0'..=b'7', ..] => {
                out.push(self.code(8, 3).0 as u8);
                return Ok(());
            }
            [b'x', digit, ..] if digit.is_ascii_hexdigit() => {
                self.skip(1, ());
                out.push(self.code(16, 2).0 as u8);
                return Ok(());
            }
            [b'u' | b'U', ..] => self.code_point('\\', |lexer| if lexer.next_char() == Some('u') { 4 } else { 8 })?,
            _ => match self.next_char().ok_or_else(|| self.fail("unterminated quoted string"))? {
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0b',
                other => other,
            },
        };
        out.extend(character.encode_utf8(&mut [0; 4]).bytes());
        Ok(())
    }

    /// The value of up to `most` digits, and how many there were.
    fn code(&mut self, radix: u32, most: usize) -> (u32, usize) {
        let digits = self.rest.chars().take(most).map_while(|c| c.to_digit(radix));
        let (value, count) = digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
        self.skip(count, (value, count))
    }

    /// Reads one Unicode escape, or the two of a surrogate pair. `width` takes the prefix and counts the digits.
    fn code_point(&mut self, escape: char, width: impl Fn(&mut Self) -> usize) -> Result<char> {
        let unit = |lexer: &mut Self| {
            let width = width(lexer);
            let (value, count) = lexer.code(16, width);
            if count == width { Ok(value) } else { Err(error!(SYNTAX_ERROR, "invalid Unicode escape")) }
        };
        let first = unit(self)?;
        let character = if (0xD800..0xDC00).contains(&first) && self.next_char() == Some(escape) {
            char::decode_utf16([first as u16, unit(self)? as u16]).next().and_then(|pair| pair.ok())
        } else {
            char::from_u32(first).filter(|c| *c != '\0')
        };
        character.ok_or_else(|| error!(SYNTAX_ERROR, "invalid Unicode escape value"))
    }

    /// Decodes the text of a `U&` string or name, after taking its `UESCAPE` clause if it has one.
    fn unicode_escapes(&mut self, text: &str) -> Result<String> {
        let end = self.rest;
        self.skip_space_and_line_comments();
        let escape = if self.take_while(continues_word).eq_ignore_ascii_case("uescape") {
            self.skip_space_and_line_comments();
            let given = if self.rest.starts_with('\'') { self.string(0, false)? } else { String::new() };
            let is_allowed = |c: &char| !c.is_ascii_hexdigit() && !c.is_whitespace() && !"+'\"".contains(*c);
            given.parse().ok().filter(is_allowed).ok_or_else(|| self.fail("invalid Unicode escape character"))?
        } else {
            self.rest = end;
            '\\'
        };
        let mut inner = Lexer { rest: text, token_start: text };
        let mut decoded = String::new();
        while let Some(next) = inner.next_char() {
            let is_literal = next != escape || inner.eat(escape.encode_utf8(&mut [0; 4]));
            let width = |lexer: &mut Lexer| if lexer.eat("+") { 6 } else { 4 };
            decoded.push(if is_literal { next } else { inner.code_point(escape, width)? });
        }
        Ok(decoded)
    }
}

fn starts_word(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_' || !c.is_ascii()
}

fn continues_word(c: char) -> bool {
    starts_word(c) || c.is_ascii_digit() || c == '$'
}

pub(super) fn word(text: &str) -> Token {
    let mut token = Token::make_word(text, None);
    if let Token::Word(word) = &mut token
        && keywords::is_foreign(text)
    {
        word.keyword = Keyword::NoKeyword;
    }
    token
}

/// The text of a word without quotes.
pub(super) fn bare_word(token: &Token) -> Option<&str> {
    match token {
        Token::Word(word) if word.quote_style.is_none() => Some(&word.value),
        _ => None,
    }
}

pub(super) fn is_word(token: &Token, words: &[&str]) -> bool {
    bare_word(token).is_some_and(|word| keywords::is_among(word, words))
}

pub(super) fn symbol(token: &Token) -> Option<&str> {
    match token {
        Token::Mul => Some("*"),
        Token::Minus => Some("-"),
        Token::CustomBinaryOperator(symbol) => Some(symbol),
        _ => None,
    }
}

/// PostgreSQL's error for a token that the grammar has no place for.
pub(super) fn syntax_error(text: &str, span: Span) -> SqlError {
    let [start, end] = [span.start, span.end].map(|location| location.column as usize);
    if start == end {
        return error!(SYNTAX_ERROR, "syntax error at end of input").at(text.chars().count() + 1);
    }
    let token: String = text.chars().skip(start - 1).take(end - start).collect();
    error!(SYNTAX_ERROR, "syntax error at or near \"{token}\"").at(start)
}
