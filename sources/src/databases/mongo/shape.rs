//! The kinds of value that each field of a collection has held, and the type that they add up to.

use foldhash::HashMap;
use mongodb::bson::spec::ElementType as Kind;
use mongodb::bson::{Document, RawBsonRef, RawDocument, doc};
use wimble_sql::{Field, Result, Type, bail};
use wimble_storage::drift::{self, STRUCT_FIELDS_MAX};

use super::values::deeper;
use crate::databases::failure;

const COLUMNS_MAX: usize = 16_384;
/// Past this many fields at all depths together, an object that has a new one is a map.
const FIELDS_MAX: usize = 50_000;
/// MongoDB limits how deep a command nests, and a schema takes two levels for each of a document's.
const DESCRIBED_DEPTH_MAX: usize = 32;

/// Each kind, its name in `$jsonSchema`, and the type of its values if they are scalars.
static KINDS: [(Kind, &str, Type); 21] = [
    (Kind::Null, "null", Type::Unknown),
    (Kind::Undefined, "undefined", Type::Unknown),
    (Kind::EmbeddedDocument, "object", Type::Unknown),
    (Kind::Array, "array", Type::Unknown),
    (Kind::Boolean, "bool", Type::Bool),
    (Kind::Int32, "int", Type::Int8),
    (Kind::Int64, "long", Type::Int8),
    (Kind::Double, "double", Type::Float8),
    (Kind::Decimal128, "decimal", Type::Numeric),
    (Kind::DateTime, "date", Type::Timestamp),
    (Kind::Timestamp, "timestamp", Type::Timestamp),
    (Kind::ObjectId, "objectId", Type::Bytea),
    (Kind::Binary, "binData", Type::Bytea),
    (Kind::String, "string", Type::Text),
    (Kind::Symbol, "symbol", Type::Text),
    (Kind::RegularExpression, "regex", Type::Text),
    (Kind::JavaScriptCode, "javascript", Type::Text),
    (Kind::JavaScriptCodeWithScope, "javascriptWithScope", Type::Text),
    (Kind::DbPointer, "dbPointer", Type::Text),
    (Kind::MinKey, "minKey", Type::Text),
    (Kind::MaxKey, "maxKey", Type::Text),
];

/// The codes of the kinds are below 20, but for two.
fn bit(kind: Kind) -> u32 {
    match kind {
        Kind::MinKey => 1 << 30,
        Kind::MaxKey => 1 << 31,
        _ => 1 << kind as u8,
    }
}

/// Whether a query can name the field. A dot would lead into it, and a dollar starts an operator.
pub fn is_addressable(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('$') && !name.contains('.')
}

#[derive(Default)]
pub struct Shape {
    pub name: String,
    kinds: u32,
    /// In the order that they were first seen.
    pub fields: Vec<Shape>,
    positions: HashMap<String, usize>,
    item: Option<Box<Shape>>,
    is_map: bool,
}

impl Shape {
    /// Adds a whole document. `fields` counts those of the collection.
    pub fn absorb(&mut self, document: &RawDocument, fields: &mut usize) -> Result<()> {
        self.absorb_fields(document, fields, 0)?;
        if self.is_map {
            bail!(TOO_MANY_COLUMNS, "the collection's documents have more than {COLUMNS_MAX} different fields");
        }
        Ok(())
    }

    fn absorb_fields(&mut self, document: &RawDocument, fields: &mut usize, depth: usize) -> Result<()> {
        for element in document {
            let (name, value) = element.map_err(failure)?;
            let position = match self.positions.get(name.as_str()) {
                Some(&position) => position,
                None if depth == 0 && self.fields.len() < COLUMNS_MAX => self.add(name.as_str(), fields),
                None if self.fields.len() < STRUCT_FIELDS_MAX && *fields < FIELDS_MAX => {
                    self.add(name.as_str(), fields)
                }
                None => {
                    (self.is_map, self.fields, self.positions) = (true, Vec::new(), HashMap::default());
                    return Ok(());
                }
            };
            self.fields[position].absorb_value(value, fields, deeper(depth)?)?;
        }
        Ok(())
    }

    fn add(&mut self, name: &str, fields: &mut usize) -> usize {
        *fields += 1;
        self.positions.insert(name.into(), self.fields.len());
        self.fields.push(Self { name: name.into(), ..Self::default() });
        self.fields.len() - 1
    }

    fn absorb_value(&mut self, value: RawBsonRef, fields: &mut usize, depth: usize) -> Result<()> {
        self.kinds |= bit(value.element_type());
        match value {
            RawBsonRef::Document(document) if !self.is_map => self.absorb_fields(document, fields, depth),
            RawBsonRef::Array(items) => {
                let shape = self.item.get_or_insert_default();
                items.into_iter().try_for_each(|it| shape.absorb_value(it.map_err(failure)?, fields, deeper(depth)?))
            }
            _ => Ok(()),
        }
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.kinds & bit(kind) != 0
    }

    /// Whether it has held nothing but these and null.
    pub fn is_only(&self, kinds: &[Kind]) -> bool {
        kinds.iter().fold(self.kinds & !bit(Kind::Null), |rest, &kind| rest & !bit(kind)) == 0
    }

    fn ty(&self) -> Type {
        let object = || if self.is_map { Type::Variant } else { Type::Struct(self.field_types().into()) };
        let nested = self
            .has(Kind::EmbeddedDocument)
            .then(object)
            .into_iter()
            .chain(self.item.iter().map(|it| Type::array(it.ty())));
        let scalars = KINDS.iter().filter(|(kind, ..)| self.has(*kind)).map(|(.., ty)| ty.clone());
        nested.chain(scalars).fold(Type::Unknown, |merged, ty| drift::merge(&merged, &ty))
    }

    fn field_types(&self) -> Vec<Field> {
        self.fields.iter().map(|field| Field::new(&field.name, field.ty())).collect()
    }

    pub fn columns(&self) -> Vec<Field> {
        self.fields.iter().map(|field| Field::new(&field.name, drift::settle(&field.ty()))).collect()
    }

    /// A filter for the documents that have a new field, or anything new within a field that `is_read`.
    pub fn novelties(&self, is_read: impl Fn(&str) -> bool) -> Document {
        let known = self.describe_fields(|field| {
            if is_read(&field.name) {
                field.describe(1)
            } else {
                doc! {}
            }
        });
        doc! { "$nor": [{ "$jsonSchema": known }] }
    }

    fn describe_fields(&self, describe: impl Fn(&Shape) -> Document) -> Document {
        let fields = self.fields.iter().filter(|field| is_addressable(&field.name));
        let properties: Document = fields.map(|field| (field.name.clone(), describe(field).into())).collect();
        doc! { "properties": properties, "additionalProperties": false }
    }

    fn describe(&self, depth: usize) -> Document {
        if depth > DESCRIBED_DEPTH_MAX {
            return doc! { "bsonType": "null" };
        }
        let mut schema = doc! {};
        if self.has(Kind::EmbeddedDocument) && !self.is_map {
            schema = self.describe_fields(|field| field.describe(depth + 1));
        }
        schema.extend(self.item.iter().map(|item| ("items".to_owned(), item.describe(depth + 1).into())));
        let kinds = KINDS.iter().filter(|(kind, ..)| self.has(*kind) || *kind == Kind::Null);
        schema.insert("bsonType", Vec::from_iter(kinds.map(|(_, name, _)| *name)));
        schema
    }
}
