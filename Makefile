VERSION := 0.2.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

PACKAGES := libevent_core libevent_extra hiredis jansson yaml-0.1 openssl \
	libsystemd libsodium libutf8proc libxxhash
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
PREPROCESS := -std=c11 -D_GNU_SOURCE -DPICKET_VERSION='"$(VERSION)"' -Isrc -Iinclude \
	$(shell $(PKG_CONFIG) --cflags $(PACKAGES))
COMPILE = $(CC) $(PREPROCESS) $(WARNINGS) -fPIC -fvisibility=hidden -pthread -MMD -MP \
	$(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--as-needed
LIBRARIES := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lm

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))

# Programs and tests take what they need from one archive.
PARTS := $(filter-out %/main.o,$(call objects,src/*/*.c))

.PHONY: all clean
all: $(BUILD)/picketd

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/parts.a: $(PARTS)
	@rm -f $@
	$(AR) qcs $@ $^

# Only the daemon has an allocator of its own; see src/daemon/allocator.h.
$(BUILD)/picketd: $(BUILD)/obj/src/daemon/main.o $(BUILD)/parts.a
	$(LINK) -o $@ $^ $(shell $(PKG_CONFIG) --libs jemalloc) $(LIBRARIES)

clean:
	rm -rf $(BUILD)

-include $(wildcard src/*/build.mk scripts/*.mk tests/build.mk)
-include $(wildcard $(BUILD)/obj/*/*/*.d)
