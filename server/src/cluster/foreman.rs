//! Spreads a query over nodes, and runs it again on the rest if one is lost before there are rows.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::oneshot;
use wimble_exec::{Profile, Query};
use wimble_planner::catalog::TableId;
use wimble_planner::optimize::distribute::{distribute, placement};
use wimble_planner::physical::{Node, Nodes, Operator, PhysicalPlan, Share};
use wimble_raft::NodeId;
use wimble_sql::{Cancel, Env, Result, SqlError, error};

use super::links::{Links, Site};
use super::part::{Alarm, Failure, Hosted, RunId};
use super::peers::Lane;
use super::worker::{self, Assignment, BUILD, Own};
use super::{Cluster, Question, Task, from_json, to_json};
use crate::catalog::StatementCatalog;
use crate::session::Recording;

pub struct Foreman {
    cluster: Arc<Cluster>,
    /// As it would run on one node.
    plan: Arc<PhysicalPlan>,
    catalog: Rc<StatementCatalog>,
    recording: Recording,
    slice_rows: f64,
    /// The most nodes that the query is worth.
    width: usize,
    left_out: BTreeSet<NodeId>,
    /// Present while the query runs on several nodes.
    run: Option<Run>,
}

/// Dropping it stops the query on every node.
struct Run {
    id: RunId,
    sites: Vec<Site>,
    alarm: Arc<Alarm>,
    _hosted: Hosted,
    _calls: Vec<Task<()>>,
}

impl Foreman {
    /// Gives `None` if the query is too small to spread.
    pub fn new(
        plan: &Arc<PhysicalPlan>,
        catalog: &Rc<StatementCatalog>,
        handled_rows: impl FnOnce() -> f64,
        recording: Recording,
    ) -> Option<Self> {
        let (cluster, settings) = (catalog.scope.engine.cluster.get()?.clone(), &catalog.scope.settings);
        let slice_rows = settings.limit("planner.slice_target").unwrap_or(1) as f64;
        let worth = if slice_rows == 1.0 { usize::MAX } else { (handled_rows() / slice_rows).ceil() as usize };
        let width = worth.min(settings.limit("planner.width.max_per_query").unwrap_or(usize::MAX));
        let (plan, catalog, left_out) = (plan.clone(), catalog.clone(), BTreeSet::new());
        (width > 1 && catalog.scope.has_only_committed_functions()).then_some(Self {
            cluster,
            plan,
            catalog,
            recording,
            slice_rows,
            width,
            left_out,
            run: None,
        })
    }

    /// The nodes that it would run on now, and its plan there. `None` stands for this node alone.
    pub fn spread(&self) -> Result<Option<(Vec<Site>, Arc<PhysicalPlan>)>> {
        let mut sites = self.cluster.others_up();
        sites.retain(|site| !self.left_out.contains(&site.id));
        // A narrow query goes to the nodes that had its table before.
        let table = self.catalog.sources().iter().find_map(|source| source.sharing()?.split_keys.first().copied());
        sites.sort_by_key(|site| placement::rank(site.id, table.unwrap_or(0)));
        sites.insert(0, Site { id: self.cluster.id(), address: self.cluster.address.clone() });
        sites.truncate(self.width);
        if sites.len() == 1 {
            return Ok(None);
        }
        let plan = distribute(&self.plan, sites.len(), self.slice_rows, &*self.catalog, &self.catalog.env)?;
        Ok(plan.map(|plan| (sites, Arc::new(plan))))
    }

    /// Starts the query on the nodes that are able to run it, which may be this one alone.
    pub fn start(&mut self) -> Result<(Query, Arc<PhysicalPlan>)> {
        self.run = None;
        while let Some((sites, plan)) = self.spread()? {
            match self.start_on(sites, &plan) {
                Ok(query) => return Ok((query, plan)),
                Err(error) => self.recover(error, false)?,
            }
        }
        let (scope, env) = (&self.catalog.scope, self.catalog.env.clone());
        Ok((scope.start(self.plan.clone(), self.catalog.tables(), env, self.recording, None), self.plan.clone()))
    }

