//! `FROM` and its joins.

use wimble_sql::{Result, SqlError, bail, error};

use super::query::Literals;
use super::scope::{self, Clause, Column, Range, Source, Table};
use super::table::Pruning;
use super::{Binder, Locate, build, coerce, naming, refuse};
use crate::expr::{ColumnId, Comparison, Expr};
use crate::logical::{JoinKind, Plan};
use crate::parse::ast::{self, JoinConstraint, JoinOperator, TableFactor};
use crate::parse::form;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Inner,
    Left,
    Right,
    Full,
}

/// What `USING` makes of the two sides.
#[derive(Default)]
struct Merged {
    columns: Vec<Column>,
    /// The sides' columns that `columns` take the place of.
    replaced: Vec<ColumnId>,
    definitions: Vec<(ColumnId, Expr)>,
    on: Vec<Expr>,
    alias: Option<String>,
}

impl Binder<'_> {
    /// Puts the items in the level's scope, and gives their product.
    pub(super) fn from(&mut self, items: &[ast::TableWithJoins], selection: Option<&ast::Expr>) -> Result<Plan> {
        let pruning = Pruning { selection, is_alone: matches!(items, [only] if only.joins.is_empty()) };
        let mut product = None;
        for item in items {
            let Source { plan, ranges } = self.joined(item, pruning)?;
            refuse_duplicates(&self.level().ranges, &ranges)?;
            self.level().ranges.extend(ranges);
            product = Some(match product {
                Some(left) => self.count_plan_level().map(|()| build::join(JoinKind::Inner, left, plan, Vec::new()))?,
                None => plan,
            });
        }
        Ok(product.unwrap_or_default())
    }

    fn joined(&mut self, item: &ast::TableWithJoins, pruning: Pruning) -> Result<Source> {
        let ast::TableWithJoins { relation, joins } = item;
        let joins = joins.iter().map(|join| Ok((kind_of(join)?, &join.relation))).collect::<Result<Vec<_>>>()?;
        // An outer join gives NULLs for the rows that are pruned from it, and those may pass the WHERE clause.
        let is_nullable_after =
            |index: usize| joins[index..].iter().any(|((kind, _), _)| matches!(kind, Kind::Right | Kind::Full));
        let mut left = self.factor(relation, pruning.unless(is_nullable_after(0)))?;
        for (index, &((kind, constraint), relation)) in joins.iter().enumerate() {
            self.count_plan_level()?;
            let barred = matches!(kind, Kind::Right | Kind::Full);
            let ranges = &mut self.level().ranges;
            let outer = ranges.len();
            ranges.extend(left.ranges.iter().map(|range| Range { barred, ..range.clone() }));
            let is_nullable = matches!(kind, Kind::Left | Kind::Full) || is_nullable_after(index + 1);
            let right = self.factor(relation, pruning.unless(is_nullable))?;
            self.level().ranges.truncate(outer);
            left = self.join(kind, constraint, left, right)?;
        }
        Ok(left)
    }

    fn join(&mut self, kind: Kind, constraint: &JoinConstraint, left: Source, right: Source) -> Result<Source> {
        refuse_duplicates(&left.ranges, &right.ranges)?;
        let mut merged = match constraint {
            JoinConstraint::Using(names) => self.using(kind, names, &left.ranges, &right.ranges)?,
            JoinConstraint::Natural => {
                let shared = scope::star(&left.ranges)
                    .map(|column| ast::Ident::with_quote(if column.any_case { '`' } else { '"' }, &column.name));
                let shared = shared.filter(|name| !self.matching_columns(name, scope::star(&right.ranges)).is_empty());
                self.using(kind, &shared.map(Into::into).collect::<Vec<_>>(), &left.ranges, &right.ranges)?
            }
            JoinConstraint::On(_) | JoinConstraint::None => Merged::default(),
        };
        let mut ranges = left.ranges;
        ranges.extend(right.ranges);
        if let JoinConstraint::On(condition) = constraint {
            std::mem::swap(&mut self.level().ranges, &mut ranges);
            merged.on.extend(self.predicate(Clause::On, Some(condition))?);
            std::mem::swap(&mut self.level().ranges, &mut ranges);
        }
        if !merged.columns.is_empty() {
            let others = scope::unqualified(&ranges).filter(|column| !merged.replaced.contains(&column.id));
            let columns = merged.columns.iter().chain(others).cloned().collect();
            ranges.retain(|range| range.name.is_some());
            ranges.iter_mut().for_each(|range| range.joined = true);
            let aliased = [Range { name: merged.alias, columns: merged.columns, joined: true, ..Range::default() }];
            refuse_duplicates(&ranges, &aliased)?;
            ranges.extend(aliased);
            ranges.push(Range { columns, ..Range::default() });
        }
        let plan = match kind {
            Kind::Inner => build::join(JoinKind::Inner, left.plan, right.plan, merged.on),
            Kind::Left => build::join(JoinKind::Left, left.plan, right.plan, merged.on),
            Kind::Right => build::join(JoinKind::Left, right.plan, left.plan, merged.on),
            Kind::Full => build::join(JoinKind::Full, left.plan, right.plan, merged.on),
        };
        self.merged_columns.extend(merged.definitions.iter().cloned());
        Ok(Source { plan: build::map(plan, merged.definitions), ranges })
    }

    fn using(&mut self, kind: Kind, names: &[ast::ObjectName], left: &[Range], right: &[Range]) -> Result<Merged> {
        let mut merged = Merged::default();
        for name in names {
            let name = match form::parts(name)[..] {
                [name] => name,
                [marker, alias] if form::is(marker, form::USING_ALIAS) => {
                    merged.alias = Some(self.label(alias));
                    continue;
                }
                _ => return Err(error!(SYNTAX_ERROR, "syntax error at or near \".\"")).at(name),
            };
            let (left, right) = (self.using_column(name, left, "left")?, self.using_column(name, right, "right")?);
            if merged.replaced.contains(&left.id) {
                bail!(DUPLICATE_COLUMN, "column name \"{}\" appears more than once in USING clause", left.name);
            }
            merged.replaced.extend([left.id, right.id]);
            let sides = [left.id, right.id].map(|id| self.columns.expr(id));
            merged.on.push(self.compare(Comparison::Eq, sides[0].clone(), sides[1].clone())?);
            let ty = coerce::common_type(&sides, "JOIN/USING")?;
            let [left_is_cast, right_is_cast] = sides.each_ref().map(|side| side.ty != ty);
            let [left_value, right_value] = sides.map(|side| self.convert(side, &ty));
            let value = match kind {
                // As in PostgreSQL, a side that needs no cast is preferred.
                Kind::Inner if left_is_cast && !right_is_cast => right_value?,
                Kind::Inner | Kind::Left => left_value?,
                Kind::Right => right_value?,
                Kind::Full => build::coalesce(left_value?, right_value?),
            };
            let id = value
                .as_column()
                .unwrap_or_else(|| merged.definitions.push_mut((self.columns.add(&left.name, ty), value)).0);
            merged.columns.push(Column { id, hidden: false, ..left.clone() });
        }
        Ok(merged)
    }

    fn using_column<'r>(&self, ident: &ast::Ident, ranges: &'r [Range], side: &str) -> Result<&'r Column> {
        let name = naming::identifier(ident);
        match self.matching_columns(ident, scope::unqualified(ranges))[..] {
            [column] => Ok(column),
            [] => bail!(UNDEFINED_COLUMN, "column \"{name}\" specified in USING clause does not exist in {side} table"),
            _ => bail!(AMBIGUOUS_COLUMN, "common column name \"{name}\" appears more than once in {side} table"),
        }
    }

    fn factor(&mut self, factor: &TableFactor, pruning: Pruning) -> Result<Source> {
        match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_ordinality,
                sample,
                with_hints,
                version,
                partitions,
                json_path,
                index_hints,
            } => {
                let has_hints = !(with_hints.is_empty() && partitions.is_empty() && index_hints.is_empty());
                let has_settings = args.as_ref().is_some_and(|args| args.settings.is_some());
                refuse([(
                    has_hints || has_settings || version.is_some() || json_path.is_some(),
                    "this clause after a table",
                )])?;
                match (args, with_ordinality, sample) {
                    (None, false, _) => self.named_table(name, &[], alias.as_ref(), sample.as_ref(), pruning).at(name),
                    (Some(args), _, None) => {
                        self.table_function(name, &args.args, *with_ordinality, alias.as_ref()).at(name)
                    }
                    _ => Err(error!(SYNTAX_ERROR, "syntax error after \"{name}\"")).at(name),
                }
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                self.table_function(name, args, *with_ordinality, alias.as_ref()).at(name)
            }
            TableFactor::TableFunction { expr, alias } => {
                self.table_with_options(expr, alias.as_ref(), pruning).at(expr)
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                refuse([(sample.is_some(), "TABLESAMPLE on a subquery")])?;
                self.level().shut = !lateral;
                let table = self.in_clause(Clause::FromFunction, |binder| binder.query(subquery, Literals::Text))?;
                self.level().shut = false;
                self.source(table, alias.as_ref(), Range::default())
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => self.joined(table_with_joins, pruning),
            TableFactor::NestedJoin { table_with_joins, alias: Some(alias) } => {
                let Source { plan, ranges } = self.joined(table_with_joins, pruning.unless(true))?;
                self.source(
                    Table { plan, columns: scope::star(&ranges).cloned().collect() },
                    Some(alias),
                    Range::default(),
                )
            }
            other => Err(SqlError::unsupported(format_args!("{other} in FROM"))),
        }
    }

    /// Makes a table an item of `FROM`. `range` has the names that it goes by without an alias.
    pub(super) fn source(&mut self, table: Table, alias: Option<&ast::TableAlias>, mut range: Range) -> Result<Source> {
        let Table { mut plan, mut columns } = table;
        if let Some(alias) = alias {
            self.rename(&mut columns, alias, "table")?;
            (range.name, range.schema) = (Some(self.label(&alias.name)), None);
        }
        // The row is made below any outer join, so that it is NULL where its table has no match.
        if let Some(name) = range.name.as_ref().filter(|name| range.row.is_none() && self.survey.may_be_row(name)) {
            let visible = columns.iter().filter(|column| !column.hidden);
            let row = build::row(visible.map(|column| (column.name.clone(), self.columns.expr(column.id))));
            let column = *range.row.insert(self.columns.add(name, row.ty.clone()));
            plan = build::map(plan, vec![(column, row)]);
        }
        Ok(Source { plan, ranges: vec![Range { columns, ..range }] })
    }
}

