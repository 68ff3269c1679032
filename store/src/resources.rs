//! Resources: the links that an agent shows to its peers.

use serde::Serialize;

pub use crate::header::URL;
use crate::header::{RELATION, TITLE};
use crate::text::is_control;
use crate::{Agent, Document, Error, FileName, Folder, Header, MessageId, Place, Result, Role, Store};

/// Whether `text` is one line of `scheme://anything` or `scheme:no-spaces`.
pub(crate) fn is_url(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once(':') else { return false };
    scheme.starts_with(|first: char| first.is_ascii_lowercase())
        && scheme.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'+' | b'.' | b'-'))
        && !rest.contains(is_control)
        && match rest.strip_prefix("//") {
            Some(address) => !address.is_empty(),
            None => !rest.is_empty() && !rest.contains(char::is_whitespace),
        }
}

/// The header of a resource that has only a URL.
pub fn header(url: &str) -> Result<Header> {
    Resource { url: url.into(), ..Resource::default() }.header()
}

/// What a resource's header says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Resource {
    /// The URL; empty if a file has none.
    pub url: String,
    /// The title.
    pub title: Option<String>,
    /// The tags.
    pub tags: Vec<String>,
    /// What the agent has to do with it, in free text.
    pub relation: Option<String>,
}

impl Resource {
    /// Reads the resource in `document`.
    pub fn of(document: &Document) -> Self {
        let Some(header) = document.header() else { return Self::default() };
        let get = |key| header.get(key).map(String::from);
        Self {
            url: get(URL).unwrap_or_default(),
            title: get(TITLE),
            tags: header.tags().to_vec(),
            relation: get(RELATION),
        }
    }

    /// Its header, or [`Error::InvalidUrl`].
    pub fn header(&self) -> Result<Header> {
        if !is_url(&self.url) {
            return Err(Error::InvalidUrl(self.url.clone()));
        }
        let mut header = Header::default();
        header
            .set(URL, &self.url)
            .set(TITLE, self.title.as_deref().unwrap_or_default())
            .set_tags(&self.tags)
            .set(RELATION, self.relation.as_deref().unwrap_or_default());
        Ok(header)
    }
}

fn place(agent: &Agent) -> Place {
    Place::Folder(agent.clone(), Folder::Resources)
}

impl Store {
    /// Writes a resource with `body` unchanged, and returns its name.
    pub(crate) fn add_resource(&self, agent: &Agent, resource: &Resource, body: &[u8]) -> Result<FileName> {
        let staged = self.stage_parts(&place(agent), &[resource.header()?.render()?.as_bytes(), body])?;
        self.publish_new(staged, || Ok(MessageId::fresh()?.file_name()))
    }

    /// The names of `agent`'s resources, in order.
    pub fn resources(&self, agent: &Agent) -> Result<Vec<FileName>> {
        let mut names = self.files_with_role(&place(agent), Role::Resource)?;
        self.leave_out_removed(&place(agent), &mut names);
        Ok(names)
    }

    /// Opens a resource; see [`Resource::of`].
    pub fn open_resource(&self, agent: &Agent, name: &FileName) -> Result<Document> {
        name.message_id().ok_or_else(|| name.invalid())?;
        self.open_document(&place(agent), name)?.ok_or_else(|| Error::NoSuchResource(agent.clone(), name.clone()))
    }

    /// Deletes a resource.
    pub(crate) fn remove_resource(&self, agent: &Agent, name: &FileName) -> Result<()> {
        name.message_id().ok_or_else(|| name.invalid())?;
        match self.dir(&place(agent))? {
            Some(dir) if dir.stat_file(name)?.is_some() && self.remove_for_good(&place(agent), name)? => {
                self.sync_dir(&dir)
            }
            _ => Err(Error::NoSuchResource(agent.clone(), name.clone())),
        }
    }
}
