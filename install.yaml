apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/name: stanchion
    app.kubernetes.io/version: 0.1.0
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
  name: stanchion-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: stanchion
    app.kubernetes.io/version: 0.1.0
  name: bundles.stanchion.dev
spec:
  group: stanchion.dev
  names:
    categories:
    - stanchion
    kind: Bundle
    plural: bundles
    shortNames:
    - stbundle
    singular: bundle
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What is known about one piece of software across its versions.
        properties:
          spec:
            description: What is known about one piece of software across its versions.
            properties:
              deprecated:
                description: A warning for whoever runs this, such as that it is no
                  longer maintained.
                nullable: true
                type: string
              health:
                description: What must hold, on top of the standard rules, before
                  a hop counts as healthy.
                items:
                  description: Exactly one of `probe` and `check`.
                  maxProperties: 1
                  minProperties: 1
                  properties:
                    check:
                      description: An expression that must hold for at least one object
                        and for all that match.
                      nullable: true
                      properties:
                        cel:
                          description: A CEL expression on `self`, which is each object
                            in turn.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        message:
                          description: What to tell the user when it does not hold.
                          nullable: true
                          type: string
                        target:
                          description: The objects.
                          properties:
                            apiVersion:
                              description: The API version.
                              minLength: 1
                              type: string
                            kind:
                              description: The kind.
                              minLength: 1
                              type: string
                            labelSelector:
                              description: Only objects whose labels match this selector.
                              nullable: true
                              type: string
                            name:
                              description: Only the object of this name.
                              minLength: 1
                              nullable: true
                              type: string
                            namespace:
                              description: 'The namespace, or `*` for all. Default:
                                the component''s.'
                              minLength: 1
                              nullable: true
                              type: string
                          required:
                          - apiVersion
                          - kind
                          type: object
                      required:
                      - cel
                      - target
                      type: object
                    probe:
                      description: A dry-run create that must pass, which shows that
                        webhooks answer.
                      nullable: true
                      properties:
                        object:
                          description: The object to try. It is never stored. Its
                            namespace defaults to the component's.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - object
                      type: object
                  type: object
                maxItems: 32
                type: array
              migrations:
                description: What must be done when an upgrade reaches or passes a
                  version.
                items:
                  description: Steps that are due when an upgrade reaches or passes
                    a version; never on a first install.
                  properties:
                    name:
                      description: Names it in the ledger, together with the version.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    needsApproval:
                      description: 'Wait for the plan to be approved, even under `approval:
                        Automatic`.'
                      type: boolean
                    reversible:
                      description: Promises that applying the old version undoes it,
                        and that it may then run again.
                      type: boolean
                    steps:
                      description: What to do, in order. A finished step does not
                        run again.
                      items:
                        description: Exactly one action.
                        maxProperties: 1
                        minProperties: 1
                        properties:
                          assert:
                            description: Fails unless the expression holds for every
                              object that matches.
                            nullable: true
                            properties:
                              cel:
                                description: A CEL expression on `self`, which is
                                  each object in turn.
                                maxLength: 4096
                                minLength: 1
                                type: string
                              message:
                                description: What to tell the user when it does not
                                  hold.
                                nullable: true
                                type: string
                              target:
                                description: The objects.
                                properties:
                                  apiVersion:
                                    description: The API version.
                                    minLength: 1
                                    type: string
                                  kind:
                                    description: The kind.
                                    minLength: 1
                                    type: string
                                  labelSelector:
                                    description: Only objects whose labels match this
                                      selector.
                                    nullable: true
                                    type: string
                                  name:
                                    description: Only the object of this name.
                                    minLength: 1
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The namespace, or `*` for all. Default:
                                      the component''s.'
                                    minLength: 1
                                    nullable: true
                                    type: string
                                required:
                                - apiVersion
                                - kind
                                type: object
                            required:
                            - cel
                            - target
                            type: object
                          backup:
                            description: Saves the objects that match, in the operator's
                              namespace.
                            nullable: true
                            properties:
                              target:
                                description: The objects.
                                properties:
                                  apiVersion:
                                    description: The API version.
                                    minLength: 1
                                    type: string
                                  kind:
                                    description: The kind.
                                    minLength: 1
                                    type: string
                                  labelSelector:
                                    description: Only objects whose labels match this
                                      selector.
                                    nullable: true
                                    type: string
                                  name:
                                    description: Only the object of this name.
                                    minLength: 1
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The namespace, or `*` for all. Default:
                                      the component''s.'
                                    minLength: 1
                                    nullable: true
                                    type: string
                                required:
                                - apiVersion
                                - kind
                                type: object
                            required:
                            - target
                            type: object
                          delete:
                            description: Deletes the objects that match, and waits
                              until they are gone.
                            nullable: true
                            properties:
                              target:
                                description: The objects.
                                properties:
                                  apiVersion:
                                    description: The API version.
                                    minLength: 1
                                    type: string
                                  kind:
                                    description: The kind.
                                    minLength: 1
                                    type: string
                                  labelSelector:
                                    description: Only objects whose labels match this
                                      selector.
                                    nullable: true
                                    type: string
                                  name:
                                    description: Only the object of this name.
                                    minLength: 1
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The namespace, or `*` for all. Default:
                                      the component''s.'
                                    minLength: 1
                                    nullable: true
                                    type: string
                                required:
                                - apiVersion
                                - kind
                                type: object
                            required:
                            - target
                            type: object
                          job:
                            description: Runs a Job in the component's namespace,
                              to its end.
                            nullable: true
                            properties:
                              spec:
                                description: A Job's spec. `restartPolicy` defaults
                                  to `Never` and `backoffLimit` to 0.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - spec
                            type: object
                          migrateStorage:
                            description: Rewrites a CRD's objects in its storage version,
                              and trims `storedVersions`.
                            nullable: true
                            properties:
                              crd:
                                description: The CRD's name, such as `orders.shop.example.com`.
                                type: string
                            required:
                            - crd
                            type: object
                          patch:
                            description: Patches the objects that match.
                            maxProperties: 2
                            minProperties: 2
                            nullable: true
                            properties:
                              json:
                                description: A JSON 6902 patch. Give this or `merge`.
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                nullable: true
                                type: array
                              merge:
                                description: A JSON merge patch. Give this or `json`.
                                nullable: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              target:
                                description: The objects.
                                properties:
                                  apiVersion:
                                    description: The API version.
                                    minLength: 1
                                    type: string
                                  kind:
                                    description: The kind.
                                    minLength: 1
                                    type: string
                                  labelSelector:
                                    description: Only objects whose labels match this
                                      selector.
                                    nullable: true
                                    type: string
                                  name:
                                    description: Only the object of this name.
                                    minLength: 1
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The namespace, or `*` for all. Default:
                                      the component''s.'
                                    minLength: 1
                                    nullable: true
                                    type: string
                                required:
                                - apiVersion
                                - kind
                                type: object
                            required:
                            - target
                            type: object
                          scale:
                            description: Scales the workloads that match, and waits
                              until they have that many pods.
                            nullable: true
                            properties:
                              replicas:
                                description: How many pods each should have.
                                format: uint32
                                minimum: 0
                                type: integer
                              target:
                                description: The workloads.
                                properties:
                                  apiVersion:
                                    description: The API version.
                                    minLength: 1
                                    type: string
                                  kind:
                                    description: The kind.
                                    minLength: 1
                                    type: string
                                  labelSelector:
                                    description: Only objects whose labels match this
                                      selector.
                                    nullable: true
                                    type: string
                                  name:
                                    description: Only the object of this name.
                                    minLength: 1
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The namespace, or `*` for all. Default:
                                      the component''s.'
                                    minLength: 1
                                    nullable: true
                                    type: string
                                required:
                                - apiVersion
                                - kind
                                type: object
                            required:
                            - replicas
                            - target
                            type: object
                          wait:
                            description: Waits until an object matches and the expression
                              holds for all that do.
                            nullable: true
                            properties:
                              cel:
                                description: A CEL expression on `self`, which is
                                  each object in turn.
                                maxLength: 4096
                                minLength: 1
                                type: string
                              message:
                                description: What to tell the user when it does not
                                  hold.
                                nullable: true
                                type: string
                              target:
                                description: The objects.
                                properties:
                                  apiVersion:
                                    description: The API version.
                                    minLength: 1
                                    type: string
                                  kind:
                                    description: The kind.
                                    minLength: 1
                                    type: string
                                  labelSelector:
                                    description: Only objects whose labels match this
                                      selector.
                                    nullable: true
                                    type: string
                                  name:
                                    description: Only the object of this name.
                                    minLength: 1
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The namespace, or `*` for all. Default:
                                      the component''s.'
                                    minLength: 1
                                    nullable: true
                                    type: string
                                required:
                                - apiVersion
                                - kind
                                type: object
                            required:
                            - cel
                            - target
                            type: object
                        type: object
                      maxItems: 64
                      type: array
                    timeout:
                      description: 'How long each step may take. Default: the component''s
                        timeout.'
                      maxLength: 32
                      minLength: 2
                      nullable: true
                      pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$
                      type: string
                    values:
                      description: Rewrites of chart values, for every render at or
                        above this version.
                      items:
                        description: Exactly one of `move` and `remove`.
                        maxProperties: 1
                        minProperties: 1
                        properties:
                          move:
                            description: Moves a value, unless the new place is already
                              set.
                            nullable: true
                            properties:
                              from:
                                description: The old place, as a JSON pointer.
                                maxLength: 1024
                                pattern: ^/
                                type: string
                              to:
                                description: The new place, as a JSON pointer.
                                maxLength: 1024
                                pattern: ^/
                                type: string
                            required:
                            - from
                            - to
                            type: object
                          remove:
                            description: Removes the value at this JSON pointer.
                            maxLength: 1024
                            nullable: true
                            pattern: ^/
                            type: string
                        type: object
                      type: array
                    version:
                      description: It is due when installed < version <= next.
                      maxLength: 128
                      pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                      type: string
                    when:
                      description: '`Before` (default) the new version is applied,
                        or `After` it is healthy.'
                      enum:
                      - Before
                      - After
                      type: string
                  required:
                  - name
                  - version
                  type: object
                maxItems: 200
                type: array
                x-kubernetes-list-map-keys:
                - version
                - name
                x-kubernetes-list-type: map
              namespace:
                description: The namespace for components that name none.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              provider:
                description: Makes this a Cluster API provider, installed as clusterctl
                  would.
                nullable: true
                properties:
                  contracts:
                    additionalProperties:
                      type: string
                    description: The contracts of release series, such as `0.5`, that
                      their own `metadata.yaml` leaves out.
                    type: object
                  name:
                    description: The name that clusterctl knows it by, such as `kubeadm`.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  type:
                    description: The provider's role in Cluster API.
                    enum:
                    - Core
                    - Bootstrap
                    - ControlPlane
                    - Infrastructure
                    - IPAM
                    - RuntimeExtension
                    - Addon
                    type: string
                required:
                - name
                - type
                type: object
              releases:
                description: Known versions. Others may be asked for, but only these
                  serve as stops on a route.
                items:
                  description: One known version.
                  properties:
                    blocked:
                      description: Why this version must not be installed.
                      nullable: true
                      type: string
                    digest:
                      description: The SHA-256 of the source at this version.
                      maxLength: 71
                      nullable: true
                      pattern: ^sha256:[0-9a-fA-F]{64}$
                      type: string
                    kubernetes:
                      description: The Kubernetes versions that it runs on.
                      maxLength: 256
                      minLength: 1
                      nullable: true
                      type: string
                    requires:
                      additionalProperties:
                        maxLength: 256
                        minLength: 1
                        type: string
                      description: Overrides entries of the Bundle's `requires` for
                        this version.
                      type: object
                    upgradeFrom:
                      description: The versions from which one hop may reach this
                        one.
                      maxLength: 256
                      minLength: 1
                      nullable: true
                      type: string
                    version:
                      description: The exact version.
                      maxLength: 128
                      pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-map-keys:
                - version
                x-kubernetes-list-type: map
              requires:
                additionalProperties:
                  maxLength: 256
                  minLength: 1
                  type: string
                description: The versions of other bundles that this one needs, by
                  bundle name. It implies `dependsOn`.
                type: object
              source:
                description: Where each version comes from.
                properties:
                  caSecretRef:
                    description: A Secret of this namespace whose `ca.crt` is trusted
                      on top of the system's roots.
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  configMapRef:
                    description: 'A ConfigMap of this namespace: its keys in order,
                      with gzip allowed in `binaryData`.'
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  credentialsSecretRef:
                    description: A Secret of this namespace with `username` and `password`,
                      `token`, or `.dockerconfigjson`.
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  helm:
                    description: A Helm chart.
                    nullable: true
                    properties:
                      chart:
                        description: The chart's name.
                        type: string
                      repository:
                        description: The URL of a repository with an `index.yaml`,
                          or `oci://registry/path`.
                        maxLength: 2048
                        pattern: ^(https?|oci)://
                        type: string
                    required:
                    - chart
                    - repository
                    type: object
                  oci:
                    description: An OCI artifact, as `oci://registry/repository`.
                      The tag is the version.
                    maxLength: 2048
                    nullable: true
                    type: string
                  path:
                    description: The file or folder to use, inside an archive.
                    nullable: true
                    type: string
                  url:
                    description: An HTTP(S) URL of YAML, JSON or a `.tar.gz`. Plain
                      `http://` needs a digest.
                    maxLength: 2048
                    nullable: true
                    pattern: ^https?://
                    type: string
                  verify:
                    description: Require a cosign signature.
                    nullable: true
                    properties:
                      publicKeySecretRef:
                        description: A Secret of this namespace whose keys that end
                          in `.pub` are cosign public keys.
                        properties:
                          name:
                            description: The object's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - publicKeySecretRef
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give exactly one of url, helm, oci and configMapRef
                  rule: '(has(self.url) ? 1 : 0) + (has(self.helm) ? 1 : 0) + (has(self.oci)
                    ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) == 1'
              upgrade:
                description: Rules for every upgrade.
                properties:
                  immutableValues:
                    description: JSON pointers to values that may not change after
                      the first install.
                    items:
                      maxLength: 1024
                      pattern: ^/
                      type: string
                    type: array
                  maxMinorStep:
                    description: 'How many minor versions one hop may advance. Default:
                      any number.'
                    format: uint32
                    minimum: 1
                    nullable: true
                    type: integer
                type: object
              values:
                description: Chart values, beneath the component's own.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - source
            type: object
        required:
        - spec
        title: Bundle
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: stanchion
    app.kubernetes.io/version: 0.1.0
  name: installations.stanchion.dev
