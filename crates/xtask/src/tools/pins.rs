//! The programs that tests and the image need, at the versions that they are tested with.

/// The processor, as Go and container images name it.
pub fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

/// One release of one project.
pub struct PinnedTool {
    /// The project's package on conda-forge.
    pub package: &'static str,
    pub version: &'static str,
    pub programs: &'static [&'static str],
    /// Makes each of the programs print its version.
    pub version_arguments: &'static [&'static str],
    /// Where the project publishes a program or a `.tar.gz` that holds it, and the checksum.
    /// `{version}`, `{arch}` and `{program}` are replaced.
    pub url: &'static str,
    pub checksum_url: &'static str,
}

pub const KUBECTL: PinnedTool = PinnedTool {
    package: "kubernetes-client",
    version: "1.34.3",
    programs: &["kubectl"],
    version_arguments: &["version", "--client"],
    url: "https://dl.k8s.io/release/v{version}/bin/linux/{arch}/{program}",
    checksum_url: "https://dl.k8s.io/release/v{version}/bin/linux/{arch}/{program}.sha256",
};

/// The oldest and the newest minor version that Stanchion supports.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum KubernetesVersion {
    #[value(name = "1.30")]
    Oldest,
    #[default]
    #[value(name = "1.34")]
    Newest,
}

impl KubernetesVersion {
    pub fn minor(self) -> u32 {
        match self {
            Self::Oldest => 30,
            Self::Newest => 34,
        }
    }

    pub fn control_plane(self) -> PinnedTool {
        PinnedTool {
            package: "kubernetes-server",
            version: match self {
                Self::Oldest => "1.30.3",
                Self::Newest => "1.34.3",
            },
            programs: &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
            version_arguments: &["--version"],
            ..KUBECTL
        }
    }

    pub fn node(self) -> PinnedTool {
        let programs = &["kubelet", "kube-proxy"];
        PinnedTool { package: "kubernetes-node", programs, ..self.control_plane() }
    }
}

/// Before 3.5, etcd refuses to start on Arm.
pub const ETCD: PinnedTool = PinnedTool {
    package: "etcd",
    version: "3.5.21",
    programs: &["etcd"],
    version_arguments: &["--version"],
    url: "https://github.com/etcd-io/etcd/releases/download/v{version}/etcd-v{version}-linux-{arch}.tar.gz",
    checksum_url: "https://github.com/etcd-io/etcd/releases/download/v{version}/SHA256SUMS",
};

/// The newest that conda-forge has.
pub const ETCD_OF_CONDA: PinnedTool = PinnedTool { version: "3.4.16", ..ETCD };

pub const HELM: PinnedTool = PinnedTool {
    package: "kubernetes-helm",
    version: "4.2.0",
    programs: &["helm"],
    version_arguments: &["version", "--short"],
    url: "https://get.helm.sh/helm-v{version}-linux-{arch}.tar.gz",
    checksum_url: "https://get.helm.sh/helm-v{version}-linux-{arch}.tar.gz.sha256sum",
};

pub const HELMFILE: PinnedTool = PinnedTool {
    package: "helmfile",
    version: "1.5.2",
    programs: &["helmfile"],
    version_arguments: &["--version"],
    url: "https://github.com/helmfile/helmfile/releases/download/v{version}/helmfile_{version}_linux_{arch}.tar.gz",
    checksum_url: "https://github.com/helmfile/helmfile/releases/download/v{version}/helmfile_{version}_checksums.txt",
};

pub const KUSTOMIZE: PinnedTool = PinnedTool {
    package: "kustomize",
    version: "5.8.1",
    programs: &["kustomize"],
    version_arguments: &["version"],
    url: "https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv{version}/kustomize_v{version}_linux_{arch}.tar.gz",
    checksum_url: "https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv{version}/checksums.txt",
};

pub const COSIGN: PinnedTool = PinnedTool {
    package: "cosign",
    version: "3.0.4",
    programs: &["cosign"],
    version_arguments: &["version"],
    url: "https://github.com/sigstore/cosign/releases/download/v{version}/cosign-linux-{arch}",
    checksum_url: "https://github.com/sigstore/cosign/releases/download/v{version}/cosign_checksums.txt",
};

pub const ACTIONLINT: PinnedTool = PinnedTool {
    package: "actionlint",
    version: "1.7.12",
    programs: &["actionlint"],
    version_arguments: &["-version"],
    url: "https://github.com/rhysd/actionlint/releases/download/v{version}/actionlint_{version}_linux_{arch}.tar.gz",
    checksum_url: "https://github.com/rhysd/actionlint/releases/download/v{version}/actionlint_{version}_checksums.txt",
};
