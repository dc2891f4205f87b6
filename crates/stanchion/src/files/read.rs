//! The flags `-f`, `-k` and `-R`, and the reading of what they name.

use std::{
    io::Read,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, bail, ensure};

use super::{
    admit::admit_file,
    object::{Files, InputFile},
    problem::ProblemSeverity,
};
use crate::output;

/// The same limit as for a download.
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
#[group(id = "files")]
pub struct FileArgs {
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

impl FileArgs {
    pub fn is_empty(&self) -> bool {
        self.filename.is_empty() && self.kustomize.is_empty()
    }

    /// `namespace` is for the objects that name none.
    pub fn read(&self, namespace: &str) -> anyhow::Result<Files> {
        ensure!(!self.is_empty(), "no files are given; pass -f FILE");
        let mut all = Vec::new();
        for path in &self.filename {
            let before = all.len();
            self.read_path(path, &mut all)?;
            ensure!(all.len() > before, "{} has no .yaml, .yml or .json file", path.display());
        }
        for folder in &self.kustomize {
            all.push(kustomize_build(folder)?);
        }
        let mut files = Files::default();
        for file in all {
            admit_file(&mut files, &Arc::new(file), namespace);
        }
        Ok(files)
    }

    /// Like [`Self::read`], but prints the problems, and fails if one is an error.
    pub fn read_valid(&self, namespace: &str) -> anyhow::Result<Files> {
        let files = self.read(namespace)?;
        for problem in &files.problems {
            output::note(problem);
        }
        let is_valid =
            files.problems.iter().all(|problem| problem.severity == ProblemSeverity::Warning);
        ensure!(is_valid, "the files have errors");
        Ok(files)
    }

    fn read_path(&self, path: &Path, found: &mut Vec<InputFile>) -> anyhow::Result<()> {
        let name = path.display().to_string();
        if name == "-" {
            let bytes = read_limited(std::io::stdin()).context("reading standard input")?;
            found.push(InputFile { name: "(standard input)".into(), path: None, bytes });
        } else if path.is_dir() {
            let listed = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
            let mut listed = listed.with_context(|| format!("reading {name}"))?;
            listed.sort_by_key(std::fs::DirEntry::path);
            // Editors and macOS leave hidden files beside the real ones.
            listed.retain(|child| !child.file_name().to_string_lossy().starts_with('.'));
            for child in listed {
                let extension = child.path().extension().unwrap_or_default().to_ascii_lowercase();
                let wanted = if child.file_type()?.is_dir() {
                    self.recursive
                } else {
                    matches!(extension.to_str(), Some("yaml" | "yml" | "json"))
                };
                if wanted {
                    self.read_path(&child.path(), found)?;
                }
            }
        } else if !found.iter().any(|file| file.path.as_deref() == Some(path)) {
            let bytes = std::fs::File::open(path).map_err(Into::into).and_then(read_limited);
            let bytes = bytes.with_context(|| format!("reading {name}"))?;
            found.push(InputFile { name, path: Some(path.to_owned()), bytes });
        }
        Ok(())
    }
}

fn read_limited(reader: impl Read) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "it is over {} MiB; split it",
        MAX_FILE_BYTES >> 20
    );
    Ok(bytes)
}

fn kustomize_build(folder: &Path) -> anyhow::Result<InputFile> {
    let built = Command::new("kustomize").args(["build", "--"]).arg(folder).output();
    let built = built.context("running kustomize, which -k needs on PATH")?;
    if !built.status.success() {
        bail!("kustomize: {}", String::from_utf8_lossy(&built.stderr).trim());
    }
    Ok(InputFile {
        name: format!("{} (as built)", folder.display()),
        path: None,
        bytes: built.stdout,
    })
}
