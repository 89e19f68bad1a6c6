//! Chooses the format and the options that each file of a table is read with.

use std::sync::Arc;

use wimble_sql::{Result, error};

use super::layout::split_folder;
use crate::cache::FileKey;
use crate::formats::{self, FORMATS, Format};
use crate::options::{DEFAULT_FORMAT_OPTION, Options};
use crate::store::File;

/// How the files of the binary formats start. Hive, for one, writes them with no extension.
const MAGIC_WORDS: [(&[u8; 4], &str); 3] = [(b"PAR1", "parquet"), (b"Obj\x01", "avro"), (b"ARRO", "arrow")];

/// A file, and how to read it.
pub struct Candidate {
    pub file: File,
    pub format: &'static dyn Format,
    pub key: FileKey,
}

/// Files of no known format are left out with a notice, unless there are no others.
pub fn choose(table: &str, files: Vec<File>, options: &Options) -> Result<(Vec<Candidate>, Vec<String>)> {
    let Some(workspace) = files.first().map(|file| Arc::<str>::from(file.store.location())) else {
        return Ok((Vec::new(), Vec::new()));
    };
    let [named, default] = ["type", DEFAULT_FORMAT_OPTION].map(|option| options.get(option).map(by_name).transpose());
    let (named, default) = (named?, default?);
    let by_extension = |file: &File| formats::by_extension(split_folder(&file.path).1);
    let format = |file| named.or_else(|| by_extension(file)).or_else(|| by_content(file)).or(default);
    let mut formats: Vec<_> = files.iter().map(format).collect();
    // Beside other files, one of these is more likely a note about them.
    if formats.iter().all(Option::is_none) {
        let is_text = |file: &File| formats::split_extension(&file.path).1.eq_ignore_ascii_case("txt");
        formats = files.iter().map(|file| formats::by_name("text").filter(|_| is_text(file))).collect();
    }

    let mut format_options = vec![None; FORMATS.len()];
    let (mut candidates, mut skipped) = (Vec::new(), Vec::new());
    for (file, at) in files.into_iter().zip(formats) {
        let Some(at) = at else {
            skipped.push(file.path);
            continue;
        };
        let format = FORMATS[at].2;
        let options = match &mut format_options[at] {
            Some(options) => options,
            unset => unset.insert(Arc::new(options.restricted_to(format.options())?)),
        };
        let key =
            FileKey { workspace: workspace.clone(), path: file.path.clone(), format: at, options: options.clone() };
        candidates.push(Candidate { file, format, key });
    }
    let notice = match skipped.as_slice() {
        [] => None,
        [first, ..] if candidates.is_empty() => {
            return Err(error!(WRONG_OBJECT_TYPE, "cannot tell the format of file \"{first}\" from its name")
                .hint(format!("Name it, as in table(\"{table}\"(type => 'text')). {}", known_formats())));
        }
        [only] => Some(format!("skipped file \"{only}\", whose format is not known")),
        [first, rest @ ..] => {
            Some(format!("skipped file \"{first}\" and {} more whose format is not known", rest.len()))
        }
    };
    Ok((candidates, Vec::from_iter(notice)))
}

fn by_name(name: &str) -> Result<usize> {
    let unknown = || error!(INVALID_PARAMETER_VALUE, "format \"{name}\" not recognized").hint(known_formats());
    formats::by_name(name).ok_or_else(unknown)
}

fn by_content(file: &File) -> Option<usize> {
    let start = file.read(0..4).ok()?;
    if formats::split_extension(&file.path).1.eq_ignore_ascii_case("zip") {
        return formats::by_extension(&formats::zip_member(file)?);
    }
    MAGIC_WORDS.iter().find(|(word, _)| **word == *start).and_then(|(_, name)| formats::by_name(name))
}

fn known_formats() -> String {
    format!("The formats are {}.", Vec::from_iter(FORMATS.iter().map(|(name, ..)| *name)).join(", "))
}
