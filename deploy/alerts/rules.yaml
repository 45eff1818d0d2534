# Only the leader exports the app's state. So each rule leaves out the pod, and looks back two minutes:
# a takeover neither resolves an alert nor restarts its wait. `job` and `namespace` tell one sync from another.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: raysync
  labels:
    app.kubernetes.io/name: raysync
spec:
  groups:
    - name: raysync
      rules:
        - alert: RaysyncNotRunning
          # The first part finds one sync among several. The second covers one that has been gone for over a day.
          expr: |
            (
              max by (job, namespace) (max_over_time(raysync_leader[1d])) == 1
              unless max by (job, namespace) (raysync_leader) == 1
            )
            or on () absent(raysync_leader == 1)
          for: 3m
          labels: {severity: critical}
          annotations:
            summary: No sync holds the Lease, so nothing is deployed or healed.
        - alert: RaysyncCommitRejected
          expr: max by (job, namespace) (max_over_time(raysync_commit_verdict{verdict="rejected"}[2m])) == 1
          for: 3m
          labels: {severity: warning}
          annotations:
            summary: The last commit is rejected. `raysync status` says why.
        - alert: RaysyncSourceUnreachable
          expr: min by (job, namespace) (min_over_time(raysync_source_reachable[2m])) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Sync cannot read Git, so no commit is deployed.
        - alert: RaysyncNoWorkerReady
          expr: |
            max by (job, namespace, kind, workload) (max_over_time(raysync_workload_ready_pods{role="worker"}[2m])) == 0
            and
            max by (job, namespace, kind, workload) (max_over_time(raysync_workload_wanted_pods{role="worker"}[2m])) > 0
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.workload }} wants workers, and none is ready."
        - alert: RaysyncWorkloadFailed
          expr: max by (job, namespace, kind, workload) (max_over_time(raysync_workload_state{state="failed"}[2m])) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.workload }} has failed. `raysync status` says why."
        - alert: RaysyncWorkloadBlocked
          expr: max by (job, namespace, kind, workload) (max_over_time(raysync_workload_blocked_seconds[2m])) > 15 * 60
          labels: {severity: warning}
          annotations:
            summary: "A change of {{ $labels.kind }} {{ $labels.workload }} has been blocked for over 15 minutes."
        - alert: RaysyncWorkloadDraining
          expr: max by (job, namespace, kind, workload) (max_over_time(raysync_workload_draining_seconds[2m])) > 2 * 3600
          labels: {severity: warning}
          annotations:
            summary: "A worker of {{ $labels.kind }} {{ $labels.workload }} has been draining for over 2 hours."
        - alert: RaysyncNotSucceeding
          # For what has no rule of its own, such as a companion that is refused. A replica that never led exports 0.
          expr: |
            time() - max by (job, namespace) (raysync_last_success_timestamp_seconds) > 10 * 60
            and max by (job, namespace) (max_over_time(raysync_leader[2m])) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The source is invalid or unreadable, or a write keeps failing. Sync's log says which.
