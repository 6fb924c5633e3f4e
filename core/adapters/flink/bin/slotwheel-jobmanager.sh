#!/usr/bin/env bash
# Flink's jobmanager.sh, for a JobManager on slotwheel. It belongs in Flink's bin/, and
# slotwheel-flink.jar in Flink's lib/.
#
# Flink's scripts have no setting for the class that they start. So this runs them as they are
# written, but for that name, and takes whatever they take. No file is changed.

bin=$(cd "$(dirname "$0")" && pwd)

fail() {
    echo "slotwheel: $1" >&2
    exit 1
}

# run_edited SCRIPT OLD NEW [ARGUMENT]...
run_edited() {
    local script=$bin/$1 old=$2 new=$3 text
    shift 3
    [[ -f $script ]] || fail "copy ${0##*/} into Flink's bin folder, and run it there"
    text=$(<"$script")
    [[ $text == *"$old"* ]] || fail "$script is not as Flink ships it: it lacks $old"
    exec bash -c "${text//"$old"/"$new"}" "$script" "$@"
}

# Runs jobmanager.sh or standalone-job.sh, which comes back here in place of its launcher.
# shellcheck disable=SC2016 # These are that script's words.
run_front() {
    export SLOTWHEEL_SCRIPT=$bin/${0##*/}
    run_edited "$1" '"${FLINK_BIN_DIR}"/flink-' '"$SLOTWHEEL_SCRIPT" --launcher flink-' "${@:2}"
}

# Runs flink-console.sh or flink-daemon.sh.
run_launcher() {
    [[ -n $(find -L "$FLINK_LIB_DIR" -name '*slotwheel-flink*.jar') ]] ||
        fail "copy slotwheel-flink.jar into $FLINK_LIB_DIR"
    local flinks=runtime.entrypoint.StandaloneSessionClusterEntrypoint ours=Main
    if [[ $2 == standalonejob || $3 == standalonejob ]]; then
        flinks=container.entrypoint.StandaloneApplicationClusterEntryPoint ours=ApplicationMain
    fi
    run_edited "$1" "org.apache.flink.$flinks" "slotwheel.flink.$ours" "${@:2}"
}

case $1 in
    start | start-foreground)
        # jobmanager.sh would take -Dkey=value for the host.
        arguments=()
        for word in "$@"; do
            if [[ $word == -D?* ]]; then arguments+=(-D "${word#-D}"); else arguments+=("$word"); fi
        done
        run_front jobmanager.sh "${arguments[@]}"
        ;;
    stop | stop-all) exec "$bin/jobmanager.sh" "$@" ;;
    --application) run_front standalone-job.sh "${@:2}" ;;
    --launcher) run_launcher "${@:2}" ;;
    *)
        echo "Usage: ${0##*/} (start|start-foreground) [HOST [REST_PORT]] [-D key=value]... | stop | stop-all" >&2
        exit 2
        ;;
esac
