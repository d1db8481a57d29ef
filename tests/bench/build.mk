# make bench                     every part but the churn; BENCH_PARTS='synced leases' picks
#
# etcd and ZooKeeper join in after: scripts/setup run test bench

BENCH := $(BUILD)/tests/bench/bench
ZOOKEEPER_LIBRARY = $(if $(wildcard /usr/include/zookeeper/zookeeper.h),-lzookeeper_st)

$(BENCH): $(call objects,tests/bench/*.c) $(BUILD)/libpicket.a $(SUPPORT) | all
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES) $(ZOOKEEPER_LIBRARY)

.PHONY: bench
bench: $(BENCH) $(if $(wildcard /usr/share/gocode/src/go.etcd.io),$(BUILD)/tests/sdk/bench/worker-etcd)
	$(BENCH) $(BENCH_PARTS)

test-programs: $(if $(SANITIZED),,$(BENCH))
