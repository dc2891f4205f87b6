//! Finds the places in a resource where a digest belongs.

use anyhow::Context;
use serde_json::Value;
use stanchion_api::InstallationSetSpec;
use stanchion_fleet::rollout;

use crate::files::Entry;

/// The fields of a component that say which bytes it installs.
const IDENTITY: [&str; 4] = ["bundle", "source", "version", "digest"];

/// A component, an entry of a Stack, a Bundle's release or a VirtualCluster.
pub struct Pin<'a> {
    pub entry: &'a Entry,
    pub pointer: String,
    /// A component that installs those bytes, and has no other inputs.
    pub component: Value,
    /// For one in an override: what else it becomes, on top of earlier overrides.
    pub alternatives: Vec<Value>,
}

pub fn of(entry: &Entry) -> anyhow::Result<Vec<Pin<'_>>> {
    let pin = |pointer, component| Pin { entry, pointer, component, alternatives: Vec::new() };
    let mut pins = Vec::from_iter(entry.chart()?.map(|chart| pin("/spec".into(), bare(&chart))));

    let is_bundle = entry.object.kind() == "Bundle";
    let list = format!("{}/{}", entry.spec_at(), if is_bundle { "releases" } else { "components" });
    for (index, item) in entry.object.list(&list).iter().enumerate() {
        let mut component = bare(item);
        if is_bundle {
            component["name"] = entry.object.name().into();
        }
        if item["version"].is_string() && item["blocked"].is_null() {
            pins.push(pin(format!("{list}/{index}"), component));
        }
    }
    if let Some(set) = entry.set()? {
        pins.extend(overrides(entry, set).with_context(|| entry.object.id())?);
    }
    Ok(pins)
}

/// An override that gives another source needs a digest too, or it would inherit the template's.
fn overrides(entry: &Entry, mut set: InstallationSetSpec) -> anyhow::Result<Vec<Pin<'_>>> {
    let written = set.overrides.clone();
    for each in &mut set.overrides {
        each.components.retain(|component| IDENTITY.iter().any(|key| !component[key].is_null()));
    }
    let blends = rollout::blends(&set)?;
    let mut pins = Vec::new();
    for (number, each) in written.iter().enumerate() {
        for (index, own) in each.components.iter().enumerate() {
            let is_it = |component: &&Value| component["name"] == own["name"];
            let repins =
                |other: &&usize| set.overrides[**other].components.iter().any(|c| is_it(&c));
            let decided =
                blends.iter().filter(|blend| blend.overrides.iter().rfind(repins) == Some(&number));
            let mut forms = Vec::new();
            for form in
                decided.filter_map(|it| it.spec["components"].as_array()?.iter().find(is_it))
            {
                let mut form = bare(form);
                form["digest"] = own["digest"].clone();
                if !forms.contains(&form) {
                    forms.push(form);
                }
            }
            // A Stack's version may change under a digest that is written here.
            let is_stacked = |form: &Value| form["version"].is_null();
            if set.template["stack"].is_string() && forms.iter().any(is_stacked) {
                continue;
            }
            let mut forms = forms.iter().filter(|form| !is_stacked(form)).map(bare);
            let pointer = format!("/spec/overrides/{number}/components/{index}");
            if let Some(component) = forms.next() {
                pins.push(Pin { entry, pointer, component, alternatives: forms.collect() });
            }
        }
    }
    Ok(pins)
}

fn bare(component: &Value) -> Value {
    let fields = ["name"].into_iter().chain(IDENTITY).map(|key| (key, component[key].clone()));
    fields.filter(|(_, value)| !value.is_null()).collect()
}
