//! Empty dot-named files and folders at the top of the mount or of a desk.
//!
//! A sandbox makes `.git` and the like in each folder that it may write, and mounts over them to keep
//! them from being written. Where it cannot, it runs no command at all.

use foldhash::HashMap;
use smalltalk_store::{Agent, FileName};

use super::Core;
use super::attributes::Found;
use crate::identity::Caller;
use crate::logbook::Entry;
use crate::model::{Attributes, Desk, Node, Reply, Shape, Stat};
use crate::rules::Breach;

const MAX_PLACEHOLDERS: usize = 16_384;

#[derive(Default)]
pub(super) struct Placeholders(pub HashMap<(Option<Agent>, FileName), Stat>);

impl Placeholders {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn stat(&self, desk: Desk, name: &FileName) -> Option<Stat> {
        self.0.get(&(desk.cloned(), name.clone())).copied()
    }
}

impl Core {
    /// The kernel holds its inode as after a lookup.
    pub(super) fn make_placeholder(
        &mut self,
        caller: &Caller,
        call: &str,
        name: &FileName,
        shape: Shape,
    ) -> Reply<Attributes> {
        let node = Node::Placeholder(name.clone());
        let stat = Stat::made_up(shape, 0, self.clock.wall());
        if self.placeholders.0.len() >= MAX_PLACEHOLDERS {
            return Err(self.reporter.refuse(&caller.actor(), call, &node, &Breach::TooManyPlaceholders));
        }
        self.placeholders.0.insert((caller.desk().cloned(), name.clone()), stat);
        self.logbook.note(|| Entry::Placeholder(caller.desk().cloned(), name.clone(), Some(stat)));
        Ok(self.announce(caller.desk(), node, Found::MadeUp(stat), true))
    }

    pub(super) fn remove_placeholder(&mut self, desk: Desk, name: &FileName) {
        self.placeholders.0.remove(&(desk.cloned(), name.clone()));
        self.logbook.note(|| Entry::Placeholder(desk.cloned(), name.clone(), None));
        self.cache.retire_at(desk, &Node::Placeholder(name.clone()));
    }
}
