//! A walk through Thrift's compact encoding, for the few fields that the `parquet` crate does not show.

use crate::varint;

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// Far deeper than any of Parquet's structures.
const DEPTH_MAX: usize = 32;

pub struct Field<'a> {
    /// Its id, after those of the fields that it lies within.
    pub path: &'a [i64],
    /// The step from the last field's id in the high four bits, and its kind in the low four.
    head: u8,
    /// Its value and all that follows.
    pub rest: &'a [u8],
}

impl Field<'_> {
    /// Whether it is a list with a head of one byte.
    pub fn is_list(&self) -> bool {
        self.head & 0xf == LIST && self.head >> 4 > 0
    }

    pub fn integer(&self) -> Option<i64> {
        varint::take_signed(&mut { self.rest }).filter(|_| (I16..=I64).contains(&(self.head & 0xf)))
    }
}

/// Takes one struct from the bytes, and visits its fields at every depth. Gives `None` if it is malformed.
pub fn take_struct(bytes: &mut &[u8], visit: impl FnMut(Field)) -> Option<()> {
    Walk { rest: bytes, path: Vec::new(), visit, last_id: None }.fields(0)
}

/// Visits the fields of a struct, as far as the end of its own field with this id.
pub fn visit_through(mut bytes: &[u8], last_id: i64, visit: impl FnMut(Field)) {
    Walk { rest: &mut bytes, path: Vec::new(), visit, last_id: Some(last_id) }.fields(0);
}

struct Walk<'a, 'b, V> {
    rest: &'a mut &'b [u8],
    path: Vec<i64>,
    visit: V,
    last_id: Option<i64>,
}

impl<V: FnMut(Field)> Walk<'_, '_, V> {
    fn value(&mut self, kind: u8, depth: usize) -> Option<()> {
        let len = match kind {
            _ if depth > DEPTH_MAX => return None,
            TRUE | FALSE | BYTE => 1,
            I16..=I64 => return varint::take(self.rest).map(drop),
            DOUBLE => 8,
            BINARY => varint::take(self.rest)?,
            LIST => {
                let head = *self.rest.split_off_first()?;
                let items = if head >> 4 == 0xf { varint::take(self.rest)? } else { (head >> 4).into() };
                return (0..items).try_for_each(|_| self.value(head & 0xf, depth + 1));
            }
            STRUCT => return self.fields(depth),
            _ => return None,
        };
        self.rest.split_off(..len as usize).map(drop)
    }

    fn fields(&mut self, depth: usize) -> Option<()> {
        let mut id = 0_i64;
        loop {
            let head = *self.rest.split_off_first()?;
            let (step, kind) = (head >> 4, head & 0xf);
            if head == 0 {
                return Some(());
            }
            id = if step == 0 { varint::take_signed(self.rest)? } else { id.checked_add(step.into())? };
            self.path.push(id);
            (self.visit)(Field { path: &self.path, head, rest: self.rest });
            // A field's head holds a Boolean's value.
            if !matches!(kind, TRUE | FALSE) {
                self.value(kind, depth + 1)?;
            }
            self.path.pop();
            if depth == 0 && self.last_id == Some(id) {
                return Some(());
            }
        }
    }
}
