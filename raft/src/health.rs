//! Which members are up. Each announces itself to the leader, whose answer lists the ones that are not.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{Member, NodeId};

pub const ANNOUNCE_INTERVAL: Duration = Duration::from_millis(500);
const DOWN_AFTER: Duration = Duration::from_secs(3);
/// A restart takes less than this, and so changes no one's vote.
const REPLACED_AFTER: Duration = Duration::from_secs(15);
/// A learner that comes back later joins again.
pub const FORGOTTEN_AFTER: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Health {
    Up,
    /// It is finishing its work, and takes no more.
    Draining,
    Down,
}

#[derive(Clone, Debug)]
pub struct MemberState {
    pub id: NodeId,
    pub member: Member,
    pub health: Health,
    pub votes: bool,
    pub leads: bool,
}

/// The members that are not up.
pub type Absences = BTreeMap<NodeId, Health>;

/// What a leader has heard.
#[derive(Default)]
pub struct Roll {
    term: u64,
    heard: HashMap<NodeId, (Instant, bool)>,
}

impl Roll {
    /// A new leader counts each silence from now. What the last one knew of a member holds until that one is heard.
    pub fn follow(&mut self, term: u64, members: impl Iterator<Item = NodeId>, known: &Absences) {
        let mut heard = if std::mem::replace(&mut self.term, term) == term {
            std::mem::take(&mut self.heard)
        } else {
            HashMap::new()
        };
        let now = Instant::now();
        let assumed = |id| match known.get(&id) {
            Some(Health::Down) => (now.checked_sub(DOWN_AFTER).unwrap_or(now), false),
            health => (now, health == Some(&Health::Draining)),
        };
        self.heard = members.map(|id| (id, heard.remove(&id).unwrap_or_else(|| assumed(id)))).collect();
    }

    pub fn hear(&mut self, id: NodeId, is_draining: bool) {
        self.heard.insert(id, (Instant::now(), is_draining));
    }

    pub fn silence(&self, id: NodeId) -> Duration {
        self.heard.get(&id).map_or(Duration::ZERO, |(time, _)| time.elapsed())
    }

    pub fn absences(&self) -> Absences {
        let absence = |(&id, &(_, is_draining)): (_, &(Instant, bool))| match self.silence(id) >= DOWN_AFTER {
            true => Some((id, Health::Down)),
            false => is_draining.then_some((id, Health::Draining)),
        };
        self.heard.iter().filter_map(absence).collect()
    }

    /// Who should vote: five if so many are present, else three, or all if there are fewer. A voter gives up its place
    /// only when it has long been silent, or when there are too many. A node that is heard may still be one that the log
    /// has not `reached`, as with a wrong address, and its vote would then be missing from every majority.
    pub fn voters(&self, voting: &BTreeSet<NodeId>, reached: &BTreeSet<NodeId>, leader: NodeId) -> BTreeSet<NodeId> {
        let is_present =
            |id: &NodeId| self.silence(*id) < if voting.contains(id) { REPLACED_AFTER } else { DOWN_AFTER };
        let is_able = |id: &NodeId| voting.contains(id) || reached.contains(id) && is_present(id);
        let mut able = Vec::from_iter(self.heard.keys().copied().filter(is_able));
        able.sort_by_key(|id| {
            (*id != leader, !is_present(id), !voting.contains(id), self.silence(*id) >= DOWN_AFTER, *id)
        });
        let wanted = if able.iter().copied().filter(is_present).count() >= 5 { 5 } else { 3 };
        able.into_iter().take(wanted).collect()
    }
}
