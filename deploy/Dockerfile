# The farm's images: the targets farm, node, python, jvm and builder.
# The context holds two Linux binaries that run on Debian 12, `psbt-farm` and `bitcoind`.
# A container may have a read-only root and any user id, and needs a writable /tmp.
#
# Every target ends by copying psbt-farm, so that a new binary changes one small layer.

ARG DEBIAN_BASE=debian:bookworm-20260803-slim
# Debian 12 with Node.js and npm under /usr/local.
ARG NODE_BASE=node:22.23.2-bookworm-slim
# Debian 12 with CA certificates, and Python and pip under /usr/local.
ARG PYTHON_BASE=python:3.11.16-slim-bookworm
# Only /opt/java/openjdk and /usr/share/maven are taken from this one.
ARG JAVA_BASE=maven:3.9.16-eclipse-temurin-17-noble
# Only /usr/local/go is taken from this one.
ARG GO_BASE=golang:1.26.7-bookworm
# Debian 12 with cargo, a C compiler, git, CA certificates and the libraries that Python loads.
ARG RUST_BASE=rust:1.98.0-bookworm

FROM ${NODE_BASE} AS node-base
FROM ${PYTHON_BASE} AS python-base
FROM ${JAVA_BASE} AS java-base
FROM ${GO_BASE} AS go-base

# A copy keeps its mode, and the farm's cache lets only the owner run the node.
FROM ${DEBIAN_BASE} AS binaries
COPY psbt-farm bitcoind /binaries/
RUN chmod 755 /binaries/*

# The controller, the worker with its node, and adapters that are compiled.
FROM ${DEBIAN_BASE} AS farm
COPY --from=python-base /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=binaries /binaries/bitcoind /usr/local/bin/
ENV HOME=/tmp
USER 65532:65532
ENTRYPOINT ["psbt-farm"]
COPY --from=binaries /binaries/psbt-farm /usr/local/bin/

FROM node-base AS node
ENV HOME=/tmp
USER 65532:65532
ENTRYPOINT ["psbt-farm"]
COPY --from=binaries /binaries/psbt-farm /usr/local/bin/

FROM python-base AS python
ENV HOME=/tmp
USER 65532:65532
ENTRYPOINT ["psbt-farm"]
COPY --from=binaries /binaries/psbt-farm /usr/local/bin/

FROM ${DEBIAN_BASE} AS jvm
COPY --from=java-base /opt/java/openjdk /opt/java/openjdk
ENV HOME=/tmp PATH=/opt/java/openjdk/bin:$PATH
USER 65532:65532
ENTRYPOINT ["psbt-farm"]
COPY --from=binaries /binaries/psbt-farm /usr/local/bin/

# A bundle runs only on the interpreter version that built it, so these are the very files of the images above.
FROM ${RUST_BASE} AS builder
COPY --from=node-base /usr/local /usr/local
COPY --from=python-base /usr/local /usr/local
COPY --from=java-base /opt/java/openjdk /opt/java/openjdk
COPY --from=java-base /usr/share/maven /usr/share/maven
COPY --from=go-base /usr/local/go /usr/local/go
RUN ldconfig
# Java takes the home folder from /etc/passwd, which does not list this user.
ENV HOME=/tmp CARGO_HOME=/tmp/.cargo MAVEN_OPTS=-Duser.home=/tmp JAVA_HOME=/opt/java/openjdk \
    PATH=/opt/java/openjdk/bin:/usr/share/maven/bin:/usr/local/go/bin:$PATH
USER 65532:65532
ENTRYPOINT ["psbt-farm"]
COPY --from=binaries /binaries/psbt-farm /usr/local/bin/
