//! The objects of a render, gathered one document at a time and counted against the limits.

use std::collections::BTreeSet;

use serde_json::Value;
use stanchion_api::Fault;
use stanchion_model::{Manifest, Object, ObjectId, yaml};

use crate::{refuse, workshop::Workshop};

const MAX_WARNINGS: usize = 20;
/// Free memory is measured once for each this many bytes of objects.
const MEASURE_EVERY: usize = 1 << 20;

pub struct Output<'a> {
    workshop: &'a Workshop,
    /// A chart's hooks are among these until the end, so that every step reaches them.
    pub objects: Vec<Manifest>,
    pub from_chart_crds: BTreeSet<ObjectId>,
    pub warnings: Vec<String>,
    bytes: usize,
}

impl<'a> Output<'a> {
    pub fn new(workshop: &'a Workshop) -> Self {
        Self {
            workshop,
            objects: Vec::new(),
            from_chart_crds: BTreeSet::new(),
            warnings: Vec::new(),
            bytes: 0,
        }
    }

    /// Adds the objects in a text, which messages call `name`.
    pub fn read(&mut self, name: &str, text: &str) -> Result<(), Fault> {
        let workshop = self.workshop;
        workshop.ensure_free(memory_to_parse(text))?;
        for document in yaml::documents(text).on_heavy(&|| workshop.go_on_alone()) {
            workshop.check_time()?;
            let document = document.map_err(|error| refuse(format!("{name}, {error}")))?;
            let place = |line| format!("{name}, line {line}");
            for yaml::DuplicateKey { key, line } in &document.duplicates {
                self.warn(format!("{}: the key `{key}` is set twice; the last wins", place(*line)));
            }
            let line = document.line;
            for item in document.into_items() {
                self.add(item, || place(line))?;
            }
        }
        Ok(())
    }

    fn add(&mut self, item: Value, place: impl Fn() -> String) -> Result<(), Fault> {
        let has_generated_name = item["metadata"]["generateName"].is_string();
        let object = Object::try_from(item).map_err(|cause| {
            let mend = match has_generated_name {
                true => "give it a fixed name instead of generateName",
                false => "mend it in the source",
            };
            refuse(format!("{}: a document cannot be applied: {cause}; {mend}", place()))
        })?;
        self.push(Manifest::from(&object))
    }

    pub fn push(&mut self, manifest: Manifest) -> Result<(), Fault> {
        let limits = self.workshop.limits;
        let before = self.bytes;
        self.bytes += manifest.as_json().len();
        if self.bytes > limits.bytes {
            return Err(limits.too_large());
        }
        if self.objects.len() == limits.objects {
            return Err(refuse(format!(
                "the package renders over {} objects; split it into several components",
                limits.objects
            )));
        }
        self.workshop.make_room(self.bytes);
        if self.bytes / MEASURE_EVERY > before / MEASURE_EVERY {
            // Storing the render, and loading it after a restart, each take a second copy.
            self.workshop.ensure_free(self.bytes)?;
        }
        self.objects.push(manifest);
        Ok(())
    }

    /// Takes the objects out, for a step that puts others in their place.
    pub fn take(&mut self) -> Vec<Manifest> {
        self.bytes = 0;
        std::mem::take(&mut self.objects)
    }

    /// Notes that all so far came from `crds/`. Subcharts may repeat one: Helm keeps the first.
    pub fn mark_as_chart_crds(&mut self) {
        self.objects.retain(|manifest| self.from_chart_crds.insert(manifest.id().clone()));
    }

    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

/// About the most that the longest document takes: copies of its text, and its tree, which the YAML
/// reader holds to 128 MiB.
fn memory_to_parse(text: &str) -> usize {
    let longest = text.split("\n---").map(str::len).max().unwrap_or(0);
    2 * longest + longest.saturating_mul(64).min(128 << 20)
}
