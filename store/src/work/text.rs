//! What a worker is given to read.
//!
//! ```text
//! workers/inbox/1780000000002-bbbbbb.md
//! from: lead
//! job: budget
//!
//! Build the budget report.
//! :: attachment workers/inbox/1780000000002-bbbbbb.spec.pdf
//! :: answer to balance from w1
//! ready, a7f3c21
//! ```
//!
//! The first empty line ends the header. After it, only the lines that `st` adds begin with `::`.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Left, Related};
use crate::header::{AFTER, FROM, RETRY_OF};
use crate::mail::OUTSIDE;
use crate::text::{clip, counted, is_control, one_line};
use crate::{Agent, FileName, Mail, Message, Result, Store};

const MARK: &str = "::";

// Together these stay under the 30,000 characters that a harness shows of a command's output, but for freak headers.
const MAX_BODY: usize = 16_000;
/// The most bytes of one note or answer, and of all of them.
const MAX_EXCERPT: usize = 2000;
const MAX_EXCERPTS: usize = 6000;
const MAX_FIELDS: usize = 20;
const MAX_FIELD: usize = 300;

/// A message that an agent has claimed, with what it needs to deal with it. It prints as `.st/work` reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Work {
    /// Its path from a desk, or from the root.
    pub path: String,
    /// Whose inbox it is in.
    pub identity: Agent,
    /// Its name there.
    pub filename: FileName,
    /// Its header without `after`. A list's items are parted by commas.
    pub header: BTreeMap<String, String>,
    /// Its body, or the start of that.
    pub body: String,
    /// Whether the body is not all there.
    pub is_cut: bool,
    /// The name of the job that it replies to, which its header gives only by id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to_job: Option<String>,
    /// The paths of its attachments.
    pub attachments: Vec<String>,
    /// What its sender has added since, oldest first.
    pub notes: Vec<Excerpt>,
    /// The answer to each job that it waited for.
    pub answers: Vec<Excerpt>,
    /// How many attachments, older notes and answers are left out.
    pub left: Left,
    /// Whether finishing it keeps the text with it, and sends no reply.
    pub sends_nothing: bool,
}

/// A note or an answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Excerpt {
    /// The name, or else the id, of the job that it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// Who wrote it.
    pub from: Option<String>,
    /// Where the whole is.
    pub path: String,
    /// Its text, or the start of that.
    pub body: String,
    /// Whether the text is not all there.
    pub is_cut: bool,
}

impl Work {
    /// Reads the start of `message` and of what is related to it. The cost does not depend on their sizes.
    pub fn read(store: &Store, agent: &Agent, message: &Message, related: &Related) -> Result<Self> {
        let share = MAX_EXCERPT.min(MAX_EXCERPTS / (related.notes.len() + related.answers.len()).max(1));
        let notes = related.notes.iter().map(|note| Excerpt::read(store, note, None, share));
        let answers = related.answers.iter().map(|(job, answer)| Excerpt::read(store, answer, Some(job), share));
        let (body, is_cut) = start_of(message, MAX_BODY)?;
        let mail = &message.mail;
        Ok(Self {
            path: mail.to_string(),
            identity: mail.agent.clone(),
            filename: mail.name.clone(),
            header: fields_of(message),
            body,
            is_cut,
            reply_to_job: related.reply_to_job.as_deref().map(field),
            attachments: related.attachments.iter().map(Mail::to_string).collect(),
            notes: notes.collect::<Result<_>>()?,
            answers: answers.collect::<Result<_>>()?,
            left: related.left,
            sends_nothing: store.answer_goes_to(message, agent).is_none(),
        })
    }

    /// The paths of the files whose text it shows.
    pub fn quoted(&self) -> impl Iterator<Item = &String> {
        self.notes.iter().chain(&self.answers).map(|excerpt| &excerpt.path).chain([&self.path])
    }
}

