//! Refuses a kustomization that would reach beyond its package, before kustomize sees it.
//!
//! kustomize has no switch against remote bases, and downloads any file that is named by a URL.

use std::collections::BTreeSet;

use serde_json::Value;
use stanchion_api::Fault;
use stanchion_model::{package::Files, yaml};

use crate::{fault::render_failed, sandbox::RenderSandbox};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const HELM_CHARTS: &str = "helmCharts are not built; make the chart a component, with patches";
/// This message does not quote the address, which may hold a password.
const REMOTE: &str = "it names a remote base or file, which no digest covers; \
    copy that into the package, or make it a component";

/// Follows every reference from `root`, and returns the names of the YAML files that it reached.
pub fn inspect(
    sandbox: &RenderSandbox,
    files: &Files,
    root: &str,
) -> Result<BTreeSet<String>, Fault> {
    let root =
        resolve("", root).ok_or_else(|| render_failed("the path leads out of the package"))?;
    // A reference to such a file would look like inline YAML here, but like a path to kustomize.
    if let Some(name) = files.keys().find(|name| is_inline(name)) {
        return Err(render_failed(format!(
            "the package's file {name:?} has an unusable path; rename it"
        )));
    }
    let mut reached = BTreeSet::new();
    let mut folders = vec![root];
    while let Some(folder) = folders.pop() {
        sandbox.check_time()?;
        let names = FILE_NAMES.iter().filter_map(|name| resolve(&folder, name));
        for name in names.filter(|name| files.contains_key(name)) {
            if reached.insert(name.clone()) {
                let (reached, folders) = (&mut reached, &mut folders);
                KustomizationChecker { sandbox, files, folder: &folder, reached, folders }
                    .check(&files[&name])
                    .map_err(|cause| render_failed(format!("{name}: {cause}")))?;
            }
        }
    }
    Ok(reached)
}

/// Checks the references of one kustomization file.
struct KustomizationChecker<'a> {
    sandbox: &'a RenderSandbox,
    files: &'a Files,
    folder: &'a str,
    reached: &'a mut BTreeSet<String>,
    /// The folders that are still to be inspected.
    folders: &'a mut Vec<String>,
}

