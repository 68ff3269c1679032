//! Finding messages across every agent's mailboxes.

use std::ops::ControlFlow;

use super::{Mail, Mailboxes, Message};
use crate::{Agent, Error, FileName, Mailbox, Result, Store};

/// What to look for. A message must meet every condition that is given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    /// Texts that must each occur in the subject, a tag or the body, in any letter case.
    pub words: Vec<String>,
    /// The sender.
    pub from: Option<String>,
    /// The recipient.
    pub to: Option<Agent>,
    /// Tags that it must have.
    pub tags: Vec<String>,
    /// The earliest send time, in Unix milliseconds.
    pub since: Option<u64>,
}

/// What a search found.
#[derive(Debug, Default)]
pub struct Found {
    /// The matches, by name and then recipient.
    pub mail: Vec<Mail>,
    /// What could not be searched.
    pub errors: Vec<Error>,
}

impl Store {
    /// Searches every inbox and archive. Bodies of any size are streamed.
    pub fn search(&self, query: &Query) -> Result<Found> {
        let query = Query { words: query.words.iter().map(|word| fold(word)).collect(), ..query.clone() };
        let mut found = Found::default();
        for agent in query.to.clone().map_or_else(|| self.agent_folders(), |agent| Ok(vec![agent]))? {
            if let Err(error) = self.mailboxes(&agent).and_then(|mailboxes| query.search(&mailboxes, &mut found)) {
                found.errors.push(error);
            }
        }
        found.mail.sort_unstable_by(|a, b| (&a.name, &a.agent, a.mailbox).cmp(&(&b.name, &b.agent, b.mailbox)));
        found.mail.dedup_by(|a, b| a.name == b.name && a.agent == b.agent);
        Ok(found)
    }
}

impl Query {
    fn search(&self, mailboxes: &Mailboxes, found: &mut Found) -> Result<()> {
        Mailbox::BOTH.into_iter().try_for_each(|mailbox| {
            mailboxes.walk(mailbox, |name, standing| {
                if standing.counts() && name.is_message() {
                    match self.try_one(mailboxes, mailbox, &name) {
                        Ok(mail) => found.mail.extend(mail),
                        Err(error) => found.errors.push(error),
                    }
                }
            })
        })
    }

    fn try_one(&self, mailboxes: &Mailboxes, mailbox: Mailbox, name: &FileName) -> Result<Option<Mail>> {
        if self.since.is_some_and(|since| mailboxes.millis(mailbox, name) < since) {
            return Ok(None);
        }
        let Some(message) = mailboxes.open(mailbox, name)? else { return Ok(None) };
        let tags = message.header().map(|header| header.tags()).unwrap_or_default();
        let is_match = self.from.as_deref().is_none_or(|from| message.from() == Some(from))
            && self.tags.iter().all(|tag| tags.contains(tag))
            && self.has_words(&message, tags)?;
        Ok(is_match.then_some(message.mail))
    }

    fn has_words(&self, message: &Message, tags: &[String]) -> Result<bool> {
        let mut missing: Vec<_> = self.words.iter().map(String::as_str).collect();
        for text in message.subject().into_iter().chain(tags.iter().map(String::as_str)) {
            let text = fold(text);
            missing.retain(|word| !text.contains(word));
        }
        let Some(longest) = missing.iter().map(|word| word.len()).max() else { return Ok(true) };
        let mut window = String::new();
        let scanned = message.document.for_each_text(|text| {
            // The end of the last piece stays, for a word that spans two.
            window.drain(..window.floor_char_boundary(window.len().saturating_sub(longest)));
            window.push_str(&fold(text));
            missing.retain(|word| !window.contains(word));
            if missing.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(scanned.is_break())
    }
}

/// Lowercase that does not depend on where in a word a letter stands.
fn fold(text: &str) -> String {
    let lower = text.to_lowercase();
    if lower.contains('ς') { lower.replace('ς', "σ") } else { lower }
}
