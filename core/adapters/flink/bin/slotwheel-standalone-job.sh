#!/usr/bin/env bash
# Flink's standalone-job.sh, for an application cluster on slotwheel. It belongs in Flink's bin/,
# beside slotwheel-jobmanager.sh.

exec "$(dirname "$0")/slotwheel-jobmanager.sh" --application "$@"
