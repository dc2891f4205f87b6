//! Hooks of every event and delete policy.

use super::draft::{Dice, Draft, object};

const EVENTS: [&str; 9] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "post-upgrade",
    "pre-rollback",
    "post-rollback",
    "pre-delete",
    "post-delete",
    "test",
];
const POLICIES: [&str; 3] = ["before-hook-creation", "hook-succeeded", "hook-failed"];
const WEIGHTS: [&str; 9] = ["0", "0", "-5", "5", "10", "+2", "007", " 3", "heavy"];

/// The Job controller ends these at once, with no pod.
const SUCCEEDS: &str = "completions: 0";
const FAILS: &str = "activeDeadlineSeconds: 0, parallelism: 0";

fn job(outcome: &str) -> String {
    format!(
        "spec: {{ {outcome}, template: {{spec: {{restartPolicy: Never, containers: [{{name: a, image: none}}]}} }} }}"
    )
}

fn spell(dice: &mut Dice, words: &[&str]) -> String {
    let list = words.join(dice.pick(&[",", ", ", " , "]));
    if dice.one_in(5) { format!(" {}", list.to_uppercase()) } else { list }
}

fn annotations(dice: &mut Dice, events: &[&str]) -> String {
    let mut fields = vec![format!("helm.sh/hook: '{}'", spell(dice, events))];
    if !dice.one_in(4) {
        fields.push(format!("helm.sh/hook-weight: '{}'", dice.pick(&WEIGHTS)));
    }
    let policies = dice.some(&POLICIES);
    if !policies.is_empty() {
        fields.push(format!("helm.sh/hook-delete-policy: '{}'", spell(dice, &policies)));
    } else if dice.one_in(2) {
        fields.push(format!("helm.sh/hook-delete-policy: {}", dice.pick(&["null", "''", "never"])));
    }
    if dice.one_in(8) {
        fields.push("helm.sh/resource-policy: keep".into());
    }
    format!("annotations: {{ {} }}", fields.join(", "))
}

pub fn hooks(d: &mut Draft) {
    // Hooks of one name differ in kind, which breaks the tie in their order.
    let kinds = ["Job", "ConfigMap", "Secret", "ServiceAccount", "Role"];
    for (name, kind) in
        ["hook-a", "hook-b"].into_iter().flat_map(|name| kinds.map(|kind| (name, kind)))
    {
        let (is_used, mut dice) = (d.fixed.one_in(2), Dice(d.fixed.roll()));
        if !is_used || d.dice.one_in(6) {
            continue;
        }
        if d.dice.one_in(6) {
            dice = Dice(d.dice.roll());
        }
        let mut events = dice.some(&EVENTS);
        if events.is_empty() || dice.one_in(12) {
            events.push(dice.pick(&["crd-install", "test-success"]));
        }
        let body = match kind {
            "Job" => job(SUCCEEDS),
            "ConfigMap" => format!("data:\n  empty:\n  text: |\n    v{}", d.index),
            _ => String::new(),
        };
        let metadata = format!("name: {name}, {}", annotations(&mut dice, &events));
        let file = dice.pick(&["hooks", "more/hooks"]);
        d.template(file, &object(kind, &metadata, &body));
    }
    if d.fixed.one_in(3) {
        for weight in ["1", "2"] {
            let events = "helm.sh/hook: 'post-install,pre-upgrade'";
            let metadata = format!(
                "name: hook-c, annotations: {{ {events}, helm.sh/hook-weight: '{weight}'}}"
            );
            d.template(
                "hooks",
                &object("ConfigMap", &metadata, &format!("data: {{weight: '{weight}'}}")),
            );
        }
    }
    if d.fails && d.dice.one_in(2) {
        let event = d.dice.pick(&["pre-upgrade", "post-upgrade"]);
        let metadata = format!("name: hook-a-fails, {}", annotations(&mut d.dice, &[event]));
        d.template("hooks", &object("Job", &metadata, &job(FAILS)));
    }
}
