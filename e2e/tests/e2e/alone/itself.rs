//! The operator as its own component. A cluster has one operator, so this is one story, which
//! `pod` tells once that runs.

use std::fs;

use stanchion_e2e::*;

const HOME: &str = "stanchion-system";
/// The version of install.yaml. The later ones are made here.
const FIRST: &str = env!("CARGO_PKG_VERSION");

struct Story<'t> {
    t: &'t Test,
    own: Installation<'t>,
    deployment: Object<'t>,
    /// The objects of install.yaml.
    install: Vec<Value>,
    /// The pod of the managed workload.
    shop: Vec<(Value, Value)>,
}

pub(super) fn from_adoption_to_removal(t: &Test) {
    let story = Story::adopts_what_kubectl_applied(t);
    story.rolls_back_an_image_that_never_starts_and_then_lets_the_others_move();
    story.rolls_back_an_image_that_crashes();
    story.rolls_back_a_release_that_crashes_once_it_leads();
    story.hands_an_upgrade_over_to_the_new_pod();
    story.is_recovered_as_the_manual_says_from_a_pod_that_only_seems_ready();
    story.is_orphaned_even_under_purge();
    story.leaves_everything_when_its_crd_is_deleted();
    story.leaves_everything_when_its_namespace_is_deleted();
}

/// The UID and restart count of each pod that is not a Job's and is not on its way out.
fn pods(t: &Test, namespace: &str) -> Vec<(Value, Value)> {
    let mut pods = t.list(namespace, "Pod");
    pods.retain(|pod| {
        pod["metadata"]["deletionTimestamp"].is_null() && pod["spec"]["restartPolicy"] == "Always"
    });
    let restarts = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"].clone();
    pods.iter().map(|pod| (pod["metadata"]["uid"].clone(), restarts(pod))).collect()
}

fn bundle(t: &Test, name: &str, spec: Value) {
    let source = json!({"source": {"configMapRef": {"name": format!("{name}-{{version}}")}}});
    let bundle = json!({"spec": source.with(spec)});
    let bundle = manifest("stanchion.dev/v1alpha1", "Bundle", name, bundle);
    t.try_kubectl("-n stanchion-system create -f -", &bundle).expect("a valid Bundle");
}

fn migration(name: &str, version: &str, when: &str, step: Value) -> Value {
    json!({"name": name, "version": version, "when": when, "reversible": true, "steps": [step]})
}

fn list(operator: Value, note: &str) -> [Value; 3] {
    [bundled("shop", "2.0.0"), inline("note", note), operator]
}

