# make bench-sdk    the libraries beside their peers; BENCH_SDK='libpicket go' picks some
#
# First run: scripts/setup run test bench

SDK_BENCH := $(BUILD)/tests/sdk/bench
SDK_BENCH_SHARED := tests/sdk/bench/worker/worker.go

$(SDK_BENCH)/worker-c: $(BUILD)/obj/tests/sdk/bench/worker.o $(BUILD)/libpicket.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)

$(SDK_BENCH)/worker.jar: tests/sdk/bench/Worker.java $(BUILD)/sdk/picket.jar
	$(call java_jar,-cp $(BUILD)/sdk/picket.jar)

$(SDK_BENCH)/worker-%: tests/sdk/bench/%/main.go $(SDK_BENCH_SHARED) $(GO_SOURCES) | $(GO_LINK)
	$(GO_ENV) go build -o $@ ./$(<D)
	$(GO_ENV) go vet ./$(<D)

tests/sdk/bench/node_modules/.package-lock.json: tests/sdk/bench/package-lock.json
	cd $(<D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null

.PHONY: bench-sdk
bench-sdk: all $(addprefix $(SDK_BENCH)/worker,-c .jar -go -etcd) \
		tests/sdk/bench/node_modules/.package-lock.json
	/usr/bin/python3 tests/sdk/bench/bench.py $(BUILD) $(BENCH_SDK)

PLAIN_TESTS += $(SDK_BENCH)/runs
$(SDK_BENCH)/runs: tests/sdk/bench/runs.sh | all $(addprefix $(SDK_BENCH)/worker,-c .jar -go)
	install $< $@
