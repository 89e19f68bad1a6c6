//! The console's page, and the form of reply that it reads.

use std::io::Write;

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use wimble_sql::{Field, Result, Type, json};

use super::failure::{Answer, Failure, error_json};
use super::query::{Ending, Form};
use super::reply::{Encoder, Outlet};
use crate::session::{Notice, Row};

/// Nothing inline, and nothing from elsewhere.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

macro_rules! asset {
    ($name:literal, $content_type:literal) => {
        ($name, $content_type, include_bytes!(concat!("../../../console/dist/", $name)))
    };
}

const ASSETS: [(&str, &str, &[u8]); 5] = [
    asset!("index.html", "text/html; charset=utf-8"),
    asset!("console.js", "text/javascript; charset=utf-8"),
    asset!("console.css", "text/css; charset=utf-8"),
    asset!("icon.svg", "image/svg+xml"),
    asset!("licenses.txt", "text/plain; charset=utf-8"),
];

/// These are the same on every server, so anyone may have them.
pub async fn asset(name: Option<Path<String>>, headers: HeaderMap) -> Answer<Response> {
    let name = name.as_ref().map_or("index.html", |Path(name)| name);
    let (_, content_type, bytes) = ASSETS.into_iter().find(|asset| asset.0 == name).ok_or_else(Failure::no_page)?;
    let tag = format!("\"{:x}\"", crc32fast::hash(bytes));
    let own_headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &tag),
    ];
    Ok(match headers.get(header::IF_NONE_MATCH) {
        Some(held) if *held == *tag => (StatusCode::NOT_MODIFIED, own_headers).into_response(),
        _ => (own_headers, bytes).into_response(),
    })
}

/// A value on each line: the query's id at once, then the columns, each row as an array, and the outcome.
/// Values are text, as on the wire, so that no digit is lost to JavaScript. Nested ones are the text of their JSON.
#[derive(Default)]
pub struct Lines {
    tag: Option<String>,
    notices: Vec<String>,
    text: Vec<u8>,
}

fn is_nested(ty: &Type) -> bool {
    matches!(ty, Type::Array(_) | Type::Row(_) | Type::Struct(_) | Type::Json | Type::Jsonb | Type::Variant)
}

/// With the fields of a nested one.
fn describe(Field { name, ty }: &Field) -> Value {
    let kind = match ty {
        _ if ty.is_number() => "number",
        _ if is_nested(ty) => "nested",
        Type::Date | Type::Timestamp | Type::TimestampTz => "moment",
        _ => "text",
    };
    let (inner, is_list) = (ty.leaf(), ty.element().is_some());
    let fields: Vec<_> = inner.fields().unwrap_or_default().iter().map(describe).collect();
    let type_name =
        if fields.is_empty() { ty.to_string() } else { format!("object{}", if is_list { "[]" } else { "" }) };
    json!({"name": name, "type": type_name, "kind": kind, "fields": fields})
}

impl Encoder for Lines {
    fn describe(&mut self, fields: &[Field], out: &mut Vec<u8>) -> Result<()> {
        _ = writeln!(out, "{}", json!({"columns": Value::from_iter(fields.iter().map(describe))}));
        Ok(())
    }

    fn row(&mut self, row: Row, out: &mut Vec<u8>) -> Result<()> {
        out.push(b'[');
        for (column, Field { ty, .. }) in row.fields.iter().enumerate() {
            out.extend((column > 0).then_some(b','));
            self.text.clear();
            let value = row.value(column);
            if is_nested(ty) || *ty == Type::Bool {
                json::to_json(ty, value, row.env, &mut self.text);
            } else {
                row.write_text(column, &mut self.text);
            }
            let text = (!value.is_null()).then(|| String::from_utf8_lossy(&self.text));
            serde_json::to_writer(&mut *out, &text).expect("writing to memory cannot fail");
        }
        out.extend_from_slice(b"]\n");
        Ok(())
    }

    fn complete(&mut self, tag: &str, _: &mut Vec<u8>) -> Result<()> {
        self.tag = Some(tag.into());
        Ok(())
    }

    fn notice(&mut self, notice: &Notice) {
        self.notices.push(notice.report.message.clone());
    }
}

impl Form for Lines {
    const CONTENT_TYPE: &str = "application/x-ndjson";
    const SPEAKS_DRILL: bool = false;

    fn start(id: &str, _: u64, outlet: &mut Outlet) -> Result<Self> {
        _ = writeln!(outlet.buffer, "{}", json!({"queryId": id}));
        outlet.flush().map(|()| Self::default())
    }

    fn finish(self, Ending { result, settings }: &Ending, outlet: &mut Outlet) -> Result<()> {
        let error = result.as_ref().err().map(error_json);
        let outcome = json!({"tag": self.tag, "error": error, "notices": self.notices, "settings": settings});
        _ = writeln!(outlet.buffer, "{}", json!({"outcome": outcome}));
        Ok(())
    }
}
