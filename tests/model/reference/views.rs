//! The views, worked out afresh from the whole tree each time.

use std::collections::{BTreeMap, BTreeSet};

use super::names::*;
use super::{File, Model};

impl Model {
    fn mail(&self) -> impl Iterator<Item = &File> {
        self.files
            .iter()
            .filter(|file| matches!(place(&file.path), Place::Inbox | Place::Archive) && !self.is_twin(file))
    }

    fn message(&self, name: &str) -> Option<Text> {
        self.mail().find(|file| split(&file.path).1 == name).map(|file| Text::parse(&file.text))
    }

    pub(super) fn subject_of(&self, name: &str) -> Option<String> {
        self.message(name)?.header.remove("subject")
    }

    /// The name at which following `in-reply-to` ends: a message with no parent, or a missing one.
    fn origin(&self, name: &str) -> String {
        let parent = self.message(name).and_then(|mut text| text.header.remove("in-reply-to"));
        parent.map_or(name.into(), |parent| self.origin(&parent))
    }

    fn thread_folder(&self, name: &str) -> Option<String> {
        self.message(name)?;
        let origin = self.origin(name);
        let orphans = self.mail().filter(|file| Text::parse(&file.text).get("in-reply-to") == Some(&origin));
        let root =
            if self.message(&origin).is_some() { &origin } else { orphans.map(|file| split(&file.path).1).min()? };
        let slug = self.subject_of(root).map(|subject| {
            let words = subject.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
            format!("-{}", words.collect::<Vec<_>>().join("-").to_lowercase())
        });
        Some(format!("by-thread/{}{}", id_of(root)?, slug.unwrap_or_default()))
    }

    /// Every file in the views but the transcripts. Where several files have one name, any of them may show.
    pub fn views(&self) -> BTreeMap<String, BTreeSet<String>> {
        let mut views = BTreeMap::<_, BTreeSet<_>>::new();
        for file in self.mail() {
            let name = split(&file.path).1;
            if place(&file.path) == Place::Inbox && !is_attachment(name) {
                views.entry(format!("unread/{}/{name}", owner(&file.path))).or_default().insert(file.text.clone());
            }
            if let Some(folder) = id_of(name).and_then(|id| self.thread_folder(&format!("{id}.md"))) {
                views.entry(format!("{folder}/{name}")).or_default().insert(file.text.clone());
            }
            if let Some(sender) =
                Text::parse(&file.text).get("from").filter(|_| id_of(name).is_some() && !is_attachment(name))
            {
                views.entry(format!(".st/sent/{sender}/{name}")).or_default().insert(file.text.clone());
            }
        }
        for agent in self.folders.iter().filter(|folder| !folder.contains('/')) {
            let status = match self.file(&format!("{agent}/status")) {
                None => "offline",
                Some(file) if (self.now - file.changed) as i64 + self.skew > 15 * 60 => "unknown",
                Some(file) => file.text.trim(),
            };
            let unread = views.keys().filter(|path| split(path).0 == format!("unread/{agent}")).count();
            let name = self.file(&format!("{agent}/name")).and_then(|file| file.text.lines().next()).unwrap_or("");
            views.insert(format!("members/{agent}"), [format!("{agent}\t{status}\t{unread}\t{name}\n")].into());
        }
        views
    }
}
