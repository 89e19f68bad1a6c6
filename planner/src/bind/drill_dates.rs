//! Drill's functions of dates, in terms of PostgreSQL's.

use wimble_sql::{Result, Type, Value, error};

use super::{Binder, build, naming};
use crate::expr::Expr;
use crate::parse::ast;

#[derive(Clone, Copy)]
enum Step {
    Months(i64),
    Days(i64),
    Micros(i64),
}

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

const UNITS: [(&str, Step); 10] = [
    ("year", Step::Months(12)),
    ("quarter", Step::Months(3)),
    ("month", Step::Months(1)),
    ("week", Step::Days(7)),
    ("day", Step::Days(1)),
    ("hour", Step::Micros(3600 * SECOND)),
    ("minute", Step::Micros(60 * SECOND)),
    ("second", Step::Micros(SECOND)),
    ("millisecond", Step::Micros(1000)),
    ("microsecond", Step::Micros(1)),
];

fn unit(syntax: &ast::Expr) -> Result<Step> {
    let name = naming::last_ident(syntax).map(|name| name.value.to_lowercase()).unwrap_or_default();
    let found = UNITS.iter().find(|(unit, _)| *unit == name.trim_start_matches("sql_tsi_"));
    found.map(|(_, step)| *step).ok_or_else(|| {
        error!(INVALID_PARAMETER_VALUE, "unit {syntax} not recognized")
            .hint(format!("The units are {}.", UNITS.map(|(unit, _)| unit).join(", ")))
    })
}

impl Binder<'_> {
    pub(super) fn drill_date_function(&mut self, name: &str, args: &[&ast::Expr]) -> Result<Option<Expr>> {
        Ok(Some(match (name, args) {
            ("year" | "quarter" | "month" | "week" | "day" | "hour" | "minute", [moment]) => {
                let moment = self.moment(moment)?;
                self.whole_part(name, moment)?
            }
            ("second", [moment]) => {
                let moment = self.moment(moment)?;
                self.call("date_part", vec![build::text(name, Type::Text), moment])?
            }
            ("date_add" | "date_sub" | "date_diff", [moment, amount]) => {
                let (moment, amount) = (self.moment(moment)?, self.expr(amount)?);
                let operator = if name == "date_add" { "+" } else { "-" };
                match amount.ty {
                    Type::Int2 | Type::Int4 | Type::Int8 => self.shift(operator, moment, amount, Step::Days(1))?,
                    Type::Date if operator == "-" => self.between_moments("-", amount, moment)?,
                    _ => self.call(operator, vec![moment, amount])?,
                }
            }
            ("timestampadd", [step, count, moment]) => {
                let count = self.expr(count).and_then(|count| self.require(count, &Type::Int8, name))?;
                let moment = self.moment(moment)?;
                self.shift("+", moment, count, unit(step)?)?
            }
            ("timestampdiff", [step, start, end]) => {
                let (start, end) = (self.moment(start)?, self.moment(end)?);
                self.whole_steps(unit(step)?, start, end)?
            }
            ("unix_timestamp", [] | [_] | [_, _]) => {
                let moment = match args {
                    [] => self.call("now", Vec::new())?,
                    [moment] => self.moment(moment)?,
                    _ => self.exprs(args.iter().copied()).and_then(|args| self.call("to_timestamp", args))?,
                };
                self.whole_part("epoch", moment)?
            }
            _ => return Ok(None),
        }))
    }

    /// Text is read as a timestamp, unless it is a literal with no time of day.
    fn moment(&mut self, syntax: &ast::Expr) -> Result<Expr> {
        let moment = self.expr(syntax)?;
        match (moment.as_constant(), &moment.ty) {
            (Some(Value::Text(text)), Type::Unknown) if !text.contains(':') => self.convert(moment, &Type::Date),
            (_, ty) if *ty == Type::Unknown || ty.is_string() => self.convert(moment, &Type::Timestamp),
            _ => Ok(moment),
        }
    }

    fn whole_part(&mut self, unit: &str, moment: Expr) -> Result<Expr> {
        let part = self.call("extract", vec![build::text(unit, Type::Text), moment])?;
        let whole = self.call("floor", vec![part])?;
        self.convert(whole, &Type::Int8)
    }

    /// A date stays one if the steps are whole days.
    fn shift(&mut self, operator: &str, moment: Expr, count: Expr, step: Step) -> Result<Expr> {
        let stays_date = moment.ty == Type::Date && !matches!(step, Step::Micros(_));
        let step = match step {
            Step::Months(months) => format!("{months} months"),
            Step::Days(days) => format!("{days} days"),
            Step::Micros(micros) => format!("{micros} microseconds"),
        };
        let step = self.convert(build::text(&step, Type::Unknown), &Type::Interval)?;
        let span = self.call("*", vec![count, step])?;
        let shifted = self.call(operator, vec![moment, span])?;
        if stays_date { self.convert(shifted, &Type::Date) } else { Ok(shifted) }
    }

    fn between_moments(&mut self, function: &str, start: Expr, end: Expr) -> Result<Expr> {
        let args = [end, start].map(|moment| match moment.ty {
            Type::Date => self.convert(moment, &Type::Timestamp),
            _ => Ok(moment),
        });
        self.call(function, args.into_iter().collect::<Result<_>>()?)
    }

    fn whole_steps(&mut self, step: Step, start: Expr, end: Expr) -> Result<Expr> {
        let number = |value| build::integer(value, Type::Int8);
        let (count, length) = match step {
            Step::Months(length) => {
                let age = self.between_moments("age", start, end)?;
                let copy = self.reuse(&age)?;
                let (years, months) = (self.whole_part("year", copy)?, self.whole_part("month", age)?);
                let in_years = self.call("*", vec![years, number(12)])?;
                (self.call("+", vec![in_years, months])?, length)
            }
            Step::Days(days) => return self.whole_steps(Step::Micros(days * DAY), start, end),
            Step::Micros(length) => {
                // The epoch of days and time is exact, unlike that of months.
                let span = self.between_moments("-", start, end)?;
                let seconds = self.call("extract", vec![build::text("epoch", Type::Text), span])?;
                let micros = self.call("*", vec![seconds, number(SECOND)])?;
                (self.convert(micros, &Type::Int8)?, length)
            }
        };
        self.call("/", vec![count, number(length)])
    }
}
