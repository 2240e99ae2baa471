#!/bin/bash
# Runs a command as one test run, whose suites share one build of rd and one guest image.
# Usage: test-run.sh COMMAND...
set -euo pipefail

[[ -z ${RD_TEST_RUN-} ]] || exec "$@"

# Other accounts must be able to reach the folder, so it is not under TMPDIR.
RD_TEST_RUN=$(mktemp -d /tmp/rdt-run.XXXXXX)
export RD_TEST_RUN
trap 'rm -rf "$RD_TEST_RUN"' EXIT
chmod 755 "$RD_TEST_RUN"

status=0
"$@" || status=$?
echo "boots ended by a known bug of QEMU: $(find "$RD_TEST_RUN" -maxdepth 1 -name 'emulator-bug-*' | wc -l)"
exit $status
