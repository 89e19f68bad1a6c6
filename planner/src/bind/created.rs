//! Calls of the functions that statements created: the choice of an overload, and calls of code.

use std::iter::repeat_n;
use std::sync::Arc;

use wimble_sql::function::{self, Argument, FunctionId, Reference, Volatility};
use wimble_sql::{Result, SqlError, Type, bail};

use super::call::{Call, Written, take_apart};
use super::{Binder, build};
use crate::expr::{Expr, ExprKind};
use crate::function::{Body, Parameter, Returns, Stability, UserFunction};
use crate::parse::{Name, ast, form};

/// The created functions of one name, in the order of their schemas in `search_path`.
pub struct Overloads {
    pub functions: Vec<Arc<UserFunction>>,
    /// As it was written.
    names: Vec<Name>,
}

pub enum Chosen {
    /// With an argument of the right type for each parameter.
    Created(Arc<UserFunction>, Vec<Expr>),
    BuiltIn(Vec<Expr>),
}

impl Binder<'_> {
    pub(super) fn created_overloads(&self, name: &ast::ObjectName) -> Result<Option<Overloads>> {
        let names: Vec<_> = form::parts(name).into_iter().map(Name::from).collect();
        let mut functions = self.catalog.functions(&names, self.views.last().copied())?;
        // One that is being created is not yet in the catalog.
        let own = self.frames.first().map(|frame| &frame.function);
        let is_missing = |own: &&Arc<UserFunction>| functions.iter().all(|function| function.oid != own.oid);
        let own = own.filter(|own| self.is_checking_function && own.name == names[names.len() - 1].identifier());
        functions.extend(own.filter(is_missing).filter(|_| names.len() == 1).cloned());
        Ok((!functions.is_empty()).then_some(Overloads { functions, names }))
    }

    /// Binds a call by a name that some created function has.
    pub(super) fn created_call(&mut self, function: &ast::Function, overloads: Overloads) -> Result<Expr> {
        let call = take_apart(overloads.functions[0].name.clone(), function)?;
        let start = self.call_start();
        let (function, args) = match self.choose(&overloads, call.args)? {
            Chosen::BuiltIn(args) => return self.built_in_call(&call, args, start),
            Chosen::Created(function, args) => (function, args),
        };
        let name = &call.name;
        match &function.returns {
            Returns::Aggregate(ty) => self.external_aggregate(&call, &function, args, ty, start.first_reference),
            _ if call.over.is_some() => {
                bail!(
                    WRONG_OBJECT_TYPE,
                    "OVER specified, but {name} is not a window function nor an aggregate function"
                )
            }
            _ if let Some(clause) = call.aggregate_clause() => {
                bail!(WRONG_OBJECT_TYPE, "{clause} specified, but {name} is not an aggregate function")
            }
            _ => self.scalar_call(&function, args),
        }
    }

    fn scalar_call(&mut self, function: &Arc<UserFunction>, mut args: Vec<Expr>) -> Result<Expr> {
        let (ty, setup) = match (&function.returns, &function.body) {
            (Returns::Value(ty), Body::Sql { .. }) => return self.inline_scalar(function, args, ty),
            (Returns::Value(ty), _) => (ty.clone(), String::new()),
            (Returns::Inferred, _) => {
                let arguments: Vec<_> = args.iter().map(argument).collect();
                self.catalog.infer_call(function, &arguments)?
            }
            _ => {
                let error = SqlError::unsupported(format_args!("calling {} here", function.name));
                return Err(error.hint("It returns a set, so call it by itself in FROM."));
            }
        };
        let volatility =
            if function.stability == Stability::Volatile { Volatility::Volatile } else { Volatility::Stable };
        args.push(reference(function, &setup));
        Ok(Expr { kind: ExprKind::Call(FunctionId::external_scalar(function.strict, volatility), args), ty })
    }

    fn external_aggregate(
        &mut self,
        call: &Call,
        function: &UserFunction,
        mut args: Vec<Expr>,
        ty: &Type,
        first_reference: usize,
    ) -> Result<Expr> {
        if !call.within_group.is_empty() {
            bail!(WRONG_OBJECT_TYPE, "{} is not an ordered-set aggregate, so it cannot have WITHIN GROUP", call.name);
        }
        args.push(reference(function, ""));
        let resolved = (FunctionId::external_aggregate(), args, ty.clone());
        match call.over {
            Some(window) => self.resolved_window_call(call, resolved, window),
            None => self.aggregate(call, resolved, first_reference),
        }
    }

    pub(super) fn choose(&mut self, overloads: &Overloads, args: &[ast::FunctionArg]) -> Result<Chosen> {
        let (name, written) = (&overloads.functions[0].name, self.written_arguments(args)?);
        let types: Vec<_> = written.all().map(|arg| arg.ty.clone()).collect();
        let mut fitting = Vec::<(&Arc<UserFunction>, Vec<usize>)>::new();
        for function in &overloads.functions {
            fitting.extend(places(function, &written).map(|places| (function, places)));
        }
        let signature = |(function, places): &(&Arc<UserFunction>, Vec<usize>)| {
            places.iter().map(|place| function.parameters.get(*place).map(|parameter| parameter.ty.clone())).collect()
        };
        let signatures: Vec<_> = fitting.iter().map(signature).collect();
        let is_qualified = overloads.names.len() > 1;
        let sees_built_in = !is_qualified && written.named.is_empty();
        let index = match function::choose(name, &types, &signatures, sees_built_in, self.dialect) {
            Ok(Some(index)) => index,
            Err(error) if sees_built_in || is_qualified || !fitting.is_empty() => return Err(error),
            _ => return self.place_named(name, written).map(Chosen::BuiltIn),
        };
        let (function, places) = fitting.swap_remove(index);
        if self.views.is_empty() {
            self.catalog.note_call(&overloads.names, function);
        }
        let mut placed: Vec<_> = repeat_n(None, function.parameters.len().max(places.len())).collect();
        let Written { positional, named } = written;
        for (place, arg) in places.into_iter().zip(positional.into_iter().chain(named.into_iter().map(|(_, arg)| arg)))
        {
            placed[place] = Some(arg);
        }
        let typed = |(place, arg): (usize, Option<Expr>)| match (arg, function.parameters.get(place)) {
            (Some(arg), Some(parameter)) => self.cast(arg, &parameter.ty.clone().into()),
            (Some(arg), None) => self.settle(arg),
            (None, _) => self.default_argument(function, &function.parameters[place]),
        };
        Ok(Chosen::Created(function.clone(), placed.into_iter().enumerate().map(typed).collect::<Result<_>>()?))
    }
}

/// The place of the parameter that each argument goes to, if those that are left have defaults.
fn places(function: &UserFunction, written: &Written) -> Option<Vec<usize>> {
    let (parameters, count) = (&function.parameters, written.positional.len());
    if function.returns == Returns::Inferred {
        return written.named.is_empty().then(|| (0..count).collect());
    }
    let rest = parameters.get(count..)?;
    let place = |name| Some(count + rest.iter().position(|parameter| parameter.name.as_ref() == Some(name))?);
    let named = written.named.iter().map(|(name, _)| place(name));
    let places: Vec<_> = (0..count).map(Some).chain(named).collect::<Option<_>>()?;
    let is_filled = |(place, parameter): (usize, &Parameter)| places.contains(&place) || parameter.default.is_some();
    parameters.iter().enumerate().all(is_filled).then_some(places)
}

pub fn argument(arg: &Expr) -> Argument<'_> {
    Argument { ty: arg.ty.clone(), constant: arg.as_constant().map(|value| value.datum()) }
}

fn reference(function: &UserFunction, setup: &str) -> Expr {
    build::text(&Reference { name: &function.name, revision: function.revision, setup }.to_text(), Type::Text)
}
