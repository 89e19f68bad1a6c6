//! Tables by name: CTEs, views and the catalog's tables, with the hints that let storage open few files.

use wimble_sql::{Arena, Datum, Field, Result, SqlError, Type, Value, bail, error};

use super::inline_schema::InlineSchema;
use super::mentions::Survey;
use super::query::Literals;
use super::scope::{self, Clause, Column, Range, Source, Table};
use super::{Binder, Locate, Parameters, build, naming, refuse};
use crate::catalog::{TableColumn, TableRequest, TableSource, View, differ_beyond_case};
use crate::eval::Evaluator;
use crate::expr::{Comparison, Expr};
use crate::logical::Plan;
use crate::parse::ast::{self, FunctionArg, FunctionArgExpr};
use crate::parse::{self, Name, Statement, form};

/// Views within views.
const VIEW_DEPTH_MAX: usize = 200;

/// The `WHERE` clause, for a table whose rows it can rule out before any join.
#[derive(Clone, Copy)]
pub struct Pruning<'a> {
    pub selection: Option<&'a ast::Expr>,
    /// The table is all of `FROM`.
    pub is_alone: bool,
}

impl Pruning<'_> {
    pub fn unless(self, is_unsafe: bool) -> Self {
        Self { selection: self.selection.filter(|_| !is_unsafe), ..self }
    }
}

