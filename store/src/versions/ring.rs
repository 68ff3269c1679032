//! Three trees that edit, remove and sync one file at random.

use std::collections::{HashMap, HashSet};

use super::history::{History, Reason, SECOND, Text};

const DAY: i128 = 86_400 * SECOND;

struct Dice(u64);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % count
    }
}

#[derive(Default)]
struct Ring {
    trees: [History; 3],
    backups: [History; 3],
    /// By puller and peer: what a peer that could not be written to held, and what was noted for it instead.
    notes: HashMap<(usize, usize), (History, History)>,
    /// Each text that was written, and the texts that its author knowingly replaced or deleted.
    written: HashSet<Vec<u8>>,
    given_up: HashSet<Vec<u8>>,
    kept: Vec<(Reason, Vec<u8>)>,
    clock: i128,
}

/// How far a transfer gets.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reach {
    Kept,
    File,
    NewRecords,
    End,
}

impl Ring {
    fn now(&mut self, tree: usize) -> i128 {
        self.clock += SECOND + 1;
        self.clock + (tree as i128 + 10) * DAY
    }

    fn give_up(&mut self, tree: usize) {
        self.given_up.extend(self.trees[tree].file.iter().map(|file| file.bytes.to_vec()));
    }

    fn edit(&mut self, tree: usize, age: i128) {
        self.give_up(tree);
        let time = self.now(tree) - age;
        let bytes = time.to_string().into_bytes();
        self.written.insert(bytes.clone());
        self.trees[tree].file = Some(Text::new(bytes, time, 0));
    }

    fn remove(&mut self, tree: usize) {
        if self.trees[tree].file.is_some() {
            self.give_up(tree);
            let mut after = self.trees[tree].clone();
            after.remove(self.now(tree));
            self.write(tree, after, Reach::End);
        }
    }

    fn rename_away_and_back(&mut self, tree: usize) {
        let Some(file) = self.trees[tree].file.clone() else { return };
        let given_up = self.given_up.clone();
        self.remove(tree);
        self.given_up = given_up;
        let time = self.trees[tree].clone().unused_time(file.version.time);
        self.trees[tree].file = Some(Text::new(file.bytes, time, 0));
    }

    /// What only this tree had is lost by the restore, and not by sync.
    fn restore(&mut self, tree: usize) {
        let lost = std::mem::replace(&mut self.trees[tree], self.backups[tree].clone());
        let left: HashSet<_> = self.trees.iter().flat_map(texts).map(|text| text.version).collect();
        self.given_up.extend(texts(&lost).filter(|text| !left.contains(&text.version)).map(|text| text.bytes.to_vec()));
    }

    fn write(&mut self, tree: usize, mut after: History, reach: Reach) {
        self.kept.extend(after.kept.drain(..).map(|(reason, text)| (reason, text.bytes.to_vec())));
        let tree = &mut self.trees[tree];
        if reach >= Reach::File {
            tree.file = after.file;
        }
        if reach == Reach::NewRecords {
            after.records.retain(|record| !tree.records.contains(record));
            tree.records.extend(after.records);
        } else if reach == Reach::End {
            tree.records = after.records;
        }
    }

    fn settled(&self, tree: usize) -> History {
        let mut history = self.trees[tree].clone();
        history.settle(None);
        history
    }

    fn push(&mut self, here: usize, peer: usize, reach: Reach) {
        self.write(here, self.settled(here), Reach::End);
        let mut theirs = self.settled(peer);
        theirs.merge(&self.trees[here]);
        self.write(peer, theirs, reach);
    }

