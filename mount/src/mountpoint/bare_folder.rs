//! What was written in one of our mount folders while nothing was mounted there.
//!
//! A file goes only once its copy is on the disk, so a crash may send a message twice but loses none.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustix::io::Errno;
use smalltalk_store::compose::{Form, Heading, Parcel, Text};
use smalltalk_store::local::create_private;
use smalltalk_store::publish::{Naming, Shipment};
use smalltalk_store::text::shell_path;
use smalltalk_store::violations::{Hint, Log, Rule, Violation};
use smalltalk_store::{Agent, Dir, FileName, Folder, Kind, Limit, LocalState, MessageId, Place, Result, Role, Store};

use super::holders;
use crate::Error;

/// Empties `folder` into the tree, or else into the drafts that are set aside.
pub(super) fn clear(store: &Store, folder: &Dir, report: &mut dyn FnMut(&str)) -> crate::Result<()> {
    let top = folder.path();
    let former_root = store.root_of_mount_folder(top).ok_or_else(|| Error::NotEmpty(top.into()))?;
    let mut clearing = Clearing {
        store,
        top,
        is_same_tree: former_root == store.root(),
        open_files: holders::under(top).into_iter().map(|(_, path)| path).collect(),
        log: Log::new(&store.local_state()?),
        report,
    };
    let cleared = clearing.empty(folder, Some(&Place::Root));
    clearing.log.close();
    Ok(cleared?)
}

struct Clearing<'a> {
    store: &'a Store,
    top: &'a Path,
    is_same_tree: bool,
    open_files: HashSet<PathBuf>,
    log: Log,
    report: &'a mut dyn FnMut(&str),
}

impl Clearing<'_> {
    fn empty(&mut self, dir: &Dir, place: Option<&Place>) -> Result<()> {
        if let Some(Place::Folder(agent, Folder::Inbox)) = place.filter(|_| self.is_same_tree) {
            // If this fails, so does each delivery, and that is reported.
            let _ = self.store.create_agent(agent);
        }
        let mut entries = dir.entries()?;
        // Attachments go before their messages, and fresh ids follow the order of writing.
        entries.sort_by_cached_key(|(name, _)| {
            (!name.is_attachment(), dir.stat(name).ok().flatten().map(|meta| meta.modified))
        });
        for (name, kind) in entries {
            let path = dir.path().join(name.as_os_str());
            if kind == Kind::Folder {
                let Some(inner) = dir.child(&name)? else { continue };
                if inner.meta()?.identity.0 != dir.meta()?.identity.0 {
                    return Err(smalltalk_store::Error::io("clear the other filesystem at", path, Errno::BUSY));
                }
                self.empty(&inner, place.and_then(|place| place.child(&name)).as_ref())?;
                std::fs::remove_dir(&path).map_err(|cause| smalltalk_store::Error::io("remove", &path, cause))?;
                continue;
            }
            let delivery = match place {
                _ if !self.is_same_tree => Err("it was meant for another root".into()),
                _ if self.open_files.contains(&path) => Err("some process still has it open".into()),
                Some(place) => self.deliver(dir, &name, place).unwrap_or_else(|error| Err(error.to_string())),
                None if path.strip_prefix(self.top).is_ok_and(is_at_desk) => {
                    Err("no desk was there to check it".into())
                }
                None => Err(NO_READER.into()),
            };
            let outcome = match delivery {
                Ok(delivered) => dir.remove(&name).map(|_| format!("delivered as {}", shell_path(delivered)))?,
                Err(cause) => format!("set aside as {}, because {cause}", self.set_aside(dir, &name, place, &cause)?),
            };
            (self.report)(&format!("{} was written with nothing mounted; {outcome}", shell_path(path)));
        }
        Ok(())
    }

    /// Gives its path in the tree, or why it does not go there.
    fn deliver(&self, dir: &Dir, name: &FileName, place: &Place) -> Result<Result<PathBuf, String>> {
        let (Some((file, meta)), Some(form)) = (dir.open_file(name)?, form(dir, name, place)) else {
            return Ok(Err(NO_READER.into()));
        };
        if let Some(agent) = place.agent().filter(|agent| self.store.is_retired(agent)) {
            return Ok(Err(format!("{agent} has retired")));
        }
        if meta.size == 0 && !name.is_attachment() {
            return Ok(Err("it is empty".into()));
        }
        if name.is_attachment() { Limit::Attachment } else { Limit::Message }.check(meta.size)?;
        let (name, naming) = match form {
            Form::Exact => (name.clone(), Naming::Chosen),
            _ => (MessageId::PLACEHOLDER.file_name(), Naming::Fresh),
        };
        let parcels = &[Parcel { place: place.clone(), name, form }];
        match self.store.publish_one(Shipment { parcels, text: Text::File(&file, meta.size), attachments: &[], naming })
        {
            Ok((place, name)) => Ok(Ok(place.path().join(name.as_os_str()))),
            Err(error) if error.errno() == Errno::EXIST => Ok(Err("the tree has other bytes under that name".into())),
            Err(error) => Err(error),
        }
    }

    /// Gives its new path.
    fn set_aside(&mut self, dir: &Dir, name: &FileName, place: Option<&Place>, cause: &str) -> Result<String> {
        let path = dir.path().join(name.as_os_str());
        let folder = self.store.local_state()?.undelivered();
        create_private(&folder)?;
        let folder = Dir::create(&folder)?;
        let new_name = LocalState::set_aside_name(None, place.and_then(Place::agent), name)?;
        match dir.rename_new(name, &folder, &new_name) {
            Err(error) if error.errno() == Errno::XDEV && !self.open_files.contains(&path) => {
                let (file, meta) = dir.open_file(name)?.ok_or(error)?;
                self.store.copy_out(&file, meta.size, &folder, &new_name)?;
                dir.remove(name)?;
            }
            renamed => renamed?,
        }
        let kept = shell_path(folder.path().join(new_name.as_os_str()));
        let why =
            format!("Written with nothing mounted, and not delivered, because {cause}. It is set aside; to read it");
        let typed = path.strip_prefix(self.top).unwrap_or(&path);
        let event = Violation::found(Rule::Undelivered, "deliver", typed, &Hint::new(why, format!("cat {kept}")));
        self.log.record(event, Instant::now());
        Ok(kept)
    }
}

fn is_at_desk(path: &Path) -> bool {
    path.iter().next().and_then(|first| Agent::of_desk(first.to_str()?)).is_some()
}

const NO_READER: &str = "it is no finished message or entry";

/// `None` for what is unfinished, has no place in the tree, or would replace something newer.
fn form(dir: &Dir, name: &FileName, place: &Place) -> Option<Form> {
    let is_attached = || name.family().is_some_and(|id| matches!(dir.stat_file(&id.file_name()), Ok(Some(_))));
    match place.role(name) {
        Role::Mail if name.is_attachment() => (!name.is_scratch() || is_attached()).then_some(Form::Exact),
        _ if name.is_scratch() => None,
        _ if place.folder() == Some(Folder::Inbox) && name.message_id().is_none() => {
            let parent = name.markdown_stem()?.strip_prefix(b"re-").and_then(|rest| str::from_utf8(rest).ok());
            Some(Form::Message(Heading::new(None, parent.and_then(MessageId::from_reference), Vec::new())))
        }
        Role::Stray | Role::TrimRecord => None,
        role => (!role.is_replaced_whole()).then_some(Form::Exact),
    }
}
