//! `stanchion import`

mod existing;
mod find;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use serde_json::{Value, json};
use stanchion_api::API_VERSION;
use stanchion_model::yaml;

use self::{existing::Existing, find::Found};
use crate::{
    globals::Globals,
    output::{self, inert, note},
};

/// Print an Installation that adopts the Helm releases and Cluster API providers of a cluster
#[derive(clap::Args)]
pub struct Args {
    /// The Installation's name; if one of that name exists, a number is added
    #[arg(default_value = "platform")]
    name: String,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Where a chart comes from, which Helm does not record [default: the catalog's entry]
    #[arg(long, value_name = "CHART=URL", value_parser = pair)]
    repository: Vec<(String, String)>,
    /// Write each release's values, passwords and all, instead of a reference to a Secret
    #[arg(long)]
    inline_values: bool,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let is_url = |url: &str| ["https://", "http://", "oci://"].iter().any(|s| url.starts_with(s));
    let pair = text.split_once('=').filter(|(_, url)| is_url(url));
    pair.map(|(chart, url)| (chart.into(), url.into()))
        .ok_or("write it as in shop=https://charts.example.com")
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let connection = globals.connect().await?;
    let scope = (!args.all_namespaces).then_some(connection.namespace.as_str());
    let repositories: BTreeMap<_, _> = args.repository.into_iter().collect();
    let mut all = find::releases(&connection.cluster, scope, &repositories).await?;
    all.extend(find::providers(&connection.cluster, scope).await?);

    let (home, flags) = (&globals.operator_namespace, globals.cluster_flags());
    let (mut components, mut chores, mut taken) = (Vec::new(), Vec::new(), BTreeSet::new());
    let existing = Existing::read(&connection.cluster, home).await?;
    let (installation_name, renamed) = match existing.other_name(&args.name) {
        Some((name, why)) => (name, Some(why)),
        None => (args.name, None),
    };
    for found in all {
        let found = found.and_then(|found| match existing.adopter_of(&found) {
            Some(adopter) => Err(format!(
                "{}/{}, which the Installation {adopter} lists already",
                found.namespace, found.name
            )),
            None => Ok(found),
        });
        let Found { name, namespace, mut fields, values, advice } = match found {
            Ok(found) => found,
            Err(why) => {
                note(format_args!("Left out: {}", inert(&why)));
                continue;
            }
        };
        let unique = unique_name(&name, &mut taken);
        chores.extend(advice.map(|advice| format!("{unique}: {advice}")));
        match values {
            Some(values) if args.inline_values => fields["values"] = values,
            Some(_) => {
                let secret = format!("{installation_name}-{unique}-values");
                let helm_flags = flags.replace(" --context ", " --kube-context ");
                chores.push(format!(
                    "{unique}: save its values, which may hold passwords:\n  \
                     helm -n {namespace} get values {name} -o yaml{helm_flags} | kubectl -n {home} \
                     create secret generic {secret} --from-file=values.yaml=/dev/stdin{flags}"
                ));
                fields["valuesFrom"] = json!([{"secretRef": {"name": secret}}]);
            }
            None => {}
        }
        fields["name"] = unique.into();
        fields["namespace"] = namespace.into();
        fields["adopt"] = true.into();
        components.push(fields);
    }
    let place = scope.map(|name| format!(" in {name}; -A looks in every namespace"));
    ensure!(!components.is_empty(), "found nothing to import{}", place.unwrap_or_default());

    if let Some(why) = renamed {
        note(&why);
        chores.insert(0, why);
    }
    chores.push("Read `stanchion plan -f` of this file. Nothing changes until you approve.".into());
    let comment: String = inert(&chores.join("\n")).lines().map(|l| format!("# {l}\n")).collect();
    // A match with the catalog is a guess from a name, so a person must see the plan first.
    let installation = json!({
        "apiVersion": API_VERSION,
        "kind": "Installation",
        "metadata": {"name": installation_name, "namespace": home},
        "spec": {"approval": "Manual", "components": Value::Array(components)},
    });
    output::verbatim(comment + &yaml::to_string(&installation)?)
}

/// A release's name may have dots, and is unique only in its namespace.
fn unique_name(wanted: &str, taken: &mut BTreeSet<String>) -> String {
    let stem = wanted.replace('.', "-");
    let (mut name, mut number) = (stem.clone(), 1);
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_of_one_name_become_different_components() {
        let mut taken = BTreeSet::new();
        let names = ["a.b", "a-b", "a-b"].map(|name| unique_name(name, &mut taken));
        assert_eq!(names, ["a-b", "a-b-2", "a-b-3"]);
    }
}
