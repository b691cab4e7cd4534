FROM rust:1.95-bookworm AS build
WORKDIR /keyway
COPY . .
RUN cargo install --locked --path server/node --root /built \
    && strip /built/bin/keyway \
    && python3 release/licences.py keyway-node >/built/THIRD-PARTY-LICENSES

FROM debian:bookworm-slim
# The authorities by which sources are verified.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 4412 --user-group --create-home keyway \
    && install --directory --owner keyway --group keyway --mode 700 /var/lib/keyway
COPY --from=build /built/bin/keyway /usr/local/bin/
COPY --from=build /keyway/LICENSE /built/THIRD-PARTY-LICENSES /usr/local/share/doc/keyway/
USER 4412:4412
VOLUME /var/lib/keyway
EXPOSE 4412
# Arguments of `docker run` are more options of `keyway serve`.
ENTRYPOINT ["keyway", "serve", "--data-dir", "/var/lib/keyway", "--listen", "0.0.0.0:4412"]
