#!/bin/bash
# Usage: run.sh [SECONDS [SEED [TOPOLOGY...]]]
#
# Runs chaos under each topology, side by side. The defaults make the short run of the test suite.
set -u

build=${BUILD:-build}
seconds=${1:-30}
seed=${2:-1}
topologies=("${@:3}")
((${#topologies[@]} > 0)) || topologies=(sentinel cluster)

mkdir -p "$build/chaos"
declare -A runs
for topology in "${topologies[@]}"; do
    "$build/tests/chaos/chaos" "$topology" "$seconds" "$seed" \
        >"$build/chaos/$topology.txt" 2>"$build/chaos/$topology.log" &
    runs[$topology]=$!
done
trap 'kill "${runs[@]}" 2>/dev/null; wait; exit 130' INT TERM HUP

status=0
for topology in "${topologies[@]}"; do
    wait "${runs[$topology]}" || {
        status=1
        tail -n 60 "$build/chaos/$topology.log"
    }
    unset "runs[$topology]"
    cat "$build/chaos/$topology.txt"
    printf 'log: %s\n\n' "$build/chaos/$topology.log"
done
exit $status
