//! Who replies to whom, as trees in one array. Nothing here recurses.
//!
//! A parent that is named but missing gets a node too, so that its replies share a tree. A cycle is
//! left open at its oldest member, which becomes the top.

use foldhash::HashMap;

use crate::MessageId;

type Slot = u32;
const NONE: Slot = Slot::MAX;

/// What a node holds. An absent value stands for a message that is only named as a parent.
pub(super) trait Linked: Default {
    fn is_present(&self) -> bool;
    fn parent(&self) -> Option<MessageId>;
    /// Whether it stands beside its parent, as another copy of it, and so is no reply.
    fn is_beside_parent(&self) -> bool {
        false
    }
}

#[derive(Debug)]
struct Node<T> {
    id: MessageId,
    value: T,
    parent: Slot,
    first_child: Slot,
    previous: Slot,
    next: Slot,
    /// Some ancestor, so that a deep chain is walked once. It holds only in its own epoch.
    shortcut: (Slot, u32),
}

#[derive(Debug)]
pub(super) struct Forest<T> {
    slots: HashMap<MessageId, Slot>,
    nodes: Vec<Node<T>>,
    free: Vec<Slot>,
    epoch: u32,
}

impl<T> Default for Forest<T> {
    fn default() -> Self {
        Self { slots: HashMap::default(), nodes: Vec::new(), free: Vec::new(), epoch: 0 }
    }
}

impl<T: Linked> Forest<T> {
    fn node(&self, slot: Slot) -> &Node<T> {
        &self.nodes[slot as usize]
    }

    fn node_mut(&mut self, slot: Slot) -> &mut Node<T> {
        &mut self.nodes[slot as usize]
    }

    pub fn get(&self, id: MessageId) -> Option<&T> {
        self.slots.get(&id).map(|slot| &self.node(*slot).value).filter(|value| value.is_present())
    }

    pub fn iter(&self) -> impl Iterator<Item = (MessageId, &T)> {
        self.nodes.iter().filter(|node| node.value.is_present()).map(|node| (node.id, &node.value))
    }

    /// The messages whose id passes `test`. Quicker than [`iter`](Self::iter), which reads every node.
    pub fn find(&self, test: impl Fn(MessageId) -> bool) -> impl Iterator<Item = MessageId> {
        self.slots.keys().copied().filter(move |id| test(*id) && self.get(*id).is_some())
    }

    /// Changes a message's value, and moves it if its parent changed.
    pub fn edit<R>(&mut self, id: MessageId, change: impl FnOnce(&mut T) -> R) -> R {
        let slot = self.slot(id);
        let before = self.node(slot).value.parent();
        let result = change(&mut self.node_mut(slot).value);
        if before != self.node(slot).value.parent() {
            let (old_top, old_parent) = (self.top(slot), self.node(slot).parent);
            self.unlink(slot);
            self.link(slot);
            // If this opened a cycle, the top's own link can now be made.
            if old_top != slot && self.node(old_top).parent == NONE {
                self.link(old_top);
            }
            self.release_if_unused(old_parent);
        }
        self.release_if_unused(slot);
        result
    }

    fn slot(&mut self, id: MessageId) -> Slot {
        *self.slots.entry(id).or_insert_with(|| {
            let node = Node {
                id,
                value: T::default(),
                parent: NONE,
                first_child: NONE,
                previous: NONE,
                next: NONE,
                shortcut: (NONE, 0),
            };
            match self.free.pop() {
                Some(slot) => {
                    self.nodes[slot as usize] = node;
                    slot
                }
                None => {
                    self.nodes.push(node);
                    (self.nodes.len() - 1) as Slot
                }
            }
        })
    }

    fn release_if_unused(&mut self, slot: Slot) {
        if let Some(node) = self.nodes.get(slot as usize)
            && !node.value.is_present()
            && node.first_child == NONE
            && self.slots.remove(&node.id).is_some()
        {
            self.free.push(slot);
        }
    }

    fn link(&mut self, slot: Slot) {
        let Some(parent) = self.node(slot).value.parent() else { return };
        let parent = self.slot(parent);
        if self.top(parent) == slot {
            let cycle =
                std::iter::successors(Some(parent), |&member| (member != slot).then(|| self.node(member).parent));
            let oldest = cycle.min_by_key(|member| self.node(*member).id).unwrap_or(slot);
            if oldest == slot {
                return;
            }
            self.unlink(oldest);
        }
        let next = std::mem::replace(&mut self.node_mut(parent).first_child, slot);
        if next != NONE {
            self.node_mut(next).previous = slot;
        }
        let node = self.node_mut(slot);
        (node.parent, node.next) = (parent, next);
    }

    fn unlink(&mut self, slot: Slot) {
        let Node { parent, previous, next, first_child, .. } = *self.node(slot);
        if parent == NONE {
            return;
        }
        match previous {
            NONE => self.node_mut(parent).first_child = next,
            _ => self.node_mut(previous).next = next,
        }
        if next != NONE {
            self.node_mut(next).previous = previous;
        }
        let node = self.node_mut(slot);
        (node.parent, node.previous, node.next, node.shortcut) = (NONE, NONE, NONE, (NONE, 0));
        if first_child != NONE {
            self.epoch = self.epoch.wrapping_add(1);
        }
    }

    fn step_up(&self, slot: Slot) -> Slot {
        match self.node(slot).shortcut {
            (ancestor, epoch) if ancestor != NONE && epoch == self.epoch => ancestor,
            _ => self.node(slot).parent,
        }
    }

