//! The launchd job that `--print-unit` prints on macOS.

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, binary};

#[test]
fn the_sync_job_is_a_property_list_in_which_any_text_stays_text() {
    let sandbox = Sandbox::new();
    let odd = sandbox.home.join("a b</string>&amp; \"it's\" ]]> --> é");
    let print = || sandbox.st(&["sync", "pull", &format!("local:{}", odd.display()), "--watch", "--print-unit"]);
    let job = print().env("ST_ROOT", &odd).env("PATH", "/opt/homebrew/bin:/usr/bin").run().ok();
    let parse = "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
    let job: Value = serde_json::from_str(&sandbox.command("python3").args(["-c", parse]).run_with(job).ok()).unwrap();
    let expected = json!({
        "Label": "smalltalk.sync",
        "ProgramArguments": [binary(), "sync", "pull", format!("local:{}", odd.display()), "--watch"],
        "EnvironmentVariables": {
            "ST_ROOT": odd,
            "ST_CONFIG": sandbox.home.join(".config/smalltalk"),
            "PATH": "/opt/homebrew/bin:/usr/bin",
        },
        "StandardErrorPath": sandbox.home.join("Library/Logs/smalltalk.sync.log"),
        "RunAtLoad": true,
        "KeepAlive": {"SuccessfulExit": false},
    });
    assert_eq!(job, expected);
    print().env("ST_ROOT", sandbox.home.join("\x1b")).run().fails(1, "launchd takes only plain text");
}
