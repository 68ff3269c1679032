//! What each tool does: the same calls to the store as its verb on the command line.

use serde_json::{Map, Value, json};
use smalltalk_store::context::{Decision, Part};
use smalltalk_store::header::{decode_text, split_tags};
use smalltalk_store::mail::Archived;
use smalltalk_store::resources::Resource;
use smalltalk_store::text::counted;
use smalltalk_store::{Agent, FileName, Limit, Mailbox, Message, MessageId, Outgoing, Priority, Status, Store};

use super::catalog;
use super::failure::Failure;
use crate::identity;

type Result<T, E = Failure> = std::result::Result<T, E>;

/// The tools of one agent.
#[derive(Clone)]
pub struct Tools {
    pub store: Store,
    pub agent: Agent,
}

/// A one-line summary, and the structured result.
pub type Answer = (String, Value);

/// Arguments that fit their tool's schema.
pub struct Arguments(Map<String, Value>);

impl Arguments {
    fn exact(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    fn text(&self, name: &str) -> &str {
        self.exact(name).unwrap_or_default()
    }

    /// As on the command line, an empty value counts as not given.
    fn given(&self, name: &str) -> Option<&str> {
        self.exact(name).filter(|text| !text.is_empty())
    }

    fn flag(&self, name: &str) -> bool {
        self.0.get(name) == Some(&Value::Bool(true))
    }

    fn archive_if(&self, name: &str) -> Mailbox {
        if self.flag(name) { Mailbox::Archive } else { Mailbox::Inbox }
    }

    fn tags(&self) -> Vec<String> {
        let tags = self.0.get("tags").and_then(Value::as_array).into_iter().flatten();
        tags.filter_map(Value::as_str).flat_map(split_tags).collect()
    }

    fn id(&self, name: &str) -> Result<MessageId> {
        Ok(MessageId::from_file_name(self.text(name))?)
    }

    /// The name of a message or an outside message.
    fn message_name(&self) -> Result<FileName> {
        let name = FileName::new(self.text("filename"))?;
        if name.is_message() { Ok(name) } else { Err(name.invalid().into()) }
    }
}

impl Tools {
    /// The result of `tools/call`.
    pub fn call(&self, name: &str, arguments: Map<String, Value>, has_channel: bool) -> Value {
        let answer = catalog::find(name, &arguments, has_channel).and_then(|tool| {
            self.store.settle();
            self.store.tidy_holds().iter().for_each(super::log);
            (tool.run)(self, &Arguments(arguments))
        });
        answer.map_or_else(Failure::into_result, |(summary, structured)| {
            let mut result = json!({"content": [{"type": "text", "text": summary}]});
            result["structuredContent"] = structured;
            result
        })
    }

    /// The agent to look at.
    fn owner(&self, arguments: &Arguments) -> Result<Agent> {
        match arguments.given("identity") {
            None => Ok(self.agent.clone()),
            named => Ok(identity::resolve(&self.store, named)?),
        }
    }

    /// The agent to write as.
    fn author(&self, named: Option<&str>) -> Result<Agent> {
        named.map_or(Ok(self.agent.clone()), |_| Ok(identity::resolve_author(&self.store, named)?))
    }

    pub(super) fn send(&self, arguments: &Arguments) -> Result<Answer> {
        let to = arguments.text("to");
        let to = if to.contains(',') { Agent::parse_group(to)? } else { vec![Agent::new(to)?] };
        let message = Outgoing {
            subject: arguments.given("subject").map(String::from),
            in_reply_to: arguments.given("inReplyTo").map(MessageId::from_file_name).transpose()?,
            tags: arguments.tags(),
            priority: arguments.given("priority").and_then(Priority::from_word),
            ..Outgoing::new(self.author(arguments.given("from"))?, arguments.text("body"))
        };
        self.deliver("sent", &to, to.len() > 1, &message)
    }

    pub(super) fn reply(&self, arguments: &Arguments) -> Result<Answer> {
        let (original, body) = (arguments.id("thread")?, arguments.text("body"));
        if body.is_empty() {
            return Err(smalltalk_store::Error::EmptyBody.into());
        }
        let to_all = arguments.flag("all");
        let draft = self.store.draft_reply_to(&self.agent, original, arguments.exact("subject"), to_all);
        let (to, message) = draft.map_err(Failure::in_mail_of(&self.agent))?;
        self.deliver("replied", &to, to_all, &Outgoing { body: body.into(), ..message })
    }

