#!/bin/sh
# The benchmark checks every reply, so a brief run is a test. Its figures mean nothing here.
set -eu
BENCH_RUN_MS=20 BENCH_ROUNDS=1 exec "${BUILD:-build}/tests/bench/bench" unsynced verbs library
