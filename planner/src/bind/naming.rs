//! The names that PostgreSQL gives to columns that have no alias, and the places that its errors point at.

use wimble_sql::{Result, SqlError, error};

use crate::parse::ast::{self, AccessExpr, Expr};
use crate::parse::{Name, form, types};

pub const NAMELESS: &str = "?column?";

pub fn identifier(ident: &ast::Ident) -> String {
    Name::from(ident).identifier()
}

/// sqlparser takes any word for the name of a table.
pub fn refuse_reserved(ident: &ast::Ident) -> Result<()> {
    if Name::from(ident).is_reserved() {
        return Err(locate(error!(SYNTAX_ERROR, "syntax error at or near \"{}\"", ident.value), ident));
    }
    Ok(())
}

/// A name, and whether it holds against the name of a cast or a `CASE` around it.
/// `subquery_name` names the one column of a subquery.
pub fn column_name(expr: &Expr, subquery_name: &dyn Fn() -> String) -> Option<(String, bool)> {
    let inner = |expr| column_name(expr, subquery_name);
    let or_weak = |expr: Option<_>, name: String| expr.and_then(inner).filter(|name| name.1).unwrap_or((name, false));
    let name = match expr {
        Expr::Identifier(name) | Expr::Named { name, .. } => identifier(name),
        Expr::CompoundIdentifier(names) => identifier(names.last()?),
        Expr::QualifiedWildcard(name, _) => identifier(form::parts(name).last()?),
        Expr::CompoundFieldAccess { root, access_chain } => {
            let field = access_chain.iter().rev().find_map(|access| match access {
                AccessExpr::Dot(field) => inner(field),
                AccessExpr::Subscript(_) => None,
            });
            return field.or_else(|| inner(root));
        }
        Expr::Nested(expr) | Expr::Collate { expr, .. } => return inner(expr),
        Expr::Cast { expr, data_type, .. } => return Some(or_weak(Some(expr), types::column_name(data_type))),
        Expr::Case { else_result, .. } => return Some(or_weak(else_result.as_deref(), "case".into())),
        Expr::Function(function) => match identifier(form::parts(&function.name).last()?) {
            name if name == form::ARRAY_OF_QUERY => "array".into(),
            name if name == form::JSON_ARRAY_OF_QUERY => "json_array".into(),
            name if name.starts_with(|c: char| c.is_ascii_punctuation() && c != '_') => return None,
            name => name,
        },
        Expr::Array(_) => "array".into(),
        Expr::Tuple(_) => "row".into(),
        Expr::Exists { .. } => "exists".into(),
        Expr::Subquery(_) => subquery_name(),
        _ => return None,
    };
    Some((name, true))
}

/// Drill names a column that is computed by its place.
pub fn drill_name(index: usize) -> String {
    format!("EXPR${index}")
}

/// The name that a select item ends in, if it is a column or a field of one.
pub fn last_ident(expr: &Expr) -> Option<&ast::Ident> {
    match form::unwrapped(expr) {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(names) => names.last(),
        _ => None,
    }
}

pub trait Positioned {
    /// The character in the statement's text, counted from 1, or 0 if that is not known.
    fn position(&self) -> usize;
}

pub fn locate(error: SqlError, place: &impl Positioned) -> SqlError {
    match error.position.unwrap_or_else(|| place.position()) {
        0 => error,
        position => error.at(position),
    }
}

impl Positioned for usize {
    fn position(&self) -> usize {
        *self
    }
}

impl Positioned for ast::Ident {
    fn position(&self) -> usize {
        form::position(self.span)
    }
}

impl Positioned for ast::ObjectName {
    fn position(&self) -> usize {
        form::parts(self).first().map_or(0, |name| name.position())
    }
}

/// A call or an operator is at its name, and anything else at its first operand.
impl Positioned for Expr {
    fn position(&self) -> usize {
        match self {
            Expr::Identifier(name) => name.position(),
            Expr::CompoundIdentifier(names) => names[0].position(),
            Expr::QualifiedWildcard(name, _) => name.position(),
            Expr::Function(function) => function.name.position(),
            Expr::Value(value) => form::position(value.span),
            Expr::Case { case_token, .. } => form::position(case_token.0.span),
            Expr::Tuple(items) | Expr::Array(ast::Array { elem: items, .. }) => items.first().map_or(0, Self::position),
            Expr::Nested(expr)
            | Expr::IsNull(expr)
            | Expr::IsNotNull(expr)
            | Expr::IsDistinctFrom(expr, _)
            | Expr::Cast { expr, .. }
            | Expr::Collate { expr, .. }
            | Expr::InList { expr, .. }
            | Expr::InSubquery { expr, .. }
            | Expr::AnyOp { left: expr, .. }
            | Expr::AllOp { left: expr, .. }
            | Expr::CompoundFieldAccess { root: expr, .. } => expr.position(),
            Expr::Subquery(query) | Expr::Exists { subquery: query, .. } => {
                query.body.as_select().map_or(0, |select| form::position(select.select_token.0.span))
            }
            _ => 0,
        }
    }
}

/// A hint that names the closest few of the candidates, if any is close.
pub fn suggest<'a>(error: SqlError, name: &str, candidates: impl Iterator<Item = &'a str>) -> SqlError {
    const SUGGESTIONS_MAX: usize = 3;
    let name = name.to_lowercase();
    let distance = |candidate: &str| strsim::osa_distance(&name, &candidate.to_lowercase());
    let limit = (name.chars().count() / 2).clamp(1, 3);
    let similar = candidates.filter(|candidate| candidate.len().abs_diff(name.len()) <= 4 * limit);
    let mut close: Vec<_> = similar.map(|text| (distance(text), text)).filter(|close| close.0 <= limit).collect();
    close.sort_unstable();
    close.dedup();
    let names: Vec<_> = close.iter().take(SUGGESTIONS_MAX).map(|(_, name)| format!("\"{name}\"")).collect();
    if names.is_empty() { error } else { error.hint(format!("Perhaps you meant {}.", names.join(" or "))) }
}
