#!/usr/bin/env bash
# Gets the Action a strew to run.
#
#   install.sh locate        unless strew is on PATH, prepare the build action and output its inputs
#   install.sh build ROOT    build into ROOT/bin unless the cache has filled it, and put that on PATH
set -euo pipefail

# Here the checked repository's rust-toolchain.toml and .cargo/ have no say in the build.
cd "$(dirname "$0")/../.."

# Stands for the source, and for the system, whose C library the program is linked against.
fingerprint() {
  {
    find Cargo.toml Cargo.lock src -type f -print0 | LC_ALL=C sort -z | xargs -0 "$@"
    [[ ! -f /etc/os-release ]] || grep -E '^(ID|VERSION_ID)=' /etc/os-release
  } | "$@" | cut -c 1-32
}

locate() {
  if command -v strew >/dev/null; then
    echo "Using $(strew --version) from PATH"
    return
  fi
  local digest=(sha256sum) hash
  command -v sha256sum >/dev/null || digest=(shasum -a 256)
  hash=$(fingerprint "${digest[@]}")
  mkdir -p "$GITHUB_WORKSPACE/.strew-build"
  cp integrations/action/build/action.yml "$GITHUB_WORKSPACE/.strew-build/"
  {
    echo "source=$GITHUB_ACTION_PATH"
    echo "root=$RUNNER_TEMP/strew-$hash"
    echo "key=strew-$RUNNER_OS-$RUNNER_ARCH-$hash"
  } >>"$GITHUB_OUTPUT"
}

build() {
  local root=$1
  if "$root/bin/strew" --version >/dev/null 2>&1; then
    echo "Using strew from the cache"
  elif command -v cargo >/dev/null; then
    CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target} cargo install --locked --force --path . --root "$root"
  else
    local reason="Neither strew nor cargo is on PATH. Install one of them in an earlier step."
    echo "::error title=strew::$reason"
    echo "**strew:** $reason" >>"$GITHUB_STEP_SUMMARY"
    exit 2
  fi
  echo "$root/bin" >>"$GITHUB_PATH"
}

"$@"