impl<'t> Story<'t> {
    fn adopts_what_kubectl_applied(t: &'t Test) -> Self {
        let install =
            fs::read_to_string(lab::checkout().join("install.yaml")).expect("install.yaml");
        t.source_in(HOME, "stanchion", FIRST, &install);
        let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "go-on"});
        let accounts = json!({"apiVersion": "v1", "kind": "ServiceAccount"});
        let never = json!({"assert": {"target": accounts, "cel": "false"}});
        let migrations = [
            migration("long-past", FIRST, "Before", never),
            migration("prepare", "90.0.0", "Before", json!({"delete": {"target": target}})),
            migration(
                "finish",
                "90.0.0",
                "After",
                json!({"wait": {"target": target, "cel": "true"}}),
            ),
        ];
        bundle(t, "stanchion", json!({"migrations": migrations}));
        let job = json!({"job": {"spec": job_spec(&report_run("shop"))}});
        let migrations = [migration("orders", "2.0.0", "Before", job)];
        bundle(t, "shop", json!({"namespace": "$APP", "migrations": migrations}));
        for version in ["1.0.0", "2.0.0"] {
            t.source_in(HOME, "shop", version, &deployment("shop", json!({}), json!({})));
            t.source_in(HOME, "note", version, &config_map("note", version));
        }

        let operator = pods(t, HOME);
        let own = t.install_in(HOME, "own", json!({"components": [bundled("shop", "1.0.0")]}));
        own.await_ready();
        own.set(list(bundled("stanchion", FIRST), "1.0.0"));
        own.await_ready();
        assert_eq!(pods(t, HOME), operator, "adoption restarts nothing");
        own.await_event("UpgradeStarted", &format!("stanchion: going from {FIRST} to {FIRST}"));
        assert!(!t.object("Namespace", "stanchion").exists());
        t.object("ClusterRole", "stanchion-view").delete();
        t.object("ClusterRole", "stanchion-view").await_exists();

        let printed = t.kubectl("create --dry-run=client -o json -f install.yaml");
        let install = serde_json::Deserializer::from_str(&printed).into_iter();
        let install = install.collect::<Result<_, _>>().expect("JSON");
        let deployment = t.object_in(HOME, "Deployment", "stanchion");
        Self { t, own, deployment, install, shop: pods(t, "$APP") }
    }

    /// Publishes install.yaml with other fields for the operator's container.
    fn release_running(&self, version: &str, fields: Value) {
        self.release_with(version, fields, json!({}));
    }

    /// Like [`Self::release_running`], with other fields for the pod too.
    fn release_with(&self, version: &str, fields: Value, pod_fields: Value) {
        let mut objects = self.install.clone();
        for deployment in objects.iter_mut().filter(|object| object["kind"] == "Deployment") {
            let pod = &mut deployment["spec"]["template"]["spec"];
            *pod = pod.take().with(pod_fields.clone());
            let container = &mut pod["containers"][0];
            *container = container.take().with(fields.clone());
        }
        let manifests: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
        self.t.source_in(HOME, "stanchion", version, &manifests);
    }

    fn image(&self) -> Value {
        self.deployment.field("/spec/template/spec/containers/0/image")
    }

    #[track_caller]
    fn await_sole_pod(&self, image: &str) {
        eventually(&format!("the only pod runs {image}"), || {
            let pods = self.t.list(HOME, "Pod");
            pods.len() == 1 && pods[0]["spec"]["containers"][0]["image"] == image
        });
    }

    #[track_caller]
    fn assert_shop_undisturbed(&self) {
        assert!(self.t.object("Deployment", "shop").is_intact());
        assert_eq!((pods(self.t, "$APP"), self.t.runs("shop")), (self.shop.clone(), 1));
        assert_eq!(self.shop.len(), 1);
    }

    /// Lets a bad release time out, and checks that the pod which was there before undoes it.
    /// A timeout set from the start could end too early on a busy node.
    #[track_caller]
    fn await_rollback(&self, version: &str, operator: &[(Value, Value)]) {
        self.own.await_message("stanchion", "is not healthy");
        self.own.edit(json!([{"op": "add", "path": "/spec/components/2/timeout", "value": "1s"}]));
        let message = self.own.await_reason("stanchion", "RolledBack");
        assert_contains(&message, &[version, "did not become healthy"]);
        assert_eq!(self.own.component("stanchion")["version"], FIRST);
        assert_eq!(self.image(), format!("localhost/stanchion:{FIRST}"));
        eventually("only the old pod is left", || pods(self.t, HOME) == operator);
    }

    fn rolls_back_an_image_that_never_starts_and_then_lets_the_others_move(&self) {
        let missing = json!({"image": "localhost/stanchion:none", "imagePullPolicy": "Never"});
        self.release_running("81.0.0", missing);
        let (operator, audit) = (pods(self.t, HOME), Audit::of(HOME));
        // Without the wait it would be recorded as healthy, so that is not up to the user.
        let impatient = json!({"wait": false});
        self.own.set(list(bundled("stanchion", "81.0.0").with(impatient), "2.0.0"));
        self.own.await_message("note", "stanchion to move first");
        self.await_rollback("81.0.0", &operator);
        self.own.await_version("note", "2.0.0");
        let writes = audit.writes();
        let last =
            writes.iter().rposition(|write| write.resource == "deployments").expect("a rollback");
        assert!(writes.iter().position(|write| write.name == "note") > Some(last), "{writes:#?}");
    }

    fn rolls_back_an_image_that_crashes(&self) {
        self.release_running("82.0.0", json!({"image": BUSYBOX, "args": ["false"]}));
        let crashed = |pod: &Value| {
            let status = &pod["status"]["containerStatuses"][0];
            ["state", "lastState"].iter().any(|at| status[at]["terminated"]["exitCode"] == 1)
        };
        let operator = pods(self.t, HOME);
        self.own.set(list(bundled("stanchion", "82.0.0"), "2.0.0"));
        eventually("the new pod crashes", || self.t.list(HOME, "Pod").iter().any(crashed));
        assert_eq!(self.image(), BUSYBOX);
        self.await_rollback("82.0.0", &operator);
    }

    fn rolls_back_a_release_that_crashes_once_it_leads(&self) {
        // The operator's image has no shell, so the pod brings one along.
        let container = &self.deployment.field("/spec/template/spec/containers/0");
        let copy = json!({
            "name": "shell", "image": BUSYBOX, "command": ["cp", "/usr/bin/busybox", "/tmp"],
            "securityContext": container["securityContext"], "volumeMounts": container["volumeMounts"],
        });
        let script = r#"stanchion "$@" 2>/tmp/log &
            until /tmp/busybox grep -q ' leading' /tmp/log; do /tmp/busybox sleep 0.2; done
            /tmp/busybox sleep 2; exit 1"#;
        let command = json!({"command": ["/tmp/busybox", "sh", "-c", script, "sh"]});
        self.release_with("83.0.0", command, json!({"initContainers": [copy]}));

        let lease = self.t.object_in(HOME, "Lease", "stanchion");
        let (operator, old) = (pods(self.t, HOME), lease.field("/spec/holderIdentity"));
        let terms = lease.field("/spec/leaseTransitions").as_u64().expect("a count");
        self.own.set(list(bundled("stanchion", "83.0.0"), "2.0.0"));
        lease.await_that("has gone to the new pod and come back", |lease| {
            lease["spec"]["leaseTransitions"] == terms + 2 && lease["spec"]["holderIdentity"] == old
        });
        self.await_rollback("83.0.0", &operator);
        assert!(self.deployment.field("/spec/template/spec/containers/0/command").is_null());
    }

    fn hands_an_upgrade_over_to_the_new_pod(&self) {
        let (t, next) = (self.t, "localhost/stanchion:90.0.0");
        let socket = lab::folder().join("containerd.sock");
        let tag = format!(
            "-a {} -n k8s.io images tag localhost/stanchion:{FIRST} {next}",
            socket.display()
        );
        lab::run(&mut t.command("ctr", &tag), "").expect("a second name for the image");
        self.release_running("90.0.0", json!({"image": next}));

        self.own.set(list(bundled("stanchion", "90.0.0"), "2.0.0"));
        self.await_sole_pod(next);
        t.kubectl("-n stanchion-system create configmap go-on");
        self.own.await_ready();
        assert_eq!(self.own.component("stanchion")["version"], "90.0.0");
        let log = || t.kubectl("-n stanchion-system logs deploy/stanchion");
        eventually("the new pod ends the hop", || {
            log().contains(&format!("went from {FIRST} to 90.0.0"))
        });
        assert!(!log().contains("UpgradeStarted") && !log().contains("prepare"), "{}", log());
        self.assert_shop_undisturbed();
    }

    fn is_recovered_as_the_manual_says_from_a_pod_that_only_seems_ready(&self) {
        let (t, template) = (self.t, "/spec/template");
        let good = self.deployment.field(template);
        // The good release has no `command`, so applying its manifest would leave this one in place.
        let script = "cd /tmp; touch healthz readyz; trap exit TERM; httpd -fp 8080 & wait";
        self.release_running("91.0.0", json!({"image": BUSYBOX, "command": ["sh", "-c", script]}));
        self.own.ask_for("stanchion", "91.0.0");
        self.await_sole_pod(BUSYBOX);

        let consent = json!({"allow": [{"action": "Downgrade", "version": "90.0.0"}]});
        self.own.set(list(bundled("stanchion", "90.0.0").with(consent), "2.0.0"));
        let manual = fs::read_to_string(lab::checkout().join("docs/self-management.md"));
        let manual = manual.expect("the manual");
        let (_, recovery) = manual.split_once("\n## Recovery").expect("its section");
        t.kubectl(
            recovery.lines().find_map(|line| line.strip_prefix("kubectl ")).expect("a command"),
        );
        let rescued = self.deployment.get();
        assert_eq!(rescued.pointer(template), Some(&good));
        self.own.await_ready();
        assert_eq!(self.own.component("stanchion")["version"], "90.0.0");
        assert_eq!(self.deployment.changes(&rescued, template), [good], "the rescue is not undone");
        self.assert_shop_undisturbed();
    }

    fn is_orphaned_even_under_purge(&self) {
        let operator = pods(self.t, HOME);
        let rest = [bundled("shop", "2.0.0"), inline("note", "2.0.0")];
        self.own.set_spec(json!({"deletionPolicy": "Purge", "components": rest}));
        self.own.await_ready();
        assert!(self.deployment.field("/metadata/labels/stanchion.dev~1managed").is_null());
        assert!(self.t.object("CustomResourceDefinition", "stacks.stanchion.dev").is_intact());
        assert_eq!(pods(self.t, HOME), operator);
    }

    fn leaves_everything_when_its_crd_is_deleted(&self) {
        self.own.set(list(bundled("stanchion", FIRST), "2.0.0"));
        self.own.await_ready();
        self.t.kubectl("delete crd installations.stanchion.dev --timeout=120s");
        assert!(self.deployment.is_intact());
        assert_eq!(
            (self.t.value("note"), self.t.value("built")),
            (json!("2.0.0"), json!("kustomize"))
        );
        self.assert_shop_undisturbed();
    }

    fn leaves_everything_when_its_namespace_is_deleted(&self) {
        let t = self.t;
        t.kubectl("apply --server-side --force-conflicts -f install.yaml");
        t.await_established("-f crds");
        let shop = bundled("shop", "2.0.0").with(json!({"adopt": true, "adoptedVersion": "2.0.0"}));
        let components = [shop, bundled("stanchion", FIRST)];
        let spec = json!({"deletionPolicy": "Purge", "components": components});
        t.install_in(HOME, "own", spec).await_ready();

        t.kubectl("delete namespace stanchion-system --wait=false");
        eventually("the operator has gone", || t.list(HOME, "Pod").is_empty());
        // It may or may not have lived to let its Installation go.
        let release = r#"-n stanchion-system patch stinst own --type=merge -p {"metadata":{"finalizers":null}}"#;
        t.try_kubectl(release, "").ok();
        t.object("Namespace", HOME).await_gone();
        self.assert_shop_undisturbed();
    }
}
