//! Cells as HBase sends them: one after another, in the order of row, family and qualifier.

use super::rpc::Fault;

/// A timestamp and a type end each key.
const KEY_SUFFIX_BYTES: usize = 9;

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub row: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub value: &'a [u8],
    /// Where it starts in its block.
    pub offset: usize,
}

fn length<const BYTES: usize>(rest: &mut &[u8]) -> Option<usize> {
    Some(rest.split_off(..BYTES)?.iter().fold(0, |length, &byte| length << 8 | usize::from(byte)))
}

fn sized<'a, const BYTES: usize>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = length::<BYTES>(rest)?;
    rest.split_off(..length)
}

fn cell<'a>(rest: &mut &'a [u8], offset: usize) -> Option<Cell<'a>> {
    let mut cell = sized::<4>(rest)?;
    let (key_length, value_length) = (length::<4>(&mut cell)?, length::<4>(&mut cell)?);
    let (mut key, value) = (cell.split_off(..key_length)?, cell.split_off(..value_length)?);
    let (row, family) = (sized::<2>(&mut key)?, sized::<1>(&mut key)?);
    Some(Cell { row, family, qualifier: &key[..key.len().checked_sub(KEY_SUFFIX_BYTES)?], value, offset })
}

pub fn parse(block: &[u8]) -> Result<Vec<Cell<'_>>, Fault> {
    let (mut rest, mut cells) = (block, Vec::new());
    while !rest.is_empty() {
        let offset = block.len() - rest.len();
        cells.push(cell(&mut rest, offset).ok_or_else(Fault::malformed)?);
    }
    Ok(cells)
}

pub fn rows<'c, 'a>(cells: &'c [Cell<'a>]) -> impl DoubleEndedIterator<Item = &'c [Cell<'a>]> {
    cells.chunk_by(|a, b| a.row == b.row)
}

/// The value of one of a row's cells.
pub fn find<'a>(row: &[Cell<'a>], family: &[u8], qualifier: &[u8]) -> Option<&'a [u8]> {
    let place = row.binary_search_by(|cell| (cell.family, cell.qualifier).cmp(&(family, qualifier)));
    place.ok().map(|place| row[place].value)
}
