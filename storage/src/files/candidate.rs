//! Chooses the format and the options that each file of a table is read with.

use std::sync::Arc;

use hashbrown::HashMap;
use wimble_sql::{Result, error};

use super::layout::split_folder;
use crate::cache::FileKey;
use crate::formats::{self, FORMATS, Format};
use crate::options::{DEFAULT_FORMAT_OPTION, NamedFormat, Options};
use crate::store::File;

/// How the files of the binary formats start. Hive, for one, writes them with no extension.
const MAGIC_WORDS: [(&[u8], &str); 3] = [(b"PAR1", "parquet"), (b"Obj\x01", "avro"), (b"ARRO", "arrow")];

/// A file, and how to read it.
pub struct Candidate {
    pub file: File,
    pub format: &'static dyn Format,
    pub key: FileKey,
}

/// Files of no known format are left out with a notice, unless there are no others.
pub fn choose(table: &str, files: Vec<File>, options: &Options) -> Result<(Vec<Candidate>, Vec<String>)> {
    let Some(workspace) = files.first().map(|file| file.store.cache_key()) else {
        return Ok((Vec::new(), Vec::new()));
    };
    let configured = options.formats.as_deref().unwrap_or_default();
    let find_configured = |is_meant: &dyn Fn(&NamedFormat) -> bool| {
        let place = configured.iter().position(is_meant)?;
        Some((formats::by_name(&configured[place].kind)?, Some(place)))
    };
    let plain = |at| (at, None);
    let named = options.get("type").map(by_name).transpose()?.map(plain);
    let default = options.get(DEFAULT_FORMAT_OPTION).map(|name| {
        find_configured(&|format| format.name.eq_ignore_ascii_case(name)).map_or_else(|| by_name(name).map(plain), Ok)
    });
    let default = default.transpose()?;
    let by_extension = |file: &File| {
        let extension = formats::split_extension(split_folder(&file.path).1).1;
        find_configured(&|format| format.extensions.iter().any(|known| known.eq_ignore_ascii_case(extension)))
            .or_else(|| formats::by_extension(split_folder(&file.path).1).map(plain))
    };
    let format = |file| match named.or_else(|| by_extension(file)) {
        None => Ok(by_content(file)?.map(plain).or(default)),
        known => Ok(known),
    };
    let mut formats = files.iter().map(format).collect::<Result<Vec<_>>>()?;
    // Beside other files, one of these is more likely a note about them.
    if formats.iter().all(Option::is_none) {
        let is_text = |file: &File| formats::split_extension(&file.path).1.eq_ignore_ascii_case("txt");
        formats = files.iter().map(|file| formats::by_name("text").filter(|_| is_text(file)).map(plain)).collect();
    }

    let mut format_options = HashMap::new();
    let (mut candidates, mut skipped) = (Vec::new(), Vec::new());
    for (file, at) in files.into_iter().zip(formats) {
        let Some((at, place)) = at else {
            skipped.push(file.path);
            continue;
        };
        let format = FORMATS[at].2;
        let options = match format_options.entry((at, place)).or_insert(None) {
            Some(options) => options,
            unset => {
                let options = place.map_or_else(|| options.clone(), |place: usize| options.with(&configured[place]));
                unset.insert(Arc::new(options.restricted_to(format.options())?))
            }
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

/// A store that fails must not pass for a file of no known format, which is skipped.
fn by_content(file: &File) -> Result<Option<usize>> {
    let start = match file.read(0..file.size().min(4)) {
        Err(_) if !file.store.is_remote() => return Ok(None),
        start => start?,
    };
    if formats::split_extension(&file.path).1.eq_ignore_ascii_case("zip") {
        return Ok(formats::zip_member(file).and_then(|member| formats::by_extension(&member)));
    }
    // Text may start with these three letters too. They also come just before an ORC file's last byte.
    if start.starts_with(b"ORC") && file.size() > 4 && file.read(file.size() - 4..file.size() - 1)? == b"ORC" {
        return Ok(formats::by_name("orc"));
    }
    Ok(MAGIC_WORDS.iter().find(|(word, _)| start.starts_with(word)).and_then(|(_, name)| formats::by_name(name)))
}

fn known_formats() -> String {
    format!("The formats are {}.", Vec::from_iter(FORMATS.iter().map(|(name, ..)| *name)).join(", "))
}
