# For `promtool test rules`. Each alert meets a run that should raise it, and one that should not.
rule_files: [../../dashboards/alerts.yml]
evaluation_interval: 1m
tests:
  - name: stalls
    interval: 1m
    input_series:
      - {series: 'ray_cingulum_idle_seconds{run="hung", WorkerId="a"}', values: 0+60x40}
      - {series: 'ray_cingulum_idle_seconds{run="hung", WorkerId="b"}', values: 0+60x40}
      - {series: 'ray_cingulum_idle_seconds{run="slow start"}', values: 0+60x20 1x20}
      - {series: 'ray_cingulum_idle_seconds{run="ended"}', values: 1x5 stale}
    alert_rule_test:
      - {eval_time: 30m, alertname: TrainingStalled}
      - eval_time: 35m
        alertname: TrainingStalled
        exp_alerts:
          - exp_labels: {run: hung, severity: critical}
            exp_annotations: {summary: "hung holds its workers, and has made no step for half an hour."}

  - name: restarts, each on a new worker whose counter starts at 1, some on nodes that then vanish
    interval: 1m
    input_series:
      - {series: 'ray_cingulum_restarts_total{run="loop", WorkerId="a"}', values: _x70 1x2 stale}
      - {series: 'ray_cingulum_restarts_total{run="loop", WorkerId="b"}', values: _x80 1x2 stale}
      - {series: 'ray_cingulum_restarts_total{run="loop", WorkerId="c"}', values: _x90 1x100}
      - {series: 'ray_cingulum_restarts_total{run="loop", WorkerId="d"}', values: _x100 1x100}
      # Long ago, and with scrapes missing just where the window begins.
      - {series: 'ray_cingulum_restarts_total{run="old"}', values: 9x30 stale _x20 9x150}
    alert_rule_test:
      - {eval_time: 95m, alertname: RestartLoop}
      - eval_time: 105m
        alertname: RestartLoop
        exp_alerts:
          - exp_labels: {run: loop, severity: warning}
            exp_annotations: {summary: "loop has restarted 4 times in an hour. Read its log."}
      - {eval_time: 135m, alertname: RestartLoop}

  - name: data
    interval: 1m
    input_series:
      - {series: 'ray_cingulum_data_wait{run="starved", WorkerId="a"}', values: 0x90}
      - {series: 'ray_cingulum_data_wait{run="starved", WorkerId="b"}', values: 0.4x90}
      - {series: 'ray_cingulum_data_wait{run="warming"}', values: 0.9x10 0.01x80}
      - {series: 'ray_cingulum_cache_reads_total{run="starved", outcome="miss"}', values: 0+100x90}
      - {series: 'ray_cingulum_cache_reads_total{run="warming", outcome="miss"}', values: 0+100x10 1000x80}
      - {series: 'ray_cingulum_cache_reads_total{run="warming", outcome="hit"}', values: _x10 0+100x80}
    alert_rule_test:
      - eval_time: 25m
        alertname: WaitingForData
        exp_alerts:
          - exp_labels: {run: starved, severity: warning}
            exp_annotations:
              summary: A worker of starved spends over a quarter of its time waiting for volumes.
      - eval_time: 70m
        alertname: CacheMisses
        exp_alerts:
          - exp_labels: {run: starved, severity: warning}
            exp_annotations:
              summary: starved fetches most volumes from S3 each time. Raise resources.cache_gb.

  - name: GPUs and nodes
    interval: 1m
    input_series:
      - {series: 'ray_node_gpus_utilization{instance="idle", GpuIndex="0"}', values: 5x60}
      - {series: 'ray_cingulum_worker_seconds_total{instance="idle", device="gpu"}', values: 0+60x60}
      # One GPU held and busy, beside one that is free.
      - {series: 'ray_node_gpus_utilization{instance="half", GpuIndex="0"}', values: 30x60}
      - {series: 'ray_node_gpus_utilization{instance="half", GpuIndex="1"}', values: 0x60}
      - {series: 'ray_cingulum_worker_seconds_total{instance="half", device="gpu"}', values: 0+60x60}
      - {series: 'ray_node_gpus_utilization{instance="free", GpuIndex="0"}', values: 0x60}
      - {series: 'ray_cingulum_worker_seconds_total{instance="free", device="gpu"}', values: 900x60}
      - {series: 'up{job="ray", instance="locked"}', values: 0x60}
      - {series: 'up{job="ray", instance="preempted"}', values: 1x42 0x1 stale}
    alert_rule_test:
      - eval_time: 45m
        alertname: GpusUnderused
        exp_alerts:
          - exp_labels: {instance: idle, severity: warning}
            exp_annotations: {summary: The GPUs that runs hold on idle are under 20% busy.}
      - eval_time: 44m
        alertname: NodeNotScraped
        exp_alerts:
          - exp_labels: {instance: locked, job: ray, severity: warning}
            exp_annotations:
              summary: locked gives no metrics. Check the node, and Prometheus's Ray token.
