//! Lays what arrived out as one tree of files, and tells by its content what it is.

use std::collections::BTreeSet;

use stanchion_model::{
    enumerate,
    package::{Content, Files},
};

use crate::{
    archive::{Budget, Unpacked, Unsafe, is_gzip, relative},
    blob::Blob,
};

pub const METADATA: &str = "metadata.yaml";
/// The last is the key in the ConfigMaps that are made for the Cluster API operator.
const METADATA_NAMES: [&str; 3] = [METADATA, "metadata.yaml.gz", "metadata"];
const CHART: &str = "Chart.yaml";
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const EXTENSIONS: [&str; 3] = [".yaml", ".yml", ".json"];

/// A file, key or layer as it arrived. It may be gzipped, or an archive.
#[derive(Clone)]
pub struct Part {
    name: String,
    blob: Blob,
    is_manifest: bool,
}

impl Part {
    /// A part that is to be applied, whatever its name.
    pub fn manifest(name: &str, blob: Blob) -> Self {
        Self { name: name.to_owned(), blob, is_manifest: true }
    }

    /// A part that is applied only if it is named like YAML or JSON.
    pub fn file(name: &str, blob: Blob) -> Self {
        Self { name: name.to_owned(), blob, is_manifest: false }
    }
}

/// Why a tree is refused; each continues a sentence that starts with the source's name.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Unsafe(#[from] Unsafe),
    #[error("holds {0:?} twice; keep one")]
    Twice(String),
    #[error("has a `path` that cannot lie inside it; write a plain path without `..`")]
    BadPath,
    #[error("has nothing at `path` {path:?}; its top holds: {top}")]
    NoSuchPath { path: String, top: String },
    #[error("holds no chart, kustomization, YAML or JSON; check the source and its `path`")]
    Empty,
    #[error("has a chart or kustomization further down; set `path` to one of: {0}")]
    Ambiguous(String),
}

pub struct Tree {
    files: Files,
    /// Files that are manifests whatever their names.
    manifests: BTreeSet<String>,
    budget: Budget,
}

pub struct Selection {
    pub content: Content,
    pub metadata: Option<Vec<u8>>,
}

impl Selection {
    /// About the memory that it takes.
    pub fn size(&self) -> u64 {
        let (Content::Chart(files)
        | Content::Manifests(files)
        | Content::Kustomization { files, .. }) = &self.content;
        let files = files.iter().map(|(path, bytes)| path.len() + bytes.len());
        files.chain(self.metadata.as_ref().map(Vec::len)).sum::<usize>() as u64
    }
}

impl Tree {
    pub fn unpack(parts: Vec<Part>, allowance: u64) -> Result<Self, Refusal> {
        let mut tree = Self {
            files: Files::new(),
            manifests: BTreeSet::new(),
            budget: Budget::new(allowance),
        };
        for part in parts {
            let files = match tree.budget.unpack(|| part.blob.reader())? {
                Unpacked::Archive(files) => files,
                Unpacked::File(bytes) => {
                    let name = relative(&part.name)?;
                    tree.manifests.extend(part.is_manifest.then(|| name.clone()));
                    Files::from([(name, bytes)])
                }
            };
            for (path, bytes) in files {
                if tree.files.insert(path.clone(), bytes).is_some() {
                    return Err(Refusal::Twice(path));
                }
            }
        }
        Ok(tree)
    }

    /// What is at `path`, or else at the top.
    pub fn select(mut self, path: Option<&str>, with_metadata: bool) -> Result<Selection, Refusal> {
        // Out of the way first, or it would hide that the rest is one folder.
        let at_top = with_metadata.then(|| self.take_metadata("")).flatten();
        let path = relative(path.unwrap_or_default().trim_start_matches('/'));
        let path = self.locate(&path.map_err(|_| Refusal::BadPath)?)?;
        let is_file = self.files.contains_key(&path);
        let folder = if is_file { parent(&path) } else { &path };
        let beside = with_metadata.then(|| self.take_metadata(folder)).flatten();
        let file = if is_marker(&path) { None } else { self.files.remove(&path) };
        let content = match file {
            Some(bytes) => self.classify_file(path, bytes)?,
            None => self.classify(folder)?,
        };
        Ok(Selection { content, metadata: beside.or(at_top) })
    }

