//! What is next for an agent, from what is at hand.

use smalltalk_store::mail::Waiting;
use smalltalk_store::work::{Choice, Related, Work};
use smalltalk_store::{Agent, Error, FileName, Mail, Mailbox, Place};

use super::{Slow, Tree, When};
use crate::slow::{Attempt, Findings};

impl Tree {
    /// The message that `agent` is to be given, if it serves `queues`. A command keeps track of what was put off for
    /// it, so only a read here `has_pauses`.
    pub fn next_work(
        &self,
        findings: &Findings,
        agent: &Agent,
        queues: &[Agent],
        has_pauses: bool,
    ) -> Attempt<Option<Mail>> {
        let asker = has_pauses.then_some(agent);
        let watch = &self.queues.watch;
        // A record outlasts a job that was archived from below.
        let is_open = |inbox: &Agent, name| {
            !self.queues.is_unfit(inbox, name)
                && matches!(self.stat(&Place::mailbox(inbox, Mailbox::Inbox), name), Ok(Some(_)))
        };
        let held =
            watch.held().filter(|(inbox, name)| watch.holder(inbox, name) == Some(agent) && is_open(inbox, name));
        let mut choice = Choice::new(agent, held.map(|(inbox, name)| (inbox.clone(), name.clone())));
        for inbox in [agent].into_iter().chain(queues) {
            if !choice.needs(inbox) {
                break;
            }
            if has_pauses && watch.is_asking(inbox, agent) {
                continue;
            }
            let place = Place::mailbox(inbox, Mailbox::Inbox);
            let is_free =
                |name: &FileName| self.queues.is_free(inbox, name, asker) && !self.watcher.is_unfinished(&place, name);
            self.ask_order(findings, inbox, |waiting| choice.consider(inbox, waiting, is_free))?;
        }
        Ok(choice.first())
    }

    /// Asks what waits in `inbox`, or else has the request made again once that is at hand.
    fn ask_order<T>(&self, findings: &Findings, inbox: &Agent, question: impl FnOnce(&Waiting) -> T) -> Attempt<T> {
        if let Some(answer) = self.inboxes.peek_in_order_as_of(inbox, When::LastIndexed, question) {
            return Ok(answer);
        }
        // A crowd of workers must not start a thread each. The end of the slow work under way stirs them all.
        if !self.inboxes.is_being_ordered(inbox) {
            let inboxes = self.inboxes.clone();
            let own = inbox.clone();
            findings.ordered.get(inbox.clone(), move || Ok(inboxes.in_order(&own, |_, _| ())?))?;
        }
        Err(findings.wait_again())
    }

    /// How slow work reads `mail` with all that is shown with it.
    pub fn work_reader(&self, findings: &Findings, agent: &Agent, mail: &Mail) -> Attempt<Slow<Work>> {
        // The index may not have them yet, if the message has only just come.
        let attachments = self.ask_order(findings, &mail.agent, |waiting| {
            mail.name.message_id().into_iter().flat_map(|id| waiting.attachments(id)).cloned().collect()
        })?;
        let store = self.store.clone();
        let indexer = self.indexer.clone();
        let agent = agent.clone();
        let mail = mail.clone();
        Ok(Box::new(move || {
            let message = store.mailboxes(&mail.agent)?.open(Mailbox::Inbox, &mail.name)?;
            let message = message.ok_or_else(|| Error::NotFound(mail.name.clone()))?;
            let related = Related::in_index(&indexer.index(), &message, attachments)?;
            Work::read(&store, &agent, &message, &related)
        }))
    }
}
