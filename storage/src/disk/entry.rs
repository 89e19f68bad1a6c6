//! A file of the disk cache: a few buffers, under a key and a checksum. Whatever is amiss with one, it counts as absent.
//!
//! It holds [`MAGIC`], the key, the count of buffers, each buffer after its length, and the CRC-32 of all that.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use arrow::buffer::{Buffer, MutableBuffer};
use sha2::{Digest, Sha256};

const MAGIC: &[u8] = b"wimble cache 1\n";

/// Stands for all that decides an entry's content.
#[derive(Clone, Copy)]
pub struct Key([u8; 32]);

impl Key {
    /// Another release may read the same file in another way.
    pub fn of(subject: impl Debug) -> Self {
        Self([0; 32]).with((env!("CARGO_PKG_VERSION"), cfg!(target_endian = "little"), subject))
    }

    pub fn with(self, detail: impl Debug) -> Self {
        Self(Sha256::new().chain_update(self.0).chain_update(format!("{detail:?}")).finalize().into())
    }

    pub fn file_name(self) -> String {
        hex::encode(&self.0[..16])
    }
}

/// It sets the file's time, by which the cache knows what is in use.
pub fn read(path: &Path, key: Key) -> Option<Vec<Buffer>> {
    let file = File::open(path).ok()?;
    let (mut left, mut input, mut sum) = (file.metadata().ok()?.len(), BufReader::new(&file), crc32fast::Hasher::new());
    let mut take = |len: u64| {
        left = left.checked_sub(len)?;
        let mut buffer = MutableBuffer::from_len_zeroed(len as usize);
        input.read_exact(&mut buffer).ok()?;
        sum.update(&buffer);
        Some(Buffer::from(buffer))
    };
    let number = |bytes: Buffer| u64::from_le_bytes(bytes[..].try_into().expect("eight bytes"));
    if take(MAGIC.len() as u64)?[..] != *MAGIC || take(32)?[..] != key.0 {
        return None;
    }
    let count = number(take(8)?);
    let buffers = (0..count).map(|_| take(8).map(number).and_then(&mut take)).collect::<Option<Vec<_>>>()?;
    let mut stated = Vec::new();
    input.take(5).read_to_end(&mut stated).ok()?;
    _ = file.set_modified(SystemTime::now());
    (stated == sum.finalize().to_le_bytes()).then_some(buffers)
}

/// It does not wait for the disk, since an entry that a crash tore fails its checksum.
pub fn write(path: &Path, key: Key, buffers: &[Buffer]) -> io::Result<()> {
    let folder = path.parent().expect("an entry is in a folder");
    let draft = tempfile::NamedTempFile::new_in(folder)
        .or_else(|_| fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder)))?;
    let (mut output, mut sum) = (BufWriter::new(draft), crc32fast::Hasher::new());
    let mut put = |bytes: &[u8]| {
        sum.update(bytes);
        output.write_all(bytes)
    };
    put(&[MAGIC, &key.0, &(buffers.len() as u64).to_le_bytes()].concat())?;
    for buffer in buffers {
        put(&(buffer.len() as u64).to_le_bytes())?;
        put(buffer)?;
    }
    output.write_all(&sum.finalize().to_le_bytes())?;
    output.into_inner()?.persist(path)?;
    Ok(())
}