    fn start_on(&mut self, sites: Vec<Site>, plan: &Arc<PhysicalPlan>) -> Result<Query> {
        let (cluster, catalog, alarm, run) = (&self.cluster, &self.catalog, Arc::<Alarm>::default(), rand::random());
        let (scope, shares) = (&catalog.scope, shares(plan, catalog.sources().len()));
        scope.backend.watch(&alarm.cancel);
        let mut splits = self.deal(&shares, &sites)?.into_iter();
        let env = Arc::new(Env { cancel: alarm.cancel.clone(), ..Env::clone(&catalog.env) });
        let links = Links { cluster: cluster.clone(), run, sites: sites.clone(), own: 0, alarm: alarm.clone() };
        let place = links.into_place(splits.next().expect("the foreman is a site"));
        let query = scope.start(plan.clone(), catalog.tables(), env, self.recording, Some(place));

        let shared = |(read, table): (&Option<bool>, u32)| read.and_then(|_| catalog.opening(TableId(table)));
        let assignment = to_json(&Assignment {
            run,
            plan: plan.clone(),
            sites: sites.clone(),
            tables: shares.iter().zip(0..).map(shared).collect(),
            persona: scope.backend.persona(&scope.settings),
            catalog_version: scope.objects.version,
            starts: [catalog.env.transaction_start, catalog.env.statement_start],
            recording: self.recording,
        });
        let call = |(site, splits): (&Site, _)| {
            let own = to_json(&Own { build: BUILD.clone(), node: site.id, splits });
            let ((ready, is_ready), message) = (oneshot::channel(), [&own, &b"\n"[..], &assignment].concat());
            (Task::spawn(cluster, attend(cluster.clone(), site.clone(), message, ready, alarm.clone())), is_ready)
        };
        let (calls, readiness): (Vec<_>, Vec<_>) = sites[1..].iter().zip(splits).map(call).unzip();
        let hosted = cluster.host(run, query.sender(), alarm.clone());
        let Run { sites, alarm, .. } = self.run.insert(Run { id: run, sites, alarm, _hosted: hosted, _calls: calls });
        // Another query may find out first that a node does not answer.
        let check = || {
            if let Some(site) = sites.iter().find(|site| cluster.is_suspected(site.id)) {
                alarm.raise(Failure::Lost { node: site.id, cause: "it did not answer".into() });
            }
            alarm.cancel.check()
        };
        cluster.wait_unless(check, try_join_all(readiness))?.map(|_| query).map_err(|_| Cancel::error())
    }

    /// For each site and each table, the ids of its splits.
    fn deal(&self, shares: &[Option<bool>], sites: &[Site]) -> Result<Vec<Vec<Vec<usize>>>> {
        let hosts = Vec::from_iter(sites.iter().map(|site| [site.host().into()]));
        let places =
            Vec::from_iter(sites.iter().zip(&hosts).map(|(site, hosts)| placement::Site { id: site.id, hosts }));
        let mut dealt = vec![Vec::new(); sites.len()];
        for (source, share) in self.catalog.sources().iter().zip(shares) {
            let mut ids = vec![Vec::new(); sites.len()];
            if let (Some(true), Some(sharing)) = (share, source.sharing()) {
                let splits = source.splits(&[])?;
                let described = splits.iter().map(|split| placement::Split {
                    key: sharing.split_keys[split.id],
                    rows: split.rows,
                    hosts: source.hosts(*split),
                });
                ids = placement::deal(&Vec::from_iter(described), &places);
                ids.iter_mut().flatten().for_each(|place| *place = splits[*place].id);
            }
            dealt.iter_mut().zip(ids).for_each(|(tables, ids)| tables.push(ids));
        }
        Ok(dealt)
    }

