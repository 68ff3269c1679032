//! Seeing what the agents are doing.

use super::Client;
use crate::activity::Activity;
use crate::environment::env_path;

impl Client {
    /// `activity` as this client may see it. An agent at a desk or under a launch gets only its
    /// [public](Activity::public) part, since what it reads goes to a model.
    pub fn may_see(&self, activity: Activity) -> Activity {
        if self.may_reach_a_model() { activity.public() } else { activity }
    }

    pub(super) fn may_reach_a_model(&self) -> bool {
        self.desk.is_some() || env_path("ST_LAUNCH").is_some()
    }
}
