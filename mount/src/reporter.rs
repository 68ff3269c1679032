//! Where every event goes: to the log, and to its caller's `.st/why`.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smalltalk_store::text::{one_line, shell_path};
use smalltalk_store::violations::{Hint, Kind, Log, Rule, Violation};
use smalltalk_store::{LocalState, unix_millis};

use crate::auditor::News;
use crate::caller::Witness;
use crate::recent::Recent;
use crate::world::{Clock, Processes};

const AFTERMATH: Duration = Duration::from_millis(250);

pub(crate) struct Reporter {
    log: Mutex<Log>,
    why: Mutex<Recent<Why>>,
    auditor: Sender<News>,
    clock: Arc<dyn Clock>,
    processes: Arc<dyn Processes>,
}

#[derive(Clone, Default)]
struct Why {
    refusal: Option<Arc<str>>,
    /// Who was refused, and when.
    refused: Option<(Option<u32>, Instant)>,
    /// Shown instead, while the caller's latest failure was a name that is not there.
    aside: Option<Arc<str>>,
}

/// Something to report.
pub(crate) struct Event<'a> {
    pub kind: Kind,
    pub rule: Rule,
    pub op: &'a str,
    pub path: &'a Path,
    pub by: &'a Witness,
    pub hint: &'a Hint,
}

impl Reporter {
    pub fn new(
        state: &LocalState,
        auditor: Sender<News>,
        clock: Arc<dyn Clock>,
        processes: Arc<dyn Processes>,
    ) -> Self {
        Self { log: Mutex::new(Log::new(state)), why: Mutex::default(), auditor, clock, processes }
    }

    pub fn report(&self, event: Event<'_>) {
        let Event { kind, rule, op, path, by, hint } = event;
        if kind != Kind::Notice || rule == Rule::NoSender {
            let text = explain(&format!("{kind} ({rule}): {op} {}", shell_path(path)), hint);
            self.why
                .lock()
                .put(by, Why { refusal: Some(text), refused: Some((by.pid, self.clock.monotonic())), aside: None });
        }
        self.log(Violation {
            ts: unix_millis(self.clock.wall()),
            kind,
            agent: by.agent.clone(),
            pid: by.pid,
            command: by.pid.and_then(|pid| self.processes.command(pid)),
            ..Violation::found(rule, op, path, hint)
        });
    }

    pub fn log(&self, violation: Violation) {
        if self.log.lock().record(violation, self.clock.monotonic()) {
            self.tell_auditor(News::Folding);
        }
    }

    pub fn tell_auditor(&self, news: News) {
        // Only a core that is driven by hand has no auditor listening.
        let _ = self.auditor.send(news);
    }

    /// Writes the counts of repeats that are due, and says when the next one is.
    pub fn flush(&self) -> Option<Instant> {
        self.log.lock().flush(self.clock.monotonic())
    }

    pub fn close(&self) {
        self.log.lock().close();
    }

    /// Explains something that is no violation, or with `None` takes that explanation back.
    pub fn set_aside(&self, by: &Witness, aside: Option<(&str, &Hint)>) {
        let mut why = self.why.lock();
        let earlier = why.get(by).map(|(_, why)| why.clone()).unwrap_or_default();
        // `mv` and others look at their arguments after a refusal, which must stay the explanation.
        let is_aftermath =
            earlier.refused.is_some_and(|(pid, when)| pid == by.pid && self.clock.monotonic() < when + AFTERMATH);
        if aside.is_some() && !is_aftermath || earlier.aside.is_some() {
            why.put(by, Why { aside: aside.map(|(headline, hint)| explain(headline, hint)), ..earlier });
        }
    }

    pub fn why(&self, by: &Witness) -> Option<Arc<str>> {
        self.why.lock().get(by).and_then(|(_, why)| why.aside.clone().or_else(|| why.refusal.clone()))
    }
}

fn explain(headline: &str, hint: &Hint) -> Arc<str> {
    format!("{headline}\n{}:\n  {}\n", one_line(&hint.advice), hint.command).into()
}
