//! How a draft becomes a file of the tree, and whether it could.
#![allow(clippy::unwrap_used)]

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::io::Errno;
use smalltalk_store::compose::{Form, Heading, Parcel, Text, has_url};
use smalltalk_store::header::check_body;
use smalltalk_store::publish::{Naming, Shipment};
use smalltalk_store::{Agent, Document, FileName, Mailbox, Meta, Outgoing, Place, Status, Store};
use tempfile::TempDir;

struct Tree {
    store: Store,
    top: TempDir,
}

fn agent(name: &str) -> Agent {
    Agent::new(name).unwrap()
}

fn inbox() -> Place {
    Place::mailbox(&agent("bob"), Mailbox::Inbox)
}

impl Tree {
    fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        Self { store: Store::new(top.path().join("deep/root")).with_durability(false), top }
    }

    fn draft(&self, bytes: &[u8]) -> File {
        let path = self.top.path().join("draft");
        let _ = fs::remove_file(&path);
        fs::write(&path, bytes).unwrap();
        File::open(path).unwrap()
    }

    /// The delivered file, and whether it is the draft's own.
    fn deliver(&self, draft: &File, form: &Form) -> (Document, bool) {
        let dir = self.store.make_dir(&inbox()).unwrap();
        let name = FileName::new("x.md").unwrap();
        dir.remove(&name).unwrap();
        let meta = Meta::of(draft).unwrap();
        let parcels = &[Parcel { place: inbox(), name: name.clone(), form: form.clone() }];
        let text = Text::File(draft, meta.size);
        self.store.publish_one(Shipment { parcels, text, attachments: &[], naming: Naming::Recorded }).unwrap();
        let document = Document::open(&dir, &name).unwrap().unwrap();
        let is_adopted = document.meta().identity == meta.identity;
        (document, is_adopted)
    }
}

#[test]
fn each_form_gets_its_header() {
    let tree = Tree::new();
    let question = Outgoing { subject: Some("plan".into()), ..Outgoing::new(agent("bob"), "?") };
    let parent = tree.store.send(&agent("alice"), &question).unwrap();
    let reply = format!("---\nfrom: alice\nsubject: \"re: plan\"\nin-reply-to: {parent}.md\n---\nyes");
    let (loose, long) = ("---\nURL:a:b\n---\nx", "x".repeat(2 << 20));
    let from_alice = |reply_to| Form::Message(Heading::new(Some(agent("alice")), reply_to, Vec::new()));
    for (form, typed, delivered) in [
        (from_alice(Some(parent)), "yes", &*reply),
        (from_alice(None), &long, &format!("---\nfrom: alice\n---\n{long}")),
        (Form::Message(Heading::default()), "hi", "hi"),
        (Form::Entry, "---\nTopic:a\n---\nx", "---\ntopic: a\n---\nx"),
        (Form::Resource { is_fresh: false }, "\n a:b \nx", "---\nurl: \"a:b\"\n---\nx"),
        (Form::Resource { is_fresh: true }, loose, "---\nurl: \"a:b\"\n---\nx"),
        (Form::Resource { is_fresh: false }, loose, loose),
        (Form::Exact, loose, loose),
    ] {
        let (document, _) = tree.deliver(&tree.draft(typed.as_bytes()), &form);
        assert!(std::io::read_to_string(document.raw()).unwrap() == delivered, "{form:?}");
    }
}

#[test]
fn a_body_reads_the_same_under_a_rewritten_header() {
    let (tree, text) = (Tree::new(), "---\nsubject: café\n---\ndéjà vu\n");
    let utf16: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for typed in [&encoding_rs::WINDOWS_1252.encode(text).0[..], &utf16] {
        let form = Form::Message(Heading::new(Some(agent("alice")), None, Vec::new()));
        let (document, _) = tree.deliver(&tree.draft(typed), &form);
        assert_eq!(document.header().unwrap().subject(), Some("café"));
        assert_eq!(document.body_text().unwrap(), "déjà vu\n");
        assert!(std::io::read_to_string(document.raw()).unwrap().ends_with("café\n---\ndéjà vu\n"));
    }
}

#[test]
#[cfg_attr(any(feature = "portable", not(target_os = "linux")), ignore = "only Linux can link an open file")]
fn a_large_draft_is_linked_only_if_a_new_file_would_be_open_to_the_same_people() {
    let (tree, large) = (Tree::new(), vec![7; 2 << 20]);
    let (small, is_adopted) = tree.deliver(&tree.draft(b"small"), &Form::Exact);
    assert!(!is_adopted);
    assert!(tree.deliver(&tree.draft(&large), &Form::Exact).1);

    let odd = tree.draft(&large);
    odd.set_permissions(Permissions::from_mode(0o700)).unwrap();
    let (copy, is_adopted) = tree.deliver(&odd, &Form::Exact);
    assert_eq!((is_adopted, copy.meta().mode, copy.meta().size), (false, small.meta().mode, 2 << 20));

    // A default ACL that keeps the mode, and names one more user.
    let bits = |shift: u32| (small.meta().mode >> shift & 7) as u8;
    let entries = [(1, bits(6)), (2, 4), (4, bits(3)), (0x10, bits(3)), (0x20, bits(0))];
    let list = [&[2, 0, 0, 0], entries.map(|(tag, bits)| [tag, 0, bits, 0, 99, 0, 0, 0]).as_flattened()].concat();
    let dir = tree.store.make_dir(&inbox()).unwrap();
    rustix::fs::fsetxattr(dir, "system.posix_acl_default", &list, rustix::fs::XattrFlags::empty()).unwrap();
    let (copy, is_adopted) = tree.deliver(&tree.draft(&large), &Form::Exact);
    assert_eq!((is_adopted, copy.meta().mode), (false, small.meta().mode));
}

#[test]
fn a_verdict_waits_while_more_bytes_could_change_it() {
    assert_eq!(
        [&b"https:"[..], b"https://a\n", b"no\n"].map(|start| has_url(start, false)),
        [None, Some(true), Some(false)]
    );
    let starts = [&b"job: b\naft"[..], b"job: b\nafter: a", b"job: b\nBuild it.\n"];
    let verdicts = starts.map(|start| check_body(start, None, false).map(|verdict| verdict.is_ok()));
    assert_eq!(verdicts, [None, Some(false), Some(true)]);
    assert_eq!([&b" Bu"[..], b"bu\n", b"bx", b"unk"].map(Status::may_start_with), [true, false, false, false]);
}

#[test]
fn a_place_is_writable_if_it_could_be_made() {
    let tree = Tree::new();
    let check = || tree.store.check_writable(&inbox()).map_err(|error| error.errno());
    assert_eq!(check(), Ok(()));
    let path = tree.store.make_dir(&inbox()).unwrap().path().to_owned();
    assert_eq!(check(), Ok(()));
    fs::remove_dir(&path).unwrap();
    assert_eq!(check(), Ok(()));
    symlink(".", &path).unwrap();
    assert_eq!(check(), Err(Errno::NOTDIR));
}
