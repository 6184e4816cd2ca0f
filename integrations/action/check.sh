#!/usr/bin/env bash
# The Action's job: annotations, counts, the job summary and SARIF. The verdict is the output `status`.
#
# Inputs arrive in STREW_* variables. Their text goes to programs as arguments and nowhere else; what a program says
# back reaches the log through `log` and the summary through `quote`, unless strew has escaped it for that place.
# Runs on bash 3.2, for macOS, and needs no jq.
set -euo pipefail

scratch=$(mktemp -d "$RUNNER_TEMP/strew.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
verdict=0 errors=0 warnings=0

# A runner obeys a line that starts with `::` or holds `##[`, and takes a carriage return for a line end.
log() {
  LC_ALL=C tr -d '\r' <"$1" | LC_ALL=C sed -e 's/##\[/## [/g' -e 's/^/| /'
}

# An indented code block, which no text can close. A step's summary over 1 MiB is dropped whole: strew keeps its
# findings to 900,000 bytes and its diff to 65,000, and there are at most three of these.
quote() {
  LC_ALL=C tr -d '\r' <"$1" | LC_ALL=C awk '
    size + length($0) > 20000 { left_out++; next }
    { size += length($0) + 5; print "    " $0 }
    END { if (left_out) print "\nLines left out for size: " left_out ". The log has them all." }'
}

# tell LEVEL MESSAGE [FILE]: our own words, with a program's in FILE, for the log and the summary.
tell() {
  echo "$1 $2" >>"$scratch/told"
  [[ -z ${3-} ]] || log "$3"
  {
    printf '**strew:** %s\n\n' "$2"
    [[ -z ${3-} ]] || quote "$3"
    echo
  } >>"$GITHUB_STEP_SUMMARY"
}

# GitHub shows ten annotations of a level, so ours take only the places that the findings leave.
finish() {
  local level message taken
  touch "$scratch/told"
  while read -r level message; do
    if [[ $level == error ]]; then taken=$((errors++)); else taken=$((warnings++)); fi
    if ((taken < 10)); then echo "::$level title=strew::$message"; else echo "$level: $message"; fi
  done <"$scratch/told"
  echo "status=$1" >>"$GITHUB_OUTPUT"
  exit 0
}

stop() {
  tell error "$@"
  finish 2
}

# attempt FILE ARGUMENT...: runs strew with its result in FILE, and sets `status` to 0 or 1. Any other ends the Action.
attempt() {
  status=0
  strew "${@:2}" >"$1" 2>"$scratch/said" </dev/null || status=$?
  ((status < 2)) || stop "\`strew $2\` could not run." "$scratch/said"
}

# Sets `lines` to the lines of a text that are not blank, without the space around them.
split() {
  local line
  lines=()
  while IFS=$' \t\r' read -r line; do
    [[ -z $line ]] || lines+=("$line")
  done <<<"$1"
}

read_inputs() {
  [[ $STREW_FAIL_ON =~ ^(error|warning|never)$ ]] || stop "The input fail-on must be error, warning or never."
  [[ $STREW_NO_SUPPRESS =~ ^(true|false)$ ]] || stop "The input no-suppress must be true or false."
  [[ $STREW_ONLY_NEW =~ ^(true|false)$ ]] || stop "The input only-new must be true or false."
  [[ -n $STREW_RENDERED || -z $STREW_RENDER_ARGS ]] || stop "The input render-args needs the input rendered."
  split "$STREW_PATHS"
  sources=(-- "${lines[@]:-.}")
  [[ -z $STREW_CONFIG ]] || sources=("--config=$STREW_CONFIG" "${sources[@]}")
  check=(check "--fail-on=$STREW_FAIL_ON")
  [[ $STREW_NO_SUPPRESS == false ]] || check+=(--no-suppress)
}

# The commit that the checkout is a change to, if the event has one.
base_commit() {
  # Under pull_request_target the checkout is the base branch, and comparing would find nothing new.
  [[ $GITHUB_EVENT_NAME =~ ^(pull_request|merge_group|push)$ ]] || return 0
  [[ $STREW_BASE =~ ^[0-9a-f]{40,64}$ && $STREW_BASE =~ [^0] ]] || return 0
  # The event's base can be older than the one that GitHub merged with. The commit's own text names its parents even
  # in a shallow clone.
  split "$(git cat-file commit HEAD 2>/dev/null | sed -n -e '/^$/,$d' -e 's/^parent //p')"
  if [[ ${#lines[@]} == 2 && ${lines[1]} == "$STREW_PULL_HEAD" ]]; then
    echo "${lines[0]}"
  else
    echo "$STREW_BASE"
  fi
}

fetch() {
  git cat-file -e "$1^{commit}" 2>/dev/null && return
  local fetch=(fetch --quiet --no-tags --no-recurse-submodules)
  # A depth would make a full clone shallow for the steps that follow.
  [[ $(git rev-parse --is-shallow-repository 2>/dev/null) != true ]] || fetch+=(--depth=1)
  GIT_TERMINAL_PROMPT=0 git "${fetch[@]}" origin "$1" >"$scratch/said" 2>&1 </dev/null
}

# Sets `base` to a commit that the clone has, or to nothing. Without one every finding counts, so none can slip by.
find_base() {
  local so="there is no summary of the change"
  [[ $STREW_ONLY_NEW == false ]] || so+=", and every finding counts as new"
  base=$(base_commit)
  if [[ -z $base ]]; then
    tell warning "This event has no base commit, so $so."
  elif ! fetch "$base"; then
    tell warning "The base commit $base could not be fetched, so $so. Check out with \`fetch-depth: 0\`." "$scratch/said"
    base=
  elif [[ $GITHUB_EVENT_NAME == pull_request ]]; then
    # In a checkout of the head, what the base branch has gained since is no part of the change.
    base=$(git merge-base "$base" HEAD 2>/dev/null || echo "$base")
  fi
}

describe_change() {
  if strew diff --format=markdown "$base" "${sources[@]}" >"$scratch/diff" 2>"$scratch/said" </dev/null; then
    printf '%s\n\n' "$(<"$scratch/diff")" >>"$GITHUB_STEP_SUMMARY"
  else
    # A change that mends a broken strew.yaml must still be able to pass.
    tell warning "\`strew diff\` could not run, so there is no summary of the change." "$scratch/said"
    [[ $STREW_ONLY_NEW == false ]] || tell warning "Every finding counts as new."
    base=
  fi
}

# Always with every finding: code scanning closes the alerts that an upload leaves out.
write_sarif() {
  attempt "$scratch/sarif" "${check[@]}" --format=sarif "${sources[@]}"
  { mkdir -p -- "$(dirname -- "$STREW_SARIF_FILE")" && cat "$scratch/sarif" >"$STREW_SARIF_FILE"; } 2>"$scratch/said" ||
    stop "The SARIF file could not be written." "$scratch/said"
}

count() {
  sed -n "/^  \"summary\": {/,\$s/^ *\"$1\": \([0-9]*\),*\$/\1/p" "$scratch/json"
}

report_findings() {
  local heading=
  if [[ $STREW_ONLY_NEW == true && -n $base ]]; then
    check+=("--since=$base")
    heading="Only findings that $base did not have are listed."
  fi
  attempt "$scratch/text" "${check[@]}" "${sources[@]}"
  echo "::group::Findings"
  log "$scratch/said"
  log "$scratch/text"
  echo "::endgroup::"

  attempt "$scratch/markdown" "${check[@]}" --format=markdown "${sources[@]}"
  printf '%s\n\n%s\n\n' "$(<"$scratch/markdown")" "$heading" >>"$GITHUB_STEP_SUMMARY"

  attempt "$scratch/json" "${check[@]}" --format=json "${sources[@]}"
  errors=$(count errors) warnings=$(count warnings)
  printf 'errors=%s\nwarnings=%s\nsuppressed=%s\n' "$errors" "$warnings" "$(count suppressed)" >>"$GITHUB_OUTPUT"

  attempt "$scratch/annotations" "${check[@]}" --format=github "${sources[@]}"
  cat "$scratch/annotations"
  verdict=$status
}

verify_rendered() {
  split "$STREW_RENDER_ARGS"
  attempt "$scratch/drift" render --check "--out=$STREW_RENDERED" ${lines[@]+"${lines[@]}"} "${sources[@]}"
  ((status == 1)) || return 0
  verdict=1
  if [[ -s $scratch/drift ]]; then
    tell error "The rendered folder is out of date. Run \`strew render --out\` on it, and commit it." "$scratch/drift"
  else
    tell error "The rendered folder could not be verified, because errors stop \`strew render\`." "$scratch/said"
  fi
}

read_inputs
base=
[[ $GITHUB_EVENT_NAME != pull_request && $STREW_ONLY_NEW == false ]] || find_base
[[ -z $base ]] || describe_change
[[ -z $STREW_SARIF_FILE ]] || write_sarif
report_findings
[[ -z $STREW_RENDERED ]] || verify_rendered
finish "$verdict"
