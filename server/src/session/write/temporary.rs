//! A session's temporary schema. It is in the catalog like any other, and is never logged.

use wimble_planner::parse::OnCommit;
use wimble_sql::Result;

use super::edit::Edit;
use crate::catalog::temporary_schema_name;
use crate::database::{Change, Namespace, Objects, Relation};
use crate::session::Session;

impl Edit<'_> {
    pub(super) fn temporary_namespace(&mut self) -> Namespace {
        Namespace::Created(self.scope.temporary_schema().map_or_else(
            || {
                let oid = self.scope.engine.database.new_oid(true);
                self.changes
                    .push(Change::NameSchema { oid, name: temporary_schema_name(self.scope.backend.pid).into() });
                oid
            },
            |schema| schema.oid(),
        ))
    }
}

impl Session {
    /// Does what tables' `ON COMMIT` clauses say.
    pub(in crate::session) fn prepare_commit(&mut self) -> Result<()> {
        let objects = self.begin_implicitly().work.objects();
        let does =
            |action| move |relation: &Relation| relation.table().is_some_and(|table| table.on_commit == Some(action));
        let emptied =
            self.temporary_relations(&objects).filter(|it| does(OnCommit::DeleteRows)(it) && !it.parts().is_empty());
        let mut changes: Vec<_> = emptied.map(|table| Change::Truncate { oid: table.oid }).collect();
        changes.extend(self.dropping(&objects, does(OnCommit::Drop)));
        changes.into_iter().try_for_each(|change| self.change(change))
    }

    pub(in crate::session) fn discard_temporary(&mut self) -> Result<()> {
        let objects = self.begin_implicitly().work.objects();
        self.dropping(&objects, |_| true).map_or(Ok(()), |change| self.change(change))
    }

    /// For the end of the session, when it has no transaction.
    pub(in crate::session) fn drop_temporary_schema(&self) -> Result<()> {
        let objects = self.engine.database.latest();
        let Some((oid, _)) = objects.schema_named(&temporary_schema_name(self.backend.pid)) else { return Ok(()) };
        self.engine
            .database
            .commit(self.dropping(&objects, |_| true).into_iter().chain([Change::DropSchema { oid }]).collect())
    }

    fn temporary_relations<'a>(&self, objects: &'a Objects) -> impl Iterator<Item = &'a Relation> + use<'a> {
        let schema = objects.schema_named(&temporary_schema_name(self.backend.pid));
        schema
            .into_iter()
            .flat_map(|(oid, _)| objects.relations_in(Namespace::Created(oid)))
            .map(|relation| &**relation)
    }

    /// Drops the chosen ones and the views that read them, which are all the session's own.
    fn dropping(&self, objects: &Objects, is_chosen: impl Fn(&Relation) -> bool) -> Option<Change> {
        let mut next: Vec<_> = self.temporary_relations(objects).filter(|it| is_chosen(it)).map(|it| it.oid).collect();
        let mut oids = std::collections::BTreeSet::new();
        while let Some(oid) = next.pop() {
            if oids.insert(oid) {
                next.extend(objects.readers_of(oid).map(|view| view.oid));
            }
        }
        (!oids.is_empty()).then(|| Change::Drop { oids: oids.into_iter().collect() })
    }
}
