//! What is wrong with one entry. `st check` and the live audit both come here.

use std::path::Path;

use super::Audit;
use crate::compose::UNDELIVERED;
use crate::header::{BLOCKED, LOST, RETIRED};
use crate::text::{shell_path, slug};
use crate::violations::{Hint, Rule, Violation};
use crate::{
    Agent, Dir, Document, FileName, Folder, Header, Kind, MailKind, Mailbox, Mailboxes, Place, Result, Role, Standing,
    Status, Store,
};

/// How closely to look.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// Enough for what a change of names can break.
    Names,
    /// Also read each waiting message, for notices.
    Headers,
    /// Also read the start of every text that is written once. Not for a live audit, which would take
    /// a file that is yet to be filled for a damaged one.
    Contents,
}

/// An open place, ready for its entries to be inspected.
pub(super) struct Inspector<'a> {
    pub store: &'a Store,
    pub place: &'a Place,
    pub dir: Dir,
    pub mailboxes: Option<Mailboxes>,
}

/// Audits a place and all that is under it.
pub(super) fn place(store: &Store, place: &Place, depth: Depth, audit: &mut Audit) {
    let opened = Inspector::open(store, place)
        .and_then(|found| found.map(|found| Ok((found.dir.entries()?, found))).transpose());
    let (mut entries, inspector) = match opened {
        Ok(Some(opened)) => opened,
        Ok(None) => return,
        Err(error) => return audit.errors.push(error),
    };
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    for (name, kind) in entries {
        match inspector.entry(&name, kind, depth) {
            Ok(finding) => audit.findings.extend(finding),
            Err(error) => audit.errors.push(error),
        }
        if let Some(child) = place.child(&name).filter(|_| kind == Kind::Folder) {
            self::place(store, &child, depth, audit);
        }
    }
}

impl<'a> Inspector<'a> {
    pub fn open(store: &'a Store, place: &'a Place) -> Result<Option<Self>> {
        let owner = place.agent().filter(|_| place.folder().and_then(Folder::mailbox).is_some());
        let mailboxes = owner.map(|agent| store.mailboxes(agent)).transpose()?;
        Ok(store.dir(place)?.map(|dir| Self { store, place, dir, mailboxes }))
    }

    pub fn entry(&self, name: &FileName, kind: Kind, depth: Depth) -> Result<Option<Violation>> {
        let fault = self.fault(name, kind, depth)?;
        Ok(fault.map(|(rule, hint)| Violation::found(rule, "check", &self.place.path().join(name), &hint)))
    }

    fn fault(&self, name: &FileName, kind: Kind, depth: Depth) -> Result<Option<(Rule, Hint)>> {
        let path = || shell_path(self.store.root().join(self.place.path()).join(name));
        let move_out = |why: &str| Hint::new(format!("{why}. Move it out of the tree"), format!("mv -n {} ~/", path()));
        let role = self.place.role(name);
        // Dotfiles are other tools' own business: `.git`, `.stfolder`, temporary files.
        if role == Role::Stray && (name.is_hidden() || name.is_temporary() || name == "lost+found") {
            return Ok(None);
        }
        Ok(match (kind, role) {
            (Kind::Special, _) => Some((Rule::Layout, move_out("A symlink, FIFO, socket or device is never opened"))),
            (Kind::Folder, _) if self.place.child(name).is_some() => None,
            (Kind::Folder, _) if *self.place == Place::Root && self.holds_an_inbox(name) => {
                let advice = "An agent's name has only a-z, 0-9, '.' and '-', starts and ends with a letter or digit, \
                    and is no reserved word. Rename it";
                let old = path();
                let new = shell_path(self.store.root().join(valid_name_like(name)));
                // BSD's `mv` has no `-T`, and on a disk that ignores case the new name may be this very folder's.
                let command = format!("[ -e {new} ] && [ ! {new} -ef {old} ] || mv {old} {new}");
                Some((Rule::AgentName, Hint::new(advice, command)))
            }
            (Kind::Folder, _) if *self.place == Place::Root => {
                Some((Rule::AgentName, move_out("This is no agent's name, and the folder has no inbox")))
            }
            (Kind::File, Role::Stray) if name.is_sync_conflict() => Some((
                Rule::Layout,
                move_out("A sync tool kept this copy of a file that differed between machines, and it is not mail"),
            )),
            (Kind::Folder, _) | (_, Role::Stray) => Some((Rule::Layout, move_out("No reader looks for this here"))),
            _ if depth == Depth::Contents && self.is_blank(name, role)? => {
                let advice = "It is empty or starts with NULs, as a power cut can leave it. Move it out of the tree, \
                    so that a sync can bring a whole copy";
                Some((Rule::Damaged, Hint::new(advice, format!("mv {} \"$(mktemp -d ~/damaged.XXXXXX)\"", path()))))
            }
            (_, Role::Mail) => self.mail_fault(name, depth)?,
            (_, Role::Status) => {
                let file = self.place.agent().map(|agent| self.store.status_file(agent)).transpose()?.flatten();
                let advice = format!("A status is one of {}", Status::SETTABLE.map(Status::as_str).join(", "));
                file.filter(|file| matches!(file.status, None | Some(Status::Unknown)))
                    .map(|_| (Rule::StatusValue, Hint::new(advice, format!("echo offline > {}", path()))))
            }
            (_, Role::Resource) => Document::open(&self.dir, name)?
                .filter(|resource| resource.header().and_then(|header| header.get(crate::resources::URL)).is_none())
                .map(|_| (Rule::ResourceUrl, move_out("A resource needs a url in its header"))),
            (_, Role::TrimRecord) => {
                (self.mailboxes.iter()).any(|mailboxes| mailboxes.trimmed().damaged().contains(name)).then(|| {
                    (Rule::Layout, move_out("This trim record is damaged or from a later version, and deletes nothing"))
                })
            }
            _ => None,
        })
    }

