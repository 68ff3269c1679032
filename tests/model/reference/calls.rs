//! What each system call does.

use libc::{EACCES, EEXIST, EINVAL, EIO, ENOENT, EPERM, EROFS, EXDEV};

use super::*;

impl Model {
    pub fn read(&mut self, caller: Caller, path: &str) -> Outcome<String> {
        match self.look_up(caller, path)? {
            Found::Draft(draft) => Ok(self.drafts[draft].text.clone()),
            Found::File(file) => Ok(self.files[file].text.clone()),
            Found::Swept(text) | Found::Sent(text) => Ok(text),
            Found::Nothing => Err(vec![ENOENT]),
        }
    }

    /// The names in a folder of an agent's, a line each.
    pub fn list(&mut self, folder: &str) -> Outcome<String> {
        unless(&[(!self.shows_folder(folder), ENOENT)])?;
        self.sweep(|met| split(met).0 == folder);
        let always = ["inbox", "archive"].map(|name| format!("{}/{name}", owner(folder)));
        let paths =
            self.files.iter().map(|file| &file.path).chain(&self.folders).chain(&always).map(|path| split(path));
        let names: BTreeSet<_> = paths.filter(|path| path.0 == folder).map(|path| format!("{}\n", path.1)).collect();
        Ok(names.into_iter().collect())
    }

    /// `>` or `>>`.
    pub fn open(&mut self, caller: Caller, path: &str, append: bool, descriptor: u32) -> Outcome {
        let found = self.look_up(caller, path)?;
        let exists = matches!(found, Found::File(_) | Found::Swept(_));
        let is_akin = |author: Caller| author == caller || caller.agent.is_some() && author.agent == caller.agent;
        let was_sent = id_of(split(path).1).is_none()
            && self.sent.iter().any(|sent| sent.path == path && is_akin(sent.author) && self.now < sent.closed + 600);
        unless(&[
            (place(path) == Place::View, EROFS),
            (trespasses(caller, path), EACCES),
            (place(path) != Place::View && !takes(path), EPERM),
            (exists && place(path) != Place::Tasks && (append || !is_replaced_whole(path)), EPERM),
            (append && matches!(found, Found::Sent(_)), EPERM),
            (append && was_sent && matches!(found, Found::Nothing), EPERM),
        ])?;
        let kept = if append { usize::MAX } else { 0 };
        let serial = match found {
            Found::Draft(index) if append || !self.is_a_message(&self.drafts[index]) => {
                let draft = &mut self.drafts[index];
                draft.text.truncate(kept);
                draft.writers.push(caller);
                if draft.text.is_empty() {
                    draft.author = caller;
                }
                draft.serial
            }
            Found::File(file) if place(path) == Place::Tasks => {
                self.files[file].text.truncate(kept);
                self.files[file].serial
            }
            Found::Nothing if place(path) == Place::Tasks && !is_scratch(split(path).1) => {
                self.put(path, "");
                self.serials
            }
            _ => self.new_draft(caller, path, String::new()).serial,
        };
        let is_on_a_task = self.files.iter().any(|file| file.serial == serial);
        self.descriptors.insert(descriptor, Descriptor { holder: caller, append, offset: 0, is_on_a_task, serial });
        Ok(())
    }

    /// Whether it will be delivered with no more said, so that writing its name again makes another.
    fn is_a_message(&self, draft: &Draft) -> bool {
        let is_on_its_way = if self.is_open(draft) { !is_scratch(split(&draft.path).1) } else { !self.waits(draft) };
        is_on_its_way && self.lock_of(draft).is_none()
    }

    fn new_draft(&mut self, author: Caller, path: &str, text: String) -> &mut Draft {
        self.serials += 1;
        self.drafts.push(Draft {
            path: path.into(),
            text,
            author,
            writers: vec![author],
            closed: self.now,
            is_held: false,
            spoiled: None,
            is_precious: false,
            predecessor: self.file(path).map(|file| file.serial),
            serial: self.serials,
        });
        self.drafts.last_mut().unwrap()
    }

