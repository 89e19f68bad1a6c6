//! Opens one file and reads all of it. An input is a line such as `csv skipMalformedRows=true`, and then the file.

#![no_main]

mod seeds;

use std::sync::Arc;
use std::time::UNIX_EPOCH;
use std::{env, panic, process};

use wimble_sql::{Env, Result, SqlState, io};
use wimble_storage::files::Storage;
use wimble_storage::memory::Budget;
use wimble_storage::plugin::{Plugin, Request};
use wimble_storage::store::{Metadata, Store, Version};
use wimble_storage::table::{Bound, column_type};

/// A few bytes can rightly hold millions of rows, which are only slow.
const ROWS_MAX: usize = 20_000;

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    let Some(end) = input.iter().position(|&byte| byte == b'\n') else { return };
    let Ok(line) = str::from_utf8(&input[..end]) else { return };
    let (extension, options) = line.split_once(' ').unwrap_or((line, ""));
    let mut request = Request::default();
    for (name, value) in options.split(' ').filter_map(|option| option.split_once('=')) {
        request.hints.star |= name == "star";
        request.options.set_default(name, value);
    }
    if let Err(error) = read(OneFile { name: format!("t.{extension}"), bytes: input[end + 1..].into() }, &request) {
        assert!(error.state != SqlState::INTERNAL_ERROR, "{error}");
    }
});

fn start() {
    if let Some(folder) = env::var_os("WRITE_SEEDS") {
        seeds::write(folder.as_ref());
        process::exit(0);
    }
    // Storage reports a library's panic as damage to the file. One that it lets through still ends the run.
    let abort = panic::take_hook();
    let repository = env!("CARGO_MANIFEST_DIR").trim_end_matches("fuzz");
    panic::set_hook(Box::new(move |panic| {
        if panic.location().is_none_or(|place| place.file().starts_with(repository) || !place.file().starts_with('/')) {
            abort(panic);
        }
    }));
}

fn read(file: OneFile, request: &Request) -> Result<()> {
    let name = file.name.clone();
    let workspace = Storage::new(Budget::new(256 << 20), None).workspace_on(Arc::new(file));
    let Some(table) = workspace.open(&name, request)? else { return Ok(()) };
    let mut paths = Vec::from_iter((0..table.visible_fields() as u32).map(|at| vec![at]));
    let (env, mut outcome) = (Env::default(), Ok(()));
    while let Some(path) = paths.pop() {
        let ty = column_type(table.fields(), &path);
        paths.extend((0..ty.fields().unwrap_or_default().len() as u32).map(|at| [&path[..], &[at]].concat()));
        for split in table.splits(&[])? {
            let chunks = table.read(split, std::slice::from_ref(&path));
            let Ok(chunks) = chunks.map_err(|error| outcome = Err(error)) else { continue };
            let values = (0..split.rows.min(ROWS_MAX)).filter_map(|row| chunks[0].value(row, ty).non_null());
            let values = Vec::from_iter(values);
            values.iter().for_each(|&value| _ = io::to_text(ty, value, &env));
            let last = values.last().map(|value| value.to_value());
            table.splits(&[Bound { column: path.clone(), min: last.clone(), max: last }])?;
        }
        if outcome.as_ref().is_err_and(|error| error.state == SqlState::INTERNAL_ERROR) {
            break;
        }
    }
    outcome
}

struct OneFile {
    name: String,
    bytes: Vec<u8>,
}

impl Store for OneFile {
    fn location(&self) -> &str {
        "/memory"
    }

    fn list(&self, _: &str) -> Result<Vec<String>> {
        Ok(vec![self.name.clone()])
    }

    fn metadata(&self, path: &str) -> Result<Option<Metadata>> {
        let (is_folder, version) = (path.is_empty(), Version { size: self.bytes.len() as u64, stamp: [0; 4] });
        let (modified, accessed) = (UNIX_EPOCH, UNIX_EPOCH);
        let metadata = Metadata { is_folder, version, modified, accessed, owner: 0, group: 0, mode: 0 };
        Ok((is_folder || path == self.name).then_some(metadata))
    }

    fn read(&self, _: &str, _: Version, offset: u64, buffer: &mut [u8]) -> Result<()> {
        buffer.copy_from_slice(&self.bytes[offset as usize..][..buffer.len()]);
        Ok(())
    }
}
