//! No machine takes a failed job for done, though it has a worker's earlier reply.

use smalltalk_store::MessageId;
use smalltalk_store::plan::JobState;

use crate::rig::{ID, Machine, Pair, every_way, machine};
use crate::support::{Run, Sandbox};

/// A worker replies to the job and then gives it up. The report is left out, so that only the marker tells.
fn fail_after_a_reply(from: &Sandbox) -> String {
    from.write(format!("workers/inbox/{ID}.md"), "---\nfrom: lead\njob: build\n---\nBuild it.\n");
    let script =
        "st message claim workers; early=$(st message reply $JOB 'half way'); st job fail build -m 'no compiler'
                  find $ST_ROOT/lead/inbox -type f ! -name $early -delete";
    from.bash(script).env("ST_AGENT", "w1").env("JOB", ID).run().ok();
    format!("workers/archive/{ID}.st-failed.txt")
}

fn state(machine: &Sandbox) -> Option<JobState> {
    machine.store().job(MessageId::parse(ID).unwrap()).unwrap().map(|job| job.state)
}

#[test]
fn a_failed_job_stays_behind_while_its_marker_cannot_travel() {
    let rsync = machine().bash("command -v rsync").run().ok();
    every_way(|pair @ Pair { from, to, .. }| {
        let marker = fail_after_a_reply(from);
        // As rsync does with a file that it cannot read or write.
        let leaves_it_out = format!(
            "case \"$*\" in *--dry-run*|*--server*) exec {0} \"$@\";; esac; {0} --exclude='*.st-failed.txt' \"$@\"; exit 23",
            rsync.trim()
        );
        pair.caller().stand_in("rsync", &leaves_it_out);
        assert!(!pair.command().run().status.success());
        assert_eq!((to.has(&marker), to.names("lead/inbox").len(), state(to)), (false, 1, None));

        pair.caller().stand_in("rsync", &format!("exec {} \"$@\"", rsync.trim()));
        pair.transfer();
        assert_eq!(state(to), Some(JobState::Failed));
    });
}

#[test]
fn a_transfer_that_stops_after_any_run_of_rsync_leaves_no_failed_job_done() {
    let rsync = machine().bash("command -v rsync").run().ok();
    for is_push in [true, false] {
        for runs in 1.. {
            let pair @ Pair { from, to, .. } = &Pair::remote(is_push);
            let marker = fail_after_a_reply(from);
            to.write(format!("workers/inbox/{ID}.md"), from.read(format!("workers/archive/{ID}.md")));
            let stops = format!(
                "case \"$*\" in *--server*|*--version*) ;; *) echo >> ~/runs; [ $(wc -l < ~/runs) -le {runs} ] || exit 12;; esac
                 exec {} \"$@\"",
                rsync.trim()
            );
            pair.caller().stand_in("rsync", &stops);
            let is_whole = pair.command().run().status.success();
            assert_eq!(state(to), Some(if to.has(&marker) { JobState::Failed } else { JobState::Ready }));
            assert!(to.has(&marker) || !to.has(&format!("workers/archive/{ID}.md")));
            if is_whole {
                assert!(runs > 2 && to.has(&marker));
                break;
            }
        }
    }
}

#[test]
fn a_job_that_fails_while_its_archive_is_listed_still_comes_with_its_marker() {
    let rsync = machine().bash("command -v rsync").run().ok();
    every_way(|pair @ Pair { from, to, .. }| {
        fail_after_a_reply(from);
        // As when the walk had passed the marker's place before the job failed.
        let misses_it = format!(
            "case \"$*\" in *--server*) ;; *--recursive*) set -- --exclude='*.st-failed.txt' \"$@\";; esac; exec {} \"$@\"",
            rsync.trim()
        );
        pair.caller().stand_in("rsync", &misses_it);
        pair.transfer();
        assert_eq!(state(to), Some(JobState::Failed));
    });
}
