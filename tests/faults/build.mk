# make fault-times    measures how long each kind of fault interrupts service; ONLY=word picks rows

FAULT_TIMES := $(BUILD)/tests/faults/times/times

$(FAULT_TIMES): $(call objects,tests/faults/times/*.c) $(BUILD)/support.a $(BUILD)/parts.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)

.PHONY: fault-times
fault-times: $(FAULT_TIMES) $(BUILD)/picketd
	$(FAULT_TIMES) $(ONLY)

-include $(wildcard $(BUILD)/obj/tests/faults/times/*.d)
