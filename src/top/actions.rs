//! What the view does to the tree: sending and archiving.

use anyhow::{Context, Result, bail, ensure};
use smalltalk_store::mail::Body;
use smalltalk_store::text::counted;
use smalltalk_store::{Agent, Mailbox, Outgoing};

use super::app::{App, Draft, Pane};

impl App {
    fn actor(&self) -> Result<Agent> {
        self.me.clone().context("to write or archive, set $ST_AGENT or run `st top --as NAME`")
    }

    /// A new message to the selected member.
    pub fn draft_message(&self) -> Result<Draft> {
        let outgoing = Outgoing::new(self.actor()?, "");
        Ok(Draft { to: self.selected_member().context("no member")?, outgoing })
    }

    /// To the sender of the current message or, if that is the user, to its recipient.
    pub fn draft_reply(&mut self) -> Result<Draft> {
        let me = self.actor()?;
        let id = self.transcript.as_mut().and_then(|transcript| transcript.current()).context("no message")?;
        let (to, outgoing) = self.client.store().draft_reply(&me, id, None)?;
        Ok(Draft { to, outgoing })
    }

    pub fn send(&self, Draft { to, outgoing }: &Draft, body: &str) -> Result<String> {
        let what = if outgoing.in_reply_to.is_some() { "reply" } else { "message" };
        ensure!(!body.trim().is_empty(), "type a {what} first");
        self.client.me()?;
        let note = self.client.store().slip_note(to).map(|note| format!("; {note}")).unwrap_or_default();
        let mut mailing = self.client.mailing(outgoing, Body::new(body.as_bytes()), std::slice::from_ref(to), false)?;
        let id = mailing.send(to, Vec::new())?;
        Ok(format!("sent {id}.md to {to}{note}"))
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
        let done = format!("archived {}", counted(cleared.messages, "message"));
        cleared.errors.first().map_or(Ok(done.clone()), |error| bail!("{done}; {error}"))
    }
}
