//! Helm charts, served from a test's file server.

use std::fs;

use crate::{Test, lab};

impl Test {
    /// Packages a chart with the real helm and adds it to the repository at `$FILES/charts`.
    /// `files` are paths and contents; `Chart.yaml` has a default. Returns the archive's digest.
    pub fn chart(&self, name: &str, version: &str, files: &[(&str, &str)]) -> String {
        let folder = format!("chart-sources/{name}-{version}");
        let about = format!("{{apiVersion: v2, name: {name}, version: {version}}}");
        let source = self.write(&format!("{folder}/Chart.yaml"), &about).with_file_name("");
        for (path, content) in files {
            self.write(&format!("{folder}/{path}"), content);
        }
        let index = self.write("charts/index.yaml", "");
        let repository = index.with_file_name("");
        let (from, to) = (source.display(), repository.display());
        for arguments in
            [format!("package {from} -d {to}"), format!("repo index {to} --url $FILES/charts")]
        {
            lab::run(&mut self.command("helm", &arguments), "").expect("helm to succeed");
        }
        let archive = format!("{name}-{version}.tgz");
        self.files.put("charts/index.yaml", fs::read(index).expect("an index"));
        let content = fs::read(repository.join(&archive)).expect("an archive");
        self.files.put(&format!("charts/{archive}"), content)
    }
}
