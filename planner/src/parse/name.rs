//! Names as the user wrote them.

use std::fmt;

use super::ast::Ident;
use super::keywords;

/// PostgreSQL cuts a longer name short.
const NAME_BYTES_MAX: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Name {
    /// Without its quotes, and in the case that it was written in.
    pub text: String,
    pub quoting: Quoting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Quoting {
    Bare,
    Double,
    Backtick,
}

impl Name {
    /// The name as PostgreSQL reads it: in lower case unless it is quoted.
    pub fn folded(&self) -> String {
        if self.quoting == Quoting::Bare { self.text.to_ascii_lowercase() } else { self.text.clone() }
    }

    /// The name that an object gets, which is cut to PostgreSQL's length.
    pub fn identifier(&self) -> String {
        let mut name = self.folded();
        name.truncate(name.floor_char_boundary(NAME_BYTES_MAX));
        name
    }

    /// The place of the name that this one stands for. Failing PostgreSQL's rule, one that is not in double quotes
    /// matches in any case.
    pub fn find_among<'a>(&self, mut names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
        let wanted = self.identifier();
        let exact = names.clone().position(|name| name == wanted);
        exact
            .or_else(|| names.position(|name| self.quoting != Quoting::Double && name.eq_ignore_ascii_case(&self.text)))
    }

    /// Whether this is a keyword that PostgreSQL takes as a name only in quotes.
    pub(crate) fn is_reserved(&self) -> bool {
        self.quoting == Quoting::Bare && keywords::is_reserved(&self.text)
    }
}

impl From<&Ident> for Name {
    fn from(ident: &Ident) -> Self {
        let quoting = match ident.quote_style {
            None => Quoting::Bare,
            Some('`') => Quoting::Backtick,
            Some(_) => Quoting::Double,
        };
        Self { text: ident.value.clone(), quoting }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.folded())
    }
}
