//! One pass over the tokens that respells the clauses that sqlparser lacks, in the ways that [`form`] lists.

use std::ops::Range;

use datafusion_sql::sqlparser::keywords::Keyword;
use datafusion_sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use wimble_sql::{Result, bail};

use super::lexer::{self, is_word};
use super::{JOINS_MAX, NESTING_MAX, SET_OPERATIONS_MAX, form, keywords};

const SET_OPERATORS: &[&str] = &["union", "intersect", "except"];
const WINDOW_CLAUSES: &[&str] = &["partition", "order", "rows", "range", "groups"];

pub(super) fn respell(input: Vec<TokenWithSpan>, text: &str) -> Result<Vec<TokenWithSpan>> {
    check_chains(&input)?;
    let mut pass = Pass { input: &input, text, next: 0, output: Vec::with_capacity(input.len()), open: Vec::new() };
    while pass.next < input.len() {
        pass.step()?;
    }
    Ok(pass.output)
}

/// Limits the chains that sqlparser nests without counting them.
fn check_chains(tokens: &[TokenWithSpan]) -> Result<()> {
    for (words, limit, what) in [(SET_OPERATORS, SET_OPERATIONS_MAX, "set operations"), (&["join"], JOINS_MAX, "joins")]
    {
        if tokens.iter().filter(|token| is_word(&token.token, words)).count() > limit {
            bail!(STATEMENT_TOO_COMPLEX, "statement has more than {limit} {what}");
        }
    }
    let is_in_type =
        |token: &TokenWithSpan| matches!(token.token, Token::LBracket | Token::RBracket | Token::Number(..));
    if tokens.split(|token| !is_in_type(token)).any(|run| run.len() > 3 * NESTING_MAX) {
        bail!(STATEMENT_TOO_COMPLEX, "more than {NESTING_MAX} pairs of brackets follow one another");
    }
    Ok(())
}

struct Pass<'a> {
    input: &'a [TokenWithSpan],
    text: &'a str,
    next: usize,
    output: Vec<TokenWithSpan>,
    /// Where in the output each parenthesis that is still open is.
    open: Vec<usize>,
}

