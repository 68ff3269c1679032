//! The reference model: the mount's documented behaviour over lists and strings, sharing no code with it.

mod calls;
pub mod ledger;
pub mod names;
mod views;

use std::collections::{BTreeMap, BTreeSet};

use ledger::{Ledger, Reason};
use names::*;

/// Where a call breaks several rules, the error of any one of them is right.
pub type Outcome<T = ()> = Result<T, Vec<i32>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Caller {
    pub process: u32,
    pub agent: Option<&'static str>,
}

/// How a file is opened for writing. Each creates it if need be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Truncate,
    Append,
    Overwrite,
}

pub struct File {
    pub path: String,
    pub text: String,
    pub changed: u64,
    serial: u32,
}

pub struct Draft {
    pub path: String,
    pub text: String,
    pub author: Caller,
    /// Whoever opened or renamed it since it was started over.
    writers: Vec<Caller>,
    /// Who opened it from closed.
    opener: Caller,
    /// `None` for a helper.
    last_writer: Option<Caller>,
    /// Whether its last writer was killed.
    pub is_cut_short: bool,
    /// The length of the file that it was written over without truncation.
    must_cover: usize,
    /// When it was last closed or renamed.
    closed: u64,
    /// Whether an editor's lock was there when it was closed, and has not been deleted since.
    is_held: bool,
    /// The error of a write that failed, or `EIO` if its opener was killed.
    spoiled: Option<i32>,
    /// The serial of the file that had its name when it took that.
    predecessor: Option<u32>,
    serial: u32,
}

pub struct Descriptor {
    pub holder: Caller,
    append: bool,
    offset: usize,
    /// The file that it opened without truncation, until it has started a draft.
    pub untruncated: Option<String>,
    is_refused: bool,
    serial: u32,
}

/// A file that must now exist under a name of the mount's choosing.
#[derive(Debug)]
pub struct Fresh {
    pub folder: String,
    pub text: Text,
}

#[derive(Default)]
pub struct Model {
    /// Seconds that have passed.
    pub now: u64,
    /// How far the time of day has been stepped.
    pub skew: i64,
    pub folders: BTreeSet<String>,
    pub files: Vec<File>,
    pub fresh: Vec<Fresh>,
    pub drafts: Vec<Draft>,
    pub descriptors: BTreeMap<u32, Descriptor>,
    pub set_aside: Vec<String>,
    pub ledger: Ledger,
    /// Drafts that were delivered; `closed` says when.
    sent: Vec<Draft>,
    swept: BTreeMap<String, u64>,
    dead: Vec<u32>,
    serials: u32,
}

enum Found {
    Draft(usize),
    File(usize),
    /// A twin that was just swept, with the text of the archive's copy.
    Swept(String),
    Sent(String),
    Nothing,
}

