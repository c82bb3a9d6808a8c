# Prometheus rules for the metrics of a nightly run. docs/dashboards.md has the job that writes them.
groups:
  - name: collbench
    rules:
      - alert: CollbenchRunFailed
        # A report is `incomplete` while its run goes on; CollbenchRunUnfinished watches that.
        expr: collbench_run_status{status=~"wrong|hung|failed"} == 1
        labels:
          severity: critical
        annotations:
          summary: "The last run's status is {{ $labels.status }}."
          description: "Read the report's findings, and run 'collbench diagnose' on its hosts."

      - alert: CollbenchRunUnfinished
        expr: collbench_run_status{status="incomplete"} == 1
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: "The last run has not ended for two hours."
          description: "It was stopped or killed. See the scheduler's log."

      - alert: CollbenchRegression
        expr: collbench_compared_cases{status="regressed"} > 0
        labels:
          severity: warning
        annotations:
          summary: "Cases that are slower than their baselines: {{ $value }}."
          description: "The report says since when, and what changed. To accept it, give --since."

      - alert: CollbenchTooSlow
        expr: collbench_findings_by_kind{kind=~"below_expectation|degraded_hardware|slow_.*", severity="error"} > 0
        labels:
          severity: warning
        annotations:
          summary: "The last run has a finding of the kind {{ $labels.kind }}."
          description: "Read the report's findings."

      - alert: CollbenchFarBelowCeiling
        expr: collbench_findings_by_kind{kind="below_ceiling", severity!="note"} > 0
        labels:
          severity: warning
        annotations:
          summary: "A collective reaches under half of what the links allow."
          description: "The report's finding lists the likely causes."

      - alert: CollbenchHostToDrain
        expr: collbench_host_drain == 1
        labels:
          severity: critical
        annotations:
          summary: "diagnose blames {{ $labels.host }}."
          description: "Drain the host, and read the report's findings."

      - alert: CollbenchStale
        expr: time() - collbench_run_start_timestamp_seconds > 26 * 3600
        labels:
          severity: warning
        annotations:
          summary: "No run has started for 26 hours."
          description: "See whether the nightly job still runs."

      - alert: CollbenchMissing
        expr: absent(collbench_run_passed)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Prometheus has no metrics of collbench."
          description: "Check node_exporter's --collector.textfile.directory."
