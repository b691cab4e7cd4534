# A tag such as v0.2.0 makes a draft release. Started by hand, it only keeps the files with the run.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # The platforms have the names by which the jar looks for its library.
        include:
          - { platform: linux-x86_64, runner: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { platform: linux-aarch64, runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          # A static musl can neither make a library nor load an ODBC source's driver.
          - { platform: linux-musl-x86_64, runner: ubuntu-24.04, container: "rust:1.95-alpine", flags: -C target-feature=-crt-static }
          - { platform: macos-aarch64, runner: macos-15 }
          - { platform: macos-x86_64, runner: macos-15-intel }
          # Static, so that users need no Visual C++ runtime.
          - { platform: windows-x86_64, runner: windows-2025, flags: -C target-feature=+crt-static }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    env:
      RUSTFLAGS: ${{ matrix.flags }}
      PLATFORM: ${{ matrix.platform }}
    defaults:
      run:
        shell: bash
    steps:
      - if: contains(matrix.platform, 'musl')
        shell: sh
        run: apk add bash build-base
      - if: ${{ !matrix.container }}
        run: rustup default 1.95.0
      - uses: actions/checkout@v5
      - name: Build the drivers
        run: |
          cargo build --locked --package keyway-jni --package keyway-odbc --profile driver
          mkdir -p "built/jni/$PLATFORM" "built/$PLATFORM/lib"
          shopt -s nullglob
          cp target/driver/*keyway_jni.{so,dylib,dll} "built/jni/$PLATFORM"
          cp target/driver/*keyway_odbc.{so,dylib,dll} "built/$PLATFORM/lib"
      - name: Build the program, and query it
        if: runner.os != 'Windows'
        run: |
          cargo install --locked --path server/node --root "built/$PLATFORM" --no-track
          program=built/$PLATFORM/bin/keyway
          strip "$program"
          source examples/node.sh
          "$program" deploy examples/world/world.toml --url "keyway://$address"
          "$program" sql "keyway://$address/world" -c "key=AFG; SELECT name FROM city" | grep Kabul
      - uses: actions/upload-artifact@v4
        with:
          name: built-${{ matrix.platform }}
          path: built

  pack:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-java@v5
        with: { distribution: temurin, java-version: 17 }
      - run: rustup default 1.95.0
      - uses: actions/download-artifact@v5
        with: { pattern: built-*, merge-multiple: true, path: built }
      - name: Pack one jar for all platforms, and an archive for each
        run: |
          mv built/jni java/native
          make --assume-old drivers jar DRIVERS="$PWD/java/native/linux-x86_64"
          chmod +x built/*/bin/keyway
          mkdir files
          cp java/target/keyway-jdbc*.jar files
          for folder in built/*; do
            cp java/target/keyway-jdbc.jar "$folder/lib"
            archive=$(release/archive.sh "$folder" "${folder#built/}" built/linux-x86_64/bin/keyway)
            mv "$archive" files
          done
          tests/tutorial.sh built/linux-x86_64
          cd files
          sha256sum keyway-* >SHA256SUMS
      - uses: actions/upload-artifact@v4
        with: { name: release, path: files }

  draft:
    if: github.ref_type == 'tag'
    needs: pack
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with: { name: release, path: files }
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          # The tag must be the version that was built.
          test -f "files/keyway-${GITHUB_REF_NAME#v}-linux-x86_64.tar.gz"
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes 'CHANGELOG.md has the upgrade steps.' files/*
