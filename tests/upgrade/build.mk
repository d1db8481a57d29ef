# The upgrade tests run the programs of release 0.1.0, built once from the history for the plain and
# the sanitized run. If that fails, the other tests still run, and these fail.

RELEASE_COMMIT := 92cbea639c72ee184f3dfef09f80b1a7ce61487a
RELEASE_DIRECTORY := $(abspath $(BUILD:%/sanitized=%))/release-0.1.0
TEST_PREPROCESS += -DRELEASE_DIRECTORY='"$(RELEASE_DIRECTORY)"'

$(RELEASE_DIRECTORY):
	-@tests/upgrade/build-release $(RELEASE_COMMIT) $@

$(filter $(BUILD)/tests/upgrade/%,$(CHECK_PROGRAMS)): | $(RELEASE_DIRECTORY)
