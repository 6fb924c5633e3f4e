#!/usr/bin/env bash
# Flink's jobmanager.sh, for a JobManager whose jobs have slotwheel as their slot pool.
# It belongs in Flink's bin/, and slotwheel-flink.jar in Flink's lib/.
#
# No `set -eu`: Flink's config.sh is not written for it.

bin=$(cd "$(dirname "$0")" && pwd)
command=$1
shift

case $command in
    start | start-foreground) ;;
    # Both scripts keep their process ids in the same file.
    stop | stop-all) exec "$bin/jobmanager.sh" "$command" ;;
    *)
        echo "Usage: ${0##*/} (start|start-foreground) [-D key=value]... | stop | stop-all" >&2
        exit 2
        ;;
esac

if [[ ! -f $bin/config.sh ]]; then
    echo "slotwheel: copy ${0##*/} into Flink's bin folder, and run it there" >&2
    exit 1
fi
# shellcheck source=/dev/null
. "$bin/config.sh"

classpath=$(constructFlinkClassPath) || exit
if [[ $classpath != *slotwheel-flink*.jar* ]]; then
    echo "slotwheel: copy slotwheel-flink.jar into $FLINK_LIB_DIR" >&2
    exit 1
fi
parseJmArgsAndExportLogs "$@"

name=flink-${FLINK_IDENT_STRING:-$USER}-standalonesession
pids=$FLINK_PID_DIR/$name.pid
mkdir -p "$FLINK_PID_DIR" "$FLINK_LOG_DIR" && touch "$pids" || exit
# The logs are numbered by how many JobManagers run here, so forget those that have died.
running=()
while read -r pid; do
    kill -0 "$pid" 2>/dev/null && running+=("$pid")
done <"$pids"
log=$FLINK_LOG_DIR/$name-${#running[@]}-$HOSTNAME

style=
[[ $command == start ]] || style=-console
# As in Flink, the configured options may hold quotes and refer to FLINK_LOG_PREFIX.
export FLINK_LOG_PREFIX=$log
declare -a options sizes
eval "options=($JVM_ARGS $FLINK_ENV_JAVA_OPTS $FLINK_ENV_JAVA_OPTS_JM)"
read -ra sizes <<<"$DYNAMIC_PARAMETERS"
java=(
    "$JAVA_RUN" "${options[@]}"
    "-Dlog.file=$log.log"
    "-Dlog4j.configurationFile=file:$FLINK_CONF_DIR/log4j$style.properties"
    "-Dlogback.configurationFile=file:$FLINK_CONF_DIR/logback$style.xml"
    -classpath "$classpath:$INTERNAL_HADOOP_CLASSPATHS"
    slotwheel.flink.Main "${sizes[@]}" --configDir "$FLINK_CONF_DIR" "$@"
)

if [[ $command == start-foreground ]]; then
    printf '%s\n' "${running[@]}" $$ >"$pids"
    exec "${java[@]}"
fi
"${java[@]}" >"$log.out" 2>&1 </dev/null &
printf '%s\n' "${running[@]}" $! >"$pids"
echo "Starting a JobManager on slotwheel, which logs to $log.log"
