//! Lays what arrived out as one tree of files, and tells by its content what it is.

use std::collections::BTreeSet;

use stanchion_model::{
    enumerate,
    package::{Content, Files},
};

use crate::content::{
    archive::{ArchiveError, Unpacked, Unpacker, relative},
    blob::SourceBlob,
    follow,
    gzip::is_gzip,
    links::{LinkError, Links},
    path::{inside, is_hidden, join, parent},
};

pub const METADATA: &str = "metadata.yaml";
/// The last is the key in the ConfigMaps that are made for the Cluster API operator.
const METADATA_NAMES: [&str; 3] = [METADATA, "metadata.yaml.gz", "metadata"];
const CHART: &str = "Chart.yaml";
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const EXTENSIONS: [&str; 3] = [".yaml", ".yml", ".json"];

/// A file, key or layer as it arrived: plain, gzipped, or an archive.
#[derive(Clone)]
pub struct SourceFile {
    name: String,
    blob: SourceBlob,
    is_manifest: bool,
}

impl SourceFile {
    /// A file that is to be applied, whatever its name.
    pub fn manifest(name: &str, blob: SourceBlob) -> Self {
        Self { name: name.to_owned(), blob, is_manifest: true }
    }

    /// A file that is applied only if it is named like YAML or JSON.
    pub fn file(name: &str, blob: SourceBlob) -> Self {
        Self { name: name.to_owned(), blob, is_manifest: false }
    }
}