    /// The result names the first copy, and its summary all of them.
    fn deliver(&self, verb: &str, to: &[Agent], as_group: bool, message: &Outgoing) -> Result<Answer> {
        let mut mailing = self.store.mailing(message, to, as_group)?;
        let notes: Vec<_> = to.iter().filter_map(|to| self.store.slip_note(to)).collect();
        let (mut copies, mut result) = (Vec::new(), None);
        for to in to {
            let name = mailing.send(to, Vec::new()).map(MessageId::file_name).map_err(|error| match &copies[..] {
                [] => error.into(),
                _ => Failure::internal(format!("{error}; only these were sent: {}", copies.join(", "))),
            })?;
            copies.push(format!("{to}/{name}"));
            result.get_or_insert_with(|| json!({"filename": name, "identity": to}));
        }
        let (mut summary, mut result) = (format!("{verb}: {}", copies.join(", ")), result.unwrap_or_default());
        if !notes.is_empty() {
            summary += &format!("\nnote: {}", notes.join("; "));
            result["note"] = notes.join("; ").into();
        }
        Ok((summary, result))
    }

    pub(super) fn list(&self, arguments: &Arguments) -> Result<Answer> {
        let (owner, mailbox) = (self.owner(arguments)?, arguments.archive_if("archive"));
        let since = arguments.0.get("since").and_then(Value::as_f64).map(|millis| millis as u64);
        let names = self.store.mailboxes(&owner)?.select(mailbox, since, arguments.given("fromFilter"))?;
        let summary = format!("{} in {mailbox}", counted(names.len(), "message"));
        Ok((summary, json!({"matches": names, "archive": mailbox == Mailbox::Archive, "identity": owner})))
    }

    pub(super) fn read(&self, arguments: &Arguments) -> Result<Answer> {
        let (name, owner) = (arguments.message_name()?, self.owner(arguments)?);
        let message = self.store.mailboxes(&owner)?.read(&name, arguments.archive_if("fromArchive"));
        let message = message.map_err(Failure::in_mail_of(&owner))?;
        Ok((format!("{}/{owner}/{name}", message.mail.mailbox), located(&message, &mut 0)?))
    }

    pub(super) fn archive(&self, arguments: &Arguments) -> Result<Answer> {
        let (name, owner) = (arguments.message_name()?, self.owner(arguments)?);
        let outcome = self.store.mailboxes(&owner)?.archive(&name).map_err(Failure::in_mail_of(&owner))?;
        let remark = if outcome == Archived::Moved { "" } else { " (idempotent)" };
        let result = json!({"filename": name, "identity": owner, "outcome": outcome});
        Ok((format!("archived{remark}: {owner}/{name}"), result))
    }

    pub(super) fn thread(&self, arguments: &Arguments) -> Result<Answer> {
        let (id, owner) = (arguments.id("filename")?, self.owner(arguments)?);
        let mut entries = self.store.thread(id).map_err(Failure::in_mail_of(&owner))?;
        if !arguments.flag("tree") {
            entries.sort_by_key(|entry| entry.member.id);
        }
        let mut size = 0;
        let messages = entries.iter().filter_map(|entry| self.store.open(&entry.member.mail).ok()?);
        let messages = messages.map(|message| located(&message, &mut size)).collect::<Result<Vec<_>>>()?;
        let summary = format!("{} in thread", counted(messages.len(), "message"));
        Ok((summary, Map::from_iter([("messages".into(), messages.into())]).into()))
    }

    pub(super) fn agents(&self, arguments: &Arguments) -> Result<Answer> {
        let status = arguments.given("status").and_then(Status::from_word);
        let list = if arguments.flag("enrich") { Store::enriched_members } else { Store::members };
        let members = list(&self.store, status)?.into_iter().map(|member| {
            let mut row = json!({"identity": member.identity, "status": member.status, "name": member.name});
            if let Some(activity) = member.activity {
                row["lastActivity"] = activity.last_activity.into();
                row["inbox"] = activity.inbox.into();
            }
            row
        });
        Ok((counted(members.len(), "agent"), json!({"members": Value::from_iter(members)})))
    }

