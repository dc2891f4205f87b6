apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stanchion-system
labels:
  - pairs:
      app.kubernetes.io/name: stanchion
      # By this, `stanchion install` tells a downgrade.
      app.kubernetes.io/version: 0.1.0
resources:
  - ../crds
  - namespace.yaml
  - rbac.yaml
  - roles.yaml
  - deployment.yaml
