//! Calls of the functions and operators in the library's table.

use wimble_sql::function::{self, Body, FunctionId};
use wimble_sql::{Result, SqlError, Type, bail, error};

use super::scope::Clause;
use super::{Binder, Locate, build, naming, refuse};
use crate::expr::{Expr, ExprKind};
use crate::logical::SetCall;
use crate::parse::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments};
use crate::parse::{form, types};

/// A call, taken apart.
pub struct Call<'a> {
    pub name: String,
    pub args: &'a [FunctionArg],
    /// `count(*)`, which has no arguments.
    pub star: bool,
    pub distinct: bool,
    pub order: &'a [ast::OrderByExpr],
    pub within_group: &'a [ast::OrderByExpr],
    pub filter: Option<&'a ast::Expr>,
    pub over: Option<&'a ast::WindowType>,
}

/// A call's arguments, in the order that they were written.
#[derive(Default)]
pub struct Written {
    pub positional: Vec<Expr>,
    pub named: Vec<(String, Expr)>,
}

/// What the binder had counted before it bound a call's arguments.
#[derive(Clone, Copy)]
pub struct Start {
    pub first_reference: usize,
    ascii_collations: usize,
}

impl Written {
    pub fn all(&self) -> impl Iterator<Item = &Expr> {
        self.positional.iter().chain(self.named.iter().map(|(_, arg)| arg))
    }
}