    /// A write at the [`tail`](Self::tail).
    pub fn write(&mut self, descriptor: u32, chunk: &str) -> Outcome {
        let open = self.descriptors.get_mut(&descriptor).unwrap();
        if let Some(file) = self.files.iter_mut().find(|file| file.serial == open.serial) {
            file.text += chunk;
        }
        if let Some(draft) = self.drafts.iter_mut().find(|draft| draft.serial == open.serial) {
            if lacks_url(&draft.path, &(draft.text.clone() + chunk), false) {
                draft.spoiled = Some(EINVAL);
            }
            unless(&[(draft.spoiled == Some(EINVAL), EINVAL)])?;
            if draft.text.is_empty() {
                draft.author = Caller { agent: open.holder.agent.or(draft.author.agent), ..open.holder };
            }
            draft.text += chunk;
            if is_status(&draft.path) {
                let (path, word) = (draft.path.clone(), status_in(chunk).ok_or(vec![EINVAL])?);
                self.put(&path, &word);
                return Ok(());
            }
        }
        open.offset += chunk.len();
        Ok(())
    }

    pub fn close(&mut self, descriptor: u32) -> Outcome {
        let serial = self.descriptors.remove(&descriptor).unwrap().serial;
        let Some(draft) = self.drafts.iter_mut().find(|draft| draft.serial == serial) else { return Ok(()) };
        draft.closed = self.now;
        let is_refused = draft.spoiled == Some(EINVAL) || lacks_url(&draft.path, &draft.text, true);
        self.decide(serial);
        unless(&[(is_refused, EINVAL)])
    }

    /// Sets the times to now.
    pub fn touch(&mut self, caller: Caller, path: &str) -> Outcome {
        match self.look_up(caller, path)? {
            Found::Nothing => Err(vec![ENOENT]),
            Found::Draft(_) | Found::Sent(_) => Ok(()),
            _ if self.just_sent(caller, path).is_some() => Ok(()),
            Found::Swept(_) => Err(vec![EPERM]),
            Found::File(file) => {
                let is_fixed = place(path) != Place::Tasks && !is_replaced_whole(path);
                unless(&[(is_fixed, EPERM), (trespasses(caller, path), EACCES)])?;
                self.files[file].changed = self.now;
                Ok(())
            }
        }
    }

    pub fn unlink(&mut self, caller: Caller, path: &str) -> Outcome {
        match self.look_up(caller, path)? {
            Found::Nothing => return Err(vec![ENOENT]),
            Found::Swept(_) => _ = self.swept.remove(path),
            Found::Sent(_) => return Err(vec![EPERM]),
            Found::Draft(draft) => {
                unless(&[(trespasses(caller, path), EACCES)])?;
                self.delete_draft(self.drafts[draft].serial);
            }
            Found::File(_) => {
                let is_deletable = matches!(place(path), Place::Tasks | Place::Resources);
                let is_foreign = trespasses(caller, path) || is_deletable && caller.agent.is_none();
                unless(&[(!is_deletable, EPERM), (is_foreign, EACCES)])?;
                self.remove(path);
            }
        }
        Ok(())
    }

    fn delete_draft(&mut self, serial: u32) {
        let path = self.drafts.extract_if(.., |draft| draft.serial == serial).next().unwrap().path;
        let held = self.drafts.iter().filter(|draft| draft.is_held && lock_for(&draft.path) == path);
        held.map(|draft| draft.serial).collect::<Vec<_>>().into_iter().for_each(|serial| self.decide(serial));
    }

