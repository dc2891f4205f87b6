//! `stanchion install`

use anyhow::{anyhow, ensure};

use crate::{
    globals::Globals,
    install::{self, DEFAULT_IMAGE},
    output::{self, outln},
};

/// Install or upgrade the operator, and wait until it is ready
#[derive(clap::Args)]
pub struct Args {
    /// The operator's image
    #[arg(long, value_name = "REF", default_value = DEFAULT_IMAGE)]
    image: String,
    /// Go ahead even if a newer release is installed
    #[arg(long)]
    allow_downgrade: bool,
    /// Print the manifest, and leave the cluster alone
    #[arg(long)]
    print: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: stanchion_model::Duration,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let namespace = &globals.operator_namespace;
    ensure!(
        globals.namespace.as_ref().is_none_or(|given| given == namespace),
        "the operator goes into {namespace}; choose another with --operator-namespace, not -n"
    );
    let manifest = install::manifest(&args.image, namespace)?;
    if args.print {
        return output::verbatim(manifest);
    }
    let objects = install::parse(&manifest)?;
    let cluster = globals.connect().await?.cluster;
    install::check_existing(&cluster, &objects, args.allow_downgrade).await?;
    install::apply(&cluster, &objects).await?;
    let timeout = args.timeout.get().unsigned_abs();
    install::wait_until_healthy(&cluster, &objects, timeout).await.map_err(|error| {
        let flags = globals.cluster_flags();
        anyhow!("{error:#}\nTo see why: kubectl -n {namespace} describe pods{flags}")
    })?;
    outln!("Stanchion is ready in {namespace}, with the image {}", args.image)
}
