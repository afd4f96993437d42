# This image has gcc, g++, make and perl, which OpenSSL, zlib, zstd and librdkafka are built with.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package millrace \
    && install --strip target/release/millrace /usr/local/bin/millrace

# The C runtime and CA certificates of the same Debian release, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /usr/local/bin/millrace /usr/local/bin/millrace
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/millrace"]