impl Excerpt {
    /// One that cannot be read is left to its path, so that it does not keep the job from everyone.
    fn read(store: &Store, mail: &Mail, job: Option<&str>, limit: usize) -> Result<Self> {
        let message = store.open(mail).or_else(|error| if error.is_shortage() { Err(error) } else { Ok(None) })?;
        let (body, is_cut) = message.as_ref().map_or(Ok((String::new(), true)), |message| start_of(message, limit))?;
        Ok(Self {
            job: job.map(field),
            from: message.as_ref().and_then(Message::header).and_then(|header| Some(header.sender()?.to_string())),
            path: message.as_ref().map_or(mail, |message| &message.mail).to_string(),
            body,
            is_cut,
        })
    }
}

fn field(text: &str) -> String {
    clip(&one_line(text), MAX_FIELD).into()
}

fn fields_of(message: &Message) -> BTreeMap<String, String> {
    let texts = message.header().into_iter().flat_map(|header| header.texts());
    let texts = texts.filter(|(key, text)| ![AFTER, RETRY_OF].contains(key) && !text.is_empty()).take(MAX_FIELDS);
    let outside = message.is_outside().then(|| (FROM.into(), OUTSIDE.into()));
    texts.map(|(key, text)| (field(key), field(&text))).chain(outside).collect()
}

/// At most `limit` bytes of the body, with nothing that a terminal would obey, and whether there is more.
fn start_of(message: &Message, limit: usize) -> Result<(String, bool)> {
    // Twice as much is read, because UTF-16 and CRLF shrink.
    let window = 2 * limit as u64 + 8;
    let text = message.document.body_start(window)?;
    if text.contains('\0') {
        return Ok((String::new(), true));
    }
    let text = text.replace("\r\n", "\n").replace(|c| is_control(c) && !matches!(c, '\n' | '\t'), " ");
    let size = message.document.meta().size.saturating_sub(message.document.head().body_offset);
    Ok((clip(&text, limit).into(), text.len() > limit || size > window))
}

/// Writes someone's text, and indents each line of it that could be taken for one of ours.
fn write_body(f: &mut fmt::Formatter<'_>, body: &str, is_cut: bool, path: &str) -> fmt::Result {
    for line in body.lines() {
        writeln!(f, "{}{line}", if line.starts_with(MARK) { " " } else { "" })?;
    }
    match (is_cut, body.is_empty()) {
        (true, true) => writeln!(f, "{MARK} not readable as text: {path}"),
        (true, false) => writeln!(f, "{MARK} cut; the whole is {path}"),
        (false, _) => Ok(()),
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, left, .. } = self;
        writeln!(f, "{path}")?;
        self.header.iter().try_for_each(|(key, text)| writeln!(f, "{key}: {text}"))?;
        writeln!(f)?;
        write_body(f, &self.body, self.is_cut, path)?;
        self.reply_to_job.iter().try_for_each(|job| writeln!(f, "{MARK} this replies to the job {job}"))?;
        self.attachments.iter().try_for_each(|path| writeln!(f, "{MARK} attachment {path}"))?;
        if left.attachments > 0 {
            let stem = path.trim_end_matches(".md");
            writeln!(f, "{MARK} {}: ls {stem}.*", counted(left.attachments, "more attachment"))?;
        }
        if left.notes > 0 {
            writeln!(f, "{MARK} {}: st message thread {}", counted(left.notes, "earlier note"), self.filename)?;
        }
        for Excerpt { job, from, path, body, is_cut } in self.notes.iter().chain(&self.answers) {
            let what = job.as_ref().map_or("note".into(), |job| format!("answer to {job}"));
            let from = from.as_ref().map(|from| format!(" from {from}")).unwrap_or_default();
            writeln!(f, "{MARK} {what}{from}")?;
            write_body(f, body, *is_cut, path)?;
        }
        if left.answers > 0 {
            writeln!(f, "{MARK} {}, to the jobs in `after` of {path}", counted(left.answers, "more answer"))?;
        }
        if self.sends_nothing {
            writeln!(f, "{MARK} finishing this sends nothing")?;
        }
        Ok(())
    }
}
