//! Finding a job, and finishing or failing it.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use super::mounted::Mounted;
use super::{Client, Way};
use crate::claims::{Ended, Ending, Verb};
use crate::compose::Text;
use crate::holds::Item;
use crate::jobs::Finder;
use crate::mounts::{BOARD_ADVICE, LAST_FILE, UNDELIVERED_FOLDER, WHICH_FOLDER, WHY_FILE};
use crate::{Agent, Body, Error, FileName, Limit, LocalState, Mail, Mailbox, MessageId, Result};

impl Client {
    /// The job or other message that the actor means by a file name, an id, its last six characters, a job's name
    /// or a path. Of several jobs of one name it is the one that the actor holds, else an open one in its inbox or
    /// its queues, else its own newest.
    pub fn find_job(&self, typed: impl AsRef<OsStr>) -> Result<Mail> {
        let me = self.name(None)?;
        match &self.way {
            Way::Direct => Finder::new(&self.store, &me, None)?.find(typed.as_ref()),
            Way::Mount(mounted) => mounted.find_job(&me, typed.as_ref()),
        }
    }

    /// Answers `job` and archives it with its attachments. With a blank text, a queue's job is given back, and other
    /// mail is only archived.
    pub fn finish(&self, job: &Mail, text: &Body) -> Result<Ended> {
        self.end(Verb::Finish, job, text.text())
    }

    /// Gives `job` up, or cancels it if the actor sent it.
    pub fn fail(&self, job: &Mail, reason: &Body) -> Result<()> {
        self.end(Verb::Fail, job, reason.text()).map(drop)
    }

    fn end(&self, verb: Verb, job: &Mail, text: Text) -> Result<Ended> {
        Limit::Message.check(text.size())?;
        let ending = Ending { verb, job: job.clone(), by: self.writer(None)? };
        if let Way::Mount(mounted) = &self.way {
            return mounted.end(&ending, text);
        }
        let holds = self.store.holds()?;
        let ended = holds.between_exchanges(|| {
            if holds.check_ending(&ending, |id| Ok(self.store.job(id)?.map(|job| job.state)))? {
                self.check_taking(&job.agent)?;
            }
            holds.end(&ending, MessageId::fresh()?, text, &|queue, name| holds.attachments_in(queue, name))
        })?;
        match ended {
            Ended::Failed => self.store.tell_of_stalls(),
            Ended::Archived => self.store.note_archived(),
            _ => {}
        }
        Ok(ended)
    }
}

impl Mounted {
    fn find_job(&self, me: &Agent, typed: &OsStr) -> Result<Mail> {
        let name = FileName::new(Path::new(typed).file_name().unwrap_or_default())?;
        let path = self.controls(me).join(WHICH_FOLDER).join(name);
        let found = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice::<Result<Mail, String>>(&bytes)?));
        found.map_err(|cause| Error::io("read", path, cause))?.map_err(Error::Missing)
    }

    /// The mount acts only after the close, so what it then shows says how that went.
    fn end(&self, ending: &Ending, text: Text) -> Result<Ended> {
        let Ending { verb, job, by } = ending;
        let controls = self.controls(by);
        let path = controls.join(verb.as_str()).join(&job.name);
        let set_aside = self.set_aside(by, &job.name)?;
        if let Err(cause) = write_whole(&path, text) {
            let item = Item::Job(job.agent.clone(), job.name.clone());
            return Err(match (cause.kind(), self.hold(&item)?.filter(|hold| !hold.is_by(by))) {
                (ErrorKind::PermissionDenied, Some(hold)) if cause.raw_os_error() == Some(libc::EACCES) => {
                    item.held(hold)
                }
                (ErrorKind::PermissionDenied, _) => {
                    match self.refusal_in(&job.agent, None, Error::io("write", path, cause)) {
                        owned @ Error::Owned(_) => owned,
                        _ => self.why(by),
                    }
                }
                _ => Error::io("write", path, cause),
            });
        }
        if !self.set_aside(by, &job.name)?.is_subset(&set_aside) {
            return Err(self.why(by));
        }
        let is_open = self.root.join(Mail { mailbox: Mailbox::Inbox, ..job.clone() }.path()).exists();
        match verb {
            Verb::Finish if text.is_blank() && *by != job.agent => Ok(Ended::GivenBack),
            _ if is_open => Err(self.why(by)),
            Verb::Finish if text.is_blank() => Ok(Ended::Archived),
            Verb::Finish => last_written(controls.join(LAST_FILE)),
            Verb::Fail => Ok(Ended::Failed),
        }
    }

    /// The texts that `author` wrote under this name, and that were set aside. The listing waits for deliveries.
    fn set_aside(&self, author: &Agent, typed: &FileName) -> Result<BTreeSet<OsString>> {
        let folder = self.controls(author).join(UNDELIVERED_FOLDER);
        let names = fs::read_dir(&folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: BTreeSet<OsString> = names.map_err(|cause| Error::io("list", folder, cause))?;
        names.retain(|name| {
            name.as_encoded_bytes().ends_with(typed.as_bytes())
                && FileName::new(name).is_ok_and(|name| LocalState::author_of_set_aside(&name).as_ref() == Some(author))
        });
        Ok(names)
    }

    /// The cause in `agent`'s latest refusal, which is on its second line.
    fn why(&self, agent: &Agent) -> Error {
        let why = fs::read_to_string(self.controls(agent).join(WHY_FILE)).unwrap_or_default();
        let cause = why.lines().skip(1).map(str::trim).collect::<Vec<_>>().join(" ");
        Error::Refused(cause.split(BOARD_ADVICE).next().unwrap_or_default().into())
    }
}

/// The text is written under a scratch name, so that a write that is cut short ends no job.
fn write_whole(path: &Path, text: Text) -> io::Result<()> {
    let scratch = path.with_file_name(format!(".{}.tmp", MessageId::fresh().map_err(io::Error::other)?));
    let write = || {
        let mut file = File::create(&scratch)?;
        match text {
            Text::Bytes(bytes) => file.write_all(bytes),
            Text::File(mut source, _) => source.rewind().and_then(|()| io::copy(&mut source, &mut file)).map(drop),
        }
    };
    write().and_then(|()| fs::rename(&scratch, path)).inspect_err(|_| _ = fs::remove_file(&scratch))
}

fn last_written(last: PathBuf) -> Result<Ended> {
    let line = fs::read_to_string(&last).map_err(|cause| Error::io("read", last, cause))?;
    let [agent, folder, name] = line.trim_end().split('/').collect::<Vec<_>>()[..] else {
        return Err(Error::Invalid("the job has ended, but the mount does not say where its answer went".into()));
    };
    let agent = Agent::new(agent.trim_start_matches('@'))?;
    let name = FileName::new(name)?;
    Ok(match folder {
        "inbox" => Ended::Answered(Mail { agent, mailbox: Mailbox::Inbox, name }),
        _ => Ended::Kept(Mail { agent, mailbox: Mailbox::Archive, name }),
    })
}
