# shellcheck shell=bash
# What build, run-tests and run-bench share. They set $here to this folder first.

: "${here:?}"
target=$(cargo metadata --manifest-path "$here/Cargo.toml" --format-version 1 --no-deps |
    sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
out=$target/flink
adapter=$out/slotwheel-flink.jar

# Sets $scratch to a folder of this run's own.
make_scratch() {
    mkdir -p "$out"
    scratch=$(mktemp -d "$out/$1.XXXXXX")
}

# compile FOLDER RELEASE CLASSPATH compiles java/FOLDER into $scratch/FOLDER.
compile() {
    # Flink's manifests name jars that it does not ship, and its jar holds annotation processors.
    javac -Xlint:all,-path -Werror -proc:none --release "$2" -cp "$3" -d "$scratch/$1" \
        "$here/java/$1"/slotwheel/flink/*.java
}

# Fetches Flink, builds the adapter and compiles the tests. Sets $flink and $classpath.
prepare_tests() {
    flink=$("$here/fetch-flink")
    "$here/build" "$flink" >/dev/null
    classpath="$adapter:$flink/lib/*"
    compile test 17 "$classpath"
    classpath=$scratch/test:$classpath
}
