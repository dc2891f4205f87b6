//! Stand-ins for the platform's charts, with as many objects and CRDs, of about the same sizes.

use std::path::PathBuf;

use stanchion_e2e::{Test, Value, config_map, deployment, json, manifest};

use super::bulk;

struct Shape {
    /// The size of each CRD, in KiB.
    crds: &'static [usize],
    /// Where the chart keeps its CRDs.
    crd_folder: &'static str,
    deployments: usize,
    /// ConfigMaps of 14 KiB.
    dashboards: usize,
    /// Objects of 3 KiB, of the kind that the chart's first CRD defines.
    custom_resources: usize,
    small: usize,
}

fn shape(chart: &str) -> Shape {
    let plain = |small| Shape {
        crds: &[],
        crd_folder: "crds",
        deployments: 1,
        dashboards: 0,
        custom_resources: 0,
        small,
    };
    match chart {
        "cert-manager" => Shape {
            crds: &[120, 8, 9, 26, 139, 138],
            crd_folder: "templates",
            deployments: 3,
            ..plain(38)
        },
        "ingress-nginx" => plain(7),
        "dex" => plain(6),
        "vcluster" => plain(8),
        "velero" => Shape { crds: &[3, 20, 6, 5, 6, 2, 2, 7, 6, 16, 17, 2, 2], ..plain(6) },
        _ => Shape {
            crds: &[351, 343, 40, 40, 403, 472, 8, 367, 41, 337],
            deployments: 4,
            dashboards: 32,
            custom_resources: 50,
            ..plain(28)
        },
    }
}

/// Packages a chart, and returns its archive.
pub fn chart(t: &Test, name: &str, version: &str) -> PathBuf {
    let shape = shape(name);
    let group = format!("{name}.example.com");
    let crds = shape.crds.iter().enumerate().map(|(index, size)| definition(&group, index, *size));
    let crds: String = crds.collect();

    let named = |index| format!("{name}-{index}");
    let mut objects = config_map(name, "{{ .Values.prometheus.prometheusSpec.retention }}");
    objects.extend(
        (0..shape.deployments).map(|index| deployment(&named(index), json!({}), json!({}))),
    );
    objects.extend(
        (0..shape.dashboards).map(|index| config_map(&named(index), &prose(index, 14 << 10))),
    );
    objects.extend((0..shape.custom_resources).map(|index| {
        let spec = json!({"spec": {"group0": {"field0": prose(index, 3 << 10)}}});
        manifest(&format!("{group}/v1"), "Kind0", &named(index), spec)
    }));
    objects.extend((1..=shape.small).map(|index| bulk::object(name, index)));

    let crd_file = format!("{}/crds.yaml", shape.crd_folder);
    let mut files = vec![
        ("values.yaml", "prometheus: {prometheusSpec: {retention: 10d}}"),
        ("templates/objects.yaml", &objects),
    ];
    if !crds.is_empty() {
        files.push((&crd_file, &crds));
    }
    t.chart(name, version, &files);
    t.path(&format!("charts/{name}-{version}.tgz"))
}

/// A CRD like those generated from Go types: nested fields, each with a description.
fn definition(group: &str, index: usize, kibibytes: usize) -> String {
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let field = |seed| json!({"type": "string", "description": prose(seed, 200)});
    let groups = (0..kibibytes.div_ceil(2)).map(|outer| {
        let fields = (0..8).map(|inner| (format!("field{inner}"), field(outer * 8 + inner)));
        (format!("group{outer}"), object(fields.collect()))
    });
    let schema = json!({"openAPIV3Schema": object(json!({"spec": object(groups.collect())}))});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
    let names = json!({"kind": format!("Kind{index}"), "plural": format!("kind{index}s")});
    let spec =
        json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
    let name = format!("kind{index}s.{group}");
    manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, json!({"spec": spec}))
}

/// Text that compresses like real schemas. Otherwise Helm's release would not fit in a Secret.
fn prose(seed: usize, bytes: usize) -> String {
    let words =
        (0..bytes / 8).map(|index| format!("w{:06} ", (seed % 16 * 31 + index * index) % 97));
    words.collect::<String>()
}
