//! The tools that send, read and find mail.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smalltalk_store::client::{Recipients, Sent};
use smalltalk_store::mail::{Archived, Reference};
use smalltalk_store::rows::{MAX_ROWS, Page};
use smalltalk_store::text::counted;
use smalltalk_store::{Agent, Error, FileName, Limit, Mail, Mailbox, Message, MessageId, Outgoing, Priority};

use super::{Answer, Result, Tools, Which, Whose, described, given, tags};
use crate::mcp::failure::Failure;
use crate::mcp::schema::{Text, Word};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Letter {
    /// The recipient, or a group: bob,carol.
    to: String,
    /// The text, in markdown.
    body: String,
    /// The sender. You by default.
    from: Option<String>,
    /// One line.
    subject: Option<String>,
    /// The file name of the message that this answers.
    in_reply_to: Option<String>,
    /// Short labels.
    #[serde(default)]
    tags: Vec<String>,
    /// How urgent it is.
    priority: Option<Word<Priority>>,
    /// A short name, which makes the message a job.
    job: Option<String>,
    /// The names of your jobs, or the ids of messages, that must be done before this job starts.
    #[serde(default)]
    after: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Delivered {
    filename: Text<FileName>,
    /// The recipient.
    identity: Text<Agent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

pub fn send(tools: &Tools, letter: Letter) -> Answer<Delivered> {
    let to = if letter.to.contains(',') { Agent::parse_group(&letter.to)? } else { vec![Agent::new(&letter.to)?] };
    let message = Outgoing {
        subject: given(letter.subject),
        in_reply_to: given(letter.in_reply_to).as_deref().map(MessageId::from_file_name).transpose()?,
        tags: tags(&letter.tags),
        priority: letter.priority.map(|word| word.0),
        job: given(letter.job),
        after: letter.after,
        ..Outgoing::new(tools.client.writer(letter.from.as_deref())?, letter.body)
    };
    let is_group = to.len() > 1;
    delivered("sent", tools.client.send(&Recipients::new(to, is_group), message, &[])?)
}

#[derive(Deserialize, JsonSchema)]
pub struct Reply {
    /// The file name of the message to answer: a channel block's messageFilename.
    thread: String,
    /// The text, in markdown.
    body: String,
    /// `re:` and the original's subject by default.
    subject: Option<String>,
    /// Also to the other recipients.
    #[serde(default)]
    all: bool,
}

pub fn reply(tools: &Tools, Reply { thread, body, subject, all }: Reply) -> Answer<Delivered> {
    let original = message_id(tools, &thread)?;
    if body.is_empty() {
        return Err(Error::EmptyBody.into());
    }
    let to = tools.client.address_reply(&tools.agent, original, all).map_err(Failure::in_mail_of(&tools.agent))?;
    let message = Outgoing { subject, ..Outgoing::new(tools.agent.clone(), body) };
    delivered("replied", tools.client.send(&to, message, &[])?)
}

/// The result names the first copy, and its summary all of them.
fn delivered(verb: &str, Sent { copies, notes }: Sent) -> Answer<Delivered> {
    let names: Vec<_> = copies.iter().filter_map(|(to, id)| Some(format!("{to}/{}.md", id.as_ref().ok()?))).collect();
    let names = names.join(", ");
    let copies: Result<Vec<_>, Error> = copies.into_iter().map(|(to, id)| Ok((to, id?.file_name()))).collect();
    let copies = copies.map_err(|error| match names.is_empty() {
        true => error.into(),
        false => Failure::internal(format!("{error}; only these were sent: {names}")),
    })?;
    let (to, name) = copies.into_iter().next().ok_or_else(|| Failure::internal("there is no recipient"))?;
    let note = given(Some(notes.join("; ")));
    let remark = note.as_ref().map(|note| format!("\nnote: {note}")).unwrap_or_default();
    Ok((format!("{verb}: {names}{remark}"), Delivered { filename: Text(name), identity: Text(to), note }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    /// Whose folder. Yours by default.
    identity: Option<String>,
    /// List the archive instead of the inbox.
    #[serde(default)]
    archive: bool,
    /// Only messages from this time on, in Unix ms.
    since: Option<u64>,
    /// Only messages from this sender.
    from_filter: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    matches: Vec<Text<FileName>>,
    archive: bool,
    identity: Text<Agent>,
}

pub fn list(tools: &Tools, Selection { identity, archive, since, from_filter }: Selection) -> Answer<Listing> {
    let owner = tools.client.agent(identity.as_deref())?;
    let mailbox = archive_if(archive);
    let names = tools.store().mailboxes(&owner)?.select(mailbox, since, given(from_filter).as_deref())?;
    let summary = format!("{} in {mailbox}", counted(names.len(), "message"));
    Ok((summary, Listing { matches: names.into_iter().map(Text).collect(), archive, identity: Text(owner) }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reading {
    #[serde(flatten)]
    which: Which,
    /// Look in the archive first.
    #[serde(default)]
    from_archive: bool,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Located {
    filename: String,
    identity: String,
    folder: Word<Mailbox>,
    message: Contents,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Contents {
    /// Empty if the file names no sender.
    from: String,
    body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_reply_to: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<Word<Priority>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<String>,
    /// Every recipient, if it went to a group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    cc: Vec<String>,
}

pub fn read(tools: &Tools, Reading { which, from_archive }: Reading) -> Answer<Located> {
    let (owner, name) = which.find(tools)?;
    let mailboxes = tools.store().mailboxes(&owner)?;
    let message = mailboxes.read(&name, archive_if(from_archive)).map_err(Failure::in_mail_of(&owner))?;
    let located = located(&message, &mailboxes.locate_attachments(&name)?, &mut 0)?;
    Ok((format!("{}/{owner}/{name}", message.mail.mailbox), located))
}

#[derive(Serialize, JsonSchema)]
pub struct Moved {
    filename: Text<FileName>,
    identity: Text<Agent>,
    outcome: Word<Archived>,
}

pub fn archive(tools: &Tools, which: Which) -> Answer<Moved> {
    let (owner, name) = which.find(tools)?;
    let outcome = tools.client.archive(&owner, &name).map_err(Failure::in_mail_of(&owner))?;
    let remark = if outcome == Archived::Moved { "" } else { " (idempotent)" };
    let summary = format!("archived{remark}: {owner}/{name}");
    Ok((summary, Moved { filename: Text(name), identity: Text(owner), outcome: Word(outcome) }))
}

#[derive(Deserialize, JsonSchema)]
pub struct Following {
    /// The file's name, such as 1780000000000-k3m9qa.md.
    filename: String,
    /// Whose copy to give of a message that several agents hold.
    identity: Option<String>,
    /// Put each reply after its parent, not in time order.
    #[serde(default)]
    tree: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Thread {
    messages: Vec<Located>,
}

pub fn thread(tools: &Tools, Following { filename, identity, tree }: Following) -> Answer<Thread> {
    let id = message_id(tools, &filename)?;
    let identity = given(identity);
    let owner = tools.client.agent(identity.as_deref())?;
    let preferred = identity.map(|_| tools.store().mailboxes(&owner)).transpose()?;
    let mut entries = tools.store().thread(id).map_err(Failure::in_mail_of(&owner))?;
    if !tree {
        entries.sort_by_key(|entry| entry.member.id);
    }
    let mut size = 0;
    let messages = entries.iter().filter_map(|entry| {
        let mail = &entry.member.mail;
        let copy = preferred.as_ref().and_then(|mailboxes| mailboxes.read(&mail.name, Mailbox::Inbox).ok());
        copy.or_else(|| tools.store().open(mail).ok()?)
    });
    let messages = messages.map(|message| located(&message, &[], &mut size)).collect::<Result<Vec<_>>>()?;
    Ok((format!("{} in thread", counted(messages.len(), "message")), Thread { messages }))
}

#[derive(Serialize, JsonSchema)]
pub struct Rows<Row> {
    messages: Vec<Row>,
    /// How many more there are.
    left: usize,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Unread {
    filename: String,
    /// The queue that it was claimed from.
    #[serde(skip_serializing_if = "Option::is_none")]
    queue: Option<String>,
    /// In Unix ms.
    ts: u64,
    from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<Word<Priority>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<String>,
    /// Who has claimed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    holder: Option<String>,
    /// The subject, or else the first line.
    headline: String,
}

pub fn inbox(tools: &Tools, Whose { identity }: Whose) -> Answer<Rows<Unread>> {
    let owner = tools.client.agent(identity.as_deref())?;
    let page = Page::first_in(&tools.store().mailboxes(&owner)?, MAX_ROWS)?;
    let page = page.with_jobs_of(tools.store(), &owner, MAX_ROWS)?;
    Ok((counted(page.rows.len() + page.left, "message"), Rows { messages: described(page.rows)?, left: page.left }))
}

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// Words that must all occur in the subject, the tags or the body, in any letter case.
    query: String,
    /// How many of the newest matches to pass over.
    #[serde(default)]
    skip: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Match {
    filename: Text<FileName>,
    identity: Text<Agent>,
    from: Option<String>,
    subject: Option<String>,
    /// A line that matches.
    line: String,
}

pub fn search(tools: &Tools, Search { query, skip }: Search) -> Answer<Rows<Match>> {
    let words: Vec<_> = query.split_whitespace().map(String::from).collect();
    if words.is_empty() {
        return Err(Failure::Misuse("Invalid arguments for st_msg_search: `query` needs a word".into()));
    }
    let page = Page::of_search(tools.store(), &words, skip)?;
    let summary = counted(page.rows.len() + page.left, "message");
    let messages = page.rows.into_iter().map(|row| {
        let (filename, identity) = (Text(row.mail.name), Text(row.mail.agent));
        Match { filename, identity, from: row.from, subject: row.subject, line: row.line }
    });
    Ok((summary, Rows { messages: messages.collect(), left: page.left }))
}

fn archive_if(is_archive: bool) -> Mailbox {
    if is_archive { Mailbox::Archive } else { Mailbox::Inbox }
}

impl Which {
    /// Whose message it is, and its name.
    fn find(&self, tools: &Tools) -> Result<(Agent, FileName)> {
        let name = message_name(tools, &self.filename)?;
        Ok(match given(self.identity.clone()) {
            Some(named) => (tools.client.agent(Some(&named))?, name),
            None => tools.client.own_or_held(&Reference::Name(name))?,
        })
    }
}

fn message_id(tools: &Tools, text: &str) -> Result<MessageId> {
    let held = || tools.client.held_as(text)?.name.message_id();
    Ok(MessageId::from_file_name(text).or_else(|error| held().ok_or(error))?)
}

/// The name of a message or an outside message. A job that the agent holds may be named in any way.
pub(super) fn message_name(tools: &Tools, text: &str) -> Result<FileName> {
    file_name(text).or_else(|error| tools.client.held_as(text).map(|job| job.name).ok_or(error))
}

fn file_name(text: &str) -> Result<FileName> {
    let name = FileName::new(text)?;
    if name.is_message() { Ok(name) } else { Err(name.invalid().into()) }
}

/// A result is held in memory, so `size` adds up its messages, and bounds them.
fn located(message: &Message, attachments: &[Mail], size: &mut u64) -> Result<Located> {
    *size = size.saturating_add(message.document.meta().size);
    if Limit::Message.check(*size).is_err() {
        let mail = &message.mail;
        let cure = "stream it with `st message read --raw`";
        return Err(Failure::internal(format!("{mail} takes the result over the limit of 64 MiB; {cure}")));
    }
    described(message.located().with_attachments(attachments))
}
