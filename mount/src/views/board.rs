//! `tasks/<state>/<agent>.<file>`: every agent's tasks, by state.

use std::collections::BTreeSet;
use std::path::PathBuf;

use smalltalk_store::tasks::{OTHER, State, Task, is_task};
use smalltalk_store::text::{shell_path, slug};
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, Document, FileName, Folder, Place, Result, Store};

use super::{Content, Sources, View};
use crate::identity::Caller;
use crate::model::{Board, Paths, ViewNode};
use crate::slow::Attempt;
use crate::tree::Slow;

/// A state other than the four gets a column too, so that no task is hidden.
fn column(task: &Task) -> Option<FileName> {
    // A slug drops letters, and what is left must not pass for a state that the task is not in.
    let name = Some(slug(&task.status, 32)).filter(|name| !name.is_empty() && State::from_word(name) == task.state());
    FileName::new(name.as_deref().unwrap_or(OTHER)).ok()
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
    fn content(&self, sources: &Sources, _: &Caller) -> Attempt<Option<Content>> {
        Ok(match self {
            Self::Column(name) if name.to_str().and_then(State::from_word).is_none() => {
                let (columns, name) = (Self::Top.entries(sources), name.clone());
                sources
                    .findings
                    .exists
                    .get(self.clone().into(), move || Ok(columns()?.contains(&name)))?
                    .then_some(Content::Folder)
            }
            Self::Top | Self::Column(_) => Some(Content::Folder),
            Self::Card(card) => find(&sources.tree.store, card).map(|(place, name)| Content::Plain(place, name)),
        })
    }

    fn child(&self, name: &FileName, _: &Sources) -> Attempt<Option<ViewNode>> {
        Ok(match self {
            Self::Top => Some(Self::Column(name.clone()).into()),
            Self::Column(column) => Some(Self::Card(Box::new((column.clone(), name.clone()))).into()),
            Self::Card(_) => None,
        })
    }

    fn entries(&self, sources: &Sources) -> Slow<Vec<FileName>> {
        let (this, store) = (self.clone(), sources.tree.store.clone());
        Box::new(move || {
            let (cards, usual) =
                (cards(&store)?.into_iter(), State::ALL.iter().flat_map(|state| FileName::new(state.as_str())));
            let names: BTreeSet<_> = match this {
                Self::Column(wanted) => cards.filter(|(column, _)| *column == wanted).map(|(_, name)| name).collect(),
                _ => cards.map(|(column, _)| column).chain(usual).collect(),
            };
            Ok(names.into_iter().collect())
        })
    }

    fn quotes(&self, sources: &Sources) -> Slow<Vec<PathBuf>> {
        sources.everyones(if matches!(self, Self::Column(_)) { &[Folder::Tasks] } else { &[] })
    }

    fn instead(&self, sources: &Sources, paths: &Paths) -> Attempt<Option<Hint>> {
        let Self::Card(card) = self else { return Ok(None) };
        Ok(find(&sources.tree.store, card).map(|(place, name)| {
            let path = shell_path(paths.of(&place).join(name));
            let command = format!("sed -i 's/^status:.*/status: done/' {path}");
            Hint::new("Its owner moves a task by editing the status in the task's own file", command)
        }))
    }
}
