# UNTESTED: this image has never been built.
#
# ClickHouse's official image with icefence's read functions. From the repository's root:
#     docker build -f packaging/Dockerfile -t clickhouse-icefence .
# Mount a config at /etc/icefence/icefence.ini, and a volume at /var/lib/icefence.
#
# For the gateway, give ClickHouse's container the key of [gateway] as ICEFENCE_GATEWAY_ACCESS_KEY_ID
# and ICEFENCE_GATEWAY_SECRET_ACCESS_KEY. Run the service beside it, on its loopback and volumes:
#     docker run --network container:NAME --volumes-from NAME --user clickhouse \
#         --entrypoint icefence clickhouse-icefence serve
ARG CLICKHOUSE=clickhouse/clickhouse-server:latest

# Built on the same base, so that the package asks for that release's libraries.
FROM ${CLICKHOUSE} AS build
WORKDIR /src
COPY . .
RUN scripts/install-packages build packaging \
    && scripts/build build-image -DICEFENCE_WERROR=OFF \
    && cd build-image && cpack -G DEB

FROM ${CLICKHOUSE}
COPY --from=build /src/build-image/icefence_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/icefence_*.deb \
    && rm -rf /tmp/icefence_*.deb /var/lib/apt/lists/*

# The default user_scripts_path is inside the data volume, which would hide the worker.
RUN mkdir -p /usr/lib/icefence/user_scripts \
    && ln -s /usr/bin/icefence-udf /usr/lib/icefence/user_scripts/ \
    && echo '<clickhouse><user_scripts_path>/usr/lib/icefence/user_scripts/</user_scripts_path></clickhouse>' \
        >/etc/clickhouse-server/config.d/icefence_scripts.xml \
    && cp /usr/share/icefence/xml_config/icefence_function.xml /etc/clickhouse-server/ \
    && cp /usr/share/icefence/xml_config/config.d/icefence_gateway.xml /etc/clickhouse-server/config.d/ \
    && cp /usr/share/icefence/xml_config/users.d/*.xml /etc/clickhouse-server/users.d/
# Empty until they are given, so that ClickHouse also starts without a gateway.
ENV ICEFENCE_GATEWAY_ACCESS_KEY_ID="" ICEFENCE_GATEWAY_SECRET_ACCESS_KEY=""
VOLUME /var/lib/icefence
