# Prometheus alert rules. They take one job to be one set of replicas with the same policy.
groups:
- name: kube-extauthz
  rules:
  - alert: KubeExtauthzDown
    # Our metrics tell which jobs are ours, for an hour after the last scrape.
    expr: max by (job) (max_over_time(kube_extauthz_ready[1h])) unless max by (job) (kube_extauthz_ready) == 1
    for: 2m
    labels: {severity: critical}
    annotations: {summary: "No replica is ready, so Envoy refuses every request."}
  - alert: KubeExtauthzCannotDecide
    expr: |
      sum by (job) (rate(kube_extauthz_decisions_total{result="denied", status="503"}[5m]))
        / sum by (job) (rate(kube_extauthz_decisions_total[5m])) > 0.01
    for: 5m
    labels: {severity: critical}
    annotations: {summary: Over 1% of checks get 503. The decision log's error names the dependency.}
  - alert: KubeExtauthzInternalErrors
    expr: increase(kube_extauthz_internal_errors_total[10m]) > 0
    labels: {severity: warning}
    annotations: {summary: A bug refused requests. The decision log's error has the stack.}
  - alert: KubeExtauthzSlow
    expr: histogram_quantile(0.99, sum by (job, le) (rate(kube_extauthz_decision_duration_seconds_bucket[5m]))) > 0.1
    for: 10m
    labels: {severity: warning}
    annotations: {summary: "Over 1% of checks take more than 100 ms, half of Envoy's default timeout."}
  - alert: KubeExtauthzReloadFailing
    expr: kube_extauthz_reload_failing == 1
    for: 5m
    labels: {severity: critical}
    annotations: {summary: "Files are broken or keep changing. What they revoke or renew waits, and so does every new grant and user."}
  - alert: KubeExtauthzTeamErrors
    # Route this by the label team. It is absent for objects that are no team's, which are the platform's to mend.
    expr: max by (job, team) (kube_extauthz_team_errors) > 0
    for: 5m
    labels: {severity: warning}
    annotations: {summary: "A team's policy has errors, so some of its changes wait. The console and the log list them."}
  - alert: KubeExtauthzTeamClosed
    expr: max by (job, team) (kube_extauthz_team_closed) == 1
    for: 1m
    labels: {severity: critical}
    annotations: {summary: "A team's policy has errors and no good version, so namespaces or hosts of the team refuse everyone."}
  - alert: KubeExtauthzReplicasDisagree
    # Replicas of a busy cluster differ for moments, so only a revision that stands still counts.
    expr: count by (job) (count by (job, revision) (kube_extauthz_policy_info and kube_extauthz_policy_info offset 10m)) > 1
    for: 5m
    labels: {severity: warning}
    annotations: {summary: Replicas decide by different revisions of the policy.}
  - alert: KubeExtauthzClusterBehind
    expr: kube_extauthz_cluster_staleness_seconds > 60
    for: 1m
    labels: {severity: warning}
    annotations: {summary: The cluster cannot be followed. Past --policy-max-staleness every check gets 503.}
  - alert: KubeExtauthzWebhookFailing
    expr: |
      sum by (job, webhook) (rate(kube_extauthz_webhook_calls_total{result=~"timeout|failure"}[5m]))
        / sum by (job, webhook) (rate(kube_extauthz_webhook_calls_total[5m])) > 0.05
    for: 5m
    labels: {severity: warning}
    annotations: {summary: Over 5% of the calls to a webhook fail.}
  - alert: KubeExtauthzTokenReviewFailing
    expr: |
      sum by (job) (rate(kube_extauthz_tokenreview_calls_total{result="failure"}[5m]))
        / sum by (job) (rate(kube_extauthz_tokenreview_calls_total[5m])) > 0.05
    for: 5m
    labels: {severity: warning}
    annotations: {summary: Over 5% of the calls to TokenReview fail.}
  - alert: KubeExtauthzIssuerFailing
    expr: kube_extauthz_issuer_failing == 1
    for: 10m
    labels: {severity: warning}
    annotations: {summary: An issuer's keys cannot be fetched. Its tokens get 503 once the known keys expire.}
  - alert: KubeExtauthzLogLinesDropped
    expr: increase(kube_extauthz_log_lines_dropped_total[10m]) > 0
    labels: {severity: warning}
    annotations: {summary: "A log's destination is stalled or full, and lines are lost."}
  - alert: KubeExtauthzConnectionsRefused
    expr: increase(kube_extauthz_connections_refused_total[10m]) > 0
    labels: {severity: warning}
    annotations: {summary: "A listener is full, and closes new connections."}
