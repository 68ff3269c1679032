//! What each tool does: the same calls to the client as its verb on the command line.
//!
//! The doc comment of a field is what the model reads about it.

pub(super) mod jobs;
pub(super) mod mail;
pub(super) mod notes;
pub(super) mod team;

use schemars::JsonSchema;
use serde::Deserialize;
use smalltalk_store::header::split_tags;
use smalltalk_store::{Agent, Client, Store};

use super::failure::Failure;

type Result<T, E = Failure> = std::result::Result<T, E>;

/// A one-line summary, and the structured result.
pub type Answer<T> = Result<(String, T)>;

/// The tools of one agent.
#[derive(Clone)]
pub struct Tools {
    pub client: Client,
    /// Who the client acts as.
    pub agent: Agent,
}

#[derive(Deserialize, JsonSchema)]
pub struct Whose {
    /// Whose folder. Yours by default.
    identity: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    /// The file's name, such as 1780000000000-k3m9qa.md.
    filename: String,
    /// Whose folder. Yours by default.
    identity: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("properties" = {}))]
pub struct Nothing {}

impl Tools {
    pub fn store(&self) -> &Store {
        self.client.store()
    }
}

/// As on the command line, an empty value counts as not given.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn tags(given: &[String]) -> Vec<String> {
    given.iter().flat_map(|text| split_tags(text)).collect()
}

/// The store's own JSON for a thing, as the type that describes it, so that a tool and `--json` cannot differ.
fn described<T: serde::de::DeserializeOwned>(thing: impl serde::Serialize) -> Result<T> {
    Ok(serde_json::from_value(serde_json::to_value(thing)?)?)
}
