mod deadlocks;
mod departures;
mod specs;
mod waves;

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Value, json};
use stanchion_api::{API_VERSION, InstallationSetSpec, InstallationSetStatus, conditions};

use super::*;

/// A set, its Secrets and its Installations, to which plans are applied.
struct TestSet {
    spec: Value,
    annotations: Value,
    secrets: Vec<ClusterSecret>,
    members: Vec<Object>,
    dependencies: Vec<Object>,
    now: Timestamp,
    status: InstallationSetStatus,
    wake: Option<Timestamp>,
}

impl TestSet {
    /// `a` is a canary that soaks for a minute, `b`, `c` and `d` go two at a time, and `e` is in no wave.
    fn new() -> Self {
        let ring = |name| json!({"matchLabels": {"ring": name}});
        let spec = json!({
            "clusterSelector": {"matchExpressions": [{"key": "ring", "operator": "Exists"}]},
            "template": {"components": [{"name": "app", "version": "1.0.0"}]},
            "rollout": {"waves": [
                {"selector": ring("canary"), "soak": "1m"},
                {"selector": ring("main"), "maxConcurrent": 2},
            ]},
        });
        let rings = [("a", "canary"), ("b", "main"), ("c", "main"), ("d", "main"), ("e", "other")];
        let secrets = rings.map(|(name, ring)| secret(name, ring)).into();
        let (now, status) = (Timestamp::UNIX_EPOCH, InstallationSetStatus::default());
        Self {
            spec,
            annotations: json!({}),
            secrets,
            members: Vec::new(),
            dependencies: Vec::new(),
            now,
            status,
            wake: None,
        }
    }

    fn installed() -> Self {
        let mut set = Self::new();
        for _ in 0..6 {
            for cluster in set.step().chars() {
                set.report(cluster, Reason::Ready);
            }
            set.advance_clock(60);
        }
        assert_eq!(set.status.ready, "5/5");
        set
    }

    fn try_plan<T>(&self, read: impl FnOnce(RolloutPlan) -> T) -> Result<T, Fault> {
        let spec = &InstallationSetSpec::deserialize(&self.spec).unwrap();
        let (secrets, members) = (&self.secrets, &self.members);
        let metadata = json!({"name": "set", "generation": 1, "annotations": self.annotations});
        let set = &Object::new(API_VERSION, "InstallationSet", metadata);
        plan(
            &RolloutInput { set, spec, secrets, members, dependencies: &self.dependencies },
            self.now,
        )
        .map(read)
    }

    /// Plans and carries out until nothing is left to do, and gives the clusters whose specs were written.
    fn step(&mut self) -> String {
        let mut written = String::new();
        for _ in 0..4 {
            let mut members = self.members.clone();
            let carry_out = |plan: RolloutPlan| {
                let idle = plan.actions.is_empty();
                for action in plan.actions {
                    apply(&mut members, action, &mut written);
                }
                (idle, plan.status, plan.requeue_at)
            };
            let idle;
            (idle, self.status, self.wake) = self.try_plan(carry_out).unwrap();
            self.members = members;
            if idle {
                return written;
            }
        }
        panic!("planning does not come to rest");
    }

    fn member(&mut self, cluster: char) -> &mut Value {
        let name = format!("set-{cluster}");
        self.members.iter_mut().find(|member| member.name() == name).unwrap().json_mut()
    }

    fn report(&mut self, cluster: char, reason: Reason) {
        let now = self.now;
        let member = self.member(cluster);
        let generation = member["metadata"]["generation"].as_i64().unwrap();
        let status = &mut member["status"];
        status["observedGeneration"] = generation.into();
        status["conditions"] =
            json!(conditions(reason == Reason::Ready, reason, "", generation, now));
        if reason == Reason::Ready {
            let version = &member["spec"]["components"][0]["version"];
            member["status"]["components"] = json!([
                {"name": "app", "version": version, "phase": "Ready", "reason": "Ready", "message": ""}
            ]);
        }
    }

    fn advance_clock(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    fn ask_for(&mut self, version: &str) {
        self.spec["template"]["components"][0]["version"] = version.into();
    }

    /// Takes the canary through a change and its soak.
    fn pass_canary(&mut self) {
        assert_eq!(self.step(), "a");
        self.report('a', Reason::Ready);
        assert_eq!(self.step(), "");
        self.advance_clock(60);
    }

    fn reason(&self) -> Reason {
        self.status.conditions[0].reason
    }
}

fn secret(name: &str, ring: &str) -> ClusterSecret {
    let secret = Object::new("v1", "Secret", json!({"name": name, "labels": {"ring": ring}}));
    ClusterSecret { secret, holds_kubeconfig: true }
}

fn apply(members: &mut Vec<Object>, action: RolloutAction, written: &mut String) {
    let at =
        |member: &Object| members.iter().position(|each| each.name() == member.name()).unwrap();
    match action {
        RolloutAction::Create(mut member) => {
            *written += &member.name()["set-".len()..];
            member.json_mut()["metadata"]["generation"] = 1.into();
            members.push(member);
        }
        RolloutAction::Update { member, spec } => {
            *written += &member.name()["set-".len()..];
            let (index, generation) = (at(member), member["metadata"]["generation"].as_i64());
            members[index].json_mut()["spec"] = spec;
            members[index].json_mut()["metadata"]["generation"] = (generation.unwrap() + 1).into();
        }
        RolloutAction::Annotate { member, key, value } => {
            let index = at(member);
            members[index].json_mut()["metadata"]["annotations"][key] = value.into();
        }
        RolloutAction::Orphan(member) => drop(members.remove(at(member))),
    }
}
