# No step here may have a post step: a runner gets those wrong in nested local actions.
name: Keep strew's cache
description: Restore the newest copy of strew's builds and public sources, or save one.

inputs:
  folder:
    description: The part of strew's cache that pull requests may see.
    required: true
  save-as:
    description: The key to save it under. Without one it is restored.
    default: ""

outputs:
  restored:
    description: The key of the copy that was restored.
    value: ${{ steps.restore.outputs.cache-matched-key }}

runs:
  using: composite
  steps:
    # No copy has this very key, so the newest that starts with it is taken.
    - id: restore
      if: inputs.save-as == ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ inputs.folder }}
        key: strew-cache-${{ runner.os }}-${{ github.job }}-
        restore-keys: strew-cache-${{ runner.os }}-${{ github.job }}-

    - if: inputs.save-as != ''
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ inputs.folder }}
        key: ${{ inputs.save-as }}
