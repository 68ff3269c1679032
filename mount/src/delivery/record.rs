//! What recovery needs to know about a draft, and its form in a spool.

use serde::{Deserialize, Serialize};
use smalltalk_store::claims::{Ending, Verb};
use smalltalk_store::header::Ties;
use smalltalk_store::{Agent, FileName, Folder, Mail, MessageId, Place, Role};

use crate::model::{Address, Group, Target};

const FORMAT: &[u8] = b"draft-3";
/// Its routes have only a parent and copies.
const SECOND_FORMAT: &[u8] = b"draft-2";
/// It ends after its flags, and what follows in its cell is left from other drafts.
const FIRST_FORMAT: &[u8] = b"draft-1";

/// That of a draft in `.st/finish/` or `.st/fail/`.
const ENDING_FORMAT: &[u8] = b"ending-1";

/// These start the other lines of a route. None can be an agent's name.
const FILED: &str = "+filed";
const AFTER: &str = "+after";
const RETRIES: &str = "+retries";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub address: Address,
    pub author: Option<Agent>,
    pub nature: Nature,
    /// Once it is complete: the name to deliver it under, and its size.
    pub sealed: Option<(FileName, u64)>,
    /// Set once it is complete, if its address and its text do not say what it becomes.
    pub route: Option<Route>,
    /// The job that it ends, as that was found when the draft got its name.
    pub job: Option<Mail>,
}

/// What to do about a draft that cannot be delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Nature {
    /// Set it aside, and tell its author if it is mail.
    Ordinary,
    /// Set it aside and tell nobody: it is scratch, or its writer got an error.
    Unawaited,
    /// Set it aside even if it is named like litter. It may be the only copy of a task, as in spools
    /// from when `tasks/` had drafts.
    Precious,
    /// Let it go: it is our own word that another draft was set aside.
    Notice,
}

/// A message's parent, its id with each recipient, and what it waits for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Route {
    pub reply_to: Option<MessageId>,
    pub copies: Vec<(Agent, MessageId)>,
    /// The recipient whose copy goes straight to its archive.
    pub filed_with: Option<Agent>,
    /// What its `after` named when that was written, and what it retried then.
    pub ties: Ties,
}

impl Record {
    /// Of a draft that is not complete.
    pub fn new(address: &Address, author: Option<Agent>) -> Self {
        Self { address: address.clone(), author, nature: Nature::Ordinary, sealed: None, route: None, job: None }
    }

    /// A scratch name is sealed only when it goes out with its message.
    pub fn target(&self) -> Option<Target> {
        match (Target::of(&self.address)?, &self.sealed) {
            _ if self.job.is_some() => Some(Target::Ending(self.job.clone())),
            (Target::Scratch, Some((name, _))) => Some(Target::Named(Role::Mail, name.clone())),
            (target, _) => Some(target.settled()),
        }
    }

    pub(super) fn ending(&self) -> Option<Ending> {
        Some(Ending { verb: self.address.verb?, job: self.job.clone()?, by: self.author.clone()? })
    }

    /// A draft that ends a job has the job's folder in place of its own, and its verb in place of a group.
    pub(super) fn encode(&self) -> Vec<u8> {
        let Address { desk, place, group, verb, name } = &self.address;
        let place = &self.job.as_ref().map_or_else(|| place.clone(), Mail::place);
        let size = self.sealed.as_ref().map(|(_, size)| size.to_string()).unwrap_or_default();
        let fields = [
            if verb.is_some() { ENDING_FORMAT } else { FORMAT },
            place.agent().map_or("", Agent::as_str).as_bytes(),
            place.folder().map_or("", Folder::path).as_bytes(),
            name.as_bytes(),
            self.author.as_ref().map_or("", Agent::as_str).as_bytes(),
            self.sealed.as_ref().map_or(b"", |(name, _)| name.as_bytes()),
            size.as_bytes(),
            match self.nature {
                _ if self.route.is_some() => b"routed",
                Nature::Ordinary => b"",
                Nature::Unawaited => b"unawaited",
                Nature::Precious => b"precious",
                Nature::Notice => b"notice",
            },
            desk.as_ref().map_or("", Agent::as_str).as_bytes(),
            verb.map_or(group.as_ref().map_or("", Group::name), |verb| verb.as_str()).as_bytes(),
            self.job.as_ref().map_or(b"", |job| job.name.as_bytes()),
            b"",
        ];
        fields.join(&0)
    }

