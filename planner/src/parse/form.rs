//! How the forms that sqlparser's tree has no node for are kept in it.
//!
//! Each is a call, or a name, that starts with `$`. No bare name in a statement can, so none is mistaken for one.
//! An operator is a call named by its symbol, which keeps its position for errors.

use datafusion_sql::sqlparser::tokenizer::Span;

use super::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident, ObjectName, Value,
};

/// `$and(a, b, …)`: one flat call for a whole chain.
pub const AND: &str = "$and";
pub const OR: &str = "$or";
pub const NOT: &str = "$not";
/// `$between(x, low, high)`.
pub const BETWEEN: &str = "$between";
pub const BETWEEN_SYMMETRIC: &str = "$between_symmetric";
/// `$array(subquery)`.
pub const ARRAY_OF_QUERY: &str = "$array";
pub const JSON_ARRAY_OF_QUERY: &str = "$json_array";
/// `FROM json_table($json_table(value, variables, is_silent, rows))`.
pub const JSON_TABLE: &str = "$json_table";
/// `$json_path_rows(path, columns…)`. A column is more such rows, or an `Expr::Named` over the three names below.
pub const JSON_PATH_ROWS: &str = "$json_path_rows";
pub const JSON_ITEM: &str = "$json_item";
pub const JSON_ORDINALITY: &str = "$json_ordinality";
pub const JSON_VARIABLES: &str = "$json_variables";
/// `f($variadic => array)`.
pub const VARIADIC: &str = "$variadic";
/// `$grouping_sets(…)`. `ROLLUP` and `CUBE` are calls by their own names.
pub const GROUPING_SETS: &str = "$grouping_sets";
/// `GROUP BY $distinct, …`.
pub const DISTINCT: &str = "$distinct";
/// `SELECT $nothing`: an empty select list.
pub const NOTHING: &str = "$nothing";
/// `t.$star`, since sqlparser lets nothing follow `t.*`.
pub const STAR: &str = "$star";
/// `LIMIT $with_ties(count)`.
pub const WITH_TIES: &str = "$with_ties";
/// `FROM $rows_from(f(), g())`.
pub const ROWS_FROM: &str = "$rows_from";
/// `USING (k, $alias.name)`.
pub const USING_ALIAS: &str = "$alias";
/// A frame's exclusion is its window's first item of `PARTITION BY`.
pub const EXCLUDE_CURRENT_ROW: &str = "$exclude_current_row";
pub const EXCLUDE_GROUP: &str = "$exclude_group";
pub const EXCLUDE_TIES: &str = "$exclude_ties";
/// After the CTE that it belongs to: `$cycle(columns) AS (VALUES (mark, path[, if_cycle, otherwise]))`.
pub const CYCLE: &str = "$cycle";
/// Likewise: `$search_depth(columns) AS (VALUES (sequence))`.
pub const SEARCH_DEPTH: &str = "$search_depth";
pub const SEARCH_BREADTH: &str = "$search_breadth";

/// The character that a span starts at, counted from 1. The lexer puts all tokens on one line.
pub fn position(span: Span) -> usize {
    span.start.column as usize
}

pub fn is(ident: &Ident, form: &str) -> bool {
    ident.quote_style.is_none() && ident.value.eq_ignore_ascii_case(form)
}

pub fn is_name(expr: &Expr, form: &str) -> bool {
    matches!(expr, Expr::Identifier(ident) if is(ident, form))
}

/// The parts of a name. This dialect never makes one that is a call.
pub fn parts(name: &ObjectName) -> Vec<&Ident> {
    name.0.iter().filter_map(|part| part.as_ident()).collect()
}

/// The arguments of a call of this bare name, if they are all plain and it has no clauses.
pub fn arguments<'a>(expr: &'a Expr, form: &str) -> Option<Vec<&'a Expr>> {
    let Expr::Function(function) = expr else { return None };
    matches!(parts(&function.name)[..], [name] if is(name, form)).then(|| plain_arguments(function))?
}

pub fn plain_arguments(function: &Function) -> Option<Vec<&Expr>> {
    match function {
        Function { args: FunctionArguments::List(list), within_group, filter: None, over: None, .. }
            if list.duplicate_treatment.is_none() && list.clauses.is_empty() && within_group.is_empty() =>
        {
            list.args.iter().map(plain_argument).collect()
        }
        _ => None,
    }
}

pub fn plain_argument(arg: &FunctionArg) -> Option<&Expr> {
    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = arg { Some(expr) } else { None }
}

/// Looks through parentheses.
pub fn unwrapped(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

pub fn function(name: ObjectName, args: Vec<FunctionArg>) -> Function {
    Function {
        name,
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    }
}

pub(super) fn plain_function(name: &str, span: Span, args: impl IntoIterator<Item = Expr>) -> Function {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(FunctionArgExpr::Expr(arg))).collect();
    function(Ident::with_span(span, name).into(), args)
}

pub(super) fn call(name: &str, span: Span, args: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::Function(plain_function(name, span, args))
}

pub(super) fn string(text: impl Into<String>, span: Span) -> Expr {
    Expr::Value(Value::SingleQuotedString(text.into()).with_span(span))
}
