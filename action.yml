name: ctrl drift
description: Fail unless the agents' files in this repository are as its ctrl.kdl declares
branding:
  icon: check-circle
  color: green

inputs:
  working-directory:
    description: The project's folder
    default: .
  manifest:
    description: The manifest, if it is not the nearest ctrl.kdl
    default: ''
  strict:
    description: Whether warnings fail too (true or false)
    default: 'false'

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action.sh" key
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/ctrl-action
        key: ctrl-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.key }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action.sh" install
    # Saved at once, since a job that finds drift fails and would save nothing at its end.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/ctrl-action
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_MANIFEST: ${{ inputs.manifest }}
        INPUT_STRICT: ${{ inputs.strict }}
      run: bash "$GITHUB_ACTION_PATH/.github/action.sh" drift
