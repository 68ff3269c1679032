//! Which job someone means by `<id>`: a file name, an id, its last six characters, a job's name, or a path.

use std::ffi::OsStr;
use std::path::Path;

use foldhash::HashMap;

use crate::plan::Job;
use crate::text::fold;
use crate::threads::Index;
use crate::{Agent, Error, FileName, Mail, Mailbox, MessageId, Place, Result, Store};

/// So many candidates are named in a refusal.
const MOST_NAMED: usize = 5;

/// One agent's search for a job.
pub struct Finder<'a> {
    store: &'a Store,
    me: &'a Agent,
    /// A mount's own. Anyone else asks a mount, or reads the tree.
    index: Option<&'a Index>,
    /// The jobs that the agent holds, each with its name.
    held: Vec<(Mail, Option<String>)>,
}

impl<'a> Finder<'a> {
    /// Looks at what `me` holds.
    pub fn new(store: &'a Store, me: &'a Agent, index: Option<&'a Index>) -> Result<Self> {
        let mut held = Vec::new();
        for claim in store.holds()?.claims()?.into_iter().filter(|claim| claim.hold.is_by(me)) {
            let mail = Mail { agent: claim.queue, mailbox: Mailbox::Inbox, name: claim.filename };
            let name = store.open(&mail)?.and_then(|message| message.header()?.job().map(String::from));
            held.push((mail, name));
        }
        Ok(Self { store, me, index, held })
    }

    /// Where the job is. It may have ended.
    pub fn find(&self, typed: &OsStr) -> Result<Mail> {
        let path = Path::new(typed.to_str().map_or(typed, |text| text.trim().as_ref()));
        let file = FileName::new(path.file_name().unwrap_or_default())?;
        let text = file.to_string_lossy();
        let stem = file.markdown_stem().map_or(text.clone(), String::from_utf8_lossy);
        let mut found = match MessageId::parse(&*stem) {
            Some(id) => self.copies(&id.file_name(), owner_in(path))?,
            None if path.iter().count() > 1 => self.copies(&file, owner_in(path))?,
            None => self.by_word(&file, &text, &stem)?,
        };
        match found.len() {
            0 => Err(self.unknown(&text)),
            1 => Ok(found.remove(0)),
            _ => Err(Error::Ambiguous(text.into(), found.into_iter().rev().take(MOST_NAMED).collect())),
        }
    }

    fn by_word(&self, file: &FileName, text: &str, stem: &str) -> Result<Vec<Mail>> {
        let words = [fold(text), fold(stem)];
        let is_meant = |(mail, name): &&(Mail, Option<String>)| {
            name.as_ref().is_some_and(|name| words.contains(&fold(name)))
                || mail.name.message_id().map_or(mail.name == *file, |id| id.rand6() == stem)
        };
        let mut found: Vec<_> = self.held.iter().filter(is_meant).map(|(mail, _)| mail.clone()).collect();
        if found.is_empty() && file.is_message() {
            found = self.copies(file, None)?;
        }
        if found.is_empty() {
            found = self.by_name(stem)?;
        }
        if found.is_empty() && text != stem {
            found = self.by_name(text)?;
        }
        if found.is_empty() && MessageId::parse(format!("0000000000000-{stem}")).is_some() {
            found = self.by_ending(stem)?;
        }
        Ok(found)
    }

    /// An open job that the agent could take comes first, then its own newest, and then anyone's. Of one sender's
    /// jobs that have ended, only the newest counts, since the others were retried or belong to older plans.
    fn by_name(&self, name: &str) -> Result<Vec<Mail>> {
        let jobs = match self.index {
            Some(index) => index.named(name).into_iter().filter_map(|id| index.job(id)).collect(),
            None => self.store.jobs_named(name)?,
        };
        let inboxes = self.inboxes();
        let own_newest = jobs.iter().rfind(|job| job.sender.as_ref() == Some(self.me)).map(|job| job.id);
        let newest: HashMap<_, _> = jobs.iter().map(|job| (&job.sender, job.id)).collect();
        let rank = |job: &Job| match job.state.is_open() {
            true if inboxes.contains(&job.mail.agent) => 0,
            _ if Some(job.id) == own_newest => 1,
            true => 2,
            false if newest.get(&job.sender) == Some(&job.id) => 3,
            false => 4,
        };
        let best = jobs.iter().map(rank).min();
        Ok(jobs.iter().filter(|job| Some(rank(job)) == best).map(|job| job.mail.clone()).collect())
    }

    fn by_ending(&self, rand6: &str) -> Result<Vec<Mail>> {
        let mut names: Vec<_> = match self.index {
            Some(index) => index.ids_ending_in(rand6).into_iter().map(MessageId::file_name).collect(),
            None => self.store.mail_ending_in(rand6, None)?.into_iter().map(|mail| mail.name).collect(),
        };
        names.sort_unstable();
        names.dedup();
        let copies: Result<Vec<_>> = names.iter().map(|name| self.copies(name, None)).collect();
        Ok(copies?.concat())
    }

    /// The copy of a message that is nearest to the agent, or else all of them.
    fn copies(&self, name: &FileName, owner: Option<Agent>) -> Result<Vec<Mail>> {
        let held_in = self.held.iter().filter(|(mail, _)| mail.name == *name).map(|(mail, _)| mail.agent.clone());
        for agent in owner.into_iter().chain(held_in).chain(self.inboxes()) {
            if let Some(mail) = self.copy_with(&agent, name)? {
                return Ok(vec![mail]);
            }
        }
        let others = match self.index {
            _ if name.message_id().is_none() => Vec::new(),
            Some(index) => index.copies(name).map(|mail| mail.agent).collect(),
            None => self.store.possible_recipients(name)?,
        };
        others.iter().filter_map(|agent| self.copy_with(agent, name).transpose()).collect()
    }

    fn copy_with(&self, agent: &Agent, name: &FileName) -> Result<Option<Mail>> {
        let is_twin = self.store.mailboxes(agent)?.compare_copies(name)? == Some(true);
        for mailbox in Mailbox::BOTH.into_iter().skip(is_twin.into()) {
            let dir = self.store.dir(&Place::mailbox(agent, mailbox))?;
            if name.is_message() && dir.map_or(Ok(None), |dir| dir.stat_file(name))?.is_some() {
                return Ok(Some(Mail { agent: agent.clone(), mailbox, name: name.clone() }));
            }
        }
        Ok(None)
    }

    fn inboxes(&self) -> Vec<Agent> {
        [self.me.clone()].into_iter().chain(self.store.served_by(self.me)).collect()
    }

    fn unknown(&self, typed: &str) -> Error {
        let describe = |(mail, name): &(Mail, Option<String>)| name.clone().unwrap_or_else(|| mail.name.to_string());
        let held: Vec<_> = self.held.iter().take(MOST_NAMED).map(describe).collect();
        let cure = match held.is_empty() {
            true => "the board lists the jobs, and your inbox your mail".into(),
            false => format!("you hold {}", held.join(", ")),
        };
        Error::Missing(format!("no job or message is called {typed}; {cure}"))
    }
}

/// The agent in `<agent>/inbox/<file>`, or in `.st/claims/<agent>/<file>`.
fn owner_in(path: &Path) -> Option<Agent> {
    let mut folders = path.iter().rev().skip(1).filter_map(OsStr::to_str);
    Agent::new(folders.find(|folder| !matches!(*folder, "inbox" | "archive"))?.trim_start_matches('@')).ok()
}
