//! Reads `-f` and `-k`: files as people save them, each value with the line that it is on.

mod check;
mod installations;
mod problem;
mod reach;
mod schema;

use std::{
    io::Read,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
pub use installations::{ensure_listed, without_inputs};
pub use problem::{Problem, Severity, did_you_mean};
pub use reach::Reach;
use stanchion_model::{Object, yaml};

use crate::output;

/// As for a download.
const LARGEST: u64 = 64 << 20;

#[derive(clap::Args)]
#[group(id = "files")]
pub struct Args {
    /// A file, a folder of .yaml, .yml and .json files, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// A folder to build with kustomize
    #[arg(short, long, value_name = "FOLDER")]
    kustomize: Vec<PathBuf>,
    /// Read the folders within a folder too
    #[arg(short = 'R', long)]
    recursive: bool,
}

/// One file, or what stands in for one.
pub struct File {
    pub name: String,
    /// `None` for what cannot be written back.
    pub path: Option<PathBuf>,
    pub bytes: Vec<u8>,
}

/// One of Stanchion's resources, or a Secret or ConfigMap.
pub struct Entry {
    pub object: Object,
    pub file: Arc<File>,
    places: Arc<yaml::Places>,
    /// Its pointer in its document, which may be a List.
    within: String,
}

#[derive(Default)]
pub struct Files {
    /// Only those without an error.
    pub entries: Vec<Entry>,
    pub problems: Vec<Problem>,
    /// The kind and name of each entry that was left out for an error.
    pub refused: Vec<(String, String)>,
}

impl Args {
    pub fn is_empty(&self) -> bool {
        self.filename.is_empty() && self.kustomize.is_empty()
    }

    /// `namespace` is for the objects that name none.
    pub fn read(&self, namespace: &str) -> anyhow::Result<Files> {
        ensure!(!self.is_empty(), "no files are given; pass -f FILE");
        let mut all = Vec::new();
        for path in &self.filename {
            let before = all.len();
            self.gather(path, &mut all)?;
            ensure!(all.len() > before, "{} has no .yaml, .yml or .json file", path.display());
        }
        for folder in &self.kustomize {
            all.push(build(folder)?);
        }
        let mut files = Files::default();
        all.into_iter().for_each(|file| files.add(&Arc::new(file), namespace));
        Ok(files)
    }

    /// Like [`Self::read`], for a command that cannot go on with an error in them.
    pub fn read_sound(&self, namespace: &str) -> anyhow::Result<Files> {
        let files = self.read(namespace)?;
        files.problems.iter().for_each(output::note);
        let sound = files.problems.iter().all(|problem| problem.severity == Severity::Warning);
        ensure!(sound, "the files have errors");
        Ok(files)
    }

    fn gather(&self, path: &Path, found: &mut Vec<File>) -> anyhow::Result<()> {
        let name = path.display().to_string();
        if name == "-" {
            let bytes = slurp(std::io::stdin()).context("reading standard input")?;
            found.push(File { name: "(standard input)".into(), path: None, bytes });
        } else if path.is_dir() {
            let listed = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
            let mut listed = listed.with_context(|| format!("reading {name}"))?;
            listed.sort_by_key(std::fs::DirEntry::path);
            // Editors and macOS leave hidden files beside the real ones.
            listed.retain(|child| !child.file_name().to_string_lossy().starts_with('.'));
            for child in listed {
                let extension = child.path().extension().unwrap_or_default().to_ascii_lowercase();
                let wanted = match child.file_type()?.is_dir() {
                    true => self.recursive,
                    false => matches!(extension.to_str(), Some("yaml" | "yml" | "json")),
                };
                if wanted {
                    self.gather(&child.path(), found)?;
                }
            }
        } else if !found.iter().any(|file| file.path.as_deref() == Some(path)) {
            let bytes = std::fs::File::open(path).map_err(Into::into).and_then(slurp);
            let bytes = bytes.with_context(|| format!("reading {name}"))?;
            found.push(File { name, path: Some(path.to_owned()), bytes });
        }
        Ok(())
    }
}

fn slurp(reader: impl Read) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(LARGEST + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST, "it is over {} MiB; split it", LARGEST >> 20);
    Ok(bytes)
}

fn build(folder: &Path) -> anyhow::Result<File> {
    let built = Command::new("kustomize").args(["build", "--"]).arg(folder).output();
    let built = built.context("running kustomize, which -k needs on PATH")?;
    if !built.status.success() {
        bail!("kustomize: {}", String::from_utf8_lossy(&built.stderr).trim());
    }
    Ok(File { name: format!("{} (as built)", folder.display()), path: None, bytes: built.stdout })
}

impl Files {
    pub fn of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(move |entry| entry.object.kind() == kind)
    }

    pub fn objects(&self) -> Vec<Object> {
        self.entries.iter().map(|entry| entry.object.clone()).collect()
    }
}

impl Entry {
    pub fn place(&self, pointer: &str) -> Option<&yaml::Place> {
        self.places.get(&format!("{}{pointer}", self.within))
    }

    pub fn problem(&self, severity: Severity, pointer: &str, message: String) -> Problem {
        let line = self.places.line(&format!("{}{pointer}", self.within));
        Problem { file: self.file.name.clone(), line, severity, message }
    }
}
