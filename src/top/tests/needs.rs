//! The pane of needs.

use super::{Rig, minutes_ago};
use crate::top::feed::threads::ThreadList;
use crate::top::model::Update;

fn look(rig: &mut Rig) {
    let client = rig.app.client.clone();
    let mut list = ThreadList::new(client.store());
    list.refresh([]).unwrap();
    let now = smalltalk_store::unix_millis(minutes_ago(0));
    let needs = client.store().needs(&client.reader().unwrap(), &list.snags(&client).unwrap(), now).unwrap();
    rig.app.learn(Update::Needs(needs.rows));
}

#[test]
fn needs_come_first_and_only_while_there_are_any() {
    let mut rig = Rig::team();
    let before = rig.screen();
    rig.mail("alice/inbox", 11, "from: carol\njob: rounding", "Round up, or to even?");
    look(&mut rig);
    assert!(rig.screen().starts_with("─ Needs 1"), "{}", rig.screen());
    rig.press("\t\t\t").shows("rounding is for you").shows("st job finish 1779999340000-000011 -");
    rig.press("a").shows("a need goes when");
    rig.app.learn(Update::Needs(Vec::new()));
    assert_eq!(rig.press("h").screen(), before);
}
