//! Picks one overload for a call, by the rules of PostgreSQL's chapter on type conversion.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::{Argument, Function, FunctionId, Param, Returns, TABLE, unsupported};
use crate::cast::{self, Category, Coercion, is_preferred};
use crate::io::array_literal_depth;
use crate::{Arena, Datum, Dialect, Env, Result, SqlError, Type, error};

#[derive(Clone, Debug)]
pub struct Resolved {
    pub function: FunctionId,
    /// The type that each argument must be cast to. Any beyond the given arguments are for defaults.
    pub params: Vec<Type>,
    pub returns: Type,
}

static BY_NAME: LazyLock<HashMap<&str, Vec<FunctionId>>> = LazyLock::new(|| {
    let mut index = HashMap::<_, Vec<_>>::default();
    FunctionId::all().for_each(|id| index.entry(id.get().name).or_default().push(id));
    index
});

/// The functions of this name that a dialect sees.
pub fn overloads(name: &str, dialect: Dialect) -> impl Iterator<Item = FunctionId> + Clone + use<> {
    let all = BY_NAME.get(name).map_or(&[][..], Vec::as_slice);
    let visible = all.iter().any(|id| id.get().dialect == Some(dialect)).then_some(dialect);
    all.iter().copied().filter(move |id| id.get().dialect == visible)
}

/// What a file's loosely typed column is read as, in turn, until some overload takes it.
const READINGS: [fn(&Type) -> Option<Type>; 3] = [
    |ty| ty.is_document().then_some(Type::Jsonb),
    |ty| ty.is_variant().then_some(Type::Text),
    |ty| matches!(ty, Type::Drifted | Type::Variant | Type::Mixed).then_some(Type::Numeric),
];

/// Fails with 42883 if nothing fits and with 42725 if several fit equally.
pub fn resolve(name: &str, args: &[Argument], dialect: Dialect) -> Result<Resolved> {
    let given: Vec<Type> = args.iter().map(|arg| arg.ty.clone()).collect();

    let best = best_candidates(name, &given, dialect);
    if let [only] = &best[..] {
        let resolved = only.resolved(&given, args)?;
        let deep: Vec<Type> = args.iter().zip(&resolved.params).map(with_literal_dimensions).collect();
        return match &deep[..] {
            deep if deep != given
                && let [only] = &best_candidates(name, deep, dialect)[..] =>
            {
                only.resolved(deep, args)
            }
            _ => Ok(resolved),
        };
    }
    for reading in READINGS {
        let types: Vec<Type> = given.iter().map(|ty| reading(ty).unwrap_or_else(|| ty.clone())).collect();
        if types != given
            && let [only] = &best_candidates(name, &types, dialect)[..]
        {
            return only.resolved(&types, args);
        }
    }
    let flat = |ty: &Type| if ty.dimensions() > 1 { Type::array(ty.leaf().clone()) } else { ty.clone() };
    if best.is_empty() && !best_candidates(name, &given.iter().map(flat).collect::<Vec<_>>(), dialect).is_empty() {
        return Err(SqlError::unsupported(format_args!("an array of several dimensions as this argument of {name}")));
    }
    unsupported::refuse(name, &given)?;
    Err(failure(name, &given, !best.is_empty()))
}

/// Picks among functions that statements created, each given as the types that it wants of these arguments, where
/// `None` takes any. Gives `None` if a built-in function fits best, or if that is left for [`resolve`] to find out.
pub fn choose(
    name: &str,
    given: &[Type],
    created: &[Vec<Option<Type>>],
    sees_built_in: bool,
    dialect: Dialect,
) -> Result<Option<usize>> {
    let declare = |types: &Vec<Option<Type>>| {
        let params = types.iter().map(|ty| ty.clone().map_or(Param::Any, Param::Is));
        Function::scalar("", params, Type::Unknown, "", |_| Ok(Datum::Null))
    };
    let created: Vec<_> = created.iter().map(declare).collect();
    let built_in: Vec<&Function> = overloads(name, dialect).map(FunctionId::get).filter(|_| sees_built_in).collect();
    // `pg_catalog` is searched first, so its function hides one with the same parameters.
    let is_seen = |own: &&Function| built_in.iter().all(|other| other.variadic || other.params != own.params);
    let all = built_in.iter().copied().chain(created.iter().filter(is_seen));
    let others: [fn(&Type) -> Option<Type>; _] =
        [|_| None, |ty| (ty.dimensions() > 1).then(|| Type::array(ty.leaf().clone()))];
    for reading in others.into_iter().chain(READINGS) {
        let types: Vec<Type> = given.iter().map(|ty| reading(ty).unwrap_or_else(|| ty.clone())).collect();
        match &best_of(all.clone(), name, &types, dialect)[..] {
            [] => {}
            [only] => return Ok(created.element_offset(only.function)),
            _ => return Err(failure(name, given, true)),
        }
    }
    if sees_built_in { Ok(None) } else { Err(failure(name, given, false)) }
}