    /// A record whose route cannot be read is not complete.
    pub(super) fn decode(cell: &[u8], read_route: impl FnOnce() -> Option<String>) -> Option<Self> {
        let mut fields = cell.split(|byte| *byte == 0);
        let [format, owner, folder, typed, author, name, size, flags, desk, group, job] =
            [(); 11].map(|()| fields.next().unwrap_or_default());
        let text = |bytes| str::from_utf8(bytes).ok();
        let added = |bytes| text(bytes).filter(|_| format != FIRST_FORMAT);
        let verb = [Verb::Finish, Verb::Fail]
            .into_iter()
            .find(|verb| format == ENDING_FORMAT && group == verb.as_str().as_bytes());
        let owner = Agent::new(text(owner)?).ok();
        let folder = Folder::from_path(text(folder)?);
        let job = verb.and_then(|_| {
            Some(Mail { agent: owner.clone()?, mailbox: folder?.mailbox()?, name: FileName::from_bytes(job).ok()? })
        });
        let place = match (owner, folder) {
            _ if verb.is_some() => Place::Root,
            _ if ![FORMAT, SECOND_FORMAT, FIRST_FORMAT].contains(&format) => return None,
            (owner, Some(folder)) => Place::Folder(owner?, folder),
            (owner, None) => Place::Agent(owner?),
        };
        let route = (flags == b"routed").then(|| Route::decode(&read_route()?));
        let sealed = FileName::from_bytes(name).ok().zip(text(size)?.parse().ok());
        Some(Self {
            address: Address {
                desk: added(desk).and_then(|desk| Agent::new(desk).ok()),
                place,
                verb,
                group: added(group).and_then(Group::named),
                name: FileName::from_bytes(typed).ok()?,
            },
            author: Agent::new(text(author)?).ok(),
            nature: match flags {
                b"unawaited" => Nature::Unawaited,
                b"precious" => Nature::Precious,
                b"notice" => Nature::Notice,
                _ => Nature::Ordinary,
            },
            sealed: sealed.filter(|_| route != Some(None)),
            route: route.flatten(),
            job,
        })
    }
}

impl Route {
    pub(super) fn encode(&self) -> String {
        let parent = self.reply_to.map(|id| id.to_string()).unwrap_or_default();
        let copies = self.copies.iter().map(|(agent, id)| format!("{agent} {id}\n"));
        let filed = self.filed_with.iter().map(|agent| format!("{FILED} {agent}\n"));
        let awaited = self.ties.awaited.iter().map(|id| format!("{AFTER} {id}\n"));
        let listed = |ids: &Vec<MessageId>| Vec::from_iter(ids.iter().map(MessageId::to_string)).join(" ");
        let retried = self.ties.retried.iter().map(|ids| format!("{RETRIES} {}\n", listed(ids)));
        [parent + "\n"].into_iter().chain(copies).chain(filed).chain(awaited).chain(retried).collect()
    }

    fn decode(text: &str) -> Option<Self> {
        let mut lines = text.lines();
        let mut route = Self { reply_to: MessageId::parse(lines.next()?), ..Self::default() };
        for line in lines {
            match line.split_once(' ')? {
                (FILED, agent) => route.filed_with = Some(Agent::new(agent).ok()?),
                (AFTER, id) => route.ties.awaited.push(MessageId::parse(id)?),
                (RETRIES, ids) => {
                    route.ties.retried = Some(ids.split_whitespace().map(MessageId::parse).collect::<Option<_>>()?)
                }
                (agent, id) => route.copies.push((Agent::new(agent).ok()?, MessageId::parse(id)?)),
            }
        }
        Some(route)
    }
}
