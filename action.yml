name: bisect-xla
description: Find the pytorch or pytorch/xla change behind a crash, and report it on an issue.
branding: {icon: git-commit, color: blue}

inputs:
  config:
    description: The config's path. For `watch`, several may be given, one on each line.
    required: true
  command:
    description: "`watch` tests the newest pair and bisects a new failure. `run` bisects between the config's ends."
    default: watch
  issue:
    description: For `run`, the issue to post on, in place of the config's.
    default: ""
  out:
    description: The folder for the journal, the logs and the reports. It has to last from one job to the next.
    default: bisect-runs
  time-limit:
    description: For `watch`. Keep it below the job's timeout, and the next tick continues the work.
    default: 5h30m
  dry-run:
    description: "`true` prints the posts, and sends none."
    default: "false"
  token:
    description: A token that may write issues.
    default: ${{ github.token }}

outputs:
  status:
    description: Such as healthy, known, found or range.
    value: ${{ steps.bisect.outputs.status }}

runs:
  using: composite
  steps:
    - name: Install bisect-xla
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/bisect-xla"
        "$RUNNER_TEMP/bisect-xla/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Bisect
      id: bisect
      shell: bash
      # Inputs arrive as variables, so that none of them is ever read as shell code.
      env:
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ISSUE: ${{ inputs.issue }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_TIME_LIMIT: ${{ inputs.time-limit }}
        INPUT_DRY_RUN: ${{ inputs.dry-run }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: exec bash "$GITHUB_ACTION_PATH/scheduling/action.sh" "$RUNNER_TEMP/bisect-xla/bin"
