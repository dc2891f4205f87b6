//! An archive's links, and where they lead. They exist only here: none is ever made on disk.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
};

use stanchion_model::{abridge, package::Files};

use super::path::{below, inside, join, parent};
use crate::util::limits;

pub enum Link {
    /// From the link's own folder.
    Symbolic(String),
    /// From the top of the archive.
    Hard(String),
}

/// Continues a sentence that starts with the source's name.
#[derive(Debug, thiserror::Error)]
#[error(
    "holds the link {link:?}, which {problem}; remove it, or set `path` to a folder without it"
)]
pub struct LinkError {
    link: String,
    problem: LinkProblem,
}

#[derive(Debug, thiserror::Error)]
enum LinkProblem {
    #[error("leads out of the archive")]
    Escapes,
    #[error("leads to nothing in the archive")]
    Dangles,
    #[error("leads in a circle")]
    Circular,
    #[error("leads to too many or too long paths")]
    TooMuch,
    #[error("has the name of a file or folder")]
    Collides,
}

impl LinkProblem {
    fn at(self, link: &str) -> LinkError {
        LinkError { link: abridge(link, 100), problem: self }
    }
}

/// Each path that a link adds, with the file that it stands for.
pub type Aliases = Vec<(String, String)>;

#[derive(Default)]
pub struct Links {
    links: BTreeMap<String, Link>,
    /// Those that the archive lists, which may be empty.
    folders: BTreeSet<String>,
    /// Bounds time and memory, since a few links to folders of links can stand for billions of paths.
    visited_bytes: Cell<u64>,
}

impl Links {
    pub fn add(&mut self, path: String, link: Link) {
        self.links.insert(path, link);
    }

    pub fn add_folder(&mut self, path: String) {
        self.folders.insert(path);
    }

    pub fn remove(&mut self, path: &str) {
        self.links.remove(path);
    }

    /// Removes the links to `file` that have its name, which would dangle once it is taken out.
    pub fn remove_namesakes(&mut self, files: &Files, file: &str) {
        let namesakes =
            self.paths().filter(|link| link.rsplit('/').next() == file.rsplit('/').next());
        let to_file = namesakes.filter(|link| self.resolve(files, link).is_ok_and(|it| it == file));
        for link in Vec::from_iter(to_file.map(str::to_owned)) {
            self.remove(&link);
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.links.extend(other.links);
        self.folders.extend(other.folders);
    }

    pub fn contains(&self, path: &str) -> bool {
        self.links.contains_key(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.links.keys().map(String::as_str)
    }

    /// The file or folder that `path` really is, as the kernel would find it.
    pub fn resolve(&self, files: &Files, path: &str) -> Result<String, LinkError> {
        let (mut real, mut followed) = (String::new(), 0);
        let mut pending = Vec::from_iter(path.rsplit('/'));
        while let Some(part) = pending.pop() {
            self.visit(path, &real)?;
            real = match part {
                "" | "." => continue,
                ".." if real.is_empty() => return Err(LinkProblem::Escapes.at(path)),
                ".." => parent(&real).to_owned(),
                name => join(&real, name),
            };
            let (start, target) = match self.links.get(&real) {
                Some(Link::Symbolic(target)) => (parent(&real), target),
                Some(Link::Hard(target)) => ("", target),
                None => continue,
            };
            followed += 1;
            if followed > limits::LINK_DEPTH {
                return Err(LinkProblem::Circular.at(path));
            } else if target.starts_with('/') {
                return Err(LinkProblem::Escapes.at(path));
            } else if target.is_empty() || target.len() > limits::PATH_BYTES {
                return Err(LinkProblem::Dangles.at(path));
            }
            pending.extend(target.rsplit('/'));
            real = start.to_owned();
        }
        if followed > 0 && !files.contains_key(&real) && !self.is_folder(files, &real) {
            return Err(LinkProblem::Dangles.at(path));
        }
        Ok(real)
    }

    pub fn aliases(&self, files: &Files, link: &str) -> Result<Aliases, LinkError> {
        let mut aliases = Aliases::new();
        self.collect(files, &mut Vec::new(), link, link, &mut aliases)?;
        Ok(aliases)
    }

    /// `passed` are the links that led to `link`, which appears as `alias`.
    fn collect(
        &self,
        files: &Files,
        passed: &mut Vec<String>,
        link: &str,
        alias: &str,
        aliases: &mut Aliases,
    ) -> Result<(), LinkError> {
        // Such as `a -> b` with a file `a/x`, by which an archive would write through its link.
        let mut above = link.match_indices('/').map(|(end, _)| &link[..end]);
        if files.contains_key(link)
            || self.is_folder(files, link)
            || above.any(|folder| files.contains_key(folder))
        {
            return Err(LinkProblem::Collides.at(link));
        }
        let real = self.resolve(files, link)?;
        if files.contains_key(&real) {
            self.visit(link, alias)?;
            self.visit(link, &real)?;
            aliases.push((alias.to_owned(), real));
            return Ok(());
        }
        passed.push(link.to_owned());
        if passed.len() > limits::LINK_DEPTH || passed.iter().any(|it| inside(&real, it).is_some())
        {
            return Err(LinkProblem::Circular.at(link));
        }
        for (rest, _) in below(files, &real) {
            let (alias, file) = (join(alias, rest), join(&real, rest));
            self.visit(link, &alias).and(self.visit(link, &file))?;
            aliases.push((alias, file));
        }
        for (rest, _) in below(&self.links, &real) {
            self.collect(files, passed, &join(&real, rest), &join(alias, rest), aliases)?;
        }
        passed.pop();
        Ok(())
    }

    fn is_folder(&self, files: &Files, path: &str) -> bool {
        self.folders.contains(path)
            || below(files, path).next().is_some()
            || below(&self.links, path).next().is_some()
    }

    fn visit(&self, link: &str, path: &str) -> Result<(), LinkError> {
        let cost = size_of::<String>() + path.len();
        self.visited_bytes.set(self.visited_bytes.get() + cost as u64);
        if self.visited_bytes.get() > limits::LINK_PATH_BYTES || path.len() > limits::PATH_BYTES {
            return Err(LinkProblem::TooMuch.at(link));
        }
        Ok(())
    }
}
