//! The audit, driven by a watcher's changes.

use std::collections::VecDeque;
use std::num::NonZero;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use lru::LruCache;

use super::Audit;
use super::inspect::{self, Depth, Inspector, new_agent_among};
use super::roster::Roster;
use crate::mail::MailboxCache;
use crate::text::shell_path;
use crate::violations::{Hint, Rule, Violation};
use crate::watch::{Change, Event};
use crate::{FileName, Folder, Mailbox, Place, Role, Store};

/// Ordinary work passes through states that look wrong: an emptied `status`, a message between
/// two folders. Each check waits this long.
const GRACE: Duration = Duration::from_millis(300);
/// How long a recent name is remembered, at the least.
const NAME_LIFE: Duration = Duration::from_secs(5);
const MAX_REPORTED: NonZero<usize> = NonZero::new(4096).unwrap();

type Key = (Place, FileName);

/// Finds damage as it is done.
#[derive(Debug)]
pub struct Live {
    store: Store,
    checks: VecDeque<(Instant, Check)>,
    vouched: RecentNames,
    /// The names in an archive that were touched lately. If one is in neither mailbox now, it was
    /// archived and trimmed.
    archived: RecentNames,
    /// Until when each place's events may have been missed, as in a folder too new to be watched.
    unwatched_until: HashMap<Place, Instant>,
    cache: MailboxCache,
    roster: Roster,
    /// Standing faults that were reported, which a rescan would find again.
    reported: LruCache<(Rule, String), ()>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Check {
    Arrived(Key),
    Edited(Key),
    Vanished(Key),
    Unseen(Place),
}

/// A set that forgets, by keeping two generations.
#[derive(Debug, Default)]
struct RecentNames([HashSet<Key>; 2], Option<Instant>);

impl RecentNames {
    fn insert(&mut self, key: Key) {
        self.0[0].insert(key);
    }

    fn contains(&self, key: &Key) -> bool {
        self.0.iter().any(|set| set.contains(key))
    }

    fn take(&mut self, key: &Key) -> bool {
        self.0.iter_mut().any(|set| set.remove(key))
    }

