//! `${VAR}` substitution on raw text, in the syntax that clusterctl takes from drone/envsubst.

mod operation;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use operation::{Operation, Place};
use stanchion_api::Fault;

use crate::{refuse, workshop::Workshop};

const MAX_NESTING: usize = 16;

/// Substitutes in the texts of one package, and gathers the variables that none of them found.
pub struct Substitution<'a> {
    values: &'a BTreeMap<String, String>,
    missing: BTreeSet<String>,
    workshop: &'a Workshop,
    /// How many bytes of values have been read or written.
    spent: usize,
}

enum Flaw {
    Syntax,
    TooLarge,
}

impl<'a> Substitution<'a> {
    pub fn new(values: &'a BTreeMap<String, String>, workshop: &'a Workshop) -> Self {
        Self { values, missing: BTreeSet::new(), workshop, spent: 0 }
    }

    /// A variable that is missing counts as empty here, and fails [`Self::finish`].
    pub fn apply(&mut self, name: &str, text: &str) -> Result<String, Fault> {
        let mut rest = text;
        self.expand(&mut rest, &[], 0, true).map_err(|flaw| {
            let opened = text[..text.len() - rest.len()].rfind("${").unwrap_or(0);
            let line = 1 + text[..opened].matches('\n').count();
            let cause = match flaw {
                Flaw::Syntax => {
                    "`${` does not begin a valid variable; write `$${` to keep it as text"
                }
                Flaw::TooLarge => {
                    "the variables expand to too much text; use fewer or smaller ones"
                }
            };
            refuse(format!("{name}, line {line}: {cause}"))
        })
    }

    pub fn lacks_any(&self) -> bool {
        !self.missing.is_empty()
    }

    pub fn finish(self) -> Result<(), Fault> {
        if !self.lacks_any() {
            return Ok(());
        }
        let names = Vec::from_iter(self.missing).join(", ");
        Err(refuse(format!(
            "these variables have no value: {names}; set them in variables or variablesFrom"
        )))
    }

    /// Reads up to one of `stops`. Where the result `is_used`, its variables must have values.
    fn expand(
        &mut self,
        rest: &mut &str,
        stops: &[char],
        depth: usize,
        is_used: bool,
    ) -> Result<String, Flaw> {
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
            } else if eat(rest, "${") {
                out.push_str(&self.variable(rest, depth + 1, is_used)?);
            } else if eat(rest, "$$") || eat(rest, "$") {
                out.push('$');
            } else if eat(rest, "\\") {
                let is_escape = stops.contains(&'/') && rest.starts_with(['/', '\\']);
                out.push_str(if is_escape { &rest[..1] } else { "\\" });
                *rest = &rest[usize::from(is_escape)..];
            }
        }
    }

    /// Reads from after a `${` to after its `}`.
    fn variable(&mut self, rest: &mut &str, depth: usize, is_used: bool) -> Result<String, Flaw> {
        if depth > MAX_NESTING {
            return Err(Flaw::Syntax);
        }
        // clusterctl still accepts `${ NAME }`.
        *rest = rest.trim_start_matches(' ');
        let wants_length = eat(rest, "#");
        let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let (name, after) = rest.split_at(end);
        *rest = after.trim_start_matches(' ');
        let known = self.values.get(name);
        let value = known.map_or("", String::as_str);

        let operation = if wants_length {
            Operation::Length
        } else if eat(rest, ":=") || eat(rest, ":-") || eat(rest, "=") {
            Operation::Default(self.expand(rest, &['}'], depth, is_used && value.is_empty())?)
        } else {
            self.operation(rest, depth, is_used)?
        };
        if name.is_empty() || !eat(rest, "}") {
            return Err(Flaw::Syntax);
        }
        if known.is_none() && is_used && !matches!(operation, Operation::Default(_)) {
            self.missing.insert(name.to_owned());
        }
        self.spent = self.spent.saturating_add(operation.cost(value));
        // The text and the objects read from it are in memory together.
        if self.spent > self.workshop.limits.bytes / 2 {
            return Err(Flaw::TooLarge);
        }
        self.workshop.make_room(self.spent);
        Ok(operation.apply(value))
    }

    fn operation(
        &mut self,
        rest: &mut &str,
        depth: usize,
        is_used: bool,
    ) -> Result<Operation, Flaw> {
        let mut word = |rest: &mut &str, stops: &[char]| self.expand(rest, stops, depth, is_used);
        let Some(sign) = rest.chars().next().filter(|sign| "^,#%/:".contains(*sign)) else {
            return Ok(Operation::Keep);
        };
        *rest = &rest[1..];
        let is_doubled = sign != ':' && eat(rest, sign.encode_utf8(&mut [0]));
        Ok(match sign {
            '^' | ',' => Operation::Case { upper: sign == '^', all: is_doubled },
            '#' | '%' => {
                Operation::Trim { end: sign == '%', longest: is_doubled, glob: word(rest, &['}'])? }
            }
            '/' => {
                let place = match is_doubled {
                    true => Place::Everywhere,
                    false if eat(rest, "#") => Place::Start,
                    false if eat(rest, "%") => Place::End,
                    false => Place::First,
                };
                let from = word(rest, &['/', '}'])?;
                let mut to = String::new();
                if eat(rest, "/") {
                    to = word(rest, &['/', '}'])?;
                    while eat(rest, "/") {
                        to.extend(["/", &word(rest, &['/', '}'])?]);
                    }
                }
                Operation::Replace { place, from, to }
            }
            _ => {
                let number = |text: String| text.trim().parse().map_err(|_| Flaw::Syntax);
                let start = number(word(rest, &[':', '}'])?)?;
                let length = eat(rest, ":").then(|| number(word(rest, &['}'])?)).transpose()?;
                Operation::Slice { start, length }
            }
        })
    }
}

fn eat(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}
