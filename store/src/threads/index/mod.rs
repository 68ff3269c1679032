//! Every message of a tree by id: where it is, who sent it, and its thread.

mod awaiting;
mod hidden;
mod jobs;
mod snags;
mod sparing;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::forest::{Forest, Linked};
use super::newest::Newest;
use super::scan::scan;
use super::slugs::{Slug, Slugs};
use super::summary::{Link, Reader, Summary, has_grown_from};
use crate::plan::{Graph, Marker, Terms};
use crate::{Agent, Error, FileName, Mail, MailKind, Mailbox, Mailboxes, MessageId, Result, Standing, Store};

const NOBODY: u32 = u32::MAX;

/// The thread index of a tree. It takes about 130 bytes a message.
///
/// [`build`](Self::build) reads the tree once, and [`update`](Self::update) keeps up with it.
#[derive(Debug, Default)]
pub struct Index {
    forest: Forest<Copies>,
    attachments: BTreeMap<FileName, SmallVec<[Spot; 1]>>,
    slugs: Slugs,
    agents: Vec<Agent>,
    agent_numbers: HashMap<Agent, u32>,
    /// By the sender's number. An id is there once for each copy.
    sent: HashMap<u32, Newest>,
    /// How many copies each sender has written itself, by its number.
    written: HashMap<u32, usize>,
    plan: Graph,
    /// When each marker was written, in Unix milliseconds.
    markers: HashMap<(MessageId, Marker), u64>,
    /// The numbers of the agents whose inboxes are queues.
    queues: HashSet<u32>,
    /// The trimmed files that an update has met in an archive, and that are still there.
    hidden: BTreeSet<(Agent, FileName)>,
    is_provisional: bool,
}

/// The newest message that each agent sent. The reports that `st` writes in an agent's name do not count.
pub type LastSent = BTreeMap<Agent, MessageId>;

/// A message in its thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Its id.
    pub id: MessageId,
    /// Where it is.
    pub mail: Mail,
    /// How many replies lie between it and the top of the thread.
    pub depth: usize,
}

/// What [`Index::update`] changed.
#[derive(Debug, Default)]
pub struct Update {
    /// The roots of the threads that changed, as they were before and as they are now.
    pub roots: Vec<MessageId>,
    /// Whether a thread came, went or was renamed.
    pub changed_threads: bool,
    /// The message's sender, before and now.
    pub senders: Vec<Agent>,
    /// The mailbox in which a message that was known now has other bytes.
    pub rewritten_in: Option<Mailbox>,
    /// The jobs whose state changed, each with its inbox.
    pub jobs: Vec<(Agent, MessageId)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Spot {
    agent: u32,
    mailbox: Mailbox,
}

/// One agent's copy of a message.
#[derive(Debug)]
struct Copy {
    spot: Spot,
    from: u32,
    is_report: bool,
    is_finishing: bool,
    /// Set if the header has `job` or `after`.
    terms: Option<Arc<Terms>>,
    fingerprint: u32,
    link: Option<Link>,
    slug: Slug,
}

/// In agent order. The first speaks for the message, should they differ.
#[derive(Debug, Default)]
struct Copies(SmallVec<[Copy; 1]>);

impl Copies {
    fn sent_by(&self, sender: u32) -> impl Iterator<Item = &Copy> {
        self.0.iter().filter(move |copy| copy.from == sender)
    }
}

impl Linked for Copies {
    fn is_present(&self) -> bool {
        !self.0.is_empty()
    }

    fn parent(&self) -> Option<MessageId> {
        self.0.first()?.link.map(Link::target)
    }

    fn is_beside_parent(&self) -> bool {
        self.0.first().and_then(|copy| copy.link).is_some_and(Link::is_group_copy)
    }
}

impl Index {
    /// Reads the whole tree. An agent whose mailboxes cannot be listed is left out.
    pub fn build(store: &Store) -> Result<Self> {
        Self::build_with(store, |_, _| {})
    }

