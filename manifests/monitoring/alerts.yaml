apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: stanchion
spec:
  groups:
    - name: stanchion
      rules:
        - alert: StanchionHasNoLeader
          expr: absent(stanchion_leader == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No Stanchion pod leads, so nothing is upgraded or repaired.
            description: Read the operator's log, and the Lease `stanchion` in its namespace.
        - alert: StanchionInstallationStalled
          expr: max by (installation) (stanchion_installation_stalled) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.installation }} holds still until someone acts."
            description: Its condition Stalled names the cause and the next action.
        - alert: StanchionComponentNotReady
          expr: >-
            max by (installation, component) (stanchion_component_ready) == 0
            unless on (installation, component)
            stanchion_component_info{reason=~"AwaitingApproval|OutsideWindow|Suspended|DependencyNotReady"}
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.component }} of {{ $labels.installation }} is not ready."
            description: Its entry in the Installation's status says what it waits for.
        - alert: StanchionComponentUnhealthy
          expr: >-
            max by (installation, component) (stanchion_component_healthy) == 0
            unless on (installation, component)
            stanchion_component_info{version=""}
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.component }} of {{ $labels.installation }} is unhealthy, or cannot be seen."
            description: Its healthMessage in the Installation's status names the object or the cluster.
        - alert: StanchionDriftPersists
          expr: max by (installation, component) (stanchion_component_drifted) == 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.component }} of {{ $labels.installation }} has drifted, or keeps drifting."
            description: Its entry in the Installation's status names the objects and fields.
        - alert: StanchionWatchStale
          expr: max by (role) (stanchion_watch_staleness_seconds) > 300
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "A watch of a {{ $labels.role }} is stale, so changes there go unnoticed."
            description: Check that the API server can be reached, and that the credentials may list and watch.
        - alert: StanchionApiRequestsFailing
          expr: >-
            sum by (role) (rate(stanchion_api_requests_total{code=~"none|429|5.."}[10m]))
            / sum by (role) (rate(stanchion_api_requests_total[10m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Over a tenth of the requests to a {{ $labels.role }} fail."
            description: Check the API server, its admission webhooks and the network on the way.
