//! `to`, `cc` and `copy-of`.

use smalltalk_store::header::Head;
use smalltalk_store::{Agent, Header, MessageId};

fn header(lines: &str) -> Header {
    Head::parse(format!("---\nfrom: alice\n{lines}\n---\nhi\n").as_bytes(), true).header.unwrap()
}

#[test]
fn a_list_of_names_reads_as_people_type_it() {
    let both = Agent::parse_group("bob,carol").unwrap();
    for list in [
        "bob,carol",
        "Bob, @carol, bob",
        "[bob, 'carol']",
        "\"bob, carol\"",
        "bob, carol # not dave",
        "\n- bob\n- \"@carol\"",
        "\n  - bob # first\n  - carol",
        "[\n  bob,\n  carol\n]",
    ] {
        assert_eq!(header(&format!("CC: {list}")).cc(), both, "{list}");
        assert_eq!(header(&format!("to: {list}")).addressees(), both, "{list}");
    }
    for lines in ["to: bob and carol", "to: @bob @carol", "to: bob; carol", "cc: carol, bob\nto: bob"] {
        assert_eq!(header(lines).addressees(), both, "{lines}");
    }
    assert_eq!(header("cc: the whole team").cc(), []);
}

#[test]
fn a_group_replaces_the_one_that_a_text_came_with() {
    let (group, first) = (Agent::parse_group("bob,007").unwrap(), MessageId::fresh().unwrap());
    let mut copied = header("cc: dave\ncopy-of: 1700000000000-aaaaaa.md");
    assert_eq!(copied.set_group(&group, None).render().unwrap(), "---\nfrom: alice\ncc: [bob, \"007\"]\n---\n");
    let text = copied.set_group(&group, Some(first)).render().unwrap();
    let read = Head::parse(text.as_bytes(), true).header.unwrap();
    assert_eq!((read.cc(), read.copy_of()), (group, Some(first)));
}