spec:
  group: stanchion.dev
  names:
    categories:
    - stanchion
    kind: Installation
    plural: installations
    shortNames:
    - stinst
    singular: installation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.ready
      name: Components
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.plan.hash
      name: Plan
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Pinned components that Stanchion installs, upgrades and keeps
          as declared.
        properties:
          spec:
            description: Pinned components that Stanchion installs, upgrades and keeps
              as declared.
            properties:
              approval:
                description: |-
                  `Automatic` (default), or `Manual`: changes wait until the annotation
                  `stanchion.dev/approved-plan` equals `status.plan.hash`.
                enum:
                - Automatic
                - Manual
                type: string
              components:
                description: What to install. A component that is removed from this
                  list is uninstalled.
                items:
                  description: One piece of software at one version.
                  properties:
                    adopt:
                      description: Take over objects that already exist, though never
                        from a live component.
                      type: boolean
                    adoptedVersion:
                      description: The version that runs before adoption, where no
                        Helm release or Provider object says so.
                      maxLength: 128
                      nullable: true
                      pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                      type: string
                    allow:
                      description: Consent to risky changes, each good only while
                        its version is asked for.
                      items:
                        description: Consent to one kind of risky change.
                        properties:
                          action:
                            description: |-
                              `Downgrade`; `Recreate` (replace objects whose immutable fields change); `UnsafeCrdChange`;
                              or `MassPrune` (drop over half of ten or more objects, or all).
                            enum:
                            - Downgrade
                            - Recreate
                            - UnsafeCrdChange
                            - MassPrune
                            type: string
                          version:
                            description: The version for which the consent is given.
                            maxLength: 128
                            pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                            type: string
                        required:
                        - action
                        - version
                        type: object
                      type: array
                    bundle:
                      description: |-
                        The Bundle that describes it: in this namespace, else the operator's, else the built-in
                        catalog. Default: the component's name.
                      nullable: true
                      type: string
                    conversionWebhook:
                      description: 'With `only`: where the CRDs that convert by a
                        webhook now find it.'
                      nullable: true
                      properties:
                        caSecretRef:
                          description: |-
                            A Secret of this namespace whose `ca.crt` signed the webhook's certificate. Default: the API
                            server's own roots.
                          nullable: true
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        url:
                          description: An `https://` URL that the target's API server
                            can reach. With no path, each CRD keeps its own.
                          maxLength: 2048
                          pattern: ^https://[^/?#@\s]+(/[^?#\s]*)?$
                          type: string
                      required:
                      - url
                      type: object
                    dependsOn:
                      description: 'Components that must be healthy first: `name`,
                        or `installation/name` in this namespace.'
                      items:
                        type: string
                      type: array
                    digest:
                      description: |-
                        The SHA-256 of the source at this version. Without one here or in the Bundle, the first one
                        seen is recorded, and other bytes are refused.
                      maxLength: 71
                      nullable: true
                      pattern: ^sha256:[0-9a-fA-F]{64}$
                      type: string
                    drift:
                      description: What to do when live objects differ from what was
                        applied.
                      properties:
                        ignore:
                          description: Fields that others may change. Neither a repair
                            nor an upgrade undoes such a change.
                          items:
                            description: Fields of some objects that are not drift.
                            properties:
                              paths:
                                description: JSON pointers, such as `/spec/replicas`.
                                items:
                                  maxLength: 1024
                                  pattern: ^/
                                  type: string
                                minItems: 1
                                type: array
                              target:
                                description: 'The objects. Default: all of the component''s.'
                                properties:
                                  apiVersion:
                                    description: Only objects of this version's API
                                      group.
                                    nullable: true
                                    type: string
                                  kind:
                                    description: Only objects of this kind.
                                    nullable: true
                                    type: string
                                  labelSelector:
                                    description: Only objects whose rendered labels
                                      match this selector.
                                    nullable: true
                                    type: string
                                  name:
                                    description: Only objects of this name.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: Only objects in this namespace.
                                    nullable: true
                                    type: string
                                type: object
                            required:
                            - paths
                            type: object
                          type: array
                        mode:
                          description: '`Correct` (default) repairs drift, `Report`
                            only says so, `Disabled` does neither.'
                          enum:
                          - Correct
                          - Report
                          - Disabled
                          type: string
                      type: object
                    name:
                      description: Unique in this Installation.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    namespace:
                      description: |-
                        The namespace of objects that name none; created if missing. Default: the Bundle's, else the
                        component's name. It cannot change once installed.
                      maxLength: 63
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    onFailure:
                      description: 'What a failed upgrade does: `Rollback` (default)
                        or `Hold`.'
                      enum:
                      - Rollback
                      - Hold
                      type: string
                    only:
                      description: '`CustomResourceDefinitions` installs just those,
                        for a cluster whose controller runs elsewhere.'
                      enum:
                      - CustomResourceDefinitions
                      - null
                      nullable: true
                      type: string
                    patches:
                      description: Kustomize patches, applied after rendering.
                      items:
                        description: An entry of a kustomization's `patches`.
                        properties:
                          patch:
                            description: A strategic merge patch or a JSON 6902 patch,
                              as YAML.
                            type: string
                          target:
                            description: 'The objects to patch. Default: the one that
                              a strategic merge patch names.'
                            nullable: true
                            properties:
                              annotationSelector:
                                description: A selector on annotations.
                                nullable: true
                                type: string
                              group:
                                description: The API group.
                                nullable: true
                                type: string
                              kind:
                                description: The kind.
                                nullable: true
                                type: string
                              labelSelector:
                                description: A label selector.
                                nullable: true
                                type: string
                              name:
                                description: The name, as a regular expression.
                                nullable: true
                                type: string
                              namespace:
                                description: The namespace, as a regular expression.
                                nullable: true
                                type: string
                              version:
                                description: The API version.
                                nullable: true
                                type: string
                            type: object
                        required:
                        - patch
                        type: object
                      type: array
                    releaseName:
                      description: 'The Helm release name. Default: the component''s
                        name. It cannot change once installed.'
                      nullable: true
                      type: string
                    source:
                      description: Where it comes from, when there is no Bundle.
                      nullable: true
                      properties:
                        caSecretRef:
                          description: A Secret of this namespace whose `ca.crt` is
                            trusted on top of the system's roots.
                          nullable: true
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        configMapRef:
                          description: 'A ConfigMap of this namespace: its keys in
                            order, with gzip allowed in `binaryData`.'
                          nullable: true
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        credentialsSecretRef:
                          description: A Secret of this namespace with `username`
                            and `password`, `token`, or `.dockerconfigjson`.
                          nullable: true
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        helm:
                          description: A Helm chart.
                          nullable: true
                          properties:
                            chart:
                              description: The chart's name.
                              type: string
                            repository:
                              description: The URL of a repository with an `index.yaml`,
                                or `oci://registry/path`.
                              maxLength: 2048
                              pattern: ^(https?|oci)://
                              type: string
                          required:
                          - chart
                          - repository
                          type: object
                        oci:
                          description: An OCI artifact, as `oci://registry/repository`.
                            The tag is the version.
                          maxLength: 2048
                          nullable: true
                          type: string
                        path:
                          description: The file or folder to use, inside an archive.
                          nullable: true
                          type: string
                        url:
                          description: An HTTP(S) URL of YAML, JSON or a `.tar.gz`.
                            Plain `http://` needs a digest.
                          maxLength: 2048
                          nullable: true
                          pattern: ^https?://
                          type: string
                        verify:
                          description: Require a cosign signature.
                          nullable: true
                          properties:
                            publicKeySecretRef:
                              description: A Secret of this namespace whose keys that
                                end in `.pub` are cosign public keys.
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              type: object
                          required:
                          - publicKeySecretRef
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of url, helm, oci and configMapRef
                        rule: '(has(self.url) ? 1 : 0) + (has(self.helm) ? 1 : 0)
                          + (has(self.oci) ? 1 : 0) + (has(self.configMapRef) ? 1
                          : 0) == 1'
                    suspend:
                      description: Leave this component alone.
                      type: boolean
                    timeout:
                      description: 'How long a hop may take to become healthy, and
                        each migration step or hook. Default: `10m`.'
                      maxLength: 32
                      minLength: 2
                      nullable: true
                      pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$
                      type: string
                    values:
                      description: Chart values, laid over the Bundle's and over `valuesFrom`.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    valuesFrom:
                      description: Chart values from Secrets and ConfigMaps of this
                        namespace, in order.
                      items:
                        description: A YAML map of values in a Secret or a ConfigMap.
                        maxProperties: 1
                        minProperties: 1
                        properties:
                          configMapRef:
                            description: A key of a ConfigMap.
                            nullable: true
                            properties:
                              key:
                                description: 'The key. Default: `values.yaml`.'
                                nullable: true
                                type: string
                              name:
                                description: The object's name.
                                type: string
                            required:
                            - name
                            type: object
                          secretRef:
                            description: A key of a Secret.
                            nullable: true
                            properties:
                              key:
                                description: 'The key. Default: `values.yaml`.'
                                nullable: true
                                type: string
                              name:
                                description: The object's name.
                                type: string
                            required:
                            - name
                            type: object
                        type: object
                      maxItems: 64
                      type: array
                    variables:
                      additionalProperties:
                        type: string
                      description: Values for `${VAR}` in providers and plain manifests,
                        laid over `variablesFrom`.
                      type: object
                    variablesFrom:
                      description: Variables from the keys of Secrets and ConfigMaps
                        of this namespace, in order.
                      items:
                        description: A Secret or a ConfigMap whose keys are variables.
                        maxProperties: 1
                        minProperties: 1
                        properties:
                          configMapRef:
                            description: A ConfigMap.
                            nullable: true
                            properties:
                              name:
                                description: The object's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          secretRef:
                            description: A Secret.
                            nullable: true
                            properties:
                              name:
                                description: The object's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                        type: object
                      maxItems: 64
                      type: array
                    version:
                      description: The exact SemVer version. A leading `v` is the
                        same version.
                      maxLength: 128
                      nullable: true
                      pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                      type: string
                    wait:
                      description: 'Whether to wait for health. With `false`, applied
                        counts as healthy. Default: `true`.'
                      nullable: true
                      type: boolean
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give bundle or source, not both
                    rule: '!(has(self.bundle) && has(self.source))'
                  - message: 'adoptedVersion needs adopt: true'
                    rule: '!has(self.adoptedVersion) || (has(self.adopt) && self.adopt)'
                  - message: 'conversionWebhook needs only: CustomResourceDefinitions'
                    rule: '!has(self.conversionWebhook) || has(self.only)'
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              deletionPolicy:
                description: |-
                  What uninstalling does. `Delete` (default) keeps CRDs, Namespaces, volumes and objects marked
                  to keep; `Orphan` deletes nothing; `Purge` keeps only what another component still uses.
                enum:
                - Delete
                - Orphan
                - Purge
                type: string
              mirrors:
                description: Prefix rewrites of sources and images, for air gaps.
                properties:
                  caSecretRef:
                    description: A Secret of this namespace whose `ca.crt` is trusted
                      for the mirrors of sources, and for them alone.
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  images:
                    description: Rewrites of the images in pod templates. The longest
                      matching prefix wins.
                    items:
                      description: One prefix rewrite.
                      properties:
                        from:
                          description: The prefix to replace.
                          minLength: 1
                          type: string
                        to:
                          description: What replaces it.
                          minLength: 1
                          type: string
                      required:
                      - from
                      - to
                      type: object
                    type: array
                  sources:
                    description: Rewrites of the URLs that sources are fetched from.
                      The longest matching prefix wins.
                    items:
                      description: One prefix rewrite.
                      properties:
                        from:
                          description: The prefix to replace.
                          minLength: 1
                          type: string
                        to:
                          description: What replaces it.
                          minLength: 1
                          type: string
                      required:
                      - from
                      - to
                      type: object
                    type: array
                type: object
              serviceAccountName:
                description: |-
                  The ServiceAccount of this namespace to act as. Default: `default`, except in the operator's
                  namespace, where the default is the operator's own rights. Whoever may write an Installation
                  may name any ServiceAccount of its namespace.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              stack:
                description: |-
                  A Stack, in this namespace or else the operator's. It supplies bundle, version and digest to
                  the components that give no version.
                nullable: true
                type: string
              suspend:
                description: 'Touch nothing: no install, upgrade, repair or uninstall.'
                type: boolean
              target:
                description: Install on another cluster. It cannot be added, changed
                  or removed later.
                nullable: true
                properties:
                  kubeconfigSecretRef:
                    description: A Secret of this namespace with that cluster's kubeconfig,
                      whose rights are the ones used there.
                    properties:
                      key:
                        description: 'The key. Default: `value`, else `config`, else
                          `kubeconfig`.'
                        maxLength: 253
                        nullable: true
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                required:
                - kubeconfigSecretRef
                type: object
              windows:
                description: |-
                  Changes to installed components start only inside one of these windows. First installs and
                  drift repair do not wait.
                items:
                  description: A recurring time in which changes may start.
                  properties:
                    duration:
                      description: 'How long it stays open: `4h`.'
                      maxLength: 32
                      minLength: 2
                      pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$
                      type: string
                    schedule:
                      description: 'When the window opens, as five cron fields: `0
                        2 * * SAT`.'
                      maxLength: 128
                      type: string
                    timeZone:
                      description: 'The IANA time zone of the schedule. Default: UTC.'
                      nullable: true
                      type: string
                  required:
                  - duration
                  - schedule
                  type: object
                maxItems: 32
                type: array
            required:
            - components
            type: object
            x-kubernetes-validations:
            - message: every component needs a version, unless spec.stack supplies
                it
              rule: has(self.stack) || self.components.all(c, has(c.version))
            - message: target cannot be added, changed or removed
              rule: has(self.target) == has(oldSelf.target) && (!has(self.target)
                || self.target == oldSelf.target)
          status:
            default:
              observedGeneration: -1
            description: What Stanchion last saw and what it will do next.
            nullable: true
            properties:
              components:
                description: Each component, including those that are being uninstalled.
                items:
                  description: The state of one component.
                  properties:
                    digest:
                      description: The digest of the source of `version`.
                      maxLength: 71
                      nullable: true
                      pattern: ^sha256:[0-9a-fA-F]{64}$
                      type: string
                    kept:
                      description: Objects that it no longer has, but which were not
                        deleted because they may hold data.
                      items:
                        type: string
                      type: array
                    message:
                      description: The object, the cause and the next action.
                      type: string
                    name:
                      description: The component's name.
                      type: string
                    phase:
                      description: Where it stands.
                      enum:
                      - Pending
                      - Installing
                      - Upgrading
                      - RollingBack
                      - Ready
                      - Degraded
                      - Failed
                      - Suspended
                      - Uninstalling
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    targetVersion:
                      description: The version asked for.
                      maxLength: 128
                      nullable: true
                      pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                      type: string
                    version:
                      description: The version that last became healthy.
                      maxLength: 128
                      nullable: true
                      pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                      type: string
                    warnings:
                      description: What deserves a look, though it stops nothing.
                      items:
                        type: string
                      type: array
                  required:
                  - message
                  - name
                  - phase
                  - reason
                  type: object
                type: array
              conditions:
                description: '`Ready`, `Reconciling` and `Stalled`.'
                items:
                  description: One aspect of the Installation's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, in full.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this condition
                        describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: '`True` or `False`.'
                      type: string
                    type:
                      description: '`Ready`, `Reconciling` or `Stalled`.'
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              plan:
                description: The changes still to be made.
                nullable: true
                properties:
                  hash:
                    description: What the annotation `stanchion.dev/approved-plan`
                      must be set to, to approve this plan.
                    type: string
                  steps:
                    description: The hops and uninstalls still to come, in an order
                      in which they can run.
                    items:
                      description: One hop or uninstall.
                      properties:
                        action:
                          description: '`Install`, `Upgrade`, `Downgrade`, `Update`
                            (same version) or `Uninstall`.'
                          enum:
                          - Install
                          - Upgrade
                          - Downgrade
                          - Update
                          - Uninstall
                          type: string
                        component:
                          description: The component's name.
                          type: string
                        from:
                          description: The version before.
                          maxLength: 128
                          nullable: true
                          pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                          type: string
                        migrations:
                          description: The migrations that are due.
                          items:
                            type: string
                          type: array
                        to:
                          description: The version after.
                          maxLength: 128
                          nullable: true
                          pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                          type: string
                        unchecked:
                          description: What preflight could not check yet, and why.
                            Known only for a component's next hop.
                          items:
                            type: string
                          type: array
                      required:
                      - action
                      - component
                      type: object
                    type: array
                required:
                - hash
                - steps
                type: object
              ready:
                description: 'How many components are ready, of how many: `2/3`.'
                type: string
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: Installation
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: stanchion
    app.kubernetes.io/version: 0.1.0
  name: installationsets.stanchion.dev
spec:
  group: stanchion.dev
  names:
    categories:
    - stanchion
    kind: InstallationSet
    plural: installationsets
    shortNames:
    - stset
    singular: installationset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.ready
      name: Clusters
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One Installation for each of many clusters, changed in waves.
        properties:
          spec:
            description: One Installation for each of many clusters, changed in waves.
            properties:
              clusterSelector:
                description: |-
                  The labels of the kubeconfig Secrets of this namespace, one for each cluster. A cluster whose
                  Secret vanishes or stops matching is orphaned, never uninstalled. That waits for consent if
                  an edit of this field is the cause, or if several clusters and over a quarter leave at once.
                properties:
                  matchExpressions:
                    description: Tests that must all pass.
                    items:
                      description: A test of one label.
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: '`In`, `NotIn`, `Exists` or `DoesNotExist`.'
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: For `In` and `NotIn`, the values.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all have these values.
                    type: object
                type: object
              overrides:
                description: Changes to the template for some clusters, applied in
                  order.
                items:
                  description: What differs from the template on some clusters.
                  properties:
                    components:
                      description: |-
                        Merged into the template's components by name; a new name adds a component. `values` and
                        `variables` merge key by key, and any other field replaces the template's.
                      items:
                        description: One piece of software at one version.
                        properties:
                          adopt:
                            description: Take over objects that already exist, though
                              never from a live component.
                            type: boolean
                          adoptedVersion:
                            description: The version that runs before adoption, where
                              no Helm release or Provider object says so.
                            maxLength: 128
                            nullable: true
                            pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                            type: string
                          allow:
                            description: Consent to risky changes, each good only
                              while its version is asked for.
                            items:
                              description: Consent to one kind of risky change.
                              properties:
                                action:
                                  description: |-
                                    `Downgrade`; `Recreate` (replace objects whose immutable fields change); `UnsafeCrdChange`;
                                    or `MassPrune` (drop over half of ten or more objects, or all).
                                  enum:
                                  - Downgrade
                                  - Recreate
                                  - UnsafeCrdChange
                                  - MassPrune
                                  type: string
                                version:
                                  description: The version for which the consent is
                                    given.
                                  maxLength: 128
                                  pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                                  type: string
                              required:
                              - action
                              - version
                              type: object
                            type: array
                          bundle:
                            description: |-
                              The Bundle that describes it: in this namespace, else the operator's, else the built-in
                              catalog. Default: the component's name.
                            nullable: true
                            type: string
                          conversionWebhook:
                            description: 'With `only`: where the CRDs that convert
                              by a webhook now find it.'
                            nullable: true
                            properties:
                              caSecretRef:
                                description: |-
                                  A Secret of this namespace whose `ca.crt` signed the webhook's certificate. Default: the API
                                  server's own roots.
                                nullable: true
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              url:
                                description: An `https://` URL that the target's API
                                  server can reach. With no path, each CRD keeps its
                                  own.
                                maxLength: 2048
                                pattern: ^https://[^/?#@\s]+(/[^?#\s]*)?$
                                type: string
                            required:
                            - url
                            type: object
                          dependsOn:
                            description: 'Components that must be healthy first: `name`,
                              or `installation/name` in this namespace.'
                            items:
                              type: string
                            type: array
                          digest:
                            description: |-
                              The SHA-256 of the source at this version. Without one here or in the Bundle, the first one
                              seen is recorded, and other bytes are refused.
                            maxLength: 71
                            nullable: true
                            pattern: ^sha256:[0-9a-fA-F]{64}$
                            type: string
                          drift:
                            description: What to do when live objects differ from
                              what was applied.
                            properties:
                              ignore:
                                description: Fields that others may change. Neither
                                  a repair nor an upgrade undoes such a change.
                                items:
                                  description: Fields of some objects that are not
                                    drift.
                                  properties:
                                    paths:
                                      description: JSON pointers, such as `/spec/replicas`.
                                      items:
                                        maxLength: 1024
                                        pattern: ^/
                                        type: string
                                      minItems: 1
                                      type: array
                                    target:
                                      description: 'The objects. Default: all of the
                                        component''s.'
                                      properties:
                                        apiVersion:
                                          description: Only objects of this version's
                                            API group.
                                          nullable: true
                                          type: string
                                        kind:
                                          description: Only objects of this kind.
                                          nullable: true
                                          type: string
                                        labelSelector:
                                          description: Only objects whose rendered
                                            labels match this selector.
                                          nullable: true
                                          type: string
                                        name:
                                          description: Only objects of this name.
                                          nullable: true
                                          type: string
                                        namespace:
                                          description: Only objects in this namespace.
                                          nullable: true
                                          type: string
                                      type: object
                                  required:
                                  - paths
                                  type: object
                                type: array
                              mode:
                                description: '`Correct` (default) repairs drift, `Report`
                                  only says so, `Disabled` does neither.'
                                enum:
                                - Correct
                                - Report
                                - Disabled
                                type: string
                            type: object
                          name:
                            description: Unique in this Installation.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: |-
                              The namespace of objects that name none; created if missing. Default: the Bundle's, else the
                              component's name. It cannot change once installed.
                            maxLength: 63
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          onFailure:
                            description: 'What a failed upgrade does: `Rollback` (default)
                              or `Hold`.'
                            enum:
                            - Rollback
                            - Hold
                            type: string
                          only:
                            description: '`CustomResourceDefinitions` installs just
                              those, for a cluster whose controller runs elsewhere.'
                            enum:
                            - CustomResourceDefinitions
                            - null
                            nullable: true
                            type: string
                          patches:
                            description: Kustomize patches, applied after rendering.
                            items:
                              description: An entry of a kustomization's `patches`.
                              properties:
                                patch:
                                  description: A strategic merge patch or a JSON 6902
                                    patch, as YAML.
                                  type: string
                                target:
                                  description: 'The objects to patch. Default: the
                                    one that a strategic merge patch names.'
                                  nullable: true
                                  properties:
                                    annotationSelector:
                                      description: A selector on annotations.
                                      nullable: true
                                      type: string
                                    group:
                                      description: The API group.
                                      nullable: true
                                      type: string
                                    kind:
                                      description: The kind.
                                      nullable: true
                                      type: string
                                    labelSelector:
                                      description: A label selector.
                                      nullable: true
                                      type: string
                                    name:
                                      description: The name, as a regular expression.
                                      nullable: true
                                      type: string
                                    namespace:
                                      description: The namespace, as a regular expression.
                                      nullable: true
                                      type: string
                                    version:
                                      description: The API version.
                                      nullable: true
                                      type: string
                                  type: object
                              required:
                              - patch
                              type: object
                            type: array
                          releaseName:
                            description: 'The Helm release name. Default: the component''s
                              name. It cannot change once installed.'
                            nullable: true
                            type: string
                          source:
                            description: Where it comes from, when there is no Bundle.
                            nullable: true
                            properties:
                              caSecretRef:
                                description: A Secret of this namespace whose `ca.crt`
                                  is trusted on top of the system's roots.
                                nullable: true
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              configMapRef:
                                description: 'A ConfigMap of this namespace: its keys
                                  in order, with gzip allowed in `binaryData`.'
                                nullable: true
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              credentialsSecretRef:
                                description: A Secret of this namespace with `username`
                                  and `password`, `token`, or `.dockerconfigjson`.
                                nullable: true
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              helm:
                                description: A Helm chart.
                                nullable: true
                                properties:
                                  chart:
                                    description: The chart's name.
                                    type: string
                                  repository:
                                    description: The URL of a repository with an `index.yaml`,
                                      or `oci://registry/path`.
                                    maxLength: 2048
                                    pattern: ^(https?|oci)://
                                    type: string
                                required:
                                - chart
                                - repository
                                type: object
                              oci:
                                description: An OCI artifact, as `oci://registry/repository`.
                                  The tag is the version.
                                maxLength: 2048
                                nullable: true
                                type: string
                              path:
                                description: The file or folder to use, inside an
                                  archive.
                                nullable: true
                                type: string
                              url:
                                description: An HTTP(S) URL of YAML, JSON or a `.tar.gz`.
                                  Plain `http://` needs a digest.
                                maxLength: 2048
                                nullable: true
                                pattern: ^https?://
                                type: string
                              verify:
                                description: Require a cosign signature.
                                nullable: true
                                properties:
                                  publicKeySecretRef:
                                    description: A Secret of this namespace whose
                                      keys that end in `.pub` are cosign public keys.
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 253
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                required:
                                - publicKeySecretRef
                                type: object
                            type: object
                          suspend:
                            description: Leave this component alone.
                            type: boolean
                          timeout:
                            description: 'How long a hop may take to become healthy,
                              and each migration step or hook. Default: `10m`.'
                            maxLength: 32
                            minLength: 2
                            nullable: true
                            pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$
                            type: string
                          values:
                            description: Chart values, laid over the Bundle's and
                              over `valuesFrom`.
                            nullable: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          valuesFrom:
                            description: Chart values from Secrets and ConfigMaps
                              of this namespace, in order.
                            items:
                              description: A YAML map of values in a Secret or a ConfigMap.
                              maxProperties: 1
                              minProperties: 1
                              properties:
                                configMapRef:
                                  description: A key of a ConfigMap.
                                  nullable: true
                                  properties:
                                    key:
                                      description: 'The key. Default: `values.yaml`.'
                                      nullable: true
                                      type: string
                                    name:
                                      description: The object's name.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                secretRef:
                                  description: A key of a Secret.
                                  nullable: true
                                  properties:
                                    key:
                                      description: 'The key. Default: `values.yaml`.'
                                      nullable: true
                                      type: string
                                    name:
                                      description: The object's name.
                                      type: string
                                  required:
                                  - name
                                  type: object
                              type: object
                            maxItems: 64
                            type: array
                          variables:
                            additionalProperties:
                              type: string
                            description: Values for `${VAR}` in providers and plain
                              manifests, laid over `variablesFrom`.
                            type: object
                          variablesFrom:
                            description: Variables from the keys of Secrets and ConfigMaps
                              of this namespace, in order.
                            items:
                              description: A Secret or a ConfigMap whose keys are
                                variables.
                              maxProperties: 1
                              minProperties: 1
                              properties:
                                configMapRef:
                                  description: A ConfigMap.
                                  nullable: true
                                  properties:
                                    name:
                                      description: The object's name.
                                      maxLength: 253
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  type: object
                                secretRef:
                                  description: A Secret.
                                  nullable: true
                                  properties:
                                    name:
                                      description: The object's name.
                                      maxLength: 253
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  type: object
                              type: object
                            maxItems: 64
                            type: array
                          version:
                            description: The exact SemVer version. A leading `v` is
                              the same version.
                            maxLength: 128
                            nullable: true
                            pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                            type: string
                          wait:
                            description: 'Whether to wait for health. With `false`,
                              applied counts as healthy. Default: `true`.'
                            nullable: true
                            type: boolean
                        required:
                        - name
                        type: object
                      maxItems: 500
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    selector:
                      description: The labels of those clusters' Secrets.
                      properties:
                        matchExpressions:
                          description: Tests that must all pass.
                          items:
                            description: A test of one label.
                            properties:
                              key:
                                description: The label.
                                type: string
                              operator:
                                description: '`In`, `NotIn`, `Exists` or `DoesNotExist`.'
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: For `In` and `NotIn`, the values.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all have these values.
                          type: object
                      type: object
                  required:
                  - components
                  - selector
                  type: object
                maxItems: 128
                type: array
              rollout:
                description: 'The order and pace in which clusters are changed. Default:
                  all at once.'
                properties:
                  waves:
                    description: A cluster is in the first wave that selects it. Those
                      in none come last, all at once.
                    items:
                      description: Clusters that are changed before those of the next
                        wave.
                      properties:
                        maxConcurrent:
                          description: 'How many of its clusters change at a time.
                            Default: all.'
                          format: int32
                          maximum: 100000
                          minimum: 1
                          nullable: true
                          type: integer
                        selector:
                          description: 'The labels of its clusters'' Secrets. Default:
                            all that are in no earlier wave.'
                          properties:
                            matchExpressions:
                              description: Tests that must all pass.
                              items:
                                description: A test of one label.
                                properties:
                                  key:
                                    description: The label.
                                    type: string
                                  operator:
                                    description: '`In`, `NotIn`, `Exists` or `DoesNotExist`.'
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: For `In` and `NotIn`, the values.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must all have these values.
                              type: object
                          type: object
                        soak:
                          description: 'How long each of its clusters must have been
                            ready before the next wave starts: `30m`.'
                          maxLength: 32
                          minLength: 2
                          nullable: true
                          pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$
                          type: string
                      type: object
                    maxItems: 64
                    type: array
                type: object
              template:
                description: The spec of each cluster's Installation, without `target`.
                properties:
                  approval:
                    description: |-
                      `Automatic` (default), or `Manual`: changes wait until the annotation
                      `stanchion.dev/approved-plan` equals `status.plan.hash`.
                    enum:
                    - Automatic
                    - Manual
                    type: string
                  components:
                    description: What to install. A component that is removed from
                      this list is uninstalled.
                    items:
                      description: One piece of software at one version.
                      properties:
                        adopt:
                          description: Take over objects that already exist, though
                            never from a live component.
                          type: boolean
                        adoptedVersion:
                          description: The version that runs before adoption, where
                            no Helm release or Provider object says so.
                          maxLength: 128
                          nullable: true
                          pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                          type: string
                        allow:
                          description: Consent to risky changes, each good only while
                            its version is asked for.
                          items:
                            description: Consent to one kind of risky change.
                            properties:
                              action:
                                description: |-
                                  `Downgrade`; `Recreate` (replace objects whose immutable fields change); `UnsafeCrdChange`;
                                  or `MassPrune` (drop over half of ten or more objects, or all).
                                enum:
                                - Downgrade
                                - Recreate
                                - UnsafeCrdChange
                                - MassPrune
                                type: string
                              version:
                                description: The version for which the consent is
                                  given.
                                maxLength: 128
                                pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                                type: string
                            required:
                            - action
                            - version
                            type: object
                          type: array
                        bundle:
                          description: |-
                            The Bundle that describes it: in this namespace, else the operator's, else the built-in
                            catalog. Default: the component's name.
                          nullable: true
                          type: string
                        conversionWebhook:
                          description: 'With `only`: where the CRDs that convert by
                            a webhook now find it.'
                          nullable: true
                          properties:
                            caSecretRef:
                              description: |-
                                A Secret of this namespace whose `ca.crt` signed the webhook's certificate. Default: the API
                                server's own roots.
                              nullable: true
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              type: object
                            url:
                              description: An `https://` URL that the target's API
                                server can reach. With no path, each CRD keeps its
                                own.
                              maxLength: 2048
                              pattern: ^https://[^/?#@\s]+(/[^?#\s]*)?$
                              type: string
                          required:
                          - url
                          type: object
                        dependsOn:
                          description: 'Components that must be healthy first: `name`,
                            or `installation/name` in this namespace.'
                          items:
                            type: string
                          type: array
                        digest:
                          description: |-
                            The SHA-256 of the source at this version. Without one here or in the Bundle, the first one
                            seen is recorded, and other bytes are refused.
                          maxLength: 71
                          nullable: true
                          pattern: ^sha256:[0-9a-fA-F]{64}$
                          type: string
                        drift:
                          description: What to do when live objects differ from what
                            was applied.
                          properties:
                            ignore:
                              description: Fields that others may change. Neither
                                a repair nor an upgrade undoes such a change.
                              items:
                                description: Fields of some objects that are not drift.
                                properties:
                                  paths:
                                    description: JSON pointers, such as `/spec/replicas`.
                                    items:
                                      maxLength: 1024
                                      pattern: ^/
                                      type: string
                                    minItems: 1
                                    type: array
                                  target:
                                    description: 'The objects. Default: all of the
                                      component''s.'
                                    properties:
                                      apiVersion:
                                        description: Only objects of this version's
                                          API group.
                                        nullable: true
                                        type: string
                                      kind:
                                        description: Only objects of this kind.
                                        nullable: true
                                        type: string
                                      labelSelector:
                                        description: Only objects whose rendered labels
                                          match this selector.
                                        nullable: true
                                        type: string
                                      name:
                                        description: Only objects of this name.
                                        nullable: true
                                        type: string
                                      namespace:
                                        description: Only objects in this namespace.
                                        nullable: true
                                        type: string
                                    type: object
                                required:
                                - paths
                                type: object
                              type: array
                            mode:
                              description: '`Correct` (default) repairs drift, `Report`
                                only says so, `Disabled` does neither.'
                              enum:
                              - Correct
                              - Report
                              - Disabled
                              type: string
                          type: object
                        name:
                          description: Unique in this Installation.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: |-
                            The namespace of objects that name none; created if missing. Default: the Bundle's, else the
                            component's name. It cannot change once installed.
                          maxLength: 63
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        onFailure:
                          description: 'What a failed upgrade does: `Rollback` (default)
                            or `Hold`.'
                          enum:
                          - Rollback
                          - Hold
                          type: string
                        only:
                          description: '`CustomResourceDefinitions` installs just
                            those, for a cluster whose controller runs elsewhere.'
                          enum:
                          - CustomResourceDefinitions
                          - null
                          nullable: true
                          type: string
                        patches:
                          description: Kustomize patches, applied after rendering.
                          items:
                            description: An entry of a kustomization's `patches`.
                            properties:
                              patch:
                                description: A strategic merge patch or a JSON 6902
                                  patch, as YAML.
                                type: string
                              target:
                                description: 'The objects to patch. Default: the one
                                  that a strategic merge patch names.'
                                nullable: true
                                properties:
                                  annotationSelector:
                                    description: A selector on annotations.
                                    nullable: true
                                    type: string
                                  group:
                                    description: The API group.
                                    nullable: true
                                    type: string
                                  kind:
                                    description: The kind.
                                    nullable: true
                                    type: string
                                  labelSelector:
                                    description: A label selector.
                                    nullable: true
                                    type: string
                                  name:
                                    description: The name, as a regular expression.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: The namespace, as a regular expression.
                                    nullable: true
                                    type: string
                                  version:
                                    description: The API version.
                                    nullable: true
                                    type: string
                                type: object
                            required:
                            - patch
                            type: object
                          type: array
                        releaseName:
                          description: 'The Helm release name. Default: the component''s
                            name. It cannot change once installed.'
                          nullable: true
                          type: string
                        source:
                          description: Where it comes from, when there is no Bundle.
                          nullable: true
                          properties:
                            caSecretRef:
                              description: A Secret of this namespace whose `ca.crt`
                                is trusted on top of the system's roots.
                              nullable: true
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              type: object
                            configMapRef:
                              description: 'A ConfigMap of this namespace: its keys
                                in order, with gzip allowed in `binaryData`.'
                              nullable: true
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              type: object
                            credentialsSecretRef:
                              description: A Secret of this namespace with `username`
                                and `password`, `token`, or `.dockerconfigjson`.
                              nullable: true
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              type: object
                            helm:
                              description: A Helm chart.
                              nullable: true
                              properties:
                                chart:
                                  description: The chart's name.
                                  type: string
                                repository:
                                  description: The URL of a repository with an `index.yaml`,
                                    or `oci://registry/path`.
                                  maxLength: 2048
                                  pattern: ^(https?|oci)://
                                  type: string
                              required:
                              - chart
                              - repository
                              type: object
                            oci:
                              description: An OCI artifact, as `oci://registry/repository`.
                                The tag is the version.
                              maxLength: 2048
                              nullable: true
                              type: string
                            path:
                              description: The file or folder to use, inside an archive.
                              nullable: true
                              type: string
                            url:
                              description: An HTTP(S) URL of YAML, JSON or a `.tar.gz`.
                                Plain `http://` needs a digest.
                              maxLength: 2048
                              nullable: true
                              pattern: ^https?://
                              type: string
                            verify:
                              description: Require a cosign signature.
                              nullable: true
                              properties:
                                publicKeySecretRef:
                                  description: A Secret of this namespace whose keys
                                    that end in `.pub` are cosign public keys.
                                  properties:
                                    name:
                                      description: The object's name.
                                      maxLength: 253
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  type: object
                              required:
                              - publicKeySecretRef
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - message: give exactly one of url, helm, oci and configMapRef
                            rule: '(has(self.url) ? 1 : 0) + (has(self.helm) ? 1 :
                              0) + (has(self.oci) ? 1 : 0) + (has(self.configMapRef)
                              ? 1 : 0) == 1'
                        suspend:
                          description: Leave this component alone.
                          type: boolean
                        timeout:
                          description: 'How long a hop may take to become healthy,
                            and each migration step or hook. Default: `10m`.'
                          maxLength: 32
                          minLength: 2
                          nullable: true
                          pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$
                          type: string
                        values:
                          description: Chart values, laid over the Bundle's and over
                            `valuesFrom`.
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        valuesFrom:
                          description: Chart values from Secrets and ConfigMaps of
                            this namespace, in order.
                          items:
                            description: A YAML map of values in a Secret or a ConfigMap.
                            maxProperties: 1
                            minProperties: 1
                            properties:
                              configMapRef:
                                description: A key of a ConfigMap.
                                nullable: true
                                properties:
                                  key:
                                    description: 'The key. Default: `values.yaml`.'
                                    nullable: true
                                    type: string
                                  name:
                                    description: The object's name.
                                    type: string
                                required:
                                - name
                                type: object
                              secretRef:
                                description: A key of a Secret.
                                nullable: true
                                properties:
                                  key:
                                    description: 'The key. Default: `values.yaml`.'
                                    nullable: true
                                    type: string
                                  name:
                                    description: The object's name.
                                    type: string
                                required:
                                - name
                                type: object
                            type: object
                          maxItems: 64
                          type: array
                        variables:
                          additionalProperties:
                            type: string
                          description: Values for `${VAR}` in providers and plain
                            manifests, laid over `variablesFrom`.
                          type: object
                        variablesFrom:
                          description: Variables from the keys of Secrets and ConfigMaps
                            of this namespace, in order.
                          items:
                            description: A Secret or a ConfigMap whose keys are variables.
                            maxProperties: 1
                            minProperties: 1
                            properties:
                              configMapRef:
                                description: A ConfigMap.
                                nullable: true
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              secretRef:
                                description: A Secret.
                                nullable: true
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                            type: object
                          maxItems: 64
                          type: array
                        version:
                          description: The exact SemVer version. A leading `v` is
                            the same version.
                          maxLength: 128
                          nullable: true
                          pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                          type: string
                        wait:
                          description: 'Whether to wait for health. With `false`,
                            applied counts as healthy. Default: `true`.'
                          nullable: true
                          type: boolean
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: give bundle or source, not both
                        rule: '!(has(self.bundle) && has(self.source))'
                      - message: 'adoptedVersion needs adopt: true'
                        rule: '!has(self.adoptedVersion) || (has(self.adopt) && self.adopt)'
                      - message: 'conversionWebhook needs only: CustomResourceDefinitions'
                        rule: '!has(self.conversionWebhook) || has(self.only)'
                    maxItems: 500
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  deletionPolicy:
                    description: |-
                      What uninstalling does. `Delete` (default) keeps CRDs, Namespaces, volumes and objects marked
                      to keep; `Orphan` deletes nothing; `Purge` keeps only what another component still uses.
                    enum:
                    - Delete
                    - Orphan
                    - Purge
                    type: string
                  mirrors:
                    description: Prefix rewrites of sources and images, for air gaps.
                    properties:
                      caSecretRef:
                        description: A Secret of this namespace whose `ca.crt` is
                          trusted for the mirrors of sources, and for them alone.
                        nullable: true
                        properties:
                          name:
                            description: The object's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      images:
                        description: Rewrites of the images in pod templates. The
                          longest matching prefix wins.
                        items:
                          description: One prefix rewrite.
                          properties:
                            from:
                              description: The prefix to replace.
                              minLength: 1
                              type: string
                            to:
                              description: What replaces it.
                              minLength: 1
                              type: string
                          required:
                          - from
                          - to
                          type: object
                        type: array
                      sources:
                        description: Rewrites of the URLs that sources are fetched
                          from. The longest matching prefix wins.
                        items:
                          description: One prefix rewrite.
                          properties:
                            from:
                              description: The prefix to replace.
                              minLength: 1
                              type: string
                            to:
                              description: What replaces it.
                              minLength: 1
                              type: string
                          required:
                          - from
                          - to
                          type: object
                        type: array
                    type: object
                  serviceAccountName:
                    description: |-
                      The ServiceAccount of this namespace to act as. Default: `default`, except in the operator's
                      namespace, where the default is the operator's own rights. Whoever may write an Installation
                      may name any ServiceAccount of its namespace.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  stack:
                    description: |-
                      A Stack, in this namespace or else the operator's. It supplies bundle, version and digest to
                      the components that give no version.
                    nullable: true
                    type: string
                  suspend:
                    description: 'Touch nothing: no install, upgrade, repair or uninstall.'
                    type: boolean
                  windows:
                    description: |-
                      Changes to installed components start only inside one of these windows. First installs and
                      drift repair do not wait.
                    items:
                      description: A recurring time in which changes may start.
                      properties:
                        duration:
                          description: 'How long it stays open: `4h`.'
                          maxLength: 32
                          minLength: 2
                          pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$
                          type: string
                        schedule:
                          description: 'When the window opens, as five cron fields:
                            `0 2 * * SAT`.'
                          maxLength: 128
                          type: string
                        timeZone:
                          description: 'The IANA time zone of the schedule. Default:
                            UTC.'
                          nullable: true
                          type: string
                      required:
                      - duration
                      - schedule
                      type: object
                    maxItems: 32
                    type: array
                required:
                - components
                type: object
                x-kubernetes-validations:
                - message: every component needs a version, unless spec.stack supplies
                    it
                  rule: has(self.stack) || self.components.all(c, has(c.version))
            required:
            - clusterSelector
            - template
            type: object
            x-kubernetes-validations:
            - message: clusterSelector must name at least one label
              rule: (has(self.clusterSelector.matchLabels) && size(self.clusterSelector.matchLabels)
                > 0) || (has(self.clusterSelector.matchExpressions) && size(self.clusterSelector.matchExpressions)
                > 0)
          status:
            default:
              observedGeneration: -1
            description: What runs where, and how far the rollout has got.
            nullable: true
            properties:
              conditions:
                description: '`Ready`, `Reconciling` and `Stalled`.'
                items:
                  description: One aspect of the Installation's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, in full.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this condition
                        describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: '`True` or `False`.'
                      type: string
                    type:
                      description: '`Ready`, `Reconciling` or `Stalled`.'
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              departing:
                description: The first 50 clusters that are no longer selected, and
                  still have their Installations.
                items:
                  description: A cluster whose Secret is gone, or no longer matches.
                  properties:
                    cluster:
                      description: The name of its kubeconfig Secret.
                      type: string
                    installation:
                      description: The name of its Installation.
                      type: string
                    leavesAt:
                      description: When it will be orphaned. Absent while that waits
                        for consent, or the set is suspended.
                      format: date-time
                      nullable: true
                      type: string
                  required:
                  - cluster
                  - installation
                  type: object
                type: array
              lagging:
                description: The first 50 of the other clusters, failures first.
                items:
                  description: A cluster that is not ready with the spec now asked
                    of it.
                  properties:
                    cluster:
                      description: The name of its kubeconfig Secret.
                      type: string
                    installation:
                      description: The name of its Installation.
                      type: string
                    message:
                      description: Why, in full.
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    wave:
                      description: Its wave, from 1.
                      format: int64
                      type: integer
                  required:
                  - cluster
                  - installation
                  - message
                  - reason
                  - wave
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              ready:
                description: 'How many clusters are ready with the spec now asked
                  of them, of how many: `7/9`.'
                type: string
              versions:
                description: Which versions run on how many clusters.
                items:
                  description: One version of one component.
                  properties:
                    clusters:
                      description: On how many clusters.
                      format: int64
                      type: integer
                    component:
                      description: The component's name.
                      type: string
                    version:
                      description: The version that last became healthy.
                      maxLength: 128
                      pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                      type: string
                  required:
                  - clusters
                  - component
                  - version
                  type: object
                type: array
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: InstallationSet
        type: object
        x-kubernetes-validations:
        - message: the name goes into a label, and may have 63 characters at most
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: stanchion
    app.kubernetes.io/version: 0.1.0
  name: stacks.stanchion.dev
