name: strew
description: Lint Kubernetes placement, annotate the faulty lines, and say what a pull request does.
branding:
  icon: grid
  color: green

inputs:
  paths:
    description: Files or folders to check, one a line.
    default: .
  config:
    description: The configuration file, in place of the nearest strew.yaml.
    default: ""
  fail-on:
    description: The least severity that fails the step. One of error, warning and never.
    default: error
  fail-on-gaps:
    description: If true, fail the step if any placement was not judged.
    default: "false"
  fail-on-diff:
    description: >-
      The effects of a change that fail the step, with commas between them.
      Any of access, restarts, weaker, refused, dns and not-computed.
    default: ""
  fetch:
    description: If true, first download the remote charts and bases that the builds need, with `strew fetch`.
    default: "false"
  hosts:
    description: >-
      The hosts that fetching may ask, with commas or line breaks between them.
      Without it, a pull request may ask those that its base needs, and other events any.
    default: ""
  cache:
    description: If true, keep builds, encrypted, and what was fetched without credentials in GitHub's cache between runs.
    default: "true"
  no-suppress:
    description: If true, ignore suppression comments and annotations.
    default: "false"
  only-new:
    description: If true, annotate, count and fail on only the findings that the base commit did not have.
    default: "false"
  rendered:
    description: A folder written by `strew render --out`. The step fails if it is out of date.
    default: ""
  render-args:
    description: The other flags that the rendered folder was written with, one a line, such as --all.
    default: ""
  sarif-file:
    description: A file to write all findings to, as SARIF.
    default: ""

outputs:
  errors:
    description: The number of errors.
    value: ${{ steps.check.outputs.errors }}
  warnings:
    description: The number of warnings.
    value: ${{ steps.check.outputs.warnings }}
  suppressed:
    description: The number of findings that a comment, an annotation or the configuration silenced.
    value: ${{ steps.check.outputs.suppressed }}
  gaps:
    description: The number of places with placement that was not judged.
    value: ${{ steps.check.outputs.gaps }}

runs:
  using: composite
  steps:
    - id: locate
      name: Look for strew
      shell: bash
      env:
        STREW_REPOSITORY: ${{ github.action_repository }}
        STREW_REF: ${{ github.action_ref }}
        STREW_FETCH: ${{ inputs.fetch }}
        STREW_KEEP_CACHE: ${{ inputs.cache }}
      run: bash "$GITHUB_ACTION_PATH/integrations/action/install.sh" locate

    # The step above lends the workspace these local actions, and install.sh says why.
    - name: Get strew
      if: steps.locate.outputs.key != ''
      uses: ./.strew-actions/program
      with:
        source: ${{ steps.locate.outputs.source }}
        repository: ${{ steps.locate.outputs.repository }}
        ref: ${{ steps.locate.outputs.ref }}
        root: ${{ steps.locate.outputs.root }}
        key: ${{ steps.locate.outputs.key }}

    # The cache only saves time, so a runner that has none still gets its verdict.
    - id: restore
      name: Restore the cache
      if: steps.locate.outputs.cache != ''
      continue-on-error: true
      uses: ./.strew-actions/cache
      with:
        folder: ${{ steps.locate.outputs.cache }}

    - name: Clear the workspace
      if: always()
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/integrations/action/install.sh" clear

    - id: check
      name: Run strew
      shell: bash
      # Inputs go through the environment: an expression inside `run` would become shell code.
      env:
        STREW_PATHS: ${{ inputs.paths }}
        STREW_CONFIG: ${{ inputs.config }}
        STREW_FAIL_ON: ${{ inputs.fail-on }}
        STREW_FAIL_ON_GAPS: ${{ inputs.fail-on-gaps }}
        STREW_FAIL_ON_DIFF: ${{ inputs.fail-on-diff }}
        STREW_FETCH: ${{ inputs.fetch }}
        STREW_HOSTS: ${{ inputs.hosts }}
        STREW_KEEP_CACHE: ${{ inputs.cache }}
        STREW_NO_SUPPRESS: ${{ inputs.no-suppress }}
        STREW_ONLY_NEW: ${{ inputs.only-new }}
        STREW_RENDERED: ${{ inputs.rendered }}
        STREW_RENDER_ARGS: ${{ inputs.render-args }}
        STREW_SARIF_FILE: ${{ inputs.sarif-file }}
        STREW_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        STREW_PULL_HEAD: ${{ github.event.pull_request.head.sha }}
      run: bash "$GITHUB_ACTION_PATH/integrations/action/check.sh"

    - id: survey
      name: Survey the cache
      if: steps.locate.outputs.cache != ''
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/integrations/action/install.sh" survey

    - name: Save the cache
      if: steps.survey.outputs.key != '' && steps.survey.outputs.key != steps.restore.outputs.restored
      continue-on-error: true
      uses: ./.strew-actions/cache
      with:
        folder: ${{ steps.locate.outputs.cache }}
        save-as: ${{ steps.survey.outputs.key }}

    - name: Clear the workspace again
      if: always() && steps.survey.outputs.key != ''
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/integrations/action/install.sh" clear

    # A step of its own, because act drops the end of a failing step's output, annotations included.
    - name: Fail
      if: steps.check.outputs.status != '0'
      shell: bash
      env:
        STREW_STATUS: ${{ steps.check.outputs.status }}
      run: exit "${STREW_STATUS:-2}"
