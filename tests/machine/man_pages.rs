//! The man pages, as groff reads them.

use crate::support::{Run, Sandbox, names_in};

#[test]
fn every_visible_command_has_a_page_that_groff_reads_without_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.st(&["man-pages", "man"]).run().ok();
    let pages = names_in(&sandbox.home.join("man"));
    let help = sandbox.st(&["help"]).run().ok();
    let verbs =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    let expected: Vec<_> = verbs.chain(["message-archive-trim"]).map(|verb| format!("st-{verb}.1")).collect();
    assert!(expected.len() > 20 && expected.iter().all(|page| pages.contains(page)), "{expected:?}\n{pages:?}");
    assert!(!pages.contains(&"st-man-pages.1".into()));

    let ran = sandbox.bash("groff -k -mandoc -ww -rLL=200n -Tascii -P-cbou man/*.1").run();
    assert!(ran.stderr.is_empty(), "{}", ran.stderr);
    for phrase in ["ENVIRONMENT\n       ST_AGENT\n", "st-message-send(1)", "--older-than", "st message send ["] {
        assert!(ran.ok().contains(phrase), "{phrase}");
    }
}
