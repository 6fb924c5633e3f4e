# A Flink image whose JobManager runs on slotwheel. From the root of the repository:
#   docker build -f core/adapters/flink/docker/Dockerfile --build-arg FLINK_IMAGE=flink:1.20 .
ARG FLINK_IMAGE=flink:2.3

FROM ${FLINK_IMAGE} AS flink

# A library runs only on a C library at least as new as the one that it was built on.
FROM rust:1-bullseye AS build
RUN apt-get update && apt-get install -y --no-install-recommends openjdk-17-jdk-headless
COPY --from=flink /opt/flink/lib /opt/flink/lib
COPY . /slotwheel
RUN /slotwheel/core/adapters/flink/build /opt/flink

FROM flink
COPY --from=build /slotwheel/target/flink/slotwheel-flink.jar /opt/flink/lib/
COPY core/adapters/flink/bin/ /opt/flink/bin/
# The Kubernetes operator runs /docker-entrypoint.sh by name.
COPY --from=flink /docker-entrypoint.sh /flink-entrypoint.sh
COPY core/adapters/flink/docker/docker-entrypoint.sh /docker-entrypoint.sh
