# See README.md. Each library's folder adds to SDK_LIBRARIES and SDK_SELLERS.

include $(wildcard tests/sdk/*/build.mk)
