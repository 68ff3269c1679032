//! Finding mail, from a mount's index if one answers and otherwise from the tree. Only this module chooses.
//!
//! The plain tree is the truth, and a mount only spares going through it. So a caller gets the same result either
//! way, and must expect that any of the mail has moved since. Some lookups are only hints, which the caller tries
//! first and which are empty with no mount.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use foldhash::HashSet;

use crate::header::{Awaiting, ThreadFields, Ties};
use crate::mail::{SMALL_FOLDER, Waiting};
use crate::mounts::{Answer, CONTROL_FOLDER, QUEUES_FILE, Question};
use crate::plan::{HeldBack, Job, Snags};
use crate::queues::Listed;
use crate::threads::{self, Index, LastSent, Member};
use crate::{Agent, Dir, FileName, Kind, Mail, MailKind, Mailbox, Mailboxes, MessageId, Priority, Result, Store};

/// A mount writes its answer without waiting, so that must fit in the socket's buffer.
const MOST_WAITING: usize = 50;

impl Store {
    fn known_mail(&self, question: &Question) -> Option<Vec<Mail>> {
        let Answer::Mail(mail) = self.ask_mounts(question)? else { return None };
        Some(mail)
    }

    fn known_names(&self, question: &Question) -> Option<Vec<FileName>> {
        Some(self.known_mail(question)?.into_iter().map(|mail| mail.name).collect())
    }

    /// The agents in whose mailboxes the message `name` may be, in order.
    pub(crate) fn possible_recipients(&self, name: &FileName) -> Result<Vec<Agent>> {
        let family = name.message_id().and_then(|id| self.known_mail(&Question::Family(id))).unwrap_or_default();
        let known: Vec<_> = family.into_iter().filter(|mail| mail.name == *name).map(|mail| mail.agent).collect();
        if known.is_empty() { self.agent_folders() } else { Ok(known) }
    }

    /// The messages whose id ends in `rand6`, in the mailboxes of `within` or else of every agent.
    pub(crate) fn mail_ending_in(&self, rand6: &str, within: Option<&Agent>) -> Result<Vec<Mail>> {
        let mut known = self.known_mail(&Question::Ending(rand6.into())).unwrap_or_default();
        known.retain(|mail| within.is_none_or(|agent| mail.agent == *agent));
        if known.is_empty() { self.search_for_ending(rand6, within) } else { Ok(known) }
    }

    /// Who may have mail from `sender` that is for `recipient`, each with the names to try, or `None` for all its mail.
    pub(crate) fn possibly_sent(
        &self,
        sender: Option<Agent>,
        recipient: Option<&Agent>,
    ) -> Result<BTreeMap<Agent, Option<Vec<FileName>>>> {
        let Some(sent) = sender.and_then(|sender| self.known_mail(&Question::SentBy(sender))) else {
            let agents = recipient.map_or_else(|| self.agent_folders(), |agent| Ok(vec![agent.clone()]))?;
            return Ok(agents.into_iter().map(|agent| (agent, None)).collect());
        };
        let mut names: BTreeMap<_, Option<Vec<_>>> = BTreeMap::new();
        for mail in sent.into_iter().filter(|mail| recipient.is_none_or(|agent| *agent == mail.agent)) {
            names.entry(mail.agent).or_default().get_or_insert_default().push(mail.name);
        }
        Ok(names)
    }

    /// The newest message that each agent sent. Only the headers in other agents' mailboxes can tell.
    pub fn last_sent(&self) -> Result<LastSent> {
        match self.ask_mounts(&Question::LastSent) {
            Some(Answer::LastSent(last)) => Ok(last),
            _ => threads::scan_last_sent(self),
        }
    }

    /// The inboxes that are [queues](crate::queues). What cannot be read makes no queue.
    pub fn queues(&self) -> BTreeSet<Agent> {
        let look = || Listed::load(self).queues(self, self.sender_test()).unwrap_or_default();
        self.queues_from_mount().unwrap_or_else(look)
    }

    /// The [`queues`](Self::queues), for a caller that has an index.
    pub(crate) fn queues_by(&self, index: &Index) -> BTreeSet<Agent> {
        let look = || Listed::load(self).queues(self, |agent| Ok::<_, Infallible>(index.has_sent_mail(agent)));
        self.queues_from_mount().unwrap_or_else(|| look().unwrap_or_default())
    }

    /// Whether `inbox` is one of the [`queues`](Self::queues). A mount asks its own `Tree` instead.
    pub fn is_queue(&self, inbox: &Agent) -> bool {
        let look = || Listed::load(self).is_queue(self, inbox, self.sender_test()).unwrap_or_default();
        self.queues_from_mount().map_or_else(look, |queues| queues.contains(inbox))
    }

    pub(crate) fn queues_from_mount(&self) -> Option<BTreeSet<Agent>> {
        if self.is_view() {
            let shown = std::fs::read_to_string(self.root().join(CONTROL_FOLDER).join(QUEUES_FILE)).ok()?;
            return Some(shown.lines().filter_map(|name| Agent::new(name).ok()).collect());
        }
        let Answer::Agents(queues) = self.ask_mounts(&Question::Queues)? else { return None };
        Some(queues)
    }

