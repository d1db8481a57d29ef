# Checks what the given files under src/ include: only the folders listed here, and in a pure folder
# no header that leads to I/O, threads or a clock.

BEGIN {
    uses["base"] = ""
    uses["protocol"] = "base"
    uses["locks"] = "base"
    uses["store"] = "locks base"
    uses["core"] = "store locks protocol base"
    uses["front"] = "core/account.h core/backend.h core/request.h store/host.h protocol base"
    uses["link"] = "core/account.h core/backend.h core/request.h store/host.h protocol base"
    uses["web"] = "front core/account.h core/json_out.h protocol base"
    uses["service"] = "web front link core store locks protocol base"
    uses["os"] = "base"
    uses["discovery"] = "store/messages.h base"
    uses["redis"] = "discovery store/messages.h os base"
    uses["server"] = "service web os base"
    uses["config"] = "redis/driver.h service/service.h os protocol base"
    uses["private_redis"] = "redis os base"
    uses["daemon"] = "config private_redis server redis os service store locks protocol base"
    uses["client"] = "picket.h protocol os base"
    uses["cli"] = "picket.h protocol base"

    pure = "base protocol locks store core front link web service discovery"
    pure_headers = "assert.h ctype.h endian.h errno.h inttypes.h limits.h math.h stdalign.h stdarg.h " \
        "stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h strings.h sys/queue.h " \
        "jansson.h utf8proc.h xxhash.h sodium.h sodium http_parser.h event2/http.h"
}

function has(list, word) {
    return index(" " list " ", " " word " ") > 0
}

# A list admits a header by its whole name or by its first folder.
function admits(list, header,    parts) {
    split(header, parts, "/")
    return has(list, header) || has(list, parts[1])
}

function refuse(why) {
    printf "%s:%d: %s\n", FILENAME, FNR, why
    failed = 1
}

FNR == 1 {
    split(FILENAME, path, "/")
    folder = path[2]
    if (!(folder in uses))
        refuse("add the folder " folder " to .ci/includes.awk")
}

/^[ \t]*#[ \t]*include/ {
    split($0, fields, /["<>]/)
    header = fields[2]
    if ($0 ~ /include[ \t]*"/) {
        if (header ~ /\.\./ || !admits(folder " " uses[folder], header))
            refuse(folder " must not include " header "; it may use: " uses[folder])
    } else if (has(pure, folder) && !admits(pure_headers, header)) {
        refuse(folder " is pure and must not include <" header ">")
    }
}

END {
    exit failed
}
