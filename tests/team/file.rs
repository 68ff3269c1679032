//! `team.yaml`, and `st team init`.

use crate::crew::{Crew, IDLE};

#[test]
fn a_fault_names_its_line_before_anything_starts() {
    let crew = Crew::new("");
    crew.write("plain.sh", "");
    crew.sh("mkdir -p $ST_ROOT/old/inbox; st retire old").ok();
    for (rest, said) in [
        ("  b:\n    run: true\n    queus: [x]", "6: unknown key `queus`; write queues"),
        ("colour: red", "4: unknown key `colour`; the keys here are person, agents"),
        ("  b: {run: true}\n  a: {run: true}", "5: `a` is given twice"),
        ("  b:\n    run: true\n    run: false", "6: `run` is given twice"),
        ("  Bob: {run: true}", "4: invalid agent name"),
        ("  b:", "4: b needs `harness`"),
        ("  b: claude", "4: agents.b: invalid type: string \"claude\", expected an agent's keys"),
        ("  b:\n\trun: true", "5: YAML takes no tab"),
        ("  b:\n    run: echo a: b", "5: mapping values are not allowed"),
        ("  b:\n    harness: claude\n    run: true", "6: b has both"),
        ("  b:\n    harness: cursor", "5: unknown harness `cursor`"),
        ("  b:\n    harness: pi\n    env: {PATH: /nowhere}", "5: pi is not installed"),
        ("  b:\n    harness: pi\n    persona: boss", "6: unknown role: boss"),
        ("  b:\n    run: true\n    prompt: hi", "6: only a harness takes a prompt"),
        ("  b:\n    run: A=1 no-such-program x", "5: no-such-program is not on PATH"),
        ("  b:\n    run: ./plain.sh", "plain.sh is no program; `chmod +x`"),
        ("  b:\n    run: true\n    count: 0", "6: count is from 1 to 100"),
        ("  b-2: {run: true}\n  b: {run: true, count: 2}", "5: `b-2` and `b` both make b-2"),
        ("  sam: {run: true}", "4: sam is the person's name too"),
        ("  b:\n    run: true\n    queues: [x, a]", "6: the queue a has an agent's name"),
        ("  b:\n    run: true\n    queues: x, sam", "6: the queue sam has the person's name"),
        ("  b:\n    run: true\n    queues: [X]", "6: invalid agent name"),
        ("  b:\n    run: true\n    dir: gone", "6: there is no folder"),
        ("  b:\n    run: true\n    args: a 'b", "6: args has a quote that is never closed"),
        ("  b:\n    run: true\n    env:\n      ST_AGENT: c", "7: ST_AGENT is set for each agent"),
        ("  b:\n    run: true\n    worktree: maybe", "6: worktree is true or false"),
        ("  b:\n    run: true\n    worktree: true", "6: a worktree needs a repository"),
        ("  old: {run: true}", "--undo"),
    ] {
        for (start, end) in [("", "\n"), ("\u{feff}", "\r\n")] {
            let text = format!("{start}person: sam\nagents:\n  a: {{run: touch ran}}\n{rest}\n");
            crew.write("team.yaml", text.replace('\n', end));
            let up = crew.sh("st team up");
            up.fails(1, "st: team.yaml:");
            up.fails(1, said);
        }
    }
    crew.write("team.yaml", "");
    crew.sh("st team up").fails(1, "team.yaml:1: no agent is named");
    crew.sh("rm team.yaml; st team up").fails(1, "`st team init` writes one");
    assert!(!crew.is_up() && !crew.folder.join("ran").exists() && !crew.sandbox.home.join("st").exists());
    assert_eq!(crew.sandbox.names(""), ["old"]);
}

#[test]
fn the_persons_inbox_is_no_queue_and_an_agent_serves_only_the_files_queues() {
    let crew = Crew::new(&format!("person: sam\nagents:\n  w: {{run: {IDLE}}}\n"));
    crew.sandbox.write("w/queues", "sam\n");
    crew.sandbox.write("thief/queues", "sam\n");
    crew.sh("mkdir $ST_ROOT/thief/inbox; st team up").fails(1, "team.yaml:1: sam's inbox is a queue");
    crew.sh("rm $ST_ROOT/thief/queues; st team up").ok();
    assert_eq!((crew.sandbox.read("w/queues"), crew.sandbox.read("sam/status")), (String::new(), "away\n".into()));
}

#[test]
fn init_writes_a_file_that_goes_up_and_overwrites_none() {
    let crew = Crew::new("mine");
    crew.sh("st team init").fails(1, "exists already");
    assert_eq!(crew.sh("cat team.yaml; rm team.yaml").ok(), "mine");
    let alone = "st=$(command -v st); PATH=~/bin USER=Sam $st";
    crew.sh(&format!("{alone} team init")).fails(0, "no harness is on PATH");
    crew.sh("st team up").fails(1, "no agent is named");

    crew.write("screen", include_str!("../harnesses/screens/idle/claude-fresh.txt"));
    ["claude", "pi"].iter().for_each(|name| crew.install(name, "cat screen; exec sleep 600"));
    crew.sh(&format!("rm team.yaml; {alone} team init")).fails(0, "on claude and pi");
    crew.sh(&format!("{alone} team up")).fails(1, "sudo apt install tmux");
    assert!(crew.sh(&format!("{alone} doctor")).stdout.contains("tmux is not on PATH"));
    assert_eq!(crew.sh("st team up").ok(), "lead\tstarted\ndev\tstarted\n");
    assert_eq!(crew.sandbox.names(""), ["build", "dev", "lead", "sam"]);
}
