# For a Prometheus on the Ray head. See docs/monitoring.md.
global:
  scrape_interval: 10s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: ray
    authorization:
      credentials_file: /etc/prometheus/ray-token  # the cluster's token, which Ray asks of scrapers
    file_sd_configs:
      - files: [/tmp/ray/prom_metrics_service_discovery.json]  # Ray keeps it up to date
