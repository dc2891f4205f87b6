//! Archives of repositories that hold symbolic links.

use std::{fs, os::unix::fs::symlink};

use stanchion_source::FetchRequest;
use tar::EntryType;

use crate::support::*;

async fn serving(archive: &[u8], path: &str) -> FetchRequest {
    let mut request = pinned(Server::plain().await.put("/a.tar.gz", archive), archive);
    request.source.path = Some(path.into());
    request
}

/// Each file holds its own name.
fn with_links(files: &[&str], links: &[(impl AsRef<str>, impl AsRef<str>)]) -> Vec<u8> {
    let links = links.iter().map(|(path, to)| link(EntryType::Symlink, path.as_ref(), to.as_ref()));
    let files = Vec::from_iter(files.iter().map(|path| (*path, *path)));
    [gzip(Vec::from_iter(links).concat()), tgz(&files)].concat()
}

#[tokio::test]
async fn what_the_real_tar_packs_has_its_links_followed_inside_path_and_ignored_outside() {
    let bench = Workbench::new();
    let long = format!("{}.yaml", "long".repeat(40));
    for folder in ["deploy", "common/crds", "empty", "docs"] {
        fs::create_dir_all(bench.path(&format!("r-1/{folder}"))).unwrap();
    }
    bench.write("r-1/common/crds/a.yaml", "a");
    bench.write(&format!("r-1/common/{long}"), "b");
    fs::hard_link(bench.path("r-1/common/crds/a.yaml"), bench.path("r-1/deploy/c.yaml")).unwrap();
    for (path, target) in [
        ("deploy/crds", "../shared/crds/"),
        ("shared", "./common"),
        ("deploy/b.yaml", &format!("crds/../{long}")),
        ("deploy/nothing", "../empty"),
        ("deploy/.cache", "/no/such/cache"),
        ("latest", "deploy"),
        ("docs/outside", "../../../outside"),
        ("docs/here", "."),
        ("docs/gone", "missing"),
    ] {
        symlink(target, bench.path(&format!("r-1/{path}"))).unwrap();
    }
    for format in ["gnu", "pax"] {
        bench.run(&format!("tar --format {format} --sort name -czf a.tgz r-1"));
        let archive = bench.read("a.tgz");
        for path in ["deploy", "latest"] {
            let package = fetch(&serving(&archive, path).await).await.unwrap();
            let files =
                ["b.yaml", "c.yaml", "crds/a.yaml"].map(|name| format!("r-1/deploy/{name}"));
            assert_eq!(listing(&package), format!("manifests: {}", files.join(" ")));
            assert_eq!(files.map(|file| text(&package, &file)), ["b", "a", "a"]);
        }
        let file = fetch(&serving(&archive, "latest/b.yaml").await).await.unwrap();
        assert_eq!(text(&file, "r-1/deploy/b.yaml"), "b");
    }
}

#[tokio::test]
async fn a_chart_a_kustomization_and_a_provider_get_the_files_that_they_link_to() {
    let files =
        ["shop/Chart.yaml", "lib/Chart.yaml", "prod/kustomization.yaml", "a.yaml", "metadata.yaml"];
    let links = [
        ("shop/charts/lib", "../../lib"),
        ("base/a.yaml", "../a.yaml"),
        ("base/gone", "/gone"),
        ("provider/components.yaml", "../a.yaml"),
        ("provider/metadata.yaml", "../metadata.yaml"),
    ];
    let archive = with_links(&files, &links);
    let chart = fetch(&serving(&archive, "shop").await).await.unwrap();
    assert_eq!(listing(&chart), "chart: Chart.yaml charts/lib/Chart.yaml");
    let overlay = fetch(&serving(&archive, "prod").await).await.unwrap();
    assert_eq!(text(&overlay, "base/a.yaml"), "a.yaml");
    let provider = FetchRequest { with_metadata: true, ..serving(&archive, "provider").await };
    let provider = fetch(&provider).await.unwrap();
    assert_eq!(listing(&provider), "manifests: provider/components.yaml");
    assert_eq!(provider.metadata.unwrap(), b"metadata.yaml");
}

#[tokio::test]
async fn a_link_inside_path_that_cannot_be_followed_is_named() {
    for (links, cause) in [
        (&[("r/d/x", "/outside")][..], "leads out"),
        (&[("r/d/x", "../../../outside")], "leads out"),
        (&[("r/d/x", "../up/.."), ("r/up", "..")], "leads out"),
        (&[("r/d/x", "missing.yaml")], "leads to nothing"),
        (&[("r/d/x", "")], "leads to nothing"),
        (&[("r/d/x", "x")], "in a circle"),
        (&[("r/d/x", "..")], "in a circle"),
        (&[("r/d/x", "../e"), ("r/e/x", "../d")], "in a circle"),
        (&[("r/d/x", "a.yaml"), ("r/d/x/y", "../a.yaml")], "has the name of"),
    ] {
        let message = refused(&serving(&with_links(&["r/d/a.yaml"], links), "d").await).await;
        assert!(message.contains(cause) && message.contains("/x\""), "{message}");
    }
}

#[tokio::test]
async fn links_count_towards_the_limits_only_where_they_are_used() {
    let doubling = (0..30).flat_map(|level| {
        ["a", "b"].map(|name| (format!("{level}/{name}"), format!("../{}", level + 1)))
    });
    let files = ["30/a.yaml", "plain/a.yaml", "prod/kustomization.yaml"];
    let archive = with_links(&files, &Vec::from_iter(doubling));
    assert!(refused(&serving(&archive, "0").await).await.contains("too many"));
    for path in ["plain", "prod"] {
        fetch(&serving(&archive, path).await).await.unwrap();
    }

    let copies =
        (0..300).map(|number| link(EntryType::Symlink, &format!("{number}.yaml"), "a.yaml"));
    let archive =
        [gzip(Vec::from_iter(copies).concat()), zeros(EntryType::Regular, "a.yaml", 1)].concat();
    assert!(refused(&serving(&archive, "").await).await.contains("256 MiB"));
}
