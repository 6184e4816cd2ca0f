#!/usr/bin/env bash
# The Action's job: annotations, counts, the job summary and SARIF. The verdict is the output `status`.
#
# Inputs arrive in STREW_* variables. Their text goes to programs as arguments and nowhere else; what a program says
# back reaches the log through `log` and the summary through `quote`, unless strew has escaped it for that place.
# Runs on bash 3.2, for macOS, and needs no jq.
set -euo pipefail

scratch=$(mktemp -d "$RUNNER_TEMP/strew.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
verdict=0 checked=0 errors=0 warnings=0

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

# boolean NAME VALUE
boolean() {
  [[ $2 =~ ^(true|false)$ ]] || stop "The input $1 must be true or false."
}

read_inputs() {
  [[ $STREW_FAIL_ON =~ ^(error|warning|never)$ ]] || stop "The input fail-on must be error, warning or never."
  [[ -n $STREW_RENDERED || -z $STREW_RENDER_ARGS ]] || stop "The input render-args needs the input rendered."
  boolean only-new "$STREW_ONLY_NEW"
  boolean fetch "$STREW_FETCH"
  boolean cache "$STREW_KEEP_CACHE"
  boolean no-suppress "$STREW_NO_SUPPRESS"
  boolean fail-on-gaps "$STREW_FAIL_ON_GAPS"
  check=(check "--fail-on=$STREW_FAIL_ON")
  [[ $STREW_NO_SUPPRESS == false ]] || check+=(--no-suppress)
  [[ $STREW_FAIL_ON_GAPS == false ]] || check+=(--fail-on-gaps)

  local effect
  gates=()
  split "${STREW_FAIL_ON_DIFF//,/$'\n'}"
  for effect in ${lines[@]+"${lines[@]}"}; do
    [[ $effect =~ ^(access|restarts|weaker|refused|dns|not-computed)$ ]] ||
      stop "The input fail-on-diff takes access, restarts, weaker, refused, dns and not-computed."
    gates+=("--fail-on=$effect")
  done

  split "$STREW_PATHS"
  [[ ${lines[*]:-.} != . ]] || lines=("$(only_checkout)")
  checkout=$(top_of "${lines[0]}")
  sources=(-- "${lines[@]}")
  [[ -z $STREW_CONFIG ]] || sources=("--config=$STREW_CONFIG" "${sources[@]}")
}

# The workspace, unless it is no repository and has one checkout in it, as actions/checkout leaves with a `path`.
only_checkout() {
  local found=(./*/.git)
  if [[ ! -e .git && ${#found[@]} == 1 && -e ${found[0]} ]]; then echo "${found[0]%/.git}"; else echo .; fi
}

# The top of the repository that holds a path, which is the one that strew compares. Anywhere below it, git would take
# a committed folder with HEAD, objects and refs for a repository, and obey its configuration.
top_of() {
  local folder=$1
  [[ $folder == /* ]] || folder=$PWD/$folder
  while [[ ! -e $folder/.git && $folder != / ]]; do folder=$(dirname -- "$folder"); done
  echo "$folder"
}

git() {
  command git -C "$checkout" -c safe.bareRepository=explicit "$@"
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

fetch_commit() {
  git cat-file -e "$1^{commit}" 2>/dev/null && return
  local fetch=(fetch --quiet --no-tags --no-recurse-submodules)
  # A depth would make a full clone shallow for the steps that follow.
  [[ $(git rev-parse --is-shallow-repository 2>/dev/null) != true ]] || fetch+=(--depth=1)
  GIT_TERMINAL_PROMPT=0 git "${fetch[@]}" origin "$1" >"$scratch/said" 2>&1 </dev/null
}

# A gate never passes on what it did not see.
fail_unseen_change() {
  ((${#gates[@]})) || return 0
  tell error "The input fail-on-diff cannot pass on a change that was not compared."
  verdict=1
}

# Whether the job decides if a change may be merged.
is_proposed_change() {
  [[ $GITHUB_EVENT_NAME =~ ^(pull_request|merge_group)$ && $STREW_FAIL_ON != never ]]
}

# Sets `base` to a commit that the clone has, or to nothing. Without one every finding counts, so none can slip by.
find_base() {
  local so="there is no summary of the change"
  [[ $STREW_ONLY_NEW == false ]] || so+=", and every finding counts as new"
  if is_proposed_change; then so+=", and every gap counts as new"; fi
  base=$(base_commit)
  if [[ -z $base ]]; then
    tell warning "This event has no base commit, so $so."
    [[ $GITHUB_EVENT_NAME != pull_request* ]] || fail_unseen_change
  elif ! fetch_commit "$base"; then
    tell warning "The base commit $base could not be fetched, so $so. Check out with \`fetch-depth: 0\`." "$scratch/said"
    fail_unseen_change
    base=
  elif [[ $GITHUB_EVENT_NAME == pull_request ]]; then
    # In a checkout of the head, what the base branch has gained since is no part of the change.
    base=$(git merge-base "$base" HEAD 2>/dev/null || echo "$base")
  fi
  if [[ -z $base && $STREW_FAIL_ON_GAPS == false ]] && is_proposed_change; then check+=(--fail-on-gaps); fi
}

# fetch_sources WHOSE FLAG...: what is not fetched is a gap, which fail-on-gaps and fail-on-diff can judge.
fetch_sources() {
  local status=0
  strew fetch "${@:2}" "${sources[@]}" >"$scratch/said" 2>&1 </dev/null || status=$?
  echo "::group::Fetching for $1"
  log "$scratch/said"
  echo "::endgroup::"
  ((status == 0)) || tell warning "\`strew fetch\` could not get all that $1 needs. The log says why."
}

# A change must not turn the job's credentials on a host of its choosing.
fetch_all_sources() {
  local hosts=() trusted=$base
  split "${STREW_HOSTS//,/$'\n'}"
  if ((${#lines[@]})); then
    hosts=("${lines[@]/#/--hosts=}")
  elif [[ $GITHUB_EVENT_NAME =~ ^(pull_request|pull_request_target|merge_group)$ ]]; then
    if [[ -z $trusted && $STREW_BASE =~ ^[0-9a-f]{40,64}$ ]] && fetch_commit "$STREW_BASE"; then trusted=$STREW_BASE; fi
    # The first fetches for that commit too, and the second allows no host.
    if [[ -n $trusted ]]; then hosts=("--hosts-of=$trusted"); else hosts=(--hosts=); fi
    fetch_sources "the checkout" "${hosts[@]}"
    return
  fi
  fetch_sources "the checkout" ${hosts[@]+"${hosts[@]}"}
  [[ -z $base ]] || fetch_sources "the base commit" "--rev=$base" ${hosts[@]+"${hosts[@]}"}
}

describe_change() {
  local status=0
  strew diff --format=markdown ${gates[@]+"${gates[@]}"} "$base" "${sources[@]}" \
    >"$scratch/diff" 2>"$scratch/said" </dev/null || status=$?
  if ((status > 1)); then
    # A change that mends a broken strew.yaml must still be able to pass.
    tell warning "\`strew diff\` could not run, so there is no summary of the change." "$scratch/said"
    [[ $STREW_ONLY_NEW == false ]] || tell warning "Every finding counts as new."
    fail_unseen_change
    base=
    return
  fi
  printf '%s\n\n' "$(<"$scratch/diff")" >>"$GITHUB_STEP_SUMMARY"
  if ((status == 1)); then
    tell error "This change has an effect that the input fail-on-diff names, or leaves a zone with a stale serial. The job summary describes it." "$scratch/said"
    verdict=1
  fi
}

# Whether a path passes through a link in the workspace, where a commit can put one.
has_link() {
  local path=${1#"$GITHUB_WORKSPACE"/}
  while [[ $path != . && $path != /* ]]; do
    [[ ! -L $path ]] || return 0
    path=$(dirname -- "$path")
  done
  return 1
}

write_sarif() {
  ! has_link "$STREW_SARIF_FILE" || stop "The input sarif-file leads through a link, so nothing was written there."
  { mkdir -p -- "$(dirname -- "$STREW_SARIF_FILE")" && cat "$scratch/sarif" >"$STREW_SARIF_FILE"; } 2>"$scratch/said" ||
    stop "The SARIF file could not be written." "$scratch/said"
}

report_findings() {
  local heading='' format name number outputs=()
  for format in markdown counts github; do outputs+=("--output=$format=$scratch/$format"); done
  if [[ $STREW_ONLY_NEW == true && -n $base ]]; then
    # SARIF must have the old findings too: code scanning closes the alerts that an upload leaves out.
    [[ -z $STREW_SARIF_FILE ]] || attempt "$scratch/sarif" "${check[@]}" --format=sarif "${sources[@]}"
    check+=("--since=$base")
    heading="Only findings that $base did not have are listed."
  elif [[ -n $STREW_SARIF_FILE ]]; then
    outputs+=("--output=sarif=$scratch/sarif")
  fi
  attempt "$scratch/text" "${check[@]}" "${outputs[@]}" "${sources[@]}"
  ((status == 0)) || verdict=1
  checked=$status
  echo "::group::Findings"
  log "$scratch/said"
  log "$scratch/text"
  echo "::endgroup::"
  if ((status == 1)) && grep -q '^error: ' "$scratch/said"; then
    tell error "\`strew check\` cannot pass on what it did not judge." "$scratch/said"
  fi
  printf '%s\n\n%s\n\n' "$(<"$scratch/markdown")" "$heading" >>"$GITHUB_STEP_SUMMARY"
  cat "$scratch/github"

  cat "$scratch/counts" >>"$GITHUB_OUTPUT"
  while IFS='=' read -r name number; do
    case $name in
      errors) errors=$number ;;
      warnings) warnings=$number ;;
    esac
  done <"$scratch/counts"
}

# The checkout by itself shows neither what a change takes out of sight, nor what its own settings hide.
guard_change() {
  attempt "$scratch/text" "${check[@]}" --quiet "--since=$base" "${sources[@]}"
  ((status == 1)) || return 0
  cat "$scratch/said" >>"$scratch/text"
  tell error "This change leaves unjudged what its base judged, or silences a finding that it brings." "$scratch/text"
  verdict=1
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
if [[ $GITHUB_EVENT_NAME == pull_request || $STREW_ONLY_NEW == true || ${#gates[@]} != 0 ]] || is_proposed_change; then
  find_base
fi
[[ $STREW_FETCH == false ]] || fetch_all_sources
[[ -z $base ]] || describe_change
report_findings
if [[ -n $base && $STREW_ONLY_NEW == false && $checked == 0 ]] && is_proposed_change; then
  guard_change
fi
[[ -z $STREW_SARIF_FILE ]] || write_sarif
[[ -z $STREW_RENDERED ]] || verify_rendered
finish "$verdict"
