//! The reply to `/query.json`, whose members come in the order that Drill's clients read them in.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use wimble_planner::bind::drill_names;
use wimble_sql::{Datum, Env, Field, Result, SqlState, Type, io, json, nested};

use super::failure::error_json;
use super::query::{Ending, Form};
use super::reply::{Encoder, Outlet};
use crate::output::distinct_names;
use crate::session::{Notice, Row};

const MILLIS_PER_DAY: i64 = 86_400_000;

/// Rows as objects, with commas between them.
#[derive(Default)]
pub struct Objects {
    /// What comes before each column's value.
    keys: Vec<String>,
    has_rows: bool,
}

impl Encoder for Objects {
    fn describe(&mut self, fields: &[Field], _: &mut Vec<u8>) -> Result<()> {
        let key = |(column, name)| format!("{}{}:", if column > 0 { "," } else { "" }, Value::String(name));
        self.keys = distinct_names(fields).into_iter().enumerate().map(key).collect();
        Ok(())
    }

    fn row(&mut self, row: Row, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(if std::mem::replace(&mut self.has_rows, true) { b",\n{" } else { b"\n{" });
        for (column, (key, field)) in self.keys.iter().zip(row.fields).enumerate() {
            out.extend_from_slice(key.as_bytes());
            write_value(&field.ty, row.value(column), row.env, out);
        }
        out.push(b'}');
        Ok(())
    }
}

fn write_value(ty: &Type, value: Datum, env: &Env, out: &mut Vec<u8>) {
    match (ty, value) {
        // The infinities, which are the ends of their types, are written as text.
        (Type::Date, Datum::Int(days)) if days.abs() < i32::MAX.into() => _ = write!(out, "{}", days * MILLIS_PER_DAY),
        (Type::Time | Type::Timestamp | Type::TimestampTz, Datum::Int(micros))
            if micros != i64::MIN && micros != i64::MAX =>
        {
            _ = write!(out, "{}", micros.div_euclid(1000));
        }
        (Type::Bytea, Datum::Bytes(bytes)) => _ = write!(out, "\"{}\"", BASE64_STANDARD.encode(bytes)),
        (Type::Mixed, Datum::Text(_)) => _ = write!(out, "{}", Value::String(io::to_text(ty, value, env))),
        (Type::Array(element), Datum::Bytes(_)) => {
            out.push(b'[');
            for (index, item) in nested::array_items(value).enumerate() {
                out.extend((index > 0).then_some(b','));
                write_value(element, item, env, out);
            }
            out.push(b']');
        }
        (Type::Row(fields) | Type::Struct(fields), Datum::Bytes(_)) => {
            out.push(b'{');
            for (index, (field, item)) in fields.iter().zip(nested::row_items(value)).enumerate() {
                out.extend((index > 0).then_some(b','));
                json::to_json(&Type::Text, field.name.as_str().into(), env, out);
                out.push(b':');
                write_value(&field.ty, item, env, out);
            }
            out.push(b'}');
        }
        _ => json::to_json(ty, value, env, out),
    }
}

#[derive(Default)]
pub struct DrillJson {
    id: String,
    limit: u64,
    rows: Option<Objects>,
    notices: Vec<String>,
}

impl DrillJson {
    fn write_heading(&mut self, fields: &[Field], out: &mut Vec<u8>) {
        let type_name = |field: &Field| match (drill_names(&field.ty).0, &field.ty) {
            (name, Type::Decimal { precision, scale }) => format!("{name}({precision}, {scale})"),
            (name, _) => name.into(),
        };
        let (columns, types) = (json!(distinct_names(fields)), Value::from_iter(fields.iter().map(type_name)));
        let Self { id, limit, .. } = self;
        _ = write!(out, r#"{{"queryId":"{id}","columns":{columns},"metadata":{types},"#);
        _ = write!(out, r#""attemptedAutoLimit":{limit},"rows":["#);
    }
}

impl Encoder for DrillJson {
    fn describe(&mut self, fields: &[Field], out: &mut Vec<u8>) -> Result<()> {
        self.write_heading(fields, out);
        self.rows.insert(Objects::default()).describe(fields, out)
    }

    fn row(&mut self, row: Row, out: &mut Vec<u8>) -> Result<()> {
        self.rows.as_mut().expect("rows are described first").row(row, out)
    }

    /// Drill answers every command with a row.
    fn complete(&mut self, tag: &str, out: &mut Vec<u8>) -> Result<()> {
        if self.rows.is_none() {
            self.write_heading(&[Field::new("ok", Type::Bool), Field::new("summary", Type::Text)], out);
            _ = write!(out, "{}", json!({"ok": true, "summary": tag}));
        }
        Ok(())
    }

    fn notice(&mut self, notice: &Notice) {
        self.notices.push(notice.report.message.clone());
    }
}

impl Form for DrillJson {
    const CONTENT_TYPE: &str = "application/json";

    fn start(id: &str, limit: u64, _: &mut Outlet) -> Result<Self> {
        Ok(Self { id: id.into(), limit, ..Self::default() })
    }

    /// A failure is a reply like any other. If it comes early there are no `rows`, so that clients see it at once.
    fn finish(self, ending: &Ending, outlet: &mut Outlet) -> Result<()> {
        let (mut last, state) = match &ending.result {
            Ok(()) => (json!({}), "COMPLETED"),
            Err(error) if error.state == SqlState::QUERY_CANCELED => (error_json(error), "CANCELED"),
            Err(error) => (error_json(error), "FAILED"),
        };
        last["queryState"] = state.into();
        if !self.notices.is_empty() {
            last["notices"] = self.notices.into();
        }
        if ending.result.is_err() && !outlet.has_begun {
            last["queryId"] = self.id.into();
            outlet.buffer = format!("{last}\n").into_bytes();
        } else {
            _ = writeln!(outlet.buffer, "\n],{}", &last.to_string()[1..]);
        }
        Ok(())
    }
}