    /// Only such a folder is worth an agent's name: any other is a stray.
    fn holds_an_inbox(&self, name: &FileName) -> bool {
        matches!(self.dir.child(name), Ok(Some(dir)) if matches!(dir.child(&Folder::Inbox.name()), Ok(Some(_))))
    }

    /// An attachment may hold anything, and a trim record has a checksum.
    fn is_blank(&self, name: &FileName, role: Role) -> Result<bool> {
        const SECTOR: u64 = 512;
        let is_text = role.is_immutable() && role != Role::TrimRecord && !(role == Role::Mail && name.is_attachment());
        Ok(is_text && self.dir.read(name, SECTOR)?.is_some_and(|(start, _)| start.iter().all(|byte| *byte == 0)))
    }

    fn mail_fault(&self, name: &FileName, depth: Depth) -> Result<Option<(Rule, Hint)>> {
        let Some(mailboxes) = self.mailboxes.as_ref().filter(|_| self.place.folder() == Some(Folder::Inbox)) else {
            return Ok(None);
        };
        let read = || format!("cat {}", shell_path(self.store.root().join(self.place.path()).join(name)));
        Ok(match (mailboxes.standing(Mailbox::Inbox, name)?, name.mail_kind()) {
            (Standing::Divergent, _) => Some((Rule::DivergentTwin, redeliver_hint(self.store.root()))),
            (Standing::Present, Some(MailKind::Outside)) => Some((
                Rule::OutsideMessage,
                Hint::new("It is not named by an id, so it is listed as from outside. Read it", read()),
            )),
            (Standing::Present, Some(MailKind::Message(_))) if depth != Depth::Names => {
                let message = mailboxes.open(Mailbox::Inbox, name)?;
                let fault = message.and_then(|message| header_fault(message.header().unwrap_or(&Header::default())));
                fault.map(|(rule, advice)| (rule, Hint::new(format!("{advice}. Read it"), read())))
            }
            _ => None,
        })
    }
}

/// What is wrong with the header of a message that waits.
fn header_fault(header: &Header) -> Option<(Rule, String)> {
    if let Err(error) = header.lease() {
        return Some((
            Rule::JobHeader,
            format!("Its claims get no lease of their own, unless it is sent anew: {error}"),
        ));
    }
    let is_notice = [UNDELIVERED, LOST, BLOCKED, RETIRED].iter().any(|tag| header.tags() == [*tag]);
    let lacks_sender = header.from().is_none() && !is_notice;
    lacks_sender.then(|| (Rule::NoSender, "It has no from, so nobody can reply to it".into()))
}

/// The hint for a divergent twin in the tree at `root`.
pub fn redeliver_hint(root: &Path) -> Hint {
    Hint::new(
        "The inbox and the archive hold different bytes under this name. Redeliver the inbox copy under a new one",
        format!("ST_ROOT={} st check --repair", shell_path(root)),
    )
}

/// A valid agent's name that is close to `name`.
fn valid_name_like(name: &FileName) -> String {
    let slug = slug(&name.to_string_lossy(), 64);
    let is_free = Agent::is_valid(&slug) && !name.as_bytes().starts_with(b"@");
    if is_free { slug } else { format!("{slug}-agent").trim_start_matches('-').into() }
}

/// The notice for a new agent whose name may be a slip for another's.
pub fn new_agent(store: &Store, agent: &Agent) -> Option<Violation> {
    new_agent_among(store, agent, &store.agent_folders().ok()?)
}

pub(super) fn new_agent_among(store: &Store, agent: &Agent, others: &[Agent]) -> Option<Violation> {
    let other = agent.lookalike(others)?;
    let hint = Hint::new(
        format!("{agent} is new, and one letter from {other}. If that was a slip, look for mail gone astray"),
        format!("ls -R {}", shell_path(store.root().join(agent.as_str()))),
    );
    Some(Violation::found(Rule::NewAgent, "mkdir", Path::new(agent.as_str()), &hint))
}
