//! The SQL standard's JSON functions. Their clauses become the arguments that the library's functions take.

use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::{Span, Token};
use wimble_sql::{Result, bail};

use super::Name;
use super::ast::{DataType, Expr, FunctionArgumentClause, FunctionArguments, Ident, Value};
use super::expression::boolean;
use super::form::{self, call, string};
use super::lexer::is_word;
use super::primary::cast;
use super::reader::Reader;

/// What `ON EMPTY` or `ON ERROR` gives. `None` raises the error.
type Behavior = Option<Expr>;

impl Reader<'_, '_> {
    /// Reads a call of one of these functions, if one comes next.
    pub fn json_call(&mut self) -> Result<Option<Expr>> {
        let span = self.span();
        let readers: [(_, fn(&mut Self, _) -> _); _] = [
            ("json", Self::json),
            ("json_array", Self::json_array),
            ("json_object", Self::json_object),
            ("json_serialize", Self::json_serialize),
            ("json_exists", |reader, span| reader.json_search("json_exists", span)),
            ("json_query", |reader, span| reader.json_search("json_query", span)),
            ("json_value", |reader, span| reader.json_search("json_value", span)),
        ];
        if let Some(read) = self.choose(readers) {
            return self.parenthesized(|reader| read(reader, span)).map(Some);
        }
        self.eat_any(&["json_arrayagg", "json_objectagg"]).map(|name| self.json_aggregate(name, span)).transpose()
    }

    /// An expression that `FORMAT JSON` may mark as JSON text.
    fn json_item(&mut self) -> Result<Expr> {
        let item = self.expression()?;
        Ok(if self.eat("format json") { cast(item, DataType::JSON) } else { item })
    }

    fn json_member(&mut self, key: Expr) -> Result<[Expr; 2]> {
        if !self.eat_token(&Token::Colon) {
            self.expect("value")?;
        }
        Ok([key, self.json_item()?])
    }

    fn omits_nulls(&mut self) -> Option<bool> {
        self.choose([("absent on null", true), ("null on null", false)])
    }

    fn returning(&mut self) -> Result<Option<DataType>> {
        let data_type = self.after("returning", |reader| reader.delegate(Parser::parse_data_type))?;
        self.eat("format json");
        Ok(data_type)
    }

    fn returned(&mut self, value: Expr) -> Result<Expr> {
        Ok(self.returning()?.into_iter().fold(value, cast))
    }

    fn at_last_clause(&self) -> bool {
        self.peek(0) == &Token::RParen || self.at("returning")
    }

    fn json(&mut self, span: Span) -> Result<Expr> {
        let text = cast(self.json_item()?, DataType::JSON);
        Ok(call("json", span, [text, boolean(self.unique_keys(), span)]))
    }

    fn json_serialize(&mut self, span: Span) -> Result<Expr> {
        let value = cast(self.json_item()?, DataType::JSON);
        self.returned(call("json_serialize", span, [value]))
    }

    fn json_array(&mut self, span: Span) -> Result<Expr> {
        if self.at_query(0) && self.peek(0) != &Token::LParen {
            let query = Expr::Subquery(self.query()?);
            return self.returned(call(form::JSON_ARRAY_OF_QUERY, span, [query]));
        }
        let items = if self.at_last_clause() { Vec::new() } else { self.list(Self::json_item)? };
        let omits_nulls = boolean(self.omits_nulls().unwrap_or(true), span);
        self.returned(call("json_array", span, [omits_nulls].into_iter().chain(items)))
    }

    fn json_object(&mut self, span: Span) -> Result<Expr> {
        if self.at_last_clause() {
            let empty = cast(string("{}", span), DataType::JSON);
            return self.returned(Expr::Named { expr: Box::new(empty), name: Ident::new("json_object") });
        }
        let first = self.expression()?;
        // PostgreSQL's own function of this name takes one or two arrays.
        if matches!(self.peek(0), Token::Comma | Token::RParen) {
            let second = self.eat_token(&Token::Comma).then(|| self.expression()).transpose()?;
            return Ok(call("json_object", span, [first].into_iter().chain(second)));
        }
        let mut members = Vec::from(self.json_member(first)?);
        while self.eat_token(&Token::Comma) {
            members.extend(self.expression().and_then(|key| self.json_member(key))?);
        }
        let flags = [self.omits_nulls().unwrap_or(false), self.unique_keys()].map(|flag| boolean(flag, span));
        self.returned(call("json_object", span, flags.into_iter().chain(members)))
    }