    /// Says whether an agent has itself sent mail. The tree is read once at most.
    fn sender_test(&self) -> impl FnMut(&Agent) -> Result<bool> {
        let mut known = None;
        move |agent| {
            let last = known.take().map_or_else(|| self.last_sent(), Ok)?;
            Ok(known.insert(last).contains_key(agent))
        }
    }

    /// Any message, seen as a job.
    pub fn job(&self, id: MessageId) -> Result<Option<Job>> {
        self.job_finder()(id)
    }

    /// [`job`](Self::job) for several messages. With no mount, the tree is gone through only once.
    pub(crate) fn job_finder(&self) -> impl FnMut(MessageId) -> Result<Option<Job>> {
        let mut built: Option<Index> = None;
        move |id| {
            if let Some(index) = &built {
                return Ok(index.job(id));
            }
            match self.ask_mounts(&Question::Job(id)) {
                Some(Answer::Jobs(mut jobs)) => Ok(jobs.pop()),
                _ => Ok(built.insert(Index::build(self)?).job(id)),
            }
        }
    }

    /// What `job` would wait for and retry if it were sent now, or else why it must not be.
    pub(crate) fn resolve_after(&self, job: Awaiting) -> Result<Ties> {
        let is_marked = self.is_shown_marked()?;
        if job.words.is_empty() && !is_marked {
            return Ok(Ties::default());
        }
        // It may name a file that was closed in a mount a moment ago.
        self.settle();
        let verdict = match self.ask_mounts(&Question::Awaited(job.clone())) {
            Some(Answer::Awaited(verdict)) => verdict,
            _ => Index::build(self)?.resolve_after(&job, crate::unix_millis(std::time::SystemTime::now())),
        };
        Ok(verdict?.in_tree(is_marked))
    }

    /// Every sender's jobs of this name, oldest first.
    pub fn jobs_named(&self, name: &str) -> Result<Vec<Job>> {
        if let Some(Answer::Jobs(jobs)) = self.ask_mounts(&Question::JobsNamed(name.into())) {
            return Ok(jobs);
        }
        let index = Index::build(self)?;
        Ok(index.named(name).into_iter().filter_map(|id| index.job(id)).collect())
    }

    /// The thread of `id`, with the fields of each header that was read on the way.
    pub(crate) fn thread_members(&self, id: MessageId) -> Result<Vec<(Member, Option<ThreadFields<'static>>)>> {
        let Some(Answer::Thread(members)) = self.ask_mounts(&Question::Thread(id)) else {
            return threads::scan_thread(self, id);
        };
        let member = |(mail, depth): (Mail, _)| Some((Member { id: mail.name.message_id()?, mail, depth }, None));
        Ok(members.into_iter().filter_map(member).collect())
    }

    /// An index of no more than message `id` and its replies.
    pub(crate) fn index_replies(&self, id: MessageId) -> Result<Index> {
        self.known_replies(id)?.map_or_else(|| Index::scan_replies(self, id), Ok)
    }

    /// A hint: where the oldest [answer](Index::answers) to message `id` is.
    pub(crate) fn hinted_answer(&self, id: MessageId) -> Result<Option<Mail>> {
        Ok(self.known_replies(id)?.and_then(|index| index.first_answer(id)))
    }

    /// An index of no more than message `id` and its replies, if a mount knows them.
    pub(crate) fn known_replies(&self, id: MessageId) -> Result<Option<Index>> {
        let Some(copies) = self.known_mail(&Question::Replies(id)) else { return Ok(None) };
        let mut index = Index::default();
        for mail in copies {
            index.update(&self.mailboxes(&mail.agent)?, &mail.name);
        }
        Ok(Some(index))
    }

    /// A hint: the oldest few messages in `agent`'s inbox, and their attachments.
    pub(crate) fn hinted_oldest(&self, agent: &Agent) -> Vec<FileName> {
        self.known_names(&Question::Oldest(agent.clone())).unwrap_or_default()
    }

    /// A hint: the first few jobs in `queue` that could be claimed.
    pub(crate) fn hinted_jobs(&self, queue: &Agent) -> Vec<FileName> {
        self.known_names(&Question::Jobs(queue.clone())).unwrap_or_default()
    }

    /// A hint: the first jobs of `reader`'s board, and how many more there are.
    pub(crate) fn hinted_board(&self, reader: Option<&Agent>) -> Option<(Vec<Job>, usize)> {
        let Answer::Board(jobs, left) = self.ask_mounts(&Question::Board(reader.cloned()))? else { return None };
        Some((jobs, left))
    }

    /// `reader`'s snags, if a mount answers.
    pub(crate) fn known_snags(&self, reader: Option<&Agent>) -> Option<Snags> {
        let Answer::Snags(snags) = self.ask_mounts(&Question::Snags(reader.cloned()))? else { return None };
        Some(snags)
    }

    fn known_ids(&self, question: &Question) -> Option<HashSet<MessageId>> {
        let Answer::Ids(ids) = self.ask_mounts(question)? else { return None };
        Some(ids.into_iter().collect())
    }

