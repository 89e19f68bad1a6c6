//! Finds what a name, a dotted name or a `*` refers to, from the innermost query outwards.

use wimble_sql::{Result, SqlError, Type, bail, error};

use super::naming::{self, Positioned};
use super::scope::{self, Column, Range, Reference};
use super::{Binder, Locate};
use crate::expr::{ColumnId, Expr};
use crate::parse::ast::{self, Ident};
use crate::parse::form;

impl Binder<'_> {
    pub(super) fn column(&mut self, names: &[Ident]) -> Result<Expr> {
        let (level, column, fields) = self.find_column(names)?;
        let argument = self.argument(|_, parameter| parameter == column.id).transpose()?;
        let column = argument.unwrap_or_else(|| self.refer(level, column.id, names[0].position()));
        fields.iter().try_fold(column, |value, name| self.field(value, name))
    }

    pub(super) fn refer(&mut self, level: usize, column: ColumnId, position: usize) -> Expr {
        self.references.push(Reference { level, column, position });
        self.columns.expr(column)
    }

    /// The level and the column that a dotted name starts with, and the names of the fields that follow.
    pub(super) fn find_column<'n>(&self, names: &'n [Ident]) -> Result<(usize, Column, &'n [Ident])> {
        for qualifiers in 1..names.len().min(4) {
            if let Some((level, range)) = self.find_range(&names[..qualifiers])? {
                let name = &names[qualifiers];
                if let Some(column) = only(self.matching_columns(name, range.columns.iter()), name)? {
                    return Ok((level, column.clone(), &names[qualifiers + 1..]));
                }
                // In Drill, `unnest(items) item` names its one column `item`, and `item.sku` reaches into that.
                if let Ok(Some((level, column))) = self.find_unqualified(&names[0])
                    && self.has_paths(column.id)
                {
                    return Ok((level, column.clone(), &names[1..]));
                }
                let [table, name] = [&names[qualifiers - 1], name].map(naming::identifier);
                let error = error!(UNDEFINED_COLUMN, "column {table}.{name} does not exist");
                return Err(naming::suggest(error, &name, range.columns.iter().map(|column| &*column.name)));
            }
        }
        match (self.find_unqualified(&names[0])?, names) {
            (Some((level, column)), [_, fields @ ..]) if fields.is_empty() || self.has_paths(column.id) => {
                Ok((level, column.clone(), fields))
            }
            (_, [name]) => match self.find_range(names)? {
                Some((level, Range { row: Some(row), .. })) => Ok((level, Column::new(self.label(name), *row), &[])),
                _ => Err(self.no_column(name)),
            },
            _ => Err(self.no_range(&names[names.len().min(3) - 2])),
        }
    }

    fn has_paths(&self, column: ColumnId) -> bool {
        matches!(self.columns.ty(column), Type::Struct(_) | Type::Variant | Type::Mixed)
    }

    fn open_levels(&self) -> impl Iterator<Item = (usize, &[Range])> {
        self.levels
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, level)| !level.shut)
            .map(|(index, level)| (index, &*level.ranges))
    }

    fn find_unqualified(&self, name: &Ident) -> Result<Option<(usize, &Column)>> {
        for (level, ranges) in self.open_levels() {
            if let Some(column) = only(self.matching_columns(name, scope::unqualified(ranges)), name)? {
                let holds = |range: &&Range| range.barred && range.columns.iter().any(|held| held.id == column.id);
                return ranges.iter().find(holds).map_or(Ok(Some((level, column))), |range| Err(barred(range)));
            }
        }
        Ok(None)
    }

    /// `names` ends in a table's name, after its schema and its database if it has them.
    fn find_range(&self, names: &[Ident]) -> Result<Option<(usize, &Range)>> {
        let Some((name, qualifiers)) = names.split_last() else { return Ok(None) };
        let schema = qualifiers.last().map(naming::identifier);
        for (level, ranges) in self.open_levels() {
            let named =
                ranges.iter().filter(|range| range.name.is_some() && (schema.is_none() || range.schema == schema));
            match self.matching(name, named, |range| (range.name.as_deref().unwrap_or_default(), false))[..] {
                [] => {}
                [range] if range.barred => return Err(barred(range)),
                [range] => return Ok(Some((level, range))),
                _ => bail!(AMBIGUOUS_ALIAS, "table reference \"{}\" is ambiguous", naming::identifier(name)),
            }
        }
        Ok(None)
    }

    fn no_column(&self, name: &Ident) -> SqlError {
        let name = naming::identifier(name);
        let columns = self.open_levels().flat_map(|(_, ranges)| scope::unqualified(ranges));
        let error = error!(UNDEFINED_COLUMN, "column \"{name}\" does not exist");
        naming::suggest(error, &name, columns.map(|column| &*column.name))
    }

    fn no_range(&self, name: &Ident) -> SqlError {
        let name = naming::identifier(name);
        let mut ranges = self.levels.iter().flat_map(|level| &level.ranges);
        if ranges.any(|range| range.name.as_ref() == Some(&name)) {
            return error!(UNDEFINED_TABLE, "invalid reference to FROM-clause entry for table \"{name}\"")
                .hint("To reference that table, you must mark this subquery with LATERAL.");
        }
        error!(UNDEFINED_TABLE, "missing FROM-clause entry for table \"{name}\"")
    }

    /// `t.*` as one value.
    pub(super) fn whole_row(&mut self, name: &ast::ObjectName) -> Result<Expr> {
        let names: Vec<_> = form::parts(name).into_iter().cloned().collect();
        match self.find_range(&names)? {
            Some((level, &Range { row: Some(row), .. })) => Ok(self.refer(level, row, name.position())),
            _ => Err(self.no_range(&names[names.len() - 1])),
        }
    }

    /// The columns of `t.*`, or the fields of `t.column.*`.
    pub(super) fn expand_range(&mut self, name: &ast::ObjectName) -> Result<Vec<(Column, Expr)>> {
        let names: Vec<_> = form::parts(name).into_iter().cloned().collect();
        if let Some((level, range)) = self.find_range(&names).at(name)? {
            let columns: Vec<_> = range.columns.iter().filter(|column| !column.hidden).cloned().collect();
            return Ok(self.expand(level, columns, name.position()));
        }
        match self.column(&names) {
            Ok(value) if matches!(value.ty, Type::Struct(_)) => self.expand_fields(value),
            _ => Err(self.no_range(&names[names.len() - 1])).at(name),
        }
    }

    pub(super) fn expand_star(&mut self, position: usize) -> Result<Vec<(Column, Expr)>> {
        let ranges = &self.level().ranges;
        if ranges.is_empty() {
            return Err(error!(SYNTAX_ERROR, "SELECT * with no tables specified is not valid")).at(&position);
        }
        let columns = scope::star(ranges).cloned().collect();
        Ok(self.expand(self.levels.len() - 1, columns, position))
    }

    fn expand(&mut self, level: usize, columns: Vec<Column>, position: usize) -> Vec<(Column, Expr)> {
        let values: Vec<_> = columns.iter().map(|column| self.refer(level, column.id, position)).collect();
        columns.into_iter().zip(values).collect()
    }

    pub(super) fn expand_fields(&mut self, value: Expr) -> Result<Vec<(Column, Expr)>> {
        let Some(fields) = value.ty.fields().map(<[_]>::to_vec) else {
            bail!(WRONG_OBJECT_TYPE, "type {} is not composite", value.ty.name());
        };
        let any_case = matches!(value.ty, Type::Struct(_));
        let values = self.fields(value)?;
        let columns = fields.into_iter().map(|field| Column { any_case, ..self.new_column(field.name, field.ty) });
        Ok(columns.zip(values).collect())
    }

    pub(super) fn new_column(&mut self, name: impl Into<String>, ty: Type) -> Column {
        let name = name.into();
        let id = self.columns.add(&name, ty);
        Column::new(name, id)
    }
}

fn only<'c>(found: Vec<&'c Column>, name: &Ident) -> Result<Option<&'c Column>> {
    if found.len() > 1 {
        bail!(AMBIGUOUS_COLUMN, "column reference \"{}\" is ambiguous", naming::identifier(name));
    }
    Ok(found.first().copied())
}

fn barred(range: &Range) -> SqlError {
    let name = range.name.as_deref().unwrap_or("unnamed_join");
    error!(INVALID_COLUMN_REFERENCE, "invalid reference to FROM-clause entry for table \"{name}\"")
        .detail("The combining JOIN type must be INNER or LEFT for a LATERAL reference.")
}