    fn pull(&mut self, here: usize, peer: usize, may_write: bool, reach: Reach) {
        let mut theirs = self.trees[peer].clone();
        let note = self.notes.remove(&(here, peer)).filter(|(found, _)| found.records == theirs.records);
        theirs.records.extend(note.into_iter().flat_map(|(_, noted)| noted.records));
        theirs.settle(None);
        if may_write
            && theirs.file.as_ref().map(|file| file.version) == self.trees[peer].file.as_ref().map(|file| file.version)
        {
            self.write(peer, theirs.clone(), Reach::End);
        } else {
            self.notes.insert((here, peer), (self.trees[peer].clone(), theirs.clone()));
        }
        let mut ours = self.settled(here);
        ours.kept.append(&mut theirs.kept);
        ours.merge(&theirs);
        self.write(here, ours, reach);
    }

    fn converge(&mut self, seed: u64) {
        for here in [0, 1, 2, 0, 1, 2] {
            self.push(here, (here + 1) % 3, Reach::End);
        }
        for tree in &self.trees {
            assert_eq!(tree.records, self.trees[0].records, "seed {seed}");
            let [this, first] = [tree, &self.trees[0]].map(|tree| tree.file.as_ref().map(|file| file.version));
            assert_eq!(this, first, "seed {seed}");
        }
    }
}

fn texts(tree: &History) -> impl Iterator<Item = &Text> {
    tree.file.iter().chain(tree.records.iter().map(|record| &record.text))
}

#[test]
fn trees_converge_and_no_text_is_lost() {
    for seed in 0..1500 {
        let (mut dice, mut ring) = (Dice(seed), Ring::default());
        for _ in 0..40 {
            let here = dice.below(3);
            let peer = (here + 1 + dice.below(2)) % 3;
            let reach = [Reach::Kept, Reach::File, Reach::NewRecords].get(dice.below(9)).copied().unwrap_or(Reach::End);
            match dice.below(16) {
                0..=2 => ring.edit(here, 0),
                3 => ring.edit(here, 5 * DAY),
                4 => ring.remove(here),
                5 => ring.rename_away_and_back(here),
                6 => ring.backups[here] = ring.trees[here].clone(),
                7 => {
                    ring.restore(here);
                    // A note cannot tell a backup that was restored and edited since from an edit.
                    ring.notes.retain(|(_, noted), _| *noted != here);
                }
                8 => ring.notes.retain(|(puller, _), _| *puller != here),
                9..=12 => ring.push(here, peer, reach),
                _ => ring.pull(here, peer, dice.below(3) > 0, reach),
            }
        }
        ring.converge(seed);
        let left = ring.trees[0].file.iter().map(|file| file.bytes.to_vec());
        let left: HashSet<_> = left.chain(ring.kept.into_iter().map(|(_, text)| text)).collect();
        let lost: Vec<_> = ring.written.difference(&ring.given_up).filter(|text| !left.contains(*text)).collect();
        assert!(lost.is_empty(), "seed {seed}: {lost:?}");
    }
}

#[test]
fn while_one_tree_at_a_time_changes_the_file_its_last_change_wins_and_nothing_is_a_conflict() {
    for seed in 0..1000 {
        let (mut dice, mut ring) = (Dice(seed), Ring::default());
        for _ in 0..4 {
            let writer = dice.below(3);
            for _ in 0..15 {
                let here = dice.below(3);
                let peer = (here + 1 + dice.below(2)) % 3;
                match dice.below(12) {
                    0..=1 => ring.edit(writer, 0),
                    2 => ring.edit(writer, 5 * DAY),
                    3 => ring.remove(writer),
                    4 => ring.rename_away_and_back(writer),
                    5 if here != writer => ring.backups[here] = ring.trees[here].clone(),
                    6 if here != writer => ring.restore(here),
                    7..=9 => ring.push(here, peer, Reach::End),
                    _ => ring.pull(here, peer, true, Reach::End),
                }
            }
            let meant = ring.trees[writer].file.as_ref().map(|file| file.version);
            ring.converge(seed);
            assert_eq!(ring.trees[0].file.as_ref().map(|file| file.version), meant, "seed {seed}");
        }
        assert!(ring.kept.iter().all(|(reason, _)| *reason == Reason::Newer), "seed {seed}");
    }
}
