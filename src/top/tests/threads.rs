//! The list of threads, as changes keep it up.

use std::fs;

use proptest::prelude::*;
use smalltalk_store::watch::{Scope, Watcher};

use super::{Rig, name};
use crate::top::feed::threads::ThreadList;

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn threads_kept_up_by_changes_equal_threads_read_anew(
        steps in prop::collection::vec((0..8u8, 0..8u64, 0..10u64, any::<bool>()), 1..30)
    ) {
        let rig = Rig::empty(None);
        let mut watcher = Watcher::new(rig.app.client.store(), Scope::Everything).unwrap();
        let mut kept = ThreadList::new(rig.app.client.store());
        kept.refresh([]).unwrap();
        for (action, message, parent, is_checked) in steps {
            let agent = ["alice", "bob"][message as usize % 2];
            let [inbox, archive] = ["inbox", "archive"].map(|mailbox| rig.folder.path().join(agent).join(mailbox));
            let subject = if parent % 3 == 0 { String::new() } else { format!("subject: about {parent}\n") };
            let header = format!("from: carol\n{subject}in-reply-to: {}", name(parent));
            let _ = match action {
                0 => fs::remove_dir_all(inbox),
                1 => fs::remove_file(archive.join(name(message))),
                2 | 3 => fs::create_dir_all(&archive).and(fs::rename(inbox.join(name(message)), archive.join(name(message)))),
                _ => {
                    rig.mail(&format!("{agent}/inbox"), message, &header, "text");
                    Ok(())
                }
            };
            if is_checked {
                kept.refresh(&watcher.drain()).unwrap();
                let mut fresh = ThreadList::new(rig.app.client.store());
                fresh.refresh([]).unwrap();
                prop_assert_eq!(format!("{:?}", kept.threads()), format!("{:?}", fresh.threads()));
            }
        }
    }
}
