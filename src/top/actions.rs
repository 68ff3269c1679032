//! What the view does to the tree: sending, finishing and archiving.

use anyhow::{Context, Result, bail, ensure};
use smalltalk_store::client::Recipients;
use smalltalk_store::rows::BoardRow;
use smalltalk_store::text::counted;
use smalltalk_store::{Agent, Body, Mailbox, Outgoing};

use super::app::{App, Pane};

impl App {
    fn actor(&self) -> Result<Agent> {
        self.me.clone().context("to write or archive, set $ST_AGENT or run `st top --as NAME`")
    }

    /// Where a new message goes: to the selected member.
    pub fn address_message(&self) -> Result<Recipients> {
        self.actor()?;
        Ok(Recipients::new(vec![self.selected_member().context("no member")?], false))
    }

    /// Where a reply goes: to the sender of the current message or, if that is the user, to its recipient.
    pub fn address_reply(&mut self) -> Result<Recipients> {
        let me = self.actor()?;
        let id = self.transcript.as_mut().and_then(|transcript| transcript.current()).context("no message")?;
        Ok(self.client.address_reply(&me, id, false)?)
    }

    pub fn send(&self, to: &Recipients, body: &str) -> Result<String> {
        let what = if to.original.is_some() { "reply" } else { "message" };
        ensure!(!body.trim().is_empty(), "type a {what} first");
        let mut sent = self.client.send(to, Outgoing::new(self.actor()?, body), &[])?;
        let (to, id) = sent.copies.pop().context("no member")?;
        let note = sent.notes.pop().map(|note| format!("; {note}")).unwrap_or_default();
        Ok(format!("sent {}.md to {to}{note}", id?))
    }

    pub fn job_to_finish(&self) -> Result<BoardRow> {
        self.actor()?;
        self.jobs.get(self.job.row).cloned().context("no job")
    }

    pub fn finish(&self, job: &BoardRow, answer: &str) -> Result<String> {
        ensure!(!answer.trim().is_empty(), "type an answer first");
        let mail = self.client.find_job(format!("{}/inbox/{}", job.to, job.filename))?;
        self.client.finish(&mail, &Body::Bytes(answer.into()))?;
        Ok(format!("finished {}", job.label()))
    }

    /// The user's own mail, with its attachments: one message in the transcript, else the whole thread.
    pub fn archive(&mut self) -> Result<String> {
        let me = self.actor()?;
        let transcript = self.transcript.as_mut().context("no message")?;
        let only = transcript.current().filter(|_| self.focus == Pane::Transcript);
        let is_chosen = |id| only.map_or_else(|| transcript.thread().position(id).is_some(), |only| id == only);
        let mut listing = self.client.store().mailboxes(&me)?.list(Mailbox::Inbox)?;
        listing.messages.retain(|name| name.message_id().is_some_and(is_chosen));
        if listing.messages.is_empty() {
            let what = if only.is_some() { "this message is not" } else { "nothing in this thread is" };
            bail!("{what} in {me}'s inbox");
        }
        let cleared = self.client.archive_listed(&me, &listing, true, || {})?;
        let mut done = format!("archived {}", counted(cleared.messages, "message"));
        if cleared.held_back > 0 {
            done += &format!("; left {}, waiting or blocked", counted(cleared.held_back, "job"));
        }
        cleared.errors.first().map_or(Ok(done.clone()), |error| bail!("{done}; {error}"))
    }
}