impl KustomizationChecker<'_> {
    fn check(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.sandbox.reserve_for_yaml(bytes);
        let kustomization = yaml::decode(bytes)
            .and_then(|text| yaml::from_str(&text))
            .map_err(|error| error.to_string())?;
        for (field, value) in fields(&kustomization) {
            match field.as_str() {
                "resources" | "bases" | "components" | "crds" | "configurations" => {
                    for path in strings(value) {
                        self.follow(path)?;
                    }
                }
                "patches" | "patchesjson6902" | "replacements" | "openapi" => {
                    for path in strings_under(value, &["path"]) {
                        self.follow(path)?;
                    }
                }
                "patchesstrategicmerge" => {
                    for path in strings(value).filter(|entry| !is_inline(entry)) {
                        self.follow(path)?;
                    }
                }
                "configmapgenerator" | "secretgenerator" => {
                    for source in strings_under(value, &["files", "envs", "env"]) {
                        refuse_remote(source)?;
                        self.locate(source.split_once('=').map_or(source, |(_, path)| path))?;
                    }
                }
                "generators" | "transformers" | "validators" => {
                    for entry in strings(value) {
                        self.check_plugins(entry)?;
                    }
                }
                "helmcharts" | "helmchartinflationgenerator"
                    if items_of(value).next().is_some() =>
                {
                    return Err(HELM_CHARTS.into());
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn follow(&mut self, path: &str) -> Result<(), String> {
        let name = self.locate(path)?;
        if self.files.contains_key(&name) {
            self.reached.insert(name);
        } else {
            self.folders.push(name);
        }
        Ok(())
    }

    /// The name in the package of the file or folder at `path`.
    fn locate(&self, path: &str) -> Result<String, String> {
        refuse_remote(path)?;
        let name = resolve(self.folder, path)
            .ok_or_else(|| format!("{path} is outside the package; move it in"))?;
        let prefix = format!("{name}/");
        let first_inside = self.files.range(prefix.clone()..).next();
        let is_folder =
            name.is_empty() || first_inside.is_some_and(|(n, _)| n.starts_with(&prefix));
        if !is_folder && !self.files.contains_key(&name) {
            return Err(format!("{path} is not in the package; add it, since nothing is fetched"));
        }
        Ok(name)
    }

    /// An entry is the configuration of some plugins, or the path of a file that holds it.
    fn check_plugins(&mut self, entry: &str) -> Result<(), String> {
        if is_inline(entry) {
            return built_in_only(entry);
        }
        let name = self.locate(entry)?;
        // What a folder's own kustomization would make of them cannot be known beforehand.
        let bytes = self.files.get(&name).ok_or_else(|| {
            format!("{entry} is a folder of plugin configurations; list its files instead")
        })?;
        self.sandbox.reserve_for_yaml(bytes);
        let text = yaml::decode(bytes).map_err(|error| format!("{entry}, {error}"))?;
        self.reached.insert(name);
        built_in_only(&text).map_err(|cause| format!("{entry}: {cause}"))
    }
}

fn built_in_only(text: &str) -> Result<(), String> {
    for document in yaml::documents(text) {
        let document = document.map_err(|error| error.to_string())?;
        // kustomize may use the first value of a duplicate key, and only the last is inspected
        // here.
        if let Some(twice) = document.duplicates.first() {
            return Err(format!("line {}: a key is set twice; remove one", twice.line));
        }
        for config in document.into_items() {
            if config["apiVersion"] != "builtin" {
                return Err("plugins are not run; use those of `apiVersion: builtin`".into());
            }
            if config["kind"] == "HelmChartInflationGenerator" {
                return Err(HELM_CHARTS.into());
            }
            refuse_downloads(&config)?;
        }
    }
    Ok(())
}

/// In a plugin's configuration, `path` may also be a field's, so only URLs are looked for.
/// kustomize itself keeps such files within the folder.
fn refuse_downloads(config: &Value) -> Result<(), String> {
    let paths = strings_under(config, &["path", "paths", "envs", "env", "targetfilepath"]);
    let sources = strings_under(config, &["files"]).flat_map(|source| source.split('='));
    if paths.chain(sources).any(is_url) {
        return Err(REMOTE.into());
    }
    let children = config.as_object().into_iter().flat_map(|map| map.values());
    children.flat_map(items_of).try_for_each(refuse_downloads)
}

/// kustomize takes these for URLs or Git repositories, even if the package has such a folder.
fn refuse_remote(path: &str) -> Result<(), String> {
    let has_user = path.split_once('/').is_some_and(|(first, _)| first.contains('@'));
    if has_user || path.contains(':') || path.to_lowercase().starts_with("github.com") {
        return Err(REMOTE.into());
    }
    Ok(())
}

fn is_url(text: &str) -> bool {
    let scheme = text.split_once(':').map_or("", |(scheme, _)| scheme);
    scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
}

/// Whether an entry is YAML rather than a path.
fn is_inline(entry: &str) -> bool {
    !is_url(entry) && (entry.contains('\n') || (entry.starts_with('{') && entry.contains(':')))
}

/// `path` as seen from `folder`, unless it leaves the package.
fn resolve(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    (!path.starts_with('/')).then(|| parts.join("/"))
}

/// A map's entries, with keys folded as Go folds them: kustomize reads `Resources` too.
fn fields(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let entries = value.as_object().into_iter().flatten();
    entries.map(|(key, value)| (key.to_uppercase().to_lowercase(), value))
}

/// The items of a list, or a lone value.
fn items_of(value: &Value) -> impl Iterator<Item = &Value> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter(|item| !item.is_null())
}

fn strings(value: &Value) -> impl Iterator<Item = &str> {
    items_of(value).filter_map(Value::as_str).filter(|text| !text.is_empty())
}

fn strings_under<'a>(value: &'a Value, keys: &[&str]) -> impl Iterator<Item = &'a str> {
    let entries = items_of(value).flat_map(fields);
    entries.filter(|(key, _)| keys.contains(&key.as_str())).flat_map(|(_, value)| strings(value))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::RenderLimits;

    fn inspect_app(kustomization: &str) -> Result<BTreeSet<String>, String> {
        let files = [
            ("app/kustomization.yaml", kustomization),
            ("app/a.yaml", ""),
            ("app/github.com/a/b/kustomization.yaml", ""),
            ("app/exec.yaml", "{apiVersion: example.com/v1, kind: Run}"),
            ("base/Kustomization", "resources: [../app, b.yaml]"),
            ("base/b.yaml", ""),
            ("unused/kustomization.yaml", "resources: [https://example.com/a.yaml]"),
        ];
        let files = files.map(|(name, text)| (name.to_owned(), text.into())).into();
        let caller = Arc::new(());
        let sandbox =
            RenderSandbox::open(RenderLimits::default(), &Arc::default(), Arc::downgrade(&caller));
        inspect(&sandbox, &files, "app").map_err(|fault| fault.message)
    }

    #[test]
    fn only_what_the_root_reaches_is_inspected_and_a_cycle_ends() {
        let reached = inspect_app("resources: [./a.yaml, ../base/]\nhelmCharts: []").unwrap();
        let expected =
            ["app/a.yaml", "app/kustomization.yaml", "base/Kustomization", "base/b.yaml"];
        assert_eq!(Vec::from_iter(reached), expected);
    }

    #[test]
    fn whatever_reaches_beyond_the_package_is_refused() {
        let plugin = |fields| format!("transformers: ['{{apiVersion: builtin, {fields}}}']");
        for (kustomization, cause) in [
            ("resources: [https://user:hunter2@example.com/a.yaml]", "remote"),
            ("Resources: [git@example.com:a/b]", "remote"),
            ("bases: [github.com/a/b]", "remote"),
            ("components: [../unused]", "remote"),
            ("patches: [{path: 'https://example.com/p.yaml'}]", "remote"),
            ("patchesStrategicMerge: ['https://example.com/p.yaml']", "remote"),
            ("openapi: {path: 'https://example.com/s.json'}", "remote"),
            ("configMapGenerator: [{files: ['k=https://example.com/f']}]", "remote"),
            (&plugin("kind: PatchTransformer, path: https://example.com/p.yaml"), "remote"),
            (&plugin("replacements: [{path: https://example.com/r.yaml}]"), "remote"),
            ("resources: [../../a.yaml]", "outside the package"),
            ("secretGenerator: [{envs: [/a.env]}]", "outside the package"),
            ("crds: [nothing.yaml]", "not in the package"),
            ("helmCharts: [{name: a}]", "helmCharts"),
            (&plugin("kind: HelmChartInflationGenerator"), "helmCharts"),
            ("generators: [exec.yaml]", "plugins are not run"),
            ("validators: [../base]", "folder of plugin"),
        ] {
            let message = inspect_app(kustomization).unwrap_err();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
