//! Comparisons of values and of rows: the operators, `BETWEEN`, `IN` with a list, and `ANY` with an array.

use std::cmp::Ordering;

use wimble_sql::{Result, SqlError, Type, Value, bail, cast, error, nested};

use super::literal;
use super::{Binder, Locate, build, coerce};
use crate::expr::{Comparison, Expr, ExprKind};
use crate::parse::{ast, form};

/// A row that is written out compares field by field, with NULLs unknown. Any other row is one value.
pub enum Operand {
    Scalar(Expr),
    Row(Vec<Expr>),
}

const SYMBOLS: [(&str, Comparison); 6] = [
    ("=", Comparison::Eq),
    ("<>", Comparison::NotEq),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEq),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEq),
];

pub fn comparison_of(symbol: &str) -> Option<Comparison> {
    SYMBOLS.iter().find(|(listed, _)| *listed == symbol).map(|(_, comparison)| *comparison)
}

fn opposite(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Eq | Comparison::Same => Comparison::NotEq,
        Comparison::NotEq => Comparison::Eq,
        Comparison::Less => Comparison::GreaterOrEq,
        Comparison::LessOrEq => Comparison::Greater,
        Comparison::Greater => Comparison::LessOrEq,
        Comparison::GreaterOrEq => Comparison::Less,
    }
}

