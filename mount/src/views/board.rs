//! `tasks/<state>/<agent>.<file>`: every agent's tasks, by state.

use std::collections::BTreeSet;
use std::path::PathBuf;

use smalltalk_store::tasks::{State, Task, is_task};
use smalltalk_store::text::{shell_path, slug};
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, Document, FileName, Folder, Place, Result, Store};

use super::{Content, Sources, View, ViewNode};
use crate::caller::Caller;

pub(super) const NAME: &str = "tasks";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Board {
    Top,
    Column(FileName),
    /// A column, and a name in it.
    Card(Box<(FileName, FileName)>),
}

/// A state other than the four gets a column too, so that no task is hidden.
fn column(task: &Task) -> Option<FileName> {
    FileName::new(slug(&task.status, 32)).or_else(|_| FileName::new("other")).ok()
}

/// Every task's column and name.
fn cards(store: &Store) -> Result<Vec<(FileName, FileName)>> {
    let card = |agent: &Agent, task: &Task| {
        Some((
            column(task)?,
            FileName::from_bytes(&[agent.as_str().as_bytes(), b".", task.name.as_bytes()].concat()).ok()?,
        ))
    };
    let of_agent =
        |agent: Agent| store.tasks(&agent).unwrap_or_default().into_iter().filter_map(move |task| card(&agent, &task));
    Ok(store.agent_folders()?.into_iter().flat_map(of_agent).collect())
}

/// An agent's name may hold dots too, so each dot is tried.
fn find(store: &Store, (wanted, card): &(FileName, FileName)) -> Option<(Place, FileName)> {
    let bytes = card.as_bytes();
    (0..bytes.len()).filter(|dot| bytes[*dot] == b'.').find_map(|dot| {
        let place = Place::Folder(Agent::new(str::from_utf8(&bytes[..dot]).ok()?).ok()?, Folder::Tasks);
        let name = FileName::from_bytes(&bytes[dot + 1..]).ok().filter(is_task)?;
        let document = Document::open(&store.dir(&place).ok()??, &name).ok()??;
        (column(&Task::of(&name, &document))? == *wanted).then_some((place, name))
    })
}

impl View for Board {
    fn path(&self) -> PathBuf {
        match self {
            Self::Top => NAME.into(),
            Self::Column(column) => Self::Top.path().join(column),
            Self::Card(card) => Self::Top.path().join(&card.0).join(&card.1),
        }
    }

    fn is_folder(&self) -> bool {
        !matches!(self, Self::Card(_))
    }

    fn content(&self, sources: &mut Sources, _: &Caller) -> Result<Option<Content>> {
        Ok(match self {
            Self::Column(name) if name.to_str().and_then(State::from_word).is_none() => {
                Self::Top.entries(sources)?.contains(name).then_some(Content::Folder)
            }
            Self::Top | Self::Column(_) => Some(Content::Folder),
            Self::Card(card) => find(&sources.store, card).map(|(place, name)| Content::Plain(place, name)),
        })
    }

    fn child(&self, name: &FileName, _: &mut Sources) -> Option<ViewNode> {
        match self {
            Self::Top => Some(Self::Column(name.clone()).into()),
            Self::Column(column) => Some(Self::Card(Box::new((column.clone(), name.clone()))).into()),
            Self::Card(_) => None,
        }
    }

    fn entries(&self, sources: &mut Sources) -> Result<Vec<FileName>> {
        let cards = cards(&sources.store)?.into_iter();
        let names: BTreeSet<_> = match self {
            Self::Column(wanted) => cards.filter(|(column, _)| column == wanted).map(|(_, name)| name).collect(),
            _ => cards
                .map(|(column, _)| column)
                .chain(State::ALL.iter().flat_map(|state| FileName::new(state.as_str())))
                .collect(),
        };
        Ok(names.into_iter().collect())
    }

    fn instead(&self, sources: &mut Sources) -> Option<Hint> {
        let Self::Card(card) = self else { return None };
        let (place, name) = find(&sources.store, card)?;
        let command =
            format!("sed -i 's/^status:.*/status: done/' {}", shell_path(sources.paths.of(&place).join(name)));
        Some(Hint::new("Its owner moves a task by editing the status in the task's own file", command))
    }
}