    /// Charts and release archives wrap everything in one folder, which `path` may leave out.
    fn locate(&self, path: &str) -> Result<String, Refusal> {
        let top: BTreeSet<&str> =
            self.files.keys().filter_map(|file| file.split('/').next()).collect();
        let visible: Vec<&str> = top.iter().copied().filter(|name| !is_hidden(name)).collect();
        let wrapper = match visible[..] {
            [only] if !self.files.contains_key(only) => only,
            _ => "",
        };
        if path.is_empty() {
            return Ok(wrapper.to_owned());
        }
        let exists = |path: &String| {
            self.files.keys().any(|file| file == path || inside(path, file).is_some())
        };
        let found = [path.to_owned(), join(wrapper, path)].into_iter().find(exists);
        found.ok_or_else(|| Refusal::NoSuchPath { path: path.to_owned(), top: enumerate(top) })
    }

    fn take_metadata(&mut self, folder: &str) -> Option<Vec<u8>> {
        METADATA_NAMES.iter().find_map(|name| self.files.remove(&join(folder, name)))
    }

    fn classify_file(self, path: String, bytes: Vec<u8>) -> Result<Content, Refusal> {
        match if is_gzip(&bytes) {
            self.budget.unpack(|| &bytes[..])?
        } else {
            Unpacked::File(bytes)
        } {
            Unpacked::File(bytes) => Ok(Content::Manifests(Files::from([(path, bytes)]))),
            Unpacked::Archive(files) => {
                let inner = Self { files, manifests: BTreeSet::new(), budget: self.budget };
                Ok(inner.select(None, false)?.content)
            }
        }
    }

    fn classify(self, folder: &str) -> Result<Content, Refusal> {
        let has = |name: &str| self.files.contains_key(&join(folder, name));
        if has(CHART) {
            let files = self.files.into_iter();
            let chart =
                files.filter_map(|(path, bytes)| Some((inside(folder, &path)?.into(), bytes)));
            let chart = chart.collect();
            self.budget.inspect_subcharts(&chart)?;
            return Ok(Content::Chart(chart));
        }
        if KUSTOMIZATIONS.into_iter().any(has) {
            return Ok(Content::Kustomization { files: self.files, root: folder.to_owned() });
        }
        let mut files = self.files;
        files.retain(|path, _| {
            let is_named_so = is_marker(path)
                || EXTENSIONS.iter().any(|end| path.trim_end_matches(".gz").ends_with(end));
            inside(folder, path).is_some_and(|rest| {
                self.manifests.contains(path) || (is_named_so && !is_hidden(rest))
            })
        });
        // Applying a chart's templates or a kustomization's patches as they are would do harm.
        let roots: BTreeSet<_> = files.keys().filter(|p| is_marker(p)).map(|p| parent(p)).collect();
        if !roots.is_empty() {
            return Err(Refusal::Ambiguous(enumerate(roots)));
        }
        if files.is_empty() {
            return Err(Refusal::Empty);
        }
        for bytes in files.values_mut().filter(|bytes| is_gzip(bytes)) {
            if let Unpacked::File(plain) = self.budget.unpack(|| &bytes[..])? {
                *bytes = plain;
            }
        }
        Ok(Content::Manifests(files))
    }
}

/// Whether this file makes its folder a chart or a kustomization.
fn is_marker(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name == CHART || KUSTOMIZATIONS.contains(&name))
}

fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.'))
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The rest of `path`, if it is inside `folder`.
fn inside<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}
