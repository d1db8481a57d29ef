#!/bin/sh
# Leader election: COMMAND runs on one host at a time, and followers learn which, and where.
#
# Usage: leader.sh GROUP COMMAND...     stand for election; start this on several hosts
#        leader.sh --announce ADDRESS   for COMMAND, once it is ready to serve there
#        leader.sh --follow GROUP       print a line at once, and for each change
#
# The other candidates queue, and the first of them takes over when the leader stops or its lease
# ends. COMMAND finds its term, which only ever rises, in PICKET_TOKEN. The lock's label is the
# leader's name and then its address. PICKET_SERVER names the daemons.
set -u

readonly unavailable=69 lease_lost=75

stand() {
    lock=leader:$1
    shift
    export LEADER_NAME="${LEADER_NAME:-$(uname -n):$$}"

    # Stepping down: picket passes TERM on to COMMAND, and releases the lock once that has exited.
    trap 'kill "$!"; wait; exit' TERM INT

    while :; do
        picket run --ttl "${LEADER_TTL:-10s}" --owner "$LEADER_NAME" "$lock" -- "$@" &
        wait "$!"
        status=$?
        case $status in
        "$unavailable" | "$lease_lost") sleep 1 ;; # COMMAND is not running; stand again
        *) exit "$status" ;;
        esac
    done
}

announce() {
    exec picket renew --quiet --owner "$LEADER_NAME $1" "$PICKET_LOCK" "$PICKET_TOKEN"
}

# The daemon answers each watch when something changes, so nothing polls.
follow() {
    picket watch --owners "leader:$1" | while read -r name address; do
        if [ -z "$name" ]; then
            echo "nobody leads"
        elif [ -z "$address" ]; then
            printf '%s is elected\n' "$name"
        else
            printf '%s leads at %s\n' "$name" "$address"
        fi
    done
    exit "$unavailable"
}

: "${2:?usage: leader.sh GROUP COMMAND... | --announce ADDRESS | --follow GROUP}"
case $1 in
--announce) announce "$2" ;;
--follow) follow "$2" ;;
*) stand "$@" ;;
esac