    fn top(&mut self, mut slot: Slot) -> Slot {
        let path = std::iter::successors(Some(slot), |&slot| Some(self.step_up(slot)).filter(|up| *up != NONE));
        let top = path.last().unwrap_or(slot);
        while slot != top {
            let up = self.step_up(slot);
            self.node_mut(slot).shortcut = (top, self.epoch);
            slot = up;
        }
        top
    }

    fn children(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        let some = |slot| Some(slot).filter(|slot| *slot != NONE);
        std::iter::successors(some(self.node(slot).first_child), move |&child| some(self.node(child).next))
    }

    /// The messages at depth 0 under `top`.
    fn first_level(&self, top: Slot) -> impl Iterator<Item = Slot> {
        let is_present = self.node(top).value.is_present();
        is_present.then_some(top).into_iter().chain(self.children(top).take_while(move |_| !is_present))
    }

    fn root_under(&self, top: Slot) -> Option<MessageId> {
        self.first_level(top).map(|slot| self.node(slot).id).min()
    }

    fn top_of(&mut self, id: MessageId) -> Option<Slot> {
        self.slots.get(&id).copied().map(|slot| self.top(slot))
    }

    /// The root of the thread that holds or names `id`.
    pub fn root(&mut self, id: MessageId) -> Option<MessageId> {
        self.top_of(id).and_then(|top| self.root_under(top))
    }

    pub fn are_connected(&mut self, a: MessageId, b: MessageId) -> bool {
        self.top_of(a).is_some_and(|top| self.top_of(b) == Some(top))
    }

    pub fn roots(&self) -> impl Iterator<Item = MessageId> {
        (0..self.nodes.len() as Slot)
            .filter(|slot| self.node(*slot).parent == NONE)
            .filter_map(|top| self.root_under(top))
    }

    pub fn replies(&self, id: MessageId) -> impl Iterator<Item = MessageId> {
        let children = self.slots.get(&id).into_iter().flat_map(|slot| self.children(*slot));
        children.map(|child| self.node(child)).filter(|node| !node.value.is_beside_parent()).map(|node| node.id)
    }

    /// The newest message in the thread that holds `id`, unless that has more than `limit`.
    pub fn latest(&mut self, id: MessageId, limit: usize) -> Option<MessageId> {
        let (mut slots, mut seen) = (vec![self.top_of(id)?], 0);
        while let Some(&slot) = slots.get(seen) {
            slots.extend(self.children(slot).take(limit));
            seen += 1;
            if slots.len() > limit {
                return None;
            }
        }
        slots.into_iter().map(|slot| self.node(slot)).filter(|node| node.value.is_present()).map(|node| node.id).max()
    }

    /// The thread that holds `id`, depth first with replies in order, each with its depth. A message's
    /// other copies follow its replies, at its own depth.
    pub fn walk(&mut self, id: MessageId) -> Vec<(MessageId, usize)> {
        let Some(top) = self.top_of(id) else { return Vec::new() };
        let mut stack: Vec<_> = self.first_level(top).map(|slot| (slot, 0)).collect();
        let (mut thread, mut sorted) = (Vec::new(), 0);
        loop {
            stack[sorted..].sort_unstable_by_key(|&(slot, depth)| (depth, std::cmp::Reverse(self.node(slot).id)));
            let Some((slot, depth)) = stack.pop() else { return thread };
            thread.push((self.node(slot).id, depth));
            sorted = stack.len();
            let below = |child| depth + usize::from(!self.node(child).value.is_beside_parent());
            stack.extend(self.children(slot).map(|child| (child, below(child))));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    impl Linked for Option<Option<MessageId>> {
        fn is_present(&self) -> bool {
            self.is_some()
        }

        fn parent(&self) -> Option<MessageId> {
            self.flatten()
        }
    }

    fn id(number: u64) -> MessageId {
        MessageId::parse(format!("{number:013}-aaaaaa")).unwrap()
    }

    /// The definition, followed to the letter.
    fn root_by_definition(parents: &BTreeMap<MessageId, Option<MessageId>>, start: MessageId) -> MessageId {
        let mut path = vec![start];
        loop {
            let last = path[path.len() - 1];
            let Some(parent) = parents[&last] else { return last };
            if !parents.contains_key(&parent) {
                return *parents.iter().find(|(_, other)| **other == Some(parent)).unwrap().0;
            }
            if let Some(position) = path.iter().position(|member| *member == parent) {
                return *path[position..].iter().min().unwrap();
            }
            path.push(parent);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn roots_follow_the_definition_through_any_edits(
            edits in prop::collection::vec((0..9u64, prop::option::weighted(0.8, prop::option::weighted(0.9, 0..10u64))), 0..60)
        ) {
            let (mut forest, mut parents) = (Forest::default(), BTreeMap::new());
            for (number, value) in edits {
                let value = value.map(|parent| parent.map(id));
                forest.edit(id(number), |held| *held = value);
                match value {
                    Some(parent) => parents.insert(id(number), parent),
                    None => parents.remove(&id(number)),
                };
                for message in parents.keys() {
                    prop_assert_eq!(forest.root(*message), Some(root_by_definition(&parents, *message)));
                }
                let roots: Vec<_> = forest.roots().collect();
                let mut walked: Vec<_> = roots.into_iter().flat_map(|root| forest.walk(root)).map(|(id, _)| id).collect();
                walked.sort();
                prop_assert_eq!(walked, parents.keys().copied().collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn a_chain_100_000_deep_is_walked_without_recursion() {
        let mut forest = Forest::default();
        for number in 1..=100_000 {
            forest.edit(id(number), |held| *held = Some(Some(id(number - 1))));
        }
        assert_eq!(forest.root(id(100_000)), Some(id(1)));
        assert_eq!(forest.walk(id(5)).last(), Some(&(id(100_000), 99_999)));
    }
}