    /// Like [`build`](Self::build), and hands over the first 255 bytes of each subject, which the index
    /// itself keeps only as a slug. A later call for the same message replaces an earlier one.
    pub fn build_with_subjects(store: &Store, mut keep: impl FnMut(MessageId, Option<String>) + Send) -> Result<Self> {
        Self::build_with(store, |index, summary| {
            if index.first_copy(summary.id).is_some_and(|copy| copy.fingerprint == summary.fingerprint) {
                keep(summary.id, summary.subject().map(String::from));
            }
        })
    }

    /// An index of no more than message `id` and its replies. Every header is looked at.
    pub(crate) fn scan_replies(store: &Store, id: MessageId) -> Result<Self> {
        let mut index = Self::default();
        index.is_provisional = scan(store, |mail| {
            let agent = index.number(&mail.agent);
            let wanted = mail.summaries().filter(|one| one.id == id || one.link.map(Link::target) == Some(id));
            wanted.for_each(|summary| index.add(agent, &summary));
        })?;
        Ok(index)
    }

    fn build_with(store: &Store, mut after_each: impl FnMut(&Self, &Summary<'_>) + Send) -> Result<Self> {
        let mut index = Self::default();
        index.is_provisional = scan(store, |mail| {
            let agent = index.number(&mail.agent);
            for summary in mail.summaries() {
                index.add(agent, &summary);
                after_each(&index, &summary);
            }
            for (mailbox, name) in &mail.attachments {
                index.set_attachment(name, agent, Some(Spot { agent, mailbox: *mailbox }));
            }
        })?;
        index.plan_all(store);
        Ok(index)
    }

    /// Whether a [shortage](Error::is_shortage) has kept some mail from being read, so that
    /// the index should be built anew in a while.
    pub fn is_provisional(&self) -> bool {
        self.is_provisional
    }

    /// Adds a message that a scan found. Of one agent's two copies, the archive's counts.
    pub(super) fn add(&mut self, agent: u32, summary: &Summary<'_>) {
        let archived = Spot { agent, mailbox: Mailbox::Archive };
        let is_archived = |copies: &Copies| copies.0.iter().any(|copy| copy.spot == archived);
        if summary.mailbox == Mailbox::Archive || !self.forest.get(summary.id).is_some_and(is_archived) {
            let copy = self.copy(agent, summary);
            self.set_copy(summary.id, agent, Some(copy));
        }
    }

    pub(super) fn number(&mut self, agent: &Agent) -> u32 {
        *self.agent_numbers.entry(agent.clone()).or_insert_with(|| {
            self.agents.push(agent.clone());
            self.agents.len() as u32 - 1
        })
    }

    fn copy(&mut self, agent: u32, summary: &Summary<'_>) -> Copy {
        let from = summary.from().unwrap_or_default();
        let sender = self.agent_numbers.get(from).copied().or_else(|| Some(self.number(&Agent::new(from).ok()?)));
        Copy {
            spot: Spot { agent, mailbox: summary.mailbox },
            from: sender.unwrap_or(NOBODY),
            is_report: summary.is_report,
            is_finishing: summary.is_finishing,
            terms: summary.terms().map(Arc::new),
            fingerprint: summary.fingerprint,
            link: summary.link,
            slug: self.slugs.add(summary.subject().unwrap_or_default()),
        }
    }

    /// Returns the agent's former copy, without its slug.
    fn set_copy(&mut self, id: MessageId, agent: u32, copy: Option<Copy>) -> Option<Copy> {
        if let Some(copy) = copy.as_ref().filter(|copy| !copy.is_report) {
            *self.written.entry(copy.from).or_default() += 1;
        }
        let (agents, sent) = (&self.agents, &mut self.sent);
        let mut old = self.forest.edit(id, |Copies(copies)| {
            let old = copies.iter().position(|copy| copy.spot.agent == agent).map(|position| copies.remove(position));
            if old.as_ref().map(|old| old.from) != copy.as_ref().map(|copy| copy.from) {
                old.as_ref().inspect(|old| sent.entry(old.from).or_default().remove(id));
                copy.as_ref().inspect(|copy| sent.entry(copy.from).or_default().add(id));
            }
            copies.extend(copy);
            copies.sort_unstable_by_key(|copy| agents.get(copy.spot.agent as usize));
            old
        })?;
        self.slugs.remove(std::mem::take(&mut old.slug));
        self.written.entry(old.from).and_modify(|count| *count -= usize::from(!old.is_report));
        Some(old)
    }

    fn set_attachment(&mut self, name: &FileName, agent: u32, spot: Option<Spot>) {
        let spots = self.attachments.entry(name.clone()).or_default();
        spots.retain(|spot| spot.agent != agent);
        spots.extend(spot);
        spots.sort_unstable_by_key(|spot| self.agents.get(spot.agent as usize));
        if spots.is_empty() {
            self.attachments.remove(name);
        }
    }

    fn update_one(&mut self, mailboxes: &Mailboxes, name: &FileName) -> Update {
        let mut update = Update::default();
        let Some(id) = name.family() else { return update };
        let agent = self.number(mailboxes.agent());
        self.is_provisional |= mailboxes.trimmed().is_partial();
        // The archive is asked again last, or a message moved just then would seem to be nowhere.
        let mut spots = ([Mailbox::Archive, Mailbox::Inbox, Mailbox::Archive].into_iter())
            .filter(|mailbox| {
                let standing = mailboxes.standing(*mailbox, name);
                self.is_provisional |= standing.as_ref().is_err_and(Error::is_shortage);
                standing.is_ok_and(Standing::counts)
            })
            .map(|mailbox| Spot { agent, mailbox });
        if name.is_attachment() {
            let spot = spots.next();
            self.set_attachment(name, agent, spot);
            update.roots.extend(self.root(id));
            self.look_for_marker(mailboxes, name);
            update.jobs = self.replan(id);
            return update;
        }
        let mut reader = Reader::new();
        spots.any(|Spot { mailbox, .. }| mailboxes.dir(mailbox).is_some_and(|dir| reader.read(dir, mailbox, id)));
        self.is_provisional |= reader.is_provisional;
        let copy = reader.summaries.iter().next().map(|summary| self.copy(agent, &summary));
        let facts = |copy: &Copy| (copy.spot, copy.fingerprint, copy.from);
        let new = copy.as_ref().map(facts);

        // The threads that can change are those of the message, its parents and its replies.
        let mut neighbours = vec![id];
        neighbours.extend(
            copy.iter()
                .chain(self.forest.get(id).iter().flat_map(|copies| &copies.0))
                .filter_map(|copy| copy.link.map(Link::target)),
        );
        let is_archived = copy.as_ref().is_some_and(|copy| copy.spot.mailbox == Mailbox::Archive);
        let before = self.titles(&neighbours);
        let old = self.set_copy(id, agent, copy).as_ref().map(facts);
        let after = self.titles(&neighbours);

        if is_archived {
            // The marker was written first, but may be told of later. Meanwhile the job would pass for done.
            self.look_for_marker(mailboxes, &Marker::Failed.file_name(id));
        }
        if old.is_none() || new.is_none() {
            // Whether a reply is a job depends on where its parent is.
            neighbours.extend(self.replies(id));
        }
        update.jobs = neighbours.iter().flat_map(|id| self.replan(*id)).collect();

        update.changed_threads = before != after;
        update.roots = before.into_iter().chain(after).map(|(root, _)| root).collect();
        update.roots.dedup();
        update.senders =
            old.iter().chain(&new).filter_map(|(.., from)| self.agents.get(*from as usize).cloned()).collect();
        update.rewritten_in = match (old, new) {
            (Some((was, before, _)), Some((is, now, _))) if was == is && before != 0 && now != 0 && before != now => {
                (!mailboxes.dir(is.mailbox).is_some_and(|dir| has_grown_from(dir, id, before))).then_some(is.mailbox)
            }
            _ => None,
        };
        update
    }

    fn titles(&mut self, ids: &[MessageId]) -> BTreeMap<MessageId, String> {
        ids.iter().filter_map(|id| self.root(*id).map(|root| (root, self.slug(root).to_owned()))).collect()
    }

    /// Every name that the index holds for `agent`.
    pub fn names_of(&self, agent: &Agent) -> Vec<FileName> {
        let Some(&agent) = self.agent_numbers.get(agent) else { return Vec::new() };
        let messages = self.forest.iter().filter(|(_, copies)| copies.0.iter().any(|copy| copy.spot.agent == agent));
        let attachments = self.attachments.iter().filter(|(_, spots)| spots.iter().any(|spot| spot.agent == agent));
        messages.map(|(id, _)| id.file_name()).chain(attachments.map(|(name, _)| name.clone())).collect()
    }

    fn first_copy(&self, id: MessageId) -> Option<&Copy> {
        self.forest.get(id)?.0.first()
    }

    /// Where a message or an attachment is.
    pub fn locate(&self, name: &FileName) -> Option<Mail> {
        self.copies(name).next()
    }

    /// Where each agent that holds it has it, in agent order.
    pub fn copies(&self, name: &FileName) -> impl Iterator<Item = Mail> {
        let (copies, attached) = match name.mail_kind() {
            Some(MailKind::Message(id)) => (self.forest.get(id), None),
            _ => (None, self.attachments.get(name)),
        };
        let spots = copies.into_iter().flat_map(|copies| &copies.0).map(|copy| &copy.spot);
        spots.chain(attached.into_iter().flatten()).filter_map(|spot| self.mail_at(*spot, name.clone()))
    }

    fn mail_at(&self, spot: Spot, name: FileName) -> Option<Mail> {
        Some(Mail { agent: self.agents.get(spot.agent as usize)?.clone(), mailbox: spot.mailbox, name })
    }

    /// Whether some agent holds this message.
    pub fn contains(&self, id: MessageId) -> bool {
        self.first_copy(id).is_some()
    }

    /// The message's sender, if it names a valid one.
    pub fn sender(&self, id: MessageId) -> Option<&Agent> {
        self.agents.get(self.first_copy(id)?.from as usize)
    }

    /// The message's subject as a slug, which may be empty.
    pub fn slug(&self, id: MessageId) -> &str {
        self.first_copy(id).map_or("", |copy| self.slugs.get(&copy.slug))
    }

    /// The root of the thread that holds `id`, or whose messages reply to it.
    pub fn root(&mut self, id: MessageId) -> Option<MessageId> {
        self.forest.root(id)
    }

    /// Whether two messages are in one thread.
    pub fn are_connected(&mut self, a: MessageId, b: MessageId) -> bool {
        self.forest.are_connected(a, b)
    }

    /// The root of every thread, in no order.
    pub fn roots(&self) -> impl Iterator<Item = MessageId> {
        self.forest.roots()
    }

    /// The messages whose id ends in these six characters, oldest first. It looks at every id, which
    /// takes a few milliseconds for a million.
    pub fn ids_ending_in(&self, rand6: &str) -> Vec<MessageId> {
        let Some(like) = MessageId::parse(format!("0000000000000-{rand6}")) else { return Vec::new() };
        let mut ids: Vec<_> = self.forest.find(|id| id.ends_like(like)).collect();
        ids.sort_unstable();
        ids
    }

    /// The newest message in the thread of `id`. It looks at each, and gives up after `limit`.
    pub fn latest(&mut self, id: MessageId, limit: usize) -> Option<MessageId> {
        self.forest.latest(id, limit)
    }

    /// Whether every agent that holds this message has archived it; `None` if none holds it.
    pub fn is_archived(&self, id: MessageId) -> Option<bool> {
        Some(self.forest.get(id)?.0.iter().all(|copy| copy.spot.mailbox == Mailbox::Archive))
    }

    /// The direct replies to `id`, in no order. A group's other copies of it are none.
    pub fn replies(&self, id: MessageId) -> impl Iterator<Item = MessageId> {
        self.forest.replies(id)
    }

    /// The replies to `id` without its sender's own follow-ups, unless the message was to nobody but its sender.
    pub fn answers(&self, id: MessageId) -> impl Iterator<Item = MessageId> {
        let asker = self.sender(id).filter(|sender| self.copies(&id.file_name()).any(|copy| copy.agent != **sender));
        self.replies(id).filter(move |reply| asker.is_none() || self.sender(*reply) != asker)
    }

    /// Where the oldest of the [answers](Self::answers) to `id` is.
    pub fn first_answer(&self, id: MessageId) -> Option<Mail> {
        self.locate(&self.answers(id).min()?.file_name())
    }

    /// The thread of `id`, depth first with replies in name order.
    pub fn thread(&mut self, id: MessageId) -> Vec<Member> {
        let walk = self.forest.walk(id).into_iter();
        walk.filter_map(|(id, depth)| Some(Member { id, mail: self.locate(&id.file_name())?, depth })).collect()
    }

    /// The names of a message's attachments, in order.
    pub fn attachments(&self, id: MessageId) -> impl Iterator<Item = &FileName> {
        let from_here = self.attachments.range(FileName::trusted(id.to_bytes())..);
        from_here.map(|(name, _)| name).take_while(move |name| name.family() == Some(id))
    }

    /// The newest `wanted` copies that `agent` sent, newest first, and how many it sent in all.
    pub(crate) fn newest_sent_by(&mut self, agent: &Agent, wanted: usize) -> (Vec<(MessageId, Mail)>, usize) {
        let sender = self.number(agent);
        if self.sent.entry(sender).or_default().lacks(wanted) {
            let each_copy = self.forest.iter().flat_map(|(id, copies)| copies.sent_by(sender).map(move |_| id));
            self.sent.insert(sender, each_copy.collect());
        }
        let (mut ids, count) = self.sent.entry(sender).or_default().first(wanted);
        ids.dedup();
        let copies = ids.into_iter().flat_map(|id| self.copies_sent_by(sender, id).map(move |mail| (id, mail)));
        (copies.take(wanted).collect(), count)
    }

    /// Whether `agent` has itself sent any of the tree's mail. The reports that `st` writes in its name do not count.
    pub fn has_sent_mail(&self, agent: &Agent) -> bool {
        self.agent_numbers.get(agent).and_then(|number| self.written.get(number)).is_some_and(|count| *count > 0)
    }

    fn copies_sent_by(&self, sender: u32, id: MessageId) -> impl Iterator<Item = Mail> {
        let copies = self.forest.get(id).into_iter().flat_map(move |copies| copies.sent_by(sender));
        copies.filter_map(move |copy| self.mail_at(copy.spot, id.file_name()))
    }

    /// The messages of which some copy names `agent` as its sender, in no order.
    pub fn sent_by(&self, agent: &Agent) -> impl Iterator<Item = MessageId> {
        let sender = self.agent_numbers.get(agent).copied();
        let is_sent = move |copies: &Copies| sender.is_some_and(|sender| copies.sent_by(sender).next().is_some());
        self.forest.iter().filter(move |(_, copies)| is_sent(copies)).map(|(id, _)| id)
    }

    /// The newest message that each agent sent itself.
    pub fn last_sent(&self) -> LastSent {
        let last = self.sent.iter().filter_map(|(sender, newest)| {
            let agent = self.agents.get(*sender as usize).filter(|agent| self.has_sent_mail(agent))?;
            let is_own = |id: &MessageId| {
                self.forest.get(*id).is_some_and(|copies| copies.sent_by(*sender).any(|copy| !copy.is_report))
            };
            let at_hand = newest.first(usize::MAX).0.into_iter().find(is_own);
            Some((agent.clone(), at_hand.or_else(|| self.sent_by(agent).filter(is_own).max())?))
        });
        last.collect()
    }

    /// Where message `id` is, as `agent` sent it.
    pub fn locate_sent(&self, agent: &Agent, id: MessageId) -> Option<Mail> {
        self.copies_sent_by(*self.agent_numbers.get(agent)?, id).next()
    }
}

/// What [`Index::last_sent`] gives, without the memory of an index. Every header is looked at.
pub(crate) fn scan_last_sent(store: &Store) -> Result<LastSent> {
    let mut last = LastSent::new();
    scan(store, |mail| {
        for summary in mail.summaries().filter(|summary| !summary.is_report) {
            let from = summary.from().unwrap_or_default();
            match last.get_mut(from) {
                Some(id) => *id = summary.id.max(*id),
                None => last.extend(Agent::new(from).map(|sender| (sender, summary.id))),
            }
        }
    })?;
    Ok(last)
}
