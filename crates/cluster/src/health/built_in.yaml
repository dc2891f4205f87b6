# Health rules for the kinds of well-known projects. The first entry that fits a kind is its rule.
#
#   group     The API group. `*.example.com` stands for the groups below that name.
#   kinds     Default: every kind of the group.
#   exempt    If any test holds, the object is healthy: its controller will not report on it.
#   failed    If any holds, the hop fails at once. List only what the controller does not retry.
#   waiting   If any holds, the object is in progress.
#   healthy   All must hold, and no parent or listener may report a problem. Without this list, the
#             generic rules decide.
#
# A test is one of:
#
#   Ready                                 The condition is True.
#   {condition: Ready, reason: [A, B]}    The condition has one of these reasons.
#   {field: /status/phase, is: [A, B]}    The field has one of these values. `null` is an absent field.
#   {list: parents, has: Accepted}        An entry of that list in the status has the condition.
#   {cel: ..., message: ...}              The expression is true. One that cannot be evaluated is false.

# Argo CD, Events, Rollouts and Workflows
- group: argoproj.io
  kinds: [AnalysisRun, Experiment]
  failed: [{field: /status/phase, is: [Failed, Error]}]
  healthy: [{field: /status/phase, is: [Successful]}]
- group: argoproj.io
  kinds: [ApplicationSet]
  waiting: [ErrorOccurred, RolloutProgressing]
  healthy: [ResourcesUpToDate]
- group: argoproj.io
  kinds: [EventBus, EventSource, Sensor]
  healthy: [Deployed]
- group: argoproj.io
  kinds: [Rollout]
  # A spec is also invalid while a Service that it names is missing, which passes.
  failed: [{condition: Progressing, reason: [RolloutAborted, ProgressDeadlineExceeded]}]
  waiting: [InvalidSpec]
  healthy:
    # Before 1.0 there is no phase.
    - {field: /status/phase, is: [Healthy, null]}
    - cel: >-
        has(self.status.phase) || (self.status.updatedReplicas >= self.spec.?replicas.orValue(1)
        && self.status.availableReplicas >= self.status.updatedReplicas
        && self.status.replicas == self.status.updatedReplicas)
      message: not all of its pods are updated and available

# cert-manager
- group: cert-manager.io
  kinds: [Certificate, ClusterIssuer, Issuer]
  healthy: [Ready]

# CloudNativePG
- group: postgresql.cnpg.io
  kinds: [Cluster]
  exempt: [{field: /metadata/annotations/cnpg.io~1hibernation, is: ["on"]}]
  healthy: [Ready]

# Cluster API. v1beta1 sums up in Ready and v1beta2 in Available, and the generic rules read both.
- group: cluster.x-k8s.io
  kinds: [Cluster]
  exempt: [{field: /spec/paused, is: [true]}]
  failed: [{field: /status/phase, is: [Failed]}]
  waiting: [{field: /status/phase, is: [null, Unknown]}]
- group: cluster.x-k8s.io
  kinds: [Machine]
  failed: [{field: /status/phase, is: [Failed]}]
  healthy: [{field: /status/phase, is: [Running]}]
- group: cluster.x-k8s.io
  kinds: [MachineDeployment]
  exempt: [{field: /spec/paused, is: [true]}]
  # `Failed` may be due to the very machines that the hop replaces, so it is waited out.
  waiting: [{field: /status/phase, is: [null, Unknown]}]
- group: cluster.x-k8s.io
  kinds: [MachinePool]
  # `Scaling` is the phase while an autoscaler outside of Cluster API changes the pool.
  healthy: [{field: /status/phase, is: [Running, Scaling]}]
- group: cluster.x-k8s.io
  kinds: [MachineHealthCheck]
  waiting:
    - cel: self.status.?currentHealthy.orValue(0) < self.status.expectedMachines
      message: not all of its machines are healthy
- group: addons.cluster.x-k8s.io
  kinds: [ClusterResourceSet]
  # A set that selects no cluster never gets the condition.
  waiting:
    - cel: self.status.conditions.exists(c, c.type == 'ResourcesApplied' && c.status != 'True')
      message: its condition ResourcesApplied is not True
- group: controlplane.cluster.x-k8s.io
  kinds: [AWSManagedControlPlane]
  waiting: [EKSControlPlaneCreating, EKSControlPlaneUpdating]
  healthy: [Ready, {field: /status/ready, is: [true]}]

# Crossplane
- group: pkg.crossplane.io
  kinds: [Configuration, Function, Provider]
  healthy: [Installed, Healthy]
- group: apiextensions.crossplane.io
  kinds: [CompositeResourceDefinition]
  healthy: [Established]
- group: "*.aws.crossplane.io"
  exempt: [{field: /metadata/annotations/crossplane.io~1paused, is: ["true"]}]
  healthy: [Synced, Ready]

