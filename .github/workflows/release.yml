# A version tag builds the archives and the wheels, and drafts a release, for a person to publish.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

# Only the published program is worth the longer compilation.
env:
  CARGO_PROFILE_RELEASE_LTO: fat
  CARGO_PROFILE_RELEASE_CODEGEN_UNITS: "1"
  CARGO_PROFILE_RELEASE_STRIP: symbols

jobs:
  build:
    strategy:
      matrix:
        include:
          # musl makes these static, so that they run in any container, such as an Argo CD sidecar.
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          persist-credentials: false

      - name: Install a C compiler for musl
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools

      - name: Build
        env:
          CC_aarch64_unknown_linux_musl: musl-gcc
        run: |
          rustup toolchain install stable --profile minimal --target "$TARGET" --no-self-update
          cargo +stable build --locked --release --target "$TARGET"

      - name: Try the binary
        run: |
          strew=target/$TARGET/release/strew
          test "$("$strew" --version)" = "strew ${GITHUB_REF_NAME#v}"
          "$strew" check --fail-on warning fixtures/example
          "$strew" render fixtures/example >"$RUNNER_TEMP/rendered.yaml"
          grep -q '^kind: Deployment' "$RUNNER_TEMP/rendered.yaml"

      # integrations/provide.sh relies on these names.
      - name: Pack
        run: |
          name=strew-$GITHUB_REF_NAME-$TARGET
          mkdir "$name" dist
          cp README.md LICENSE-* "$name"
          if [[ $RUNNER_OS == Windows ]]; then
            cp "target/$TARGET/release/strew.exe" "$name"
            7z a "dist/$name.zip" "$name"
          else
            cp "target/$TARGET/release/strew" "$name"
            tar -czf "dist/$name.tar.gz" "$name"
          fi

      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  wheel:
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          persist-credentials: false

      # On Linux this builds in a container with glibc 2.17, and fails if the program needs a newer one.
      - uses: PyO3/maturin-action@e83996d129638aa358a18fbd1dfb82f0b0fb5d3b # v1.51.0
        with:
          target: ${{ matrix.target }}
          rust-toolchain: stable
          manylinux: "2014"
          args: --release --locked --out dist

      - uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
        with:
          python-version: "3.x"

      - name: Try the wheel
        run: |
          python -m pip install --no-index dist/*.whl
          test "$(strew --version)" = "strew ${GITHUB_REF_NAME#v}"
          strew check --fail-on warning fixtures/example

      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: wheel-${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    needs: [build, wheel]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          merge-multiple: true

      - name: List the checksums
        run: sha256sum strew-* >SHA256SUMS

      - uses: actions/attest-build-provenance@96278af6caaf10aea03fd8d33a09a777ca52d62f # v3.2.0
        with:
          subject-checksums: SHA256SUMS

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes strew-* SHA256SUMS