    /// The jobs in `inbox` that may start, if a mount answers.
    pub(crate) fn known_ready(&self, inbox: &Agent) -> Option<HashSet<MessageId>> {
        self.known_ids(&Question::Ready(inbox.clone()))
    }

    /// The jobs in `inbox` that are held back, if a mount answers.
    pub(crate) fn known_held_back(&self, inbox: &Agent) -> Option<HashSet<MessageId>> {
        self.known_ids(&Question::HeldBack(inbox.clone()))
    }

    /// Why the job `id` is held back, or that it is not, if a mount answers.
    pub(crate) fn known_reason(&self, id: MessageId) -> Option<Option<HeldBack>> {
        let Answer::Reason(reason) = self.ask_mounts(&Question::Reason(id))? else { return None };
        Some(reason)
    }

    /// The messages in `inbox` that are neither claimed nor held back, if this store is opened on a mount.
    pub(crate) fn shown_unread(&self, inbox: &Agent) -> Option<HashSet<MessageId>> {
        let path = self.is_view().then(|| self.root().join("unread").join(inbox.folder_name()))?;
        Some(Dir::open(&path).ok()??.files().ok()?.iter().filter_map(FileName::message_id).collect())
    }

    /// Whether a mount is running that tells senders of their stalled jobs.
    pub(crate) fn mount_tells_of_stalls(&self) -> bool {
        self.ask_mounts(&Question::TellsOfStalls).is_some()
    }

    /// The message that is next for `agent`, or that none is, if a mount answers.
    pub(crate) fn known_work(&self, agent: &Agent) -> Option<Option<Mail>> {
        Some(self.known_mail(&Question::Work(agent.clone()))?.pop())
    }

    /// A hint: all the trim records in `agent`'s archive.
    pub(crate) fn hinted_trim_records(&self, agent: &Agent) -> Option<Vec<FileName>> {
        self.known_names(&Question::TrimRecords(agent.clone()))
    }

    /// A hint: what [`NewestArchived`](crate::overview::NewestArchived) finds.
    pub(crate) fn hinted_newest_archived(&self) -> Option<Vec<Mail>> {
        self.known_mail(&Question::NewestArchived)
    }

    /// A hint: whether it is certain, with no look at the inbox, that nothing of high priority waits for `agent`.
    pub fn knows_nothing_is_urgent(&self, agent: &Agent) -> bool {
        let Some(Answer::Waiting(mail, _)) = self.ask_mounts(&Question::Waiting(agent.clone(), 1)) else {
            return false;
        };
        // One that has moved meanwhile still shows the priority that put it first.
        mail.first().is_none_or(
            |first| matches!(self.open(first), Ok(Some(first)) if first.envelope().priority != Some(Priority::High)),
        )
    }
}

impl Mailboxes {
    /// At least the first `limit` of the messages that wait, and how many more than `limit` there are.
    pub(crate) fn first_waiting(&self, limit: usize) -> Result<(Waiting, usize)> {
        if limit <= MOST_WAITING
            && let Some(Answer::Waiting(first, left)) =
                self.store().ask_mounts(&Question::Waiting(self.agent().clone(), limit))
        {
            let mut waiting = Waiting::default();
            first.iter().try_for_each(|mail| waiting.update(self, &mail.name))?;
            return Ok((waiting, left));
        }
        let waiting = Waiting::load(self)?;
        let left = waiting.len().saturating_sub(limit);
        Ok((waiting, left))
    }

    /// The names of the first `limit` messages that wait. A mount is asked only about a large inbox.
    pub(crate) fn first_names(&self, limit: usize) -> Result<Vec<FileName>> {
        if self.dir(Mailbox::Inbox).is_some_and(|dir| dir.meta().is_ok_and(|meta| meta.size > SMALL_FOLDER))
            && let Some(Answer::Waiting(first, _)) =
                self.store().ask_mounts(&Question::Waiting(self.agent().clone(), limit))
        {
            return Ok(first.into_iter().map(|mail| mail.name).filter(FileName::is_message).collect());
        }
        Ok(Waiting::load(self)?.names().take(limit).collect())
    }

    /// The attachments of the message `name` in one mailbox, in order.
    pub(crate) fn attachments(&self, mailbox: Mailbox, name: &FileName) -> Result<Vec<FileName>> {
        let Some((dir, id)) = self.dir(mailbox).zip(name.message_id()) else { return Ok(Vec::new()) };
        let is_attached = |name: &FileName| name.mail_kind() == Some(MailKind::Attachment(id));
        let mut found = BTreeSet::new();
        if dir.meta()?.size > SMALL_FOLDER
            && let Some(family) = self.store().known_names(&Question::Family(id))
        {
            found.extend(family.into_iter().filter(is_attached));
            found.retain(|name| !matches!(dir.stat_file(name), Ok(None)));
        } else {
            dir.for_each(|name, kind| found.extend(Some(name).filter(|name| kind == Kind::File && is_attached(name))))?;
        }
        Ok(found.into_iter().collect())
    }
}
