apiVersion: stanchion.dev/v1alpha1
kind: Bundle
metadata:
  name: helpdesk
spec:
  source:
    configMapRef: {name: "helpdesk-{version}"}
  namespace: helpdesk
  releases:
    - version: 1.0.0
    - version: 1.1.0
      blocked: it loses attachments
    - version: 1.1.1
    - version: 2.0.0
      upgradeFrom: ">=1.1"
      kubernetes: ">=1.30"
  migrations:
    # The CRD of 2.0.0 has no spec.legacyId.
    - name: drop-legacy-ids
      version: 2.0.0
      steps:
        - assert:
            target: &tickets {apiVersion: helpdesk.example.com/v1, kind: Ticket, namespace: "*"}
            cel: "!has(self.spec.importing)"
            message: finish or cancel its import first
        - backup:
            target: *tickets
        - patch:
            target: *tickets
            json: # A remove fails where the field is absent, so add it first.
              - {op: add, path: /spec/legacyId, value: ""}
              - {op: remove, path: /spec/legacyId}
    # A Deployment's selector cannot be changed in place.
    - name: new-selector
      version: 2.0.0
      reversible: true
      steps:
        - delete:
            target: {apiVersion: apps/v1, kind: Deployment, name: helpdesk}
  health:
    - probe:
        object:
          apiVersion: helpdesk.example.com/v1
          kind: Ticket
          metadata: {name: probe}
          spec: {title: A trial}
