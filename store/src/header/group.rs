//! The keys that tie the copies of one message together.

use super::{CC, COPY_OF, Field, Header, TO, Value, scalar};
use crate::{Agent, MessageId};

impl Header {
    /// The agents that `cc` lists, each once. An item that is no agent's name is left out.
    pub fn cc(&self) -> Vec<Agent> {
        distinct(self.items(CC).iter().filter_map(|item| typed_name(item)))
    }

    /// The first copy of the message that this one is a later copy of.
    pub fn copy_of(&self) -> Option<MessageId> {
        MessageId::from_reference(self.get(COPY_OF)?)
    }

    /// Marks this as one copy of a message to `recipients`. The first copy has no `first`.
    pub fn set_group(&mut self, recipients: &[Agent], first: Option<MessageId>) -> &mut Self {
        self.put(CC, Value::List(recipients.iter().map(Agent::to_string).collect()), self.entries.len());
        // A text that was copied from another group must not join that one.
        self.remove(COPY_OF).set(COPY_OF, &first.map(|id| format!("{id}.md")).unwrap_or_default())
    }

    /// Every word of `to` and `cc` that could be an agent's name, each once. Prose such as
    /// `to: the team` gives words too, so keep those that are agents.
    pub fn addressees(&self) -> Vec<Agent> {
        let items = [self.items(TO), self.items(CC)].concat();
        let words = items.iter().flat_map(|item| item.split(|c: char| c.is_whitespace() || ";&".contains(c)));
        distinct(words.filter(|word| *word != "and").filter_map(typed_name))
    }

    fn items(&self, key: &str) -> Vec<String> {
        self.fields().rfind(|field| field.key == key).map(Field::items).unwrap_or_default()
    }
}

impl Field {
    /// The value as a list. It is kept as text, so that it is written back as it was typed.
    pub(super) fn items(&self) -> Vec<String> {
        let text = match (&self.value, self.source.as_deref().and_then(|source| source.split_once(':'))) {
            (Value::List(items), _) => return items.clone(),
            (_, Some((_, typed))) => typed,
            (Value::Text(text), None) => text,
        };
        let lines: Vec<_> = text.lines().map(|line| line.split(" #").next().unwrap_or(line)).collect();
        lines.split_first().map_or(Vec::new(), |(first, more)| scalar::list(first.trim(), more))
    }
}

fn typed_name(word: &str) -> Option<Agent> {
    Agent::new(&word.trim().trim_start_matches('@').to_ascii_lowercase()).ok()
}

fn distinct(agents: impl Iterator<Item = Agent>) -> Vec<Agent> {
    let mut seen = std::collections::HashSet::new();
    agents.filter(|agent| seen.insert(agent.clone())).collect()
}
