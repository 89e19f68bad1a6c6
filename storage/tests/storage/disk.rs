//! The cache on disk saves reading again, stays within its limit, and never changes an answer.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;
use wimble_sql::Value;
use wimble_storage::faults::{Action, Point};
use wimble_storage::plugin::{Plugin, Request};

use crate::folder::{Folder, try_values};

const AMPLE_BYTES: u64 = 1 << 30;
const COLUMNS: u32 = 6;

/// Its columns take every form of chunk.
fn write_documents(folder: &Folder, first: u64) {
    let document = |n: u64| {
        let (kind, price) = (n % 3, if n.is_multiple_of(7) { "null".into() } else { format!("{n}.5") });
        let note = format!("{n:0>width$}", width = n as usize % 400);
        format!(r#"{{"n":{n},"big":{},"price":{price},"kind":"k{kind}","note":"{note}","tags":[{kind}]}}"#, n << 40)
    };
    fs::write(folder.path("t.json"), Vec::from_iter((first..first + 4400).map(document)).join("\n")).unwrap();
}

fn read(folder: &Folder) -> Vec<Vec<Value>> {
    let mut request = Request::default();
    request.options.set("blockSize", "300000");
    request.hints.names = vec!["kind".into()];
    let table = folder.workspace.open("t", &request).unwrap().unwrap();
    Vec::from_iter((0..COLUMNS).map(|column| try_values(&*table, &[column]).unwrap()))
}

fn entries(state: &TempDir, folder: &str) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(state.path().join(folder)).unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    paths
}

fn filled(memory_bytes: usize, disk_bytes: u64) -> (Folder, TempDir, Vec<Vec<Value>>) {
    let (mut folder, state) = (Folder::with_budget(memory_bytes), TempDir::new().unwrap());
    write_documents(&folder, 1000);
    folder.restart(state.path(), disk_bytes);
    let values = read(&folder);
    folder.restart(state.path(), disk_bytes);
    (folder, state, values)
}

#[test]
fn after_a_restart_no_column_is_parsed_again() {
    for memory_bytes in [1 << 30, 1 << 20] {
        let (folder, _state, expected) = filled(memory_bytes, AMPLE_BYTES);
        let mut request = Request::default();
        request.options.set("blockSize", "300000");
        let table = folder.workspace.open("t", &request).unwrap().unwrap();
        for (column, expected) in (0..).zip(&expected) {
            folder.budget.faults.arm(Point::Read, 0, Action::Fail);
            assert_eq!(try_values(&*table, &[column]).unwrap(), *expected);
        }
    }
}

#[test]
fn a_rewritten_file_is_read_anew() {
    let (mut folder, state, old) = filled(1 << 30, AMPLE_BYTES);
    let size = |folder: &Folder| fs::metadata(folder.path("t.json")).unwrap().len();
    let size_before = size(&folder);
    fs::write(folder.path("t.json"), fs::read_to_string(folder.path("t.json")).unwrap().replace("k1", "k9")).unwrap();
    assert_eq!(size(&folder), size_before);
    folder.restart(state.path(), AMPLE_BYTES);
    let new = read(&folder);
    assert_eq!((old[3][0].datum().bytes(), new[3][0].datum().bytes()), (&b"k1"[..], &b"k9"[..]));
}

#[test]
fn damage_changes_no_value() {
    let ((mut folder, state, expected), mut random) = (filled(1 << 30, AMPLE_BYTES), StdRng::seed_from_u64(1));
    for round in 0..12 {
        let paths = [entries(&state, "cache"), entries(&state, "schemas")].concat();
        for path in &paths {
            let mut bytes = fs::read(path).unwrap();
            let within = if random.random() { bytes.len() } else { bytes.len().min(120) };
            let at = random.random_range(0..within);
            match random.random_range(0..6) {
                0 => bytes[at] ^= 1 << random.random_range(0..8),
                1 => bytes.truncate(at + 1),
                2 => bytes[at..].fill(0),
                3 => bytes.insert(at, random.random()),
                4 => bytes = fs::read(&paths[random.random_range(0..paths.len())]).unwrap(),
                _ => {}
            }
            fs::write(path, bytes).unwrap();
        }
        assert!(read(&folder) == expected, "round {round}");
        folder.restart(state.path(), AMPLE_BYTES);
    }
}

#[test]
fn it_keeps_its_limit_and_gives_up_what_is_long_unused() {
    const LIMIT_BYTES: u64 = 400 << 10;
    let (mut folder, state, expected) = filled(1 << 30, LIMIT_BYTES);
    let used = || entries(&state, "cache").iter().map(|path| fs::metadata(path).unwrap().len()).sum::<u64>();
    assert!((LIMIT_BYTES / 2..=LIMIT_BYTES).contains(&used()), "{}", used());
    assert!(read(&folder) == expected);
    folder.flush();

    let (old, long_ago) = (entries(&state, "cache"), SystemTime::now() - Duration::from_secs(3600));
    old.iter().for_each(|path| fs::File::open(path).unwrap().set_modified(long_ago).unwrap());
    write_documents(&folder, 2000);
    folder.restart(state.path(), LIMIT_BYTES);
    read(&folder);
    folder.flush();
    assert!(used() <= LIMIT_BYTES && old.iter().any(|path| !path.exists()));
    assert!(entries(&state, "cache").iter().any(|path| !old.contains(path)));
}
