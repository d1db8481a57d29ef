#!/bin/bash
# Both libraries export exactly what the header declares, and a C++ program links with each.
set -euo pipefail

build=${BUILD:-build}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cc -E -P include/picket.h | tr '\n' ' ' | grep -oP 'visibility\("default"\)\)\)[^(;]*\K\bpicket_\w+(?=\()' |
    sort >"$work/declared"
test -s "$work/declared"
nm --dynamic --defined-only -j "$build/libpicket.so" | sort | diff "$work/declared" -
nm --extern-only --defined-only -j "$build/libpicket.a" | sed '/^$/d; /:$/d' | sort |
    diff "$work/declared" -

objdump -p "$build/libpicket.so" >"$work/headers"
grep -q 'SONAME *libpicket\.so\.0$' "$work/headers"
nm --dynamic --undefined-only -j "$build/libpicket.so" >"$work/needed"
if grep -E '^(_?exit|abort|std(out|err)|(__)?printf(_chk)?|puts|perror|signal|sigaction)@' "$work/needed"; then
    echo "the library must not print, exit or handle signals"
    exit 1
fi

cat >"$work/user.cc" <<'END'
#include <picket.h>

// The library has inner functions of the same names.
extern "C" int buffer_free() { return 0; }
extern "C" int clock_now() { return 0; }

int main()
{
    picket_options options{};
    picket_acquire_options how{};
    picket *client;
    picket_lock *lock;

    options.servers = "unix:absent.sock";
    how.timeout_ms = 10;
    how.on_loss = [](picket_lock *, void *) {};
    if (picket_open(&options, &client) != PICKET_OK)
        return 1;
    picket_result result = picket_acquire(client, "a", &how, &lock);
    picket_close(client);
    return result == PICKET_UNAVAILABLE && picket_now() > 0 ? 0 : 2;
}
END

libraries=$(realpath "$build")
flags=$(pkg-config --define-variable=libdir="$libraries" --define-variable=includedir="$PWD/include" \
    --static --cflags --libs "$build/picket.pc")
cd "$work"
for library in -lpicket -l:libpicket.a; do
    # shellcheck disable=SC2086 # the flags are separate words
    c++ -std=c++11 -Wall -Wextra -pedantic -Werror -o user user.cc ${flags/-lpicket/$library}
    LD_LIBRARY_PATH=$libraries ./user
done
