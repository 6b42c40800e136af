name: schemachk
description: Fail a pull request that breaks a PyTorch operator, its callers or its kernels.
branding:
  icon: check-circle
  color: orange

inputs:
  against:
    description: >-
      The baseline, such as git:@tag. By default it is `against` in the configuration, and otherwise the commit that the
      change started from.
    default: ""
  fail-on:
    description: The lowest severity that fails the job. One of error, warning and info.
    default: error
  sarif-file:
    description: Also write the findings to this file, for code scanning.
    default: ""
  working-directory:
    description: The folder that has the configuration.
    default: .

runs:
  using: composite
  steps:
    - name: Install schemachk
      shell: bash
      # Outside the checkout, because Python would import modules from the pull request.
      working-directory: ${{ runner.temp }}
      run: |
        python3 -m venv schemachk-venv
        schemachk-venv/bin/python -m pip install --quiet "$GITHUB_ACTION_PATH"

    - name: Check the change
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        AGAINST: ${{ inputs.against }}
        FAIL_ON: ${{ inputs.fail-on }}
        SARIF_FILE: ${{ inputs.sarif-file }}
        BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: |
        if [ -n "$GITHUB_BASE_REF" ]; then
          start="origin/$GITHUB_BASE_REF"
        elif git cat-file -e "$BEFORE^{commit}" 2>/dev/null; then
          start="$BEFORE"
        else
          start="origin/$DEFAULT_BRANCH" # a new branch, or a forced push
        fi
        options=(--fail-on="$FAIL_ON" --format=github --report="markdown=$GITHUB_STEP_SUMMARY")
        if [ -n "$AGAINST" ]; then options+=(--against="$AGAINST"); fi
        if [ -n "$SARIF_FILE" ]; then options+=(--report="sarif=$SARIF_FILE"); fi
        PRE_COMMIT_FROM_REF="$start" PRE_COMMIT_TO_REF=HEAD "$RUNNER_TEMP/schemachk-venv/bin/schemachk" hook "${options[@]}"