    fn json_aggregate(&mut self, name: &'static str, span: Span) -> Result<Expr> {
        let is_array = name == "json_arrayagg";
        self.expect_token(&Token::LParen)?;
        let args = match is_array {
            true => vec![self.json_item()?],
            false => self.expression().and_then(|key| self.json_member(key))?.into(),
        };
        let order = if is_array { self.after("order by", Self::order)? } else { None };
        let function = match (is_array, self.omits_nulls().unwrap_or(is_array), !is_array && self.unique_keys()) {
            (true, true, _) | (false, false, false) => name,
            (true, false, _) => "json_agg",
            (false, true, false) => "json_object_agg_strict",
            (false, false, true) => "json_object_agg_unique",
            (false, true, true) => "json_object_agg_unique_strict",
        };
        let data_type = self.returning()?;
        self.expect_token(&Token::RParen)?;
        let mut function = form::plain_function(function, span, args);
        if let FunctionArguments::List(list) = &mut function.args {
            list.clauses.extend(order.map(FunctionArgumentClause::OrderBy));
        }
        let expr = Box::new(data_type.into_iter().fold(self.filter_and_window(function)?, cast));
        Ok(Expr::Named { expr, name: Ident::new(name) })
    }

    /// The value to search, and the path.
    fn json_input(&mut self) -> Result<[Expr; 2]> {
        let value = cast(self.json_item()?, DataType::JSONB);
        self.expect_token(&Token::Comma)?;
        Ok([value, cast(self.expression()?, DataType::Custom(Ident::new("jsonpath").into(), Vec::new()))])
    }

    fn passing(&mut self, span: Span) -> Result<Expr> {
        let variable = |reader: &mut Self| {
            let value = reader.json_item()?;
            reader.expect("as")?;
            Ok([string(reader.name()?, span), value])
        };
        let variables = self.after("passing", |reader| reader.list(variable))?;
        Ok(call("jsonb_build_object", span, variables.into_iter().flatten().flatten()))
    }

    fn json_search(&mut self, name: &str, span: Span) -> Result<Expr> {
        let [value, path] = self.json_input()?;
        let input = [value, path, self.passing(span)?];
        if name == "json_exists" {
            return self.json_exists(input, span);
        }
        let is_query = name == "json_query";
        let data_type = self.returning()?.unwrap_or(if is_query { DataType::JSONB } else { DataType::Text });
        let style = if is_query { Some(self.json_style()?.unwrap_or("keep")) } else { None };
        self.json_result(input, data_type, style, span)
    }

    fn json_exists(&mut self, input: [Expr; 3], span: Span) -> Result<Expr> {
        let choices = [
            ("true", Some(boolean(true, span))),
            ("false", Some(boolean(false, span))),
            ("unknown", Some(null(span))),
            ("error", None),
        ];
        let on_error = self.choose(choices).map(|behavior| self.expect("on error").map(|()| behavior)).transpose()?;
        let on_error = behavior_arguments(on_error.unwrap_or(Some(boolean(false, span))), DataType::Boolean, span);
        Ok(call("json_exists", span, input.into_iter().chain(on_error)))
    }

