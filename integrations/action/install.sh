#!/usr/bin/env bash
# Gets the Action a strew to run, and the keys under which things are kept between runs.
#
#   install.sh locate                          output where strew and its cache are to be
#   install.sh program REPOSITORY REF ROOT     put strew into ROOT/bin unless the cache has, and that folder on PATH
#   install.sh survey                          output a key for what strew's cache now holds, if it holds anything
#   install.sh clear                           take the local actions out of the workspace
set -euo pipefail

# Here the checked repository's rust-toolchain.toml and .cargo/ have no say in a build.
cd "$(dirname "$0")/../.."
# shellcheck source=integrations/provide.sh
. integrations/provide.sh

say() {
  echo "strew: $1"
}

refuse() {
  echo "::error title=strew::${1//%/%25}"
  echo "**strew:** $1" >>"$GITHUB_STEP_SUMMARY"
  exit 2
}

# A runner downloads every remote action that action.yml names, even under a false `if`, but reads a local one only
# when it gets there. A local path starts from the workspace, so a copy lies there for a moment.
lend_actions() {
  # A commit may have put a link there.
  clear
  mkdir -p "$GITHUB_WORKSPACE/.strew-actions"
  cp -R integrations/action/{program,cache} "$GITHUB_WORKSPACE/.strew-actions/"
}

clear() {
  rm -rf "$GITHUB_WORKSPACE/.strew-actions"
}

# Stands for the source, and for the system, whose C library a built program is linked against.
fingerprint() {
  {
    find Cargo.toml Cargo.lock src -type f | LC_ALL=C sort | while IFS= read -r file; do
      echo "$file"
      cat "$file"
    done
    [[ ! -f /etc/os-release ]] || grep -E '^(ID|VERSION_ID)=' /etc/os-release
  } | sha256 | cut -c 1-32
}

# Where strew itself puts it, so that what an earlier step fetched is used.
cache_folder() {
  if [[ -n ${STREW_CACHE_DIR-} ]]; then
    (cd "$GITHUB_WORKSPACE" && mkdir -p -- "$STREW_CACHE_DIR" && cd -- "$STREW_CACHE_DIR" && { pwd -W 2>/dev/null || pwd; })
  elif [[ $RUNNER_OS == Windows ]]; then
    echo "$LOCALAPPDATA/strew"
  else
    echo "${XDG_CACHE_HOME:-$HOME/.cache}/strew"
  fi
}

# Pull requests can restore what is saved, so what took credentials to fetch lies outside this.
shareable_folder() {
  echo "$(cache_folder)/shareable"
}

# Plain manifests leave nothing in the cache, so they are spared the round trip.
wants_cache() {
  [[ $STREW_KEEP_CACHE == true ]] || return 1
  [[ $STREW_FETCH == true ]] ||
    [[ -n $(find "$GITHUB_WORKSPACE" -name .git -prune -o \( -iname 'kustomization*' -o -name Chart.yaml \) -print -quit) ]]
}

locate() {
  lend_actions
  if wants_cache; then echo "cache=$(shareable_folder)" >>"$GITHUB_OUTPUT"; fi
  if command -v strew >/dev/null; then
    echo "Using $(strew --version) from PATH"
    return
  fi
  local hash
  hash=$(fingerprint)
  {
    echo "source=$GITHUB_ACTION_PATH"
    echo "repository=${STREW_REPOSITORY:+$GITHUB_SERVER_URL/$STREW_REPOSITORY}"
    echo "ref=$STREW_REF"
    echo "root=$RUNNER_TEMP/strew-$hash"
    echo "key=strew-$RUNNER_OS-$RUNNER_ARCH-$hash"
  } >>"$GITHUB_OUTPUT"
}

program() {
  if "$3/bin/strew" --version >/dev/null 2>&1; then
    echo "Using strew from the cache"
  else
    provide "$@"
  fi
  echo "$3/bin" >>"$GITHUB_PATH"
}

survey() {
  local folder files
  folder=$(shareable_folder)
  [[ -d $folder ]] || return 0
  files=$(cd "$folder" && find . -type f -exec cksum {} + | LC_ALL=C sort)
  [[ -n $files ]] || return 0
  lend_actions
  echo "key=strew-cache-$RUNNER_OS-$GITHUB_JOB-$(sha256 <<<"$files" | cut -c 1-32)" >>"$GITHUB_OUTPUT"
}

"$@"
