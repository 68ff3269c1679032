//! What each agent is doing.

use std::collections::BTreeMap;
use std::time::Duration;

use smalltalk_store::Client;

use crate::top::model::Update;

/// An activity is in local state, and a death changes no file at all.
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) fn follow(client: &Client, tell: &dyn Fn(Update)) {
    let mut last = BTreeMap::new();
    loop {
        let all = client.store().activities().into_iter();
        let now = BTreeMap::from_iter(all.map(|(agent, activity)| (agent, client.may_see(activity))));
        if now != last {
            tell(Update::Activities(now.clone()));
        }
        last = now;
        std::thread::sleep(LOOK_EVERY);
    }
}
