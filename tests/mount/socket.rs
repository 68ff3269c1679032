//! The socket's answers. A command hides a missing one, since it then looks at the tree.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use smalltalk_store::header::{Awaiting, Ties};
use smalltalk_store::mounts::{Answer, Question, socket_path};
use smalltalk_store::{Agent, Dir, Mail, Mailbox, MessageId};

use crate::support::eventually;
use crate::{ONE, Scene, TWO};

fn ask(scene: &Scene, line: &str) -> Vec<u8> {
    let spools = scene.store().local_state().unwrap().spools();
    let spool = Dir::create(&fs::read_dir(spools).unwrap().next().unwrap().unwrap().path()).unwrap();
    let mut stream = UnixStream::connect(socket_path(&spool)).unwrap();
    stream.write_all(format!("{line}\n").as_bytes()).unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).unwrap();
    answer
}

#[test]
fn a_mount_answers_every_question() {
    let scene = Scene::with(&[], |sandbox| {
        fs::write(sandbox.root.join(format!("bob/inbox/{ONE}.md")), "---\nfrom: alice\n---\nhi\n").unwrap();
        let reply = format!("---\nfrom: bob\nin-reply-to: {ONE}.md\n---\nho\n");
        fs::write(sandbox.root.join(format!("alice/archive/{TWO}.md")), reply).unwrap();
    });
    let [alice, bob] = ["alice", "bob"].map(|name| Agent::new(name).unwrap());
    let [one, two] = [ONE, TWO].map(|id| MessageId::parse(id).unwrap());
    let first = Mail { agent: bob.clone(), mailbox: Mailbox::Inbox, name: one.file_name() };
    let reply = Mail { agent: alice.clone(), mailbox: Mailbox::Archive, name: two.file_name() };
    let mail = |mail: &[&Mail]| Answer::Mail(mail.iter().copied().cloned().collect());
    for (question, expected) in [
        (Question::Thread(two), Answer::Thread(vec![(first.clone(), 0), (reply.clone(), 1)])),
        (Question::Family(one), mail(&[&first])),
        (Question::Replies(one), mail(&[&reply, &first])),
        (Question::Ending("bbbbbb".into()), mail(&[&reply])),
        (Question::SentBy(alice.clone()), mail(&[&first])),
        (Question::LastSent, Answer::LastSent([(alice.clone(), one), (bob.clone(), two)].into())),
        (Question::Waiting(bob.clone(), 0), Answer::Waiting(Vec::new(), 1)),
        (Question::Waiting(bob.clone(), 1), Answer::Waiting(vec![first.clone()], 0)),
        (Question::Oldest(bob.clone()), mail(&[&first])),
        (Question::Ready(alice.clone()), Answer::Ids(Vec::new())),
        (Question::HeldBack(bob.clone()), Answer::Ids(Vec::new())),
        (Question::Reason(one), Answer::Reason(None)),
        (Question::TellsOfStalls, mail(&[])),
        (Question::Work(bob.clone()), mail(&[&first])),
        (Question::Jobs(bob), mail(&[&first])),
        (Question::TrimRecords(alice), mail(&[])),
        (
            Question::Awaited(Awaiting { sender: None, name: None, words: vec!["aaaaaa".into(); 1000] }),
            Answer::Awaited(Ok(Ties { awaited: vec![one], retried: None })),
        ),
        (Question::Queues, Answer::Agents([].into())),
        (Question::Snags(None), Answer::Snags(Default::default())),
        (Question::NewestArchived, mail(&[&reply, &reply])),
    ] {
        let line = serde_json::to_string(&question).unwrap();
        eventually(&line, || {
            serde_json::from_slice(&ask(&scene, &line)).is_ok_and(|answer: Answer| answer == expected)
        });
    }
}

#[test]
fn an_earlier_release_can_settle_and_is_told_nothing_else() {
    let scene = Scene::new();
    assert_eq!(ask(&scene, "settle"), b".");
    for line in [&format!("thread {ONE}"), "waiting bob 1", "last-sent"] {
        assert_eq!(ask(&scene, line), b"", "{line}");
    }
}
