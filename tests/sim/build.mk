# make simulate [SEEDS=10000] [FIRST=1]   runs that many seeds and prints what happened in them
# make simulate SEED=7 [VERBOSE=1]        tells the story of one
# make simulate PLOT=name ...             gives every seed that plot
# make mutants [ONLY=name]                removes one safeguard at a time; a checker must notice

SEEDS ?= 10000
FIRST ?= 1

SIM := $(BUILD)/tests/sim
SIM_TESTS := $(SIM)/quick $(SIM)/contract $(SIM)/replication_contract
SIM_MAINS := $(patsubst $(SIM)/%,$(BUILD)/obj/tests/sim/%.o,$(SIM_TESTS) $(SIM)/main)

TESTS += $(SIM_TESTS)

# With budgets this small, a run compacts its log several times, its few clients' replays and
# cancellations take several passes, and a burst of theirs has to wait for the clock.
SMALL_BUDGETS := -DLOG_SLACK=2048 -DREPLAYS_PER_PASS=8 -DCANCELLATIONS_PER_PASS=1 -DDETACHES_PER_CALL=2 \
	-DTOKEN_BURST=16
BUDGETED := store/log_writer store/tokens front/relay core/core link/downlink
SMALL_OBJECTS := $(foreach part,$(BUDGETED),$(BUILD)/obj/small/$(part).o)

$(BUILD)/obj/small/%.o: src/%.c tests/sim/build.mk
	@mkdir -p $(@D)
	$(COMPILE) $(SMALL_BUDGETS) -c -o $@ $<

$(SIM)/quick: $(BUILD)/obj/tests/sim/small_ring.o $(SMALL_OBJECTS)
$(SIM)/quick: private LINK += -Wl,--wrap=history_new

$(BUILD)/sim.a: $(filter-out $(SIM_MAINS),$(call objects,tests/sim/*.c))
	@rm -f $@
	$(AR) qcs $@ $^

$(SIM_TESTS): $(SIM)/%: $(BUILD)/obj/tests/sim/%.o $(CHECK_MAIN) $(BUILD)/sim.a $(SUPPORT)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(CHECK_LIBRARIES) $(LIBRARIES)

$(BUILD)/core.a: $(SMALL_OBJECTS) $(filter-out $(BUDGETED:%=$(BUILD)/obj/src/%.o), \
		$(call objects,$(patsubst %,src/%/*.c,base protocol locks store core front link web service discovery)))
	@rm -f $@
	$(AR) qcs $@ $^

SIM_INPUTS := $(BUILD)/obj/tests/sim/main.o $(BUILD)/sim.a $(BUILD)/core.a

$(SIM)/simulate: $(SIM_INPUTS)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)

.PHONY: simulate mutants

simulate: $(SIM)/simulate
	@$< $(if $(SEED),-s $(SEED) $(if $(VERBOSE),-v),-f $(FIRST) -n $(SEEDS)) $(if $(PLOT),-p $(PLOT))

mutants: export MUTANT_COMPILE = $(COMPILE) $(SMALL_BUDGETS)
mutants: export MUTANT_LINK = $(LINK)
mutants: export MUTANT_INPUTS = $(SIM_INPUTS) $(LIBRARIES)
mutants: export MUTANT_ORIGINAL = $(SIM)/simulate
mutants: $(SIM)/simulate
	@tests/sim/mutants $(BUILD)/mutants $(ONLY)
