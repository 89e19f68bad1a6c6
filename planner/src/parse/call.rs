//! Calls of functions. Those with a syntax of their own become calls of the functions that PostgreSQL uses for them.

use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Token;
use wimble_sql::Result;

use super::ast::{
    DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgOperator, FunctionArgumentClause,
    FunctionArgumentList, FunctionArguments, Ident, ObjectName, OrderByExpr, Value, WindowType,
};
use super::expression::Precedence;
use super::form::{self, call};
use super::reader::Reader;

impl Reader<'_, '_> {
    /// Reads what follows a function's name.
    pub fn function(&mut self, name: ObjectName) -> Result<Expr> {
        let mut function = form::function(name, Vec::new());
        function.args = FunctionArguments::List(self.parenthesized(Self::argument_list)?);
        if self.eat("within group") {
            function.within_group =
                self.parenthesized(|reader| reader.expect("order by").and_then(|()| reader.order()))?;
        }
        self.filter_and_window(function)
    }

    pub fn filter_and_window(&mut self, mut function: Function) -> Result<Expr> {
        if self.eat("filter") {
            let condition = self.parenthesized(|reader| reader.expect("where").and_then(|()| reader.expression()))?;
            function.filter = Some(Box::new(condition));
        }
        function.over = self.after("over", |reader| match reader.eat_token(&Token::LParen) {
            true => reader.delegate(Parser::parse_window_spec).map(WindowType::WindowSpec),
            false => reader.ident().map(WindowType::NamedWindow),
        })?;
        Ok(Expr::Function(function))
    }

    pub fn order(&mut self) -> Result<Vec<OrderByExpr>> {
        self.list(|reader| reader.delegate(Parser::parse_order_by_expr))
    }

    fn argument_list(&mut self) -> Result<FunctionArgumentList> {
        let mut list = FunctionArgumentList { duplicate_treatment: None, args: Vec::new(), clauses: Vec::new() };
        if self.eat_token(&Token::Mul) {
            list.args.push(FunctionArg::Unnamed(FunctionArgExpr::Wildcard));
        } else if self.peek(0) != &Token::RParen {
            list.duplicate_treatment =
                self.choose([("distinct", DuplicateTreatment::Distinct), ("all", DuplicateTreatment::All)]);
            list.args = self.list(Self::argument)?;
            list.clauses.extend(self.after("order by", Self::order)?.map(FunctionArgumentClause::OrderBy));
        }
        Ok(list)
    }

    fn argument(&mut self) -> Result<FunctionArg> {
        let span = self.span();
        let name = if self.eat("variadic") {
            Ident::with_span(span, form::VARIADIC)
        } else if self.peek(1) == &Token::RArrow {
            let name = self.ident()?;
            self.advance();
            name
        } else {
            return Ok(FunctionArg::Unnamed(FunctionArgExpr::Expr(self.expression()?)));
        };
        let arg = FunctionArgExpr::Expr(self.expression()?);
        Ok(FunctionArg::Named { name, arg, operator: FunctionArgOperator::RightArrow })
    }

    pub fn special_call(&mut self, is_call: bool) -> Result<Option<Expr>> {
        let span = self.span();
        let clocks = ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"];
        let session = ["current_catalog", "current_role", "current_user", "session_user", "system_user", "user"];
        let (name, args) = if let Some(name) = self.eat_any(&clocks) {
            (
                name,
                if name == "current_date" { None } else { self.if_parenthesized(Self::expression)? }
                    .into_iter()
                    .collect(),
            )
        } else if let Some(name) = self.eat_any(&session) {
            (name, Vec::new())
        } else if !is_call && self.eat("current_schema") {
            ("current_schema", Vec::new())
        } else if is_call
            && let Some(name) = self.eat_any(&["extract", "position", "substring", "overlay", "normalize"])
        {
            let arguments = match name {
                "extract" => Self::extract,
                "position" => Self::position,
                "substring" => Self::substring,
                "overlay" => Self::overlay,
                _ => Self::normalize,
            };
            (name, self.parenthesized(arguments)?)
        } else if is_call && self.eat("trim") {
            self.parenthesized(Self::trim)?
        } else {
            return Ok(None);
        };
        Ok(Some(call(name, span, args)))
    }

    fn extract(&mut self) -> Result<Vec<Expr>> {
        let field = self.field_name()?;
        self.expect("from")?;
        Ok(vec![field, self.expression()?])
    }

    fn position(&mut self) -> Result<Vec<Expr>> {
        let needle = self.operand(Precedence::Membership)?;
        self.expect("in")?;
        Ok(vec![self.expression()?, needle])
    }

    fn substring(&mut self) -> Result<Vec<Expr>> {
        let mut args = self.list(Self::expression)?;
        if args.len() > 1 {
            return Ok(args);
        }
        if self.eat("similar") {
            args.push(self.expression()?);
            self.expect("escape")?;
            args.push(self.expression()?);
        } else if self.eat("from") {
            args.push(self.expression()?);
            args.extend(self.after("for", Self::expression)?);
        } else if let Some(length) = self.after("for", Self::expression)? {
            let first = Expr::Value(Value::Number("1".into(), false).with_span(self.span()));
            args.extend([self.after("from", Self::expression)?.unwrap_or(first), length]);
        }
        Ok(args)
    }

    fn overlay(&mut self) -> Result<Vec<Expr>> {
        let mut args = self.list(Self::expression)?;
        if args.len() == 1 && self.eat("placing") {
            args.push(self.expression()?);
            self.expect("from")?;
            args.push(self.expression()?);
            args.extend(self.after("for", Self::expression)?);
        }
        Ok(args)
    }

    fn normalize(&mut self) -> Result<Vec<Expr>> {
        let mut args = vec![self.expression()?];
        if self.eat_token(&Token::Comma) {
            args.push(self.normal_form().ok_or_else(|| self.unexpected())?);
        }
        Ok(args)
    }

    fn trim(&mut self) -> Result<(&'static str, Vec<Expr>)> {
        let name = self.choose([("leading", "ltrim"), ("trailing", "rtrim"), ("both", "btrim")]).unwrap_or("btrim");
        let before_from = if self.at("from") { Vec::new() } else { self.list(Self::expression)? };
        let mut args = self.after("from", |reader| reader.list(Self::expression))?.unwrap_or_default();
        args.extend(before_from);
        Ok((name, args))
    }
}
