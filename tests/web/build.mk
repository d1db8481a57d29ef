# make bench-web     the HTTP API beside the line protocol, and what the page costs others

WEB_BENCH := $(BUILD)/tests/web/bench/bench

$(WEB_BENCH): $(call objects,tests/web/bench/*.c tests/bench/tally.c) $(SUPPORT) | all
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)

-include $(wildcard $(BUILD)/obj/tests/web/bench/*.d)

.PHONY: bench-web
bench-web: $(WEB_BENCH)
	$(WEB_BENCH) $(BENCH_PARTS)

tests/web/node_modules/.package-lock.json: tests/web/package-lock.json
	cd tests/web && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null

test-programs: $(if $(SANITIZED),,$(WEB_BENCH) tests/web/node_modules/.package-lock.json)
