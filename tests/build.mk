# make test                      builds and runs everything; ONLY='wire cli/run' picks by name
# make test-sanitized            the same under ASan and UBSan, built in $(BUILD)/sanitized
# make build/tests/wire/leases   builds one program; CK_RUN_CASE=name then runs one of its tests
#
# Each tests/FOLDER/NAME.c is a Check program (see support/support.h), and each executable
# tests/FOLDER/NAME.sh a test that finds the build in $BUILD. The folders in OWN_RULES are built by
# their own build.mk instead, which may link $(SUPPORT) and add executables to the run:
#
#   TESTS += $(BUILD)/tests/sim/sim      in both runs
#   PLAIN_TESTS += ...                   not repeated under the sanitizers
#
# Each is run from the top of the checkout, without arguments, and passes by exiting with 0.

OWN_RULES := support sim chaos bench fuzz
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

CHECK_SOURCES := $(filter-out $(OWN_RULES:%=tests/%/%),$(wildcard tests/*/*.c))
CHECK_PROGRAMS := $(CHECK_SOURCES:%.c=$(BUILD)/%)
CHECK_MAIN := $(BUILD)/obj/tests/support/main.o
CHECK_LIBRARIES = $(shell $(PKG_CONFIG) --libs check)
SUPPORT := $(BUILD)/support.a $(BUILD)/parts.a
TEST_PREPROCESS := -Itests -DBUILD_DIRECTORY='"$(abspath $(BUILD))"'

TESTS += $(filter-out $(BUILD)/tests/scripts/%,$(CHECK_PROGRAMS))
PLAIN_TESTS += $(filter $(BUILD)/tests/scripts/%,$(CHECK_PROGRAMS)) \
	$(shell find tests -mindepth 2 -maxdepth 2 -name '*.sh' -executable)

$(BUILD)/obj/tests/%.o: PREPROCESS += $(TEST_PREPROCESS)

$(BUILD)/support.a: $(filter-out $(CHECK_MAIN),$(call objects,tests/support/*.c))
	@rm -f $@
	$(AR) qcs $@ $^

$(CHECK_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(CHECK_MAIN) $(SUPPORT)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(SUPPORT) $(CHECK_LIBRARIES) $(LIBRARIES)

# All but the unit tests run the real programs.
$(filter-out $(BUILD)/tests/unit/%,$(CHECK_PROGRAMS)): | all

-include $(wildcard tests/*/build.mk)

ALL_TESTS := $(sort $(TESTS) $(if $(SANITIZED),,$(PLAIN_TESTS)))
CHOSEN_TESTS := $(if $(ONLY),$(foreach test,$(ALL_TESTS),$(if \
	$(strip $(foreach part,$(ONLY),$(findstring $(part),$(test)))),$(test))),$(ALL_TESTS))

.PHONY: test test-programs test-sanitized test-programs-sanitized

test-programs: all $(CHOSEN_TESTS)

test: test-programs
	@BUILD=$(BUILD) tests/support/run-tests $(BUILD)/test-logs $(CHOSEN_TESTS)

test-sanitized test-programs-sanitized: %-sanitized:
	$(MAKE) --no-print-directory $* BUILD=$(BUILD)/sanitized SANITIZED=yes CFLAGS='-O1 -g $(SANITIZERS)'
