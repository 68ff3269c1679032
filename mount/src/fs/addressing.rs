//! Finding where a new file is bound, so that a slip in its path fails before anything is written.

use rustix::io::Errno;
use smalltalk_store::jobs::Steered;
use smalltalk_store::plan::Job;
use smalltalk_store::threads::Index;
use smalltalk_store::violations::Hint;
use smalltalk_store::{Error, Mail, Mailbox, MessageId, Place, Role, Store, nearest};

use super::Request;
use crate::identity::Caller;
use crate::model::{Address, Letter, Reply, ReplyName, Target};
use crate::report;
use crate::rules::Breach;
use crate::slow::Attempt;

impl Request<'_> {
    /// The target of a name that the rules have allowed. This may take slow work.
    pub(super) fn target(&self, caller: &Caller, call: &str, address: &Address) -> Attempt<Target> {
        if let Some(verb) = address.verb {
            return self.ending_target(caller, call, address, verb);
        }
        let target = Target::of(address).ok_or(Errno::PERM)?;
        let is_checked = address.is_in_inbox() && (address.desk.is_some() || address.group.is_some());
        let checked = if is_checked { self.check_mail(address, target)? } else { Ok(target) };
        let refuse = |breach| self.refuse(caller, call, &address.node(), &breach);
        match self.leave_out_retired(address, self.steer(caller, checked.or_else(refuse)?)?) {
            Err(Error::Retired(agent)) => refuse(Breach::Retired(agent)),
            target => Ok(target?),
        }
    }

    /// A scratch file is let be, since it may yet become a reply that goes elsewhere.
    fn leave_out_retired(&self, address: &Address, mut target: Target) -> smalltalk_store::Result<Target> {
        let store = &self.tree.store;
        match &mut target {
            Target::Doubtful(_) => return Ok(self.leave_out_retired(address, target.settled())?.in_doubt()),
            Target::Letter(letter) => {
                let to_all = ReplyName::of(address).is_some_and(|reply| reply.to_all);
                letter.retired = store.leave_out_retired(&mut letter.to, to_all)?;
            }
            Target::Named(Role::Mail, _) => _ = store.leave_out_retired(&mut address.owners(), false)?,
            _ => {}
        }
        Ok(target)
    }

    /// Keeps a reply out of the queue in which its parent lies.
    fn steer(&self, caller: &Caller, target: Target) -> Attempt<Target> {
        let letter = match target {
            Target::Letter(letter) => letter,
            Target::Doubtful(target) => return Ok(self.steer(caller, *target)?.in_doubt()),
            _ => return Ok(target),
        };
        let Some(job) = self.job_beside(&letter)? else { return Ok(Target::Letter(letter)) };
        let store = self.tree.store.clone();
        let author = caller.agent().cloned();
        let to = letter.to.clone();
        let steer = move || Ok(store.open(&job)?.and_then(|job| store.steer_reply(&job, author.as_ref(), &to)));
        Ok(Target::Letter(match self.notes().steered.get((), steer)? {
            Some(Steered { to, filed_with }) => Letter { to, filed_with, is_steered: true, ..letter },
            None => letter,
        }))
    }

    /// The letter's parent, if that lies in a queue to which the letter is addressed.
    fn job_beside(&self, letter: &Letter) -> Attempt<Option<Mail>> {
        let Some(name) = letter.reply_to.map(MessageId::file_name) else { return Ok(None) };
        for agent in &letter.to {
            if self.tree.store.has_arrived(agent, &name).unwrap_or(false)
                && self.tree.is_queue(self.findings(), agent)?
            {
                return Ok(Some(Mail { agent: agent.clone(), mailbox: Mailbox::Inbox, name }));
            }
        }
        Ok(None)
    }

    /// What to tell someone who typed this for an agent, or for a group.
    pub(super) fn no_such_agent(&self, caller: &Caller, typed: &str) -> Attempt<Hint> {
        let store = self.tree.store.clone();
        let typed = typed.to_owned();
        let (name, near) = self.notes().nearest.get((), move || {
            let agents = store.agent_folders()?;
            let is_unknown = |name: &&str| !agents.iter().any(|agent| agent.as_str() == *name);
            let name = typed.split(',').map(str::trim).find(is_unknown).unwrap_or(&typed);
            let mut near = nearest(name, &agents);
            near.retain(|agent| !store.is_retired(agent));
            Ok((name.to_owned(), near))
        })?;
        Ok(report::no_such_agent(&name, &near, self.reporter.paths(caller.principal())))
    }

    fn check_mail(&self, address: &Address, target: Target) -> Attempt<Result<Target, Breach>> {
        // The kernel may still know the folders of an agent that was removed.
        if let Some(missing) = self.tree.store.first_unknown(&address.owners())? {
            return Ok(Err(Breach::NoSuchAgent(missing.to_string())));
        }
        match (target, ReplyName::of(address), address.place.agent()) {
            (Target::Doubtful(target), ..) => Ok(self.check_mail(address, *target)?.map(Target::in_doubt)),
            (Target::Letter(letter), Some(reply), _) => {
                let store = self.tree.store.clone();
                let indexer = self.tree.indexer.clone();
                let address = address.clone();
                self.notes().reply_target.get((), move || {
                    let parent = find_parent(&indexer.index(), &address, &reply.parent);
                    parent.map_or_else(
                        |breach| Ok(Err(breach)),
                        |parent| address_reply(&store, &address, letter, &parent, &reply),
                    )
                })
            }
            (Target::Named(Role::Mail, name), _, Some(owner)) => {
                let is_archived = self.tree.stat(&Place::mailbox(owner, Mailbox::Archive), &name)?.is_some();
                if is_archived || self.tree.was_trimmed(self.findings(), owner, &name)? {
                    return Ok(Err(Breach::DealtWith { is_archived }));
                }
                // Copied without its message, it would arrive unannounced.
                let message = match name.family().filter(|_| name.is_attachment()) {
                    Some(id) => self.tree.indexer.index_for(self.findings())?.locate(&id.file_name()),
                    None => None,
                };
                let elsewhere = message.filter(|message| message.agent != *owner);
                Ok(elsewhere
                    .map_or(Ok(Target::Named(Role::Mail, name)), |message| Err(Breach::AttachedElsewhere(message))))
            }
            (target, ..) => Ok(Ok(target)),
        }
    }
}

