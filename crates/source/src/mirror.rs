//! Copies of sources, laid out so that any web server can offer them as a mirror.
//!
//! A file lies at `HOST/PATH`. What a registry served lies at `v2/HOST/NAME/...`, where a request
//! for `oci://MIRROR/HOST/NAME` looks for it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::Path,
};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use stanchion_api::Mirror;
use stanchion_model::{Digest, Version, yaml};
use url::{Position, Url};

use crate::{content::blob::SourceBlob, http::endpoint::display_url};

/// All that was downloaded for some sources.
#[derive(Default)]
pub struct MirrorCopy {
    files: Vec<(String, SourceBlob)>,
    /// By the path of its index: a chart's name, and its entry.
    charts: Vec<(String, String, Value)>,
    /// Each scheme and host, with its folder.
    origins: BTreeSet<(String, String)>,
}

impl MirrorCopy {
    pub(crate) fn file(&mut self, url: &Url, blob: &SourceBlob) {
        let path = self.path(url);
        self.files.push((path, blob.clone()));
    }

    /// `part` is what follows the repository's name, such as `manifests/1.0.0`.
    pub(crate) fn of_registry(&mut self, repository: &Url, part: &str, blob: &SourceBlob) {
        let path = self.path(repository);
        let name = path.split_once(':').map_or(path.as_str(), |(name, _)| name);
        self.files.push((format!("v2/{}/{part}", name.trim_matches('/')), blob.clone()));
    }

    /// The entry keeps the chart's own URL, to which the mirrors apply as to any other.
    pub(crate) fn chart(
        &mut self,
        index: &Url,
        name: &str,
        version: &Version,
        at: &Url,
        digest: Digest,
    ) {
        let entry = json!({"name": name, "version": version, "digest": digest.hex(), "urls": [display_url(at)]});
        let path = self.path(index);
        self.charts.push((path, name.to_owned(), entry));
    }

    fn path(&mut self, url: &Url) -> String {
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let folder = host.replace(['[', ']'], "").replace(':', "_");
        self.origins.insert((format!("{}://{host}", url.scheme()), folder.clone()));
        let path = percent_decode_str(url.path()).decode_utf8_lossy();
        let index = if path.ends_with('/') && url.scheme() != "oci" { "index.html" } else { "" };
        format!("{folder}{path}{index}")
    }

    pub fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.charts.extend(other.charts);
        self.origins.extend(other.origins);
    }

    /// The rewrites that lead to the copy, once its folder is served at `base`.
    pub fn mirrors(&self, base: &str) -> Vec<Mirror> {
        let base = base.trim_end_matches('/');
        let host = base.split_once("://").map_or(base, |(_, host)| host);
        let mirror = |(origin, folder): &(String, String)| Mirror {
            from: format!("{origin}/"),
            to: if origin.starts_with("oci:") {
                format!("oci://{host}/{folder}/")
            } else {
                format!("{base}/{folder}/")
            },
        };
        self.origins.iter().map(mirror).collect()
    }

    /// Adds to what `folder` holds already.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        let mut files = BTreeMap::new();
        for (path, blob) in &self.files {
            if files.insert(path, blob).is_some_and(|other| other.digest() != blob.digest()) {
                return Err(io::Error::other(format!(
                    "two different files would lie at {path}; give each version its own path"
                )));
            }
        }
        for (path, blob) in files {
            write(folder, path, blob.reader())?;
        }
        for (path, name, entry) in &self.charts {
            let index = index_with_entry(&folder.join(path), name, entry)?;
            write(folder, path, yaml::to_string(&index).map_err(io::Error::other)?.as_bytes())?;
        }
        Ok(())
    }
}

/// An index with one more entry.
fn index_with_entry(file: &Path, name: &str, entry: &Value) -> io::Result<Value> {
    let old = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Value::Null,
        text => yaml::from_str(&text?)
            .map_err(|error| io::Error::other(format!("{}, {error}", file.display())))?,
    };
    let mut charts = old["entries"].as_object().cloned().unwrap_or_default();
    let others = old["entries"][name].as_array().into_iter().flatten();
    let others = others.filter(|other| other["version"] != entry["version"]);
    charts.insert(name.to_owned(), others.chain([entry]).cloned().collect());
    Ok(json!({"apiVersion": "v1", "entries": charts}))
}

fn write(folder: &Path, path: &str, mut contents: impl io::Read) -> io::Result<()> {
    // An index chooses the URLs of its charts, and `%2F..` in one must not lead out of the folder.
    if path.starts_with('/') || path.split('/').any(|part| part == "..") {
        return Err(io::Error::other(format!("the path {path} leads out of the folder")));
    }
    let file = folder.join(path);
    fs::create_dir_all(file.parent().unwrap_or(folder))?;
    io::copy(&mut contents, &mut fs::File::create(file)?).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_url_leads_out_of_the_folder_or_over_another_file() {
        let refusal = |files: &[(&str, &'static str)]| {
            let (mut copy, folder) = (MirrorCopy::default(), tempfile::tempdir().unwrap());
            for (url, text) in files {
                copy.file(&url.parse().unwrap(), &SourceBlob::of(*text));
            }
            copy.save(&folder.path().join("a/b")).unwrap_err().to_string()
        };
        assert!(refusal(&[("https://a.test/..%2F..%2Fx", "")]).contains("leads out"));
        let by_query = [("https://a.test/x?v=1", "one"), ("https://a.test/x?v=2", "two")];
        assert!(refusal(&by_query).contains("two different files"));
    }
}
