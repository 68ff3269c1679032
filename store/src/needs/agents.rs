//! The agents that are stuck. Each has one row at most.

use std::collections::BTreeSet;

use super::row::{Need, NeedKind, Needs, Reader};
use crate::activity::{Activity, Doing, Terminal};
use crate::wakes::{Trouble, TroubleKind};
use crate::{Agent, FileName, Store};

impl Store {
    pub(super) fn add_agents(&self, needs: &mut Needs, reader: &Reader, now: u64) {
        let mut shown = BTreeSet::new();
        for (agent, activity) in self.activities() {
            let activity = if reader.is_public { activity.public() } else { activity };
            let Some(need) = of_activity(&agent, &activity, now) else { continue };
            needs.look_again(activity.stale_from, now);
            needs.rows.push(match need.kind {
                NeedKind::Gone => self.gone(&agent, &activity, need),
                _ => self.at(&agent, activity.terminal, need),
            });
            shown.insert(agent);
        }
        let troubles = self.wake_troubles(now);
        needs.look_again(troubles.next_change, now);
        for trouble in troubles.rows {
            let terminal = self.terminal(&trouble.agent).filter(|_| !reader.is_public);
            let is_shown = shown.contains(&trouble.agent);
            let need = self.at(&trouble.agent.clone(), terminal, of_trouble(trouble));
            if (!is_shown || need.kind == NeedKind::Braked) && !needs.has(&need.key) {
                needs.rows.push(need);
            }
        }
    }

    fn at(&self, agent: &Agent, terminal: Option<Terminal>, need: Need) -> Need {
        match terminal {
            Some(Terminal::Tty(path)) => Need { terminal: Some(path), ..need },
            Some(_) if self.team_of(agent).is_some() => need.cured_by(format!("st team attach {agent}")),
            pane => Need { command: pane.map(|pane| pane.to_string()), ..need },
        }
    }

    /// A script's command line is not kept, so outside a team there is none to offer.
    fn gone(&self, agent: &Agent, activity: &Activity, need: Need) -> Need {
        let dismiss = format!("st status {agent} --set offline");
        match self.restart(agent, activity.harness.as_deref()) {
            Some(command) => Need { dismiss: Some(dismiss), ..need.cured_by(command) },
            None => Need { text: need.text + "; run it again, or dismiss this", command: Some(dismiss), ..need },
        }
    }

    /// The command that starts `agent` again, which last ran in `harness`.
    pub(super) fn restart(&self, agent: &Agent, harness: Option<&str>) -> Option<String> {
        self.team_of(agent).map(|team| team.command("up")).or_else(|| Some(launch(harness?, agent)))
    }
}

fn of_activity(agent: &Agent, activity: &Activity, now: u64) -> Option<Need> {
    let since = activity.since;
    let detail = Some(activity.detail.to_string()).filter(|detail| !detail.is_empty());
    let doubt = if activity.may_be_stale(now) { " (may be stale)" } else { "" };
    let more = detail.map_or(doubt.into(), |detail| format!("{doubt}: {detail}"));
    // With the time in its key, a dialog that follows another at once is a new need.
    let (kind, key, brief) = match activity.doing {
        Doing::Working | Doing::Idle => return None,
        Doing::Waiting => (NeedKind::Waiting, format!("waiting:{agent}:{since}"), format!("{agent} waits")),
        Doing::Error => (NeedKind::Error, format!("error:{agent}:{since}"), format!("{agent} has an error")),
        Doing::Gone => (NeedKind::Gone, gone_key(agent), format!("{agent} is gone")),
    };
    Some(Need::new(kind, key, since, brief, &more))
}

pub(super) fn gone_key(agent: &Agent) -> String {
    format!("gone:{agent}")
}

pub(super) fn unserved_key(inbox: &Agent) -> String {
    format!("unserved:{inbox}")
}

fn launch(harness: &str, agent: &Agent) -> String {
    format!("st launch {} --as {agent}", crate::text::shell_word(harness.as_bytes()))
}

fn of_trouble(Trouble { agent, since, kind }: Trouble) -> Need {
    let deaf = |why| Need::new(NeedKind::Deaf, format!("deaf:{agent}"), since, format!("{agent} cannot be woken"), why);
    let label = |job: &FileName| job.message_id().map_or_else(|| job.to_string(), |id| id.rand6());
    match kind {
        TroubleKind::Deaf { lacks_ding: true } => deaf(": no st ding types for it; prompt it, or launch it in tmux"),
        TroubleKind::Deaf { lacks_ding: false } => deaf(": it has news that nothing has told it; prompt it"),
        TroubleKind::DidNotWake => deaf(": it was told of mail, and began no turn; prompt it"),
        TroubleKind::SitsOnJob { queue, job } => {
            let more = format!(": {} of {queue}, though it was reminded", label(&job));
            Need::new(NeedKind::Idle, format!("idle:{agent}"), since, format!("{agent} idles on a job"), &more)
        }
        TroubleKind::LeavesJob { queue, job } => {
            let more = format!(": {agent} was told of {}, and is idle", label(&job));
            Need::new(NeedKind::Unserved, unserved_key(&queue), since, format!("nobody takes jobs of {queue}"), &more)
        }
        TroubleKind::Braked { other } => {
            let brief = format!("{agent} and {other} are braked");
            let more = ": they keep waking each other; stop them, or launch them with a higher ST_BRAKE";
            Need::new(NeedKind::Braked, format!("braked:{agent}:{other}"), since, brief, more)
        }
    }
}
