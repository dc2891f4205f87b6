//! Container images made from files on this machine, with no registry and no Docker.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

use crate::process::Run;
use crate::tools::{self, Tools, pins};
use crate::workspace;

/// The name in install.yaml. No registry can serve it, so nobody else's image can take its place.
pub const OPERATOR: &str = concat!("localhost/stanchion:", env!("CARGO_PKG_VERSION"));

pub fn release() -> Result<()> {
    let mut tools = Tools::new()?;
    let binary =
        workspace::build("stanchion", &["--locked", "--release", "--package", "stanchion"])?;
    let path = Path::new("target/stanchion-image.tar");
    fs::create_dir_all("target")?;
    write_operator(&mut tools, &binary, path)?;
    println!("Wrote {} with the image {OPERATOR}", path.display());
    Ok(())
}

pub fn write_operator(tools: &mut Tools, binary: &Path, path: &Path) -> Result<()> {
    tools.require(&[pins::HELM, pins::KUSTOMIZE])?;
    tools.require_system(&[tools::CA_ROOTS])?;
    let scratch = tempfile::tempdir()?;
    let stripped = scratch.path().join("stanchion");
    Command::new("strip").arg(binary).arg("-o").arg(&stripped).run()?;

    let mut image = ContainerImage::new();
    image.add_program("stanchion", &stripped);
    image.add_program("helm", &tools.find("helm")?);
    image.add_program("kustomize", &tools.find("kustomize")?);
    image.add_file("etc/ssl/certs/ca-certificates.crt", Path::new(tools::CA_ROOTS.file));
    image.add_file("usr/share/doc/stanchion/LICENSE", Path::new("LICENSE"));
    let config = json!({"Entrypoint": ["stanchion"], "Cmd": ["operator"], "User": "65532:65532"});
    image.write(path, &[OPERATOR], config)
}

/// Writes the images for the lab's sandboxes and workloads into `folder`.
pub fn write_lab(tools: &Tools, folder: &Path) -> Result<[PathBuf; 2]> {
    let busybox = tools.find("busybox")?;
    let mut image = ContainerImage::new();
    image.add_program("busybox", &busybox);
    for applet in Command::new(&busybox).arg("--list").read()?.lines() {
        image.entries.entry(format!("usr/bin/{applet}")).or_insert(LayerEntry::Link("busybox"));
    }
    let [pause, shell] = ["pause.tar", "busybox.tar"].map(|name| folder.join(name));
    image.write(&pause, &["lab.test/pause:1"], json!({"Entrypoint": ["sleep", "2147483647"]}))?;
    // The examples use the public name, so that they run on any cluster.
    image.write(&shell, &["lab.test/busybox:1", "busybox:stable"], json!({"Cmd": ["sh"]}))?;
    Ok([pause, shell])
}

enum LayerEntry {
    Folder { mode: u32 },
    File { source: PathBuf, mode: u32 },
    Link(&'static str),
}

/// An image of one layer. Entries are sorted and have no times, so equal files give equal bytes.
struct ContainerImage {
    entries: BTreeMap<String, LayerEntry>,
}

impl ContainerImage {
    fn new() -> Self {
        // Distributions disagree on where the loader and libraries live; here every path works.
        let entries = [
            ("bin", LayerEntry::Link("usr/bin")),
            ("lib", LayerEntry::Link("usr/lib")),
            ("lib64", LayerEntry::Link("usr/lib")),
            ("usr/lib64", LayerEntry::Link("lib")),
            ("tmp", LayerEntry::Folder { mode: 0o1777 }),
        ];
        Self { entries: entries.into_iter().map(|(path, entry)| (path.into(), entry)).collect() }
    }

    fn add(&mut self, path: &str, source: &Path, mode: u32) {
        for (end, _) in path.match_indices('/') {
            self.entries.insert(path[..end].into(), LayerEntry::Folder { mode: 0o755 });
        }
        self.entries.insert(path.into(), LayerEntry::File { source: source.into(), mode });
    }

    fn add_file(&mut self, path: &str, source: &Path) {
        self.add(path, source, 0o644);
    }

    /// Adds a program with the libraries that it loads.
    fn add_program(&mut self, name: &str, source: &Path) {
        self.add(&format!("usr/bin/{name}"), source, 0o755);
        // ldd fails on a static program, which needs no library.
        let report = Command::new("ldd").arg(source).read().unwrap_or_default();
        for library in report.split_whitespace().filter(|word| word.starts_with('/')) {
            let name = library.rsplit('/').next().unwrap_or_default();
            self.add(&format!("usr/lib/{name}"), Path::new(library), 0o755);
        }
    }

    /// Writes the archive that `docker load`, `ctr images import` and `skopeo` read.
    fn write(&self, path: &Path, names: &[&str], mut config: Value) -> Result<()> {
        let layer = self.layer()?;
        config["Env"] = json!(["PATH=/usr/bin"]);
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(&layer)));
        let config = json!({
            "architecture": pins::architecture(),
            "os": "linux",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [digest]},
        });
        let manifest =
            json!([{"Config": "config.json", "RepoTags": names, "Layers": ["layer.tar"]}]);

        let mut archive = Builder::new(File::create(path)?);
        append(&mut archive, "layer.tar", 0o644, &layer)?;
        append(&mut archive, "config.json", 0o644, config.to_string().as_bytes())?;
        append(&mut archive, "manifest.json", 0o644, manifest.to_string().as_bytes())?;
        Ok(archive.finish()?)
    }

    fn layer(&self) -> Result<Vec<u8>> {
        let mut layer = Builder::new(Vec::new());
        for (path, entry) in &self.entries {
            match entry {
                LayerEntry::Folder { mode } => {
                    layer.append_data(
                        &mut header(EntryType::Directory, *mode, 0),
                        path,
                        &[][..],
                    )?;
                }
                LayerEntry::Link(target) => {
                    layer.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)?;
                }
                LayerEntry::File { source, mode } => {
                    let content = fs::read(source)
                        .with_context(|| format!("cannot read {}", source.display()))?;
                    append(&mut layer, path, *mode, &content)?;
                }
            }
        }
        Ok(layer.into_inner()?)
    }
}

fn append(archive: &mut Builder<impl Write>, path: &str, mode: u32, content: &[u8]) -> Result<()> {
    Ok(archive.append_data(&mut header(EntryType::Regular, mode, content.len()), path, content)?)
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header
}
