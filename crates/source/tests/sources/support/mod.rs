mod mock_registry;
mod registry;
mod server;
mod tools;

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
pub use mock_registry::{MockRegistry, authorization, challenge};
pub use registry::{Auth, BASIC, PASSWORD, Registry};
pub use server::Server;
use stanchion_api::{Fault, HelmSource, Mirror, Reason, Retry, Source};
use stanchion_model::{
    Digest,
    package::{Content, Package},
};
use stanchion_source::{Data, FetchRequest, Fetcher, SourceAccess};
pub use tools::{Identity, Workbench};

pub const YAML: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}\n";

#[expect(deprecated, reason = "the provider that the crate itself uses")]
fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub fn request(source: Source) -> FetchRequest {
    FetchRequest {
        source,
        version: "1.0.0".parse().unwrap(),
        digest: None,
        mirrors: Vec::new(),
        credentials_reach_mirrors: true,
        access: SourceAccess::default(),
        with_metadata: false,
        metadata_digest: None,
    }
}

pub fn url(url: String) -> FetchRequest {
    request(Source { url: Some(url), ..Source::default() })
}

pub fn pinned(address: String, bytes: impl AsRef<[u8]>) -> FetchRequest {
    FetchRequest { digest: Some(Digest::of(bytes)), ..url(address) }
}

pub fn helm(repository: String, chart: &str) -> FetchRequest {
    request(Source {
        helm: Some(HelmSource { repository, chart: chart.into() }),
        ..Source::default()
    })
}

pub fn mirror(from: &str, to: &str) -> Mirror {
    Mirror { from: from.into(), to: to.into() }
}

pub fn data(keys: &[(&str, impl AsRef<[u8]>)]) -> Option<Data> {
    Some(keys.iter().map(|(key, value)| ((*key).into(), value.as_ref().into())).collect())
}

/// With an empty cache.
pub async fn fetch(request: &FetchRequest) -> Result<Package, Fault> {
    let cache = tempfile::tempdir().unwrap();
    Fetcher::new(cache.path().into()).fetch(request).await
}

/// The message of a fetch that must fail in this way.
pub async fn fails(request: &FetchRequest, reason: Reason, retry: Retry) -> String {
    let fault = fetch(request).await.unwrap_err();
    assert_eq!((fault.reason, fault.retry), (reason, retry), "{fault}");
    fault.message
}

pub async fn refused(request: &FetchRequest) -> String {
    fails(request, Reason::SourceRefused, Retry::Never).await
}

/// Such as `chart: Chart.yaml values.yaml`.
pub fn listing(package: &Package) -> String {
    let (kind, files) = match &package.content {
        Content::Chart(files) => ("chart".into(), files),
        Content::Kustomization { files, root } => (format!("kustomization in {root:?}"), files),
        Content::Manifests(files) => ("manifests".into(), files),
    };
    format!("{kind}: {}", files.keys().cloned().collect::<Vec<_>>().join(" "))
}

pub fn text<'a>(package: &'a Package, path: &str) -> &'a str {
    let (Content::Chart(files) | Content::Manifests(files) | Content::Kustomization { files, .. }) =
        &package.content;
    str::from_utf8(&files[path]).unwrap()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// The name is written as it is, which the tar library's own setter would refuse to do.
pub fn header(kind: tar::EntryType, path: &str, size: usize) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header.set_cksum();
    header.as_bytes().to_vec()
}

pub fn link(kind: tar::EntryType, path: &str, target: &str) -> Vec<u8> {
    let mut header = tar::Header::from_byte_slice(&header(kind, path, 0)).clone();
    header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
    header.set_cksum();
    header.as_bytes().to_vec()
}

pub fn tgz(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut tar = Vec::new();
    for (path, bytes) in files {
        tar.extend(header(tar::EntryType::Regular, path, bytes.as_ref().len()));
        tar.extend(bytes.as_ref());
        tar.resize(tar.len().next_multiple_of(512), 0);
    }
    tar.extend([0; 1024]);
    gzip(tar)
}

/// An archive of one entry full of zeros. Gzip streams may be joined, so this takes no time.
pub fn zeros(kind: tar::EntryType, path: &str, mebibytes: usize) -> Vec<u8> {
    let body = gzip(vec![0; 1 << 20]).repeat(mebibytes);
    [gzip(header(kind, path, mebibytes << 20)), body, gzip([0; 1024])].concat()
}

pub fn chart(version: &str) -> Vec<u8> {
    let definition = format!("{{apiVersion: v2, name: shop, version: {version}}}");
    tgz(&[("shop/Chart.yaml", definition.as_str()), ("shop/templates/a.yaml", YAML)])
}

pub const CHART: &str = "chart: Chart.yaml templates/a.yaml";

pub fn index(version: &str, link: &str, archive: &[u8]) -> String {
    let digest = Digest::of(archive).hex();
    format!(
        "entries:\n  shop:\n  - version: {version}\n    digest: {digest}\n    urls: [\"{link}\"]\n"
    )
}
