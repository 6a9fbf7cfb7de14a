# An example. The rules expect the job to be called cgperf.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: cgperf
    # `namespace` and `pod` are to be the measured container's, not the exporter's.
    honor_labels: true
    static_configs:
      - targets: ["127.0.0.1:9846"]
    # In Kubernetes, in place of static_configs:
    # kubernetes_sd_configs:
    #   - role: pod
    #     namespaces: {names: [cgperf]}
    # relabel_configs:
    #   - {source_labels: [__meta_kubernetes_pod_node_name], target_label: instance}