/// The jobs that this name may stand for. The open ones come first, and then those to or from the inbox's owner.
fn jobs_named(index: &Index, address: &Address, name: &str) -> Vec<MessageId> {
    let mut jobs: Vec<_> = index.named(name).into_iter().filter_map(|id| index.job(id)).collect();
    if jobs.iter().any(|job| job.state.is_open()) {
        jobs.retain(|job| job.state.is_open());
    }
    let is_here = |job: &Job| [Some(&job.mail.agent), job.sender.as_ref()].contains(&address.place.agent());
    if jobs.iter().any(is_here) {
        jobs.retain(is_here);
    }
    jobs.iter().map(|job| job.id).collect()
}

fn find_parent(index: &Index, address: &Address, typed: &str) -> Result<Mail, Breach> {
    let named = || Some(jobs_named(index, address, typed)).filter(|jobs| !jobs.is_empty());
    let ids = MessageId::parse(typed).map(|id| vec![id]).or_else(named).unwrap_or_else(|| index.ids_ending_in(typed));
    match ids[..] {
        [id] => index.locate(&id.file_name()).ok_or_else(|| Breach::NoSuchParent(typed.into(), Vec::new())),
        _ => Err(Breach::NoSuchParent(typed.into(), ids)),
    }
}

/// A reply goes where it was written, unless it is to all or was written in the desk's own inbox.
fn address_reply(
    store: &Store,
    address: &Address,
    mut letter: Letter,
    parent: &Mail,
    reply: &ReplyName,
) -> Reply<Result<Target, Breach>> {
    let (Some(message), Some(id)) = (store.open(parent)?, parent.name.message_id()) else {
        return Ok(Err(Breach::NoSuchParent(reply.parent.clone(), Vec::new())));
    };
    letter.reply_to = Some(id);
    if let Some(author) = address.desk.as_ref().filter(|author| reply.to_all || letter.to == [(*author).clone()]) {
        let Ok(to) = message.reply_recipients(author, reply.to_all) else { return Ok(Err(Breach::NobodyToAnswer(id))) };
        // A lone sender is real though it has no folder here yet, and gets one.
        if let Some(missing) = store.first_unknown(&to)?.filter(|_| to.len() > 1) {
            return Ok(Err(Breach::NoSuchAgent(missing.to_string())));
        }
        letter.to = to;
    }
    Ok(Ok(Target::Letter(letter)))
}
