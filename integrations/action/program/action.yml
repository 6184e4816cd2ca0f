# No step here may have a post step: a runner gets those wrong in nested local actions, which is why the cache is
# restored and saved by hand.
name: Get strew
description: Restore strew from the cache, or download or build it and cache it, and put it on PATH.

inputs:
  source:
    description: The folder with strew's Cargo.toml.
    required: true
  repository:
    description: The address of the repository that the source comes from, if it is known.
    required: true
  ref:
    description: The source's tag, branch or commit there.
    required: true
  root:
    description: The folder whose bin/ gets the program.
    required: true
  key:
    description: The cache key.
    required: true

runs:
  using: composite
  steps:
    - id: cache
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ inputs.root }}/bin
        key: ${{ inputs.key }}

    - shell: bash
      env:
        STREW_SOURCE: ${{ inputs.source }}
        STREW_REPOSITORY: ${{ inputs.repository }}
        STREW_REF: ${{ inputs.ref }}
        STREW_ROOT: ${{ inputs.root }}
      run: bash "$STREW_SOURCE/integrations/action/install.sh" program "$STREW_REPOSITORY" "$STREW_REF" "$STREW_ROOT"

    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ inputs.root }}/bin
        key: ${{ inputs.key }}
