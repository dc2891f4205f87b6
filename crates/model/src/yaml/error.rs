//! The error of reading or writing YAML.

/// Says where and why, and never quotes the input, which may be a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct Error {
    line: Option<usize>,
    cause: String,
}

impl Error {
    pub(super) fn at(line: usize, cause: impl Into<String>) -> Self {
        Self { line: Some(line), cause: cause.into() }
    }

    pub(super) fn unwritable(cause: impl ToString) -> Self {
        Self { line: None, cause: cause.to_string() }
    }

    pub fn line(&self) -> Option<usize> {
        self.line
    }

    pub fn cause(&self) -> &str {
        &self.cause
    }
}
