//! The agents' names, kept so that finding a newcomer's lookalikes costs the same however many there are.

use foldhash::HashSet;

use crate::watch::{Change, Event};
use crate::{Agent, Place, Store};

const ALPHABET: &str = "abcdefghijklmnopqrstuvwxyz0123456789.-";

/// It is listed when it is first asked, and then follows the changes.
#[derive(Debug, Default)]
pub(super) struct Roster(Option<HashSet<Agent>>);

impl Roster {
    pub fn observe(&mut self, change: &Change) {
        match (change, &mut self.0) {
            (Change::Rescan(Place::Root), _) => self.0 = None,
            (Change::Entry { place: Place::Root, name, event: Event::Ready }, Some(agents)) => {
                agents.extend(Agent::of_folder(name));
            }
            (Change::Entry { place: Place::Root, name, event: Event::Removed }, Some(agents)) => {
                Agent::of_folder(name).inspect(|agent| _ = agents.remove(agent));
            }
            _ => {}
        }
    }

    /// The agents with a folder whose names `agent`'s may be a slip for, in order.
    pub fn near(&mut self, store: &Store, agent: &Agent) -> Vec<Agent> {
        if self.0.is_none() {
            self.0 = store.agent_folders().ok().map(HashSet::from_iter);
        }
        let Some(agents) = &self.0 else { return Vec::new() };
        let mut near = Vec::new();
        each_edit(agent.as_str(), |name| near.extend(agents.get(name).cloned()));
        // The members of a numbered series are no slips, and need no look at the disk.
        near.retain(|other| agent.lookalike(std::slice::from_ref(other)).is_some());
        near.retain(|other| matches!(store.dir(&Place::Agent(other.clone())), Ok(Some(_))));
        near.sort_unstable();
        near
    }
}

/// Visits each text that one insertion, deletion, replacement or swap makes of `name`, which is ASCII.
fn each_edit(name: &str, mut visit: impl FnMut(&str)) {
    let mut edited = String::new();
    let mut visit = |parts: &[&str]| {
        edited.clear();
        edited.extend(parts.iter().copied());
        visit(&edited);
    };
    for (before, rest) in (0..=name.len()).map(|at| name.split_at(at)) {
        let letters = (0..ALPHABET.len()).map(|at| &ALPHABET[at..=at]);
        letters.clone().for_each(|letter| visit(&[before, letter, rest]));
        let Some((first, rest)) = rest.split_at_checked(1) else { continue };
        visit(&[before, rest]);
        letters.for_each(|letter| visit(&[before, letter, rest]));
        if let Some((second, rest)) = rest.split_at_checked(1) {
            visit(&[before, second, first, rest]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_slip_is_found_among_the_agents_that_are_still_there() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        let agents = Agent::parse_group("acrol,alice,arol,car.ol,carlo,carols,karol").unwrap();
        let carol = Agent::new("carol").unwrap();
        let mut roster = Roster::default();
        assert_eq!(roster.near(&store, &carol), []);
        for agent in &agents {
            store.create_agent(agent).unwrap();
            roster.observe(&Change::Entry { place: Place::Root, name: agent.folder_name(), event: Event::Ready });
        }
        std::fs::remove_dir_all(folder.path().join("karol")).unwrap();
        assert_eq!(roster.near(&store, &carol), Agent::parse_group("acrol,arol,car.ol,carlo,carols").unwrap());
    }
}
