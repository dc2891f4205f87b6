//! Turns the kubeconfig that vcluster exports, for `localhost`, into one that works from the hub.

use std::net::Ipv6Addr;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use stanchion_api::{Fault, Reason};
use stanchion_model::{Object, ObjectId, yaml};
use url::{Host, Url};

use super::tree::VirtualClusterView;

/// A virtual cluster's API address, and a kubeconfig for it that always verifies the certificate.
#[derive(Clone)]
pub struct ApiAccess {
    pub endpoint: String,
    kubeconfig: String,
}

impl ApiAccess {
    /// The kubeconfig holds the administrator's credentials, so it must not be logged.
    pub fn kubeconfig(&self) -> &[u8] {
        self.kubeconfig.as_bytes()
    }
}

impl VirtualClusterView<'_> {
    /// The Secret on the host to which the control plane exports its kubeconfig.
    pub fn export_id(self) -> ObjectId {
        ObjectId::new("v1", "Secret", Some(&self.host_namespace()), &format!("vc-{}", self.name()))
    }

    /// The Service of the cluster's API, on the host.
    pub fn service_id(self) -> ObjectId {
        ObjectId::new("v1", "Service", Some(&self.host_namespace()), self.name())
    }

    pub fn access(
        self,
        export: Option<&Object>,
        service: Option<&Object>,
    ) -> Result<ApiAccess, Fault> {
        let id = self.export_id();
        let export = export.ok_or_else(|| {
            Reason::Progressing.transient(format!("waiting for the control plane to write {id}"))
        })?;
        let (exported, user) = current_context(export).ok_or_else(|| {
            Reason::Unhealthy.transient(format!(
                "{id} holds no kubeconfig under the key config; see the control plane's log"
            ))
        })?;
        let authority = exported["certificate-authority-data"].as_str();
        let authority = authority.filter(|data| !data.is_empty()).ok_or_else(|| {
            Reason::InvalidSpec.persistent(format!(
                "the kubeconfig in {id} has no certificate authority to verify the API with; unset exportKubeConfig.insecure"
            ))
        })?;

        let mut cluster = json!({"certificate-authority-data": authority});
        let endpoint = match exported["server"].as_str().filter(|server| !is_local(server)) {
            // The endpoint is shown in the status, to those who may not read the Secret too.
            Some(chosen) if chosen.contains(['@', '?', '#']) => {
                return Err(Reason::InvalidSpec.persistent(format!(
                    "the server in {id} has a user, a query or a fragment; make exportKubeConfig.server a plain URL"
                )));
            }
            Some(chosen) => chosen.to_owned(),
            None => {
                // The certificate always has this name, whichever address leads to the Service.
                cluster["tls-server-name"] =
                    format!("{}.{}", self.name(), self.host_namespace()).into();
                service.and_then(|service| self.endpoint(service)).ok_or_else(|| {
                    Reason::Progressing
                        .transient(format!("waiting for {} to have an address", self.service_id()))
                })?
            }
        };
        cluster["server"] = endpoint.as_str().into();
        let name = self.name();
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        });
        Ok(ApiAccess { endpoint, kubeconfig: format!("{kubeconfig:#}\n") })
    }

    /// The API's URL. It uses the Service's IP, which is the same on the real cluster at any depth
    /// of nesting. The Service's name there is different, and hashed if long.
    fn endpoint(self, service: &Object) -> Option<String> {
        let host = if self.is_remote() && service["spec"]["type"] == "LoadBalancer" {
            let ingress = service.list("/status/loadBalancer/ingress").first()?;
            ingress["hostname"].as_str().or(ingress["ip"].as_str())?
        } else {
            service.text("/spec/clusterIP").filter(|ip| !["", "None"].contains(ip))?
        };
        let ports = service.list("/spec/ports");
        let port = &ports.iter().find(|port| port["name"] == "https").or(ports.first())?["port"];
        Some(match host.parse::<Ipv6Addr>() {
            Ok(_) => format!("https://[{host}]:{port}"),
            Err(_) => format!("https://{host}:{port}"),
        })
    }

    /// The fault of an API that does not answer.
    pub fn unanswered(self, access: &ApiAccess, why: &str) -> Fault {
        let advice = if self.is_remote() {
            "give it an address that the hub can reach: a LoadBalancer Service, or exportKubeConfig.server"
        } else {
            "see the control plane's pod, and whether the operator can reach that address"
        };
        Reason::TargetUnreachable
            .transient(format!("its API at {} does not answer: {why}; {advice}", access.endpoint))
    }
}

/// The cluster and the user that an exported kubeconfig selects.
fn current_context(export: &Object) -> Option<(Value, Value)> {
    let text =
        String::from_utf8(BASE64_STANDARD.decode(export.text("/data/config")?).ok()?).ok()?;
    let kubeconfig = yaml::from_str(&text).ok()?;
    let entry = |section: &str, name: &Value| {
        let entries = kubeconfig[format!("{section}s")].as_array()?;
        Some(entries.iter().find(|entry| entry["name"] == *name)?[section].clone())
    };
    let context = entry("context", &kubeconfig["current-context"])?;
    Some((entry("cluster", &context["cluster"])?, entry("user", &context["user"])?))
}

fn is_local(server: &str) -> bool {
    Url::parse(server).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    })
}