    pub(super) fn add_resource(&self, arguments: &Arguments) -> Result<Answer> {
        let resource = Resource {
            url: arguments.text("url").into(),
            title: arguments.given("title").map(String::from),
            tags: arguments.tags(),
            relation: arguments.given("relation").map(String::from),
        };
        let name = self.store.add_resource(&self.agent, &resource, arguments.text("body").as_bytes())?;
        Ok((format!("added: {}/{name}", self.agent), json!({"filename": name, "identity": self.agent})))
    }

    pub(super) fn list_resources(&self, arguments: &Arguments) -> Result<Answer> {
        let owner = arguments.given("identity").map_or(Ok(self.agent.clone()), Agent::new)?;
        let open = |name| Some(resource_row(name, Resource::of(&self.store.open_resource(&owner, name).ok()?)));
        let names = self.store.resources(&owner)?;
        let rows: Vec<_> = names.iter().filter_map(open).collect();
        Ok((counted(rows.len(), "resource"), json!({"identity": owner, "resources": rows})))
    }

    pub(super) fn read_resource(&self, arguments: &Arguments) -> Result<Answer> {
        let (name, owner) = (arguments.id("filename")?.file_name(), self.owner(arguments)?);
        let document = self.store.open_resource(&owner, &name)?;
        let resource = Resource::of(&document);
        let summary = format!("{owner}/{name}: {}", resource.url);
        let mut row = resource_row(&name, resource);
        row["identity"] = owner.as_str().into();
        row["body"] = document.body_text()?.into();
        Ok((summary, row))
    }

    pub(super) fn remove_resource(&self, arguments: &Arguments) -> Result<Answer> {
        let name = arguments.id("filename")?.file_name();
        self.store.remove_resource(&self.agent, &name)?;
        let result = json!({"identity": self.agent, "filename": name, "removed": true});
        Ok((format!("removed: {}/{name}", self.agent), result))
    }

    pub(super) fn read_context(&self, arguments: &Arguments) -> Result<Answer> {
        let (owner, file) = (self.owner(arguments)?, arguments.given("file").unwrap_or("now"));
        let bytes = self.store.read_context(&owner, serde_json::from_value::<Part>(file.into())?)?;
        let summary = match &bytes {
            Some(bytes) => format!("context/{file} @ {owner} ({} bytes)", bytes.len()),
            None => format!("context/{file} absent for {owner}"),
        };
        let text = decode_text(bytes.as_deref().unwrap_or_default());
        Ok((summary, json!({"identity": owner, "file": file, "text": text, "absent": bytes.is_none()})))
    }

    pub(super) fn write_context(&self, arguments: &Arguments) -> Result<Answer> {
        let author = self.author(arguments.given("identity"))?;
        let (path, bytes) = self.store.write_context(&author, arguments.text("body").as_bytes())?;
        let path = path.to_string_lossy();
        Ok((format!("wrote {bytes} bytes to {path}"), json!({"identity": author, "path": path, "bytes": bytes})))
    }

    pub(super) fn append_context(&self, arguments: &Arguments) -> Result<Answer> {
        let decision = Decision::new(arguments.text("decision"), arguments.text("why"))?;
        let author = self.author(arguments.given("identity"))?;
        let logged = self.store.log_decision(&author, &decision, arguments.given("timestamp"))?;
        let path = logged.path.to_string_lossy();
        let result = json!({"identity": author, "path": path, "filename": logged.name, "line": logged.line});
        Ok((format!("appended: {}", logged.name), result))
    }
}

/// A result is held in memory, so `size` adds up its messages, and bounds them.
fn located(message: &Message, size: &mut u64) -> Result<Value> {
    *size = size.saturating_add(message.document.meta().size);
    if Limit::Message.check(*size).is_err() {
        let mail = &message.mail;
        let cure = "stream it with `st message read --raw`";
        return Err(Failure::internal(format!("{mail} takes the result over the limit of 64 MiB; {cure}")));
    }
    Ok(serde_json::to_value(message.located())?)
}

fn resource_row(name: &FileName, Resource { url, title, tags, relation }: Resource) -> Value {
    json!({"filename": name, "url": url, "title": title, "tags": tags, "relation": relation})
}
