//! Finds the files that a table's name stands for: a bare name, a path or a glob.

use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use wimble_sql::{Result, SqlError, error};

use crate::formats;
use crate::store::{File, Metadata, Store, Version, outside};

const GLOB_CHARACTERS: [char; 4] = ['*', '?', '[', '{'];

pub struct Listing {
    /// The folder below which sub-folders give `dir0`….
    pub root: String,
    /// In order of name at each level.
    pub files: Vec<File>,
}

/// The one file or folder that a name stands for, with its path.
pub fn locate(store: &dyn Store, name: &str, exact_only: bool) -> Result<Option<(String, Metadata)>> {
    let path = normalize(store, name)?;
    let mut found = store.metadata(&path)?.map(|metadata| (path, metadata));
    if !name.contains('/') && found.as_ref().is_none_or(|(_, metadata)| metadata.is_folder) {
        found = find_bare(store, name, exact_only)?.or(found);
    }
    match found {
        Some((path, metadata)) if metadata.is_folder && store.is_vacant(&path)? => Ok(None),
        found => Ok(found),
    }
}

/// The file or folder that holds all that a name can stand for.
pub fn extent(store: &dyn Store, name: &str, exact_only: bool) -> Result<Option<String>> {
    let path = normalize(store, name)?;
    let glob_root = || path.find(GLOB_CHARACTERS).map(|start| parent(&path[..start]).into());
    Ok(locate(store, name, exact_only)?.map(|(path, _)| path).or_else(glob_root))
}

pub fn find(store: &Arc<dyn Store>, name: &str, exact_only: bool) -> Result<Option<Listing>> {
    gather(store, name, locate(&**store, name, exact_only)?)
}

/// `found` is what [`locate`] gave for the name.
pub fn gather(store: &Arc<dyn Store>, name: &str, found: Option<(String, Metadata)>) -> Result<Option<Listing>> {
    let (path, lasting) = (normalize(&**store, name)?, store.lasting().unwrap_or_else(|| store.clone()));
    let mut walk = Walk { store, lasting, ancestors: Vec::new(), files: Vec::new() };
    let root = match found {
        Some((path, metadata)) => {
            walk.visit(&path, &metadata, None)?;
            if metadata.is_folder { path } else { parent(&path).to_string() }
        }
        None => {
            let Some(start) = path.find(GLOB_CHARACTERS) else { return Ok(None) };
            let root = parent(&path[..start]);
            if let Some(metadata) = store.metadata(root)?.filter(|metadata| metadata.is_folder) {
                walk.visit(root, &metadata, Some(&Glob::new(&path)?))?;
            }
            if walk.files.is_empty() {
                return Ok(None);
            }
            root.to_string()
        }
    };
    Ok(Some(Listing { root, files: walk.files }))
}

/// The name of the table that a file or folder at the top of a workspace is.
pub fn bare_name(name: &str, is_folder: bool) -> Option<&str> {
    if is_folder { Some(name) } else { formats::by_extension(name).map(|_| formats::split_extension(name).0) }
}

/// A name in another case counts only if there is none in the same.
fn find_bare(store: &dyn Store, wanted: &str, exact_only: bool) -> Result<Option<(String, Metadata)>> {
    let folded = wanted.to_lowercase();
    let matches = |name: &str| match name.is_ascii() {
        true => name.eq_ignore_ascii_case(&folded),
        false => name.to_lowercase() == folded,
    };
    let mut found = Vec::new();
    for name in store.list("")? {
        if (matches(&name) || matches(formats::split_extension(&name).0))
            && let Some(metadata) = store.metadata(&name)?
            && let Some(bare) = bare_name(&name, metadata.is_folder).filter(|bare| matches(bare))
        {
            found.push((bare == wanted, name, metadata));
        }
    }
    if exact_only || found.iter().any(|(exact, ..)| *exact) {
        found.retain(|(exact, ..)| *exact);
    }
    if found.len() > 1 {
        let quoted = |(_, name, metadata): &(_, String, Metadata)| {
            format!("\"{name}{}\"", if metadata.is_folder { "/" } else { "" })
        };
        let mut names: Vec<_> = found.iter().map(quoted).collect();
        names.sort();
        return Err(error!(AMBIGUOUS_ALIAS, "table name \"{wanted}\" is ambiguous")
            .detail(format!("It could be {}.", names.join(" or ")))
            .hint("Write the whole name in double quotes."));
    }
    Ok(found.pop().map(|(_, name, metadata)| (name, metadata)))
}

/// The path within the workspace, with no `.` or `..`. A leading `/` is the workspace's root, as in Drill,
/// unless the workspace's own location follows, as it does in `fqn`.
pub fn normalize(store: &dyn Store, path: &str) -> Result<String> {
    let within = path.strip_prefix(store.location()).filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let mut names = Vec::new();
    for name in within.unwrap_or(path).split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop().ok_or_else(|| outside(path))?),
            name => names.push(name),
        }
    }
    Ok(names.join("/"))
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_string() } else { format!("{folder}/{name}") }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// The markers and scratch files that tools put beside data.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

