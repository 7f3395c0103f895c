# Alerts on the /metrics of `icefence serve` or `icefence follow`, scraped as the job "icefence".
# Name this file under rule_files in prometheus.yml. Edit a copy to change the thresholds.
groups:
  - name: icefence
    rules:
      - alert: IcefenceDown
        expr: up{job="icefence"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "icefence on {{ $labels.instance }} does not answer; run icefence status there"

      # A follower that stands by has a lag of its own, which says nothing.
      - alert: IcefenceJobLags
        expr: >-
          icefence_follow_lag_seconds - icefence_follow_interval_seconds > 300
          and icefence_follow_active == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.name }} on {{ $labels.instance }} lags; see the service's log"

      - alert: IcefenceJobRefusesTable
        expr: icefence_follow_refused == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Job {{ $labels.name }} on {{ $labels.instance }} has stopped, since ClickHouse would misread its table ({{ $labels.cause }}); the service's log has the remedy"

      - alert: IcefenceMirrorKeepsDeletedRows
        expr: icefence_follow_purge_overdue == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Mirror {{ $labels.name }} on {{ $labels.instance }} has stored deleted rows for longer than purge-ms; see the service's log"

      # Each query of a missing table is a refusal too, so only a lasting share of them counts.
      - alert: IcefenceGatewayRefuses
        expr: >-
          rate(icefence_gateway_refusals_total[5m])
          / rate(icefence_gateway_requests_total[5m]) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The gateway on {{ $labels.instance }} refuses requests; run icefence doctor there"

      - alert: IcefenceCommitOutcomeUnknown
        expr: icefence_commits_unknown > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "A commit on {{ $labels.instance }} may or may not have landed; run icefence recover there"

      # The metric above is left out then, and its alert could never fire.
      - alert: IcefenceJournalUnreadable
        expr: up{job="icefence"} == 1 unless on (job, instance) icefence_commits_unknown
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The service on {{ $labels.instance }} cannot read the journal of commits; run icefence status there, as its user"
