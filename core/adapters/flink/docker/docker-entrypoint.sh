#!/usr/bin/env bash
# The entry script of a Flink image with slotwheel. The image's own script, renamed, still prepares
# the configuration and drops privileges, and runs any command that it does not know.

flinks=$(dirname "$0")/flink-entrypoint.sh
case $1 in
    jobmanager | standalone-job)
        exec "$flinks" "$FLINK_HOME/bin/slotwheel-$1.sh" start-foreground "${@:2}"
        ;;
    *) exec "$flinks" "$@" ;;
esac
