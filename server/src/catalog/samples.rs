//! The sample files, built into the binary and served as `cp`.

use std::hash::{DefaultHasher, Hasher};
use std::time::UNIX_EPOCH;

use wimble_sql::{Result, SqlError};
use wimble_storage::store::{Metadata, Store, Version};

const FILES: [(&str, &[u8]); 4] = [
    ("customers.csv", include_bytes!("../../../samples/customers.csv")),
    ("employee.json", include_bytes!("../../../samples/employee.json")),
    ("orders.json", include_bytes!("../../../samples/orders.json")),
    ("products.parquet", include_bytes!("../../../samples/products.parquet")),
];

pub struct Samples;

fn content(path: &str) -> Option<&'static [u8]> {
    FILES.iter().find(|(name, _)| *name == path).map(|(_, content)| *content)
}

impl Store for Samples {
    fn location(&self) -> &str {
        "classpath:"
    }

    fn list(&self, _folder: &str) -> Result<Vec<String>> {
        Ok(FILES.map(|(name, _)| name.into()).into())
    }

    fn metadata(&self, path: &str) -> Result<Option<Metadata>> {
        let is_folder = path.is_empty();
        Ok(content(path).or(is_folder.then_some(&[])).map(|content| {
            let mut hasher = DefaultHasher::new();
            hasher.write(content);
            let version = Version { size: content.len() as u64, stamp: [hasher.finish(), 0, 0, 0] };
            Metadata { is_folder, version, modified: UNIX_EPOCH, accessed: UNIX_EPOCH, owner: 0, group: 0, mode: 0o444 }
        }))
    }

    fn read(&self, path: &str, _version: Version, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let bytes = content(path).and_then(|content| content.get(offset as usize..)?.get(..buffer.len()));
        buffer.copy_from_slice(bytes.ok_or_else(|| SqlError::internal("a read lies outside a sample file"))?);
        Ok(())
    }
}
