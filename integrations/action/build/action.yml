# The part of the Action that needs the network. No step here may have a post step: a runner gets those wrong in
# nested local actions, which is why the cache is restored and saved by hand.
name: Build strew
description: Restore strew from the cache, or build and cache it, and put it on PATH.

inputs:
  source:
    description: The folder with strew's Cargo.toml.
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
      uses: actions/cache/restore@v5
      with:
        path: ${{ inputs.root }}/bin
        key: ${{ inputs.key }}

    - shell: bash
      env:
        STREW_SOURCE: ${{ inputs.source }}
        STREW_ROOT: ${{ inputs.root }}
      run: bash "$STREW_SOURCE/integrations/action/install.sh" build "$STREW_ROOT"

    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ inputs.root }}/bin
        key: ${{ inputs.key }}
