//! Reads `CREATE FUNCTION`, `CREATE AGGREGATE` and their `DROP`.

use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Token;
use wimble_sql::{Field, Result, SqlError, Type, bail, error};

use super::reader::Reader;
use super::{Name, Write, form, lexer, types};
use crate::function::{Body, Parameter, Returns, Stability};

/// As in PostgreSQL.
const PARAMETERS_MAX: usize = 100;

#[rustfmt::skip]
const PSEUDO_TYPES: &[&str] = &[
    "anyelement", "anyarray", "anynonarray", "anycompatible", "anycompatiblearray", "anycompatiblenonarray",
    "anyenum", "anyrange", "trigger", "event_trigger", "void",
];

#[derive(Clone, Debug)]
pub struct CreateFunction {
    pub name: Vec<Name>,
    pub or_replace: bool,
    pub parameters: Vec<Parameter>,
    pub returns: Returns,
    pub strict: bool,
    pub stability: Option<Stability>,
    pub body: Body,
    /// A module or a jar: its path, or its content.
    pub code: Option<String>,
}

#[derive(Clone, Debug)]
pub struct DropFunctions {
    pub is_aggregate: bool,
    /// With the types of its parameters, if they are given.
    pub functions: Vec<(Vec<Name>, Option<Vec<Type>>)>,
    pub if_exists: bool,
    pub cascade: bool,
}

/// The clauses after the parameters, which come in any order.
#[derive(Default)]
struct Clauses {
    language: Option<String>,
    strict: Option<bool>,
    stability: Option<Stability>,
    strings: Option<Vec<String>>,
    standard_body: Option<String>,
}

impl Reader<'_, '_> {
    /// Gives `None`, having read nothing, for any other statement.
    pub fn function_definition(&mut self) -> Result<Option<Write>> {
        if self.at("create temporary function") {
            return Err(SqlError::unsupported("a temporary function"));
        }
        let creations = [
            ("create function", (false, false)),
            ("create aggregate", (false, true)),
            ("create or replace function", (true, false)),
            ("create or replace aggregate", (true, true)),
        ];
        if let Some((or_replace, is_aggregate)) = self.choose(creations) {
            return self.create_function(or_replace, is_aggregate).map(|create| Some(Write::CreateFunction(create)));
        }
        let Some(is_aggregate) = self.choose([("drop function", false), ("drop aggregate", true)]) else {
            return Ok(None);
        };
        let if_exists = self.eat("if exists");
        let functions = self.list(|reader| {
            let (name, parameters) = (reader.dotted_name()?, reader.if_parenthesized(Self::parameters)?);
            Ok((name, parameters.map(|parameters| parameters.into_iter().map(|parameter| parameter.ty).collect())))
        })?;
        let cascade = self.eat_any(&["cascade", "restrict"]) == Some("cascade");
        Ok(Some(Write::DropFunctions(DropFunctions { is_aggregate, functions, if_exists, cascade })))
    }

