//! The tools for an agent's links and working notes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smalltalk_store::context::{Decision, Part};
use smalltalk_store::header::decode_text;
use smalltalk_store::resources::Resource;
use smalltalk_store::text::counted;
use smalltalk_store::{Agent, FileName, MessageId};

use super::{Answer, Tools, Which, Whose, given, tags};
use crate::mcp::schema::{Text, Word};

#[derive(Deserialize, JsonSchema)]
pub struct NewLink {
    /// A URL with a scheme.
    url: String,
    /// One line.
    title: Option<String>,
    /// Short labels.
    #[serde(default)]
    tags: Vec<String>,
    /// What you have to do with it, such as `owns` or `reviews`.
    relation: Option<String>,
    /// Notes, in markdown.
    #[serde(default)]
    body: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Added {
    filename: Text<FileName>,
    identity: Text<Agent>,
}

pub fn add_resource(Tools { client, agent }: &Tools, link: NewLink) -> Answer<Added> {
    let resource =
        Resource { url: link.url, title: given(link.title), tags: tags(&link.tags), relation: given(link.relation) };
    let name = client.add_resource(&resource, link.body.as_bytes())?;
    Ok((format!("added: {agent}/{name}"), Added { filename: Text(name), identity: Text(agent.clone()) }))
}

#[derive(Serialize, JsonSchema)]
struct Link {
    filename: Text<FileName>,
    url: String,
    title: Option<String>,
    tags: Vec<String>,
    relation: Option<String>,
}

impl Link {
    fn new(name: &FileName, Resource { url, title, tags, relation }: Resource) -> Self {
        Self { filename: Text(name.clone()), url, title, tags, relation }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Links {
    identity: Text<Agent>,
    resources: Vec<Link>,
}

pub fn list_resources(Tools { client, agent }: &Tools, Whose { identity }: Whose) -> Answer<Links> {
    let owner = given(identity).as_deref().map_or(Ok(agent.clone()), Agent::new)?;
    let open = |name| Some(Link::new(name, Resource::of(&client.store().open_resource(&owner, name).ok()?)));
    let names = client.store().resources(&owner)?;
    let resources: Vec<_> = names.iter().filter_map(open).collect();
    Ok((counted(resources.len(), "resource"), Links { identity: Text(owner), resources }))
}

#[derive(Serialize, JsonSchema)]
pub struct LinkWithNotes {
    #[serde(flatten)]
    link: Link,
    identity: Text<Agent>,
    body: String,
}

pub fn read_resource(tools: &Tools, which: Which) -> Answer<LinkWithNotes> {
    let name = MessageId::from_file_name(&which.filename)?.file_name();
    let owner = tools.client.agent(which.identity.as_deref())?;
    let document = tools.store().open_resource(&owner, &name)?;
    let link = Link::new(&name, Resource::of(&document));
    let summary = format!("{owner}/{name}: {}", link.url);
    Ok((summary, LinkWithNotes { link, identity: Text(owner), body: document.body_text()? }))
}

#[derive(Deserialize, JsonSchema)]
pub struct OwnFile {
    /// The file's name, such as 1780000000000-k3m9qa.md.
    filename: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Removed {
    identity: Text<Agent>,
    filename: Text<FileName>,
    removed: bool,
}

pub fn remove_resource(Tools { client, agent }: &Tools, OwnFile { filename }: OwnFile) -> Answer<Removed> {
    let name = MessageId::from_file_name(&filename)?.file_name();
    client.remove_resource(&name)?;
    let summary = format!("removed: {agent}/{name}");
    Ok((summary, Removed { identity: Text(agent.clone()), filename: Text(name), removed: true }))
}

#[derive(Deserialize, JsonSchema)]
pub struct WhichNotes {
    /// Whose folder. Yours by default.
    identity: Option<String>,
    /// The present state (the default), the log of decisions, or both.
    #[serde(default)]
    file: Word<Part>,
}

#[derive(Serialize, JsonSchema)]
pub struct Notes {
    identity: Text<Agent>,
    file: Word<Part>,
    text: String,
    absent: bool,
}

pub fn read_context(tools: &Tools, WhichNotes { identity, file }: WhichNotes) -> Answer<Notes> {
    let owner = tools.client.agent(identity.as_deref())?;
    let part = super::described::<String>(file)?;
    let bytes = tools.store().read_context(&owner, file.0)?;
    let summary = match &bytes {
        Some(bytes) => format!("context/{part} @ {owner} ({} bytes)", bytes.len()),
        None => format!("context/{part} absent for {owner}"),
    };
    let text = decode_text(bytes.as_deref().unwrap_or_default()).into();
    Ok((summary, Notes { identity: Text(owner), file, text, absent: bytes.is_none() }))
}

#[derive(Deserialize, JsonSchema)]
pub struct NewNotes {
    /// The text, in markdown.
    body: String,
    /// Whose folder. Yours by default.
    identity: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Written {
    identity: Text<Agent>,
    path: String,
    bytes: usize,
}

pub fn write_context(tools: &Tools, NewNotes { body, identity }: NewNotes) -> Answer<Written> {
    let (path, bytes) = tools.client.write_context(identity.as_deref(), body.as_bytes())?;
    let author = tools.client.name(identity.as_deref())?;
    let path = path.to_string_lossy().into_owned();
    Ok((format!("wrote {bytes} bytes to {path}"), Written { identity: Text(author), path, bytes }))
}

#[derive(Deserialize, JsonSchema)]
pub struct NewDecision {
    /// What was decided, in one line.
    decision: String,
    /// The reason, in one line.
    why: String,
    /// When, in ISO 8601. Now by default.
    timestamp: Option<String>,
    /// Whose folder. Yours by default.
    identity: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Logged {
    identity: Text<Agent>,
    path: String,
    filename: Text<FileName>,
    line: String,
}

pub fn append_context(tools: &Tools, new: NewDecision) -> Answer<Logged> {
    let decision = Decision::new(&new.decision, &new.why)?;
    let logged = tools.client.log_decision(new.identity.as_deref(), &decision, given(new.timestamp).as_deref())?;
    let author = tools.client.name(new.identity.as_deref())?;
    let summary = format!("appended: {}", logged.name);
    let path = logged.path.to_string_lossy().into();
    Ok((summary, Logged { identity: Text(author), path, filename: Text(logged.name), line: logged.line }))
}
