# Hutch's server. Its context is the top of the checkout; compose.yaml builds and runs it.
ARG BASE=debian:13-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/install-packages.sh scripts/
COPY scripts/packages/build scripts/packages/
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends ca-certificates make \
    && scripts/install-packages.sh build
COPY . .
RUN make install PREFIX=/usr/local DESTDIR=/staged CFLAGS=-O2 \
    && docker/container/libraries.sh /staged >/libraries

FROM ${BASE}
COPY --from=build /libraries /usr/local/share/hutch/libraries
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive xargs --arg-file=/usr/local/share/hutch/libraries \
        apt-get install -y -qq --no-install-recommends \
        ca-certificates curl debian-archive-keyring iproute2 libnginx-mod-stream mmdebstrap mount \
        libpq5 nginx redis-server tini tzdata \
    && apt-get clean \
    && rm -r /var/lib/apt/lists \
    && ln -s /data/apt /var/lib/apt/lists \
    && ln -s /data/state /var/lib/hutch \
    && ln -s /data/images /var/lib/hutch-images
COPY --from=build /staged/usr/local /usr/local
COPY docker/container /usr/local/libexec/hutch/container

VOLUME /data
EXPOSE 8080 8443
# The first start builds the sandbox image. A check that passes ends the start period early.
HEALTHCHECK --interval=10s --timeout=10s --start-period=60m \
    CMD ["/usr/local/libexec/hutch/container/health.sh"]
ENTRYPOINT ["tini", "--", "/usr/local/libexec/hutch/container/start.sh"]
