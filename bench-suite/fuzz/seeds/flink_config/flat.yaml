# A comment.
jobmanager.scheduler: Adaptive
slot.idle.timeout: 50 s
heartbeat.timeout: 5000
restart-strategy: fixeddelay
restart-strategy.fixed-delay.delay: PT1.5S
execution.checkpointing.interval: 1min
