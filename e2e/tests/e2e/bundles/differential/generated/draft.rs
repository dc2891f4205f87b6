//! One version of a generated chart, and the seeded choices that make it.

use std::collections::BTreeMap;

use stanchion_e2e::{Value, json};

/// SplitMix64, so that a seed gives the same chart everywhere.
#[derive(Clone)]
pub struct Dice(pub u64);

impl Dice {
    pub fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.roll() % limit as u64) as usize
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Each of the choices, or not.
    pub fn some<T: Copy>(&mut self, choices: &[T]) -> Vec<T> {
        choices.iter().copied().filter(|_| self.one_in(2)).collect()
    }
}

pub struct Draft {
    /// Counts from 0.
    pub index: usize,
    /// Whether the upgrade to this version is the one that fails.
    pub fails: bool,
    /// Whether the user's values are YAML, rather than JSON.
    pub has_yaml_values: bool,
    /// Rolls the same in every version of the chart.
    pub fixed: Dice,
    /// Rolls differently in each.
    pub dice: Dice,
    pub files: BTreeMap<String, String>,
    pub dependencies: Vec<Value>,
    /// The user's values, by top-level key.
    pub values: Vec<(&'static str, String)>,
}

impl Draft {
    /// Appends to a file.
    pub fn write(&mut self, path: &str, text: &str) {
        *self.files.entry(path.into()).or_default() += text;
    }

    /// Appends a document to `templates/FILE.yaml`.
    pub fn template(&mut self, file: &str, document: &str) {
        self.write(&format!("templates/{file}.yaml"), &format!("---\n{}\n", document.trim_start()));
    }
}

/// `metadata` is what stands between its braces, and `body` is the other fields.
pub fn object(kind: &str, metadata: &str, body: &str) -> String {
    let version = match kind {
        "Deployment" => "apps/v1",
        "Job" => "batch/v1",
        "Role" | "RoleBinding" | "ClusterRole" => "rbac.authorization.k8s.io/v1",
        "PriorityClass" => "scheduling.k8s.io/v1",
        "RuntimeClass" => "node.k8s.io/v1",
        "Gadget" | "Gizmo" | "Doodad" => "$NAME.example.com/v1",
        _ => "v1",
    };
    format!("apiVersion: {version}\nkind: {kind}\nmetadata: {{ {metadata} }}\n{body}")
}

/// A CRD of the chart's own group, whose `spec` has these properties.
pub fn definition(kind: &str, annotations: Value, properties: Value) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let spec = json!({"type": "object", "properties": properties});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.$NAME.example.com"), "annotations": annotations},
        "spec": {
            "group": "$NAME.example.com", "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    format!("# {kind}\n{definition}\n")
}

/// A Deployment of no pods. `pod` and `container` are fields, each with a comma after it.
pub fn workload(name: &str, pod: &str, container: &str) -> String {
    let body = format!(
        "spec:\n  replicas: 0\n  selector: {{matchLabels: {{app: {name}}} }}\n  template:\n    \
         metadata: {{labels: {{app: {name}}} }}\n    \
         spec: {{ {pod} containers: [{{ {container} name: main, image: none}}] }}"
    );
    object("Deployment", &format!("name: {name}"), &body)
}
