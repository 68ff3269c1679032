//! Every thread in order of activity, kept up by redoing only those that changed. The board comes from the same index.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, OnceLock};

use smalltalk_store::mail::MailboxCache;
use smalltalk_store::plan::{JobState, Snags};
use smalltalk_store::text::{clip, fold, one_line};
use smalltalk_store::threads::{Backlog, Excerpt, Index};
use smalltalk_store::watch::Change;
use smalltalk_store::{Client, MessageId, Result, Store};

use super::{Changes, on_changes};
use crate::top::model::{Thread, Update};

/// How much of a first line stands in for a missing subject.
const EXCERPT: usize = 120;
/// The most jobs that the board's pane holds.
const MOST_JOBS: usize = 500;

pub(super) fn follow(client: &Client, changes: &Receiver<Changes>, tell: &dyn Fn(Update), pass_on: &dyn Fn(Snags)) {
    let mut list = ThreadList::new(client.store());
    let mut refresh = |batches: Vec<Changes>| {
        match list.refresh(batches.iter().flat_map(|batch| batch.iter())) {
            Ok(true) => list.updates().into_iter().for_each(tell),
            Ok(false) => {}
            Err(error) => tell(Update::Trouble(error.to_string())),
        }
        tell(list.board(client));
        list.snags(client).map_or_else(|error| tell(Update::Trouble(error.to_string())), pass_on);
    };
    refresh(Vec::new());
    on_changes(changes, refresh);
}

pub struct ThreadList {
    store: Store,
    mailbox_cache: MailboxCache,
    is_built: bool,
    index: Index,
    subjects: HashMap<MessageId, String>,
    /// Each thread's newest message, by its root.
    latest: HashMap<MessageId, MessageId>,
    by_latest: BTreeMap<MessageId, Arc<Thread>>,
}

impl ThreadList {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            mailbox_cache: MailboxCache::new(store),
            is_built: false,
            index: Index::default(),
            subjects: HashMap::new(),
            latest: HashMap::new(),
            by_latest: BTreeMap::new(),
        }
    }

    pub fn updates(&self) -> [Update; 2] {
        [Update::LastSent(self.index.last_sent()), Update::Threads(self.threads())]
    }

    pub fn board(&mut self, client: &Client) -> Update {
        client
            .board_from(&mut self.index, MOST_JOBS)
            .map_or_else(|error| Update::Trouble(error.to_string()), Update::Board)
    }

    pub fn snags(&mut self, client: &Client) -> Result<Snags> {
        self.store.snags_by(&mut self.index, client.actor()?.as_ref())
    }

    pub fn threads(&self) -> Vec<Arc<Thread>> {
        self.by_latest.values().rev().cloned().collect()
    }

    /// Takes in `changes`, reading the whole tree the first time. Says whether a thread changed.
    pub fn refresh<'a>(&mut self, changes: impl IntoIterator<Item = &'a Change>) -> Result<bool> {
        let mut backlog = Backlog::default();
        for change in changes {
            change.stale_mail().inspect(|place| self.mailbox_cache.reset(place));
            backlog.note(change);
        }
        if backlog.is_everything() || !self.is_built {
            return self.build().map(|()| true);
        }
        let roots = self.update(backlog);
        self.redo(&roots);
        Ok(!roots.is_empty())
    }

    fn build(&mut self) -> Result<()> {
        *self = Self::new(&self.store);
        self.index =
            Index::build_with_subjects(&self.store, |id, subject| set_subject(&mut self.subjects, id, subject))?;
        self.redo(&self.index.roots().collect());
        self.is_built = true;
        Ok(())
    }

    /// Gives the roots that the changed threads had and have.
    fn update(&mut self, backlog: Backlog) -> HashSet<MessageId> {
        let (index, mut roots) = (RefCell::new(&mut self.index), HashSet::new());
        backlog.work_off(
            &self.mailbox_cache,
            |agent| index.borrow().names_of(agent),
            |mailboxes, name| {
                let mut index = index.borrow_mut();
                let update = index.update(mailboxes, name);
                roots.extend(update.roots);
                roots.extend(update.jobs.into_iter().filter_map(|(_, job)| index.root(job)));
                let Some(id) = name.message_id() else { return };
                set_subject(
                    &mut self.subjects,
                    id,
                    index.locate(name).and_then(|mail| self.store.envelope(&mail).subject),
                );
            },
        );
        roots
    }

    fn redo(&mut self, roots: &HashSet<MessageId>) {
        for latest in roots.iter().filter_map(|root| self.latest.remove(root)) {
            self.by_latest.remove(&latest);
        }
        for &root in roots {
            if self.index.root(root) == Some(root) {
                let thread = self.thread(root);
                self.latest.insert(root, thread.latest());
                self.by_latest.insert(thread.latest(), Arc::new(thread));
            }
        }
    }

    fn thread(&mut self, root: MessageId) -> Thread {
        let mut messages: Vec<_> = self.index.thread(root).into_iter().map(|member| (member.id, member.mail)).collect();
        messages.sort_unstable_by_key(|(id, _)| *id);
        let mut seen = HashSet::new();
        let people = messages.iter().flat_map(|(id, mail)| self.index.sender(*id).into_iter().chain([&mail.agent]));
        let people: Vec<_> = people.filter(|person| seen.insert(*person)).cloned().collect();
        let mut subjects: Vec<_> = messages.iter().filter_map(|(id, _)| self.subjects.get(id)).collect();
        subjects.dedup();
        let subject = match self.subjects.get(&root).or(subjects.first().copied()) {
            Some(subject) => one_line(subject).into_owned(),
            None => self.first_line(root),
        };
        let mut words = format!("{root} {subject}");
        for word in people.iter().map(|person| person.as_str()).chain(subjects.into_iter().map(String::as_str)) {
            words.extend([" ", word]);
        }
        let attachments = messages.iter().flat_map(|(id, _)| self.index.attachments(*id)).cloned().collect();
        let search_text = fold(&words);
        let is_held_back = |id: &MessageId| self.index.job_state(*id).is_some_and(JobState::is_held_back);
        let held_back = messages.iter().map(|(id, _)| *id).filter(is_held_back).collect();
        Thread { root, subject, people, messages, search_text, attachments, held_back, is_urgent: OnceLock::new() }
    }

    fn first_line(&self, id: MessageId) -> String {
        let message = self.index.locate(&id.file_name()).and_then(|mail| self.store.open(&mail).ok()?);
        let body = Excerpt(message).body(4 * EXCERPT as u64);
        let line = body.lines().map(str::trim).find(|line| !line.is_empty());
        one_line(clip(line.unwrap_or("(empty)"), EXCERPT)).into_owned()
    }
}

fn set_subject(subjects: &mut HashMap<MessageId, String>, id: MessageId, subject: Option<String>) {
    match subject {
        Some(subject) => subjects.insert(id, clip(&subject, 255).into()),
        None => subjects.remove(&id),
    };
}
