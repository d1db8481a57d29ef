#include "cli/commands.h"

const struct command cli_commands[] = {
    {"run", COMMAND_RUN, OPERANDS_NAME_PROGRAM, cli_run, " exec with do ",
     "run a command while holding a lock",
     "Waits for the lock, runs the command with PICKET_LOCK and PICKET_TOKEN set, and\n"
     "releases when it and its background processes have ended. If the lease cannot be\n"
     "renewed, they get TERM, then KILL, and are dead before anyone else gets the lock.\n"
     "With --keep they are paused instead, and go on if the lease was kept.\n"
     "With --token it runs under a lease that an earlier step took, and leaves it held.\n"
     "Exits with the command's status, 1 if the lock is busy, or 75 if it was lost.\n",
     "  picket run backup -- rsync -a /srv/ vault:/srv/\n"
     "  picket run -w 30 --and account:7 account:9 -- ./transfer 7 9\n"
     "  picket run --limit 4 encoder -c 'encode --gpu \"$PICKET_SLOT\" talk.mkv'\n"
     "  picket run -n -E 0 --min-hold 10m nightly -- job    # in cron on many hosts\n"
     "  picket run --token \"$token\" deploy -- ./migrate\n"},
    {"acquire", COMMAND_ACQUIRE, OPERANDS_NAME, cli_acquire, " lock get take ",
     "take a lock and print its token",
     "Exits with 1 if the lock is busy; it waits only with --wait. Nothing renews the\n"
     "lease: it ends after its TTL unless you renew or pin it. To wrap a command, use run.\n",
     "  token=$(picket acquire --ttl 10s --wait 2s stock:88231)\n"
     "  token=$(picket acquire --pin 4h --owner \"release 2.3\" deploy)\n"},
    {"renew", COMMAND_RENEW, OPERANDS_NAME_TOKEN, cli_renew, " extend refresh ",
     "extend a lease, or change its pin or label",
     "Exits with 1 if the lease is lost. A renewal never shortens a lease.\n",
     "  picket renew --ttl 30s stock:88231 \"$token\"\n"
     "  picket renew --pin 2h deploy \"$token\"\n"
     "  picket renew -q --owner 10.0.0.7:8080 \"$PICKET_LOCK\" \"$PICKET_TOKEN\"\n"},
    {"release", COMMAND_RELEASE, OPERANDS_NAME_TOKEN, cli_release, " unlock free ",
     "give a lock back", "Exits with 1 if the lease was lost already.\n",
     "  picket release stock:88231 \"$token\"\n"},
    {"check", COMMAND_CHECK, OPERANDS_NAME_TOKEN, cli_check, " verify ",
     "ask whether a lease still holds",
     "Exits with 1 if it is lost. With --wait, answers the moment that it is lost, or\n"
     "else when the wait ends.\n",
     "  picket check -q \"$PICKET_LOCK\" \"$PICKET_TOKEN\" && ./publish\n"
     "  picket check --wait forever leader \"$token\" || echo deposed\n"},
    {"status", COMMAND_STATUS, OPERANDS_NAME, cli_status, " show who inspect ",
     "show who holds a lock and who waits for it", "", "  picket status stock:88231\n"},
    {"watch", COMMAND_WATCH, OPERANDS_NAME, cli_watch, " follow observe tail ",
     "print a line whenever a lock's holders change",
     "The first line says who holds it now. A change of label counts too. It goes on\n"
     "through outages, until it is interrupted or --wait is over.\n",
     "  picket watch deploy\n"
     "  picket watch --owners leader:web | while read -r address; do ...; done\n"},
    {"list", COMMAND_LIST, OPERANDS_PREFIX, cli_list, " ls locks keys ",
     "list the locks that are held or waited for",
     "A long list is printed as it arrives, in no particular order.\n",
     "  picket list stock:\n"
     "  picket list --json | jq -r '.locks[].name'\n"},
    {"history", COMMAND_HISTORY, OPERANDS_NAME, cli_history, " log ",
     "show how a lock's recent leases ended", "The daemons remember the latest leases only.\n",
     "  picket history stock:88231\n"},
    {"top", COMMAND_TOP, OPERANDS_NONE, cli_top, " monitor ",
     "watch rates, contended locks and long holders",
     "Press q to leave. When the output is not a terminal, it prints one frame.\n",
     "  picket top\n"
     "  picket top --json --count 3\n"},
    {"stats", COMMAND_STATS, OPERANDS_NONE, cli_stats, " info ping ",
     "show a daemon's role, state and totals", "", "  picket stats --server lock-2:7440\n"},
    {"members", COMMAND_MEMBERS, OPERANDS_NONE, cli_members, " nodes peers cluster daemons ",
     "list the daemons, and show which one leads",
     "An heir can take over without a grace period. A linked standby serves clients.\n",
     "  picket members\n"
     "  picket members --json | jq -r '.members[].address'\n"},
    {"doctor", COMMAND_DOCTOR, OPERANDS_NONE, cli_doctor, " health diagnose checkup ",
     "find what would cost a lock or a grace period",
     "Any one daemon answers for all of them and for their Redis. Each finding comes\n"
     "with its cure. Exits with 1 if there is a risk; notes alone leave the status 0.\n",
     "  picket doctor\n"
     "  picket doctor --json | jq -r '.findings[].cure'\n"},
    {"revoke", COMMAND_REVOKE, OPERANDS_NAME, cli_revoke, " break kill delete rm ",
     "take a lock from its holders (admin)",
     "Holders are told that they have lost it, and can renew no more. The lock frees\n"
     "when they release it or their TTL ends.\n",
     "  picket revoke nightly\n"
     "  picket revoke --now --token 1798880000000033 nightly\n"},
    {"init", COMMAND_INIT, OPERANDS_NONE, cli_init, " setup create bootstrap ",
     "end the wait of a first start (admin)",
     "A daemon cannot tell its first start from the loss of all its data, so it waits\n"
     "for earlier holders. Run this once, by hand or from an install hook, and never\n"
     "from a start script. Exits with 1 if the daemon knows that it is no first start.\n",
     "  picket init --server lock-1:7440\n"},
    {"resume", COMMAND_RESUME, OPERANDS_NONE, cli_resume, " ", "end a grace period early (admin)",
     "A grace period waits out leases that Redis may have lost. End it only when you\n"
     "know that none of their holders, and no earlier leader, is still running.\n",
     "  picket resume --force\n"},
    {.name = NULL},
};
