//! Where every refusal and event goes: to the log, and with a hint to its caller's `.st/why`.

mod auditor;
mod desk_hints;
mod hints;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

pub(crate) use auditor::{Auditor, Clue};
pub(crate) use desk_hints::no_such_agent;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use smalltalk_store::text::{one_line, shell_path};
use smalltalk_store::violations::{Hint, Kind, Log, Rule, Violation};
use smalltalk_store::{LocalState, Role, Store, format_age, unix_millis};

use crate::identity::{Actor, Caller, Principal, Recent};
use crate::model::{Fault, Node, Options, Paths, Reply};
use crate::rules::{Breach, Op, Rules};
use crate::sys::{Clock, Processes};
use crate::wire::packing;

const AFTERMATH: Duration = Duration::from_millis(250);

pub(crate) struct Reporter {
    pub options: Options,
    paths: Paths,
    desk_paths: Paths,
    store: Store,
    log: Mutex<Log>,
    pub why: Mutex<Recent<Why>>,
    auditor: Sender<Clue>,
    clock: Arc<dyn Clock>,
    processes: Arc<dyn Processes>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Why {
    refusal: Option<Arc<Explanation>>,
    /// The process that was refused, if the refusal was for a rule.
    refused: Option<Refused>,
    /// Shown instead, while the caller's latest surprise broke no rule.
    remark: Option<Arc<Explanation>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Refused {
    pid: Option<u32>,
    #[serde(with = "packing")]
    at: Instant,
}

#[derive(Serialize, Deserialize)]
struct Explanation {
    headline: String,
    hint: Hint,
    #[serde(with = "packing")]
    when: Instant,
}

/// Something to report.
pub(crate) struct Event<'a> {
    pub kind: Kind,
    pub rule: Rule,
    pub op: &'a str,
    pub path: &'a Path,
    pub by: &'a Actor,
    pub hint: Hint,
}

impl Reporter {
    pub fn new(
        store: &Store,
        state: &LocalState,
        options: Options,
        clock: Arc<dyn Clock>,
        processes: Arc<dyn Processes>,
    ) -> (Arc<Self>, Auditor) {
        let (auditor, clues) = mpsc::channel();
        let paths = Paths { mountpoint: options.mountpoint.clone(), root: store.root().to_owned() };
        let desk_paths = Paths { mountpoint: PathBuf::new(), root: paths.root.clone() };
        let (log, why) = (Mutex::new(Log::new(state)), Mutex::default());
        let reporter =
            Arc::new(Self { options, paths, desk_paths, store: store.clone(), log, why, auditor, clock, processes });
        (reporter.clone(), Auditor::new(store, state, clues, reporter))
    }

    /// How paths are spelt in a hint for `reader`.
    pub fn paths(&self, reader: &Principal) -> &Paths {
        if reader.is_at_desk { &self.desk_paths } else { &self.paths }
    }

    pub fn rules<'a>(&'a self, caller: &'a Caller) -> Rules<'a> {
        Rules { options: &self.options, principal: caller.principal() }
    }

    /// Refuses `op` on `node` unless the rules allow it. `call` names the request in the log.
    pub fn permit(&self, caller: &Caller, call: &str, op: Op, node: &Node) -> Reply<()> {
        self.rules(caller).check(op, node).map_err(|breach| self.refuse(&caller.actor(), call, node, &breach))
    }

    /// Like `permit`, but who a forked shell will turn out to be is left for its first write to show.
    /// A task is changed by the open itself, so that cannot wait.
    pub fn permit_opening(&self, caller: &Caller, call: &str, op: Op, node: &Node) -> Reply<()> {
        let may_wait = op != Op::Append && node.role() != Some(Role::Task);
        match self.rules(caller).check(op, node) {
            Err(breach) if breach.is_about_the_caller() && may_wait && caller.may_become_another() => Ok(()),
            ruling => ruling.map_err(|breach| self.refuse(&caller.actor(), call, node, &breach)),
        }
    }

