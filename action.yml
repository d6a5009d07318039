name: bugjury
description: Hunts for bugs in a pull request, puts each before a jury, and posts those that survive
branding:
  icon: search
  color: purple

inputs:
  anthropic-api-key:
    description: A key for Anthropic's API
  openai-api-key:
    description: A key for OpenAI's API
  model:
    description: The model for every role, such as anthropic:claude-opus-5-5
  pull-request:
    description: The number of the pull request
    default: ${{ github.event.pull_request.number }}
  github-token:
    description: A token that may read the repository and, to post, write to its pull requests
    default: ${{ github.token }}
  post:
    description: Whether to post the report on the pull request
    default: "true"
  prove:
    description: Whether to run a test for each bug. That runs the pull request's code, so forks never get it
    default: "false"
  suggest:
    description: Whether to suggest a fix for each bug that an experiment shows. Forks never get one
    default: "false"
  fail-on:
    description: The severity from which a bug fails the step
  max-cost:
    description: The most US dollars for one hunt

outputs:
  sarif:
    description: The path of the report as SARIF
    value: ${{ steps.hunt.outputs.sarif }}

runs:
  using: composite
  steps:
    - id: release
      shell: bash
      env:
        # The first is empty if the action is in the workflow's own repository.
        REPOSITORY: ${{ github.action_repository || github.repository }}
      run: '"$GITHUB_ACTION_PATH/action/download.sh"'
    - id: binary
      if: steps.release.outputs.downloaded != 'true'
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/bugjury
        key: bugjury-binary-${{ runner.os }}-${{ runner.arch }}-${{ steps.release.outputs.digest }}
    # From the action's own folder, so that no Cargo setting of the project under review is read.
    - if: steps.release.outputs.downloaded != 'true' && steps.binary.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        cargo install --path . --locked --force --root "$RUNNER_TEMP/bugjury"
    - if: runner.os == 'Linux'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/sandbox.sh"'
    - uses: actions/cache/restore@v4
      with:
        path: .git/bugjury
        key: bugjury-journal-${{ inputs.pull-request }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: bugjury-journal-${{ inputs.pull-request }}-
    - id: hunt
      shell: bash
      env:
        ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key }}
        OPENAI_API_KEY: ${{ inputs.openai-api-key }}
        GH_TOKEN: ${{ inputs.github-token }}
        PULL: ${{ inputs.pull-request }}
        MODEL: ${{ inputs.model }}
        POST: ${{ inputs.post }}
        PROVE: ${{ inputs.prove == 'true' && github.event.pull_request.head.repo.full_name == github.repository }}
        SUGGEST: ${{ inputs.suggest }}
        FAIL_ON: ${{ inputs.fail-on }}
        MAX_COST: ${{ inputs.max-cost }}
      run: PATH="$RUNNER_TEMP/bugjury/bin:$PATH" "$GITHUB_ACTION_PATH/action/hunt.sh"
    # GitHub lets a job that a stranger can start read the cache, but not write it.
    - if: always() && steps.hunt.outputs.sarif && !contains(fromJSON('["issue_comment", "pull_request_target"]'), github.event_name)
      uses: actions/cache/save@v4
      with:
        path: .git/bugjury
        key: bugjury-journal-${{ inputs.pull-request }}-${{ github.run_id }}-${{ github.run_attempt }}
