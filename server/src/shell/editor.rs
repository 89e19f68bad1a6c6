//! Reads what is typed: several lines at a time, with colours, history and completion.

use std::borrow::Cow;
use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, io};

use reedline::{
    Color, ColumnarMenu, EditCommand, Emacs, FileBackedHistory, Highlighter, History, HistoryItem, KeyCode,
    KeyModifiers, MenuBuilder, Prompt, PromptEditMode, PromptHistorySearch, PromptHistorySearchStatus, Reedline,
    ReedlineEvent, ReedlineMenu, Signal, StyledText, ValidationResult, Validator, default_emacs_keybindings,
};
use wimble_planner::parse::mask_secrets;

use super::Side;
use super::completion::{Names, is_keyword};
use super::script::{Piece, Splitter, Token, tokens};
use crate::session::Status;

const HISTORY_ENTRIES_MAX: usize = 5000;
const MENU: &str = "completions";

pub struct Editor {
    reedline: Reedline,
    /// Reedline would save every entry, so its own history only reads the file.
    saved: Option<FileBackedHistory>,
}

impl Editor {
    pub fn new(side: Arc<dyn Side>) -> Self {
        let mut keys = default_emacs_keybindings();
        let complete = ReedlineEvent::UntilFound(vec![ReedlineEvent::Menu(MENU.into()), ReedlineEvent::MenuNext]);
        keys.add_binding(KeyModifiers::NONE, KeyCode::Tab, complete);
        keys.add_binding(KeyModifiers::ALT, KeyCode::Enter, ReedlineEvent::Edit(vec![EditCommand::InsertNewline]));
        let mut reedline = Reedline::create()
            .with_edit_mode(Box::new(Emacs::new(keys)))
            .with_validator(Box::new(Sql))
            .with_highlighter(Box::new(Sql))
            .with_completer(Box::new(Names(side)))
            .with_menu(ReedlineMenu::EngineCompleter(Box::new(ColumnarMenu::default().with_name(MENU).with_marker(""))))
            .with_quick_completions(true)
            .with_partial_completions(true)
            .with_ansi_colors(env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()))
            .use_bracketed_paste(true);
        let path = history_file();
        if let Some(Ok(history)) =
            path.clone().map(|path| FileBackedHistory::with_file_read_only(HISTORY_ENTRIES_MAX, path))
        {
            reedline = reedline.with_history(Box::new(history));
        }
        Self { reedline, saved: path.and_then(|path| FileBackedHistory::with_file(HISTORY_ENTRIES_MAX, path).ok()) }
    }

    /// Gives `None` for Ctrl-D.
    pub fn read(&mut self, status: Status) -> io::Result<Option<String>> {
        loop {
            match self.reedline.read_line(&status)? {
                Signal::Success(entry) => {
                    self.save(&entry);
                    return Ok(Some(bare_command(&entry).map_or(entry, String::from)));
                }
                Signal::CtrlD => return Ok(None),
                _ => {}
            }
        }
    }

    fn save(&mut self, entry: &str) {
        let is_private = entry.starts_with(' ') || mask_secrets(entry) != entry;
        if let Some(saved) = self.saved.as_mut().filter(|_| !is_private) {
            _ = saved.save(HistoryItem::from_command_line(entry));
            _ = saved.sync();
        }
    }
}

/// It is made for its owner alone.
fn history_file() -> Option<PathBuf> {
    let folder = dirs::data_local_dir()?.join("wimble");
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    let path = folder.join("history");
    File::options().append(true).create(true).mode(0o600).open(&path).ok().map(|_| path)
}

/// What newcomers type.
fn bare_command(entry: &str) -> Option<&'static str> {
    match &*entry.trim().trim_end_matches(';').to_lowercase() {
        "quit" | "exit" => Some("\\q"),
        "help" => Some("\\?"),
        _ => None,
    }
}

struct Sql;

impl Validator for Sql {
    fn validate(&self, entry: &str) -> ValidationResult {
        let mut splitter = Splitter::default();
        splitter.push(&format!("{entry}\n"));
        let has_command =
            std::iter::from_fn(|| splitter.next_piece()).last().is_some_and(|last| matches!(last, Piece::Command(_)));
        let ends_in_command = has_command && tokens(entry).last().is_some_and(|(token, _)| token == Token::Command);
        match ends_in_command || !splitter.is_within_statement() || bare_command(entry).is_some() {
            true => ValidationResult::Complete,
            false => ValidationResult::Incomplete,
        }
    }
}

impl Highlighter for Sql {
    fn highlight(&self, entry: &str, _cursor: usize) -> StyledText {
        let mut styled = StyledText::new();
        for (token, range) in tokens(entry) {
            let style = match token {
                Token::Word if is_keyword(&entry[range.clone()]) => Color::Blue.bold(),
                Token::String => Color::Green.normal(),
                Token::Number => Color::Magenta.normal(),
                Token::QuotedName | Token::Command => Color::Cyan.normal(),
                Token::Comment => Color::Default.dimmed(),
                _ => Default::default(),
            };
            styled.push((style, entry[range].into()));
        }
        styled
    }
}

/// As in psql, `*` marks an open transaction and `!` a failed one.
impl Prompt for Status {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        "wimble".into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        match self {
            Status::Idle => "> ".into(),
            Status::Failed => "!> ".into(),
            _ => "*> ".into(),
        }
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        if *self == Status::Idle { "   ...> " } else { "    ...> " }.into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        let state = if matches!(search.status, PromptHistorySearchStatus::Failing) { "no match" } else { "search" };
        format!(" ({state}: {})> ", search.term).into()
    }
}
