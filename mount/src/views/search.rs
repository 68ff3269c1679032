//! `.st/search/<words>`: the newest messages that hold all the words. The name is the question, so
//! nothing is listed.

use std::path::PathBuf;
use std::sync::Arc;

use smalltalk_store::rows::{MAX_ROWS, Page};
use smalltalk_store::text::shell_path;
use smalltalk_store::{FileName, Folder, Mail};

use super::{Content, Need, Sources, View};
use crate::identity::Caller;
use crate::model::{Search, ViewNode, place_path};
use crate::slow::Attempt;
use crate::tree::Slow;

/// Starts a last word that passes over so many matches.
const SKIP: &str = "skip:";

fn words_and_skip(name: &FileName) -> (Vec<String>, usize) {
    let mut words: Vec<_> = name.to_string_lossy().split_whitespace().map(String::from).collect();
    let skip = words.last().and_then(|word| word.strip_prefix(SKIP)?.parse().ok());
    words.truncate(words.len() - usize::from(skip.is_some()));
    (words, skip.unwrap_or(0))
}

impl View for Search {
    fn content(&self, sources: &Sources, _: &Caller) -> Attempt<Option<Content>> {
        let Some(name) = &self.0 else { return Ok(Some(Content::Folder)) };
        let ((words, skip), store) = (words_and_skip(name), sources.tree.store.clone());
        let text = sources.findings.text.get(self.clone().into(), move || {
            let next = format!("{} {SKIP}{}", words.join(" "), skip.saturating_add(MAX_ROWS));
            let next = format!("add a word, or: cat {}", shell_path(ViewNode::from(Self(None)).path().join(next)));
            let path_of = |mail: &Mail| place_path(&mail.place()).join(&mail.name);
            Ok(Arc::from(Page::of_search(&store, &words, skip)?.render(path_of, &next).as_bytes()))
        });
        text.map(|text| Some(Content::Text(text)))
    }

    fn child(&self, name: &FileName, _: &Sources) -> Attempt<Option<ViewNode>> {
        Ok((!words_and_skip(name).0.is_empty()).then(|| Self(Some(name.clone())).into()))
    }

    fn is_made_at_open(&self) -> bool {
        self.0.is_some()
    }

    fn need(&self) -> Need {
        if self.0.is_some() { Need::Events } else { Need::Nothing }
    }

    fn quotes(&self, sources: &Sources) -> Slow<Vec<PathBuf>> {
        if self.0.is_some() {
            sources.everyones(&[Folder::Inbox, Folder::Archive])
        } else {
            Box::new(|| Ok(Vec::new()))
        }
    }
}
