//! `wimble backup` and `wimble restore`, which carry the data of `BACKUP` and `RESTORE` to and from a file.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use tempfile::NamedTempFile;
use wimble_sql::SqlError;
use wimble_storage::write::write_error;

use super::new_runtime;
use super::remote::Remote;
use crate::session::Input;

/// The file is for its owner alone, and takes the place of an older one only once it is whole.
pub fn back_up(url: &str, path: &Path, takes_last_known: bool) -> Result<()> {
    let server = Remote::open(url, new_runtime()?)?;
    let sql = if takes_last_known { "BACKUP LAST KNOWN TO STDOUT" } else { "BACKUP TO STDOUT" };
    let download = |out: &mut dyn Write| {
        server.copy_out(sql, |data| out.write_all(data).map_err(|error| write_error(path, &error))).map_err(in_full)?;
        anyhow::Ok(out.flush()?)
    };
    if path == "-" {
        return download(&mut io::stdout().lock());
    }
    let (path, failed) = (std::path::absolute(path)?, || format!("could not write {}", path.display()));
    let folder = path.parent().with_context(failed)?;
    let mut draft = NamedTempFile::new_in(folder).with_context(failed)?;
    download(&mut draft)?;
    draft.as_file().sync_all().with_context(failed)?;
    draft.persist(&path).with_context(failed)?;
    File::open(folder).and_then(|folder| folder.sync_all()).with_context(failed)
}

pub fn restore(url: &str, path: &Path) -> Result<()> {
    let input: Box<dyn io::Read> = match path == "-" {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path).with_context(|| format!("could not read {}", path.display()))?),
    };
    Remote::open(url, new_runtime()?)?.copy_in("RESTORE FROM STDIN", &mut Input(input)).map(drop).map_err(in_full)
}

fn in_full(error: SqlError) -> anyhow::Error {
    let lines = [Some(&error.message), error.detail.as_ref(), error.hint.as_ref()];
    anyhow!(Vec::from_iter(lines.into_iter().flatten().cloned()).join("\n"))
}