    pub fn rename(&mut self, caller: Caller, from: &str, to: &str) -> Outcome {
        unless(&[(!self.shows_folder(split(to).0), ENOENT)])?;
        unless(&[(matches!(self.look_up(caller, from)?, Found::Nothing), ENOENT)])?;
        // This may sweep, which moves the files up.
        self.look_up(caller, to)?;
        let (source, target) = (self.look_up(caller, from)?, self.look_up(caller, to)?);
        let is_foreign = trespasses(caller, from) || trespasses(caller, to);
        let is_fixed =
            matches!(target, Found::File(_) | Found::Swept(_)) && place(to) != Place::Tasks && !is_replaced_whole(to);
        let anywhere = [(place(to) == Place::View, EROFS), (is_foreign, EACCES), (is_fixed || !takes(to), EPERM)];
        let replaced = match target {
            Found::Draft(draft) if !self.is_a_message(&self.drafts[draft]) => Some(self.drafts[draft].serial),
            _ => None,
        };
        match source {
            Found::Nothing | Found::Swept(_) => return Err(vec![ENOENT]),
            Found::Sent(_) => return Err(vec![EPERM]),
            Found::Draft(index) => {
                let draft = &self.drafts[index];
                let (serial, word) = (draft.serial, status_in(&draft.text));
                let is_bad = is_status(to) && word.is_none() || lacks_url(to, &draft.text, !self.is_open(draft));
                unless(
                    &[&anywhere[..], &[(is_bad, EINVAL), (draft.spoiled.is_some(), draft.spoiled.unwrap_or(EIO))]]
                        .concat(),
                )?;
                let predecessor = self.file(to).map(|file| file.serial);
                let draft = &mut self.drafts[index];
                (draft.path, draft.closed, draft.predecessor) = (to.into(), self.now, predecessor);
                draft.author.agent = draft.author.agent.or(caller.agent);
                draft.writers.push(caller);
                match word.filter(|_| is_status(to)) {
                    Some(word) => {
                        self.put(to, &word);
                        self.delete_draft(serial);
                    }
                    None => self.decide(serial),
                }
            }
            Found::File(file) if place(from) == Place::Tasks => {
                let leaves = split(from).0 != split(to).0;
                unless(&[&anywhere[..], &[(leaves, EXDEV), (leaves && caller.agent.is_none(), EACCES)]].concat())?;
                let File { text, serial, .. } = self.files.remove(file);
                if is_scratch(split(to).1) {
                    let draft = self.new_draft(caller, to, text);
                    (draft.is_precious, draft.serial) = (true, serial);
                } else {
                    self.put(to, &text);
                    self.files.last_mut().unwrap().serial = serial;
                }
            }
            Found::File(file) if is_replaced_whole(from) && to == format!("{from}~") => {
                unless(&anywhere)?;
                self.new_draft(caller, to, self.files[file].text.clone());
            }
            Found::File(file) => {
                let archives = place(from) == Place::Inbox && to == from.replace("/inbox/", "/archive/");
                let is_taken = archives && self.file(to).is_some_and(|kept| kept.text != self.files[file].text);
                unless(&[anywhere[0], anywhere[1], (!archives, EPERM), (is_taken, EEXIST)])?;
                let text = self.files.remove(file).text;
                self.put(to, &text);
            }
        }
        replaced.into_iter().for_each(|serial| self.delete_draft(serial));
        Ok(())
    }

    pub fn make_folder(&mut self, caller: Caller, path: &str) -> Outcome {
        unless(&[(!self.shows_folder(split(path).0), ENOENT)])?;
        unless(&[(self.shows_folder(path), EEXIST)])?;
        let is_top = !path.contains('/');
        let is_known = path.split_once('/').is_some_and(|(_, rest)| OPTIONAL_FOLDERS.contains(&rest));
        unless(&[
            (place(path) == Place::View, EROFS),
            (is_top && !is_agent(path), EINVAL),
            (!is_top && !is_known, EPERM),
            (trespasses(caller, path), EACCES),
        ])?;
        self.folders.insert(path.into());
        self.folders.extend(["inbox", "archive"].iter().filter(|_| is_top).map(|name| format!("{path}/{name}")));
        Ok(())
    }

    pub fn remove_folder(&self, path: &str) -> Outcome {
        unless(&[(!self.shows_folder(path), ENOENT)])?;
        Err(vec![if place(&format!("{path}/x")) == Place::View { EROFS } else { EPERM }])
    }
}