    /// An interruption of the session must reach the run's own flag, which a lost node sets too.
    pub fn watch(&self) {
        self.run.iter().for_each(|run| self.catalog.scope.backend.watch(&run.alarm.cancel));
    }

    /// Gives the error to report for one that the query gave, unless it is worth a new [`Self::start`].
    pub fn recover(&mut self, error: SqlError, has_given_rows: bool) -> Result<()> {
        let Some(run) = self.run.take() else { return Err(error) };
        self.catalog.env.cancel.check()?;
        let failure = run.alarm.failure().filter(|_| error == Cancel::error()).unwrap_or(Failure::Query(error));
        let (node, cause) = match failure {
            Failure::Query(error) => return Err(error),
            Failure::Declined { node, cause } => (node, cause),
            Failure::Lost { node, cause } => {
                self.cluster.suspect(node);
                (node, cause)
            }
        };
        let site = run.sites.iter().find(|site| site.id == node).map_or("", |site| &site.address);
        tracing::info!("a query goes on without the node {site}: {cause}");
        if has_given_rows || node == self.cluster.id() || !self.left_out.insert(node) {
            return Err(error!(SERIALIZATION_FAILURE, "could not finish the query: the node {site} was lost")
                .detail(format!("Last seen: {cause}."))
                .hint("The rows so far are not the whole result. Run the query again."));
        }
        Ok(())
    }

    /// Adds what the other nodes have done.
    pub fn complete(&self, mut profile: Profile) -> Profile {
        let Some(run) = self.run.as_ref().filter(|run| run.alarm.failure().is_none()) else { return profile };
        let others = self.cluster.ask_all::<Profile>(&run.sites[1..], &Question::PartProfile(run.id));
        profile.pipelines.iter_mut().for_each(|pipeline| pipeline.node = Some(self.cluster.address.clone()));
        for (site, other) in run.sites[1..].iter().zip(others) {
            profile.add(&site.address, other.unwrap_or_default());
        }
        profile
    }
}

/// Has a node take part, and stays on the line to hear if it fails.
async fn attend(cluster: Arc<Cluster>, site: Site, message: Vec<u8>, ready: oneshot::Sender<()>, alarm: Arc<Alarm>) {
    let (mut ready, node) = (Some(ready), site.id);
    let call = cluster.peers.act(&site.address, Lane::Queries, worker::ACTION, message);
    let mut reports = std::pin::pin!(futures::stream::once(call).try_flatten());
    let failure = loop {
        match reports.next().await.map(|report| report.map(|report| from_json::<Option<Failure>>(&report))) {
            Some(Ok(Ok(None))) => _ = ready.take().map(|ready| ready.send(())),
            Some(Ok(Ok(Some(failure)))) => break failure,
            Some(Err(status)) => break Failure::of(node, &status),
            _ => break Failure::Lost { node, cause: "it has stopped the query".into() },
        }
    };
    alarm.raise(failure);
}

/// For each table that all nodes scan, whether some scan needs its splits dealt.
fn shares(plan: &PhysicalPlan, tables: usize) -> Vec<Option<bool>> {
    fn visit(node: &Node, nodes: Nodes, shares: &mut [Option<bool>]) {
        match &*node.operator {
            Operator::Scan(scan) if nodes == Nodes::All => {
                *shares[scan.table.0 as usize].get_or_insert(false) |= matches!(scan.share, Some(Share::Splits));
            }
            Operator::Exchange(exchange) => visit(&exchange.input, exchange.senders, shares),
            _ => node.inputs().into_iter().for_each(|input| visit(input, nodes, shares)),
        }
    }
    let mut shares = vec![None; tables];
    for fragment in plan.root.children.iter().map(|(_, child)| child).chain([&plan.root]) {
        visit(&fragment.node, fragment.runs_on, &mut shares);
    }
    shares
}
