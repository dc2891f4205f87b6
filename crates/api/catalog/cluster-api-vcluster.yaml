apiVersion: stanchion.dev/v1alpha1
kind: Bundle
metadata:
  name: cluster-api-vcluster
spec:
  source:
    url: https://github.com/loft-sh/cluster-api-provider-vcluster/releases/download/v{version}/infrastructure-components.yaml
  namespace: cluster-api-provider-vcluster-system
  # The metrics sidecar's copy under gcr.io has been deleted. Its makers publish the same tags here.
  movedImages:
    - {from: gcr.io/kubebuilder/kube-rbac-proxy, to: quay.io/brancz/kube-rbac-proxy}
  provider: {type: Infrastructure, name: vcluster}
  requires:
    cert-manager: ">=1"
    cluster-api: ">=1"
  # Their contract is v1beta1, which Cluster API supports until 1.16.
  releases:
    - {version: 0.2.2, requires: {cluster-api: ">=1 <1.16"}}