impl Call<'_> {
    /// The first clause that only an aggregate may have.
    pub fn aggregate_clause(&self) -> Option<String> {
        let clauses = [
            (self.star, format!("{}(*)", self.name)),
            (self.distinct, "DISTINCT".into()),
            (!self.within_group.is_empty(), "WITHIN GROUP".into()),
            (!self.order.is_empty(), "ORDER BY".into()),
            (self.filter.is_some(), "FILTER".into()),
        ];
        clauses.into_iter().find(|(present, _)| *present).map(|(_, clause)| clause)
    }
}

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &ast::Function) -> Result<Expr> {
        let name = self.function_name(&function.name);
        if let (Ok(name), Some(args)) = (&name, form::plain_arguments(function))
            && let Some(expr) = self.intrinsic(name, &args)?
        {
            return Ok(expr);
        }
        if let Some(overloads) = self.created_overloads(&function.name)? {
            return self.created_call(function, overloads);
        }
        let call = take_apart(name?, function)?;
        if let Some((array, fixed)) = variadic_argument(&call) {
            return self.spread(&call.name, fixed, array);
        }
        let start = self.call_start();
        let args = self.arguments(&call.name, call.args)?;
        self.built_in_call(&call, args, start)
    }

    pub(super) fn call_start(&self) -> Start {
        Start { first_reference: self.references.len(), ascii_collations: self.ascii_collations }
    }

    pub(super) fn built_in_call(&mut self, call: &Call, args: Vec<Expr>, start: Start) -> Result<Expr> {
        let Start { first_reference, ascii_collations } = start;
        if self.ascii_collations > ascii_collations && tells_letters(&call.name) {
            let error = SqlError::unsupported(format_args!("{} under a collation that knows only ASCII", call.name));
            return Err(error.hint("Apply COLLATE to the result, or use pg_c_utf8."));
        }
        if let Some(window) = call.over {
            return self.window_call(call, args, window);
        }
        if !call.within_group.is_empty() {
            return self.ordered_set(call, args, first_reference);
        }
        let name = &call.name;
        if args.len() == 1
            && let Some(ty) = types::named(name, self.dialect)
            && function::overloads(name, self.dialect).next().is_none()
        {
            return args.into_iter().next().map(|arg| self.cast(arg, &ty.into())).expect("there is an argument");
        }
        let (function, args, ty) = self.resolve(name, args)?;
        match (function.get().body, call.aggregate_clause()) {
            (Body::Aggregate(_), _) => self.aggregate(call, (function, args, ty), first_reference),
            (Body::OrderedSet(_), _) => {
                bail!(WRONG_OBJECT_TYPE, "WITHIN GROUP is required for ordered-set aggregate {name}")
            }
            (Body::Window(_), _) => bail!(WRONG_OBJECT_TYPE, "window function {name} requires an OVER clause"),
            (_, Some(clause)) => {
                bail!(WRONG_OBJECT_TYPE, "{clause} specified, but {name} is not an aggregate function")
            }
            (Body::Scalar(_), None) => Ok(Expr { kind: ExprKind::Call(function, args), ty }),
            (Body::Set(_), None) => self.set_call(function, args, ty),
        }
    }

    pub(super) fn function_name(&self, name: &ast::ObjectName) -> Result<String> {
        // Drill's users quote the names of functions that are keywords, in any case.
        let folded = |ident: &&ast::Ident| match ident.quote_style {
            Some('`') => ident.value.to_lowercase(),
            _ => naming::identifier(ident),
        };
        let parts = form::parts(name);
        let is_forged = |part: &&ast::Ident| part.quote_style.is_some() && !part.value.starts_with(char::is_alphabetic);
        match &parts.iter().map(folded).collect::<Vec<_>>()[..] {
            names if parts.iter().any(is_forged) => {
                bail!(UNDEFINED_FUNCTION, "function {} does not exist", names.join("."))
            }
            [name] => Ok(name.clone()),
            [schema, name] if schema == "pg_catalog" || schema == "information_schema" => Ok(name.clone()),
            [schema, _] if schema != "public" && !self.catalog.has_schema(schema) => {
                bail!(INVALID_SCHEMA_NAME, "schema \"{schema}\" does not exist")
            }
            names => Ok(names.join(".")),
        }
    }

    /// Binds the arguments, and puts those with names in their places.
    pub(super) fn arguments(&mut self, function: &str, args: &[FunctionArg]) -> Result<Vec<Expr>> {
        let written = self.written_arguments(args)?;
        self.place_named(function, written)
    }

    /// Binds the arguments, and parts those that have names from the others.
    pub(super) fn written_arguments(&mut self, args: &[FunctionArg]) -> Result<Written> {
        let Written { mut positional, mut named } = Written::default();
        for arg in args {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) if named.is_empty() => {
                    positional.push(self.expr(expr)?)
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => {
                    return Err(error!(SYNTAX_ERROR, "positional argument cannot follow named argument")).at(expr);
                }
                FunctionArg::Named { name, .. } if form::is(name, form::VARIADIC) => {
                    return Err(SqlError::unsupported(
                        "VARIADIC anywhere but at the end of a scalar function's arguments",
                    ));
                }
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), operator: _ } => {
                    let name = naming::identifier(name);
                    if named.iter().any(|(earlier, _)| *earlier == name) {
                        bail!(SYNTAX_ERROR, "argument name \"{name}\" used more than once");
                    }
                    named.push((name, self.expr(expr)?));
                }
                other => return Err(SqlError::unsupported(format_args!("the argument {other}"))),
            }
        }
        Ok(Written { positional, named })
    }

    /// A call whose last arguments are the items of an array.
    fn spread(&mut self, name: &str, fixed: &[FunctionArg], array: &ast::Expr) -> Result<Expr> {
        let (mut args, mut array) = (self.arguments(name, fixed)?, self.expr(array)?);
        if array.ty == Type::Unknown {
            array = self.convert(array, &Type::array(Type::Text))?;
        }
        if array.ty.element().is_none() {
            bail!(DATATYPE_MISMATCH, "VARIADIC argument must be an array");
        }
        args.push(build::null(array.ty.leaf().clone()));
        let (function, mut args, ty) = self.resolve(name, args)?;
        if !function.get().variadic || args.len() != function.get().params.len() {
            bail!(UNDEFINED_FUNCTION, "function {name} takes no VARIADIC argument there");
        }
        let item = args.pop().expect("it stood for the items");
        let array_type = super::literal::nested(&item.ty, array.ty.dimensions());
        args.push(self.convert(array, &array_type)?);
        args.insert(0, build::integer(FunctionId::all().take_while(|id| *id != function).count() as i64, Type::Int8));
        Ok(build::hidden("$spread", args, ty))
    }

    pub(super) fn place_named(&self, name: &str, written: Written) -> Result<Vec<Expr>> {
        let Written { positional: mut args, mut named } = written;
        if named.is_empty() {
            return Ok(args);
        }
        let names: Vec<_> = named.iter().map(|(name, _)| name.clone()).collect();
        let missing = || error!(UNDEFINED_FUNCTION, "function {name}({} => …) does not exist", names.join(" => …, "));
        let takes_all = |function: &FunctionId| {
            let unfilled = function.get().param_names.get(args.len()..).unwrap_or_default();
            names.iter().all(|name| unfilled.contains(&&**name))
        };
        let function = function::overloads(name, self.dialect).find(takes_all).ok_or_else(missing)?;
        while !named.is_empty() {
            let wanted = function.get().param_names[args.len()];
            args.push(match named.iter().position(|(name, _)| name == wanted) {
                Some(index) => named.swap_remove(index).1,
                None => default(function, args.len()).ok_or_else(missing)?,
            });
        }
        Ok(args)
    }

    /// Picks an overload. Gives it with its arguments cast and its defaults added, and with the type of its result.
    pub(super) fn resolve(&mut self, name: &str, mut args: Vec<Expr>) -> Result<(FunctionId, Vec<Expr>, Type)> {
        let pick = |args: &[Expr], dialect| {
            function::resolve(name, &args.iter().map(super::created::argument).collect::<Vec<_>>(), dialect)
        };
        // The arrows reach into a file's list of scalars as they do into its other nested values.
        if let ("->" | "->>", [list, _]) = (name, &mut args[..])
            && list.ty.element().is_some()
            && list.as_constant().is_none()
        {
            *list = self.call("to_jsonb", vec![list.clone()])?;
        }
        let mut resolved = pick(&args, self.dialect)?;
        let mut is_narrowed = false;
        for (arg, param) in args.iter_mut().zip(&resolved.params) {
            if param.is_numeric() && !arg.ty.is_numeric() && arg.as_constant().is_some_and(|value| !value.is_null()) {
                *arg = self.convert(arg.clone(), &Type::Numeric).and_then(|number| self.narrow(number))?;
                is_narrowed = true;
            }
        }
        if is_narrowed {
            resolved = pick(&args, self.dialect)?;
        }
        args.extend((args.len()..resolved.params.len()).filter_map(|index| default(resolved.function, index)));
        let cast = |(arg, param): (Expr, &Type)| match param {
            Type::Unknown => self.settle(arg),
            _ => self.convert(arg, param),
        };
        let args = args.into_iter().zip(&resolved.params).map(cast).collect::<Result<_>>()?;
        let returns = if resolved.returns == Type::Unknown { Type::Text } else { resolved.returns };
        Ok((resolved.function, args, returns))
    }

    /// Calls a scalar function or an operator.
    pub(super) fn call(&mut self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        let (function, args, ty) = self.resolve(name, args)?;
        Ok(Expr { kind: ExprKind::Call(function, args), ty })
    }

    fn set_call(&mut self, function: FunctionId, args: Vec<Expr>, ty: Type) -> Result<Expr> {
        let level = self.level();
        if !matches!(level.clause, Clause::Select | Clause::GroupBy) {
            bail!(FEATURE_NOT_SUPPORTED, "set-returning functions are not allowed in {}", level.clause.name());
        }
        let is_same = |call: &&SetCall| call.function == function && call.args == args && !multiplies(function);
        let column = level.set_calls.iter().find(is_same).map(|call| call.column).unwrap_or_else(|| {
            let column = self.columns.add(function.get().name, ty);
            self.level().set_calls.push(SetCall { function, args, column });
            column
        });
        Ok(self.columns.expr(column))
    }

    pub(super) fn calls_set_function(&self, expr: &Expr) -> bool {
        let calls = self.levels.last().map_or(&[][..], |level| &level.set_calls);
        !calls.is_empty() && expr.columns().intersects(&calls.iter().map(|call| call.column).collect())
    }
}

