//! `overview`: the caller's `st overview`.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use smalltalk_store::overview::{self, Cache, DEFAULT_RECENT};
use smalltalk_store::watch::Bell;
use smalltalk_store::{Result, Store};

use super::{Content, Need, Sources, View};
use crate::caller::Caller;

pub(super) const NAME: &str = "overview";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Overview;

impl View for Overview {
    fn path(&self) -> PathBuf {
        NAME.into()
    }

    fn is_folder(&self) -> bool {
        false
    }

    fn content(&self, sources: &mut Sources, caller: &Caller) -> Result<Option<Content>> {
        Ok(Content::text(match (caller.agent(), &sources.surveyor.survey.lock().latest) {
            (None, _) => format!("You are unknown. Say who you are:\n  {}\n", sources.paths.introduce("alice")),
            (Some(agent), Ok(overview)) => overview.render(agent, sources.clock.wall()),
            (Some(_), Err(problem)) => format!("{problem}\n"),
        }))
    }

    fn need(&self) -> Need {
        Need::Overview
    }
}

/// Gathers the overview on a thread of its own, since that takes a `stat` of all the mail.
pub(crate) struct Surveyor {
    store: Store,
    bell: Bell,
    cache: Mutex<Cache>,
    survey: Mutex<Survey>,
}

struct Survey {
    /// The version of the tree that `latest` is of.
    version: u64,
    latest: Result<overview::Overview, String>,
    is_under_way: bool,
}

impl Surveyor {
    pub fn new(store: &Store, bell: Bell) -> Self {
        let survey = Survey { version: 0, latest: Err(String::new()), is_under_way: false };
        Self { store: store.clone(), bell, cache: Mutex::default(), survey: Mutex::new(survey) }
    }

    /// Whether the overview is of `version` or later. If not, the bell rings when it may be.
    pub fn has_reached(self: &Arc<Self>, version: u64, current: u64) -> bool {
        let mut survey = self.survey.lock();
        if survey.version < version && !survey.is_under_way {
            let this = self.clone();
            match std::thread::Builder::new().name("overview".into()).spawn(move || this.gather(current)) {
                Ok(_) => survey.is_under_way = true,
                Err(error) => {
                    *survey = Survey { version: current, latest: Err(error.to_string()), is_under_way: false }
                }
            }
        }
        survey.version >= version
    }

    fn gather(&self, version: u64) {
        let latest = overview::Overview::gather(&self.store, DEFAULT_RECENT, &mut self.cache.lock());
        *self.survey.lock() =
            Survey { version, latest: latest.map_err(|error| error.to_string()), is_under_way: false };
        self.bell.ring();
    }
}
