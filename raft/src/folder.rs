//! A node's folder: `node` has the format and the node's id, `snapshot` the machine, and `log/` what came after.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::NodeId;

const MAGIC: &str = "wimble node";
const FORMAT: &str = "1";
const NODE: &str = "node";
const MEMBER: &str = "member";

/// Whether the folder's node has founded or joined a cluster.
pub fn is_member(folder: &Path) -> bool {
    folder.join(MEMBER).exists()
}

pub fn mark_member(folder: &Path) -> io::Result<()> {
    if is_member(folder) { Ok(()) } else { replace(&folder.join(MEMBER), b"") }
}

/// Draws the id if the folder is new.
pub fn node_id(folder: &Path) -> io::Result<NodeId> {
    let path = folder.join(NODE);
    let Some(text) = read(&path)? else {
        // The catalog has secrets in it.
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        folder.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())?;
        let id = rand::random();
        return replace(&path, format!("{MAGIC} {FORMAT} {id:016x}\n").as_bytes()).map(|()| id);
    };
    let invalid = |problem: String| io::Error::new(ErrorKind::InvalidData, format!("{} {problem}", path.display()));
    match text.strip_prefix(MAGIC).and_then(|rest| rest.trim().split_once(' ')) {
        Some((FORMAT, id)) => NodeId::from_str_radix(id, 16).map_err(|_| invalid("is damaged".into())),
        Some((format, _)) => Err(invalid(format!("has format {format}, and this release reads format {FORMAT}"))),
        None => Err(invalid("is damaged".into())),
    }
}

pub fn read(path: &Path) -> io::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some),
    }
}

/// After a crash the file is the old one or the new.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(bytes)?;
    file.sync_data()?;
    fs::rename(&draft, path)?;
    File::open(path.parent().expect("it is in the node's folder"))?.sync_all()
}