fn kind_of(join: &ast::Join) -> Result<(Kind, &JoinConstraint)> {
    let ast::Join { relation: _, global, join_operator } = join;
    refuse([(*global, "GLOBAL JOIN")])?;
    let (kind, constraint) = match join_operator {
        JoinOperator::CrossJoin(constraint @ JoinConstraint::None) => return Ok((Kind::Inner, constraint)),
        JoinOperator::Join(constraint) | JoinOperator::Inner(constraint) => (Kind::Inner, constraint),
        JoinOperator::Left(constraint) | JoinOperator::LeftOuter(constraint) => (Kind::Left, constraint),
        JoinOperator::Right(constraint) | JoinOperator::RightOuter(constraint) => (Kind::Right, constraint),
        JoinOperator::FullOuter(constraint) => (Kind::Full, constraint),
        _ => return Err(SqlError::unsupported("this kind of join")),
    };
    if *constraint == JoinConstraint::None {
        return Err(
            error!(SYNTAX_ERROR, "syntax error: JOIN needs ON or USING").hint("For a product, write CROSS JOIN.")
        );
    }
    Ok((kind, constraint))
}

fn refuse_duplicates(earlier: &[Range], later: &[Range]) -> Result<()> {
    for range in later {
        let is_apart = |other: &Range| other.schema.is_some() && range.schema.is_some() && other.schema != range.schema;
        if let Some(name) = &range.name
            && earlier.iter().any(|other| other.name == range.name && !is_apart(other))
        {
            bail!(DUPLICATE_ALIAS, "table name \"{name}\" specified more than once");
        }
    }
    Ok(())
}

pub fn constraint_of(join: &ast::Join) -> Option<&JoinConstraint> {
    kind_of(join).ok().map(|(_, constraint)| constraint)
}
