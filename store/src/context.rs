//! Working notes that outlive a restart: `context/now.md`, and a log of decisions.

use std::path::PathBuf;
use std::time::SystemTime;

use jiff::Timestamp;

use crate::header::decode_text;
use crate::model::layout::NOW;
use crate::{Agent, Error, FileName, Folder, Limit, MessageId, Place, Result, Role, Store};

/// Which of the notes to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// `now.md`.
    #[default]
    Now,
    /// The decisions, a line each.
    Decisions,
    /// Both, under headings.
    Full,
}

/// A decision and its reason, each one line.
#[derive(Clone, Debug)]
pub struct Decision {
    what: String,
    why: String,
}

impl Decision {
    /// Checks and trims both texts.
    pub fn new(what: &str, why: &str) -> Result<Self> {
        let clean = |text: &str, flag: &str| match text.trim() {
            "" => Err(Error::Invalid(format!("{flag} is required and cannot be empty"))),
            text if text.contains(['\n', '\r']) => {
                Err(Error::Invalid("--decision and --why must be single lines".into()))
            }
            text => Ok(text.strip_suffix('.').unwrap_or(text).to_owned()),
        };
        Ok(Self { what: clean(what, "--decision")?, why: clean(why, "--why")? })
    }
}

/// A decision that was written.
#[derive(Clone, Debug)]
pub struct Logged {
    /// Its file's name.
    pub name: FileName,
    /// Its file's path.
    pub path: PathBuf,
    /// Its line, without the line end.
    pub line: String,
}

impl Store {
    /// Replaces `now.md`, adding a final newline if need be. Returns its path and its size.
    pub(crate) fn write_context(&self, agent: &Agent, text: &[u8]) -> Result<(PathBuf, usize)> {
        let place = Place::Folder(agent.clone(), Folder::Context);
        let end: &[u8] = if text.ends_with(b"\n") { b"" } else { b"\n" };
        let name = FileName::trusted(NOW);
        self.revise(&place, &name, || self.replace_with(self.stage_parts(&place, &[text, end])?, &name))?;
        Ok((self.root().join(place.path()).join(NOW), text.len() + end.len()))
    }

    /// Logs a decision as made now, or at `timestamp`. That is written as given, and also dates the
    /// file if it is an ISO 8601 time.
    pub(crate) fn log_decision(&self, agent: &Agent, decision: &Decision, timestamp: Option<&str>) -> Result<Logged> {
        let given = timestamp.and_then(parse_millis);
        let mut id = given.map_or_else(MessageId::fresh, MessageId::random_at)?;
        let millis = id.millis();
        let time = match timestamp {
            Some(timestamp) => crate::text::one_line(timestamp).into_owned(),
            None => format!("{:.3}", Timestamp::from_millisecond(millis as i64).unwrap_or_default()),
        };
        let line = format!("- {time} {}. why: {}.", decision.what, decision.why);
        let place = Place::Folder(agent.clone(), Folder::Decisions);
        let name = self.write_new(&place, format!("{line}\n").as_bytes(), || {
            Ok(std::mem::replace(&mut id, MessageId::random_at(millis)?).file_name())
        })?;
        Ok(Logged { path: self.root().join(place.path()).join(&name), name, line })
    }

    /// When `now.md` was written, if it exists.
    pub fn context_modified(&self, agent: &Agent) -> Result<Option<SystemTime>> {
        let Some(dir) = self.dir(&Place::Folder(agent.clone(), Folder::Context))? else { return Ok(None) };
        Ok(dir.stat_file(&FileName::trusted(NOW))?.map(|meta| meta.modified))
    }

    /// The notes, or `None` if there are none. Files that are joined come as UTF-8, whatever each was saved in.
    pub fn read_context(&self, agent: &Agent, part: Part) -> Result<Option<Vec<u8>>> {
        let now = || self.read_whole(&Place::Folder(agent.clone(), Folder::Context), &FileName::trusted(NOW));
        Ok(match part {
            Part::Now => now()?,
            Part::Decisions => self.decisions(agent)?,
            Part::Full => {
                let sections = [("# now.md\n", now()?), ("# decisions/\n", self.decisions(agent)?)];
                let sections: Vec<_> = sections
                    .into_iter()
                    .filter_map(|(heading, text)| Some([heading, &decode_text(&text?)].concat().into_bytes()))
                    .collect();
                (!sections.is_empty()).then(|| sections.join(&b"\n\n"[..]))
            }
        })
    }

    fn decisions(&self, agent: &Agent) -> Result<Option<Vec<u8>>> {
        let place = Place::Folder(agent.clone(), Folder::Decisions);
        let mut log = Vec::new();
        for name in self.files_with_role(&place, Role::Decision)? {
            let entry = self.read_whole(&place, &name).ok().flatten().unwrap_or_default();
            let entry = decode_text(&entry);
            if !entry.trim_ascii().is_empty() {
                log.extend(entry.trim_ascii_end().bytes());
                log.push(b'\n');
            }
        }
        Ok((!log.is_empty()).then_some(log))
    }

    fn read_whole(&self, place: &Place, name: &FileName) -> Result<Option<Vec<u8>>> {
        let Some(dir) = self.dir(place)? else { return Ok(None) };
        if dir.stat_file(name)?.is_some_and(|meta| Limit::Message.check(meta.size).is_err()) {
            let path = dir.path().join(name);
            return Err(Error::Invalid(format!("{} is over 64 MiB; read the file itself", path.display())));
        }
        Ok(dir.read(name, Limit::Message.bytes())?.map(|(bytes, _)| bytes))
    }
}

/// A time with no offset is taken as UTC.
fn parse_millis(text: &str) -> Option<u64> {
    let civil = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse::<Timestamp>().ok().or_else(civil)?.as_millisecond().try_into().ok()
}
