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

runs:
  using: composite
  steps:
    - id: locate
      name: Look for strew
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/integrations/action/install.sh" locate

    # A runner downloads every remote action that this file names, even under a false `if`, but reads a local one only
    # when it gets there. A local path starts from the workspace, so the step above puts a copy there, for a moment.
    - name: Build strew
      if: steps.locate.outputs.key != ''
      uses: ./.strew-build
      with:
        source: ${{ steps.locate.outputs.source }}
        root: ${{ steps.locate.outputs.root }}
        key: ${{ steps.locate.outputs.key }}

    - name: Clear the workspace
      if: always() && steps.locate.outputs.key != ''
      shell: bash
      run: rm -f "$GITHUB_WORKSPACE/.strew-build/action.yml" && rmdir "$GITHUB_WORKSPACE/.strew-build"

    - id: check
      name: Run strew
      shell: bash
      # Inputs go through the environment: an expression inside `run` would become shell code.
      env:
        STREW_PATHS: ${{ inputs.paths }}
        STREW_CONFIG: ${{ inputs.config }}
        STREW_FAIL_ON: ${{ inputs.fail-on }}
        STREW_NO_SUPPRESS: ${{ inputs.no-suppress }}
        STREW_ONLY_NEW: ${{ inputs.only-new }}
        STREW_RENDERED: ${{ inputs.rendered }}
        STREW_RENDER_ARGS: ${{ inputs.render-args }}
        STREW_SARIF_FILE: ${{ inputs.sarif-file }}
        STREW_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        STREW_PULL_HEAD: ${{ github.event.pull_request.head.sha }}
      run: bash "$GITHUB_ACTION_PATH/integrations/action/check.sh"

    # A step of its own, because act drops the end of a failing step's output, annotations included.
    - name: Fail
      if: steps.check.outputs.status != '0'
      shell: bash
      env:
        STREW_STATUS: ${{ steps.check.outputs.status }}
      run: exit "${STREW_STATUS:-2}"
