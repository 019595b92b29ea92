# For "promtool test rules". In each case the job "bad" must alert, and the job "good" must not.
rule_files: [alerts.yaml]
tests:
- name: readiness
  interval: 1m
  input_series:
  - {series: 'kube_extauthz_ready{job="bad", instance="a"}', values: 1 0+0x20}
  - {series: 'kube_extauthz_ready{job="bad", instance="b"}', values: 1 stale}
  - {series: 'kube_extauthz_ready{job="gone"}', values: 1 stale}
  - {series: 'kube_extauthz_ready{job="good", instance="a"}', values: 1 0+0x20}
  - {series: 'kube_extauthz_ready{job="good", instance="b"}', values: 1+0x20}
  promql_expr_test:
  - expr: &firing count by (alertname, job) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="KubeExtauthzDown", job="bad"}', value: 1}
    - {labels: '{alertname="KubeExtauthzDown", job="gone"}', value: 1}

- name: decisions
  interval: 1m
  input_series:
  - {series: 'kube_extauthz_decisions_total{job="bad", result="allowed", status="200"}', values: 0+100x20}
  - {series: 'kube_extauthz_decisions_total{job="bad", result="denied", status="503"}', values: 0+2x20}
  - {series: 'kube_extauthz_decisions_total{job="good", result="denied", status="403"}', values: 0+100x20}
  - {series: 'kube_extauthz_decisions_total{job="good", result="denied", status="503"}', values: 0+1x20}
  - {series: 'kube_extauthz_decisions_total{job="good", result="would_deny", status="503"}', values: 0+50x20}
  - {series: 'kube_extauthz_internal_errors_total{job="bad"}', values: 0+0x15 1+0x5}
  - {series: 'kube_extauthz_internal_errors_total{job="good"}', values: 0 1+0x20}
  - {series: 'kube_extauthz_decision_duration_seconds_bucket{job="bad", le="0.1"}', values: 0+95x20}
  - {series: 'kube_extauthz_decision_duration_seconds_bucket{job="bad", le="0.2"}', values: 0+100x20}
  - {series: 'kube_extauthz_decision_duration_seconds_bucket{job="bad", le="+Inf"}', values: 0+100x20}
  - {series: 'kube_extauthz_decision_duration_seconds_bucket{job="good", le="0.1"}', values: 0+999x20}
  - {series: 'kube_extauthz_decision_duration_seconds_bucket{job="good", le="0.2"}', values: 0+999x20}
  - {series: 'kube_extauthz_decision_duration_seconds_bucket{job="good", le="+Inf"}', values: 0+1000x20}
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="KubeExtauthzCannotDecide", job="bad"}', value: 1}
    - {labels: '{alertname="KubeExtauthzInternalErrors", job="bad"}', value: 1}
    - {labels: '{alertname="KubeExtauthzSlow", job="bad"}', value: 1}

- name: policy
  interval: 1m
  input_series:
  - {series: 'kube_extauthz_reload_failing{job="bad", files="policy"}', values: 1+0x20}
  - {series: 'kube_extauthz_reload_failing{job="good", files="policy"}', values: 0+0x17 1+0x3}
  - {series: 'kube_extauthz_policy_info{job="bad", instance="a", revision="1"}', values: 1+0x20}
  - {series: 'kube_extauthz_policy_info{job="bad", instance="b", revision="2"}', values: 1+0x20}
  - {series: 'kube_extauthz_policy_info{job="good", instance="a", revision="1"}', values: 1+0x20}
  - {series: 'kube_extauthz_policy_info{job="good", instance="b", revision="1"}', values: 1+0x12 stale}
  - {series: 'kube_extauthz_policy_info{job="good", instance="b", revision="2"}', values: _x13 1+0x8}
  - {series: 'kube_extauthz_cluster_staleness_seconds{job="bad"}', values: 0+60x20}
  - {series: 'kube_extauthz_cluster_staleness_seconds{job="good"}', values: 30+0x20}
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="KubeExtauthzReloadFailing", job="bad"}', value: 1}
    - {labels: '{alertname="KubeExtauthzReplicasDisagree", job="bad"}', value: 1}
    - {labels: '{alertname="KubeExtauthzClusterBehind", job="bad"}', value: 1}

- name: dependencies
  interval: 1m
  input_series:
  - {series: 'kube_extauthz_webhook_calls_total{job="bad", webhook="w", result="allowed"}', values: 0+90x20}
  - {series: 'kube_extauthz_webhook_calls_total{job="bad", webhook="w", result="timeout"}', values: 0+10x20}
  - {series: 'kube_extauthz_webhook_calls_total{job="good", webhook="w", result="denied"}', values: 0+99x20}
  - {series: 'kube_extauthz_webhook_calls_total{job="good", webhook="w", result="failure"}', values: 0+1x20}
  - {series: 'kube_extauthz_tokenreview_calls_total{job="bad", result="failure"}', values: 0+1x20}
  - {series: 'kube_extauthz_tokenreview_calls_total{job="good", result="refused"}', values: 0+99x20}
  - {series: 'kube_extauthz_tokenreview_calls_total{job="good", result="failure"}', values: 0+1x20}
  - {series: 'kube_extauthz_issuer_failing{job="bad", issuer="i"}', values: 1+0x20}
  - {series: 'kube_extauthz_issuer_failing{job="good", issuer="i"}', values: 0+0x15 1+0x5}
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="KubeExtauthzWebhookFailing", job="bad"}', value: 1}
    - {labels: '{alertname="KubeExtauthzTokenReviewFailing", job="bad"}', value: 1}
    - {labels: '{alertname="KubeExtauthzIssuerFailing", job="bad"}', value: 1}

- name: losses
  interval: 1m
  input_series:
  - {series: 'kube_extauthz_log_lines_dropped_total{job="bad", log="decision"}', values: 0+0x15 7+0x5}
  - {series: 'kube_extauthz_log_lines_dropped_total{job="good", log="decision"}', values: 7+0x20}
  - {series: 'kube_extauthz_connections_refused_total{job="bad"}', values: 0+1x20}
  - {series: 'kube_extauthz_connections_refused_total{job="good"}', values: 3+0x20}
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="KubeExtauthzLogLinesDropped", job="bad"}', value: 1}
    - {labels: '{alertname="KubeExtauthzConnectionsRefused", job="bad"}', value: 1}

- name: teams
  interval: 1m
  input_series:
  - {series: 'kube_extauthz_team_errors{job="bad", team="held"}', values: 0 2+0x20}
  - {series: 'kube_extauthz_team_errors{job="bad", team="whole"}', values: 0+0x20}
  - {series: 'kube_extauthz_team_errors{job="bad"}', values: 1+0x20}
  - {series: 'kube_extauthz_team_errors{job="good", team="mended"}', values: 0+0x17 1 1 0}
  - {series: 'kube_extauthz_team_closed{job="bad", team="closed", instance="a"}', values: 0+0x20}
  - {series: 'kube_extauthz_team_closed{job="bad", team="closed", instance="b"}', values: 0+0x15 1+0x5}
  - {series: 'kube_extauthz_team_closed{job="good", team="mended"}', values: 1+0x10 0+0x10}
  promql_expr_test:
  - expr: count by (alertname, job, team) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="KubeExtauthzTeamErrors", job="bad", team="held"}', value: 1}
    - {labels: '{alertname="KubeExtauthzTeamErrors", job="bad"}', value: 1}
    - {labels: '{alertname="KubeExtauthzTeamClosed", job="bad", team="closed"}', value: 1}
