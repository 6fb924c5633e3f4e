#!/bin/sh
# Runs every target for SECONDS, from the project's own files. Further arguments go to cargo-fuzz.
# Usage: run.sh [SECONDS [ARGUMENT...]]
set -eu
cd "$(dirname "$0")"
seconds=${1:-60}
[ $# -eq 0 ] || shift

for entry in \
    flink_config:seeds/flink_config \
    flink_plan:../../core/tests/plans/files \
    job_file:../examples \
    resource_requirements:seeds/resource_requirements \
    spark_log:../tests/simulate/files; do
    target=${entry%%:*}
    # New finds go to the first folder, so the seeds stay as they are.
    mkdir -p "corpus/$target"
    cargo +nightly fuzz run --fuzz-dir . "$@" "$target" "corpus/$target" "${entry#*:}" \
        -- -max_total_time="$seconds" -timeout=5
done