/// Why a tree is refused; each continues a sentence that starts with the source's name.
#[derive(Debug, thiserror::Error)]
pub enum TreeError {
    #[error(transparent)]
    ArchiveError(#[from] ArchiveError),
    #[error(transparent)]
    Link(#[from] LinkError),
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

pub struct FileTree {
    files: Files,
    /// Not followed until `path` has picked what matters.
    links: Links,
    /// Files that are manifests whatever their names.
    manifests: BTreeSet<String>,
    unpacker: Unpacker,
}

pub struct SelectedContent {
    pub content: Content,
    pub metadata: Option<Vec<u8>>,
}

impl SelectedContent {
    /// Roughly the memory that the content takes.
    pub fn size(&self) -> u64 {
        let (Content::Chart(files)
        | Content::Manifests(files)
        | Content::Kustomization { files, .. }) = &self.content;
        let files = files.iter().map(|(path, bytes)| path.len() + bytes.len());
        files.chain(self.metadata.as_ref().map(Vec::len)).sum::<usize>() as u64
    }
}

impl FileTree {
    pub fn unpack(parts: Vec<SourceFile>, allowance: u64) -> Result<Self, TreeError> {
        let mut tree = Self {
            files: Files::new(),
            links: Links::default(),
            manifests: BTreeSet::new(),
            unpacker: Unpacker::new(allowance),
        };
        for part in parts {
            let files = match tree.unpacker.unpack(|| part.blob.reader())? {
                Unpacked::Archive(files, links) => {
                    tree.links.extend(links);
                    files
                }
                Unpacked::File(bytes) => {
                    let name = relative(&part.name)?;
                    if part.is_manifest {
                        tree.manifests.insert(name.clone());
                    }
                    Files::from([(name, bytes)])
                }
            };
            for (path, bytes) in files {
                if tree.files.insert(path.clone(), bytes).is_some() {
                    return Err(TreeError::Twice(path));
                }
            }
        }
        Ok(tree)
    }

    /// What is at `path`, or else at the top.
    pub fn select(
        mut self,
        path: Option<&str>,
        with_metadata: bool,
    ) -> Result<SelectedContent, TreeError> {
        // `metadata.yaml` is removed first, or it would hide that the rest is one folder.
        let at_top = if with_metadata { self.take_metadata("")? } else { None };
        let path = relative(path.unwrap_or_default().trim_start_matches('/'));
        let path = self.locate(&path.map_err(|_| TreeError::BadPath)?)?;
        let path = self.follow_path(path)?;
        let is_file = self.files.contains_key(&path);
        let folder = if is_file { parent(&path) } else { &path };
        let beside = if with_metadata { self.take_metadata(folder)? } else { None };
        let file = if is_chart_or_kustomization(&path) { None } else { self.files.remove(&path) };
        let content = match file {
            Some(bytes) => self.classify_file(path, bytes)?,
            None => self.classify(folder)?,
        };
        Ok(SelectedContent { content, metadata: beside.or(at_top) })
    }

    /// Charts and release archives wrap everything in one folder, which `path` may leave out.
    fn locate(&self, path: &str) -> Result<String, TreeError> {
        let top: BTreeSet<&str> =
            self.files.keys().filter_map(|file| file.split('/').next()).collect();
        let visible: Vec<&str> = top.iter().copied().filter(|name| !is_hidden(name)).collect();
        let wrapper = match visible[..] {
            [only] if !self.files.contains_key(only) => only,
            _ => "",
        };
        if path.is_empty() {
            let is_beside = |link: &str| inside(wrapper, link).is_none() && !is_hidden(link);
            let wraps_links = !self.links.paths().any(is_beside);
            return Ok(if wraps_links { wrapper.to_owned() } else { String::new() });
        }
        let exists = |path: &String| {
            let touches = |entry: &str| entry == path || inside(path, entry).is_some();
            self.files.keys().any(|file| touches(file))
                || self.links.paths().any(|link| touches(link) || inside(link, path).is_some())
        };
        let found = [path.to_owned(), join(wrapper, path)].into_iter().find(exists);
        found.ok_or_else(|| TreeError::NoSuchPath { path: path.to_owned(), top: enumerate(top) })
    }

    /// A folder is read where it really is, since a kustomization's `../base` starts from there. A
    /// file stays under the name that `path` gives it.
    fn follow_path(&mut self, path: String) -> Result<String, TreeError> {
        let real = self.links.resolve(&self.files, &path)?;
        if !self.files.contains_key(&real) {
            return Ok(real);
        }
        let name = path.rsplit('/').next().unwrap_or_default();
        let path = join(&self.links.resolve(&self.files, parent(&path))?, name);
        follow::one(&mut self.files, &mut self.links, &self.unpacker, &path)?;
        Ok(path)
    }

    fn take_metadata(&mut self, folder: &str) -> Result<Option<Vec<u8>>, TreeError> {
        for path in METADATA_NAMES.map(|name| join(folder, name)) {
            follow::one(&mut self.files, &mut self.links, &self.unpacker, &path)?;
            if self.files.contains_key(&path) {
                self.links.remove_namesakes(&self.files, &path);
                return Ok(self.files.remove(&path));
            }
        }
        Ok(None)
    }

    fn classify_file(self, path: String, bytes: Vec<u8>) -> Result<Content, TreeError> {
        let unpacked = if is_gzip(&bytes) {
            self.unpacker.unpack(|| &bytes[..])?
        } else {
            Unpacked::File(bytes)
        };
        match unpacked {
            Unpacked::File(bytes) => Ok(Content::Manifests(Files::from([(path, bytes)]))),
            Unpacked::Archive(files, links) => {
                let inner =
                    Self { files, links, manifests: BTreeSet::new(), unpacker: self.unpacker };
                Ok(inner.select(None, false)?.content)
            }
        }
    }

    fn classify(mut self, folder: &str) -> Result<Content, TreeError> {
        let is_built = |name: &str| {
            let path = join(folder, name);
            self.files.contains_key(&path) || self.links.contains(&path)
        };
        // A kustomization may use bases anywhere, and so their links too.
        let reads_all = !is_built(CHART) && KUSTOMIZATIONS.into_iter().any(is_built);
        follow::within(&mut self.files, &self.links, &self.unpacker, folder, reads_all)?;
        let has = |name: &str| self.files.contains_key(&join(folder, name));
        if has(CHART) {
            let files = self.files.into_iter();
            let chart =
                files.filter_map(|(path, bytes)| Some((inside(folder, &path)?.into(), bytes)));
            let chart = chart.collect();
            self.unpacker.inspect_subcharts(&chart)?;
            return Ok(Content::Chart(chart));
        }
        if KUSTOMIZATIONS.into_iter().any(has) {
            return Ok(Content::Kustomization { files: self.files, root: folder.to_owned() });
        }
        let mut files = self.files;
        files.retain(|path, _| {
            let is_named_so = is_chart_or_kustomization(path)
                || EXTENSIONS.iter().any(|end| path.trim_end_matches(".gz").ends_with(end));
            inside(folder, path).is_some_and(|rest| {
                self.manifests.contains(path) || (is_named_so && !is_hidden(rest))
            })
        });
        // Applying a chart's templates or a kustomization's patches as they are would do harm.
        let roots: BTreeSet<_> =
            files.keys().filter(|p| is_chart_or_kustomization(p)).map(|p| parent(p)).collect();
        if !roots.is_empty() {
            return Err(TreeError::Ambiguous(enumerate(roots)));
        }
        if files.is_empty() {
            return Err(TreeError::Empty);
        }
        for bytes in files.values_mut().filter(|bytes| is_gzip(bytes)) {
            if let Unpacked::File(plain) = self.unpacker.unpack(|| &bytes[..])? {
                *bytes = plain;
            }
        }
        Ok(Content::Manifests(files))
    }
}

/// Whether this file makes its folder a chart or a kustomization.
fn is_chart_or_kustomization(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name == CHART || KUSTOMIZATIONS.contains(&name))
}
