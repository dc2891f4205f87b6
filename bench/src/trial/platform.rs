//! The platform workload, installed and then changed in one value, by Stanchion and by its peers.

use std::{
    collections::BTreeMap,
    thread,
    time::{Duration, Instant},
};

use stanchion_e2e::{Requests, Test, Value, api, json, lab};
use stanchion_model::{Object, crd};

use super::{begin, declare_platform};
use crate::{
    client::{Apply, Client, operators_kubeconfig, path_of},
    figures::Figures,
    process::Usage,
    workload::platform::{Chart, Platform},
};

/// For the control plane to finish with what came before, such as publishing new CRDs' schemas.
const PAUSE: Duration = Duration::from_secs(3);

/// Runs `work`, which gives its own time, and notes what it cost.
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

/// The floor: objects that are rendered already are applied, with no check and no record.
pub fn raw() -> Figures {
    let t = begin();
    t.operator.kill();
    let platform = Platform::prepare(&t);
    let mut objects = platform.render(&t);
    objects.sort_by_key(|object| (object.id().kind.is_custom(), !object.id().kind.is_crd()));
    let crds: Vec<&Object> = objects.iter().filter(|object| object.id().kind.is_crd()).collect();
    let prepare = |object: &Object| match crds
        .iter()
        .find(|each| crd::defined_kind(each) == object.id().kind)
    {
        Some(definition) => {
            let (version, namespace) =
                (object.api_version(), object.namespace().unwrap_or_default());
            let plural = definition.text("/spec/names/plural").expect("a plural");
            let path = format!("/apis/{version}/namespaces/{namespace}/{plural}/{}", object.name());
            Apply::at(&path, "bench", object.json())
        }
        None => Apply::of(object),
    };
    let applies: Vec<_> = objects.iter().map(prepare).collect();
    let namespace = |chart: &Chart| Object::new("v1", "Namespace", json!({"name": chart.name}));
    let namespaces: Vec<_> = platform.0.iter().map(|chart| Apply::of(&namespace(chart))).collect();

    let mut figures = Figures::default();
    figures.count("objects", objects.len());
    figures.count("CRDs", crds.len());
    let client = Client::of(&operators_kubeconfig(&t));
    measure(&t, &mut figures, "install", || {
        seconds(|| {
            client.apply(namespaces);
            client.apply(applies);
        })
    });
    figures
}

pub fn helmfile() -> Figures {
    let t = begin();
    t.operator.kill();
    let kubeconfig = t.write("operator.kubeconfig", &operators_kubeconfig(&t));
    install_and_change(&t, |platform| {
        let releases = platform.0.iter().map(|Chart { name, archive, values, .. }| {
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
    let t = begin();
    install_and_change(&t, |platform| declare_platform(&t, platform.spec(&t)))
}

/// `sync` brings the cluster to a platform, and gives the seconds that it took.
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
