//! The board, and finishing a job there.

use super::{Rig, name};

/// alice has a decision to make, which a job of bob's waits for.
fn plan() -> Rig {
    let mut rig = Rig::team();
    rig.mail("bob/inbox", 12, "from: carol\njob: parser", "Write the parser.");
    rig.mail("alice/inbox", 11, "from: carol\njob: rounding", "Round up, or to even?");
    rig.mail("bob/inbox", 10, &format!("from: carol\njob: budget\nafter: [{}]", name(11)), "Build the report.");
    rig.reload();
    rig
}

#[test]
fn the_users_own_job_is_first_and_f_finishes_it() {
    let mut rig = plan();
    super::screens::matches_snapshot("board", &rig.screen());
    rig.press("f").shows("choose a job").press("f").shows("finish rounding:").press("\n").shows("type an answer");
    rig.press("to even\n").shows("finished rounding");
    assert!(rig.files("carol/inbox").last().unwrap().ends_with("\nto even\n"));
    rig.reload();
    rig.shows("ready    budget").shows("done     rounding");
}

#[test]
fn the_selection_stays_with_its_job_and_a_waiting_job_is_not_finished() {
    let mut rig = plan();
    rig.press("fG");
    rig.mail("alice/inbox", 9, "from: carol\njob: colour", "Red or green?");
    rig.reload();
    rig.press("f").shows("finish budget:").press("early\n").shows("waiting").shows("finish budget: early");
    assert_eq!(rig.files("bob/archive").len(), 1);
    rig.press("\x1b\n").shows("Build the report.");
}
