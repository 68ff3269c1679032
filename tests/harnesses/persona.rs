//! `st persona`.

use crate::support::{Run, Sandbox};

#[test]
fn every_role_has_its_own_base_and_the_one_protocol() {
    let sandbox = Sandbox::new();
    let roles = ["chief-of-staff", "root", "supervisor", "worker", "technical-manager"];
    let texts = roles.map(|role| sandbox.st(&["persona", role]).run().ok());
    let parts = texts.each_ref().map(|text| text.split_once("## Protocol").unwrap());
    for (role, (base, protocol)) in roles.iter().zip(parts) {
        assert!(base.to_lowercase().starts_with(&format!("# {}\n", role.replace('-', " "))), "{base}");
        assert_eq!(protocol, parts[0].1);
    }
    for word in ["[DING]", "Never poll", "Archive", "`busy`", "`available`", "`dnd`"] {
        assert!(parts[0].1.contains(word), "{word}");
    }
}

#[test]
fn layers_come_in_order_and_each_is_marked_as_overriding() {
    let sandbox = Sandbox::new();
    let layers = ["a/worker/rust.md", "b/worker/rust.md", "a/worker.md", "b/worker.md", "a/rust.md"];
    layers.iter().for_each(|layer| _ = sandbox.put(layer, format!("LAYER {layer}")));
    sandbox.put("a/root.md", "LAYER of another role");
    let overlays = ["--overlays", "a", "--overlays", "missing", "--overlays", "b", "--overlays", "a"];

    let text = sandbox.st(&["persona", "worker:rust"]).args(overlays).run().ok();
    assert!(text.starts_with(&sandbox.st(&["persona", "worker"]).run().ok()));
    assert_eq!(text.lines().filter_map(|line| line.strip_prefix("LAYER ")).collect::<Vec<_>>(), layers);
    assert_eq!(text.matches("overrides everything above").count(), layers.len());

    assert_eq!(sandbox.st(&["persona", "worker:rust", "--output", "out.md"]).args(overlays).run().ok(), "");
    assert_eq!(sandbox.get("out.md"), text);
}

#[test]
fn an_unknown_role_or_specialization_is_an_error_and_leaves_the_output_alone() {
    let sandbox = Sandbox::new();
    sandbox.put("a/worker.md", "only the role");
    sandbox.put("secret.md", "outside the overlays");
    sandbox.put("out.md", "kept");
    for (persona, phrase) in [
        ("boss", "unknown role: boss"),
        ("worker:go", "unknown specialization: go"),
        ("worker:", "invalid specialization"),
        ("worker:../secret", "invalid specialization"),
    ] {
        sandbox.st(&["persona", persona, "--overlays", "a", "--output", "out.md"]).run().fails(1, phrase);
    }
    assert_eq!(sandbox.get("out.md"), "kept");
}
