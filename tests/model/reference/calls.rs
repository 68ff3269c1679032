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

    pub fn open(&mut self, caller: Caller, path: &str, mode: Mode, descriptor: u32) -> Outcome {
        let (found, append) = (self.look_up(caller, path)?, mode == Mode::Append);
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
        let (truncates, mut untruncated) = (mode == Mode::Truncate, None);
        let serial = match found {
            Found::Draft(index) if !self.is_left_alone(&self.drafts[index], caller, truncates) => {
                let was_closed = !self.is_open(&self.drafts[index]);
                let draft = &mut self.drafts[index];
                if truncates {
                    self.ledger.excuse(Reason::StartedOver, &std::mem::take(&mut draft.text));
                }
                if draft.text.is_empty() {
                    draft.author = caller;
                    draft.writers.retain(|_| !was_closed);
                }
                if was_closed {
                    (draft.opener, draft.last_writer) = (caller, None);
                }
                draft.writers.push(caller);
                draft.serial
            }
            Found::File(file) if place(path) == Place::Tasks => {
                if truncates {
                    self.ledger.excuse(Reason::StartedOver, &std::mem::take(&mut self.files[file].text));
                }
                self.files[file].serial
            }
            Found::Nothing if place(path) == Place::Tasks => {
                self.put(path, "");
                self.serials
            }
            Found::File(_) if !truncates && !is_status(path) => {
                untruncated = Some(path.into());
                0
            }
            _ => self.new_draft(caller, path, String::new()).serial,
        };
        let open = Descriptor { holder: caller, append, offset: 0, untruncated, is_refused: false, serial };
        self.descriptors.insert(descriptor, open);
        Ok(())
    }

    /// Whether `caller` gets a draft of its own when it writes to this one's name. `replaces` is for a truncation or a
    /// rename.
    fn is_left_alone(&self, draft: &Draft, caller: Caller, replaces: bool) -> bool {
        let is_anothers = match draft.is_scratch() {
            true => replaces && draft.author.agent != caller.agent && draft.author.process != caller.process,
            false => (draft.is_held || self.lock_of(draft).is_some()) && !draft.writers.contains(&caller),
        };
        is_anothers && !self.is_open(draft) && !draft.text.is_empty() || replaces && self.is_a_message(draft)
    }

    /// Whether it will be delivered with no more said, so that writing its name again makes another.
    fn is_a_message(&self, draft: &Draft) -> bool {
        let is_on_its_way = if self.is_open(draft) { !draft.is_scratch() } else { !self.waits(draft) };
        is_on_its_way && self.lock_of(draft).is_none()
    }

    fn new_draft(&mut self, author: Caller, path: &str, text: String) -> &mut Draft {
        self.serials += 1;
        self.drafts.push(Draft {
            path: path.into(),
            text,
            author,
            writers: vec![author],
            opener: author,
            last_writer: None,
            is_cut_short: false,
            must_cover: 0,
            closed: self.now,
            is_held: false,
            spoiled: None,
            predecessor: self.file(path).map(|file| file.serial),
            serial: self.serials,
        });
        self.drafts.last_mut().unwrap()
    }

    pub fn seek(&mut self, descriptor: u32, offset: usize) {
        self.descriptors.get_mut(&descriptor).unwrap().offset = offset;
    }

    /// The first change through a descriptor that did not truncate starts a draft, if it is at the very start.
    fn start_over(&mut self, descriptor: u32, position: usize) -> Outcome {
        let open = self.descriptors.get_mut(&descriptor).unwrap();
        let Some(path) = open.untruncated.clone() else { return Ok(()) };
        open.is_refused |= position != 0;
        unless(&[(open.is_refused, EPERM)])?;
        (open.untruncated, open.serial) = (None, self.serials + 1);
        let (holder, length) = (open.holder, self.file(&path).unwrap().text.len());
        self.new_draft(holder, &path, String::new()).must_cover = length;
        Ok(())
    }

    /// `ftruncate`, which counts as a write unless it empties the file.
    pub fn resize(&mut self, descriptor: u32, size: usize) -> Outcome {
        self.start_over(descriptor, size)?;
        if size != 0 {
            self.write(descriptor, "")?;
        }
        let open = &self.descriptors[&descriptor];
        let text = match self.drafts.iter_mut().find(|draft| draft.serial == open.serial) {
            Some(draft) => {
                draft.must_cover = 0;
                &mut draft.text
            }
            None => &mut self.files.iter_mut().find(|file| file.serial == open.serial).unwrap().text,
        };
        *text += &"\0".repeat(size.saturating_sub(text.len()));
        self.ledger.excuse(Reason::StartedOver, &text.split_off(size));
        Ok(())
    }

    /// A child of the holder writes through its descriptor, and then exits or is killed.
    pub fn help(&mut self, descriptor: u32, chunk: &str, is_killed: bool) -> Outcome {
        self.write(descriptor, chunk)?;
        let serial = self.descriptors[&descriptor].serial;
        for draft in self.drafts.iter_mut().filter(|draft| draft.serial == serial) {
            (draft.last_writer, draft.is_cut_short) = (None, is_killed && !is_litter(&draft.path));
        }
        Ok(())
    }

    /// A write at the [`tail`](Self::tail).
    pub fn write(&mut self, descriptor: u32, chunk: &str) -> Outcome {
        self.start_over(descriptor, self.descriptors[&descriptor].offset)?;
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
            (draft.last_writer, draft.is_cut_short) = (Some(open.holder), false);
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
        let is_invalid = draft.spoiled == Some(EINVAL)
            || lacks_url(&draft.path, &draft.text, true)
            || draft.has_hole() && needs_every_byte(&draft.path);
        let is_too_short = draft.is_too_short();
        self.decide(serial);
        unless(&[(is_invalid, EINVAL), (is_too_short, EPERM)])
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
                self.delete_draft(self.drafts[draft].serial, Reason::Deleted);
            }
            Found::File(_) => {
                let is_deletable = matches!(place(path), Place::Tasks | Place::Resources);
                let is_foreign = trespasses(caller, path) || is_deletable && caller.agent.is_none();
                unless(&[(!is_deletable, EPERM), (is_foreign, EACCES)])?;
                self.remove(path, Reason::Deleted);
            }
        }
        Ok(())
    }

    fn delete_draft(&mut self, serial: u32, reason: Reason) {
        let deleted = self.drafts.extract_if(.., |draft| draft.serial == serial).next().unwrap();
        self.ledger.excuse(reason, &deleted.text);
        let held = self.drafts.iter().filter(|draft| draft.is_held && deleted.holds(draft));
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
            Found::Draft(draft) if !self.is_left_alone(&self.drafts[draft], caller, true) => {
                Some(self.drafts[draft].serial)
            }
            _ => None,
        };
        match source {
            Found::Nothing | Found::Swept(_) => return Err(vec![ENOENT]),
            Found::Sent(_) => return Err(vec![EPERM]),
            Found::Draft(index) => {
                let draft = &self.drafts[index];
                let (serial, word) = (draft.serial, status_in(&draft.text));
                let is_bad = is_status(to) && word.is_none()
                    || lacks_url(to, &draft.text, !self.is_open(draft))
                    || draft.has_hole() && needs_every_byte(to);
                let spoiled = (draft.spoiled.is_some(), draft.spoiled.unwrap_or(EIO));
                unless(&[&anywhere[..], &[(is_bad, EINVAL), spoiled]].concat())?;
                let predecessor = self.file(to).map(|file| file.serial);
                let draft = &mut self.drafts[index];
                (draft.path, draft.closed, draft.predecessor) = (to.into(), self.now, predecessor);
                draft.must_cover = 0;
                draft.author.agent = draft.author.agent.or(caller.agent);
                draft.writers.push(caller);
                match word.filter(|_| is_status(to)) {
                    Some(word) => {
                        self.put(to, &word);
                        self.delete_draft(serial, Reason::StatusWord);
                    }
                    None if place(to) == Place::Tasks => {
                        let text = self.drafts.remove(index).text;
                        self.put(to, &text);
                    }
                    None => self.decide(serial),
                }
            }
            Found::File(_) if place(from) == Place::Tasks => {
                let leaves = split(from).0 != split(to).0;
                unless(&[&anywhere[..], &[(leaves, EXDEV), (leaves && caller.agent.is_none(), EACCES)]].concat())?;
                self.shift(from, to);
            }
            Found::File(file) if is_replaced_whole(from) && to == format!("{from}~") => {
                unless(&anywhere)?;
                self.ledger.accept(&self.files[file].text);
                self.new_draft(caller, to, self.files[file].text.clone());
            }
            Found::File(file) => {
                let archives = place(from) == Place::Inbox && to == from.replace("/inbox/", "/archive/");
                let is_taken = archives && self.file(to).is_some_and(|kept| kept.text != self.files[file].text);
                unless(&[anywhere[0], anywhere[1], (!archives, EPERM), (is_taken, EEXIST)])?;
                self.shift(from, to);
            }
        }
        replaced.into_iter().for_each(|serial| self.delete_draft(serial, Reason::StartedOver));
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
