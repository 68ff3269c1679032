//! The homes of the queues, in a root that is synced.

use smalltalk_store::Client;
use smalltalk_store::needs::NeedKind;

use super::{Check, Finding};

const HOMES: Check = Check("homes");

pub fn examine(client: &Client) -> Vec<Finding> {
    let homes = match client.store().shown_homes() {
        Ok(homes) => homes.unwrap_or_default(),
        Err(error) => return vec![HOMES.fault(error.to_string(), "mend that, and run `st home`")],
    };
    let (here, away): (Vec<_>, Vec<_>) = homes.iter().partition(|home| home.is_here);
    let needs = (!away.is_empty()).then(|| client.needs().ok()).flatten().unwrap_or_default();
    let silent = needs.rows.iter().filter(|need| need.kind == NeedKind::Silent);
    let mut findings: Vec<_> = silent.map(|need| HOMES.warning(&need.text, need.cure())).collect();
    if findings.is_empty() && !homes.is_empty() {
        let here = here.iter().map(|home| format!("{} is here", home.queue));
        let away = away.iter().map(|home| format!("{} is at {}", home.queue, home.place()));
        findings.push(HOMES.ok(here.chain(away).collect::<Vec<_>>().join(", ")));
    }
    findings
}
