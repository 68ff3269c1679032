//! `st resource`.

use std::io::Write;

use anyhow::{Context, Result};
use serde::Serialize;
use smalltalk_store::header::BodyText;
use smalltalk_store::resources::Resource;
use smalltalk_store::{Agent, FileName, MessageId};

use crate::output::{Out, body};
use crate::request::args::{OwnedFile, given, tags};
use crate::request::{identity, input, locate};

super::group! {
    /// Publish a link
    Add(Add),
    /// List an agent's resources
    Ls(Ls),
    /// Print a resource
    Read(Read),
    /// Delete one of your resources
    #[command(visible_alias = "remove")]
    Rm(Rm),
}

#[derive(clap::Args)]
struct Add {
    /// Any URL, such as https://example.com/pull/9 or mailto:bob@example.com, or - for stdin
    #[arg(value_name = "url")]
    url: Option<String>,
    /// A title
    #[arg(long)]
    title: Option<String>,
    /// Tags, with commas between them; may be repeated
    #[arg(long, value_name = "T,T")]
    tag: Vec<String>,
    /// What you have to do with it, such as owns, relates-to or depends-on
    #[arg(long)]
    relation: Option<String>,
    /// Read a description from stdin
    #[arg(long)]
    body_stdin: bool,
}

impl Add {
    fn run(self, out: &mut Out) -> Result<()> {
        let url = input::line(given(&self.url).context("resource add requires a <url>")?)?;
        let resource = Resource { url, title: self.title, tags: tags(&self.tag), relation: self.relation };
        resource.header()?.render()?;
        identity::name(None)?;
        let body = if self.body_stdin { input::stdin()? } else { Vec::new() };
        Ok(out.names([&locate::client()?.add_resource(&resource, &body)?])?)
    }
}

#[derive(clap::Args)]
struct Ls {
    /// Whose resources [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// Print a JSON array of names
    #[arg(long)]
    json: bool,
}

impl Ls {
    fn run(self, out: &mut Out) -> Result<()> {
        let client = locate::client()?;
        let names = client.store().resources(&client.agent(self.agent.as_deref())?)?;
        Ok(if self.json { out.json(&names) } else { out.names(&names) }?)
    }
}

#[derive(clap::Args)]
struct Read {
    #[command(flatten)]
    file: OwnedFile,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Whole<'a> {
    identity: Agent,
    filename: FileName,
    #[serde(flatten)]
    resource: Resource,
    body: BodyText<'a>,
}

impl Read {
    fn run(self, out: &mut Out) -> Result<()> {
        let (named, file) = self.file.split("resource read requires [<identity>] <filename>")?;
        let filename = MessageId::from_file_name(file)?.file_name();
        let client = locate::client()?;
        let identity = client.agent(named)?;
        let document = client.store().open_resource(&identity, &filename)?;
        let resource = Resource::of(&document);
        if self.json {
            return Ok(out.json(&Whole { identity, filename, resource, body: BodyText(&document) })?);
        }
        out.field("url", Some(&resource.url))?;
        out.field("title", resource.title.as_deref())?;
        out.tags(&resource.tags)?;
        out.field("relation", resource.relation.as_deref())?;
        if document.meta().size > document.head().body_offset {
            writeln!(out)?;
        }
        body::print_lines(out, &document)
    }
}

#[derive(clap::Args)]
struct Rm {
    /// The resource's file name
    #[arg(value_name = "file")]
    file: Option<String>,
}

impl Rm {
    fn run(self, out: &mut Out) -> Result<()> {
        let file = given(&self.file).context("resource rm requires a <filename>")?;
        let name = MessageId::from_file_name(file)?.file_name();
        let client = locate::client()?;
        client.remove_resource(&name)?;
        Ok(writeln!(out, "{}/{name}: removed", client.me()?)?)
    }
}
