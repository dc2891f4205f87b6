//! A private temporary folder, which is removed when it is dropped.

use std::{
    fs::{self, File, OpenOptions, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Component, Path, PathBuf},
    sync::OnceLock,
};

use stanchion_api::{Fault, Reason};
use stanchion_model::package::Files;
use tempfile::TempDir;

use crate::fault::render_failed;

pub struct ScratchDir {
    root: TempDir,
    /// The folder that a program writes its files to, if it has one.
    output: OnceLock<String>,
}

impl ScratchDir {
    pub fn new() -> Result<Self, Fault> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("stanchion-render-").permissions(Permissions::from_mode(0o700));
        Ok(Self { root: builder.tempdir().map_err(unusable)?, output: OnceLock::new() })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn create(&self, name: &str) -> Result<File, Fault> {
        let misnamed =
            || render_failed(format!("the package's file {name} has an unusable path; rename it"));
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(misnamed());
        }
        let path = self.path(name);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path))
            .map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists
                | ErrorKind::NotADirectory
                | ErrorKind::InvalidFilename
                | ErrorKind::InvalidInput => misnamed(),
                _ => unusable(error),
            })
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), Fault> {
        self.create(name)?.write_all(contents.as_ref()).map_err(unusable)
    }

    /// For a text that is never whole in memory.
    pub fn write_pieces(
        &self,
        name: &str,
        pieces: impl Iterator<Item = String>,
    ) -> Result<(), Fault> {
        let mut file = self.create(name)?;
        for piece in pieces {
            file.write_all(piece.as_bytes()).map_err(unusable)?;
        }
        Ok(())
    }

    pub fn write_tree(&self, folder: &str, files: Files) -> Result<(), Fault> {
        for (name, bytes) in files {
            self.write(&format!("{folder}/{name}"), bytes)?;
        }
        Ok(())
    }

    /// The names of the files at any depth in a folder, relative to it.
    pub fn list(&self, folder: &str) -> Result<Vec<String>, Fault> {
        let (mut names, mut prefixes) = (Vec::new(), vec![String::new()]);
        while let Some(prefix) = prefixes.pop() {
            for entry in fs::read_dir(self.path(folder).join(&prefix)).map_err(unusable)? {
                let entry = entry.map_err(unusable)?;
                let name = format!("{prefix}{}", entry.file_name().display());
                if entry.file_type().map_err(unusable)?.is_dir() {
                    prefixes.push(name + "/");
                } else {
                    names.push(name);
                }
            }
        }
        Ok(names)
    }

    /// Makes the one folder for a program's output, which then counts toward the render's limit.
    pub fn create_output_folder(&self, name: &str) -> Result<(), Fault> {
        self.output.get_or_init(|| name.to_owned());
        fs::create_dir(self.path(name)).map_err(unusable)
    }

    pub fn size_of_output(&self) -> u64 {
        let Some(folder) = self.output.get() else { return 0 };
        let names = self.list(folder).unwrap_or_default();
        names.iter().map(|name| self.size(&format!("{folder}/{name}"))).sum()
    }

    pub fn remove(&self, name: &str) -> Result<(), Fault> {
        fs::remove_file(self.path(name)).map_err(unusable)
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>, Fault> {
        fs::read(self.path(name)).map_err(unusable)
    }

    pub fn size(&self, name: &str) -> u64 {
        fs::metadata(self.path(name)).map_or(0, |file| file.len())
    }
}

fn unusable(error: io::Error) -> Fault {
    Reason::RenderFailed.persistent(format!(
        "cannot work in {}: {error}; make it writable and give it room",
        std::env::temp_dir().display()
    ))
}
