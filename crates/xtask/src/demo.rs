//! Walks through examples/demo on a throw-away cluster.

use std::fs::File;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::lab::{self, Lab, LabCluster};
use crate::process::Run;
use crate::tools::{Tools, pins::KubernetesVersion};
use crate::workspace;

const INSTALLATION: &str = "examples/demo/installation.yaml";
const PLATFORM: &str = "-n stanchion-system stinst/platform";
const SHOP_PAGE: &str = "/api/v1/namespaces/shop/services/shop:http/proxy/cgi-bin/prices";

pub fn run(kubernetes: KubernetesVersion, keep: bool) -> Result<()> {
    let pods = lab::can_run_pods()?;
    let mut lab = Lab::prepare(Tools::new()?, kubernetes, pods)?;
    say("Building Stanchion");
    let operator = workspace::build_operator()?;
    lab.load_operator(&operator)?;
    say("Starting a throw-away Kubernetes cluster");
    let demo = Demo { cluster: lab.start()?, pods };

    let outcome = demo.tour(&operator);
    if outcome.is_err() {
        demo.explain_failure();
    }
    if !pods {
        say(
            "Left out, since pods need root: the operator's pod, the shop's pods, the migration Job",
        );
    }
    if keep {
        say("The cluster stays up");
        demo.cluster.print_usage();
        demo.cluster.keep()?;
    } else {
        say("Removing the cluster. `cargo xtask demo --keep` leaves it up");
    }
    outcome
}

struct Demo {
    cluster: LabCluster,
    pods: bool,
}

impl Demo {
    fn tour(&self, operator: &Path) -> Result<()> {
        self.install_stanchion(operator)?;
        self.install_platform()?;
        self.upgrade()?;
        self.repair()
    }

    fn install_stanchion(&self, operator: &Path) -> Result<()> {
        say("Installing Stanchion from one manifest");
        self.show("apply -f install.yaml")?;
        self.kubectl("wait --for=condition=Established crd --all")?;
        if self.pods {
            return self.show("-n stanchion-system rollout status deploy/stanchion --timeout=3m");
        }
        println!("No pod can run, so the operator runs as a process.");
        let log = File::create(self.cluster.folder.join("stanchion.log"))?;
        let mut command = self.cluster.command(operator);
        // The operator ends with the cluster, whose PID namespace it is in.
        command
            .arg("operator")
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()?;
        Ok(())
    }

    fn install_platform(&self) -> Result<()> {
        say("Declaring a platform: shop 1.0.0, and the stock service that it depends on");
        self.show("apply -k examples/demo")?;
        if self.pods {
            self.show(&format!("apply -f {INSTALLATION}"))?;
        } else {
            self.apply_without_pods()?;
        }
        self.await_shop("1.0.0", "1.5")
    }

    fn apply_without_pods(&self) -> Result<()> {
        self.kubectl(r#"-n stanchion-system patch stbundle/shop --type=merge -p {"spec":{"migrations":null}}"#)?;
        let no_wait = [0, 1].map(|index| {
            format!(r#"{{"op":"add","path":"/spec/components/{index}/wait","value":false}}"#)
        });
        let patch = format!("--type=json -p [{}]", no_wait.join(","));
        let installation =
            self.kubectl(&format!("patch --local -f {INSTALLATION} {patch} -o json"))?;
        let path = self.cluster.folder.join("installation.json");
        std::fs::write(&path, installation)?;
        self.show(&format!("apply -f {}", path.display()))
    }

    fn upgrade(&self) -> Result<()> {
        say("Upgrading to shop 2.0.0. It counts in cents, so a Job converts the stock first");
        let patch = r#"[{"op":"replace","path":"/spec/components/1/version","value":"2.0.0"}]"#;
        self.show(&format!("patch {PLATFORM} --type=json -p {patch}"))?;
        self.await_shop("2.0.0", "150 cents")
    }

    fn repair(&self) -> Result<()> {
        say("Breaking the shop by hand");
        self.show("-n shop delete service/shop")?;
        self.show("-n shop scale deploy/shop --replicas=0")?;
        say("Stanchion puts both back");
        self.kubectl("-n shop wait --for=create service/shop --timeout=1m")?;
        self.kubectl("-n shop wait --for=jsonpath={.spec.replicas}=1 deploy/shop --timeout=1m")?;
        self.await_shop("2.0.0", "150 cents")?;
        say("What it did, as Events");
        self.show("-n stanchion-system events --for stinst/platform")
    }

    fn await_shop(&self, version: &str, price: &str) -> Result<()> {
        let installed = r#"jsonpath={.status.components[?(@.name=="shop")].version}"#;
        self.kubectl(&format!("wait {PLATFORM} --for={installed}={version} --timeout=3m"))?;
        self.show(&format!("wait {PLATFORM} --for=condition=Ready --timeout=3m"))?;
        self.show(&format!("get {PLATFORM}"))?;
        if !self.pods {
            return Ok(());
        }
        // A Service reaches a new pod a moment after the pod is ready.
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let page = self.kubectl(&format!("get --raw {SHOP_PAGE}"));
            if let Ok(page) = &page
                && page.contains(price)
            {
                print!("The shop answers:\n{page}");
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "the shop does not show {price}: {page:?}");
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    fn explain_failure(&self) {
        say("The demo failed. This is how things stand");
        let mut reports = vec![self.kubectl(&format!("describe {PLATFORM}"))];
        if self.pods {
            reports.push(self.kubectl("get pods --all-namespaces"));
            reports.push(self.kubectl("-n stanchion-system logs deploy/stanchion --tail=40"));
        } else {
            let log = std::fs::read_to_string(self.cluster.folder.join("stanchion.log"));
            reports.push(log.context("the operator has no log"));
        }
        for report in reports {
            println!("{}", report.unwrap_or_else(|error| format!("{error:#}")));
        }
    }

    /// Runs kubectl quietly. No argument holds a space.
    fn kubectl(&self, arguments: &str) -> Result<String> {
        self.cluster.command("kubectl").args(arguments.split(' ')).read()
    }

    /// Runs kubectl as the reader would, showing the command and its output.
    fn show(&self, arguments: &str) -> Result<()> {
        let quote =
            |word: &str| if word.contains('"') { format!("'{word}'") } else { word.to_owned() };
        println!("$ kubectl {}", arguments.split(' ').map(quote).collect::<Vec<_>>().join(" "));
        self.cluster.command("kubectl").args(arguments.split(' ')).run()
    }
}

fn say(text: &str) {
    println!("\n==> {text}");
}