    /// The wrapper and quotes clauses, as the one word that the library takes.
    fn json_style(&mut self) -> Result<Option<&'static str>> {
        let wrapper = self.choose([
            ("with conditional", "conditional"),
            ("with unconditional", "unconditional"),
            ("with", "unconditional"),
            ("without", "keep"),
        ]);
        if wrapper.is_some() {
            self.eat("array");
            self.expect("wrapper")?;
        }
        let quotes = self.choose([("keep quotes", "keep"), ("omit quotes", "omit")]);
        quotes.is_some().then(|| self.eat("on scalar string"));
        match (wrapper, quotes) {
            (None | Some("keep"), _) => Ok(quotes.or(wrapper)),
            (_, Some("omit")) => {
                bail!(SYNTAX_ERROR, "SQL/JSON QUOTES behavior must not be specified when WITH WRAPPER is used")
            }
            _ => Ok(wrapper),
        }
    }

    /// Reads `ON EMPTY` and `ON ERROR`. With a style the call is of `json_query`, and without one of `json_value`.
    fn json_result(&mut self, input: [Expr; 3], data_type: DataType, style: Option<&str>, span: Span) -> Result<Expr> {
        let (mut on_empty, mut on_error) = (Some(null(span)), Some(null(span)));
        while let Some(behavior) = self.json_behavior(span)? {
            if self.eat("on empty") {
                on_empty = behavior;
            } else {
                on_error = self.expect("on error").map(|()| behavior)?;
                break;
            }
        }
        let behaviors = [on_error, on_empty].map(|behavior| behavior_arguments(behavior, data_type.clone(), span));
        let args =
            input.into_iter().chain(behaviors.into_iter().flatten()).chain(style.map(|style| string(style, span)));
        Ok(call(if style.is_some() { "json_query" } else { "json_value" }, span, args))
    }

    fn json_behavior(&mut self, span: Span) -> Result<Option<Behavior>> {
        if self.eat("default") {
            return Ok(Some(Some(self.expression()?)));
        }
        let [object, array] = ["{}", "[]"].map(|text| Some(string(text, span)));
        Ok(self.choose([
            ("error", None),
            ("null", Some(null(span))),
            ("empty object", object),
            ("empty array", array.clone()),
            ("empty", array),
        ]))
    }

    /// What is within the parentheses of `JSON_TABLE`, as [`form::JSON_TABLE`] lays it out.
    pub fn json_table(&mut self, span: Span) -> Result<Expr> {
        let [value, path] = self.json_input()?;
        self.after("as", Self::name)?;
        let variables = self.passing(span)?;
        let columns = self.json_columns(span)?;
        let is_silent =
            self.eat_any(&["error on error", "empty array on error", "empty on error"]) != Some("error on error");
        let rows = call(form::JSON_PATH_ROWS, span, [path].into_iter().chain(columns));
        Ok(call(form::JSON_TABLE, span, [value, variables, boolean(is_silent, span), rows]))
    }

    fn json_columns(&mut self, span: Span) -> Result<Vec<Expr>> {
        self.expect("columns")?;
        self.parenthesized(|reader| reader.list(|reader| reader.json_column(span)))
    }

    fn json_column(&mut self, span: Span) -> Result<Expr> {
        let is_path = is_word(self.peek(1), &["path"]) || matches!(self.peek(1), Token::EscapedStringLiteral(_));
        if is_path && self.eat_any(&["nested path", "nested"]).is_some() {
            let path = string(self.string()?, span);
            self.after("as", Self::name)?;
            return Ok(call(form::JSON_PATH_ROWS, span, [path].into_iter().chain(self.json_columns(span)?)));
        }
        let name = self.ident()?;
        let marker = |name| Expr::Identifier(Ident::with_span(span, name));
        if self.eat("for ordinality") {
            return Ok(Expr::Named { expr: Box::new(cast(marker(form::JSON_ORDINALITY), DataType::Int(None))), name });
        }
        let data_type = self.delegate(Parser::parse_data_type)?;
        let kind = self.eat_any(&["exists", "format json"]);
        let key = serde_json::Value::from(Name::from(&name).folded());
        let path = self.after("path", Self::string)?.unwrap_or_else(|| format!("$.{key}"));
        let input = [marker(form::JSON_ITEM), string(path, span), marker(form::JSON_VARIABLES)];
        let value = if kind == Some("exists") {
            cast(self.json_exists(input, span)?, data_type)
        } else {
            let is_nested =
                kind.is_some() || matches!(data_type, DataType::JSON | DataType::JSONB | DataType::Array(_));
            let style = self.json_style()?.or(is_nested.then_some("keep"));
            self.json_result(input, data_type, style, span)?
        };
        Ok(Expr::Named { expr: Box::new(value), name })
    }
}

fn null(span: Span) -> Expr {
    Expr::Value(Value::Null.with_span(span))
}

fn behavior_arguments(behavior: Behavior, data_type: DataType, span: Span) -> [Expr; 2] {
    [boolean(behavior.is_none(), span), cast(behavior.unwrap_or(null(span)), data_type)]
}
