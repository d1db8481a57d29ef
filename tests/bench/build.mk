# make bench                     every part but the churn; BENCH_PARTS='synced leases' picks
#
# ZooKeeper joins in when libzookeeper-st-dev, libzookeeper-java and Java are installed.

BENCH := $(BUILD)/tests/bench/bench
ZOOKEEPER_LIBRARY = $(if $(wildcard /usr/include/zookeeper/zookeeper.h),-lzookeeper_st)

$(BENCH): $(call objects,tests/bench/*.c) $(BUILD)/libpicket.a $(SUPPORT) | all
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES) $(ZOOKEEPER_LIBRARY)

.PHONY: bench
bench: $(BENCH)
	$(BENCH) $(BENCH_PARTS)

test-programs: $(if $(SANITIZED),,$(BENCH))
