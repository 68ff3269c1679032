//! What each tool does: the same calls to the store as its verb on the command line.
//!
//! The doc comment of a field is what the model reads about it.

pub(super) mod mail;
pub(super) mod notes;
pub(super) mod team;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use smalltalk_store::header::split_tags;
use smalltalk_store::{Agent, Store};

use super::catalog::{self, Offer};
use super::failure::Failure;
use crate::identity;

/// Clients drop the connection at a line of 10 MiB, so a larger result is not given twice.
const MAX_REPEATED: usize = 3 << 20;

type Result<T, E = Failure> = std::result::Result<T, E>;

/// A one-line summary, and the structured result.
pub type Answer<T> = Result<(String, T)>;

/// The tools of one agent.
#[derive(Clone)]
pub struct Tools {
    pub store: Store,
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

impl Tools {
    /// The result of `tools/call`. Some harnesses show the model only `content`, so the data goes there too.
    pub fn call(&self, name: &str, arguments: Map<String, Value>, offer: Offer) -> Value {
        let answer = catalog::find(name, offer).and_then(|tool| {
            self.store.settle();
            self.store.tidy_holds().iter().for_each(super::log);
            (tool.run)(self, arguments)
        });
        answer.map_or_else(Failure::into_result, |(summary, structured)| {
            let data = Some(structured.to_string()).filter(|data| data.len() <= MAX_REPEATED);
            let data = data.unwrap_or_else(|| "Too large to repeat as text; use the `st` command instead.".into());
            let mut result = json!({"content": [{"type": "text", "text": summary}, {"type": "text", "text": data}]});
            result["structuredContent"] = structured;
            result
        })
    }

    /// The agent to look at.
    fn owner(&self, named: Option<String>) -> Result<Agent> {
        given(named).map_or(Ok(self.agent.clone()), |name| Ok(identity::resolve(&self.store, Some(&name))?))
    }

    /// The agent to write as.
    fn author(&self, named: Option<String>) -> Result<Agent> {
        given(named).map_or(Ok(self.agent.clone()), |name| Ok(identity::resolve_author(&self.store, Some(&name))?))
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
