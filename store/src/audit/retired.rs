//! Mail that has crossed a retirement, and records of one that cannot be read.

use super::Audit;
use crate::text::{shell_path, shell_word};
use crate::violations::{Hint, Rule, Violation};
use crate::{Agent, Place, Result, Store};

pub(super) fn inspect(store: &Store, audit: &mut Audit) {
    for agent in store.retired_agents().unwrap_or_default() {
        if let Err(error) = inspect_agent(store, &agent, &mut audit.findings) {
            audit.errors.push(error);
        }
    }
}

fn inspect_agent(store: &Store, agent: &Agent, findings: &mut Vec<Violation>) -> Result<()> {
    let st = format!("ST_ROOT={} st", shell_path(store.root()));
    for record in store.retirements(agent)? {
        if store.left_at(agent, &record)?.is_none() {
            let hint = Hint::new(
                format!("It retires {agent}, but is damaged or from a later version. Retire {agent} anew"),
                format!("{st} retire {agent} --undo && {st} retire {agent}"),
            );
            findings.push(Violation::found(
                Rule::Damaged,
                "check",
                &Place::Agent(agent.clone()).path().join(record),
                &hint,
            ));
        }
    }
    for mail in store.crossed_among(agent, store.mail_left_by(agent)?)? {
        let hint = Hint::new(
            format!("It came after {agent} had retired, so nobody reads it. Pass it on if need be, and archive it"),
            format!("{st} message archive {agent} {}", shell_word(mail.name.as_bytes())),
        );
        findings.push(Violation::found(Rule::Retired, "check", &mail.path(), &hint));
    }
    Ok(())
}
