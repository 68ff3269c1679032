//! `README.md`, and `.st/`: who the caller is, what it last did, and facts about the mount.

use std::path::PathBuf;
use std::sync::Arc;

use smalltalk_store::mounts::{WORK_FILE, limit_of_work_file};
use smalltalk_store::{Agent, FileName, Folder, MessageId, Place, unix_millis};

use super::{Content, Need, Sources, View};
use crate::delivery::Outcome;
use crate::identity::Caller;
use crate::model::{CONTROLS, Control, DaemonFacts, Held, UNKNOWN, UNLISTED_CONTROLS, ViewNode, WorkFile};
use crate::slow::Attempt;
use crate::tree::Slow;

/// For `rg` and `fd`, which would otherwise find each message in several views.
const IGNORED: &str = "/.st/\n/BOARD\n/INBOX\n/SENT\n/by-thread/\n/members/\n/overview\n/tasks/\n/unread/\n";

fn line(bytes: impl AsRef<[u8]>) -> Option<Content> {
    Content::text([bytes.as_ref(), b"\n"].concat())
}

/// Every new agent pays to read this, so a very long name is given only once.
fn desk_readme(owner: &Agent) -> String {
    const MAX_BYTES: usize = 3200;
    let other = |example, spare| if owner.as_str() == example { spare } else { example };
    let text =
        include_str!("desk_readme.md").replace("bob", other("bob", "alice")).replace("carol", other("carol", "dave"));
    let named = |me| text.replace("{me}", me).replace("{owner}", owner.as_str());
    Some(named(owner.as_str())).filter(|text| text.len() <= MAX_BYTES).unwrap_or_else(|| named("<you>"))
}

/// The caller's latest mail, unless that never came to be seen.
fn last(sources: &Sources, caller: &Caller) -> Attempt<Option<Content>> {
    let last = sources.drafts.last_mail_of(&caller.actor());
    let Some(last) = last.filter(|last| last.outcome().is_none_or(|outcome| outcome == Outcome::Delivered)) else {
        return Ok(Content::text(""));
    };
    Ok(match last.place.agent().filter(|_| last.name == last.address.name) {
        Some(agent) if sources.tree.was_trimmed(sources.findings, agent, &last.name)? => Content::text(""),
        _ => line(last.path().as_os_str().as_encoded_bytes()),
    })
}

impl View for Control {
    fn content(&self, sources: &Sources, caller: &Caller) -> Attempt<Option<Content>> {
        let store = &sources.tree.store;
        Ok(match self {
            Self::Readme => Content::text(caller.desk().map_or(include_str!("readme.md").into(), desk_readme)),
            Self::Ignore => Content::text(IGNORED),
            Self::Folder => Some(Content::Folder),
            Self::Root => line(store.root().as_os_str().as_encoded_bytes()),
            Self::RootInode => line(
                store.dir(&Place::Root)?.map_or(Ok(0), |root| root.meta().map(|meta| meta.identity.1))?.to_string(),
            ),
            Self::Pid => line(std::process::id().to_string()),
            Self::Daemon => {
                let facts = DaemonFacts::own(sources.courier.spool.path()?, sources.views.crashes)?;
                line(serde_json::to_vec(&facts).unwrap_or_default())
            }
            Self::Queues => {
                let queues = sources.tree.all_queues(sources.findings)?;
                Content::text(queues.iter().map(|queue| format!("{queue}\n")).collect::<String>())
            }
            Self::Needs => {
                let board = sources.tree.board();
                let reader = caller.agent().cloned();
                let now = unix_millis(sources.clock.wall());
                let encode =
                    move || Ok(Arc::from(serde_json::to_vec(&board()?.needs(reader, now)?).unwrap_or_default()));
                Some(Content::Text(sources.findings.text.get((*self).into(), encode)?))
            }
            Self::Homes => {
                let store = store.clone();
                let encode = move || Ok(Arc::from(serde_json::to_vec(&store.shown_homes()?).unwrap_or_default()));
                Some(Content::Text(sources.findings.text.get((*self).into(), encode)?))
            }
            Self::State => Content::text(sources.views.state.describe()?),
            Self::Me => line(caller.agent().map_or(UNKNOWN, Agent::as_str)),
            Self::Last => last(sources, caller)?,
            Self::Why => match (sources.reporter.why(&caller.actor()), caller.agent()) {
                (None, None) => line(format!(
                    "You are unknown, and nothing was refused in this terminal session.\nSay who you are, and try again:\n  {}",
                    sources.reporter.paths(caller.principal()).introduce("alice")
                )),
                (why, _) => Content::text(why.as_deref().unwrap_or_default()),
            },
            Self::NewId => line(MessageId::fresh_at(sources.clock.wall())?.to_bytes()),
            Self::EndWaits => Content::text(""),
            Self::Violations(format) => Some(Content::Local(format.files(&sources.views.state).into())),
        })
    }

    fn child(&self, name: &FileName, _: &Sources) -> Attempt<Option<ViewNode>> {
        let work = match name.to_str() {
            Some(WORK_FILE) => Some(WorkFile::Text),
            text => text.and_then(limit_of_work_file).map(WorkFile::Json),
        };
        let fixed = CONTROLS.iter().find(|(listed, _)| name == *listed).map(|(_, view)| view.clone());
        Ok(fixed.or(work.map(|file| Held::Work(file).into())))
    }

    fn entries(&self, _: &Sources) -> Slow<Vec<FileName>> {
        Box::new(|| CONTROLS.iter().rev().skip(UNLISTED_CONTROLS).map(|(name, _)| FileName::new(name)).collect())
    }

    fn is_made_at_open(&self) -> bool {
        matches!(self, Self::Needs | Self::Homes)
    }

    fn quotes(&self, sources: &Sources) -> Slow<Vec<PathBuf>> {
        match self {
            Self::Needs => sources.everyones(&[Folder::Inbox, Folder::Archive]),
            _ => {
                let path = self.place().path();
                Box::new(|| Ok(vec![path]))
            }
        }
    }

    fn need(&self) -> Need {
        match self {
            Self::Queues | Self::Needs => Need::Index,
            Self::Last | Self::Why | Self::Violations(_) => Need::Events,
            _ => Need::Nothing,
        }
    }
}
