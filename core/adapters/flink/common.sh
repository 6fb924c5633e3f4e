# shellcheck shell=bash
# What build, run-tests and run-bench share. They set $here to this folder first.

: "${here:?}"
target=$(cargo metadata --manifest-path "$here/Cargo.toml" --format-version 1 --no-deps |
    sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
out=$target/flink

# Sets $scratch to a folder of this run's own.
make_scratch() {
    mkdir -p "$out"
    scratch=$(mktemp -d "$out/$1.XXXXXX")
}

# compile FOLDER JAVA_RELEASE CLASSPATH compiles java/FOLDER, with its part for $release, into
# $scratch/FOLDER.
compile() {
    # Flink's manifests name jars that it does not ship, and its jar holds annotation processors.
    javac -Xlint:all,-path -Werror -proc:none --release "$2" -cp "$3" -d "$scratch/$1" \
        "$here"/java/{"$1","$release/$1"}/slotwheel/flink/*.java
}

# Builds the jar for the installation in $flink. Sets $release, such as 2.3, and $adapter.
build_adapter() {
    local dist=("$flink"/lib/flink-dist-*.jar) properties os arch extension native
    if [[ ! ${dist[0]##*/} =~ ^flink-dist-(1\.20|2\.3)\. ]]; then
        echo "build: $flink is not an installation of Flink 1.20 or 2.3: its lib has no such flink-dist jar" >&2
        exit 1
    fi
    release=${BASH_REMATCH[1]}
    cargo build --release --manifest-path "$here/Cargo.toml" >&2
    compile main 11 "$flink/lib/*"

    # The jar names the platform as Java does.
    properties=$(java -XshowSettings:properties -version 2>&1)
    os=$(sed -n 's/^ *os\.name = //p' <<<"$properties")
    arch=$(sed -n 's/^ *os\.arch = //p' <<<"$properties")
    extension=so
    [[ $os != Mac* ]] || extension=dylib
    native=$scratch/main/slotwheel/flink/native/$os-$arch
    mkdir -p "$native"
    cp "$target/release/libslotwheel_flink.$extension" "$native"

    adapter=$scratch/slotwheel-flink.jar
    jar --create --file "$adapter" -C "$scratch/main" .
}

# Fetches Flink, builds the adapter and the tests, and installs as the manual describes. Sets
# $installation and $classpath.
prepare_tests() {
    flink=$("$here/fetch-flink")
    build_adapter
    compile test 17 "$adapter:$flink/lib/*"
    classpath="$scratch/test:$adapter:$flink/lib/*"
    jar --create --file "$scratch/job.jar" -C "$scratch/test" .

    installation=$scratch/flink
    mkdir -p "$installation/lib"
    cp -R "$flink/bin" "$flink/conf" "$here/docker" "$installation"
    ln -s "$flink"/lib/{flink-dist,flink-connector-files,log4j}-*.jar "$installation/lib"
    # The TaskManagers do without the adapter.
    cp -RP "$installation/lib" "$installation/stock-lib"
    cp "$adapter" "$installation/lib"
    cp "$here"/bin/* "$installation/bin"
}

# Runs java with these arguments in the background, so that a signal is handled at once.
run_java() {
    local status=0
    java -cp "$classpath" "$@" &
    jvm=$!
    wait "$jvm" || status=$?
    jvm=
    return "$status"
}

# Has the end of this script stop all that it has started. $scratch is kept if it has failed.
clean_up_at_exit() {
    jvm=
    trap clean_up EXIT
    trap 'exit 1' HUP INT TERM
}

clean_up() {
    local status=$? pid
    if [[ -n $jvm ]]; then
        kill "$jvm" 2>/dev/null || true
        wait "$jvm" || true
    fi
    # The JVM stops what it starts. This is for when it has been killed before it could.
    while read -r pid; do
        # The id may have passed to another process since.
        if [[ $(ps -ww -o args= -p "$pid") == *"$scratch"* ]]; then
            kill -KILL "$pid" 2>/dev/null || true
        fi
    done < <(cat "$scratch"/*/pids/*.pid 2>/dev/null)
    ((status != 0)) || rm -rf "$scratch"
}
