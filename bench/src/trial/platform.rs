//! The platform workload, installed and then changed in one value, by Stanchion and by its peers.

use std::{
    collections::BTreeMap,
    thread,
    time::{Duration, Instant},
};

use stanchion_e2e::{Requests, Test, Value, api, eventually, json, lab};
use stanchion_model::{Object, crd};

use super::steps::{apply_platform_until_ready, start_operator};
use crate::{
    client::{Apply, Client, operators_kubeconfig, path_of},
    figures::Figures,
    process::Usage,
    workload::platform::{Platform, PlatformChart},
};

/// Lets the control plane finish earlier work, such as publishing new CRDs' schemas.
const PAUSE: Duration = Duration::from_secs(3);

/// Runs `work`, which returns its own time, and notes what it cost.
fn measure(t: &Test, figures: &mut Figures, stage: &str, work: impl FnOnce() -> f64) -> Requests {
    thread::sleep(PAUSE);
    let (audit, usage) = (t.audit(), Usage::now());
    figures.note(format!("{stage}, s"), work());
    usage.note_since(figures, stage);
    let requests = audit.requests().only(|request| !request.is_for_election());
    figures.count(format!("{stage}: requests"), requests.len());
    requests
}

fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// The baseline: applies objects that are rendered already, with no check and no record. Also
/// measures, one by one, what an installer must add to keep Stanchion's promises.
pub fn raw() -> Figures {
    let t = start_operator();
    t.operator.kill();
    let platform = Platform::prepare(&t);
    let (mut figures, usage) = (Figures::default(), Usage::now());
    let mut objects = platform.render(&t);
    usage.note_since(&mut figures, "render");
    objects.sort_by_key(|object| (object.id().kind.is_custom(), !object.id().kind.is_crd()));
    let crds: Vec<&Object> = objects.iter().filter(|object| object.id().kind.is_crd()).collect();
    figures.count("objects", objects.len());
    figures.count("CRDs", crds.len());

    let applies: Vec<_> = objects.iter().map(|object| apply_among(object, &crds)).collect();
    let namespace =
        |chart: &PlatformChart| Object::new("v1", "Namespace", json!({"name": chart.name}));
    let client = Client::of(&operators_kubeconfig(&t));
    client.apply(platform.0.iter().map(|chart| Apply::of(&namespace(chart))).collect::<Vec<_>>());
    let built_in = objects.iter().filter(|object| !object.id().kind.is_custom()).count();
    let dry_runs: Vec<_> = applies[..built_in].iter().map(Apply::dry_run).collect();
    measure(&t, &mut figures, "dry run", || seconds(|| client.apply(dry_runs)));

    thread::sleep(PAUSE);
    let (audit, usage) = (t.audit(), Usage::now());
    let applied = seconds(|| client.apply(applies));
    usage.note_since(&mut figures, "install");
    let usage = Usage::now();
    let served = seconds(|| {
        for definition in &crds {
            await_served(definition);
        }
    });
    usage.note_since(&mut figures, "then serving the CRDs");
    figures.note("install, s", applied);
    figures.note("install and serving the CRDs, s", applied + served);
    figures.count("install: requests", audit.requests().len());
    figures
}

/// `crds` may define the object's kind, which is not served yet.
fn apply_among(object: &Object, crds: &[&Object]) -> Apply {
    let Some(definition) = crds.iter().find(|each| crd::defined_kind(each) == object.id().kind)
    else {
        return Apply::of(object);
    };
    let (version, namespace) = (object.api_version(), object.namespace().unwrap_or_default());
    let plural = definition.text("/spec/names/plural").expect("a plural");
    let path = format!("/apis/{version}/namespaces/{namespace}/{plural}/{}", object.name());
    Apply::at(&path, "bench", object.json())
}

/// Waits until discovery lists a CRD's kind, which is when Helm can see it.
fn await_served(definition: &Object) {
    let kind = crd::defined_kind(definition);
    let path = format!("/apis/{}/{}", kind.group, crd::served_versions(definition)[0]);
    eventually("a CRD is served", || {
        let listed =
            api::send("GET", &path, api::JSON, None).expect("an answer").unwrap_or_default();
        api::items(&listed["resources"]).iter().any(|resource| resource["kind"] == *kind.kind)
    });
}

pub fn helmfile() -> Figures {
    let t = start_operator();
    t.operator.kill();
    let kubeconfig = t.write("operator.kubeconfig", &operators_kubeconfig(&t));
    install_and_change(&t, |platform| {
        let releases = platform.0.iter().map(|PlatformChart { name, archive, values, .. }| {
            json!({"name": name, "namespace": name, "chart": archive, "values": [values]})
        });
        let file = t.write("helmfile.yaml", &format!("releases: {}", Value::from_iter(releases)));
        let mut helmfile = t.command("helmfile", "sync --file");
        helmfile.arg(file).env("KUBECONFIG", &kubeconfig).env("HOME", t.path("home"));
        helmfile.env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true");
        seconds(|| drop(lab::run(&mut helmfile, "").expect("helmfile sync")))
    })
}

pub fn stanchion() -> Figures {
    let t = start_operator();
    install_and_change(&t, |platform| apply_platform_until_ready(&t, platform.spec(&t)))
}

/// `sync` brings the cluster to a platform, and returns the seconds that it took.
fn install_and_change(t: &Test, sync: impl Fn(&Platform) -> f64) -> Figures {
    let mut platform = Platform::prepare(t);
    let objects = platform.render(t);
    let mut figures = Figures::default();
    measure(t, &mut figures, "install", || sync(&platform));

    let before = contents(&objects);
    platform.change_one_value();
    let requests = measure(t, &mut figures, "change", || sync(&platform));
    let after = contents(&objects);
    let writes = requests.only(stanchion_e2e::Request::is_write);
    let is_written =
        |path: &String| writes.iter().any(|write| write.uri.split('?').next() == Some(path));
    let changed: Vec<_> = after.keys().filter(|path| before[*path] != after[*path]).collect();
    assert!(
        !changed.is_empty() && changed.iter().all(|path| is_written(path)),
        "no change was made"
    );
    figures.count("change: objects changed", changed.len());
    figures.count("change: objects written", after.keys().filter(|path| is_written(path)).count());
    figures
}

/// Each live object by its path, less what the cluster keeps for itself. All must exist.
fn contents(objects: &[Object]) -> BTreeMap<String, Value> {
    let read = |object: &Object| {
        let path = path_of(object).unwrap_or_else(|| panic!("{object:?} is not served"));
        let live = api::send("GET", &path, api::JSON, None).expect("an answer");
        let mut live = Object::try_from(live.unwrap_or_else(|| panic!("{path} is missing")))
            .expect("an object");
        for pointer in [
            "/status",
            "/metadata/resourceVersion",
            "/metadata/generation",
            "/metadata/managedFields",
        ] {
            live.remove(pointer);
        }
        (path, live.into_json())
    };
    objects.iter().map(read).collect()
}
