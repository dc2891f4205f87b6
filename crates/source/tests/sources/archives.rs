use stanchion_api::Fault;
use stanchion_model::package::Package;
use stanchion_source::FetchRequest;
use tar::EntryType;

use crate::support::*;

async fn serving(archive: &[u8], path: Option<&str>) -> FetchRequest {
    let mut request = pinned(Server::plain().await.put("/a.tar.gz", archive), archive);
    request.source.path = path.map(Into::into);
    request
}

async fn unpack(archive: &[u8], path: Option<&str>) -> Result<Package, Fault> {
    fetch(&serving(archive, path).await).await
}

async fn refusal(archive: &[u8]) -> String {
    refused(&serving(archive, None).await).await
}

#[tokio::test]
async fn path_picks_a_file_or_folder_whose_content_says_what_it_is() {
    let archive = tgz(&[
        ("./r-1/deploy/b.yml", YAML.as_bytes()),
        ("r-1/deploy/crds/a.json", b"{}"),
        ("r-1/deploy/README.md", b"text"),
        ("r-1/deploy/._b.yml", b"resource fork"),
        ("r-1/deploy-old/c.yaml", b""),
        ("r-1/chart/Chart.yaml", b""),
        ("r-1/packed.tgz", &chart("1.0.0")),
    ]);
    for (path, expected) in [
        ("deploy", "manifests: r-1/deploy/b.yml r-1/deploy/crds/a.json"),
        ("./r-1/deploy/crds/", "manifests: r-1/deploy/crds/a.json"),
        ("deploy/b.yml", "manifests: r-1/deploy/b.yml"),
        ("chart", "chart: Chart.yaml"),
        ("packed.tgz", CHART),
    ] {
        assert_eq!(listing(&unpack(&archive, Some(path)).await.unwrap()), expected);
    }
    assert!(refused(&serving(&archive, Some("nope")).await).await.contains("r-1"));
    assert!(refused(&serving(&archive, Some("../r-1")).await).await.contains("without `..`"));
    assert!(refusal(&archive).await.contains("set `path` to one of: r-1/chart"));
}

#[tokio::test]
async fn a_kustomization_keeps_the_bases_outside_its_folder() {
    let archive = tgz(&[("base/a.yaml", YAML), ("prod/kustomization.yaml", "")]);
    for path in ["prod", "prod/kustomization.yaml"] {
        assert_eq!(
            listing(&unpack(&archive, Some(path)).await.unwrap()),
            r#"kustomization in "prod": base/a.yaml prod/kustomization.yaml"#
        );
    }
}

#[tokio::test]
async fn what_the_real_tar_writes_is_read_with_its_long_names() {
    let bench = Workbench::new();
    let name = format!("top/{}.yaml", "long".repeat(40));
    std::fs::create_dir(bench.path("top")).unwrap();
    bench.write(&name, YAML);
    for format in ["gnu", "pax", "pax --pax-option comment=global"] {
        bench.run(&format!("tar --format {format} -czf a.tgz top"));
        assert_eq!(text(&unpack(&bench.read("a.tgz"), None).await.unwrap(), &name), YAML);
    }
}

#[tokio::test]
async fn a_providers_metadata_is_not_one_of_its_manifests() {
    let archive = tgz(&[("p/components.yaml", YAML), ("p/metadata.yaml", "series")]);
    for path in [None, Some("components.yaml")] {
        let request = FetchRequest { with_metadata: true, ..serving(&archive, path).await };
        let package = fetch(&request).await.unwrap();
        assert_eq!(listing(&package), "manifests: p/components.yaml");
        assert_eq!(package.metadata.unwrap(), b"series");
    }
}

#[tokio::test]
async fn a_path_that_leaves_the_folder_is_refused_in_a_subchart_too() {
    for path in ["../a.yaml", "a/../../a.yaml", "/a.yaml", r"a\..\..\a.yaml"] {
        let archive = tgz(&[(path, YAML)]);
        assert!(refusal(&archive).await.contains("leaves its folder"), "{path}");
        let parent = tgz(&[("c/Chart.yaml", Vec::new()), ("c/charts/sub.tgz", archive)]);
        assert!(refusal(&parent).await.contains("leaves its folder"), "{path}");
    }
}

#[tokio::test]
async fn what_helm_reads_from_other_packers_is_read() {
    let padded = [chart("1.0.0"), vec![0; 10240]].concat();
    let from_windows = tgz(&[(r"shop\Chart.yaml", ""), (r"shop\templates\a.yaml", YAML)]);
    for archive in [padded, from_windows] {
        assert_eq!(listing(&unpack(&archive, None).await.unwrap()), CHART);
    }
}

#[tokio::test]
async fn devices_are_refused() {
    for kind in [EntryType::Char, EntryType::Fifo] {
        let message = refusal(&gzip(header(kind, "a.yaml", 0))).await;
        assert!(message.contains("special file"), "{message}");
    }
}

#[tokio::test]
async fn a_damaged_or_empty_archive_is_refused() {
    let whole = chart("1.0.0");
    for cut in [3, whole.len() / 2, whole.len() - 4] {
        assert!(refusal(&whole[..cut]).await.contains("damaged"));
    }
    assert!(refusal(&zeros(EntryType::GNULongName, "name", 200)).await.contains("damaged"));
    assert!(refusal(&tgz(&[("README.md", "")])).await.contains("holds no chart"));
}

#[tokio::test]
async fn a_bomb_is_refused() {
    let not_a_tar = gzip(vec![b' '; 1 << 20]).repeat(1000);
    for bomb in [zeros(EntryType::Regular, "a.yaml", 1000), not_a_tar] {
        assert!(refusal(&bomb).await.contains("256 MiB"));
    }
}

#[tokio::test]
async fn subcharts_count_towards_one_limit_however_deep() {
    let half = zeros(EntryType::Regular, "s/values.yaml", 130);
    let middle = tgz(&[("m/charts/s.tgz", &half)]);
    let top =
        tgz(&[("c/Chart.yaml", Vec::new()), ("c/charts/m.tgz", middle), ("c/charts/s.tgz", half)]);
    assert!(refusal(&top).await.contains("256 MiB"));

    let nest = |inner| tgz(&[("c/Chart.yaml", Vec::new()), ("c/charts/c.tgz", inner)]);
    let nested = |depth| (0..depth).fold(chart("1.0.0"), |inner, _| nest(inner));
    assert_eq!(listing(&unpack(&nested(8), None).await.unwrap()), "chart: Chart.yaml charts/c.tgz");
    assert!(refusal(&nested(9)).await.contains("8 deep"));
}

#[tokio::test]
async fn a_flood_of_empty_files_is_refused() {
    let flood = gzip(header(EntryType::Regular, "a.yaml", 0).repeat(1000)).repeat(101);
    assert!(refusal(&flood).await.contains("100000 files"));
}