fn unless(broken: &[(bool, i32)]) -> Outcome {
    let errors: Vec<i32> = broken.iter().filter(|rule| rule.0).map(|rule| rule.1).collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

fn differ(one: Caller, other: Caller) -> bool {
    one.agent.zip(other.agent).is_some_and(|(one, other)| one != other)
}

fn trespasses(caller: Caller, path: &str) -> bool {
    !matches!(place(path), Place::Top | Place::View | Place::Inbox | Place::Archive)
        && caller.agent.is_some_and(|agent| agent != owner(path))
}

fn is_replaced_whole(path: &str) -> bool {
    matches!((place(path), split(path).1), (Place::Home, "status" | "name") | (Place::Context, "now.md"))
}

impl Draft {
    pub fn has_hole(&self) -> bool {
        self.text.contains('\0')
    }

    pub fn is_too_short(&self) -> bool {
        self.text.len() < self.must_cover
    }

    fn is_scratch(&self) -> bool {
        is_scratch(split(&self.path).1)
    }

    fn holds(&self, draft: &Draft) -> bool {
        self.path == lock_for(&draft.path) && self.writers.iter().any(|writer| draft.writers.contains(writer))
    }

    /// Whether this scratch draft is an attachment of `message`.
    fn goes_with(&self, message: &Draft) -> bool {
        let is_kin = |id| message.path == format!("{}/{id}.md", split(&self.path).0);
        self.is_scratch()
            && place(&self.path) == Place::Inbox
            && id_of(split(&self.path).1).is_some_and(is_kin)
            && !self.path.starts_with(&message.path)
            && !differ(self.author, message.author)
    }
}

fn needs_every_byte(path: &str) -> bool {
    place(path) == Place::Tasks || !is_scratch(split(path).1) && !is_attachment(split(path).1)
}

/// Whether a new file may be given this path.
fn takes(path: &str) -> bool {
    let name = split(path).1;
    match place(path) {
        Place::Top | Place::View | Place::Archive => false,
        Place::Home | Place::Context => is_scratch(name) || is_replaced_whole(path),
        Place::Inbox => is_scratch(name) || is_markdown(name) || id_of(name).is_some(),
        Place::Tasks => true,
        Place::Journal | Place::Resources | Place::Decisions => is_scratch(name) || is_markdown(name),
    }
}

/// `is_whole` says that no more will be written.
fn lacks_url(path: &str, text: &str, is_whole: bool) -> bool {
    let has_url = text.starts_with("https://") || Text::parse(text).get("url").is_some();
    let may_gain_one = text.is_empty() || ends_inside_header(text) && !is_whole;
    place(path) == Place::Resources && !is_scratch(split(path).1) && !has_url && !may_gain_one
}

pub fn is_status(path: &str) -> bool {
    place(path) == Place::Home && split(path).1 == "status"
}

pub fn lock_for(path: &str) -> String {
    let (folder, name) = split(path);
    format!("{folder}/.{name}.swp")
}

fn status_in(text: &str) -> Option<String> {
    let word = text.trim().to_lowercase();
    STATUSES.contains(&&*word).then(|| word + "\n")
}

impl Model {
    pub fn file(&self, path: &str) -> Option<&File> {
        self.files.iter().find(|file| file.path == path)
    }

    /// Writes to the plain tree.
    pub fn put(&mut self, path: &str, text: &str) {
        self.remove(path, Reason::Superseded);
        self.folders.extend(path.match_indices('/').map(|(end, _)| path[..end].to_owned()));
        self.serials += 1;
        self.files.push(File { path: path.into(), text: text.into(), changed: self.now, serial: self.serials });
    }

    pub fn remove(&mut self, path: &str, reason: Reason) {
        if let Some(file) = self.take(path) {
            self.ledger.excuse(reason, &file.text);
        }
    }

    fn take(&mut self, path: &str) -> Option<File> {
        self.files.extract_if(.., |file| file.path == path).next()
    }

    /// Renames in the plain tree.
    pub fn shift(&mut self, from: &str, to: &str) {
        let File { text, serial, .. } = self.take(from).unwrap();
        self.put(to, &text);
        self.files.last_mut().unwrap().serial = serial;
    }

    fn shows_folder(&self, folder: &str) -> bool {
        let always = matches!(split(folder).1, "inbox" | "archive") && self.folders.contains(owner(folder));
        always || self.folders.contains(folder) || ["", "unread", "members", "by-thread"].contains(&folder)
    }

    fn is_twin(&self, file: &File) -> bool {
        let archived = |name: &str| self.file(&format!("{}/archive/{name}", owner(&file.path)));
        let name = split(&file.path).1;
        place(&file.path) == Place::Inbox
            && archived(name).is_some_and(|twin| twin.text == file.text)
            && id_of(name).is_none_or(|id| archived(&format!("{id}.md")).is_some())
    }

    fn sweep(&mut self, meets: impl Fn(&str) -> bool) {
        let twins = self.files.iter().filter(|file| meets(&file.path) && self.is_twin(file));
        for path in twins.map(|file| file.path.clone()).collect::<Vec<_>>() {
            self.remove(&path, Reason::AlreadyHeld);
            self.swept.insert(path, self.now);
        }
    }

    pub fn is_open(&self, draft: &Draft) -> bool {
        self.descriptors.values().any(|open| open.serial == draft.serial)
    }

    fn lock_of(&self, draft: &Draft) -> Option<&Draft> {
        self.drafts.iter().rfind(|lock| lock.holds(draft))
    }

    /// Whether what happens at this path depends on how many seconds have passed.
    pub fn is_fading(&self, path: &str) -> bool {
        self.swept.contains_key(path) || self.sent.iter().any(|sent| sent.path == path)
    }

    pub fn draft_of(&self, descriptor: u32) -> Option<&Draft> {
        self.drafts.iter().find(|draft| draft.serial == self.descriptors[&descriptor].serial)
    }

    /// The path and text of a descriptor's file, unless that was deleted.
    pub fn contents(&self, descriptor: u32) -> Option<(&str, &str)> {
        let open = &self.descriptors[&descriptor];
        let file = self.files.iter().find(|file| file.serial == open.serial).map(|file| (&*file.path, &*file.text));
        let draft = self.draft_of(descriptor).map(|draft| (&*draft.path, &*draft.text));
        open.untruncated.as_deref().map(|path| (path, "")).or(draft).or(file)
    }

    /// The [`contents`](Self::contents), if a write would go to the end of them or be the first.
    pub fn tail(&self, descriptor: u32) -> Option<(&str, &str)> {
        let open = &self.descriptors[&descriptor];
        let is_first = open.untruncated.is_some();
        self.contents(descriptor)
            .filter(|(_, text)| !open.is_refused && (open.append || is_first || open.offset == text.len()))
    }

    /// The draft that `caller` means by `path`.
    pub fn draft_at(&self, caller: Caller, path: &str) -> Option<usize> {
        let is_shared = |draft| !self.is_open(draft) || is_scratch(split(path).1);
        let drafts = self.drafts.iter().enumerate().filter(|(_, draft)| draft.path == path && !is_status(path));
        let seen = drafts
            .filter(|(_, draft)| draft.writers.contains(&caller) || is_shared(draft) && !differ(draft.author, caller));
        let closeness = |draft: &Draft| {
            if draft.writers.contains(&caller) { 2 } else { u8::from(draft.author.agent == caller.agent) }
        };
        Some(seen.max_by_key(|(_, draft)| closeness(draft))?.0)
    }

    /// What this process delivered from `path` in the last five seconds.
    fn just_sent(&self, caller: Caller, path: &str) -> Option<&Draft> {
        self.sent.iter().rfind(|sent| sent.path == path && sent.writers.contains(&caller) && self.now < sent.closed + 5)
    }

    fn look_up(&mut self, caller: Caller, path: &str) -> Outcome<Found> {
        unless(&[(!self.shows_folder(split(path).0), libc::ENOENT)])?;
        if let Some(draft) = self.draft_at(caller, path) {
            return Ok(Found::Draft(draft));
        }
        if let Some(sent) = self.just_sent(caller, path).filter(|_| id_of(split(path).1).is_none()) {
            return Ok(Found::Sent(sent.text.clone()));
        }
        self.sweep(|met| met == path);
        let was_swept = self.swept.get(path).is_some_and(|when| self.now < when + 2);
        let archived = self.file(&path.replace("/inbox/", "/archive/")).filter(|_| was_swept);
        let file = self.files.iter().position(|file| file.path == path).map(Found::File);
        Ok(file.or(archived.map(|file| Found::Swept(file.text.clone()))).unwrap_or(Found::Nothing))
    }

    pub fn kill(&mut self, caller: Caller) {
        self.dead.push(caller.process);
        let held = self.descriptors.iter().filter(|(_, open)| open.holder == caller);
        for (descriptor, serial) in held.map(|(number, open)| (*number, open.serial)).collect::<Vec<_>>() {
            for draft in self.drafts.iter_mut().filter(|draft| draft.serial == serial) {
                if !draft.text.is_empty() && !is_litter(&draft.path) || is_replaced_whole(&draft.path) {
                    draft.is_cut_short |= draft.last_writer == Some(caller);
                    draft.spoiled = draft.spoiled.or((draft.opener == caller).then_some(libc::EIO));
                }
            }
            let _ = self.close(descriptor);
        }
    }

    pub fn pass(&mut self, seconds: u64) {
        self.now += seconds;
        // A lock that comes late stops the wait for the header's end, and starts the longer one.
        for index in 0..self.drafts.len() {
            let draft = &self.drafts[index];
            if !self.is_open(draft) && !self.waits(draft) && self.lock_of(draft).is_some() {
                (self.drafts[index].is_held, self.drafts[index].closed) = (true, self.now);
            }
        }
        let is_edited = |draft: &Draft| {
            let lock = if draft.path.ends_with(".swp") { Some(draft) } else { self.lock_of(draft) };
            lock.is_some_and(|lock| !self.dead.contains(&lock.author.process))
        };
        let mut due = Vec::new();
        for draft in self.drafts.iter().filter(|draft| !self.is_open(draft)) {
            let waits_for_header = !self.waits(draft);
            if self.now >= draft.closed + if waits_for_header { 10 } else { 600 } && !is_edited(draft) {
                due.push((draft.serial, waits_for_header));
            }
        }
        for (serial, goes) in due {
            let draft = self.drafts.extract_if(.., |draft| draft.serial == serial).next().unwrap();
            if goes { self.deliver(draft) } else { self.put_aside(draft, false) }
        }
    }

    pub fn restart(&mut self) {
        self.descriptors.clear();
        std::mem::take(&mut self.drafts).into_iter().for_each(|draft| self.put_aside(draft, true));
        self.sent.clear();
        self.swept.clear();
    }

    /// Whether time alone will never deliver it.
    fn waits(&self, draft: &Draft) -> bool {
        draft.is_scratch() || draft.text.is_empty() || draft.is_held
    }

    /// What follows a draft's last close, its rename, or the deletion of its lock.
    fn decide(&mut self, serial: u32) {
        let Some(index) = self.drafts.iter().position(|draft| draft.serial == serial && !self.is_open(draft)) else {
            return;
        };
        let is_held = self.lock_of(&self.drafts[index]).is_some();
        if std::mem::replace(&mut self.drafts[index].is_held, is_held) != is_held {
            self.drafts[index].closed = self.now;
        }
        let draft = &self.drafts[index];
        let name = split(&draft.path).1;
        let is_torn = draft.is_cut_short || draft.is_too_short() || draft.has_hole() && needs_every_byte(&draft.path);
        if draft.spoiled.is_some() || is_torn || is_status(&draft.path) {
            let draft = self.drafts.remove(index);
            self.put_aside(draft, false);
        } else if is_replaced_whole(&draft.path)
            || !self.waits(draft) && (!ends_inside_header(&draft.text) || is_attachment(name))
        {
            let draft = self.drafts.remove(index);
            self.deliver(draft);
        }
    }

    /// `is_cut_off` says that its writer never closed it.
    fn put_aside(&mut self, draft: Draft, is_cut_off: bool) {
        if is_status(&draft.path) {
            self.ledger.excuse(Reason::StatusWord, &draft.text);
        } else if is_litter(&draft.path) {
            self.ledger.excuse(Reason::Litter, &draft.text);
        } else if !draft.text.is_empty() {
            let was_refused = draft.has_hole() && needs_every_byte(&draft.path) && draft.spoiled.is_none();
            if !draft.is_scratch() && (!was_refused || draft.is_cut_short || is_cut_off) {
                self.tell_author(&draft);
            }
            self.set_aside.push(draft.text);
        }
    }

    /// The body names a file with a fresh id, so only the header is foretold.
    fn tell_author(&mut self, draft: &Draft) {
        let author = draft.author.agent.filter(|agent| self.folders.contains(*agent));
        let Some(author) = author.filter(|_| place(&draft.path) == Place::Inbox) else { return };
        let text = Text::parse(&format!("---\nsubject: not sent: {}\ntags: [undelivered]\n---\n", draft.path));
        self.folders.insert(format!("{author}/inbox"));
        self.fresh.push(Fresh { folder: format!("{author}/inbox"), text });
    }

    fn deliver(&mut self, draft: Draft) {
        while let Some(index) = (self.drafts.iter())
            .position(|other| other.goes_with(&draft) && !self.is_open(other) && !other.text.is_empty())
        {
            let attachment = self.drafts.remove(index);
            self.deliver(attachment);
        }
        let (folder, name) = split(&draft.path);
        let mut text = Text::parse(&draft.text);
        match place(&draft.path) {
            _ if draft.text.is_empty() && self.file(&draft.path).map(|file| file.serial) != draft.predecessor => return,
            Place::Home | Place::Context => return self.put(&draft.path, &draft.text),
            Place::Resources if lacks_url(&draft.path, &draft.text, true) => return self.put_aside(draft, false),
            Place::Resources if text.header.is_empty() => {
                let (url, rest) = draft.text.split_once('\n').unwrap();
                text = Text { header: [("url".into(), url.into())].into(), body: rest.into() };
            }
            Place::Inbox if id_of(name).is_none() => {
                if let Some(parent) = name.strip_prefix("re-").filter(|parent| id_of(parent).is_some()) {
                    text.header.entry("in-reply-to".into()).or_insert(parent.into());
                    if let Some(subject) = self.subject_of(parent) {
                        let subject = format!("re: {}", subject.trim_start_matches("re: "));
                        text.header.entry("subject".into()).or_insert(subject);
                    }
                }
                if let Some(agent) = draft.author.agent {
                    text.header.entry("from".into()).or_insert(agent.into());
                }
            }
            _ => {}
        }
        if id_of(name).is_none() {
            self.fresh.push(Fresh { folder: folder.into(), text });
        } else {
            // A missing inbox is made even for a file that is then dropped.
            self.folders.insert(folder.into());
            match self.file(&draft.path.replace("/inbox/", "/archive/")).or(self.file(&draft.path)) {
                None => self.put(&draft.path, &draft.text),
                Some(had) if had.text == draft.text => self.ledger.excuse(Reason::AlreadyHeld, &draft.text),
                Some(_) => {
                    self.tell_author(&draft);
                    self.set_aside.push(draft.text.clone());
                }
            }
        }
        self.sent.push(Draft { closed: self.now, ..draft });
    }
}
