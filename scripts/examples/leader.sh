#!/bin/sh
# Leader election: start this on several hosts, and COMMAND runs on one of them at a time.
#
# Usage: leader.sh GROUP COMMAND...
#
# The others queue, and the first of them takes over when the leader stops or its lease ends.
# COMMAND finds its term, which only ever rises, in PICKET_TOKEN. PICKET_SERVER names the daemons.
set -u

readonly unavailable=69 lease_lost=75

: "${2:?usage: leader.sh GROUP COMMAND...}"
group=$1
shift

# Stepping down: picket passes TERM on to COMMAND, and releases the lock once that has exited.
trap 'kill "$!"; wait; exit' TERM INT

while :; do
    picket run --ttl "${LEADER_TTL:-10s}" "leader:$group" -- "$@" &
    wait "$!"
    status=$?
    case $status in
    "$unavailable" | "$lease_lost") sleep 1 ;; # COMMAND is not running; stand for election again
    *) exit "$status" ;;
    esac
done
