//! The mailboxes that a watch need not compare again, because neither tree's folder has changed.
//!
//! Mail comes and goes by name, which shows in its folder's time. An edit in place does not, so now and then a pass
//! skips nothing.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant, SystemTime};

use smalltalk_store::mail::MailboxCache;
use smalltalk_store::replica::{Extent, TreePath};
use smalltalk_store::{Dir, Folder, Mailbox, Place, Store};

use super::archives::{Archives, Look};
use crate::sync::{Direction, Link, Outcome, Rsync};

/// A tree of no more files is compared whole each time, which costs about as much as asking the peer what changed.
const SMALL: usize = 1000;
/// For each so many files, one more interval goes by between passes that skip nothing.
const FILES_PER_INTERVAL: usize = 250;
const LONGEST_WAIT: Duration = Duration::from_secs(86_400);
/// For each so many files, one more pass goes by before a large archive that changed at the peer is compared whole.
const FILES_PER_UNSURE_PASS: usize = 2500;
/// The coarsest clock of any filesystem. Two changes within it can leave a folder with one time.
const TICK: Duration = Duration::from_secs(2);
/// A pull that follows a push this soon uses the same look.
const FRESH: Duration = Duration::from_millis(900);

/// A mailbox's folder at both ends.
#[derive(Clone, PartialEq, Eq)]
struct Stamp {
    here: ((u64, u64), SystemTime),
    size_here: u64,
    there: Vec<u8>,
}

/// What passes in one direction have found.
struct Compared {
    /// The mailboxes that needed nothing, as they were before that pass.
    settled: HashMap<Place, Stamp>,
    /// How many files the last pass that skipped nothing met, and when it ended.
    whole: (usize, Instant),
}

pub(super) struct Unchanged {
    store: Store,
    cache: MailboxCache,
    rsync: Rsync,
    interval: Duration,
    /// Each mailbox's stamp, and since when it has had it.
    stamps: HashMap<Place, (Stamp, Instant)>,
    last_look: Option<Instant>,
    compared: HashMap<Direction, Compared>,
}

impl Unchanged {
    pub fn new(store: &Store, cache: &MailboxCache, rsync: &Rsync, interval: Duration) -> Self {
        let (store, cache, rsync) = (store.clone(), cache.clone(), rsync.clone());
        Self { store, cache, rsync, interval, stamps: HashMap::new(), last_look: None, compared: HashMap::new() }
    }

    /// Gives `pass` what to compare, and learns from what comes of it.
    pub fn around(
        &mut self,
        link: &Link,
        direction: Direction,
        archives: &Archives,
        pass: impl FnOnce(&Extent) -> Outcome,
    ) -> Outcome {
        let mut compared = self
            .compared
            .remove(&direction)
            .unwrap_or_else(|| Compared { settled: HashMap::new(), whole: (count_mail(&self.store), Instant::now()) });
        let (files, ended) = compared.whole;
        let mut stamps = if files > SMALL { self.steady_stamps(link, direction) } else { HashMap::new() };
        let wait = self.interval.saturating_mul((files / FILES_PER_INTERVAL) as u32).min(LONGEST_WAIT);
        let is_due = ended.elapsed() >= wait;
        let is_skipped = |place: &&Place| !is_due && compared.settled.get(place) == stamps.get(place);
        let mut extent = Extent { skipped: stamps.keys().filter(is_skipped).cloned().collect(), ..Extent::default() };
        if is_due {
            archives.forget();
        }
        let looks = if files > SMALL { self.archive_looks(&stamps) } else { Vec::new() };
        archives.plan(&self.store, direction, &looks, files / FILES_PER_UNSURE_PASS, &mut extent);
        let is_whole = extent.skipped.is_empty();
        let outcome = pass(&extent);
        archives.note(&outcome);
        // Finding the trim records takes one listing, which no later message should have to wait for.
        let compared_whole = |look: &&Look| !extent.skipped.contains(&Place::mailbox(look.agent, Mailbox::Archive));
        looks.iter().filter(compared_whole).for_each(|look| drop(self.cache.open(look.agent)));
        if outcome.errors.is_empty() {
            let unsettled: HashSet<_> = outcome.offered.iter().filter_map(TreePath::place).collect();
            stamps.retain(|place, _| !unsettled.contains(place));
            compared.settled = stamps;
            if is_whole {
                compared.whole = (outcome.compared, Instant::now());
            }
        }
        self.compared.insert(direction, compared);
        outcome
    }

    fn archive_looks<'a>(&'a self, steady: &'a HashMap<Place, Stamp>) -> Vec<Look<'a>> {
        let look = |(place, (stamp, _)): (&'a Place, &'a (Stamp, Instant))| {
            let Place::Folder(agent, Folder::Archive) = place else { return None };
            Some(Look { agent, size_here: stamp.size_here, there: steady.get(place).map(|stamp| &stamp.there[..]) })
        };
        self.stamps.iter().filter_map(look).collect()
    }

    /// The stamps that any later change must alter. A peer's clock may be off, so it takes two looks to tell.
    fn steady_stamps(&mut self, link: &Link, direction: Direction) -> HashMap<Place, Stamp> {
        let is_steady = |since: &Instant| since.elapsed() > TICK;
        if direction == Direction::Push || self.last_look.is_none_or(|look| look.elapsed() > FRESH) {
            self.look(link);
            if let Some(newest) = self.stamps.values().map(|(_, since)| *since).filter(|since| !is_steady(since)).max()
            {
                while !is_steady(&newest) && !self.rsync.is_halted() {
                    std::thread::sleep(Duration::from_millis(100));
                }
                self.look(link);
            }
        }
        let steady = self.stamps.iter().filter(|(_, (_, since))| is_steady(since));
        steady.map(|(place, (stamp, _))| (place.clone(), stamp.clone())).collect()
    }

    /// A mailbox that cannot be looked at has no stamp. It is compared, and that reports the error.
    fn look(&mut self, link: &Link) {
        let here = mailboxes(&self.store).filter_map(|(place, dir)| Some((place, dir.meta().ok()?)));
        let here: Vec<_> = here.filter_map(|(place, meta)| Some((TreePath::of(&place)?, place, meta))).collect();
        let mut there = link.describe_folders(&here.iter().map(|(path, ..)| path.clone()).collect::<Vec<_>>());
        let (mut before, now) = (std::mem::take(&mut self.stamps), Instant::now());
        for (path, place, meta) in here {
            let Some(there) = there.remove(&path) else { continue };
            let stamp = Stamp { here: (meta.identity, meta.changed), size_here: meta.size, there };
            let kept = before.remove(&place).filter(|(old, _)| *old == stamp);
            self.stamps.insert(place, kept.unwrap_or((stamp, now)));
        }
        self.last_look = Some(now);
    }
}

fn mailboxes(store: &Store) -> impl Iterator<Item = (Place, Dir)> {
    let agents = store.agent_folders().unwrap_or_default().into_iter();
    let places = agents.flat_map(|agent| Mailbox::BOTH.map(|mailbox| Place::mailbox(&agent, mailbox)));
    places.filter_map(|place| store.dir(&place).ok()?.map(|dir| (place, dir)))
}

fn count_mail(store: &Store) -> usize {
    let mut count = 0;
    mailboxes(store).for_each(|(_, dir)| _ = dir.for_each(|_, _| count += 1));
    count
}