    fn create_function(&mut self, or_replace: bool, is_aggregate: bool) -> Result<CreateFunction> {
        let name = self.object_name()?;
        if !is_aggregate && self.eat("as") {
            let body = Body::Hive { class: self.string()? };
            let code = self.after("using jar", Self::string)?;
            if self.peek(0) == &Token::Comma || self.at("using") {
                return Err(SqlError::unsupported("any resource but one jar").hint("Put the classes in one jar."));
            }
            let (parameters, returns) = (Vec::new(), Returns::Inferred);
            return Ok(CreateFunction {
                name,
                or_replace,
                parameters,
                returns,
                strict: false,
                stability: None,
                body,
                code,
            });
        }
        let parameters = self.parenthesized(Self::parameters)?;
        if is_aggregate && (parameters.is_empty() || !self.at("returns")) {
            return Err(SqlError::unsupported("this form of CREATE AGGREGATE")
                .hint("Write CREATE AGGREGATE name(types) RETURNS type LANGUAGE wasm AS 'module'."));
        }
        if self.at("returns null") || !self.eat("returns") {
            bail!(INVALID_FUNCTION_DEFINITION, "function result type must be specified");
        }
        let returns = if is_aggregate { Returns::Aggregate(self.function_type()?) } else { self.result()? };
        let Clauses { language, strict, stability, strings, standard_body } = self.clauses()?;
        let sql = |query, is_standard| Body::Sql { query, dialect: self.grammar.dialect, is_standard };
        let invalid = |message: &str| Err(error!(INVALID_FUNCTION_DEFINITION, "{message}"));
        let (body, code) = match (language.as_deref(), strings.as_deref(), standard_body) {
            (_, Some(_), Some(_)) => return invalid("duplicate function body specified"),
            (None | Some("sql"), None, Some(query)) => (sql(query, true), None),
            (None, ..) => return invalid("no language specified"),
            (_, _, Some(_)) => return invalid("inline SQL function body only valid for language SQL"),
            (_, None, None) => return invalid("no function body specified"),
            (Some("sql"), Some([query]), _) => (sql(query.clone(), false), None),
            (Some("wasm"), Some([module, export @ ..]), _) if export.len() < 2 => {
                let export = export.first().cloned().unwrap_or_else(|| name[name.len() - 1].identifier());
                (Body::Wasm { export }, Some(module.clone()))
            }
            (Some("sql" | "wasm"), ..) => return invalid("too many items after AS"),
            (Some(language), ..) => {
                let error = SqlError::unsupported(format_args!("the language {language}"));
                return Err(error.hint("Write the function in sql or wasm."));
            }
        };
        match (&body, &returns) {
            (Body::Sql { .. }, Returns::Aggregate(_)) => Err(SqlError::unsupported("an aggregate in SQL")),
            (Body::Wasm { .. }, Returns::Set(_) | Returns::Table(_)) => {
                Err(SqlError::unsupported("a wasm function that returns a set"))
            }
            _ => {
                let strict = strict == Some(true);
                Ok(CreateFunction { name, or_replace, parameters, returns, strict, stability, body, code })
            }
        }
    }

    fn parameters(&mut self) -> Result<Vec<Parameter>> {
        let parameters = if self.peek(0) == &Token::RParen { Vec::new() } else { self.list(Self::parameter)? };
        if parameters.len() > PARAMETERS_MAX {
            bail!(TOO_MANY_ARGUMENTS, "functions cannot have more than {PARAMETERS_MAX} arguments");
        }
        for (index, Parameter { name, default, .. }) in parameters.iter().enumerate() {
            let earlier = &parameters[..index];
            if let Some(name) = name.as_ref().filter(|_| earlier.iter().any(|other| other.name == *name)) {
                bail!(INVALID_FUNCTION_DEFINITION, "parameter name \"{name}\" used more than once");
            }
            if default.is_none() && earlier.iter().any(|other| other.default.is_some()) {
                bail!(
                    INVALID_FUNCTION_DEFINITION,
                    "input parameters after one with a default value must also have defaults"
                );
            }
        }
        Ok(parameters)
    }

    fn parameter(&mut self) -> Result<Parameter> {
        self.parameter_mode()?;
        let ends = |token: &Token| {
            matches!(token, Token::Comma | Token::RParen)
                || lexer::symbol(token) == Some("=")
                || lexer::is_word(token, &["default"])
        };
        // `double precision` is a type alone, and `double text` a name and a type.
        let is_unnamed =
            self.looks_ahead(|parser| parser.parse_data_type().is_ok() && ends(&parser.peek_token_ref().token));
        let name = (!is_unnamed).then(|| self.plain_name()).transpose()?.map(|name| name.identifier());
        self.parameter_mode()?;
        let ty = self.function_type()?;
        let has_default = self.eat("default") || self.eat_symbol("=");
        let default = has_default.then(|| self.with_text(Self::expression)).transpose()?.map(|(_, text)| text);
        Ok(Parameter { name, ty, default })
    }

