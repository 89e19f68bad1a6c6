//! Literals, parameters, array constructors and the casts that a statement writes out.

use foldhash::HashMap;
use wimble_sql::cast::{self, Coercion};
use wimble_sql::{Result, SqlError, SqlState, Type, Value, bail, error};

use super::{Binder, Parameters, build};
use crate::expr::{ColumnId, Expr, ExprKind};
use crate::parse::types::{self, ARRAY_DIMENSIONS_MAX, TypeName};
use crate::parse::{ast, form};

/// The protocol counts parameters in 16 bits.
const PARAMETERS_MAX: usize = u16::MAX as usize;

/// While a statement is only described, a column stands for each parameter.
pub struct Placeholders<'a> {
    pub given: Parameters<'a>,
    types: Vec<Type>,
    columns: HashMap<usize, ColumnId>,
    indexes: HashMap<ColumnId, usize>,
}

impl<'a> Placeholders<'a> {
    pub fn new(given: Parameters<'a>) -> Self {
        let types = match given {
            Parameters::Types(types) => types.to_vec(),
            Parameters::Values(values) => values.iter().map(|(ty, _)| ty.clone()).collect(),
        };
        Self { given, types, columns: HashMap::default(), indexes: HashMap::default() }
    }

    pub fn into_types(self) -> Vec<Type> {
        self.types.into_iter().map(|ty| if ty == Type::Unknown { Type::Text } else { ty }).collect()
    }

    pub fn stands_for_parameter(&self, column: ColumnId) -> bool {
        self.indexes.contains_key(&column)
    }
}

