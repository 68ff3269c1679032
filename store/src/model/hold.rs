//! What others see of a claim or a lock.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Agent;

/// A claim or a lock that lasts. It prints as one line of three cells: holder, attempt, and when it lapses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    /// Who has it.
    pub holder: Agent,
    /// Which attempt at the job this is, from 1. A lock's is always 1.
    pub attempt: usize,
    /// Whether it only marks mail that `.st/work` gave its holder from its own inbox. That mail is still unread.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_picked_up: bool,
    /// When it was taken, in Unix milliseconds.
    pub since: u64,
    /// When time will end it unless it is renewed, in Unix milliseconds by the clock as it is now.
    pub lapses: Option<u64>,
    /// Whether it ends with its holder's last session.
    pub has_session: bool,
    /// What its holder last said of how it goes: one short line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The label of the holder's machine, unless that is this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
}

impl Hold {
    /// Whether `agent` on this machine has it. The same name on another machine is another worker.
    pub fn is_by(&self, agent: &Agent) -> bool {
        self.holder == *agent && self.machine.is_none()
    }

    /// The holder, with its machine if that is another.
    pub fn who(&self) -> String {
        format!("{}{}", self.holder, Self::remark_on(self.machine.as_deref()))
    }

    /// What follows the name of a holder on `machine`.
    pub fn remark_on(machine: Option<&str>) -> String {
        machine.map(|machine| format!(" (on {})", crate::text::one_line(machine))).unwrap_or_default()
    }

    /// When it lapses, in words.
    pub fn end(&self) -> String {
        let time = self.lapses.and_then(|millis| jiff::Timestamp::from_millisecond(millis.try_into().ok()?).ok());
        if let Some(machine) = &self.machine {
            let machine = crate::text::one_line(machine);
            return match time {
                Some(time) => format!("lapses {time:.0} unless {machine} is heard from"),
                None => format!("lapses unless {machine} is heard from"),
            };
        }
        match (time, self.has_session) {
            (Some(time), false) => format!("lapses {time:.0}"),
            (Some(time), true) => format!("lapses {time:.0} or with its session"),
            (None, true) => "lapses with its session".into(),
            (None, false) => "never lapses".into(),
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\tattempt {}\t{}", self.holder, self.attempt, self.end())
    }
}
