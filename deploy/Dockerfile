# From the repository's root: docker build --file deploy/Dockerfile --tag renderhook .
# To use a binary that is already built, add --build-context build=DIR, where DIR holds it as renderhook.

FROM docker.io/library/rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends npm
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --locked --release --bin renderhook && cp target/release/renderhook /renderhook

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates chromium-headless-shell curl poppler-utils tini \
        fontconfig fonts-liberation fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /tmp --shell /usr/sbin/nologin renderhook \
    && install --directory --owner renderhook --group renderhook --mode 700 /var/lib/renderhook
COPY --from=build /renderhook /usr/local/bin/renderhook

USER 10001
ENV RENDERHOOK_DATA=/var/lib/renderhook RENDERHOOK_LISTEN=0.0.0.0:8080
VOLUME /var/lib/renderhook
EXPOSE 8080
HEALTHCHECK --interval=10s CMD ["curl", "--fail", "--silent", "--output", "/dev/null", "http://127.0.0.1:8080/readyz"]
# tini reaps the processes that a killed browser leaves.
ENTRYPOINT ["tini", "--", "renderhook"]
CMD ["serve"]
