//! The mail that an agent has left by retiring, and telling its senders.
//!
//! What the record lists is told of by `st retire`, in one notice for each sender. Any other mail has *crossed* the
//! record on the way, and gets a notice of its own, since two machines need not find the same of it at the same time.
//! A notice's name and bytes come from the mail alone, so machines that both write it write one file.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use super::stalls::touch;
use crate::compose::{Form, Parcel, Text};
use crate::header::{RETIRED, SUBJECT};
use crate::publish::{Naming, Shipment};
use crate::text::{clip, one_line};
use crate::threads::Index;
use crate::{Agent, Header, Mail, Mailbox, Message, MessageId, Place, Result, Store};

/// A sync may bring a record before the archive, which shows that some mail was dealt with after all.
const GRACE: Duration = Duration::from_secs(5);
const MOST_NAMED: usize = 20;
/// Local state has an empty file here for each message whose sender was told, since the notice may be trimmed.
const TOLD: &str = "told-1";

impl Index {
    /// The open jobs in other inboxes that wait for any of one inbox's `mail`, however far back.
    pub fn held_up_by(&self, mail: &[Mail]) -> Vec<Mail> {
        let mut pending: Vec<_> = mail.iter().filter_map(|mail| mail.name.message_id()).collect();
        let mut seen = BTreeSet::from_iter(pending.clone());
        let mut found = Vec::new();
        while let Some(id) = pending.pop() {
            for waiter in self.waiters(id).into_iter().filter(|waiter| seen.insert(*waiter)) {
                found.extend(self.job(waiter).map(|job| job.mail));
                pending.push(waiter);
            }
        }
        found
    }
}

impl Store {
    /// Every message in `agent`'s inbox, held back or not.
    pub(crate) fn mail_left_by(&self, agent: &Agent) -> Result<Vec<Mail>> {
        let names = self.mailboxes(agent)?.list(Mailbox::Inbox)?.messages;
        Ok(names.into_iter().map(|name| Mail { agent: agent.clone(), mailbox: Mailbox::Inbox, name }).collect())
    }

    /// Those of `mail` that no record of `agent`'s lists. None can be known if a record cannot be read.
    pub(crate) fn crossed_among(&self, agent: &Agent, mut mail: Vec<Mail>) -> Result<Vec<Mail>> {
        let records = self.retirements(agent)?;
        for record in &records {
            let left = self.left_at(agent, record)?;
            mail.retain(|mail| left.as_ref().is_some_and(|left| !left.contains(mail)));
        }
        Ok(if records.is_empty() { Vec::new() } else { mail })
    }

    /// Tells each sender of `mail` in one notice that `agent` has retired, unless that notice was sent.
    pub(crate) fn tell_senders(&self, agent: &Agent, mail: &BTreeSet<Mail>) -> Result<Vec<(Agent, Result<()>)>> {
        let mut by_sender = BTreeMap::<_, Vec<_>>::new();
        for mail in mail {
            let message = match self.open(mail) {
                Ok(Some(message)) => message,
                Err(error) if error.is_shortage() => return Err(error),
                // One that cannot be read names no sender.
                _ => continue,
            };
            let Some(sender) = message.asker(agent) else { continue };
            by_sender.entry(sender).or_default().push(Row::new(mail, &message));
        }
        let members = by_sender.into_iter().filter(|(sender, _)| self.is_member(sender));
        Ok(members.map(|(sender, rows)| (sender.clone(), self.send_notice(agent, &sender, &rows))).collect())
    }

    fn send_notice(&self, agent: &Agent, sender: &Agent, rows: &[Row]) -> Result<()> {
        let text = notice(agent, rows)?;
        let mut digest = crc32fast::Hasher::new();
        digest.update(text.as_bytes());
        rows.iter().for_each(|row| digest.update(row.line.as_bytes()));
        let newest = rows.iter().map(|row| row.millis).max().unwrap_or_default();
        let name = MessageId::from_counter(newest, digest.finalize()).file_name();
        let parcel = Parcel { place: Place::mailbox(sender, Mailbox::Inbox), name, form: Form::Exact };
        let text = Text::Bytes(text.as_bytes());
        self.publish_one(Shipment { parcels: &[parcel], text, attachments: &[], naming: Naming::Chosen }).map(drop)
    }

