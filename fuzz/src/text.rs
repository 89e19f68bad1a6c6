//! What a client sends. An input is `sql`, `value` or the name of a function, a tab, and the rest.

#![no_main]

use std::sync::LazyLock;

use wimble_sql::function::{Body, Call, Function, Memo, Param, Returns, overloads};
use wimble_sql::{Arena, Datum, Dialect, Env, Field, Result, SqlState, Type, io};

/// The starts of the names of the functions that take a pattern, a template or a path.
const PATTERN_FUNCTIONS: [&str; 8] =
    ["~", "format", "jsonb_path_", "like_escape", "regexp_", "similar_to_escape", "substring", "to_"];

const DIALECTS: [Dialect; 2] = [Dialect::Postgres, Dialect::Drill];

static TYPES: LazyLock<Vec<Type>> = LazyLock::new(|| {
    use Type::*;
    let object = Struct([Field::new("a", Int8), Field::new("b", Type::array(Text))].into());
    let arrays = [Int4, Text, Type::array(Int4), object.clone()].map(Type::array);
    let others = [Decimal { precision: 38, scale: 9 }, Varchar(Some(3)), Char(Some(3)), Variant, Mixed, object];
    Type::SCALARS.into_iter().chain(arrays).chain(others).collect()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The wire protocol lets no other text through.
    let text = |bytes| str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    if let Some(bytes) = input.strip_prefix(b"value\t") {
        return value(bytes, text(bytes));
    }
    match text(input).and_then(|text| text.split_once('\t')) {
        Some(("sql", text)) => {
            DIALECTS.into_iter().for_each(|dialect| _ = ok(wimble_planner::parse::parse(text, dialect)))
        }
        Some((name, args)) if PATTERN_FUNCTIONS.iter().any(|start| name.starts_with(start)) => {
            for dialect in DIALECTS {
                let own = overloads(name, dialect).filter(|id| id.get().dialect.unwrap_or_default() == dialect);
                own.for_each(|id| _ = call(id.get(), args, &Env { dialect, ..Env::default() }));
            }
        }
        _ => {}
    }
});

fn ok<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| assert!(error.state != SqlState::INTERNAL_ERROR, "{error}")).ok()
}

fn write(ty: &Type, value: Datum, env: &Env) {
    if !value.is_null() {
        io::to_text(ty, value, env);
        ok(io::write_binary(ty, value, env, &mut Vec::new()));
    }
}

/// Reads the bytes as each form of each type.
fn value(bytes: &[u8], text: Option<&str>) {
    let (env, arena) = (Env::default(), Arena::new());
    for ty in &*TYPES {
        let forms = text.map(|text| io::parse_text(ty, text, &env, &arena));
        let forms = forms.into_iter().chain([io::parse_binary(ty, bytes, &arena)]);
        forms.filter_map(ok).for_each(|value| write(ty, value, &env));
    }
}

/// Calls the function if its parameters can read the arguments, which have tabs between them.
fn call(function: &Function, args: &str, env: &Env) -> Option<()> {
    let Returns::Is(returns) = &function.returns else { return None };
    let mut texts: Vec<&str> = args.split('\t').collect();
    let lacking = function.params.len().checked_sub(texts.len()).or(function.variadic.then_some(0))?;
    texts.extend(&function.defaults[function.defaults.len().checked_sub(lacking)?..]);
    let ty = |at: usize| match function.params.get(at) {
        Some(Param::Is(ty)) => Some(ty.clone()),
        Some(Param::Any) | None => Some(Type::Text),
        _ => None,
    };
    let types: Vec<Type> = (0..texts.len()).map(ty).collect::<Option<_>>()?;
    let (arena, memo) = (Arena::new(), Memo::default());
    let args = types.iter().zip(texts).map(|(ty, text)| ok(io::parse_text(ty, text, env, &arena)));
    let args: Vec<Datum> = args.collect::<Option<_>>()?;
    let call = Call { args: &args, types: &types, returns, env, arena: &arena, memo: &memo };
    match function.body {
        Body::Scalar(kernel) => write(returns, ok(kernel(&call))?, env),
        Body::Set(kernel) => ok(kernel(&call))?.take(100).map_while(ok).for_each(|value| write(returns, value, env)),
        _ => {}
    }
    Some(())
}
