//! Choosing threads by what the user typed after `/`.

use smalltalk_store::text::fold;

use super::model::Thread;

/// Terms that must all match.
pub struct Filter(Vec<Term>);

enum Term {
    /// `@name`
    Person(String),
    /// `is:unread`
    Unread,
    Text(String),
}

impl Filter {
    pub fn parse(text: &str) -> Self {
        let term = |word: &str| match word.strip_prefix('@') {
            Some(name) => Term::Person(name.into()),
            None if word == "is:unread" => Term::Unread,
            None => Term::Text(word.into()),
        };
        Self(fold(text).split_whitespace().map(term).collect())
    }

    pub fn matches(&self, thread: &Thread) -> bool {
        self.0.iter().all(|term| match term {
            Term::Person(name) => thread.people.iter().any(|person| person.as_str() == name),
            Term::Unread => thread.unread_by().next().is_some(),
            Term::Text(text) => thread.search_text.contains(text),
        })
    }
}
