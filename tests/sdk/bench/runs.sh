#!/bin/sh
# A worker fails at any error, so a brief run is a test. Its figures mean nothing here.
set -eu
BENCH_RUN_MS=20 BENCH_ROUNDS=1 exec /usr/bin/python3 tests/sdk/bench/bench.py "${BUILD:-build}" \
    libpicket java go python node
