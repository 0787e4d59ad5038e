# Every worker has counters of its own, which first appear above zero. increase() would miss that
# first value, so growth is a series' highest value less what it held before the window.
groups:
  - name: cingulum
    rules:
      - alert: TrainingStalled
        expr: max by (project, run, experiment) (ray_cingulum_idle_seconds) > 1800
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.run }} holds its workers, and has made no step for half an hour."

      - alert: RestartLoop
        expr: |
          sum by (project, run, experiment) (
            max_over_time(ray_cingulum_restarts_total[1h])
            - (max_over_time(ray_cingulum_restarts_total[1d] offset 1h)
               or 0 * max_over_time(ray_cingulum_restarts_total[1h]))
          ) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} has restarted {{ $value }} times in an hour. Read its log."

      - alert: WaitingForData
        expr: max by (project, run, experiment) (avg_over_time(ray_cingulum_data_wait[5m])) > 0.25
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "A worker of {{ $labels.run }} spends over a quarter of its time waiting for volumes."

      - alert: CacheMisses
        expr: |
          sum by (project, run, experiment) (rate(ray_cingulum_cache_reads_total{outcome="miss"}[10m]))
          / sum by (project, run, experiment) (rate(ray_cingulum_cache_reads_total[10m])) > 0.5
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} fetches most volumes from S3 each time. Raise resources.cache_gb."

      - alert: GpusUnderused
        expr: |
          sum by (instance) (avg_over_time(ray_node_gpus_utilization[10m])) / 100
          / (sum by (instance) (rate(ray_cingulum_worker_seconds_total{device="gpu"}[10m])) > 0) < 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The GPUs that runs hold on {{ $labels.instance }} are under 20% busy."

      - alert: NodeNotScraped
        expr: up{job="ray"} < 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics. Check the node, and Prometheus's Ray token."
