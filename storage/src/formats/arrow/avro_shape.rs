//! Enough of an Avro schema to walk its records, and so to know what they decode to before the library decodes them.
//!
//! The bytes alone do not tell: a list of two billion NULLs takes six, and a NULL of a fixed length takes one.

use std::sync::Arc;

use hashbrown::HashMap;
use serde_json::Value;

use crate::formats::limit::{DEPTH_MAX, VALUE_BYTES};
use crate::varint;

/// The library copies a named type to each place where it is used, so a short schema can have billions of fields.
pub const FIELDS_MAX: u64 = 100_000;

pub struct Shape {
    kind: Kind,
    /// What a NULL in its place takes.
    null_bytes: u64,
    /// Its fields at all depths, and itself.
    fields: u64,
    depth: usize,
}

enum Kind {
    Number,
    String,
    Fixed(usize),
    List(Arc<Shape>),
    Record(Vec<Arc<Shape>>),
    Union(Vec<Arc<Shape>>),
}

impl Shape {
    /// Gives `None` if the schema is malformed or recursive.
    pub fn parse(schema: &[u8]) -> Option<Arc<Self>> {
        Names::default().shape(&serde_json::from_slice(schema).ok()?, "")
    }

    fn new(kind: Kind) -> Arc<Self> {
        let children = match &kind {
            Kind::List(item) => std::slice::from_ref(item),
            Kind::Record(children) | Kind::Union(children) => children,
            _ => &[],
        };
        let sum = |own, each: fn(&Self) -> u64| children.iter().map(|child| each(child)).fold(own, u64::saturating_add);
        let null_bytes = match kind {
            Kind::Fixed(len) => VALUE_BYTES.max(len as u64),
            Kind::Record(_) => sum(VALUE_BYTES, |field| field.null_bytes),
            Kind::Union(_) => children.iter().map(|branch| branch.null_bytes).max().unwrap_or(VALUE_BYTES),
            _ => VALUE_BYTES,
        };
        let depth = children.iter().map(|child| child.depth).max().unwrap_or(0);
        let depth = depth + usize::from(matches!(kind, Kind::List(_) | Kind::Record(_)));
        Arc::new(Self { null_bytes, fields: sum(1, |child| child.fields), depth, kind })
    }

    pub fn is_too_large(&self) -> bool {
        self.fields > FIELDS_MAX || self.depth > DEPTH_MAX
    }

    pub fn columns(&self) -> &[Arc<Self>] {
        if let Kind::Record(fields) = &self.kind { fields } else { &[] }
    }

    /// Takes one value, and gives about what it decodes to. It may stop early once that is more than `most`.
    pub fn take(&self, bytes: &mut &[u8], most: u64) -> Option<u64> {
        let size = |bytes: &mut &[u8]| usize::try_from(varint::take_signed(bytes)?).ok();
        Some(match &self.kind {
            Kind::Number => varint::take(bytes).map(|_| VALUE_BYTES)?,
            Kind::String => size(bytes).and_then(|len| bytes.split_off(..len))?.len() as u64 + VALUE_BYTES,
            Kind::Fixed(len) => bytes.split_off(..*len).map(|_| self.null_bytes)?,
            Kind::Union(branches) => branches.get(size(bytes)?)?.take(bytes, most)?.max(self.null_bytes),
            Kind::Record(fields) => {
                let mut sum = VALUE_BYTES;
                for field in fields {
                    let Some(room) = most.checked_sub(sum) else { break };
                    sum = sum.saturating_add(field.take(bytes, room)?);
                }
                sum
            }
            Kind::List(item) => {
                let mut sum = VALUE_BYTES;
                while sum <= most
                    && let count @ (..=-1 | 1..) = varint::take_signed(bytes)?
                {
                    // A negative count is followed by the size of its items.
                    if count < 0 {
                        size(bytes)?;
                    }
                    let least = count.unsigned_abs().saturating_mul(VALUE_BYTES);
                    if least > most {
                        return Some(least);
                    }
                    for _ in 0..count.unsigned_abs() {
                        let Some(room) = most.checked_sub(sum) else { break };
                        sum = sum.saturating_add(item.take(bytes, room)?);
                    }
                }
                sum
            }
        })
    }
}

/// The types that have been defined, by their full names.
#[derive(Default)]
struct Names(HashMap<String, Arc<Shape>>);

impl Names {
    fn shape(&mut self, schema: &Value, namespace: &str) -> Option<Arc<Shape>> {
        let kind = match schema {
            Value::String(name) => match &**name {
                "null" => Kind::Fixed(0),
                "boolean" => Kind::Fixed(1),
                "float" => Kind::Fixed(4),
                "double" => Kind::Fixed(8),
                "int" | "long" => Kind::Number,
                "bytes" | "string" => Kind::String,
                _ => {
                    return self
                        .0
                        .get(&full_name(name, namespace))
                        .or_else(|| self.0.get(&full_name(name, "")))
                        .cloned();
                }
            },
            Value::Array(branches) => {
                Kind::Union(branches.iter().map(|branch| self.shape(branch, namespace)).collect::<Option<_>>()?)
            }
            _ => match schema.get("type")?.as_str() {
                Some("array") => Kind::List(self.shape(&schema["items"], namespace)?),
                Some("map") => {
                    let entry = vec![Shape::new(Kind::String), self.shape(&schema["values"], namespace)?];
                    Kind::List(Shape::new(Kind::Record(entry)))
                }
                Some("record" | "enum" | "fixed") => return self.define(schema, namespace),
                _ => return self.shape(&schema["type"], namespace),
            },
        };
        Some(Shape::new(kind))
    }

    fn define(&mut self, schema: &Value, namespace: &str) -> Option<Arc<Shape>> {
        let name = full_name(schema["name"].as_str()?, schema["namespace"].as_str().unwrap_or(namespace));
        let shape = Shape::new(match schema["type"].as_str()? {
            "enum" => Kind::Number,
            "fixed" => Kind::Fixed(schema["size"].as_u64()? as usize),
            _ => {
                let (namespace, _) = name.rsplit_once('.')?;
                let fields = schema["fields"].as_array()?.iter().map(|field| self.shape(&field["type"], namespace));
                Kind::Record(fields.collect::<Option<_>>()?)
            }
        });
        self.0.insert(name, shape.clone());
        Some(shape)
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') { name.to_owned() } else { format!("{namespace}.{name}") }
}
