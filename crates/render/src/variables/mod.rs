//! `${VAR}` substitution on raw text, in the syntax that clusterctl takes from drone/envsubst.

mod operation;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use operation::{ReplaceMode, VariableOperation};
use stanchion_api::Fault;

use crate::{fault::render_failed, sandbox::RenderSandbox};

const MAX_NESTING: usize = 16;

/// Substitutes in the texts of one package, and collects the variables that have no value.
pub struct VariableSubstitution<'a> {
    values: &'a BTreeMap<String, String>,
    missing: BTreeSet<String>,
    /// The unset variables that the current text has made optional.
    optional: BTreeSet<String>,
    /// Whether to misread `${V:?text}`, `${V:+text}` and `${V:text}` as clusterctl does, in place
    /// of refusing them.
    is_provider: bool,
    sandbox: &'a RenderSandbox,
    /// How many bytes of values have been read or written.
    spent: usize,
}

enum SubstitutionError {
    Syntax,
    TooLarge,
}

impl<'a> VariableSubstitution<'a> {
    pub fn new(
        values: &'a BTreeMap<String, String>,
        is_provider: bool,
        sandbox: &'a RenderSandbox,
    ) -> Self {
        let (missing, optional) = Default::default();
        Self { values, missing, optional, is_provider, sandbox, spent: 0 }
    }

    /// A variable that is missing counts as empty here, and fails [`Self::finish`].
    pub fn apply(&mut self, name: &str, text: &str) -> Result<String, Fault> {
        let mut rest = text;
        self.optional.clear();
        self.expand(&mut rest, &[], 0).map_err(|error| {
            let opened = text[..text.len() - rest.len()].rfind("${").unwrap_or(0);
            let line = 1 + text[..opened].matches('\n').count();
            let cause = match error {
                SubstitutionError::Syntax => {
                    "`${` does not begin a valid variable; write `$${` to keep it as text"
                }
                SubstitutionError::TooLarge => {
                    "the variables expand to too much text; use fewer or smaller ones"
                }
            };
            render_failed(format!("{name}, line {line}: {cause}"))
        })
    }

    pub fn has_missing(&self) -> bool {
        !self.missing.is_empty()
    }

    pub fn finish(self) -> Result<(), Fault> {
        if !self.has_missing() {
            return Ok(());
        }
        let names = Vec::from_iter(self.missing).join(", ");
        Err(render_failed(format!(
            "these variables have no value: {names}; set them in variables or variablesFrom"
        )))
    }

    /// Reads up to one of `stops`.
    fn expand(
        &mut self,
        rest: &mut &str,
        stops: &[char],
        depth: usize,
    ) -> Result<String, SubstitutionError> {
        let mut out = String::new();
        loop {
            let end = match stops {
                [] => rest.find('$'),
                _ => rest.find(|c| c == '$' || c == '\\' || stops.contains(&c)),
            };
            let (text, after) = rest.split_at(end.unwrap_or(rest.len()));
            out.push_str(text);
            *rest = after;
            if rest.is_empty() || rest.starts_with(stops) {
                return Ok(out);
            } else if consume(rest, "${") {
                out.push_str(&self.variable(rest, depth + 1)?);
            } else if consume(rest, "$$") || consume(rest, "$") {
                out.push('$');
            } else if consume(rest, "\\") {
                let is_escape = stops.contains(&'/') && rest.starts_with(['/', '\\']);
                out.push_str(if is_escape { &rest[..1] } else { "\\" });
                *rest = &rest[usize::from(is_escape)..];
            }
        }
    }

    /// Reads from after a `${` to after its `}`.
    fn variable(&mut self, rest: &mut &str, depth: usize) -> Result<String, SubstitutionError> {
        if depth > MAX_NESTING {
            return Err(SubstitutionError::Syntax);
        }
        // clusterctl still accepts `${ NAME }`.
        *rest = rest.trim_start_matches(' ');
        let wants_length = consume(rest, "#");
        let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let (name, after) = rest.split_at(end);
        *rest = after.trim_start_matches(' ');
        let known = self.values.get(name);
        let value = known.map_or("", String::as_str);

        let defaults: &[_] =
            if self.is_provider { &[":=", ":-", "=", ":?", ":+"] } else { &[":=", ":-", "="] };
        let mut has_empty_default = false;
        let operation = if wants_length {
            VariableOperation::Length
        } else if defaults.iter().any(|sign| consume(rest, sign)) {
            has_empty_default = rest.starts_with('}');
            VariableOperation::Default(self.expand(rest, &['}'], depth)?)
        } else {
            self.operation(rest, depth)?
        };
        if name.is_empty() || !consume(rest, "}") {
            return Err(SubstitutionError::Syntax);
        }
        // clusterctl requires a value only where a variable first appears outside any other, and
        // only if it has no argument there. `${V:=}` needs none here, but excuses no later `${V}`.
        if known.is_none() && depth == 1 && !has_empty_default && !self.optional.contains(name) {
            let names =
                if operation.has_argument() { &mut self.optional } else { &mut self.missing };
            names.insert(name.to_owned());
        }
        self.spent = self.spent.saturating_add(operation.cost(value));
        // The text and the objects read from it are in memory together.
        if self.spent > self.sandbox.limits.bytes / 2 {
            return Err(SubstitutionError::TooLarge);
        }
        self.sandbox.reserve(self.spent);
        Ok(operation.apply(value))
    }

    fn operation(
        &mut self,
        rest: &mut &str,
        depth: usize,
    ) -> Result<VariableOperation, SubstitutionError> {
        let is_provider = self.is_provider;
        let mut word = |rest: &mut &str, stops: &[char]| self.expand(rest, stops, depth);
        let Some(sign) = rest.chars().next().filter(|sign| "^,#%/:".contains(*sign)) else {
            return Ok(VariableOperation::Keep);
        };
        *rest = &rest[1..];
        let is_doubled = sign != ':' && consume(rest, sign.encode_utf8(&mut [0]));
        Ok(match sign {
            '^' | ',' => VariableOperation::Case { upper: sign == '^', all: is_doubled },
            '#' | '%' => VariableOperation::Trim {
                end: sign == '%',
                longest: is_doubled,
                glob: word(rest, &['}'])?,
            },
            '/' => {
                let mode = if is_doubled {
                    ReplaceMode::Everywhere
                } else if consume(rest, "#") {
                    ReplaceMode::Start
                } else if consume(rest, "%") {
                    ReplaceMode::End
                } else {
                    ReplaceMode::First
                };
                let from = word(rest, &['/', '}'])?;
                let mut to = String::new();
                if consume(rest, "/") {
                    to = word(rest, &['/', '}'])?;
                    while consume(rest, "/") {
                        to.extend(["/", &word(rest, &['/', '}'])?]);
                    }
                }
                VariableOperation::Replace { mode, from, to }
            }
            _ => {
                let start = word(rest, &[':', '}'])?;
                let length = consume(rest, ":").then(|| word(rest, &['}'])).transpose()?;
                match (start.trim().parse(), length.map(|it| it.trim().parse()).transpose()) {
                    (Ok(start), Ok(length)) => VariableOperation::Slice { start, length },
                    _ if is_provider => VariableOperation::Slice { start: 0, length: None },
                    _ => return Err(SubstitutionError::Syntax),
                }
            }
        })
    }
}

/// Removes `prefix` from the start of `rest`, and says whether it was there.
fn consume(rest: &mut &str, prefix: &str) -> bool {
    let Some(after) = rest.strip_prefix(prefix) else { return false };
    *rest = after;
    true
}
