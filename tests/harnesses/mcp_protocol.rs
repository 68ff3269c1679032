//! `st mcp` line by line, for what a well-behaved client never sends.

use std::io::Write;
use std::process::{ChildStdin, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Background, Run, Sandbox, eventually};
use crate::{json, name};

const INITIALIZED: &str = "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n";

fn request(id: u64, method: &str, params: Value) -> String {
    format!("{}\n", json!({"method": method, "params": params, "jsonrpc": "2.0", "id": id}))
}

fn initialize(version: &str) -> String {
    let client = json!({"name": "test", "version": "1"});
    request(0, "initialize", json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client}))
}

fn ping(id: u64) -> String {
    request(id, "ping", json!({}))
}

fn answers(sandbox: &Sandbox, flags: &[&str], input: impl AsRef<[u8]>) -> Vec<Value> {
    sandbox.st_as("bob", &["mcp"]).args(flags).run_with(input).ok().lines().map(json).collect()
}

fn channel(sandbox: &Sandbox, input: &str) -> (Background, ChildStdin) {
    let mut server = sandbox.st_as("bob", &["mcp", "--channel"]).start();
    let mut stdin = server.take_stdin();
    stdin.write_all(input.as_bytes()).unwrap();
    (server, stdin)
}

#[track_caller]
fn lines(server: &Background, count: usize) -> Vec<Value> {
    eventually(&format!("{count} lines are out"), || server.stdout().matches('\n').count() >= count);
    server.stdout().lines().map(json).collect()
}

#[test]
fn known_protocols_are_echoed_and_nothing_newer_is_offered() {
    let sandbox = Sandbox::new();
    let known = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"];
    for asked in known.into_iter().chain(["2026-07-28", "junk"]) {
        let version = if known.contains(&asked) { asked } else { known[0] };
        let info = json!({"name": "st", "version": env!("CARGO_PKG_VERSION")});
        let plain =
            json!({"protocolVersion": version, "capabilities": {"tools": {"listChanged": true}}, "serverInfo": info});
        assert_eq!(answers(&sandbox, &[], initialize(asked))[0]["result"], plain);
        assert_eq!(answers(&sandbox, &["--channel"], initialize(asked))[0]["result"]["protocolVersion"], version);
    }
}

#[test]
fn other_methods_are_not_found_before_or_after_the_handshake() {
    let meta = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}});
    let others = ["server/discover", "resources/list", "prompts/list", "logging/setLevel", "nonsense"];
    let others = others.map(|method| request(1, method, meta.clone())).concat();
    for flags in [&[][..], &["--channel"]] {
        let input = [&others, &initialize("2025-11-25"), INITIALIZED, &others, &ping(2)].concat();
        let answers = answers(&Sandbox::new(), flags, input);
        assert_eq!(answers.iter().filter(|answer| answer["error"]["code"] == -32601).count(), 10);
        assert_eq!(answers[11], json!({"jsonrpc": "2.0", "id": 2, "result": {}}));
    }
}

