FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY scripts/setup scripts/
RUN scripts/setup
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    mold -run cargo build --release --locked --bin wimble && cp target/release/wimble /usr/local/bin/

FROM debian:bookworm-slim
# LLVM is linked in, and needs libffi, libstdc++ and zlib. The server loads PAM and Kerberos only if logins use them.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates libffi8 libgssapi-krb5-2 libpam0g libstdc++6 libzstd1 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 wimble \
    && useradd --uid 10001 --gid wimble --home-dir /var/lib/wimble wimble \
    && install --directory --owner wimble --group wimble /var/lib/wimble /data
COPY --from=build /usr/local/bin/wimble /usr/local/bin/
COPY LICENSE /usr/share/doc/wimble/
USER 10001:10001
# The server refuses to start on these addresses without logins.
ENV WIMBLE_DIR=/data WIMBLE_STATE_DIR=/var/lib/wimble/state WIMBLE_LISTEN=0.0.0.0:5447 WIMBLE_HTTP=0.0.0.0:8047
EXPOSE 5447 7447 8047
ENTRYPOINT ["wimble"]
CMD ["serve"]