/// Whether the function depends on which characters are letters, or on their case.
fn tells_letters(name: &str) -> bool {
    name.starts_with("regexp_")
        || matches!(name.trim_start_matches('!'), "upper" | "lower" | "initcap" | "casefold" | "~~*" | "~*" | "~")
}

/// Several of Drill's `FLATTEN` give a cross product, where PostgreSQL's functions advance in step.
pub fn multiplies(function: FunctionId) -> bool {
    function.get().name == "flatten"
}

/// The array after `VARIADIC`, and the arguments before it.
fn variadic_argument<'a>(call: &Call<'a>) -> Option<(&'a ast::Expr, &'a [FunctionArg])> {
    let [fixed @ .., FunctionArg::Named { name, arg: FunctionArgExpr::Expr(array), operator: _ }] = call.args else {
        return None;
    };
    (form::is(name, form::VARIADIC) && call.aggregate_clause().is_none() && call.over.is_none())
        .then_some((array, fixed))
}

fn default(function: FunctionId, index: usize) -> Option<Expr> {
    let function = function.get();
    let text = function.defaults.get((index + function.defaults.len()).checked_sub(function.params.len())?)?;
    Some(build::text(text, Type::Unknown))
}

pub fn take_apart(name: String, function: &ast::Function) -> Result<Call<'_>> {
    let ast::Function { name: _, uses_odbc_syntax, parameters, args, within_group, filter, null_treatment, over } =
        function;
    let is_parametric = !matches!(parameters, FunctionArguments::None);
    refuse([(*uses_odbc_syntax || is_parametric, "this form of call"), (null_treatment.is_some(), "IGNORE NULLS")])?;
    let FunctionArguments::List(ast::FunctionArgumentList { duplicate_treatment, args, clauses }) = args else {
        return Err(SqlError::unsupported("a call without a list of arguments"));
    };
    let order = match &clauses[..] {
        [] => &[][..],
        [FunctionArgumentClause::OrderBy(order)] => order,
        [.., other] => return Err(SqlError::unsupported(format_args!("{other} in a call"))),
    };
    let star = matches!(args[..], [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]);
    Ok(Call {
        name,
        args: if star { &[] } else { args },
        star,
        distinct: *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct),
        order,
        within_group,
        filter: filter.as_deref(),
        over: over.as_ref(),
    })
}
