//! A text file that has been surveyed, from whose splits any column can be read.

use wimble_sql::{Field, Result, SqlError};

use super::capture::Capture;
use super::scan::Scanner;
use super::source::Text;
use super::survey::{Survey, survey};
use super::{Reading, Rules, Syntax};
use crate::chunk::Chunk;
use crate::formats::{Column, FileReader, Opening, SkippedRow};
use crate::options::Hints;

pub struct TextReader<S> {
    scanner: Scanner<S>,
    survey: Survey,
}

impl<S: Syntax> TextReader<S> {
    /// Gives `None` if the records have too many distinct keys to be columns.
    pub fn open(opening: &Opening, text: Text, syntax: S) -> Result<Option<Self>> {
        let rules = Rules::new::<S>(opening.options)?;
        let scanner = Scanner { text, syntax, rules, budget: opening.budget.clone() };
        let is_of_this_syntax =
            |survey: &Survey| survey.known_columns == scanner.syntax.root(&Hints::default()).fields.len();
        let recalled = opening.recall(Survey::LAYOUT).filter(is_of_this_syntax);
        let is_new = recalled.is_none();
        let survey = recalled.map_or_else(|| survey(&scanner, opening), Ok)?;
        if is_new && !survey.is_partial && !survey.is_map {
            opening.remember(Survey::LAYOUT, &survey);
        }
        Ok((!survey.is_map).then_some(Self { scanner, survey }))
    }
}

impl<S: Syntax> FileReader for TextReader<S> {
    fn fields(&self) -> &[Field] {
        &self.survey.fields
    }

    fn split_rows(&self) -> &[usize] {
        &self.survey.rows
    }

    fn read(&self, split: usize, columns: &[&Column]) -> Result<Vec<Chunk>> {
        let hints = Hints::default();
        let mut chunks = vec![None; columns.len()];
        // A node holds one capture, so a path that is wanted as two types takes two scans.
        while chunks.iter().any(Option::is_none) {
            let mut root = self.scanner.syntax.root(&hints);
            let mut wanted = Vec::new();
            for (column, chunk) in columns.iter().zip(&mut chunks).filter(|(_, chunk)| chunk.is_none()) {
                let mut node = &mut root;
                for name in &column.path {
                    let position = node.field(name, &hints).ok_or_else(|| lost(column))?;
                    node = &mut node.fields[position];
                    // The places of the objects on the way show when a duplicate key replaces one of them.
                    node.capture.get_or_insert_with(|| Box::new(Capture::hinted(false)));
                }
                if node.capture.as_ref().is_none_or(|capture| !capture.is_fixed) {
                    node.capture = Some(Box::new(Capture::fixed(self.reading(column))));
                    wanted.push((column, chunk));
                }
            }
            let scanned = self.scanner.scan(self.survey.ranges[split].clone(), false, &mut root, &hints);
            let rows = scanned.map_err(|failure| failure.locate(&self.scanner.text))?.rows;
            for (column, chunk) in wanted {
                let built = root.descend(&column.path).and_then(|node| node.capture.take()?.finish(rows));
                *chunk = Some(built.filter(|_| rows == self.survey.rows[split]).ok_or_else(|| lost(column))?.1);
            }
        }
        Ok(chunks.into_iter().flatten().collect())
    }

    fn is_partial(&self) -> bool {
        self.survey.is_partial
    }

    fn notices(&self) -> Vec<String> {
        let skipped = self.survey.skipped.first().map(|first| {
            let (count, SkippedRow { line, problem, .. }) = (self.survey.skipped_count, first);
            format!(
                "skipped {count} bad {}, the first at line {line}: {problem}",
                if count == 1 { "row" } else { "rows" }
            )
        });
        let notices = self.survey.notices.iter().cloned().chain(skipped);
        notices.map(|notice| format!("file \"{}\": {notice}", self.scanner.text.file.path)).collect()
    }

    fn skipped_rows(&self) -> &[SkippedRow] {
        &self.survey.skipped
    }
}

impl<S> TextReader<S> {
    fn reading(&self, column: &Column) -> Reading {
        let position = self.survey.fields.iter().position(|field| field.name == column.path[0]);
        let conventions = position.map(|position| self.survey.conventions[position]).unwrap_or_default();
        Reading { ty: column.ty.clone(), conventions }
    }
}

fn lost(column: &Column) -> SqlError {
    SqlError::internal(format!("a second scan did not find the column {} as the first did", column.path.join(".")))
}
