//! JSON, with an object on each line, and delimited text with a header, which is quoted as PostgreSQL's CSV is.

use wimble_sql::{Datum, Env, Field, Result, Type, io, json};

use super::FileFormat;

pub struct Encoder {
    /// `None` for JSON.
    delimiter: Option<u8>,
    env: Env,
    bytes: Vec<u8>,
}

pub fn header(fields: &[Field], format: FileFormat) -> Vec<u8> {
    let mut encoder = Encoder::new(format);
    if let Some(delimiter) = encoder.delimiter {
        encoder.push_delimited(delimiter, fields.iter().map(|field| (&Type::Text, Datum::Text(&field.name))));
    }
    encoder.bytes
}

impl Encoder {
    pub fn new(format: FileFormat) -> Self {
        Self { delimiter: format.delimiter(), env: Env::default(), bytes: Vec::new() }
    }

    pub fn push(&mut self, fields: &[Field], row: &[Datum]) -> Result<()> {
        match self.delimiter {
            Some(delimiter) => {
                self.push_delimited(delimiter, fields.iter().map(|field| &field.ty).zip(row.iter().copied()))
            }
            None => self.push_object(fields, row),
        }
        Ok(())
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    fn push_object(&mut self, fields: &[Field], row: &[Datum]) {
        let Self { env, bytes, .. } = self;
        for (place, (field, value)) in fields.iter().zip(row).enumerate() {
            bytes.push(if place == 0 { b'{' } else { b',' });
            json::to_json(&Type::Text, Datum::Text(&field.name), env, bytes);
            bytes.push(b':');
            json::to_json(&field.ty, *value, env, bytes);
        }
        bytes.extend(b"}\n");
    }

    /// NULL is an empty field, and an empty string is in quotes.
    fn push_delimited<'a>(&mut self, delimiter: u8, values: impl Iterator<Item = (&'a Type, Datum<'a>)>) {
        let Self { env, bytes, .. } = self;
        for (place, (ty, value)) in values.enumerate() {
            bytes.extend((place > 0).then_some(delimiter));
            let start = bytes.len();
            match ty {
                _ if value.is_null() => continue,
                Type::Bool => json::to_json(ty, value, env, bytes),
                _ => io::write_text(ty, value, env, bytes),
            }
            let text = &bytes[start..];
            // Readers trim spaces, and take a line that starts with `#` for a comment.
            let is_plain = text.first().is_some_and(|first| *first != b'#')
                && text.trim_ascii().len() == text.len()
                && !text.iter().any(|byte| [delimiter, b'"', b'\n', b'\r'].contains(byte));
            if !is_plain {
                let text = bytes.split_off(start);
                bytes.push(b'"');
                text.into_iter()
                    .for_each(|byte| bytes.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))));
                bytes.push(b'"');
            }
        }
        bytes.push(b'\n');
    }
}
