//! The reader's own jobs, and the jobs that wait for what will not come by itself.

use super::row::{Need, NeedKind, Needs, Reader};
use crate::plan::{Cause, Holdup, Named, Snags};
use crate::rows::{first_line, headline};
use crate::text::{counted, shell_path, shell_word};
use crate::{Mail, Message, Store};

/// How long after a job was sent a message that it names may still be on its way.
const SYNC_GRACE_MS: u64 = 5 * 60_000;

impl Store {
    pub(super) fn add_jobs(&self, needs: &mut Needs, reader: &Reader, snags: &Snags, now: u64) {
        needs.rows.extend(snags.own.iter().map(|job| self.ready(job)));
        for (job, report) in &snags.failures {
            let holdup =
                snags.holdups.iter().find(|holdup| matches!(&holdup.cause, Cause::Failed(it) if it.id == job.id));
            let reason = self.quote(report, |report| first_line(&report.document));
            let archive = format!("st message archive {} {}", report.agent, report.name);
            let need = self.failed(job, holdup, reader, &reason);
            needs.rows.push(match need.command {
                Some(_) => Need { kind: NeedKind::Failed, dismiss: holdup.is_none().then_some(archive), ..need },
                None => Need { kind: NeedKind::Failed, ..need.cured_by(archive) },
            });
        }
        for holdup in &snags.holdups {
            let due = holdup.waiter.id.millis() + SYNC_GRACE_MS;
            if matches!(holdup.cause, Cause::Missing(_)) && due > now {
                needs.look_again(Some(due), now);
                continue;
            }
            let need = self.held_up(holdup, reader);
            if !needs.has(&need.key) {
                needs.rows.push(need);
            }
        }
        if snags.left > 0 {
            let more = Need::new(NeedKind::More, "more".into(), now, counted(snags.left, "more such job"), "");
            needs.rows.push(more.cured_by("st board --json".into()));
        }
    }

    /// A colon and some of a message's text, or nothing if it has none or cannot be read.
    fn quote(&self, mail: &Mail, part: impl Fn(&Message) -> String) -> String {
        let text = self.open(mail).ok().flatten().as_ref().map(part).filter(|text| !text.is_empty());
        text.map(|text| format!(": {text}")).unwrap_or_default()
    }

    fn ready(&self, job: &Named) -> Need {
        let from = job.sender.as_ref().map(|sender| format!(", from {sender}")).unwrap_or_default();
        let brief = format!("{} is for you", job.label());
        let more = from + &self.quote(&job.mail, headline);
        Need::new(NeedKind::Ready, format!("ready:{}", job.id), job.since, brief, &more)
            .cured_by(format!("st job finish {} -", job.id))
    }

    /// A failure and the jobs that it blocks are one need, whose key stays when the report is archived.
    fn failed(&self, job: &Named, holdup: Option<&Holdup>, reader: &Reader, reason: &str) -> Need {
        let blocks = holdup.map(|holdup| format!(", and blocks {}", counted(holdup.count, "job"))).unwrap_or_default();
        let brief = format!("{} failed{blocks}", job.label());
        let need = Need::new(NeedKind::Blocked, format!("failed:{}", job.id), job.since, brief, reason);
        Need { command: self.retry(job).or(holdup.map(|holdup| cancel(&holdup.waiter, reader))), ..need }
    }

    /// Only a job with a name can be retried, and only in its sender's name and to a member.
    fn retry(&self, job: &Named) -> Option<String> {
        let name = shell_word(job.name.as_ref()?.as_bytes());
        let sender = job.sender.as_ref().filter(|_| !self.is_retired(&job.mail.agent))?;
        let Mail { agent, name: file, .. } = &job.mail;
        let folder = self.root().join(job.mail.place().path());
        let attachments = job.attachments.iter().map(|file| format!(" --attach {}", shell_path(folder.join(file))));
        let send = format!("st message send {agent} --from {sender} --job {name}{}", String::from_iter(attachments));
        Some(format!("st message read {agent} {file} --raw | {send}"))
    }

    fn held_up(&self, holdup: &Holdup, reader: &Reader) -> Need {
        let waiter = &holdup.waiter;
        let jobs = counted(holdup.count, "job");
        let stuck = |key, brief, more: &str| Need::new(NeedKind::Stuck, key, waiter.since, brief, more);
        match &holdup.cause {
            Cause::Failed(job) => self.failed(job, Some(holdup), reader, &format!(", such as {}", waiter.label())),
            Cause::Archived(job) => {
                let finisher = reader.acting_as(job.sender.as_ref().unwrap_or(&job.mail.agent));
                let more = format!(", which {} archived with no answer", job.mail.agent);
                stuck(format!("archived:{}", job.id), format!("{jobs} stuck after {}", job.label()), &more)
                    .cured_by(format!("{finisher}st job finish {} -", job.id))
            }
            Cause::Missing(id) => {
                let more = format!(": {id} is not in the tree; sync, or cancel {}", waiter.label());
                stuck(format!("missing:{id}"), format!("{jobs} stuck after a missing one"), &more)
                    .cured_by(cancel(waiter, reader))
            }
            Cause::Cycle => {
                let more = format!(": {} waits for itself; cancel it, and send it anew", waiter.label());
                stuck(format!("cycle:{}", waiter.id), format!("{jobs} stuck on a cycle"), &more)
                    .cured_by(cancel(waiter, reader))
            }
        }
    }
}

fn cancel(job: &Named, reader: &Reader) -> String {
    let canceller = reader.acting_as(job.sender.as_ref().unwrap_or(&job.mail.agent));
    format!("{canceller}st job fail {} -m 'what it waits for will not come'", job.id)
}
