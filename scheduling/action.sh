#!/usr/bin/env bash
# The working step of action.yml. Its argument is the folder that holds bisect-xla and python.
set -euo pipefail
bin=$1

mapfile -t configs < <(printf '%s\n' "$INPUT_CONFIG" | tr -d '\r' | grep '[^[:space:]]')
options=(--json "--out=$INPUT_OUT")
case $INPUT_COMMAND in
  watch) options+=(--once ${INPUT_TIME_LIMIT:+"--time-limit=$INPUT_TIME_LIMIT"}) ;;
  run) options+=(${INPUT_ISSUE:+"--issue=$INPUT_ISSUE"}) ;;
  *) echo "::error::The input 'command' must be watch or run." && exit 2 ;;
esac
if [[ ${INPUT_DRY_RUN,,} == true ]]; then options+=(--dry-run); fi

# Logs are quoted in the output, and must not be taken for commands to the runner.
pause=$("$bin/python" -c 'import secrets; print(secrets.token_hex())')
echo "::stop-commands::$pause"
answer=$(mktemp)
trap 'rm -f "$answer"' EXIT
exec 2>&1 # one stream, which keeps its order
"$bin/bisect-xla" "$INPUT_COMMAND" "${options[@]}" -- "${configs[@]}" >"$answer" &
bisect=$!
trap 'kill "$bisect"; wait "$bisect"' INT TERM # a cancelled job signals this shell alone
code=0
wait "$bisect" || code=$?
echo "::$pause::"

status=$("$bin/python" -c 'import json, sys; print(json.load(sys.stdin).get("status", "usage"))' <"$answer" 2>/dev/null) || status=error
echo "status=$status" >>"$GITHUB_OUTPUT"
# A range is an answer too.
if ((code != 3)); then exit "$code"; fi
