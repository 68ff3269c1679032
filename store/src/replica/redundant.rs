//! Remembering the twins and trimmed copies that a peer goes on offering, since nobody sweeps there.
//!
//! What is saved is the hash of the peer's file. Whether those bytes are still archived or trimmed here is asked anew
//! each time.

use std::path::Path;
use std::time::UNIX_EPOCH;

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use crate::cache::Cache;
use crate::mail::{Hash, hash_file};
use crate::text::hex;
use crate::{Agent, Mail, Mailbox, Mailboxes, Store};

/// A larger file is taken to be the same in the peer's inbox and its archive, and so is fetched once.
const SMALL: u64 = 64 << 10;

type Key = [u8; 16];

/// Mail at a peer, as far as a listing tells.
#[derive(Clone, Debug)]
pub struct Offered {
    mail: Mail,
    key: Key,
}

impl Offered {
    /// `modified` is its time, in any form that stays the same.
    pub fn new(mail: Mail, size: u64, modified: &str) -> Self {
        let mailbox = if size > SMALL { "" } else { mail.mailbox.folder().path() };
        let digest =
            Sha256::digest([format!("{mailbox}/{size}/{modified}/").as_bytes(), mail.name.as_bytes()].concat());
        Self { mail, key: std::array::from_fn(|at| digest[at]) }
    }
}

struct Entry {
    hash: Hash,
    /// The ctime of the archive's copy when that was last found to have this hash.
    archived: [u8; 8],
    is_offered: bool,
}

#[derive(Default)]
struct Known {
    entries: HashMap<Key, Entry>,
    has_changed: bool,
}

/// What one peer offers and this tree has no use for. Keep it for one pull.
pub struct Redundant {
    store: Store,
    cache: Cache,
    agents: HashMap<Agent, Known>,
    /// Those of the agent last asked about.
    mailboxes: Option<Mailboxes>,
}

impl Redundant {
    /// What earlier pulls from `peer` have found.
    pub fn of(store: &Store, peer: &str) -> Self {
        let cache = Cache::of(store, Path::new("redundant").join(hex(&Sha256::digest(peer)[..8])), b"st-redundant 1\n");
        Self { store: store.clone(), cache, agents: HashMap::default(), mailboxes: None }
    }

    /// Whether this was fetched before, and the same bytes are archived or trimmed here now.
    pub fn has(&mut self, Offered { mail, key }: &Offered) -> bool {
        let known = known(&mut self.agents, &self.cache, &mail.agent);
        let Some(entry) = known.entries.get_mut(key) else { return false };
        entry.is_offered = true;
        let Some(mailboxes) = open(&mut self.mailboxes, &self.store, &mail.agent) else { return false };
        let before = entry.archived;
        let is_twin = entry.is_twin(mailboxes, mail);
        known.has_changed |= entry.archived != before;
        is_twin
            || mailboxes.trimmed().hashes(&mail.name).contains(&entry.hash)
                && !(mail.mailbox == Mailbox::Archive && mailboxes.may_be_awaited(&mail.name))
    }

    /// Whether something is archived or trimmed here under that name.
    pub fn may_be(&mut self, Offered { mail, .. }: &Offered) -> bool {
        open(&mut self.mailboxes, &self.store, &mail.agent).is_some_and(|mailboxes| {
            mailboxes.dir(Mailbox::Archive).is_some_and(|archive| matches!(archive.stat(&mail.name), Ok(Some(_))))
                || mailboxes.trimmed().lists(&mail.name)
        })
    }

    /// Notes what was offered, from its copy in the tree `arrived`.
    pub fn learn(&mut self, Offered { mail, key }: &Offered, arrived: &Store) {
        let Some(hash) = arrived.dir(&mail.place()).ok().flatten().and_then(|dir| hash_file(&dir, &mail.name).ok()?)
        else {
            return;
        };
        let known = known(&mut self.agents, &self.cache, &mail.agent);
        known.entries.insert(*key, Entry { hash, archived: [0; 8], is_offered: true });
        known.has_changed = true;
    }

    /// Saves what was learnt. If all that the peer offers was asked about, the rest is forgotten.
    pub fn save(self, was_all_asked: bool) {
        for (agent, Known { entries, has_changed }) in self.agents {
            let kept: Vec<_> = entries.iter().filter(|(_, entry)| entry.is_offered || !was_all_asked).collect();
            if has_changed || kept.len() < entries.len() {
                let parts = kept.iter().flat_map(|(key, entry)| [&key[..], &entry.hash, &entry.archived]);
                self.cache.save(&agent.folder_name(), parts);
            }
        }
    }
}

impl Entry {
    fn is_twin(&mut self, mailboxes: &Mailboxes, Mail { mailbox, name, .. }: &Mail) -> bool {
        let archive = mailboxes.dir(Mailbox::Archive).filter(|_| *mailbox == Mailbox::Inbox);
        let Some((archive, Ok(Some(meta)))) = archive.map(|archive| (archive, archive.stat_file(name))) else {
            return false;
        };
        let changed = meta.changed.duration_since(UNIX_EPOCH).map_or(1, |time| time.as_nanos() as u64).to_le_bytes();
        if changed != self.archived {
            let had_settled = meta.had_settled_by(std::time::SystemTime::now());
            if !matches!(hash_file(archive, name), Ok(Some(hash)) if hash == self.hash) {
                return false;
            }
            self.archived = if had_settled { changed } else { [0; 8] };
        }
        mailboxes.has_archived_family(name)
    }

    fn unpack(bytes: &[u8; 56]) -> Option<(Key, Self)> {
        let ((key, rest), archived) = (bytes.split_first_chunk()?, *bytes.last_chunk()?);
        Some((*key, Self { hash: *rest.first_chunk()?, archived, is_offered: false }))
    }
}

fn known<'a>(agents: &'a mut HashMap<Agent, Known>, cache: &Cache, agent: &Agent) -> &'a mut Known {
    agents.entry(agent.clone()).or_insert_with(|| {
        let bytes = cache.load(&agent.folder_name()).unwrap_or_default();
        Known { entries: bytes.as_chunks().0.iter().filter_map(Entry::unpack).collect(), has_changed: false }
    })
}

fn open<'a>(last: &'a mut Option<Mailboxes>, store: &Store, agent: &Agent) -> Option<&'a Mailboxes> {
    if last.as_ref().is_none_or(|mailboxes| mailboxes.agent() != agent) {
        *last = store.mailboxes(agent).ok();
    }
    last.as_ref()
}
