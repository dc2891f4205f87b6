//! The objects that were read, and where in its file each value is.

use std::{path::PathBuf, sync::Arc};

use stanchion_model::{Object, yaml};

use super::problem::{Problem, ProblemSeverity};

/// A file, standard input, or the output of kustomize.
pub struct InputFile {
    pub name: String,
    /// `None` for what cannot be written back.
    pub path: Option<PathBuf>,
    pub bytes: Vec<u8>,
}

/// One of Stanchion's resources, or a Secret or ConfigMap, in a file.
pub struct FileObject {
    pub object: Object,
    pub file: Arc<InputFile>,
    pub(super) locations: Arc<yaml::NodeLocations>,
    /// The object's pointer in its YAML document, which may be a List.
    pub(super) root: String,
}

#[derive(Default)]
pub struct Files {
    /// Only the objects without an error.
    pub resources: Vec<FileObject>,
    pub problems: Vec<Problem>,
    /// The kind and name of each object that was left out for an error.
    pub rejected: Vec<(String, String)>,
}

impl Files {
    pub fn of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a FileObject> {
        self.resources.iter().filter(move |each| each.object.kind() == kind)
    }

    pub fn objects(&self) -> Vec<Object> {
        self.resources.iter().map(|each| each.object.clone()).collect()
    }
}

impl FileObject {
    pub fn location(&self, pointer: &str) -> Option<&yaml::NodeLocation> {
        self.locations.get(&format!("{}{pointer}", self.root))
    }

    /// A problem on the line of the value at `pointer`.
    pub fn problem(&self, severity: ProblemSeverity, pointer: &str, message: String) -> Problem {
        let line = self.locations.line(&format!("{}{pointer}", self.root));
        Problem { file: self.file.name.clone(), line, severity, message }
    }
}
