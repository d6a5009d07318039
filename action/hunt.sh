#!/usr/bin/env bash
# The step of action.yml that hunts. Its inputs come as variables, so that none is read as shell.
set -euo pipefail

if ! [[ ${PULL:-} =~ ^[0-9]+$ ]]; then
  echo "This event has no pull request. Give its number as the input pull-request." >&2
  exit 2
fi
flags=(--format sarif)
[ "${POST:-}" != true ] || flags+=(--post)
[ "${PROVE:-}" != true ] || flags+=(--prove)
[ "${SUGGEST:-}" != true ] || flags+=(--suggest)
[ -z "${MODEL:-}" ] || flags+=("--model=$MODEL")
[ -z "${FAIL_ON:-}" ] || flags+=("--fail-on=$FAIL_ON")
[ -z "${MAX_COST:-}" ] || flags+=("--max-cost=$MAX_COST")

sarif=$RUNNER_TEMP/bugjury.sarif
status=0
bugjury hunt "pr:$PULL" "${flags[@]}" > "$sarif" || status=$?
[ ! -s "$sarif" ] || echo "sarif=$sarif" >> "$GITHUB_OUTPUT"
exit "$status"
