//! The objects of a render, gathered one document at a time and counted against the limits.

use std::collections::BTreeSet;

use serde_json::Value;
use stanchion_api::Fault;
use stanchion_model::{Manifest, Object, ObjectId, yaml};

use crate::{fault::render_failed, sandbox::RenderSandbox};

/// The annotation that makes a chart's document a hook.
pub const HOOK: &str = "helm.sh/hook";
const MAX_WARNINGS: usize = 20;
/// Free memory is measured once for each this many bytes of objects.
const MEASURE_EVERY: usize = 1 << 20;

pub struct RenderOutput<'a> {
    sandbox: &'a RenderSandbox,
    /// A chart's hooks are among these until the end, so that every step reaches them.
    pub objects: Vec<Manifest>,
    pub from_chart_crds: BTreeSet<ObjectId>,
    /// The items of a chart's `List` that have a hook's annotation while the list has none.
    pub false_hooks: BTreeSet<ObjectId>,
    pub warnings: Vec<String>,
    bytes: usize,
}

impl<'a> RenderOutput<'a> {
    pub fn new(sandbox: &'a RenderSandbox) -> Self {
        Self {
            sandbox,
            objects: Vec::new(),
            from_chart_crds: BTreeSet::new(),
            false_hooks: BTreeSet::new(),
            warnings: Vec::new(),
            bytes: 0,
        }
    }

    /// Adds the objects in a text, which messages call `name`.
    pub fn read(&mut self, name: &str, text: &str) -> Result<(), Fault> {
        self.read_with(name, text, |_| false)
    }

    /// Like [`Self::read`]. `is_hook` sees each document first, and may change it.
    pub fn read_with(
        &mut self,
        name: &str,
        text: &str,
        is_hook: fn(&mut Value) -> bool,
    ) -> Result<(), Fault> {
        let sandbox = self.sandbox;
        sandbox.ensure_free(memory_to_parse(text))?;
        for document in yaml::documents(text).on_heavy(&|| sandbox.run_exclusively()) {
            sandbox.check_time()?;
            let mut document =
                document.map_err(|error| render_failed(format!("{name}, {error}")))?;
            let location = |line| format!("{name}, line {line}");
            for yaml::DuplicateKey { key, line } in &document.duplicates {
                self.warn(format!(
                    "{}: the key `{key}` is set twice; the last wins",
                    location(*line)
                ));
            }
            let (line, is_hook) = (document.line, is_hook(&mut document.value));
            for item in document.into_items() {
                let looks_like_hook = item["metadata"]["annotations"][HOOK].is_string();
                self.add(item, || location(line))?;
                if looks_like_hook && !is_hook {
                    self.false_hooks.extend(self.objects.last().map(|it| it.id().clone()));
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, item: Value, location: impl Fn() -> String) -> Result<(), Fault> {
        let has_generated_name = item["metadata"]["generateName"].is_string();
        let object = Object::try_from(item).map_err(|cause| {
            let advice = if has_generated_name {
                "give it a fixed name instead of generateName"
            } else {
                "fix it in the source"
            };
            render_failed(format!(
                "{}: a document cannot be applied: {cause}; {advice}",
                location()
            ))
        })?;
        self.push(Manifest::from(&object))
    }

    pub fn push(&mut self, manifest: Manifest) -> Result<(), Fault> {
        let limits = self.sandbox.limits;
        let before = self.bytes;
        self.bytes += manifest.as_json().len();
        if self.bytes > limits.bytes {
            return Err(limits.too_large());
        }
        if self.objects.len() == limits.objects {
            return Err(render_failed(format!(
                "the package renders over {} objects; split it into several components",
                limits.objects
            )));
        }
        self.sandbox.reserve(self.bytes);
        if self.bytes / MEASURE_EVERY > before / MEASURE_EVERY {
            // Storing the render, and loading it after a restart, each take a second copy.
            self.sandbox.ensure_free(self.bytes)?;
        }
        self.objects.push(manifest);
        Ok(())
    }

    /// Takes the objects out, for a step that puts others in their place.
    pub fn take(&mut self) -> Vec<Manifest> {
        self.bytes = 0;
        std::mem::take(&mut self.objects)
    }

    /// Records that all objects so far came from `crds/`. If subcharts repeat one, Helm keeps the
    /// first.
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