impl Binder<'_> {
    pub(super) fn operand(&mut self, expr: &ast::Expr) -> Result<Operand> {
        let ast::Expr::Tuple(items) = form::unwrapped(expr) else { return self.expr(expr).map(Operand::Scalar) };
        let mut fields = Vec::new();
        for item in items {
            match self.expansion(item)? {
                Some(columns) => fields.extend(columns.into_iter().map(|(_, value)| value)),
                None => fields.push(self.expr(item)?),
            }
        }
        Ok(Operand::Row(fields))
    }

    /// The operand as one value.
    pub(super) fn whole(&mut self, operand: Operand) -> Result<Expr> {
        match operand {
            Operand::Scalar(value) => Ok(value),
            Operand::Row(items) => {
                let items: Result<Vec<_>> = items.into_iter().map(|item| self.settle(item)).collect();
                Ok(build::anonymous_row(items?))
            }
        }
    }

    fn reuse_operand(&mut self, operand: &Operand) -> Result<Operand> {
        Ok(match operand {
            Operand::Scalar(value) => Operand::Scalar(self.reuse(value)?),
            Operand::Row(items) => Operand::Row(items.iter().map(|item| self.reuse(item)).collect::<Result<_>>()?),
        })
    }

    pub(super) fn comparison(&mut self, comparison: Comparison, left: &ast::Expr, right: &ast::Expr) -> Result<Expr> {
        let left = self.operand(left)?;
        let right = match (&left, form::unwrapped(right)) {
            (Operand::Row(items), ast::Expr::Subquery(query)) => self.row_subquery(query, items.len()).at(right)?,
            _ => self.operand(right)?,
        };
        self.compare_operands(comparison, left, right)
    }

    pub(super) fn compare_operands(&mut self, comparison: Comparison, left: Operand, right: Operand) -> Result<Expr> {
        match (left, right) {
            (Operand::Row(left), Operand::Row(right)) => self.compare_rows(comparison, left, right),
            (left, right) => {
                let (left, right) = (self.whole(left)?, self.whole(right)?);
                self.compare(comparison, left, right)
            }
        }
    }

    fn compare_rows(&mut self, comparison: Comparison, left: Vec<Expr>, right: Vec<Expr>) -> Result<Expr> {
        if left.len() != right.len() {
            bail!(SYNTAX_ERROR, "unequal number of entries in row expressions");
        }
        let mut pairs = left.into_iter().zip(right);
        let strict = match comparison {
            Comparison::Less | Comparison::LessOrEq => Comparison::Less,
            Comparison::Greater | Comparison::GreaterOrEq => Comparison::Greater,
            _ => {
                let tests = pairs.map(|(left, right)| self.compare(comparison, left, right)).collect::<Result<_>>()?;
                return Ok(if comparison == Comparison::NotEq { build::or(tests) } else { build::and(tests) });
            }
        };
        // The first pair that is not equal decides, even if it is unknown.
        let (left, right) = pairs.next_back().ok_or_else(|| SqlError::unsupported("comparing rows of zero length"))?;
        let last = self.compare(comparison, left, right)?;
        let mut branches = Vec::new();
        for (left, right) in pairs {
            let (left_again, right_again) = (self.reuse(&left)?, self.reuse(&right)?);
            let differ = self.compare(Comparison::NotEq, left_again, right_again)?;
            branches.push((build::is_not_false(differ), self.compare(strict, left, right)?));
        }
        Ok(if branches.is_empty() { last } else { build::case(branches, last) })
    }

    pub(super) fn compare(&mut self, comparison: Comparison, left: Expr, right: Expr) -> Result<Expr> {
        let is_bare_null = |expr: &Expr| expr.ty == Type::Unknown && expr.as_constant() == Some(&Value::Null);
        if comparison == Comparison::Same && (is_bare_null(&left) || is_bare_null(&right)) {
            return Ok(build::is_null(self.settle(if is_bare_null(&left) { right } else { left })?));
        }
        let left = self.fit_literal(left, &right.ty)?;
        let right = self.fit_literal(right, &left.ty)?;
        let ty = comparison_type(comparison, &left.ty, &right.ty)?;
        Ok(Expr::compare(comparison, self.compared_as(left, &ty)?, self.compared_as(right, &ty)?))
    }

    /// Types a literal so that the other side of a comparison needs the least casting.
    fn fit_literal(&mut self, literal: Expr, other: &Type) -> Result<Expr> {
        match (&literal.ty, other) {
            (Type::Unknown, Type::Decimal { .. }) => {
                self.convert(literal, &Type::Numeric).and_then(|number| self.narrow(number))
            }
            (_, Type::Decimal { .. }) => self.narrow(literal),
            _ => Ok(literal),
        }
    }

    /// Leaves out a cast that only widens a length or a precision.
    fn compared_as(&mut self, expr: Expr, ty: &Type) -> Result<Expr> {
        match (&expr.ty, ty) {
            (Type::Decimal { scale, .. }, Type::Decimal { scale: wanted, .. }) if scale == wanted => Ok(expr),
            (Type::Char(_), Type::Char(None)) => Ok(expr),
            _ => self.convert(expr, ty),
        }
    }

    pub(super) fn between(&mut self, args: &[&ast::Expr], is_symmetric: bool) -> Result<Expr> {
        let [value, low, high] = [self.operand(args[0])?, self.operand(args[1])?, self.operand(args[2])?];
        let mut within = |low: &Operand, high: &Operand| {
            let tests = [(Comparison::GreaterOrEq, low), (Comparison::LessOrEq, high)].map(|(comparison, bound)| {
                let (value, bound) = (self.reuse_operand(&value)?, self.reuse_operand(bound)?);
                self.compare_operands(comparison, value, bound)
            });
            tests.into_iter().collect::<Result<_>>().map(build::and)
        };
        if is_symmetric { Ok(build::or(vec![within(&low, &high)?, within(&high, &low)?])) } else { within(&low, &high) }
    }

    pub(super) fn in_list(&mut self, left: &ast::Expr, list: &[ast::Expr]) -> Result<Expr> {
        match self.operand(left)? {
            Operand::Scalar(value) => {
                let items = self.exprs(list)?;
                self.equals_any(value, items)
            }
            row => {
                let tests = list.iter().map(|item| {
                    let (row, item) = (self.reuse_operand(&row)?, self.operand(item)?);
                    self.compare_operands(Comparison::Eq, row, item)
                });
                tests.collect::<Result<_>>().map(build::or)
            }
        }
    }

    fn equals_any(&mut self, mut value: Expr, items: Vec<Expr>) -> Result<Expr> {
        self.evaluate_once(&mut value);
        let (constants, mut others): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| item.as_constant().is_some());
        let mut tests = Vec::new();
        match self.among_constants(&value, &constants)? {
            Some(test) => tests.push(test),
            None => others.extend(constants),
        }
        for item in others {
            let value = self.reuse(&value)?;
            tests.push(self.compare(Comparison::Eq, value, item)?);
        }
        Ok(build::or(tests))
    }

    /// One test for several constants, if they have a type in common with the value.
    fn among_constants(&mut self, value: &Expr, constants: &[Expr]) -> Result<Option<Expr>> {
        let Ok(common) = coerce::common_type(std::iter::once(value).chain(constants), "IN") else { return Ok(None) };
        if constants.len() < 2 || common.element().is_some() || common == Type::Json {
            return Ok(None);
        }
        let mut value = self.reuse(value)?;
        // Exact numbers meet at a type that holds them all, and a file's loose column has rules of its own.
        let is_common_used = !common.is_numeric() && !matches!(common, Type::Drifted | Type::Variant | Type::Mixed);
        if is_common_used && !value.ty.is_string() && !common.is_float() || value.ty == Type::Unknown {
            value = self.convert(value, &common)?;
        }
        let mut items = Vec::with_capacity(constants.len());
        let mut ty = value.ty.clone();
        for constant in constants.iter().cloned() {
            let item = if is_common_used { self.convert(constant, &common)? } else { self.fit_literal(constant, &ty)? };
            if item.as_constant() != Some(&Value::Null) {
                let Some(wider) = cast::comparison_type(&ty, &item.ty) else { return Ok(None) };
                ty = wider;
            }
            items.push(item);
        }
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            let ExprKind::Constant(constant) = self.convert(item, &ty)?.kind else { return Ok(None) };
            values.push(constant);
        }
        let unknown = values.iter().any(Value::is_null).then(|| build::null(Type::Bool));
        values.retain(|value| !value.is_null());
        let value = Box::new(self.convert(value, &ty)?);
        let test = (!values.is_empty()).then_some(Expr { kind: ExprKind::InList(value, values), ty: Type::Bool });
        Ok(Some(build::or(test.into_iter().chain(unknown).collect())))
    }

    /// `left symbol right`, or its negation, for one item of an array or one row of a subquery.
    pub(super) fn test(&mut self, symbol: &str, negated: bool, left: Operand, right: Operand) -> Result<Expr> {
        if let Some(comparison) = comparison_of(symbol) {
            return self.compare_operands(if negated { opposite(comparison) } else { comparison }, left, right);
        }
        let args = vec![self.whole(left)?, self.whole(right)?];
        let test = self.call(symbol, args)?;
        if test.ty != Type::Bool {
            bail!(WRONG_OBJECT_TYPE, "op ANY/ALL (array) requires operator to yield boolean");
        }
        Ok(build::not_if(negated, test))
    }

    /// Whether the test holds, or with `negated` fails, for any item of an array or any row of a subquery.
    pub(super) fn any(&mut self, left: &ast::Expr, symbol: &str, negated: bool, right: &ast::Expr) -> Result<Expr> {
        if let ast::Expr::Subquery(query) = right {
            return self.any_of_query(left, symbol, negated, query);
        }
        let (mut value, mut array) = (self.expr(left)?, self.expr(right)?);
        if array.ty == Type::Unknown {
            value = self.settle(value)?;
            let element = Type::from_oid(value.ty.oid()).filter(|_| !value.ty.is_variant()).unwrap_or(Type::Text);
            let ty = literal::target_for(&array, &Type::array(element));
            array = self.convert(array, &ty)?;
        }
        if array.ty.element().is_none() {
            return Err(error!(WRONG_OBJECT_TYPE, "op ANY/ALL (array) requires array on right side")).at(right);
        }
        let comparison =
            comparison_of(symbol).map(|comparison| if negated { opposite(comparison) } else { comparison });
        match (self.items_of(&array)?.filter(|items| !items.is_empty()), comparison) {
            (Some(items), Some(Comparison::Eq)) => {
                let ty = comparison_type(Comparison::Eq, &value.ty, array.ty.leaf())?;
                let value = self.convert(value, &ty)?;
                self.equals_any(value, items)
            }
            (Some(items), _) => {
                self.evaluate_once(&mut value);
                let tests = items.into_iter().map(|item| {
                    let value = self.reuse(&value)?;
                    self.test(symbol, negated, Operand::Scalar(value), Operand::Scalar(item))
                });
                tests.collect::<Result<_>>().map(build::or)
            }
            (None, Some(comparison)) => {
                let ty = comparison_type(comparison, &value.ty, array.ty.leaf())?;
                let array_type = literal::nested(&ty, array.ty.dimensions());
                Ok(any_item(comparison, self.convert(value, &ty)?, self.convert(array, &array_type)?))
            }
            (None, None) => self.any_of_items(value, symbol, negated, array),
        }
    }

    /// The items of an array of one dimension that is a constant or a constructor.
    pub(super) fn items_of(&mut self, array: &Expr) -> Result<Option<Vec<Expr>>> {
        let Some(element) = array.ty.element().filter(|element| element.element().is_none()) else { return Ok(None) };
        if let Some(items) = build::arguments_of(array, "$make_array") {
            return Ok(Some(items.to_vec()));
        }
        let Some(constant) = array.as_constant().filter(|constant| !constant.is_null()) else { return Ok(None) };
        self.count_copies(nested::array_len(constant.datum()))?;
        let items = nested::array_items(constant.datum());
        Ok(Some(items.map(|item| Expr::constant(item.to_value(), element.clone())).collect()))
    }
}

pub fn comparison_type(comparison: Comparison, left: &Type, right: &Type) -> Result<Type> {
    cast::comparison_type(left, right).ok_or_else(|| {
        if left.oid() == right.oid() && left.dimensions() != right.dimensions() {
            return wimble_sql::SqlError::unsupported("comparing arrays of different dimensions");
        }
        let symbol = SYMBOLS.iter().find(|(_, listed)| *listed == comparison).map_or("=", |(symbol, _)| symbol);
        error!(UNDEFINED_FUNCTION, "operator does not exist: {} {symbol} {}", left.name(), right.name())
            .hint("No operator matches the given name and argument types. You might need to add explicit type casts.")
    })
}

/// `value comparison ANY (array)`, where the array's items have the value's type.
pub fn any_item(comparison: Comparison, value: Expr, array: Expr) -> Expr {
    let passes =
        [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|order| build::boolean(comparison.holds(order)));
    build::hidden("$any", [value, array].into_iter().chain(passes).collect(), Type::Bool)
}