/// An untyped literal that turns out to be an array has as many dimensions as it has braces.
fn with_literal_dimensions((arg, param): (&Argument, &Type)) -> Type {
    match (&arg.ty, arg.constant, param.element()) {
        (Type::Unknown, Some(Datum::Text(text)), Some(_)) if let depth @ 2.. = array_literal_depth(text) => {
            (0..depth).fold(param.leaf().clone(), |ty, _| Type::array(ty))
        }
        _ => arg.ty.clone(),
    }
}

fn is_operator(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_punctuation() && c != '_')
}

/// An overload that accepts the arguments.
#[derive(Clone)]
struct Candidate<'f> {
    function: &'f Function,
    /// The type that its `Element` and `Array` parameters agree on.
    element: Type,
    /// Those parameters have only untyped literals, which is not enough.
    is_undecided: bool,
}

impl Function {
    pub fn is_operator(&self) -> bool {
        is_operator(self.name)
    }

    fn param(&self, index: usize) -> &Param {
        &self.params[index.min(self.params.len() - 1)]
    }

    fn takes_count(&self, count: usize) -> bool {
        count + self.defaults.len() >= self.params.len() && (self.variadic || count <= self.params.len())
    }
}

impl<'f> Candidate<'f> {
    fn accepting(function: &'f Function, types: &[Type], dialect: Dialect) -> Option<Self> {
        if !function.takes_count(types.len()) {
            return None;
        }
        let mut elements = Vec::new();
        for (index, ty) in types.iter().enumerate() {
            match (function.param(index), ty) {
                (Param::Is(wanted), _) if !passes_as(ty, wanted) => return None,
                // An operator's `Any` is `anynonarray`, which leaves arrays to their own `||`.
                (Param::Any, Type::Array(_)) if function.name == "||" => return None,
                (Param::Is(_) | Param::Any, _) => {}
                (Param::Element, _) | (Param::Array | Param::DeepArray, Type::Unknown) => elements.push(ty.clone()),
                (Param::Array, _) => elements.push(ty.element()?.clone()),
                (Param::DeepArray, _) => elements.push(ty.element()?.leaf().clone()),
            }
        }
        let is_exact = !function.unifies && dialect == Dialect::Postgres;
        let mut known = elements.iter().filter(|ty| **ty != Type::Unknown).map(Type::oid);
        let first = known.next();
        if is_exact && known.any(|oid| Some(oid) != first) {
            return None;
        }
        let is_undecided = is_exact && first.is_none() && !elements.is_empty();
        Some(Self { function, element: cast::common_type(&elements)?, is_undecided })
    }

    fn declared(&self, index: usize) -> Option<&'f Type> {
        if let Param::Is(ty) = self.function.param(index) { Some(ty) } else { None }
    }

    fn category(&self, index: usize) -> Category {
        self.declared(index).map_or(Category::Pseudo, Category::of)
    }

    fn is_exact(&self, index: usize, ty: &Type) -> bool {
        self.declared(index).is_some_and(|declared| declared == ty || *declared == ty.unconstrained())
    }

    fn is_preferred(&self, index: usize, category: Category) -> bool {
        self.category(index) == category && self.declared(index).is_some_and(is_preferred)
    }

    fn resolved(&self, types: &[Type], args: &[Argument]) -> Result<Resolved> {
        let function = self.function;
        // PostgreSQL has several overloads of these two.
        if self.is_undecided && matches!(function.name, "array_agg" | "unnest") {
            return Err(failure(function.name, types, true));
        }
        if self.is_undecided {
            let error =
                error!(DATATYPE_MISMATCH, "could not determine polymorphic type because input has type unknown");
            return Err(error.hint(format!("Cast the argument of {} to its type.", function.name)));
        }
        let param = |index: usize| {
            let given = types.get(index).unwrap_or(&Type::Unknown);
            match function.param(index) {
                Param::Is(Type::Numeric) => given.as_decimal().unwrap_or(Type::Numeric),
                Param::Is(Type::Char(None) | Type::Varchar(None)) if self.is_exact(index, given) => given.clone(),
                Param::Is(ty) => ty.clone(),
                Param::Any => args.get(index).map_or(Type::Text, |arg| arg.ty.clone()),
                Param::Element => self.element.clone(),
                Param::Array => Type::array(self.element.clone()),
                Param::DeepArray => (0..given.dimensions().max(1)).fold(self.element.clone(), |ty, _| Type::array(ty)),
            }
        };
        let params: Vec<Type> = (0..types.len().max(function.params.len())).map(param).collect();
        let returns = match &function.returns {
            Returns::Is(ty) => ty.clone(),
            Returns::Element => self.element.clone(),
            Returns::Array => Type::array(self.element.clone()),
            Returns::Computed(compute) => {
                let (env, arena) = (Env::default(), Arena::new());
                let cast_args = params.iter().enumerate().map(|(index, ty)| Argument {
                    ty: ty.clone(),
                    constant: args
                        .get(index)
                        .and_then(|arg| cast::convert(&arg.ty, ty, arg.constant?, &env, &arena).ok()),
                });
                compute(&cast_args.collect::<Vec<_>>())?
            }
        };
        let place = TABLE.element_offset(function).expect("only the table's functions are resolved");
        Ok(Resolved { function: FunctionId(place as u32), params, returns })
    }
}

