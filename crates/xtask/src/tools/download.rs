//! Installs a program from its makers' release, checked against the checksum that they publish.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};

use super::pins::{self, PinnedTool};
use crate::process::Run;

pub fn install(pin: &PinnedTool, folder: &Path) -> Result<()> {
    for program in pin.programs {
        let expand = |template: &str| {
            template
                .replace("{version}", pin.version)
                .replace("{arch}", pins::architecture())
                .replace("{program}", program)
        };
        let url = expand(pin.url);
        let checksums = String::from_utf8(fetch(&expand(pin.checksum_url))?)?;
        let name = url.rsplit('/').next().unwrap_or_default();
        let path = folder.join(program);
        fs::write(&path, program_in(name, fetch(&url)?, &checksums, program)?)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}

fn fetch(url: &str) -> Result<Vec<u8>> {
    let file = tempfile::NamedTempFile::new()?;
    Command::new("curl")
        .args(["--fail", "--silent", "--show-error", "--location", "--proto", "=https"])
        .args(["--connect-timeout", "30", "--retry", "3", url, "--output"])
        .arg(file.path())
        .read()?;
    Ok(fs::read(file.path())?)
}

/// Verifies the download called `name`, and takes `program` out of it if it is an archive.
fn program_in(name: &str, download: Vec<u8>, checksums: &str, program: &str) -> Result<Vec<u8>> {
    let expected = checksum_of(name, checksums)
        .with_context(|| format!("the published checksums do not list {name}"))?;
    let actual = hex::encode(Sha256::digest(&download));
    ensure!(actual == expected, "{name} has the SHA-256 {actual}, but {expected} is published");
    if !name.ends_with(".tar.gz") {
        return Ok(download);
    }
    for entry in tar::Archive::new(GzDecoder::new(download.as_slice())).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(program) {
            let mut content = Vec::new();
            entry.read_to_end(&mut content)?;
            return Ok(content);
        }
    }
    bail!("{name} holds no {program}")
}

/// Reads either a bare checksum or the output of `sha256sum`.
fn checksum_of<'a>(name: &str, checksums: &'a str) -> Option<&'a str> {
    match checksums.split_whitespace().collect::<Vec<_>>().as_slice() {
        [only] => Some(only),
        words => words.windows(2).find(|w| w[1].trim_start_matches('*') == name).map(|w| w[0]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(bytes: &[u8]) -> String {
        hex::encode(Sha256::digest(bytes))
    }

    #[test]
    fn a_download_that_differs_from_its_checksum_is_refused() {
        assert_eq!(program_in("tool", b"good".into(), &sum(b"good"), "tool").unwrap(), b"good");
        let error = program_in("tool", b"bad".into(), &sum(b"good"), "tool").unwrap_err();
        assert!(error.to_string().contains("is published"), "{error}");
    }

    #[test]
    fn a_download_that_the_list_omits_is_refused() {
        let list = format!("{}  tool.sbom\n", sum(b"good"));
        let error = program_in("tool", b"good".into(), &list, "tool").unwrap_err();
        assert!(error.to_string().contains("do not list"), "{error}");
    }

    #[test]
    fn the_program_is_taken_from_any_folder_of_an_archive() {
        let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let mut archive = tar::Builder::new(gzip);
        for (path, content) in [("linux/etcdctl", "no"), ("linux/etcd", "yes")] {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, path, content.as_bytes()).unwrap();
        }
        let bytes = archive.into_inner().unwrap().finish().unwrap();
        let list = format!("{}  other.zip\n{}  etcd.tar.gz\n", sum(b""), sum(&bytes));
        assert_eq!(program_in("etcd.tar.gz", bytes, &list, "etcd").unwrap(), b"yes");
    }
}