    pub fn refuse(&self, by: &Actor, op: &str, node: &Node, breach: &Breach) -> Fault {
        self.refuse_with(by, op, node, breach, self.hint(by, node, breach))
    }

    pub fn hint(&self, by: &Actor, node: &Node, breach: &Breach) -> Hint {
        hints::hint(breach, node, &by.principal, &self.store, self.paths(&by.principal))
    }

    pub fn refuse_with(&self, by: &Actor, op: &str, node: &Node, breach: &Breach, hint: Hint) -> Fault {
        let (rule, errno) = breach.rule_and_errno();
        self.report(Event { kind: Kind::Refused, rule, op, path: &node.path(), by, hint });
        Fault::because(errno, rule)
    }

    pub fn report(&self, event: Event<'_>) {
        let Event { kind, rule, op, path, by, hint } = &event;
        if *kind != Kind::Notice || *rule == Rule::NoSender {
            let refusal = Some(self.explanation(&format!("{kind} ({rule}): {op} {}", shell_path(path)), hint));
            self.why.lock().put(
                by,
                Why { refusal, refused: Some(Refused { pid: by.pid, at: self.clock.monotonic() }), remark: None },
            );
        }
        self.record(event);
    }

    /// Logs an event, and leaves `.st/why` as it is.
    pub fn record(&self, Event { kind, rule, op, path, by, hint }: Event<'_>) {
        self.log(Violation {
            ts: unix_millis(self.clock.wall()),
            kind,
            agent: by.agent().cloned(),
            pid: by.pid,
            command: by.pid.and_then(|pid| self.processes.command(pid)),
            ..Violation::found(rule, op, path, &hint)
        });
    }

    pub fn log(&self, violation: Violation) {
        if self.log.lock().record(violation, self.clock.monotonic()) {
            self.tell_auditor(Clue::Folding);
        }
    }

    pub fn tell_auditor(&self, clue: Clue) {
        // Only a core that is driven by hand has no auditor listening.
        let _ = self.auditor.send(clue);
    }

    /// Writes the counts of repeats that are due, and says when the next one is.
    fn flush(&self) -> Option<Instant> {
        self.log.lock().flush(self.clock.monotonic())
    }

    pub fn close(&self) {
        self.log.lock().close();
    }

    /// Explains something that is no violation, or with `None` takes that explanation back.
    pub fn remark(&self, by: &Actor, remark: Option<(&str, &Hint)>) {
        let mut why = self.why.lock();
        let earlier = why.get(by).map(|(_, why)| why.clone()).unwrap_or_default();
        // `mv` and others look at their arguments after a refusal, which must stay the explanation.
        let is_aftermath =
            earlier.refused.is_some_and(|Refused { pid, at }| pid == by.pid && self.clock.monotonic() < at + AFTERMATH);
        if remark.is_some() && !is_aftermath || earlier.remark.is_some() {
            why.put(by, Why { remark: remark.map(|(headline, hint)| self.explanation(headline, hint)), ..earlier });
        }
    }

    /// Explains something that is no violation, whatever came just before.
    pub fn explain(&self, by: &Actor, headline: &str, hint: &Hint) {
        self.why.lock().put(by, Why { refusal: Some(self.explanation(headline, hint)), ..Why::default() });
    }

    /// A desk's outlives the shell that caused it, so that says how old it is.
    pub fn why(&self, by: &Actor) -> Option<String> {
        let why = self.why.lock().get(by).and_then(|(_, why)| why.remark.clone().or_else(|| why.refusal.clone()))?;
        let millis = self.clock.monotonic().saturating_duration_since(why.when).as_millis() as u64;
        let age = if by.principal.is_at_desk { format!(" ({} ago)", format_age(millis)) } else { String::new() };
        Some(format!("{}{age}\n{}:\n  {}\n", why.headline, one_line(&why.hint.advice), why.hint.command))
    }

    fn explanation(&self, headline: &str, hint: &Hint) -> Arc<Explanation> {
        Arc::new(Explanation { headline: headline.into(), hint: hint.clone(), when: self.clock.monotonic() })
    }
}
