# Rendered fields that well-known controllers take over. While one of `managers` has such a field in
# the object's `managedFields`, it is not drift, and only an upgrade that changes it writes it.
#
#   group, kinds   The objects. The core group is "".
#   paths          JSON pointers, each with all that lies below it. `*` is any item of a list.
#   managers       Field managers. A Go program that sets none is named after its user agent, up to
#                  the first `/`, which by default is the name of its binary.
#
# A field that a controller only adds needs no rule: it is kept anyway.

# istiod makes its validation fail closed once that answers. The hook Job kube-webhook-certgen does
# the same with --patch-failure-policy.
- group: admissionregistration.k8s.io
  kinds: [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]
  paths: [/webhooks/*/failurePolicy]
  managers: [pilot-discovery, kube-webhook-certgen]

# AKS keeps webhooks away from its own namespaces.
- group: admissionregistration.k8s.io
  kinds: [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]
  paths: [/webhooks/*/namespaceSelector]
  managers: [admissionsenforcer]

# A webhook built on knative.dev/pkg registers itself: Knative's, Sigstore's policy-controller, and
# Karpenter's, in the versions that have one.
- group: admissionregistration.k8s.io
  kinds: [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]
  paths:
    - /webhooks/*/rules
    - /webhooks/*/namespaceSelector
    - /webhooks/*/objectSelector
    - /webhooks/*/matchPolicy
    - /webhooks/*/clientConfig/service/path
  managers: [webhook, karpenter]

# Those that inject a CA, even over a certificate that the render has.
- group: admissionregistration.k8s.io
  kinds: [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]
  paths: [/webhooks/*/clientConfig/caBundle]
  managers:
    - cert-manager-cainjector
    - cainjector
    - kube-webhook-certgen
    - pilot-discovery
    - webhook
    - karpenter
    - gatekeeper
    - external-secrets
    - keda
    - MetalLB
    - controller
    - vault-k8s
- group: apiextensions.k8s.io
  kinds: [CustomResourceDefinition]
  paths: [/spec/conversion/webhook/clientConfig/caBundle]
  managers: [cert-manager-cainjector, cainjector, webhook, karpenter, MetalLB, controller]
- group: apiregistration.k8s.io
  kinds: [APIService]
  paths: [/spec/caBundle]
  managers: [cert-manager-cainjector, cainjector, kube-webhook-certgen, keda]

# KEDA scales a paused workload itself, with no HorizontalPodAutoscaler.
- group: apps
  kinds: [Deployment, StatefulSet]
  paths: [/spec/replicas]
  managers: [keda]

# Kubernetes binds a claim whose `volumeName` is rendered empty.
- group: ""
  kinds: [PersistentVolumeClaim]
  paths: [/spec/volumeName]
  managers: [kube-controller-manager]
