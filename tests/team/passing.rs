//! What reaches an agent through tmux.

use serde_json::json;

use crate::crew::Crew;

const ODD: &str = "-x ; a\\; #{pane_id} #(touch ran) $(touch ran) `touch ran` %H 'one' \"two\" é\n\nend;";

#[test]
fn an_agent_gets_the_variables_of_the_call_that_starts_it_and_they_are_left_nowhere() {
    let crew = Crew::new(
        "agents:\n  w:\n    run: env > ~/env; echo $$ > ~/w.pid; exec sleep 600\n    dir: ~/app/sub\n    \
         env: {V: 1.10, N: 007, B: true, E: , H: ~/x, KEPT: file}\n",
    );
    crew.write("sub/file", "");
    crew.sh("OLD=1 TOKEN=first st team up").ok();
    crew.kill("w");
    let caller = "ST_AGENT=boss ST_LAUNCH=claude ST_LAUNCH_ID=1 CLAUDECODE=1 TMUX=/nowhere,1,0 TMUX_PANE=%99 TERM=dumb";
    crew.bash(&format!("{caller} KEPT=call TMUX_TMPDIR=$HOME st team up")).env("TOKEN", "s3cr3t").output().unwrap();
    crew.noted("w.pid");
    let env = crew.noted("env");
    let value = |name: &str| env.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    let home = crew.sandbox.home.display();
    let expected = [("TOKEN", "s3cr3t"), ("ST_AGENT", "w"), ("V", "1.10"), ("N", "007"), ("B", "true"), ("E", "")];
    for (name, text) in expected.into_iter().chain([("KEPT", "file"), ("TMUX_PANE", "%1")]) {
        assert_eq!(value(name), Some(text), "{name}");
    }
    assert_eq!((value("H"), value("PWD")), (Some(&*format!("{home}/x")), Some(&*format!("{home}/app/sub"))));
    assert_eq!(["OLD", "ST_LAUNCH", "ST_LAUNCH_ID", "CLAUDECODE"].map(value), [None; 4]);
    assert!(value("TMUX").unwrap().contains("/st-") && value("TERM") != Some("dumb"), "{env}");

    let tmux = crew.tmux();
    let traces = format!("ps -A -ww -o args; {tmux} list-buffers; {tmux} show-messages || true");
    assert!(!crew.sh(&traces).ok().contains("s3cr3t"));
    assert_eq!(crew.sh("rm ~/env; grep -rl -D skip s3cr3t ~/.local $ST_ROOT . || true").ok(), "");
}

#[test]
fn prompts_arguments_and_folders_stay_text_and_a_persona_is_told() {
    let prompt = format!("say {}", ODD.repeat(1000));
    let yaml = json!({"agents": {
        "a.b": {"harness": "claude", "prompt": prompt, "persona": "worker", "args": "--model 'a b'"},
        "sh": {"run": "dump", "args": [ODD, ""], "env": {"ODD": ODD}},
    }});
    let crew = Crew::in_folder("a #{b} #(touch ran) %c;", &serde_json::to_string_pretty(&yaml).unwrap());
    crew.write("personas/worker.md", "Use cargo.");
    crew.write("screen", include_str!("../harnesses/screens/idle/claude-fresh.txt"));
    let dump = r#"printf '%s\0' "$PWD" "$ODD" "$@" > ~/new.$$; echo >> ~/new.$$; mv ~/new.$$ ~/$ST_AGENT; cat screen; exec sleep 600"#;
    crew.install("claude", dump);
    crew.install("dump", dump);
    assert_eq!(crew.sh("st team up").ok(), "a.b\tstarted\nsh\tstarted\n");
    let folder = crew.folder.to_str().unwrap();
    assert_eq!(crew.noted("sh"), [folder, ODD, ODD, "", ""].join("\0"));
    let given = crew.noted("a.b");
    let words: Vec<_> = given.split('\0').collect();
    assert!(words[0] == folder && words.contains(&&*prompt) && words.windows(2).any(|it| it == ["--model", "a b"]));
    assert!(words.iter().any(|word| word.contains("# Worker") && word.contains("Use cargo.")));
    assert_eq!(crew.sh("find . ../ran -name ran 2> /dev/null || true").ok(), "");
}

#[test]
fn a_persona_reaches_a_harness_whose_hook_gives_the_briefing() {
    let crew = Crew::new("");
    crew.install("pi", "st hooks run start");
    assert!(crew.sh("st launch pi --as g --persona worker").ok().contains("# Worker"));
    let without = crew.sh("st launch pi --as g").ok();
    assert!(without.contains("inbox") && !without.contains("# Worker"), "{without}");
}