pub fn visible_names(store: &dyn Store, folder: &str) -> Result<Vec<String>> {
    let mut names = store.list(folder)?;
    names.retain(|name| !is_hidden(name));
    names.sort_unstable();
    Ok(names)
}

fn not_plain(table: &str) -> SqlError {
    error!(WRONG_OBJECT_TYPE, "cannot read the Delta or Iceberg table \"{table}\" as plain files")
        .detail("Its files may hold rows that were deleted or replaced.")
        .hint("Name the table's own folder.")
}

struct Glob {
    whole: GlobMatcher,
    /// What a folder must match at each depth to be worth a visit, as far down as the pattern says.
    levels: Vec<GlobMatcher>,
}

impl Glob {
    fn new(pattern: &str) -> Result<Self> {
        let compile =
            |pattern| GlobBuilder::new(pattern).literal_separator(true).build().map(|glob| glob.compile_matcher());
        let invalid = |error: globset::Error| error!(SYNTAX_ERROR, "invalid glob \"{pattern}\": {}", error.kind());
        // A level that is half of `{a/b,c}` does not compile, which ends the list too.
        let levels = pattern.split('/').take_while(|level| *level != "**").map_while(|level| compile(level).ok());
        Ok(Self { whole: compile(pattern).map_err(invalid)?, levels: levels.collect() })
    }
}

struct Walk<'a> {
    store: &'a Arc<dyn Store>,
    lasting: Arc<dyn Store>,
    /// The folders being visited. A link back to one of them is not followed.
    ancestors: Vec<Version>,
    files: Vec<File>,
}

impl Walk<'_> {
    /// Takes the files that match, and all those within a folder that matches.
    fn visit(&mut self, path: &str, metadata: &Metadata, glob: Option<&Glob>) -> Result<()> {
        if !metadata.is_folder {
            if glob.is_none() {
                self.files.push(File { store: self.lasting.clone(), path: path.into(), version: metadata.version });
            }
            return Ok(());
        }
        if self.ancestors.contains(&metadata.version) {
            return Ok(());
        }
        if self.ancestors.is_empty() {
            self.refuse_within_table(path)?;
        }
        self.ancestors.push(metadata.version);
        if glob.is_none() {
            self.store.expect_walk(path)?;
        }
        let level = glob.and_then(|glob| glob.levels.get(path.split_terminator('/').count()));
        let (mut entries, files_before) = (self.list(path, glob.is_none())?, self.files.len());
        let has_log = self.has_log(path, &entries)?;
        entries.retain(|(name, _)| !is_hidden(name));
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (name, known) in entries {
            let path = join(path, &name);
            if level.is_none_or(|level| level.is_match(&name))
                && let Some(metadata) = if known.is_some() { known } else { self.store.metadata(&path)? }
            {
                self.visit(&path, &metadata, glob.filter(|glob| !glob.whole.is_match(&path)))?;
            }
        }
        self.ancestors.pop();
        if has_log && self.files.len() > files_before && (glob.is_some() || !self.ancestors.is_empty()) {
            return Err(not_plain(path));
        }
        Ok(())
    }

    fn list(&self, folder: &str, wants_all: bool) -> Result<Vec<(String, Option<Metadata>)>> {
        if wants_all {
            return self.store.list_with_metadata(folder);
        }
        Ok(self.store.list(folder)?.into_iter().map(|name| (name, None)).collect())
    }

    /// Such a table keeps its files in `data`, or in folders like `year=2024`. Each look may take a request.
    fn refuse_within_table(&self, folder: &str) -> Result<()> {
        for (end, _) in folder.match_indices('/') {
            let (above, name) = (&folder[..end], folder[end + 1..].split('/').next().unwrap_or_default());
            let is_first_part = (name == "data" || name.contains('=')) && !above.contains('=');
            if is_first_part && self.has_log(above, &self.list(above, false)?)? {
                return Err(not_plain(above));
            }
        }
        Ok(())
    }

    /// Whether the folder, which holds these names, has a log that says which of its files count.
    fn has_log(&self, folder: &str, names: &[(String, Option<Metadata>)]) -> Result<bool> {
        let (has, metadata) = (|wanted: &str| names.iter().any(|(name, _)| name == wanted), join(folder, "metadata"));
        Ok(has("_delta_log")
            || has("metadata")
                && self.store.metadata(&metadata)?.is_some_and(|found| found.is_folder)
                && self.store.list(&metadata)?.iter().any(|name| name.ends_with(".metadata.json")))
    }
}
