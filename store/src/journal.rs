//! The journal: short notes for others to read, never edited once written.

pub use crate::header::TOPIC;
use crate::text::slug;
use crate::{Agent, Document, Error, FileName, Folder, Header, Place, Result, Role, Store};

const CHOSEN_SLUG_LENGTH: usize = 48;
const DERIVED_SLUG_LENGTH: usize = 40;
const DERIVED_SLUG_WORDS: usize = 8;

/// The name of an entry written at `millis`, with a slug made from `text`.
pub fn file_name(millis: u64, text: &str) -> FileName {
    FileName::dated(millis, &chosen_slug(text))
}

fn chosen_slug(text: &str) -> String {
    Some(slug(text, CHOSEN_SLUG_LENGTH)).filter(|slug| !slug.is_empty()).unwrap_or_else(|| "entry".into())
}

/// The slug of a body's first words, shortened by whole parts. It may be empty.
fn slug_of_body(body: &str) -> String {
    let words: Vec<_> = body.split_whitespace().take(DERIVED_SLUG_WORDS).collect();
    let mut slug = slug(&words.join(" "), DERIVED_SLUG_LENGTH + 2);
    if slug.len() > DERIVED_SLUG_LENGTH {
        slug.truncate(slug[..=DERIVED_SLUG_LENGTH].rfind('-').unwrap_or(DERIVED_SLUG_LENGTH));
    }
    slug
}

/// An entry to write.
#[derive(Clone, Debug, Default)]
pub struct NewEntry {
    /// The text, which is trimmed.
    pub body: String,
    /// Text for the name, in place of the body's first words.
    pub slug: Option<String>,
    /// The topic.
    pub topic: Option<String>,
    /// The tags.
    pub tags: Vec<String>,
}

impl NewEntry {
    /// The text before the body, which may be empty, or the reason why the entry cannot be written.
    pub fn header(&self) -> Result<String> {
        if self.body.trim().is_empty() {
            return Err(Error::Invalid("journal body is required, and this one is blank".into()));
        }
        let mut header = Header::default();
        header.set(TOPIC, self.topic.as_deref().unwrap_or_default()).set_tags(&self.tags);
        if header.is_empty() { Ok(String::new()) } else { header.render() }
    }
}

fn place(agent: &Agent) -> Place {
    Place::Folder(agent.clone(), Folder::Journal)
}

/// Checks that `name` could be an entry of `agent`'s.
pub fn entry_name(agent: &Agent, name: &str) -> Result<FileName> {
    let valid = FileName::new(name).ok().filter(|name| place(agent).role(name) == Role::JournalEntry);
    valid.ok_or_else(|| Error::Invalid(format!("invalid journal filename: {name}")))
}

impl Store {
    /// Writes an entry, and returns its name.
    pub(crate) fn add_journal_entry(&self, agent: &Agent, entry: &NewEntry) -> Result<FileName> {
        let slug = chosen_slug(&entry.slug.clone().unwrap_or_else(|| slug_of_body(&entry.body)));
        let header = entry.header()?;
        let parts = [&header, entry.body.trim(), "\n"].map(str::as_bytes);
        self.publish_dated(self.stage_parts(&place(agent), &parts)?, &slug)
    }

    /// The names of the entries written at `since` (Unix milliseconds) or later, newest first.
    pub fn journal(&self, agent: &Agent, since: u64) -> Result<Vec<FileName>> {
        let millis = |name: &FileName| name.to_str()?.get(..13)?.parse().ok();
        let mut names = self.files_with_role(&place(agent), Role::JournalEntry)?;
        names.retain(|name| millis(name) >= Some(since));
        names.reverse();
        Ok(names)
    }

    /// Opens an entry.
    pub fn open_journal_entry(&self, agent: &Agent, name: &FileName) -> Result<Document> {
        let document = self.open_document(&place(agent), name)?;
        document.ok_or_else(|| Error::Missing(format!("journal entry not found: {agent}/{name}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_derived_slug_drops_whole_parts() {
        let forty = "x".repeat(40);
        assert_eq!(slug_of_body("a b c d e f g h i"), "a-b-c-d-e-f-g-h");
        assert_eq!(
            slug_of_body("released build-417; rollback rehearsed without trouble"),
            "released-build-417-rollback-rehearsed"
        );
        assert_eq!(slug_of_body(&format!("{forty} y")), forty);
        assert_eq!(slug_of_body(&format!("{forty}xxx")), forty);
        assert_eq!(slug_of_body(&format!("a {} b", &forty[2..])), format!("a-{}", &forty[2..]));
        assert_eq!(file_name(7, "日本語").to_string(), "0000000000007-entry.md");
    }
}