    /// Tells of the mail that has crossed `agent`'s retirement, and of the jobs that have come to wait for its mail
    /// since. `held_up_by` is that of an [`Index`].
    pub(crate) fn tell_of_crossed(&self, agent: &Agent, held_up_by: impl FnOnce(&[Mail]) -> Vec<Mail>) -> Result<()> {
        let mut mail = self.mail_left_by(agent)?;
        if mail.is_empty() {
            return Ok(());
        }
        mail.extend(held_up_by(&mail));
        let told = self.retirement_marks(TOLD, agent)?;
        let tell = |mail: Mail| {
            let notices = self.tell_senders(agent, &BTreeSet::from([mail.clone()]))?;
            notices.into_iter().try_for_each(|(_, sent)| sent).map(|()| touch(&told, &mail.name))
        };
        let news = self.crossed_among(agent, mail)?.into_iter().filter(|mail| !told.join(&mail.name).exists());
        news.map(tell).fold(Ok(()), Result::and)
    }

    /// Tells the senders of what has crossed `agent`'s retirement, for a caller that cannot know whether a sync is
    /// under way. Returns how soon to call again, if it is too early. What fails is left for the next call.
    pub fn tell_of_crossed_in_time(
        &self,
        agent: &Agent,
        held_up_by: impl FnOnce(&[Mail]) -> Vec<Mail>,
    ) -> Option<Duration> {
        let home = self.dir(&Place::Agent(agent.clone())).ok()??;
        let grace_left = |record| GRACE.checked_sub(home.stat(&record).ok()??.changed.elapsed().ok()?);
        let wait = self.retirements(agent).ok()?.into_iter().filter_map(grace_left).max();
        if wait.is_none()
            && let Err(error) = self.tell_of_crossed(agent, held_up_by)
        {
            tracing::warn!(%error, "a sender is told later that {agent} has retired");
        }
        wait
    }

    /// The folder of local state for one kind of mark on `agent`'s files.
    pub(crate) fn retirement_marks(&self, kind: &str, agent: &Agent) -> Result<PathBuf> {
        Ok(self.local_state()?.path().join("retired").join(kind).join(agent.as_str()))
    }
}

/// One message in a notice.
struct Row {
    inbox: Agent,
    millis: u64,
    line: String,
}

impl Row {
    fn new(mail: &Mail, message: &Message) -> Self {
        let title = message.header().and_then(Header::job).or(message.subject()).unwrap_or_default();
        let line = format!("  {mail} {}", one_line(clip(title, 100)));
        Self { inbox: mail.agent.clone(), millis: message.millis(), line: format!("{}\n", line.trim_end()) }
    }
}

/// It has no sender and no parent, so nothing answers it, and no wait takes it for an answer.
fn notice(agent: &Agent, rows: &[Row]) -> Result<String> {
    let mut header = Header::default();
    header.set(SUBJECT, &format!("{agent} has retired")).set_tags(&[RETIRED.into()]);
    let mut text = header.render()?;
    let (unread, waiting): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.inbox == *agent);
    for (rows, lead) in [
        (unread, format!("{agent} has retired, and will not deal with this mail of yours, which is kept:")),
        (waiting, format!("These jobs of yours cannot start, since they wait for mail that {agent} has left:")),
    ] {
        if !rows.is_empty() {
            let _ = writeln!(text, "{lead}");
        }
        text.extend(rows.iter().take(MOST_NAMED).map(|row| row.line.as_str()));
        if rows.len() > MOST_NAMED {
            let _ = writeln!(text, "  and {} more", rows.len() - MOST_NAMED);
        }
    }
    Ok(text
        + "To move a job, give it up and then send it to someone else under the same name: \
           `echo why > .st/fail/<id>` at a desk, or `st job fail <id> -m why`.\n")
}
