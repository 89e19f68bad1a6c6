//! Fields, subscripts and slices of rows, arrays, `jsonb` and the nested values of files.

use wimble_sql::{Dialect, Result, SqlError, Type, Value, bail, error};

use super::scope::Table;
use super::{Binder, Locate, build, naming};
use crate::expr::Expr;
use crate::parse::ast::{self, AccessExpr, Subscript};

impl Binder<'_> {
    pub(super) fn access(&mut self, root: &ast::Expr, chain: &[AccessExpr]) -> Result<Expr> {
        let mut value = self.expr(root)?;
        let are_subscripts = |a: &_, b: &_| matches!((a, b), (AccessExpr::Subscript(_), AccessExpr::Subscript(_)));
        for run in chain.chunk_by(are_subscripts) {
            value = match run {
                [AccessExpr::Dot(ast::Expr::Identifier(name))] => self.field(value, name)?,
                [AccessExpr::Dot(_)] => return Err(SqlError::unsupported("row expansion via \"*\" here")),
                _ => {
                    let subscripts = run.iter().filter_map(|access| match access {
                        AccessExpr::Subscript(subscript) => Some(subscript),
                        AccessExpr::Dot(_) => None,
                    });
                    self.subscripts(value, &subscripts.collect::<Vec<_>>())?
                }
            };
        }
        Ok(value)
    }

    pub(super) fn field(&mut self, value: Expr, ident: &ast::Ident) -> Result<Expr> {
        let name = naming::identifier(ident);
        let (fields, any_case) = match &value.ty {
            Type::Variant | Type::Mixed => {
                return self.call("$path", vec![value, build::text(&ident.value, Type::Text)]);
            }
            Type::Row(fields) => (fields, false),
            Type::Struct(fields) => (fields, true),
            Type::Array(element) if matches!(element.leaf(), Type::Struct(_)) => {
                return Err(error!(WRONG_OBJECT_TYPE, "column notation .{name} applied to a list")
                    .hint("Pick an item with a subscript, or make rows of the items with FLATTEN or unnest."))
                .at(ident);
            }
            other => bail!(
                WRONG_OBJECT_TYPE,
                "column notation .{name} applied to type {}, which is not a composite type",
                other.name()
            ),
        };
        match self.matching(ident, fields.iter().enumerate(), |(_, field)| (&field.name, any_case))[..] {
            [(index, _)] => Ok(build::field(value, index)),
            [] => {
                let error = match value.ty {
                    Type::Struct(_) => error!(UNDEFINED_COLUMN, "field \"{name}\" does not exist"),
                    _ => error!(UNDEFINED_COLUMN, "could not identify column \"{name}\" in record data type"),
                };
                Err(naming::suggest(error, &name, fields.iter().map(|field| &*field.name))).at(ident)
            }
            _ => Err(error!(AMBIGUOUS_COLUMN, "column reference \"{name}\" is ambiguous")).at(ident),
        }
    }

    /// A file's list of lists may be ragged, which no client expects of an array.
    pub(super) fn lists_of_lists_as_jsonb(&mut self, Table { plan, mut columns }: Table) -> Result<Table> {
        let mut documents = Vec::new();
        for column in &mut columns {
            let list = self.columns.expr(column.id);
            if self.reads_lists_of_lists && list.ty.dimensions() > 1 && !list.ty.is_document() {
                column.id = self.columns.add(&column.name, Type::Variant);
                documents.push((column.id, self.convert(list, &Type::Variant)?));
            }
        }
        Ok(Table { plan: build::map(plan, documents), columns })
    }

    /// Every field of a row or a struct.
    pub(super) fn fields(&mut self, row: Expr) -> Result<Vec<Expr>> {
        let count = row.ty.fields().map_or(0, <[_]>::len);
        (0..count).map(|index| Ok(build::field(self.reuse(&row)?, index))).collect()
    }

    fn subscripts(&mut self, value: Expr, subscripts: &[&Subscript]) -> Result<Expr> {
        let mut indexes = Vec::new();
        for subscript in subscripts {
            match subscript {
                Subscript::Index { index } => indexes.push(index),
                Subscript::Slice { .. } => return self.slice(value, subscripts),
            }
        }
        // To PostgreSQL, too few subscripts or too many give NULL. A file's list of lists is not one array, though.
        let is_made = !self.reads_lists_of_lists && self.dialect == Dialect::Postgres;
        let dimensions = value.ty.dimensions();
        let has_paths = value.ty.is_document();
        if dimensions > 0 && !has_paths && (indexes.len() > dimensions || is_made && indexes.len() < dimensions) {
            return Ok(build::null(value.ty.leaf().clone()));
        }
        indexes.into_iter().try_fold(value, |value, index| self.subscript(value, index).at(index))
    }

    fn subscript(&mut self, value: Expr, index: &ast::Expr) -> Result<Expr> {
        let index = self.expr(index)?;
        let is_key = index.ty.is_string() || index.ty == Type::Unknown;
        match (value.ty.clone(), index.as_constant()) {
            (Type::Array(element), _) => {
                let offset = self.offset(index)?;
                Ok(build::hidden("$item", vec![value, offset], (*element).clone()))
            }
            (Type::Jsonb, _) => {
                let key = if is_key { self.convert(index, &Type::Text)? } else { self.position(index)? };
                let key = self.convert(key, &Type::Text)?;
                self.call("#>", vec![value, build::hidden("$make_array", vec![key], Type::array(Type::Text))])
            }
            (Type::Variant | Type::Mixed, _) => {
                let key = if is_key {
                    self.convert(index, &Type::Text)?
                } else {
                    self.offset(index).and_then(|offset| self.convert(offset, &Type::Int4))?
                };
                self.call("$path", vec![value, key])
            }
            (Type::Struct(_), Some(Value::Text(key))) => self.field(value, &ast::Ident::with_quote('`', &**key)),
            (other, _) => Err(no_subscripts(&other)),
        }
    }

    fn position(&mut self, index: Expr) -> Result<Expr> {
        let coerced = self.try_coerce(index, &Type::Int4, wimble_sql::cast::Coercion::Assignment)?;
        coerced.ok_or_else(|| error!(DATATYPE_MISMATCH, "array subscript must have type integer"))
    }

    /// A subscript as a `bigint` that counts from 0. Drill's do, and PostgreSQL's count from 1.
    fn offset(&mut self, index: Expr) -> Result<Expr> {
        let position = self.position(index)?;
        let position = self.convert(position, &Type::Int8)?;
        if self.dialect == Dialect::Drill {
            return Ok(position);
        }
        let offset = self.call("-", vec![position, build::integer(1, Type::Int8)])?;
        Ok(self.fold(offset))
    }

    /// If any subscript is a slice, all are, and `[n]` is `[:n]`.
    fn slice(&mut self, array: Expr, subscripts: &[&Subscript]) -> Result<Expr> {
        match array.ty {
            Type::Array(_) => {}
            Type::Jsonb => bail!(DATATYPE_MISMATCH, "jsonb subscript does not support slices"),
            _ => return Err(no_subscripts(&array.ty)),
        }
        let ty = array.ty.clone();
        let mut args = vec![array];
        for subscript in subscripts {
            let bounds = match subscript {
                Subscript::Index { index } => [None, Some(index)],
                Subscript::Slice { lower_bound, upper_bound, stride } => {
                    super::refuse([(stride.is_some(), "a stride in a slice")])?;
                    [lower_bound.as_ref(), upper_bound.as_ref()]
                }
            };
            for (bound, default) in bounds.into_iter().zip([0, i32::MAX.into()]) {
                args.push(match bound {
                    Some(bound) => self.expr(bound).and_then(|index| self.offset(index)).at(bound)?,
                    None => build::integer(default, Type::Int8),
                });
            }
        }
        Ok(build::hidden("$slice", args, ty))
    }
}

fn no_subscripts(ty: &Type) -> SqlError {
    error!(DATATYPE_MISMATCH, "cannot subscript type {} because it does not support subscripting", ty.name())
}