spec:
  group: stanchion.dev
  names:
    categories:
    - stanchion
    kind: Stack
    plural: stacks
    shortNames:
    - ststack
    singular: stack
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A set of versions that were tested together. It cannot be changed.
        properties:
          spec:
            description: A set of versions that were tested together.
            properties:
              components:
                description: The versions. An Installation takes only those of the
                  components that it lists.
                items:
                  description: One component's version.
                  properties:
                    bundle:
                      description: 'Its Bundle. Default: the component''s name.'
                      nullable: true
                      type: string
                    digest:
                      description: The SHA-256 of its source at that version.
                      maxLength: 71
                      nullable: true
                      pattern: ^sha256:[0-9a-fA-F]{64}$
                      type: string
                    name:
                      description: The name of the component in an Installation.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    version:
                      description: Its exact version.
                      maxLength: 128
                      pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                      type: string
                  required:
                  - name
                  - version
                  type: object
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - components
            type: object
            x-kubernetes-validations:
            - message: a Stack cannot be changed; make a new one
              rule: self == oldSelf
        required:
        - spec
        title: Stack
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: stanchion
    app.kubernetes.io/version: 0.1.0
  name: virtualclusters.stanchion.dev
spec:
  group: stanchion.dev
  names:
    categories:
    - stanchion
    kind: VirtualCluster
    plural: virtualclusters
    shortNames:
    - stvc
    singular: virtualcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .spec.parent
      name: Parent
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.endpoint
      name: Endpoint
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A virtual cluster that Stanchion installs, upgrades and fills
          with components.
        properties:
          spec:
            description: A virtual cluster, and the components inside it.
            properties:
              bundle:
                description: |-
                  The Bundle that describes the chart: in this namespace, else the operator's, else the
                  built-in catalog. Default: `vcluster`.
                nullable: true
                type: string
              components:
                description: What to install inside. A component that is removed from
                  this list is uninstalled.
                items:
                  description: One piece of software at one version.
                  properties:
                    adopt:
                      description: Take over objects that already exist, though never
                        from a live component.
                      type: boolean
                    adoptedVersion:
                      description: The version that runs before adoption, where no
                        Helm release or Provider object says so.
                      maxLength: 128
                      nullable: true
                      pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                      type: string
                    allow:
                      description: Consent to risky changes, each good only while
                        its version is asked for.
                      items:
                        description: Consent to one kind of risky change.
                        properties:
                          action:
                            description: |-
                              `Downgrade`; `Recreate` (replace objects whose immutable fields change); `UnsafeCrdChange`;
                              or `MassPrune` (drop over half of ten or more objects, or all).
                            enum:
                            - Downgrade
                            - Recreate
                            - UnsafeCrdChange
                            - MassPrune
                            type: string
                          version:
                            description: The version for which the consent is given.
                            maxLength: 128
                            pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                            type: string
                        required:
                        - action
                        - version
                        type: object
                      type: array
                    bundle:
                      description: |-
                        The Bundle that describes it: in this namespace, else the operator's, else the built-in
                        catalog. Default: the component's name.
                      nullable: true
                      type: string
                    conversionWebhook:
                      description: 'With `only`: where the CRDs that convert by a
                        webhook now find it.'
                      nullable: true
                      properties:
                        caSecretRef:
                          description: |-
                            A Secret of this namespace whose `ca.crt` signed the webhook's certificate. Default: the API
                            server's own roots.
                          nullable: true
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        url:
                          description: An `https://` URL that the target's API server
                            can reach. With no path, each CRD keeps its own.
                          maxLength: 2048
                          pattern: ^https://[^/?#@\s]+(/[^?#\s]*)?$
                          type: string
                      required:
                      - url
                      type: object
                    dependsOn:
                      description: 'Components that must be healthy first: `name`,
                        or `installation/name` in this namespace.'
                      items:
                        type: string
                      type: array
                    digest:
                      description: |-
                        The SHA-256 of the source at this version. Without one here or in the Bundle, the first one
                        seen is recorded, and other bytes are refused.
                      maxLength: 71
                      nullable: true
                      pattern: ^sha256:[0-9a-fA-F]{64}$
                      type: string
                    drift:
                      description: What to do when live objects differ from what was
                        applied.
                      properties:
                        ignore:
                          description: Fields that others may change. Neither a repair
                            nor an upgrade undoes such a change.
                          items:
                            description: Fields of some objects that are not drift.
                            properties:
                              paths:
                                description: JSON pointers, such as `/spec/replicas`.
                                items:
                                  maxLength: 1024
                                  pattern: ^/
                                  type: string
                                minItems: 1
                                type: array
                              target:
                                description: 'The objects. Default: all of the component''s.'
                                properties:
                                  apiVersion:
                                    description: Only objects of this version's API
                                      group.
                                    nullable: true
                                    type: string
                                  kind:
                                    description: Only objects of this kind.
                                    nullable: true
                                    type: string
                                  labelSelector:
                                    description: Only objects whose rendered labels
                                      match this selector.
                                    nullable: true
                                    type: string
                                  name:
                                    description: Only objects of this name.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: Only objects in this namespace.
                                    nullable: true
                                    type: string
                                type: object
                            required:
                            - paths
                            type: object
                          type: array
                        mode:
                          description: '`Correct` (default) repairs drift, `Report`
                            only says so, `Disabled` does neither.'
                          enum:
                          - Correct
                          - Report
                          - Disabled
                          type: string
                      type: object
                    name:
                      description: Unique in this Installation.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    namespace:
                      description: |-
                        The namespace of objects that name none; created if missing. Default: the Bundle's, else the
                        component's name. It cannot change once installed.
                      maxLength: 63
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    onFailure:
                      description: 'What a failed upgrade does: `Rollback` (default)
                        or `Hold`.'
                      enum:
                      - Rollback
                      - Hold
                      type: string
                    only:
                      description: '`CustomResourceDefinitions` installs just those,
                        for a cluster whose controller runs elsewhere.'
                      enum:
                      - CustomResourceDefinitions
                      - null
                      nullable: true
                      type: string
                    patches:
                      description: Kustomize patches, applied after rendering.
                      items:
                        description: An entry of a kustomization's `patches`.
                        properties:
                          patch:
                            description: A strategic merge patch or a JSON 6902 patch,
                              as YAML.
                            type: string
                          target:
                            description: 'The objects to patch. Default: the one that
                              a strategic merge patch names.'
                            nullable: true
                            properties:
                              annotationSelector:
                                description: A selector on annotations.
                                nullable: true
                                type: string
                              group:
                                description: The API group.
                                nullable: true
                                type: string
                              kind:
                                description: The kind.
                                nullable: true
                                type: string
                              labelSelector:
                                description: A label selector.
                                nullable: true
                                type: string
                              name:
                                description: The name, as a regular expression.
                                nullable: true
                                type: string
                              namespace:
                                description: The namespace, as a regular expression.
                                nullable: true
                                type: string
                              version:
                                description: The API version.
                                nullable: true
                                type: string
                            type: object
                        required:
                        - patch
                        type: object
                      type: array
                    releaseName:
                      description: 'The Helm release name. Default: the component''s
                        name. It cannot change once installed.'
                      nullable: true
                      type: string
                    source:
                      description: Where it comes from, when there is no Bundle.
                      nullable: true
                      properties:
                        caSecretRef:
                          description: A Secret of this namespace whose `ca.crt` is
                            trusted on top of the system's roots.
                          nullable: true
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        configMapRef:
                          description: 'A ConfigMap of this namespace: its keys in
                            order, with gzip allowed in `binaryData`.'
                          nullable: true
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        credentialsSecretRef:
                          description: A Secret of this namespace with `username`
                            and `password`, `token`, or `.dockerconfigjson`.
                          nullable: true
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        helm:
                          description: A Helm chart.
                          nullable: true
                          properties:
                            chart:
                              description: The chart's name.
                              type: string
                            repository:
                              description: The URL of a repository with an `index.yaml`,
                                or `oci://registry/path`.
                              maxLength: 2048
                              pattern: ^(https?|oci)://
                              type: string
                          required:
                          - chart
                          - repository
                          type: object
                        oci:
                          description: An OCI artifact, as `oci://registry/repository`.
                            The tag is the version.
                          maxLength: 2048
                          nullable: true
                          type: string
                        path:
                          description: The file or folder to use, inside an archive.
                          nullable: true
                          type: string
                        url:
                          description: An HTTP(S) URL of YAML, JSON or a `.tar.gz`.
                            Plain `http://` needs a digest.
                          maxLength: 2048
                          nullable: true
                          pattern: ^https?://
                          type: string
                        verify:
                          description: Require a cosign signature.
                          nullable: true
                          properties:
                            publicKeySecretRef:
                              description: A Secret of this namespace whose keys that
                                end in `.pub` are cosign public keys.
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              type: object
                          required:
                          - publicKeySecretRef
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of url, helm, oci and configMapRef
                        rule: '(has(self.url) ? 1 : 0) + (has(self.helm) ? 1 : 0)
                          + (has(self.oci) ? 1 : 0) + (has(self.configMapRef) ? 1
                          : 0) == 1'
                    suspend:
                      description: Leave this component alone.
                      type: boolean
                    timeout:
                      description: 'How long a hop may take to become healthy, and
                        each migration step or hook. Default: `10m`.'
                      maxLength: 32
                      minLength: 2
                      nullable: true
                      pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$
                      type: string
                    values:
                      description: Chart values, laid over the Bundle's and over `valuesFrom`.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    valuesFrom:
                      description: Chart values from Secrets and ConfigMaps of this
                        namespace, in order.
                      items:
                        description: A YAML map of values in a Secret or a ConfigMap.
                        maxProperties: 1
                        minProperties: 1
                        properties:
                          configMapRef:
                            description: A key of a ConfigMap.
                            nullable: true
                            properties:
                              key:
                                description: 'The key. Default: `values.yaml`.'
                                nullable: true
                                type: string
                              name:
                                description: The object's name.
                                type: string
                            required:
                            - name
                            type: object
                          secretRef:
                            description: A key of a Secret.
                            nullable: true
                            properties:
                              key:
                                description: 'The key. Default: `values.yaml`.'
                                nullable: true
                                type: string
                              name:
                                description: The object's name.
                                type: string
                            required:
                            - name
                            type: object
                        type: object
                      maxItems: 64
                      type: array
                    variables:
                      additionalProperties:
                        type: string
                      description: Values for `${VAR}` in providers and plain manifests,
                        laid over `variablesFrom`.
                      type: object
                    variablesFrom:
                      description: Variables from the keys of Secrets and ConfigMaps
                        of this namespace, in order.
                      items:
                        description: A Secret or a ConfigMap whose keys are variables.
                        maxProperties: 1
                        minProperties: 1
                        properties:
                          configMapRef:
                            description: A ConfigMap.
                            nullable: true
                            properties:
                              name:
                                description: The object's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          secretRef:
                            description: A Secret.
                            nullable: true
                            properties:
                              name:
                                description: The object's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                        type: object
                      maxItems: 64
                      type: array
                    version:
                      description: The exact SemVer version. A leading `v` is the
                        same version.
                      maxLength: 128
                      nullable: true
                      pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                      type: string
                    wait:
                      description: 'Whether to wait for health. With `false`, applied
                        counts as healthy. Default: `true`.'
                      nullable: true
                      type: boolean
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give bundle or source, not both
                    rule: '!(has(self.bundle) && has(self.source))'
                  - message: 'adoptedVersion needs adopt: true'
                    rule: '!has(self.adoptedVersion) || (has(self.adopt) && self.adopt)'
                  - message: 'conversionWebhook needs only: CustomResourceDefinitions'
                    rule: '!has(self.conversionWebhook) || has(self.only)'
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              deletionPolicy:
                description: |-
                  What deleting it does. `Delete` (default) keeps its volumes and its namespace; `Orphan` leaves
                  it running; `Purge` deletes its data too. It waits while a child's policy forbids that. A
                  component that is removed from the list is uninstalled by this policy as well.
                enum:
                - Delete
                - Orphan
                - Purge
                type: string
              digest:
                description: |-
                  The SHA-256 of the chart at this version. Without one here or in the Bundle, the first one
                  seen is recorded, and other bytes are refused.
                maxLength: 71
                nullable: true
                pattern: ^sha256:[0-9a-fA-F]{64}$
                type: string
              mirrors:
                description: Prefix rewrites for an air gap, of its own chart and
                  of its components.
                properties:
                  caSecretRef:
                    description: A Secret of this namespace whose `ca.crt` is trusted
                      for the mirrors of sources, and for them alone.
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  images:
                    description: Rewrites of the images in pod templates. The longest
                      matching prefix wins.
                    items:
                      description: One prefix rewrite.
                      properties:
                        from:
                          description: The prefix to replace.
                          minLength: 1
                          type: string
                        to:
                          description: What replaces it.
                          minLength: 1
                          type: string
                      required:
                      - from
                      - to
                      type: object
                    type: array
                  sources:
                    description: Rewrites of the URLs that sources are fetched from.
                      The longest matching prefix wins.
                    items:
                      description: One prefix rewrite.
                      properties:
                        from:
                          description: The prefix to replace.
                          minLength: 1
                          type: string
                        to:
                          description: What replaces it.
                          minLength: 1
                          type: string
                      required:
                      - from
                      - to
                      type: object
                    type: array
                type: object
              namespace:
                description: |-
                  The namespace that it runs in, on its host. Default: `vc-NAME`, but this namespace for one
                  that runs on this cluster and is declared outside the operator's namespace. It cannot be
                  added, changed or removed later.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              nodeSelector:
                additionalProperties:
                  type: string
                description: Labels of the nodes that run its control plane and its
                  pods. They add to its parent's.
                type: object
              parent:
                description: |-
                  Run inside this VirtualCluster of the same namespace. It cannot be added, changed or removed
                  later.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              serviceAccountName:
                description: |-
                  The ServiceAccount of this namespace to act as. Default: `default`, except in the operator's
                  namespace, where the default is the operator's own rights. Whoever may write a VirtualCluster
                  may name any ServiceAccount of its namespace.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              suspend:
                description: 'Touch nothing: no install, upgrade, repair or deletion.'
                type: boolean
              target:
                description: Run on another cluster. It cannot be added, changed or
                  removed later.
                nullable: true
                properties:
                  kubeconfigSecretRef:
                    description: A Secret of this namespace with that cluster's kubeconfig,
                      whose rights are the ones used there.
                    properties:
                      key:
                        description: 'The key. Default: `value`, else `config`, else
                          `kubeconfig`.'
                        maxLength: 253
                        nullable: true
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                required:
                - kubeconfigSecretRef
                type: object
              values:
                description: Chart values, laid over the Bundle's.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              version:
                description: The exact version of the vcluster chart.
                maxLength: 128
                pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                type: string
            required:
            - version
            type: object
            x-kubernetes-validations:
            - message: give parent or target, not both
              rule: '!(has(self.parent) && has(self.target))'
            - message: every component needs a version
              rule: '!has(self.components) || self.components.all(c, has(c.version))'
            - message: parent cannot be added, changed or removed
              rule: has(self.parent) == has(oldSelf.parent) && (!has(self.parent)
                || self.parent == oldSelf.parent)
            - message: target cannot be added, changed or removed
              rule: has(self.target) == has(oldSelf.target) && (!has(self.target)
                || self.target == oldSelf.target)
            - message: namespace cannot be added, changed or removed
              rule: has(self.__namespace__) == has(oldSelf.__namespace__) && (!has(self.__namespace__)
                || self.__namespace__ == oldSelf.__namespace__)
          status:
            default:
              observedGeneration: -1
            description: What Stanchion last saw of the virtual cluster.
            nullable: true
            properties:
              conditions:
                description: '`Ready`, `Reconciling` and `Stalled`.'
                items:
                  description: One aspect of the Installation's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, in full.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this condition
                        describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: '`True` or `False`.'
                      type: string
                    type:
                      description: '`Ready`, `Reconciling` or `Stalled`.'
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              endpoint:
                description: The address at which its API server answers.
                nullable: true
                type: string
              kubernetesVersion:
                description: The version of its API server, while that answers.
                maxLength: 128
                nullable: true
                pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                type: string
              nodeSelector:
                additionalProperties:
                  type: string
                description: Its own `nodeSelector` together with those of its ancestors.
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              version:
                description: The version of the chart that last became healthy.
                maxLength: 128
                nullable: true
                pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                type: string
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: VirtualCluster
        type: object
        x-kubernetes-validations:
        - message: 'the name also names a Service: start with a letter, and use at
            most 47 letters, digits and dashes'
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,45}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: stanchion
    app.kubernetes.io/version: 0.1.0
  name: stanchion
  namespace: stanchion-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: stanchion
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: stanchion-edit
rules:
- apiGroups:
  - stanchion.dev
  resources:
  - bundles
  - installations
  - installationsets
  - stacks
  - virtualclusters
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: stanchion
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: stanchion-view
rules:
- apiGroups:
  - stanchion.dev
  resources:
  - '*'
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: stanchion
    app.kubernetes.io/version: 0.1.0
  name: stanchion
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- kind: ServiceAccount
  name: stanchion
  namespace: stanchion-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: stanchion
    app.kubernetes.io/version: 0.1.0
  name: stanchion
  namespace: stanchion-system
spec:
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: stanchion
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stanchion
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: stanchion
              topologyKey: kubernetes.io/hostname
            weight: 100
      containers:
      - args:
        - operator
        - --listen
        - 0.0.0.0:8080
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        image: localhost/stanchion:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 20
          timeoutSeconds: 5
        name: operator
        ports:
        - containerPort: 8080
          name: http
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            cpu: "2"
            memory: 512Mi
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tmp
          name: scratch
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: stanchion
      volumes:
      - emptyDir:
          sizeLimit: 2Gi
        name: scratch
