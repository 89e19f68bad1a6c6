//! Completes commands, keywords, functions, schemas, tables, and the columns of the tables that a statement names.

use std::collections::BTreeSet;
use std::sync::Arc;

use reedline::{Completer, CompletionResult, Span, Suggestion};
use wimble_sql::function::Function;
use wimble_sql::{keywords, quote_ident};

use super::Side;
use super::commands::COMMANDS;
use super::script::{Token, tokens};

/// The words of common statements that PostgreSQL does not reserve.
const UNRESERVED: &str = "aggregate alter begin by cascade comment commit copy describe drop execute explain filter \
    function if insert language over partition prepare recursive replace reset returns rollback rows savepoint schema \
    set show temporary truncate use view";

fn all_keywords() -> impl Iterator<Item = &'static str> {
    keywords().chain(UNRESERVED.split(' '))
}

pub fn is_keyword(word: &str) -> bool {
    all_keywords().any(|keyword| keyword.eq_ignore_ascii_case(word))
}

pub struct Names(pub Arc<dyn Side>);

impl Completer for Names {
    fn complete(&mut self, entry: &str, cursor: usize) -> CompletionResult {
        let (typed, candidates) = match tokens(&entry[..cursor]).last().map(|(token, range)| (token, &entry[range])) {
            Some((Token::Command, line)) if let Some((_, table)) = line.split_once(' ') => {
                self.candidates(table, entry, true)
            }
            Some((Token::Command, line)) => (line, COMMANDS.iter().map(|command| command.names[0].into()).collect()),
            Some((Token::String | Token::Comment, _)) => ("", Vec::new()),
            _ => self.candidates(&entry[..cursor], entry, false),
        };
        let (span, wanted) = (Span::new(cursor - typed.len(), cursor), typed.trim_matches('"').to_lowercase());
        let mut seen = BTreeSet::new();
        // A file's name could act on the terminal.
        let fits = |name: &String| {
            let bare = name.trim_matches('"').to_lowercase();
            bare.starts_with(&wanted) && !bare.contains(char::is_control) && seen.insert(bare)
        };
        let suggest = |value| Suggestion { value, span, ..Suggestion::default() };
        CompletionResult::fresh(candidates.into_iter().filter(fits).map(suggest).collect::<Vec<_>>())
    }
}

impl Names {
    /// The name that `before` ends within, and all that could stand there, the likeliest first.
    fn candidates<'a>(&self, before: &'a str, entry: &str, is_table: bool) -> (&'a str, Vec<String>) {
        let is_name = |token| matches!(token, Token::Word | Token::QuotedName);
        let mut earlier: Vec<_> = tokens(before).map(|(token, range)| (token, &before[range])).collect();
        let typed = earlier.pop_if(|(token, _)| is_name(*token)).map_or("", |(_, text)| text);
        let mut qualifier = String::new();
        while let [.., (token, name), (_, ".")] = earlier[..]
            && is_name(token)
        {
            qualifier.insert_str(0, &format!("{}.", plain(name)));
            earlier.truncate(earlier.len() - 2);
        }
        let previous = earlier.iter().rfind(|(token, _)| *token != Token::Space).map(|(_, text)| text.to_lowercase());
        let is_table = is_table || matches!(previous.as_deref(), Some("from" | "join" | "into" | "table" | "describe"));

        let mut names = Vec::new();
        if is_table || previous.is_some() {
            let tables = self.0.rows(
                "SELECT c.oid, nspname, relname FROM pg_catalog.pg_class c
                 JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace ORDER BY 2, 3",
            );
            names = if is_table { tables_under(&qualifier, &tables) } else { self.columns(entry, &tables) };
        }
        if !is_table && qualifier.is_empty() && !typed.is_empty() {
            let is_lower = typed.starts_with(char::is_lowercase);
            names.extend(all_keywords().map(|word| if is_lower { word.into() } else { word.to_uppercase() }));
            if previous.is_some() {
                names.extend(
                    self.0.rows("SELECT proname FROM pg_catalog.pg_proc WHERE prolang <> 12").into_iter().flatten(),
                );
                names.extend(BTreeSet::from_iter(Function::documented().map(|(_, function)| function.name.to_owned())));
            }
        }
        (typed, names)
    }

    /// Those of the tables that the entry names anywhere.
    fn columns(&self, entry: &str, tables: &[Vec<String>]) -> Vec<String> {
        let words: BTreeSet<_> = tokens(entry).map(|(_, range)| plain(&entry[range])).collect();
        let is_named = |table: &&Vec<String>| {
            words.contains(&table[2].to_lowercase())
                && (!is_system(&table[1]) || table[1] == "pg_catalog" || words.contains(&table[1]))
        };
        let oids: Vec<_> = tables.iter().filter(is_named).map(|table| &*table[0]).collect();
        if oids.is_empty() {
            return Vec::new();
        }
        let sql = format!(
            "SELECT attname FROM pg_catalog.pg_attribute WHERE attrelid IN ({}) AND attnum > 0",
            oids.join(", ")
        );
        self.0.rows(&sql).iter().flatten().map(|name| quote_ident(name)).collect()
    }
}

fn plain(name: &str) -> String {
    name.trim_matches(['"', '`']).to_lowercase()
}

fn is_system(schema: &str) -> bool {
    matches!(schema, "pg_catalog" | "information_schema" | "sys")
}

/// The tables of a schema, and the next part of each schema's name that starts so.
fn tables_under(qualifier: &str, tables: &[Vec<String>]) -> Vec<String> {
    let is_in = |schema: &str| qualifier.strip_suffix('.').map_or(!is_system(schema), |wanted| schema == wanted);
    let own = tables.iter().filter(|table| is_in(&table[1])).map(|table| quote_ident(&table[2]));
    let schemas = tables.iter().filter_map(|table| table[1].strip_prefix(qualifier)?.split('.').next());
    own.chain(schemas.map(quote_ident)).collect()
}
