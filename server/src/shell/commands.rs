//! The commands that the shell answers itself, by psql's names and by those of Drill's shell.

use std::fs::File;
use std::io::{self, BufReader};

use clap::ValueEnum;
use wimble_sql::io::parse_bool;
use wimble_sql::{Result, bail, error};

use super::{Data, Outcome, Shell};
use crate::output::Format;

const SCRIPT_DEPTH_MAX: usize = 32;

pub struct Command {
    pub names: &'static [&'static str],
    arguments: &'static str,
    help: &'static str,
    run: fn(&mut Shell, &str) -> Result<Outcome>,
}

const fn command(
    names: &'static [&'static str],
    arguments: &'static str,
    help: &'static str,
    run: fn(&mut Shell, &str) -> Result<Outcome>,
) -> Command {
    Command { names, arguments, help, run }
}

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    command(&["\\q", "\\quit", "!quit", "!q", "!exit"], "", "Leave", |_, _| Ok(Outcome::Quit)),
    command(&["\\?", "!help"], "", "Show this list", |shell, _| shell.print(&help())),
    command(&["\\d", "\\d+", "!describe", "!columns"], "[TABLE]", "List a table's columns, or all tables and views", Shell::describe),
    command(&["\\dt", "\\dt+", "!tables"], "[PATTERN]", "List tables", |shell, pattern| shell.relations("'r'", pattern)),
    command(&["\\dv", "\\dv+"], "[PATTERN]", "List views", |shell, pattern| shell.relations("'v'", pattern)),
    command(&["\\dn", "\\dn+", "!schemas"], "[PATTERN]", "List schemas", Shell::schemas),
    command(&["\\df", "\\df+"], "[PATTERN]", "List created functions, or all that match", Shell::functions),
    command(&["\\x"], "[on|off|auto]", "Print a line for each value", Shell::expand),
    command(&["\\format", "!outputformat"], "table|csv|json", "Choose how rows are printed", Shell::set_format),
    command(&["\\pset"], "format NAME", "The same", |shell, setting| match setting.split_once(' ') {
        Some(("format", name)) => shell.set_format(if name.trim() == "aligned" { "table" } else { name.trim() }),
        _ => bail!(FEATURE_NOT_SUPPORTED, "\\pset can only set the format"),
    }),
    command(&["\\timing"], "[on|off]", "Show how long each statement takes", |shell, value| {
        shell.shows_timing = switch(value, shell.shows_timing)?;
        say(&format!("Timing is {}.", if shell.shows_timing { "on" } else { "off" }))
    }),
    command(&["\\o"], "[FILE]", "Write results to a file, or to the screen again", |shell, path| {
        let created = (!path.is_empty()).then(|| File::create(unquoted(path))).transpose();
        shell.printer.file = created.map_err(|error| error!(IO_ERROR, "could not create {path}: {error}"))?;
        Ok(Outcome::Done)
    }),
    command(&["\\i", "!run"], "FILE", "Run a script", Shell::include),
    command(&["\\echo"], "TEXT", "Print text", |shell, text| shell.print(unquoted(text))),
    command(&["\\conninfo"], "", "Say where statements run", |shell, _| shell.print(&shell.connection.describe())),
];

fn help() -> String {
    let line = |Command { names, arguments, help, .. }: &Command| {
        let drills = names.iter().find(|name| name.starts_with('!')).map(|name| format!(" ({name})"));
        format!("  {:<24}{help}{}\n", format!("{} {arguments}", names[0]), drills.unwrap_or_default())
    };
    COMMANDS.iter().map(line).collect::<String>()
        + "A statement ends with a semicolon, or with \\gx for a line for each value.\n\
           Tab completes, Ctrl-R searches the history, and Ctrl-C cancels."
}

fn say(message: &str) -> Result<Outcome> {
    if io::IsTerminal::is_terminal(&io::stdin()) {
        eprintln!("{message}");
    }
    Ok(Outcome::Done)
}

fn switch(value: &str, current: bool) -> Result<bool> {
    let parsed = if value.is_empty() { Some(!current) } else { parse_bool(value) };
    parsed.ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "\"{value}\" is neither on nor off"))
}

