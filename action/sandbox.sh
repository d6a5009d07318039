#!/usr/bin/env bash
# The step of action.yml that makes bubblewrap work. If it cannot, the hunt still runs, with no experiments.
set -uo pipefail

works() {
  bwrap --unshare-all --ro-bind / / --proc /proc true 2> /dev/null
}

# A machine of GitHub's is thrown away after the job. One of your own is not changed.
if ! works && [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ]; then
  install=(sudo --non-interactive apt-get install --yes --no-install-recommends bubblewrap)
  command -v bwrap > /dev/null || "${install[@]}" || { sudo --non-interactive apt-get update && "${install[@]}"; }
  # Since 24.04, Ubuntu gives a user namespace no rights unless AppArmor allows it.
  works || sudo --non-interactive sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
fi
works || echo "::warning::bubblewrap does not work on this runner, so the hunt runs no experiments. Install it, and allow it user namespaces."
