# make fault-times    measures how long each kind of fault interrupts service; ONLY=word picks rows

FAULT_TIMES := $(BUILD)/tests/faults/times/times

$(FAULT_TIMES): $(call objects,tests/faults/times/*.c) $(BUILD)/support.a $(BUILD)/parts.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)

.PHONY: fault-times
fault-times: $(FAULT_TIMES) $(BUILD)/picketd
	$(FAULT_TIMES) $(ONLY)

-include $(wildcard $(BUILD)/obj/tests/faults/times/*.d)

# Without CFLAGS: a preloaded library comes before the sanitizers' runtime, so it must not need that.
$(BUILD)/tests/faults/%.so: tests/faults/preload/%.c
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -shared -fPIC -o $@ $<

$(BUILD)/tests/faults/slow_disk $(BUILD)/tests/faults/compound: | $(BUILD)/tests/faults/slow_disk.so
$(BUILD)/tests/faults/unconfirmed: | $(BUILD)/tests/faults/name_files.so