    fn parameter_mode(&mut self) -> Result<()> {
        self.refuse_any(&["OUT", "INOUT", "IN OUT", "VARIADIC"])?;
        self.eat("in");
        Ok(())
    }

    /// As in PostgreSQL, a length or a precision is dropped.
    fn function_type(&mut self) -> Result<Type> {
        let position = form::position(self.span());
        if let Some(name) = self.eat_any(PSEUDO_TYPES) {
            return Err(SqlError::unsupported(format_args!("the type {name} in a function")).at(position));
        }
        let resolved = types::resolve(&self.delegate(Parser::parse_data_type)?, self.grammar.dialect);
        Ok(resolved.map_err(|error| error.at(position))?.ty.unconstrained())
    }

    fn result(&mut self) -> Result<Returns> {
        if self.eat("table") {
            let column = |reader: &mut Self| Ok(Field::new(reader.label()?, reader.function_type()?));
            return self.parenthesized(|reader| reader.list(column)).map(Returns::Table);
        }
        if !self.eat("setof") {
            return self.function_type().map(Returns::Value);
        }
        let hint = "For rows of several columns, write RETURNS TABLE (name type, …).";
        self.function_type().map(Returns::Set).map_err(|error| error.hint(hint))
    }

    fn clauses(&mut self) -> Result<Clauses> {
        fn once<T>(place: &mut Option<T>, value: T) -> Result<()> {
            place.replace(value).map_or(Ok(()), |_| Err(error!(SYNTAX_ERROR, "conflicting or redundant options")))
        }
        let stabilities =
            [("immutable", Stability::Immutable), ("stable", Stability::Stable), ("volatile", Stability::Volatile)];
        let strictness = [("strict", true), ("returns null on null input", true), ("called on null input", false)];
        // These only permit or guide an optimization, or ask for what is done anyway.
        let hints = [
            "parallel safe",
            "parallel restricted",
            "parallel unsafe",
            "leakproof",
            "not leakproof",
            "security invoker",
            "external security invoker",
        ];
        let mut clauses = Clauses::default();
        while !self.at_end() && clauses.standard_body.is_none() {
            self.refuse_any(&[
                "SECURITY DEFINER",
                "EXTERNAL SECURITY DEFINER",
                "SET",
                "WINDOW",
                "TRANSFORM",
                "SUPPORT",
            ])?;
            if let Some(stability) = self.choose(stabilities) {
                once(&mut clauses.stability, stability)?;
            } else if let Some(strict) = self.choose(strictness) {
                once(&mut clauses.strict, strict)?;
            } else if self.eat("language") {
                once(&mut clauses.language, self.eat_string().map_or_else(|| self.name(), Ok)?.to_lowercase())?;
            } else if self.eat("as") {
                once(&mut clauses.strings, self.list(Self::string)?)?;
            } else if self.eat("return") {
                clauses.standard_body = Some(self.returned_as_query()?);
            } else if self.eat("begin atomic") {
                clauses.standard_body = Some(self.atomic_body()?);
            } else if self.eat_any(&["cost", "rows"]).is_some() {
                self.delegate(Parser::parse_number_value)?;
            } else if self.eat_any(&hints).is_none() {
                return Err(self.unexpected());
            }
        }
        Ok(clauses)
    }

    fn returned_as_query(&mut self) -> Result<String> {
        Ok(format!("SELECT {}", self.with_text(Self::expression)?.1))
    }

    fn atomic_body(&mut self) -> Result<String> {
        let query = match self.eat("return") {
            true => self.returned_as_query()?,
            false if self.at_query(0) => self.with_text(Self::query)?.1,
            false => return Err(not_one_query()),
        };
        self.expect_token(&Token::SemiColon)?;
        if self.eat("end") { Ok(query) } else { Err(not_one_query()) }
    }
}

pub fn not_one_query() -> SqlError {
    SqlError::unsupported("a function whose body is anything but one query")
}