impl Binder<'_> {
    pub(super) fn literal(&mut self, literal: &ast::ValueWithSpan) -> Result<Expr> {
        match &literal.value {
            ast::Value::Null => Ok(build::null(Type::Unknown)),
            ast::Value::Boolean(value) => Ok(build::boolean(*value)),
            ast::Value::Number(digits, _) => match digits.parse::<i64>() {
                Ok(value) if i32::try_from(value).is_ok() => Ok(build::integer(value, Type::Int4)),
                Ok(value) => Ok(build::integer(value, Type::Int8)),
                Err(_) => {
                    let number = self.convert(build::text(digits, Type::Unknown), &Type::Numeric)?;
                    self.narrow(number)
                }
            },
            ast::Value::SingleQuotedString(text) => {
                self.literal_positions.insert(text.as_str().into(), form::position(literal.span));
                Ok(build::text(text, Type::Unknown))
            }
            ast::Value::Placeholder(name) => self.parameter(name),
            other => Err(SqlError::unsupported(format_args!("the literal {other}"))),
        }
    }

    fn parameter(&mut self, name: &str) -> Result<Expr> {
        let missing = || error!(UNDEFINED_PARAMETER, "there is no parameter {name}");
        let number = name[1..].parse().ok().filter(|number| (1..=PARAMETERS_MAX).contains(number));
        let index = number.ok_or_else(missing)? - 1;
        if !self.frames.is_empty() {
            return self.argument(|place, _| place == index).ok_or_else(missing)?;
        }
        let placeholders = &mut self.placeholders;
        if let Parameters::Values(values) = placeholders.given {
            let (ty, value) = values.get(index).ok_or_else(missing)?;
            let constant = Expr::constant(value.clone(), ty.clone());
            return if *ty == Type::Numeric { self.narrow(constant) } else { Ok(constant) };
        }
        placeholders.types.resize(placeholders.types.len().max(index + 1), Type::Unknown);
        let ty = placeholders.types[index].clone();
        let column = *placeholders.columns.entry(index).or_insert_with(|| self.columns.add(name, ty.clone()));
        placeholders.indexes.insert(column, index);
        Ok(Expr { kind: ExprKind::Column(column), ty })
    }

    /// The first context that needs a type of a parameter decides it.
    pub(super) fn infer_parameter(&mut self, column: ColumnId, wanted: &Type) -> Expr {
        let Some(index) = self.placeholders.indexes.get(&column) else { return build::null(wanted.clone()) };
        let ty = &mut self.placeholders.types[*index];
        if *ty == Type::Unknown {
            *ty = Type::from_oid(wanted.oid()).unwrap_or(Type::Text);
        }
        Expr { kind: ExprKind::Column(column), ty: ty.clone() }
    }

    /// `element` is the type that a cast around the constructor gives its items.
    pub(super) fn array(&mut self, items: &[ast::Expr], element: Option<&TypeName>) -> Result<Expr> {
        let mut bound = Vec::with_capacity(items.len());
        for item in items {
            bound.push(match (form::unwrapped(item), element) {
                (ast::Expr::Array(inner), _) => self.array(&inner.elem, element)?,
                (_, Some(element)) => match self.expr(item)? {
                    inner if inner.ty.element().is_some() => self.cast(inner, &element.array())?,
                    scalar => self.cast(scalar, element)?,
                },
                (_, None) => self.expr(item)?,
            });
        }
        let bound = self.unify(bound, "ARRAY")?;
        let Some(ty) = bound.first().map(|item| &item.ty).or(element.map(|element| &element.ty)) else {
            let error = error!(INDETERMINATE_DATATYPE, "cannot determine type of empty array");
            return Err(error.hint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."));
        };
        let ty = Type::array(ty.clone());
        if ty.dimensions() > ARRAY_DIMENSIONS_MAX {
            bail!(
                PROGRAM_LIMIT_EXCEEDED,
                "number of array dimensions exceeds the maximum allowed ({ARRAY_DIMENSIONS_MAX})"
            );
        }
        Ok(self.fold(build::hidden("$make_array", bound, ty)))
    }

    pub(super) fn written_cast(&mut self, expr: &ast::Expr, data_type: &ast::DataType) -> Result<Expr> {
        let target = types::resolve(data_type, self.dialect).or_else(|error| match data_type {
            ast::DataType::Custom(name, _) if error.state == SqlState::UNDEFINED_OBJECT => {
                self.row_type(name).map(TypeName::from).map_err(|_| error)
            }
            _ => Err(error),
        })?;
        if let (ast::Expr::Array(array), Some(element)) = (form::unwrapped(expr), target.element()) {
            return self.array(&array.elem, Some(&element));
        }
        let bound = self.expr(expr)?;
        self.cast(bound, &target)
    }

    pub(super) fn cast(&mut self, expr: Expr, target: &TypeName) -> Result<Expr> {
        let TypeName { ty, precision, interval_fields, digits } = target;
        let ty = &target_for(&expr, ty);
        if cast::coercion(&expr.ty, ty).is_none() {
            bail!(CANNOT_COERCE, "cannot cast type {} to {}", expr.ty.name(), ty.name());
        }
        let modifier = |value: i64| build::integer(value, Type::Int4);
        let mut expr = match interval_fields.map(|fields| build::text(fields, Type::Text)) {
            Some(fields) if expr.ty == Type::Unknown && expr.as_constant().is_some() => {
                self.call("$interval_literal", vec![expr, fields])?
            }
            Some(fields) => {
                let interval = self.convert(expr, ty)?;
                self.call("$interval_fields", vec![interval, fields])?
            }
            // A value keeps its scale as a `numeric`, so one that has a fixed scale stays a `Decimal`.
            None if *ty == Type::Numeric => match expr.ty.as_decimal() {
                Some(decimal) if expr.as_constant().is_none() => self.convert(expr, &decimal)?,
                _ => self.convert(expr, ty).and_then(|number| self.narrow(number))?,
            },
            None => self.try_coerce(expr, ty, Coercion::Explicit)?.expect("the cast exists"),
        };
        if let Some(precision) = precision {
            expr = self.call("$precision", vec![expr, modifier(*precision)])?;
        }
        if let Some((precision, scale)) = digits {
            let number = self.convert(expr, &Type::Numeric)?;
            expr = build::hidden("$constrain", vec![number, modifier(*precision), modifier(*scale)], Type::Numeric);
        }
        Ok(expr)
    }
}

/// An array of this many dimensions.
pub fn nested(leaf: &Type, dimensions: usize) -> Type {
    (0..dimensions).fold(leaf.clone(), |ty, _| Type::array(ty))
}

/// PostgreSQL's array types say nothing of dimensions, so those of the value that is cast are kept.
pub fn target_for(expr: &Expr, ty: &Type) -> Type {
    let dimensions = match (&expr.ty, expr.as_constant()) {
        _ if ty.element().is_none() => return ty.clone(),
        (from, Some(Value::Text(text))) if from.is_string() || *from == Type::Unknown => {
            let opening = text.chars().take_while(|c| *c == '{' || c.is_whitespace());
            opening.filter(|c| *c == '{').count().min(ARRAY_DIMENSIONS_MAX)
        }
        (from, _) => from.dimensions(),
    };
    if dimensions > 1 || expr.ty.element().is_some() {
        nested(ty.leaf(), dimensions)
    } else {
        Type::array(ty.leaf().clone())
    }
}