# Elastic Cloud on Kubernetes
- group: elasticsearch.k8s.elastic.co
  kinds: [Elasticsearch]
  failed: [{field: /status/phase, is: [Invalid]}]
  # A cluster of one node stays yellow, as it has nowhere to put its replica shards.
  waiting:
    - cel: self.status.health == 'yellow' && self.status.availableNodes > 1
      message: status.health is yellow
  healthy: [{field: /status/phase, is: [Ready]}, {field: /status/health, is: [green, yellow]}]
- group: "*.k8s.elastic.co"
  kinds: [Agent, ApmServer, Beat, Kibana, Logstash]
  healthy: [{field: /status/health, is: [green]}]

# External Secrets
- group: external-secrets.io
  kinds: [ClusterExternalSecret, ClusterSecretStore, ExternalSecret, PushSecret, SecretStore]
  healthy: [Ready]

# Flux. Its CRDs default `observedGeneration` to -1, and its conditions are those of kstatus.
- group: "*.toolkit.fluxcd.io"
  exempt: [{field: /spec/suspend, is: [true]}, {field: /spec/type, is: [oci]}]

# Gateway API. A missing backend or certificate may yet appear, so nothing here fails a hop.
- group: gateway.networking.k8s.io
  kinds: [GatewayClass]
  healthy: [Accepted]
- group: gateway.networking.k8s.io
  kinds: [Gateway]
  healthy: [Accepted, Programmed]
- group: gateway.networking.k8s.io
  kinds: [GRPCRoute, HTTPRoute, TCPRoute, TLSRoute, UDPRoute]
  exempt:
    - cel: has(self.spec.rules) && size(self.spec.?parentRefs.orValue([])) == 0
      message: it names no parent, so no controller reports on it
  healthy: [{list: parents, has: Accepted}]

# GitOps Promoter. A commit that awaits promotion is its ordinary work, so only Ready counts.
- group: promoter.argoproj.io
  kinds: [ArgoCDCommitStatus, ChangeTransferPolicy, ClusterScmProvider, CommitStatus, GitCommitStatus,
    GitRepository, PromotionStrategy, PullRequest, ScmProvider, TimedCommitStatus, WebRequestCommitStatus]
  healthy: [Ready]

# Karpenter
- group: karpenter.sh
  kinds: [NodeClaim, NodePool]
  healthy: [Ready]
- group: karpenter.k8s.aws
  kinds: [EC2NodeClass]
  healthy: [Ready]

# KEDA. `Active` only says whether there is load.
- group: keda.sh
  kinds: [ScaledJob, ScaledObject]
  exempt: [Paused]
  waiting: [Fallback]
  healthy: [Ready]

# Kyverno
- group: kyverno.io
  kinds: [ClusterPolicy, Policy]
  healthy: [Ready]

# OpenTelemetry. `statusReplicas` is "ready/all", and a sidecar has none.
- group: opentelemetry.io
  kinds: [OpenTelemetryCollector]
  waiting:
    - cel: "[self.status.scale.statusReplicas.split('/')].exists(n, int(n[0]) < int(n[1]))"
      message: not all of its pods are ready

# Operator Lifecycle Manager. An upgrade that awaits approval leaves the installed operator running.
- group: operators.coreos.com
  kinds: [Subscription]
  waiting:
    - InstallPlanFailed
    - ResolutionFailed
    - BundleUnpackFailed
    - {condition: InstallPlanPending, reason: [Installing]}
    - {field: /status/installedCSV, is: [null, ""]}
  healthy: [{field: /status/state, is: [AtLatestKnown, UpgradeAvailable, UpgradePending]}]

# Prometheus Operator
- group: monitoring.coreos.com
  kinds: [Alertmanager, Prometheus, PrometheusAgent, ThanosRuler]
  exempt: [{field: /spec/paused, is: [true]}, {field: /spec/replicas, is: [0]}]
  healthy: [Reconciled, Available]

# Rook. Ceph warns of much that does no harm, such as a recent crash, so HEALTH_WARN is healthy.
- group: ceph.rook.io
  kinds: [CephCluster]
  healthy:
    - {field: /status/phase, is: [Ready, Connected]}
    - {field: /status/ceph/health, is: [HEALTH_OK, HEALTH_WARN]}
- group: ceph.rook.io
  kinds: [CephBlockPool, CephFilesystem, CephObjectStore]
  healthy: [{field: /status/phase, is: [Ready, Connected]}]

# Sealed Secrets
- group: bitnami.com
  kinds: [SealedSecret]
  healthy: [Synced]

# Strimzi
- group: kafka.strimzi.io
  kinds: [Kafka, KafkaBridge, KafkaConnect, KafkaConnector, KafkaMirrorMaker2, KafkaTopic, KafkaUser]
  exempt: [ReconciliationPaused]
  waiting: [NotReady]
  healthy: [Ready]

# Volume snapshots. The controller retries after an error.
- group: snapshot.storage.k8s.io
  kinds: [VolumeSnapshot, VolumeSnapshotContent]
  healthy: [{field: /status/readyToUse, is: [true]}]
