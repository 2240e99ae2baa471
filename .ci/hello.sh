#!/bin/bash
# Runs a container that is made of the host's static busybox, and so needs no registry.
# Usage: hello.sh RD
set -euo pipefail

readonly rd=$1
busybox=$(command -v busybox)

tar -C "${busybox%/*}" --dereference -c busybox | "$rd" docker import - rd-hello >/dev/null
# shellcheck disable=SC2016 # the container's shell expands it
"$rd" docker run --rm rd-hello /busybox sh -c 'echo "Hello from a container on $(/busybox uname -sr)"' </dev/null
