//! `.st/claims/` and `.st/locks/`: who holds what. `fs/holds.rs` changes it, and serves `.st/claim/`.

use smalltalk_store::holds::{Item, LockName, Run};
use smalltalk_store::mounts::REPOSITORY_FILE;
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, FileName, Mailbox, Place};

use super::{Content, Need, Sources, View, names_of};
use crate::identity::Caller;
use crate::model::{HOLDER, Held, Paths, ViewNode};
use crate::slow::Attempt;
use crate::tree::Slow;

fn line(text: Option<impl std::fmt::Display>) -> Option<Content> {
    Content::text(format!("{}\n", text?))
}

impl View for Held {
    fn content(&self, sources: &Sources, _: &Caller) -> Attempt<Option<Content>> {
        let holds = &sources.tree.queues.holds;
        let lock = |name: &FileName| holds.hold(&Item::Lock(LockName::of_file(name.clone())));
        Ok(match self {
            Self::Claim(None) | Self::Queues | Self::Locks | Self::Runs => Some(Content::Folder),
            Self::Claim(Some(queue)) => sources.folder_of(queue)?.and(Content::text("")),
            Self::Queue(queue) => sources.folder_of(queue)?,
            Self::Job(queue, name) => line(holds.claim_on(queue, name)?.map(|hold| match &hold.note {
                Some(note) => format!("{hold}\n{note}"),
                None => hold.to_string(),
            })),
            Self::Lock(name) => lock(name)?.map(|_| Content::Folder),
            Self::Holder(name) => line(lock(name)?.map(|hold| hold.holder)),
            Self::Repository(name) => {
                let lock = holds.lock_named(name.clone())?;
                line(lock.map(|lock| lock.repository.unwrap_or_default()))
            }
            Self::Session(_) | Self::Work(_) => Content::text(""),
            Self::Holdings => {
                let holds = holds.clone();
                Some(Content::Text(
                    sources
                        .findings
                        .text
                        .get(self.clone().into(), move || Ok(holds.holdings()?.to_json().as_bytes().into()))?,
                ))
            }
        })
    }

    fn child(&self, name: &FileName, _: &Sources) -> Attempt<Option<ViewNode>> {
        let child = match self {
            Self::Claim(_) => Agent::of_folder(name).map(|queue| Self::Claim(Some(queue))),
            Self::Queues => Agent::of_folder(name).map(Self::Queue),
            Self::Queue(queue) => Some(Self::Job(queue.clone(), name.clone())),
            Self::Locks => Some(Self::Lock(name.clone())),
            Self::Runs => name.to_str().and_then(Run::parse).map(|run| Self::Session(Some(run))),
            Self::Lock(lock) if name == REPOSITORY_FILE => Some(Self::Repository(lock.clone())),
            Self::Lock(lock) => (name == HOLDER).then(|| Self::Holder(lock.clone())),
            _ => None,
        };
        Ok(child.map(Into::into))
    }

    fn entries(&self, sources: &Sources) -> Slow<Vec<FileName>> {
        let (this, holds) = (self.clone(), sources.tree.queues.holds.clone());
        Box::new(move || {
            Ok(match this {
                Self::Queues => {
                    let mut queues: Vec<_> = holds.claims()?.into_iter().map(|job| job.queue).collect();
                    queues.dedup();
                    names_of(queues)
                }
                Self::Queue(queue) => holds.claims_in(&queue)?.into_iter().map(|job| job.filename).collect(),
                Self::Locks => {
                    // A record that has ended is not listed, whether or not it could be removed.
                    let _ = holds.tidy_locks();
                    holds.locks()?.iter().map(|lock| lock.name.file_name().clone()).collect()
                }
                Self::Lock(_) => vec![FileName::new(HOLDER)?],
                _ => Vec::new(),
            })
        })
    }

    fn is_made_at_open(&self) -> bool {
        *self == Self::Holdings
    }

    fn need(&self) -> Need {
        Need::Nothing
    }

    fn place(&self) -> Place {
        match self {
            Self::Claim(Some(queue)) | Self::Queue(queue) | Self::Job(queue, _) => {
                Place::mailbox(queue, Mailbox::Inbox)
            }
            _ => Place::Root,
        }
    }

    fn instead(&self, _: &Sources, paths: &Paths) -> Attempt<Option<Hint>> {
        Ok(match self {
            Self::Claim(Some(queue)) | Self::Queue(queue) => Some(Hint::new(
                "A claim that has ended cannot be renewed. To claim a job, or see the one that you hold",
                format!("cat {}", paths.view(Self::Claim(Some(queue.clone())))),
            )),
            Self::Job(..) => Some(Hint::new("To renew a claim", format!("touch {}", paths.view(self.clone())))),
            Self::Locks | Self::Lock(_) | Self::Holder(_) => Some(Hint::new(
                "A lock is an empty folder, with %2F for each / of a path. To take one",
                format!("mkdir {}/src%2Fmain.rs", paths.view(Self::Locks)),
            )),
            _ => None,
        })
    }
}
