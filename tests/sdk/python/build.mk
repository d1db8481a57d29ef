SDK_LIBRARIES += python python-async
SDK_SELLERS += python

# Debian's, which has the database driver. TEST_PYTHON tries the adapters on another.
PYTHON_PATH := env PYTHONPATH=$(abspath src/sdk/python)
PYTHON_ADAPTER := $(PYTHON_PATH) $${TEST_PYTHON:-/usr/bin/python3} -W error \
	$(abspath tests/sdk/python/adapter.py)

$(SDK_BUILD)/adapter-python:
	$(call sdk_launcher,$(PYTHON_ADAPTER) threads)

$(SDK_BUILD)/adapter-python-async:
	$(call sdk_launcher,$(PYTHON_ADAPTER) tasks)

$(SDK_BUILD)/seller-python:
	$(call sdk_launcher,$(PYTHON_PATH) $(abspath scripts/examples/flash_sale.py))

PLAIN_TESTS += $(SDK_BUILD)/library-python
$(SDK_BUILD)/library-python: $(BUILD)/obj/tests/sdk/python/library.o $(CHECK_MAIN) $(SUPPORT) | all
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(CHECK_LIBRARIES) $(LIBRARIES)
