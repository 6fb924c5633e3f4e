apiVersion: v1
kind: ConfigMap
data:
  flink-conf.yaml: |+
    parallelism.default: 2
    slot.request.timeout: 5 min