#[test]
fn malformed_lines_are_skipped_or_refused_and_the_server_goes_on() {
    let deep = "[".repeat(100_000);
    let skipped = ["", "junk", "{\"id\":1,", "[1]", "null", "{}", &deep, r#"{"jsonrpc":"2.0","id":5,"result":{}}"#];
    let refused = [
        r#"{"jsonrpc":"2.0","id":1}"#,
        r#"{"jsonrpc":"1.0","id":1,"method":"ping"}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"initialize"}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":7}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"\ud83d"}}"#,
    ];
    let text = format!("{}\n{}\r\n{}", skipped.join("\n"), refused.join("\n"), ping(2).trim_end());
    let answers = answers(&Sandbox::new(), &[], [b"\xff\0\n", text.as_bytes()].concat());
    let (last, errors) = answers.split_last().unwrap();
    assert_eq!(last["result"], json!({}));
    assert_eq!(errors.len(), refused.len());
    assert!(errors.iter().all(|answer| answer["id"] == 1 && answer["error"]["code"].is_i64()), "{errors:?}");
}

#[test]
fn a_batch_gets_one_array_with_an_answer_for_each_request() {
    let batch = |lines: &[&str]| format!("[{}]\n", lines.join(",").replace('\n', ""));
    let (mixed, silent) = (batch(&[&ping(1), INITIALIZED, r#"{"id":2}"#, "7", &ping(3)]), batch(&[INITIALIZED]));
    let too_long = batch(&[ping(5).as_str(); 1001]);
    let input = [initialize("2025-03-26"), mixed, silent, "[]\n".into(), ping(4), too_long].concat();
    let [_, mixed, single, too_long] = &answers(&Sandbox::new(), &[], input)[..] else { panic!() };
    let outline = mixed.as_array().unwrap().iter().map(|answer| json!([answer["id"], answer["error"]["code"]]));
    assert_eq!(Value::from_iter(outline), json!([[1, null], [2, -32600], [3, null]]));
    assert_eq!((&single["id"], &too_long[1000]["error"]["code"]), (&json!(4), &json!(-32600)));
}

#[test]
fn the_instructions_name_the_desk_and_an_installed_server_with_no_agent_has_no_tools() {
    let sandbox = Sandbox::new();
    let input = initialize("2025-11-25") + &request(1, "tools/list", json!({}));
    let printed = sandbox.st(&["mcp"]).env("ST_ANONYMOUS", "0").run_with(&input).ok();
    assert_eq!(json(printed.lines().nth(1).unwrap())["result"], json!({"tools": []}));
    assert!(sandbox.names("").is_empty());

    let printed = sandbox.st_as("bob", &["mcp"]).env("ST_DESK", "/mnt/@bob").run_with(&input).ok();
    assert!(json(printed.lines().next().unwrap())["result"]["instructions"].as_str().unwrap().contains("/mnt/@bob"));
}

#[test]
fn a_100_mb_request_gets_an_error_and_the_server_goes_on() {
    let sandbox = Sandbox::new();
    let send = request(1, "tools/call", json!({"name": "st_msg_send", "arguments": {"to": "bob", "body": "BODY"}}));
    let answers = answers(&sandbox, &[], send.replace("BODY", &"x".repeat(100_000_000)) + &ping(2));
    assert_eq!((&answers[0]["id"], &answers[0]["error"]["code"]), (&json!(1), &json!(-32600)));
    assert_eq!(answers[1]["result"], json!({}));
    assert!(sandbox.names("bob/inbox").is_empty());
}

#[test]
fn requests_sent_together_act_in_order_and_are_all_answered_before_the_end() {
    let sandbox = Sandbox::new();
    let write =
        |id| request(id, "tools/call", json!({"name": "st_context_write", "arguments": {"body": format!("{id}")}}));
    let input: String = (0..100).map(write).collect();
    let printed = sandbox.st_as("bob", &["mcp"]).env("ST_FSYNC", "0").run_with(input).ok();
    assert!(printed.lines().map(|line| json(line)["id"].as_u64()).eq((0..100).map(Some)));
    assert_eq!(sandbox.read("bob/context/now.md"), "99\n");
}

#[test]
fn the_agent_comes_from_the_environment_or_is_invented() {
    let sandbox = Sandbox::new();
    sandbox.st_as("Bob", &["mcp"]).run().fails(1, "st: invalid agent name: Bob");
    let stderr = sandbox.st(&["mcp"]).run().stderr;
    let [invented] = &sandbox.names("")[..] else { panic!("{stderr}") };
    assert!(invented.starts_with("anon-") && invented.len() == 11);
    assert!(stderr.starts_with("[smalltalk]") && stderr.contains(invented) && stderr.contains("ST_AGENT"));
    assert_eq!(sandbox.names(invented), ["archive", "inbox", "status"]);

    let stderr = sandbox.st(&["mcp"]).env("ST_IDENTITY", "sam").run().stderr;
    assert_eq!((stderr.lines().count(), sandbox.names("sam").len()), (1, 3));
}

#[test]
fn a_signal_or_the_end_of_stdin_marks_the_agent_offline_and_exits_0() {
    for signal in [Some(Signal::TERM), Some(Signal::INT), None] {
        let sandbox = Sandbox::new();
        sandbox.write("bob/status", "busy\n");
        let (server, stdin) = channel(&sandbox, &(initialize("2025-11-25") + INITIALIZED));
        lines(&server, 1);
        assert_eq!(sandbox.read("bob/status"), "busy\n");
        let _open = signal.map(|signal| server.signal(signal)).and(Some(stdin));
        server.wait().ok();
        assert_eq!(sandbox.read("bob/status"), "offline\n");
    }
}

#[test]
fn a_signal_ends_a_server_whose_client_has_stopped_reading() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.st_as("bob", &["mcp"]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    server.stdin.as_mut().unwrap().write_all(request(1, "tools/list", json!({})).repeat(50).as_bytes()).unwrap();
    eventually("the pipe fills", || rustix::io::ioctl_fionread(server.stdout.as_ref().unwrap()).unwrap() > 40_000);
    rustix::process::kill_process(rustix::process::Pid::from_child(&server), Signal::TERM).unwrap();
    eventually("it ends", || server.try_wait().unwrap().is_some());
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_backlog_of_10_000_waits_for_the_handshake_and_then_each_message_is_pushed_once() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    (1..=10_000).for_each(|number| sandbox.write(format!("bob/inbox/{}", name(number)), "x"));
    let (server, mut stdin) = channel(&sandbox, &(initialize("2025-11-25") + &ping(1)));
    assert_eq!(lines(&server, 2).len(), 2);
    stdin.write_all(INITIALIZED.repeat(2).as_bytes()).unwrap();
    lines(&server, 10_002);
    sandbox.mail(0, "from: alice");
    lines(&server, 10_003);
    sandbox.mail(10_001, "from: alice");
    let lines = lines(&server, 10_004);
    let pushed = lines[2..].iter().map(|line| line["params"]["meta"]["messageFilename"].as_str().unwrap());
    assert!(pushed.eq((1..=10_000).chain([0, 10_001]).map(name)));
}

/// The result of one call to a server with every tool.
fn call(sandbox: &Sandbox, tool: &str, arguments: Value) -> Value {
    let input = request(1, "tools/call", json!({"name": tool, "arguments": arguments}));
    answers(sandbox, &["--all-tools"], input)[0]["result"].clone()
}

#[test]
fn every_tool_refuses_an_unknown_argument_and_names_the_nearest() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let list = answers(&sandbox, &["--all-tools"], request(1, "tools/list", json!({})));
    let before = crate::support::snapshot(&sandbox.root);
    let mut cases = vec![
        (json!("st_msg_send"), json!({"to": "alice", "body": "x", "in_reply_to": name(1)}), "`inReplyTo`".into()),
        (json!("st_msg_ls"), json!({"from": "alice"}), "`fromFilter`".into()),
        (json!("st_lock_ls"), json!({"name": "x"}), "takes none".into()),
    ];
    for tool in list[0]["result"]["tools"].as_array().unwrap() {
        for known in tool["inputSchema"]["properties"].as_object().unwrap().keys() {
            cases.push((tool["name"].clone(), json!({format!("{known}x"): 1}), format!("the nearest is `{known}`")));
        }
    }
    let calls =
        cases.iter().zip(1..).map(|(case, id)| request(id, "tools/call", json!({"name": case.0, "arguments": case.1})));
    let answers = answers(&sandbox, &["--all-tools"], calls.collect::<String>());
    assert!(answers.len() == cases.len() && cases.len() > 50, "{}", answers.len());
    for (answer, (_, _, phrase)) in answers.iter().zip(&cases) {
        let text = answer["result"]["content"][0]["text"].as_str().unwrap();
        assert!(answer["result"]["isError"] == true && text.contains(phrase), "{phrase}: {text}");
    }
    assert_eq!(crate::support::snapshot(&sandbox.root), before);
}

#[test]
fn the_argument_that_gemini_cli_adds_to_every_tool_is_no_mistake() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let sent = call(&sandbox, "st_msg_send", json!({"to": "alice", "body": "x", "wait_for_previous": true}));
    assert_eq!(json!(sandbox.names("alice/inbox")), json!([sent["structuredContent"]["filename"]]));
}

#[test]
fn a_known_argument_has_an_effect_or_is_refused() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    for folder in ["alice/inbox", "bob/inbox", "carol/archive"] {
        sandbox.write(format!("{folder}/{}", name(1)), "---\nfrom: dave\n---\nhi\n");
    }
    let thread = call(&sandbox, "st_msg_thread", json!({"filename": name(1), "identity": "carol"}));
    let copy = &thread["structuredContent"]["messages"][0];
    assert_eq!([&copy["identity"], &copy["folder"]], ["carol", "archive"]);
    let claim = call(&sandbox, "st_msg_claim", json!({"queue": ""}));
    assert_eq!(claim["_meta"]["st/error"]["code"], "INVALID_IDENTITY");
    let as_text = request(1, "tools/call", json!({"name": "st_msg_ls", "arguments": r#"{"archive":true}"#}));
    assert_eq!(answers(&sandbox, &[], as_text)[0]["error"]["code"], -32602);
}