/// Whether an argument casts implicitly. The looser casts of files' columns wait for [`READINGS`].
fn passes_as(given: &Type, wanted: &Type) -> bool {
    let loose = (*given == Type::Drifted && wanted.is_number()) || (given.is_document() && *wanted == Type::Jsonb);
    !loose && cast::coercion(given, wanted) == Some(Coercion::Implicit)
}

fn best_candidates(name: &str, types: &[Type], dialect: Dialect) -> Vec<Candidate<'static>> {
    best_of(overloads(name, dialect).map(FunctionId::get), name, types, dialect)
}

/// The overloads that no rule tells apart: one, if the call is sound.
fn best_of<'f>(
    all: impl Iterator<Item = &'f Function>,
    name: &str,
    types: &[Type],
    dialect: Dialect,
) -> Vec<Candidate<'f>> {
    let mut candidates: Vec<_> = all.filter_map(|function| Candidate::accepting(function, types, dialect)).collect();
    let known = || types.iter().enumerate().filter(|(_, ty)| **ty != Type::Unknown);

    if let [Type::Unknown, other] | [other, Type::Unknown] = types
        && is_operator(name)
    {
        keep_best(&mut candidates, |candidate| candidate.is_exact(0, other) && candidate.is_exact(1, other));
    }
    keep_best(&mut candidates, |candidate| known().filter(|(index, ty)| candidate.is_exact(*index, ty)).count());
    keep_best(&mut candidates, |candidate| {
        known()
            .filter(|(index, ty)| candidate.is_exact(*index, ty) || candidate.is_preferred(*index, Category::of(ty)))
            .count()
    });
    if candidates.len() > 1 && types.contains(&Type::Unknown) {
        settle_unknowns_by_category(&mut candidates, types);
        if let Some((_, first)) = known().next()
            && known().all(|(_, ty)| ty.oid() == first.oid())
        {
            let assumed = vec![first.clone(); types.len()];
            keep_best(&mut candidates, |candidate| {
                Candidate::accepting(candidate.function, &assumed, dialect).is_some()
            });
        }
    }
    keep_best(&mut candidates, |candidate| !candidate.function.variadic);
    // Overloads that differ only in an array's dimensions are one in PostgreSQL.
    keep_best(&mut candidates, |candidate| {
        (0..types.len()).all(|index| candidate.declared(index).is_none_or(|ty| ty.dimensions() < 2))
    });
    candidates
}

fn keep_best<S: Ord>(candidates: &mut Vec<Candidate>, score: impl Fn(&Candidate) -> S) {
    if candidates.len() > 1
        && let Some(best) = candidates.iter().map(&score).max()
    {
        candidates.retain(|candidate| score(candidate) == best);
    }
}

/// An untyped literal is a string if any overload takes one there, or else of the one category that all take.
fn settle_unknowns_by_category(candidates: &mut Vec<Candidate>, types: &[Type]) {
    let mut wanted = Vec::new();
    for index in (0..types.len()).filter(|index| types[*index] == Type::Unknown) {
        let first = candidates[0].category(index);
        let category = if candidates.iter().any(|candidate| candidate.category(index) == Category::String) {
            Category::String
        } else if candidates.iter().all(|candidate| candidate.category(index) == first) {
            first
        } else {
            return;
        };
        wanted.push((index, category, candidates.iter().any(|candidate| candidate.is_preferred(index, category))));
    }
    keep_best(candidates, |candidate| {
        wanted.iter().all(|&(index, category, preferred)| {
            candidate.category(index) == category && candidate.is_preferred(index, category) == preferred
        })
    });
}

fn failure(name: &str, types: &[Type], ambiguous: bool) -> SqlError {
    let names: Vec<String> = types.iter().map(Type::name).collect();
    let (kind, error) = if is_operator(name) {
        let usage = match &names[..] {
            [left, right] => format!("{left} {name} {right}"),
            _ => format!("{name} {}", names.join(" ")),
        };
        match ambiguous {
            true => ("operator", error!(AMBIGUOUS_FUNCTION, "operator is not unique: {usage}")),
            false => ("operator", error!(UNDEFINED_FUNCTION, "operator does not exist: {usage}")),
        }
    } else {
        let usage = format!("{name}({})", names.join(", "));
        match ambiguous {
            true => ("function", error!(AMBIGUOUS_FUNCTION, "function {usage} is not unique")),
            false => ("function", error!(UNDEFINED_FUNCTION, "function {usage} does not exist")),
        }
    };
    let problem = match ambiguous {
        true => format!("Could not choose a best candidate {kind}."),
        false => format!("No {kind} matches the given name and argument types."),
    };
    error.hint(format!("{problem} You might need to add explicit type casts."))
}