impl Pass<'_> {
    fn step(&mut self) -> Result<()> {
        if self.previous(1) == &Token::Period && self.peek(0) == &Token::Mul {
            self.replace(1, form::STAR);
        } else if self.previous(1) == &Token::Period {
            self.copy();
        } else if self.at(&["table"]) && self.starts_query() && self.is_table_name(1) {
            self.replace(1, "SELECT * FROM");
            self.skip_only();
        } else if self.at(&["from"]) || self.at(&["join"]) {
            self.copy();
            self.skip_only();
        } else if self.at(&["lateral", "rows", "from"]) || self.at(&["lateral", "json_table"]) {
            self.next += 1;
        } else if self.at(&["select"]) && self.ends_select(1) {
            self.replace(1, &format!("SELECT {}", form::NOTHING));
        } else if self.at(&["group", "by", "distinct"]) {
            self.replace(3, &format!("GROUP BY {} ,", form::DISTINCT));
        } else if self.at(&["group", "by", "all"]) {
            self.replace(3, "GROUP BY");
        } else if self.at(&["rows", "from"]) && self.peek(2) == &Token::LParen {
            self.replace(2, form::ROWS_FROM);
        } else if self.at(&["json_table"]) && self.peek(1) == &Token::LParen {
            self.copy();
            self.copy();
            self.emit(form::JSON_TABLE);
        } else if self.at(&["as"])
            && self.peek(1) == &Token::LParen
            && matches!((self.previous(1), self.peek(2), self.peek(3)), (Token::RParen, Token::Word(_), Token::Word(_)))
            && !self.at_query(2)
        {
            // A list of column definitions needs no alias before it.
            self.copy();
            self.emit(form::NOTHING);
        } else if self.at(&["as"]) && self.follows_using_list() {
            self.output.pop();
            self.replace(1, &format!(", {} .", form::USING_ALIAS));
            self.copy();
            self.emit(")");
        } else if self.at(&["fetch"]) && is_word(self.peek(1), &["first", "next"]) && !self.starts_statement() {
            self.fetch()?;
        } else if self.starts_window() {
            self.window_name();
        } else if !(self.exclusion() || self.cycle() || self.search()) {
            self.copy();
        }
        Ok(())
    }

    fn peek(&self, ahead: usize) -> &Token {
        self.input.get(self.next + ahead).map_or(&Token::EOF, |token| &token.token)
    }

    fn previous(&self, back: usize) -> &Token {
        self.output.len().checked_sub(back).map_or(&Token::EOF, |index| &self.output[index].token)
    }

    fn at(&self, words: &[&str]) -> bool {
        words.iter().enumerate().all(|(ahead, word)| is_word(self.peek(ahead), &[word]))
    }

    fn copy(&mut self) {
        let Some(token) = self.input.get(self.next) else { return };
        match token.token {
            Token::LParen => self.open.push(self.output.len()),
            Token::RParen => self.open.truncate(self.open.len().saturating_sub(1)),
            _ => {}
        }
        self.output.push(token.clone());
        self.next += 1;
    }

    /// Copies tokens as they are, counted from the next one.
    fn copy_range(&mut self, range: Range<usize>) {
        self.output.extend_from_slice(&self.input[self.next + range.start..self.next + range.end]);
    }

    /// Words and punctuation between spaces, as tokens with the position of the next one.
    fn spell(&self, spelling: &str) -> Vec<TokenWithSpan> {
        let span = self.input[self.next.min(self.input.len() - 1)].span;
        let token = |text| match text {
            "*" => Token::Mul,
            "," => Token::Comma,
            "." => Token::Period,
            "(" => Token::LParen,
            ")" => Token::RParen,
            "1" => Token::Number("1".into(), false),
            word => lexer::word(word),
        };
        spelling.split(' ').map(|text| TokenWithSpan::new(token(text), span)).collect()
    }

    fn emit(&mut self, spelling: &str) {
        self.output.extend(self.spell(spelling));
    }

    fn replace(&mut self, count: usize, spelling: &str) {
        self.emit(spelling);
        self.next += count;
    }

    fn starts_statement(&self) -> bool {
        matches!(self.previous(1), Token::EOF | Token::SemiColon)
    }

    fn starts_query(&self) -> bool {
        let previous = self.previous(1);
        self.starts_statement()
            || matches!(previous, Token::LParen | Token::RParen)
            || is_word(previous, SET_OPERATORS)
            || is_word(previous, &["all", "distinct", "explain", "verbose", "as"])
            || is_word(previous, &["for"]) && is_word(self.previous(2), &["cursor", "hold", "plan", "implementation"])
    }

    fn is_table_name(&self, ahead: usize) -> bool {
        let is_name = |word| !keywords::is_reserved(word) || word.eq_ignore_ascii_case("only");
        matches!(self.peek(ahead), Token::Word(_)) && lexer::bare_word(self.peek(ahead)).is_none_or(is_name)
    }

    fn at_query(&self, ahead: usize) -> bool {
        is_word(self.peek(ahead), &["select", "with", "values", "table"])
    }

    fn ends_select(&self, ahead: usize) -> bool {
        let token = self.peek(ahead);
        matches!(token, Token::EOF | Token::SemiColon | Token::RParen)
            || is_word(token, SET_OPERATORS)
            || is_word(token, &["where", "group", "having", "order", "limit", "offset", "fetch"])
    }

    /// No table has children, so `ONLY` changes nothing.
    fn skip_only(&mut self) {
        self.next += usize::from(self.at(&["only"]));
    }

    fn follows_using_list(&self) -> bool {
        let mut before = self.output.iter().rev().map(|token| &token.token);
        before.next() == Some(&Token::RParen)
            && before.find(|token| !matches!(token, Token::Word(_) | Token::Comma)) == Some(&Token::LParen)
            && before.next().is_some_and(|token| is_word(token, &["using"]))
    }

    /// sqlparser takes only a literal for the count of `FETCH FIRST`, so it becomes a `LIMIT`.
    fn fetch(&mut self) -> Result<()> {
        let (mut end, mut depth) = (2, 0usize);
        while depth > 0 || !is_word(self.peek(end), &["row", "rows"]) {
            match self.peek(end) {
                Token::LParen => depth += 1,
                Token::RParen if depth > 0 => depth -= 1,
                Token::RParen | Token::SemiColon | Token::EOF => return Err(self.unexpected(end)),
                _ => {}
            }
            end += 1;
        }
        let with_ties = is_word(self.peek(end + 1), &["with"]) && is_word(self.peek(end + 2), &["ties"]);
        if !with_ties && !is_word(self.peek(end + 1), &["only"]) {
            return Err(self.unexpected(end + 1));
        }
        self.emit(&if with_ties { format!("LIMIT {} (", form::WITH_TIES) } else { "LIMIT (".into() });
        self.copy_range(2..end);
        self.replace(end + 2 + usize::from(with_ties), if end == 2 { "1 )" } else { ")" });
        Ok(())
    }

    fn unexpected(&self, ahead: usize) -> wimble_sql::SqlError {
        lexer::syntax_error(self.text, self.input[self.next + ahead].span)
    }

    fn starts_window(&self) -> bool {
        let is_defined = is_word(self.previous(2), &["as"]) && is_word(self.peek(1), WINDOW_CLAUSES);
        self.previous(1) == &Token::LParen && (is_defined || is_word(self.previous(2), &["over"]))
    }

    /// sqlparser takes no keyword, however unreserved, for the name of the window that another is based on.
    fn window_name(&mut self) {
        let is_name = !is_word(self.peek(0), WINDOW_CLAUSES);
        self.copy();
        if let Some(TokenWithSpan { token: Token::Word(word), .. }) = self.output.last_mut()
            && is_name
            && !keywords::is_reserved(&word.value)
        {
            word.keyword = Keyword::NoKeyword;
        }
    }

    fn exclusion(&mut self) -> bool {
        let forms: [(&[&str], _); 4] = [
            (&["exclude", "current", "row"], Some(form::EXCLUDE_CURRENT_ROW)),
            (&["exclude", "group"], Some(form::EXCLUDE_GROUP)),
            (&["exclude", "ties"], Some(form::EXCLUDE_TIES)),
            (&["exclude", "no", "others"], None),
        ];
        let Some((words, marker)) = forms.into_iter().find(|(words, _)| self.at(words)) else { return false };
        let follows_frame = is_word(self.previous(1), &["row", "preceding", "following"]);
        let (Some(open), true) = (self.open.last(), follows_frame) else { return false };
        if let Some(marker) = marker
            && let Some(clause) =
                (open + 1..self.output.len()).find(|i| is_word(&self.output[*i].token, WINDOW_CLAUSES))
        {
            let (place, spelling) = match is_word(&self.output[clause].token, &["partition"]) {
                true => ((clause + 2).min(self.output.len()), format!("{marker} ,")),
                false => (clause, format!("PARTITION BY {marker}")),
            };
            self.output.splice(place..place, self.spell(&spelling));
        }
        self.next += words.len();
        true
    }

    /// Where `SET` is after the list of names that starts `ahead`, if a name follows it.
    fn names_until_set(&self, mut ahead: usize) -> Option<usize> {
        while matches!((self.peek(ahead), self.peek(ahead + 1)), (Token::Word(_), Token::Comma)) {
            ahead += 2;
        }
        let is_set = is_word(self.peek(ahead + 1), &["set"]) && matches!(self.peek(ahead + 2), Token::Word(_));
        (is_set && self.previous(1) == &Token::RParen).then_some(ahead + 1)
    }

    /// Starts the CTE that stands for a `SEARCH` or `CYCLE` clause, up to the name after `SET`.
    fn start_pseudo_cte(&mut self, name: &str, columns: Range<usize>) {
        let set = columns.end;
        self.emit(&format!(", {name} ("));
        self.copy_range(columns);
        self.emit(") AS ( VALUES (");
        self.copy_range(set + 1..set + 2);
    }

    fn search(&mut self) -> bool {
        let forms = [("depth", form::SEARCH_DEPTH), ("breadth", form::SEARCH_BREADTH)];
        let found = forms.into_iter().find(|(order, _)| self.at(&["search", order, "first", "by"]));
        let Some((name, set)) = found.and_then(|(_, name)| Some((name, self.names_until_set(4)?))) else {
            return false;
        };
        self.start_pseudo_cte(name, 4..set);
        self.replace(set + 2, ") )");
        true
    }

    fn cycle(&mut self) -> bool {
        // Each of the two values is a literal, perhaps after the name of its type.
        const MARK_TOKENS_MAX: usize = 16;
        let Some(set) = self.at(&["cycle"]).then(|| self.names_until_set(1)).flatten() else { return false };
        let find = |word| (set + 2..set + MARK_TOKENS_MAX).find(|ahead| is_word(self.peek(*ahead), &[word]));
        let Some(using) = find("using").filter(|using| matches!(self.peek(using + 1), Token::Word(_))) else {
            return false;
        };
        let default = find("default").filter(|default| *default < using && is_word(self.peek(set + 2), &["to"]));
        if default.is_none() && using != set + 2 {
            return false;
        }
        self.start_pseudo_cte(form::CYCLE, 1..set);
        let marks = default.into_iter().flat_map(|default| [set + 3..default, default + 1..using]);
        for range in std::iter::once(using + 1..using + 2).chain(marks) {
            self.emit(",");
            self.copy_range(range);
        }
        self.replace(using + 2, ") )");
        true
    }
}