    fn age(&mut self, now: Instant) {
        if self.1.is_none_or(|turned| now >= turned + NAME_LIFE) {
            *self = Self([HashSet::default(), std::mem::take(&mut self.0[0])], Some(now));
        }
    }
}

impl Live {
    /// An audit of `store` that has seen nothing yet.
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            checks: VecDeque::new(),
            vouched: RecentNames::default(),
            archived: RecentNames::default(),
            unwatched_until: HashMap::default(),
            cache: MailboxCache::new(store),
            roster: Roster::default(),
            reported: LruCache::new(MAX_REPORTED),
        }
    }

    /// Says that the caller has checked a file that is about to appear.
    pub fn vouch(&mut self, place: Place, name: FileName) {
        self.vouched.insert((place, name));
    }

    /// Takes note of a change.
    pub fn observe(&mut self, change: Change, now: Instant) {
        change.stale_mail().inspect(|place| self.cache.reset(place));
        self.roster.observe(&change);
        let check = match change {
            Change::Record { .. } => return,
            Change::Rescan(place) => {
                self.unwatched_until.insert(place.clone(), now);
                Check::Unseen(place)
            }
            Change::Entry { place, name, event } => {
                let role = place.role(&name);
                let key = (place, name);
                if key.0.folder() == Some(Folder::Archive) {
                    self.archived.insert(key.clone());
                }
                match event {
                    Event::Edited if role.is_immutable() => Check::Edited(key),
                    Event::Ready if self.vouched.take(&key) => return,
                    Event::Ready | Event::Edited => Check::Arrived(key),
                    Event::Removed => Check::Vanished(key),
                    Event::Begun | Event::Touched => return,
                }
            }
        };
        self.checks.push_back((now + GRACE, check));
    }

    /// When [`findings`](Self::findings) will next have something to look at.
    pub fn next_due(&self) -> Option<Instant> {
        self.checks.front().map(|(due, _)| *due)
    }

    /// Makes the checks that are due. Every change up to `now` must have been observed.
    pub fn findings(&mut self, now: Instant) -> Vec<Violation> {
        let count = self.checks.partition_point(|(due, _)| *due <= now);
        let due: Vec<_> = self.checks.drain(..count).collect();
        let mut seen = HashSet::default();
        let mut findings = Vec::new();
        for (due, check) in due.iter().filter(|(_, check)| seen.insert(check)) {
            match check {
                Check::Edited((place, name)) => findings.push(self.edited(place, name)),
                Check::Vanished((place, name)) => findings.extend(self.vanished(place, name, *due - GRACE)),
                Check::Arrived((place, name)) => findings.extend(self.arrived(place, name)),
                Check::Unseen(place) => {
                    let mut audit = Audit::default();
                    inspect::place(&self.store, place, Depth::Names, &mut audit);
                    audit.findings.retain(|found| self.reported.put((found.rule, found.path.clone()), ()).is_none());
                    findings.append(&mut audit.findings);
                }
            }
        }
        self.checks.shrink_to(2 * self.checks.len());
        self.vouched.age(now);
        self.archived.age(now);
        self.unwatched_until.retain(|_, until| now < *until + GRACE);
        findings
    }

    fn arrived(&mut self, place: &Place, name: &FileName) -> Option<Violation> {
        // Whichever copy came last, it is the inbox's that a divergent twin is reported on.
        let place = match place {
            Place::Folder(agent, Folder::Archive) if place.role(name) == Role::Mail => {
                &Place::mailbox(agent, Mailbox::Inbox)
            }
            _ => place,
        };
        if let Some(Place::Agent(agent)) = place.child(name)
            && self.store.dir(&Place::Agent(agent.clone())).ok()?.is_some()
        {
            return new_agent_among(&self.store, &agent, &self.roster.near(&self.store, &agent));
        }
        let dir = self.store.dir(place).ok()??;
        let kind = dir.stat(name).ok()??.kind;
        let mailboxes =
            place.folder().and_then(Folder::mailbox).and(place.agent()).and_then(|agent| self.cache.open(agent).ok());
        let found =
            Inspector { store: &self.store, place, dir, mailboxes }.entry(name, kind, Depth::Headers).ok()??;
        self.reported.put((found.rule, found.path.clone()), ());
        Some(Violation { op: "write".into(), ..found })
    }

    fn edited(&self, place: &Place, name: &FileName) -> Violation {
        let path = place.path().join(name);
        let hint = Hint::new(
            "It was changed in the plain tree, though it must never change, and other copies now differ. See what it says",
            format!("cat {}", shell_path(self.store.root().join(&path))),
        );
        Violation::found(Rule::Immutable, "write", &path, &hint)
    }

    /// Whether mail that left an inbox by then could have passed through `archive` unseen.
    fn was_unwatched(&self, archive: &Place, when: Instant) -> bool {
        self.unwatched_until.iter().any(|(place, until)| when <= *until && place.contains(archive))
            && matches!(self.store.dir(archive), Ok(Some(_)))
    }

    fn vanished(&mut self, place: &Place, name: &FileName, when: Instant) -> Option<Violation> {
        let is_in = |store: &Store, place: &Place| {
            store.dir(place).is_ok_and(|dir| dir.is_some_and(|dir| matches!(dir.stat(name), Ok(Some(_)))))
        };
        let is_lost = match (place, place.role(name)) {
            _ if is_in(&self.store, place) => false,
            (Place::Folder(agent, Folder::Inbox), Role::Mail) => {
                let archive = Place::mailbox(agent, Mailbox::Archive);
                !(is_in(&self.store, &archive)
                    || self.was_unwatched(&archive, when)
                    || self.archived.contains(&(archive, name.clone()))
                    || self.cache.open(agent).ok()?.trimmed().lists(name))
            }
            (_, role) => place.sole_writer().is_some() && role.is_immutable() && !role.is_deletable(),
        };
        let path = place.path().join(name);
        let hint = Hint::new(
            "It was deleted from the plain tree, where only trim may delete. If a peer still has it, get it back",
            format!("ST_ROOT={} st sync pull --all", shell_path(self.store.root())),
        );
        is_lost.then(|| Violation::found(Rule::NoDelete, "unlink", &path, &hint))
    }
}
