execution:
  batch:
    speculative: &on { enabled: true }
    adaptive.auto-parallelism:
      <<: *on
      avg-data-volume-per-task: "16 mb"
slow-task-detector.execution-time.baseline-ratio: 0.75
restart-strategy:
  type: exponential-delay
  exponential-delay: { backoff-multiplier: 1.5, max-backoff: 1 h }
env.list: [a, b]