impl Binder<'_> {
    /// Drill's `table(name(option => value, …))`.
    pub(super) fn table_with_options(
        &mut self,
        call: &ast::Expr,
        alias: Option<&ast::TableAlias>,
        pruning: Pruning,
    ) -> Result<Source> {
        let ast::Expr::Function(function) = call else { bail!(SYNTAX_ERROR, "TABLE takes a table with its options") };
        let call = super::call::take_apart(String::new(), function)?;
        refuse([(call.aggregate_clause().is_some() || call.over.is_some(), "this clause within TABLE")])?;
        let mut options = Vec::new();
        for arg in call.args {
            let FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), operator: _ } = arg else {
                return Err(error!(SYNTAX_ERROR, "an option of a table must have a name").hint("Write type => 'text'."));
            };
            let value = self.expr_in(Clause::FromFunction, value).and_then(|value| self.convert(value, &Type::Text))?;
            match self.constant_value(&value, "TABLE")? {
                Some(Value::Text(text)) => options.push((name.value.clone(), text.into())),
                _ => return Err(error!(NULL_VALUE_NOT_ALLOWED, "option \"{}\" has no value", name.value)).at(name),
            }
        }
        self.named_table(&function.name, &options, alias, None, pruning)
    }

    pub(super) fn named_table(
        &mut self,
        name: &ast::ObjectName,
        options: &[(String, String)],
        alias: Option<&ast::TableAlias>,
        sample: Option<&ast::TableSampleKind>,
        pruning: Pruning,
    ) -> Result<Source> {
        let parts = form::parts(name);
        let (last, qualifiers) = parts.split_last().expect("a name has a part");
        naming::refuse_reserved(parts[0])?;
        let mut range = Range { name: Some(self.label(last)), ..Range::default() };
        if qualifiers.is_empty()
            && options.is_empty()
            && let Some(table) = self.cte_scan(last)?
        {
            refuse([(sample.is_some(), "TABLESAMPLE on a CTE")])?;
            return self.source(table, alias, range);
        }
        range.schema = Some(qualifiers.last().map_or("public".into(), |schema| naming::identifier(schema)));
        let visible_name = self.label(alias.map_or(last, |alias| &alias.name));
        let pruning = pruning.unless(alias.is_some_and(|alias| !alias.columns.is_empty()));
        let (schemas, options): (Vec<_>, Vec<_>) =
            options.iter().cloned().partition(|(name, _)| name.eq_ignore_ascii_case("schema"));
        let schema = schemas.last().map(|(_, text)| InlineSchema::parse(text)).transpose()?;
        let mut table = match self.open(&parts, &options, schema.as_ref(), &visible_name, pruning, sample.is_none())? {
            TableSource::View(view) => self.view(&view)?,
            TableSource::Table { id, columns } => {
                self.reads_lists_of_lists |=
                    columns.iter().any(|column| column.ragged && has_list_of_lists(&column.ty));
                let column = |TableColumn { name, ty, hidden, any_case, inferred, ragged: _ }| {
                    let column = Column { hidden, any_case, ..self.new_column(name, ty) };
                    self.declared.extend((!inferred).then_some(column.id));
                    column
                };
                let columns: Vec<_> = columns.into_iter().map(column).collect();
                let scanned = (0..).zip(&columns).map(|(index, column)| (column.id, vec![index])).collect();
                Table { plan: Plan::Scan { table: id, name: self.label(last), columns: scanned }, columns }
            }
        };
        if let Some(schema) = &schema {
            table = self.apply_schema(table, schema)?;
        }
        if let Some(ast::TableSampleKind::AfterTableAlias(sample) | ast::TableSampleKind::BeforeTableAlias(sample)) =
            sample
        {
            table.plan = self.sample(table.plan, sample)?;
        }
        self.source(table, alias, range)
    }

    /// The type of a table's rows, which has the table's name.
    pub(super) fn row_type(&mut self, name: &ast::ObjectName) -> Result<Type> {
        let mut whole = Survey::default();
        whole.mentions.all = true;
        let (survey, ctes) = (std::mem::replace(&mut self.survey, whole), std::mem::take(&mut self.ctes));
        let source = self.named_table(name, &[], None, None, Pruning { selection: None, is_alone: false });
        (self.survey, self.ctes) = (survey, ctes);
        let field = |column: &Column| Field::new(&column.name, self.columns.ty(column.id).clone());
        Ok(Type::Row(scope::star(&source?.ranges).map(field).collect()))
    }

    fn open(
        &self,
        name: &[&ast::Ident],
        options: &[(String, String)],
        schema: Option<&InlineSchema>,
        range: &str,
        pruning: Pruning,
        is_whole: bool,
    ) -> Result<TableSource> {
        let schema = schema.map(InlineSchema::stored_fields);
        let file_filter = |fields: &[Field], files: &[Vec<Value>]| self.needed_files(range, pruning, fields, files);
        self.catalog.table(&TableRequest {
            name: &name.iter().map(|part| Name::from(*part)).collect::<Vec<_>>(),
            alias: range,
            view: self.views.last().copied(),
            options,
            schema: schema.as_deref(),
            mentions: &self.survey.mentions,
            preview: self.survey.preview.filter(|_| is_whole),
            file_filter: pruning.selection.and(Some(&file_filter)),
        })
    }

    /// Tests the conjuncts of `WHERE` that bind against these fields alone. Any that fails leaves its file in.
    fn needed_files(&self, range: &str, pruning: Pruning, fields: &[Field], files: &[Vec<Value>]) -> Vec<bool> {
        let parameters = match self.placeholders.given {
            // Within a function, `$1` is not the statement's.
            values @ Parameters::Values(_) if self.frames.is_empty() => values,
            _ => Parameters::Values(&[]),
        };
        let mut binder = Binder { dialect: self.dialect, ..Binder::new(self.catalog, self.env, parameters) };
        let column = |field: &Field| Column { any_case: true, ..binder.new_column(&field.name, field.ty.clone()) };
        let columns = fields.iter().map(column).collect();
        // Beside other tables, a bare name may be theirs.
        let range = Range { name: Some(range.into()), columns, joined: !pruning.is_alone, ..Range::default() };
        let mut needed = vec![true; files.len()];
        for conjunct in
            conjuncts(pruning.selection).into_iter().filter(|conjunct| !super::mentions::has_query(conjunct))
        {
            let test = binder.in_level(|binder| {
                binder.level().ranges.push(range.clone());
                binder.predicate(Clause::Where, Some(conjunct))
            });
            let Some(test) = test.ok().flatten().filter(|test| !test.is_volatile() && binder.draws.is_empty()) else {
                continue;
            };
            let (evaluator, may_hold) = (Evaluator::new(&test), super::extremes::may_hold(&test, self.env));
            for (is_needed, file) in needed.iter_mut().zip(files).filter(|(is_needed, _)| **is_needed) {
                if file.len() > fields.len() {
                    *is_needed = may_hold(file);
                    continue;
                }
                let arena = Arena::new();
                let result = evaluator.evaluate(&|column| file[column.0 as usize].datum(), self.env, &arena);
                *is_needed = result.is_err() || result == Ok(Datum::from(true));
            }
        }
        needed
    }

    /// A view sees nothing of the statement that reads it.
    fn view(&mut self, view: &View) -> Result<Table> {
        self.count_plan_level()?;
        if self.views.contains(&view.id) {
            bail!(INVALID_OBJECT_DEFINITION, "infinite recursion detected in rules for relation \"{}\"", view.name);
        }
        if self.views.len() == VIEW_DEPTH_MAX {
            bail!(STATEMENT_TOO_COMPLEX, "views are nested more than {VIEW_DEPTH_MAX} deep");
        }
        let [Statement::Query(query)] = &parse::parse(&view.text, view.dialect)?[..] else {
            return Err(SqlError::internal("a view's definition is not one query"));
        };
        let survey = std::mem::replace(&mut self.survey, Survey::of_part(query, view.dialect)?);
        let dialect = std::mem::replace(&mut self.dialect, view.dialect);
        let (levels, ctes, references) =
            (std::mem::take(&mut self.levels), std::mem::take(&mut self.ctes), self.references.len());
        self.views.push(view.id);
        let table = self.query(query, Literals::Text);
        self.views.pop();
        (self.survey, self.dialect, self.levels, self.ctes) = (survey, dialect, levels, ctes);
        self.references.truncate(references);
        // A position would be within the view, not within the statement.
        let Table { plan, mut columns } = table.map_err(SqlError::nowhere)?;
        let any_case = differ_beyond_case(view.columns.iter().map(|(_, name)| name.as_str()));
        let pick = |((origin, name), any_case): (&(String, String), bool)| match columns
            .iter()
            .position(|given| given.name == *origin)
        {
            Some(place) => Ok(Column { name: name.clone(), any_case, position: 0, ..columns.remove(place) }),
            None => Err(error!(UNDEFINED_COLUMN, "column \"{origin}\" of view \"{}\" no longer exists", view.name)
                .hint("The files that it reads have changed. Create the view again.")),
        };
        Ok(Table { plan, columns: view.columns.iter().zip(any_case).map(pick).collect::<Result<_>>()? })
    }

    /// Both methods draw each row by itself, which is a finer sample than `SYSTEM` promises.
    fn sample(&mut self, input: Plan, sample: &ast::TableSample) -> Result<Plan> {
        use ast::TableSampleMethod::{Bernoulli, System};
        let ast::TableSample {
            modifier: _,
            name: Some(Bernoulli | System),
            quantity: Some(ast::TableSampleQuantity { parenthesized: true, value, unit: None }),
            seed,
            bucket: None,
            offset: None,
        } = sample
        else {
            return Err(SqlError::unsupported("this form of TABLESAMPLE"));
        };
        let percent = self
            .expr_in(Clause::FromFunction, value)
            .and_then(|value| self.require(value, &Type::Float8, "TABLESAMPLE"))?;
        let fraction = match self.constant_value(&percent, "TABLESAMPLE")? {
            None => 1.0,
            Some(Value::Float(percent @ 0.0..=100.0)) => percent / 100.0,
            Some(_) => bail!(INVALID_TABLESAMPLE_ARGUMENT, "sample percentage must be between 0 and 100"),
        };
        let draw = match seed {
            None => self.call("random", Vec::new())?,
            // A row's draw is a hash of its values, so that it does not depend on how the table is split.
            Some(ast::TableSampleSeed { modifier: _, value }) => {
                let seed = self.literal(value).and_then(|seed| self.require(seed, &Type::Float8, "REPEATABLE"))?;
                let values = input.output_columns().iter().map(|column| self.columns.expr(column)).collect::<Vec<_>>();
                build::hidden("$draw", vec![build::anonymous_row([seed].into_iter().chain(values))], Type::Float8)
            }
        };
        let fraction = Expr::constant(Value::Float(fraction), Type::Float8);
        Ok(build::filter(input, vec![Expr::compare(Comparison::Less, draw, fraction)]))
    }
}

pub(super) fn has_list_of_lists(ty: &Type) -> bool {
    ty.dimensions() > 1 || ty.leaf().fields().unwrap_or_default().iter().any(|field| has_list_of_lists(&field.ty))
}

fn conjuncts<'a>(exprs: impl IntoIterator<Item = &'a ast::Expr>) -> Vec<&'a ast::Expr> {
    let split = |expr| form::arguments(form::unwrapped(expr), form::AND).map_or_else(|| vec![expr], conjuncts);
    exprs.into_iter().flat_map(split).collect()
}