fn unquoted(text: &str) -> &str {
    text.strip_prefix('\'').and_then(|text| text.strip_suffix('\'')).unwrap_or(text)
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A test of a name in the schema `n`. In a pattern, `*` is any text and `?` any character.
fn matches(column: &str, pattern: &str) -> String {
    let like = pattern.replace('"', "").replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
    let like = literal(&like.replace('*', "%").replace('?', "_"));
    match pattern {
        "" => "n.nspname NOT IN ('pg_catalog', 'information_schema', 'sys')".into(),
        _ if pattern.contains('.') => format!("({column} ILIKE {like} OR n.nspname || '.' || {column} ILIKE {like})"),
        _ => format!("{column} ILIKE {like}"),
    }
}

impl Shell {
    pub(super) fn command(&mut self, line: &str) -> Result<Outcome> {
        let line = line.trim_end().trim_end_matches(';');
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let unknown = || error!(SYNTAX_ERROR, "invalid command {name}").hint("Try \\? for help.");
        (COMMANDS.iter().find(|command| command.names.contains(&name)).ok_or_else(unknown)?.run)(self, argument.trim())
    }

    fn print(&mut self, text: &str) -> Result<Outcome> {
        self.printer.print_line(text).map(|()| Outcome::Done)
    }

    fn list(&mut self, sql: &str) -> Result<Outcome> {
        let mut data = Data { input: &mut io::empty(), lines: 0, has_ended: true, asks: false };
        Ok(self.run_statement(sql, None, &mut data))
    }

    fn describe(&mut self, table: &str) -> Result<Outcome> {
        match table {
            "" => self.relations("'r', 'v'", ""),
            // The catalog does not list paths.
            _ if table.contains(['/', '`']) || table.starts_with('"') && table.contains(['*', '.']) => {
                self.list(&format!("DESCRIBE {table}"))
            }
            _ if table.contains(['*', '?']) => self.relations("'r', 'v'", table),
            _ => self.list(&format!(
                r#"SELECT attname AS "Column", format_type(atttypid, atttypmod) AS "Type",
                          CASE WHEN attnotnull THEN 'not null' END AS "Nullable"
                   FROM pg_catalog.pg_attribute WHERE attrelid = {}::regclass AND attnum > 0 ORDER BY attnum"#,
                literal(table)
            )),
        }
    }

    fn relations(&mut self, kinds: &str, pattern: &str) -> Result<Outcome> {
        self.list(&format!(
            r#"SELECT n.nspname AS "Schema", c.relname AS "Name", CASE c.relkind WHEN 'v' THEN 'view' ELSE 'table' END AS "Type"
               FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
               WHERE c.relkind IN ({kinds}) AND {} AND ({} OR pg_table_is_visible(c.oid)) ORDER BY 1, 2"#,
            matches("c.relname", pattern),
            !pattern.is_empty()
        ))
    }

    fn schemas(&mut self, pattern: &str) -> Result<Outcome> {
        let test = matches("n.nspname", pattern);
        self.list(&format!(r#"SELECT n.nspname AS "Name" FROM pg_catalog.pg_namespace n WHERE {test} ORDER BY 1"#))
    }

    fn functions(&mut self, pattern: &str) -> Result<Outcome> {
        self.list(&format!(
            r#"SELECT n.nspname AS "Schema", p.proname AS "Name", pg_get_function_arguments(p.oid) AS "Arguments",
                      pg_get_function_result(p.oid) AS "Result", l.lanname AS "Language"
               FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
               JOIN pg_catalog.pg_language l ON l.oid = p.prolang WHERE {} ORDER BY 1, 2, 3"#,
            matches("p.proname", pattern)
        ))
    }

    fn expand(&mut self, value: &str) -> Result<Outcome> {
        self.printer.expanded =
            (value != "auto").then(|| switch(value, self.printer.expanded == Some(true))).transpose()?;
        let state = self.printer.expanded.map_or("used automatically", |is_on| if is_on { "on" } else { "off" });
        say(&format!("Expanded display is {state}."))
    }

    fn set_format(&mut self, name: &str) -> Result<Outcome> {
        let unknown =
            |_| error!(INVALID_PARAMETER_VALUE, "there is no format \"{name}\"").hint("Use table, csv or json.");
        self.printer.format = Format::from_str(name, true).map_err(unknown)?;
        say(&format!("Output format is {name}."))
    }

    fn include(&mut self, path: &str) -> Result<Outcome> {
        if self.depth == SCRIPT_DEPTH_MAX {
            bail!(PROGRAM_LIMIT_EXCEEDED, "scripts are nested more than {SCRIPT_DEPTH_MAX} deep");
        }
        let file =
            File::open(unquoted(path)).map_err(|error| error!(UNDEFINED_FILE, "could not open \"{path}\": {error}"))?;
        self.depth += 1;
        let outcome = self.run_script(&mut BufReader::new(file), path);
        self.depth -= 1;
        Ok(outcome)
    }
}
