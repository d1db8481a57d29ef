LIBPICKET_SONAME := libpicket.so.0
LIBPICKET_PACKAGES := openssl libutf8proc
LIBPICKET_LIBRARIES := $(shell $(PKG_CONFIG) --libs $(LIBPICKET_PACKAGES))
LIBPICKET_OBJECTS := $(call objects,src/client/*.c src/base/buffer.c src/base/text.c \
	$(patsubst %,src/protocol/%.c,errors names words) \
	$(patsubst %,src/os/%.c,address clock files random tls transport))

OBJCOPY ?= objcopy

.PHONY: library FORCE
all: library
library: $(BUILD)/libpicket.a $(BUILD)/libpicket.so $(BUILD)/picket.pc

# The archive holds one object, in which every name but picket_* has been made local.
$(BUILD)/libpicket.a: $(LIBPICKET_OBJECTS)
	$(CC) -r -nostdlib $(if $(findstring -flto,$(CFLAGS)),-flto -flinker-output=nolto-rel) \
		-o $(BUILD)/obj/libpicket.o $^
	$(OBJCOPY) --wildcard --keep-global-symbol='picket_*' $(BUILD)/obj/libpicket.o
	@rm -f $@
	$(AR) qcs $@ $(BUILD)/obj/libpicket.o

# Never unloaded, because a name look-up may outlast its client.
$(BUILD)/$(LIBPICKET_SONAME): $(LIBPICKET_OBJECTS)
	$(LINK) -shared -Wl,-soname,$(LIBPICKET_SONAME) -Wl,-z,nodelete -o $@ $^ $(LIBPICKET_LIBRARIES)

$(BUILD)/libpicket.so: $(BUILD)/$(LIBPICKET_SONAME)
	ln -sf $(LIBPICKET_SONAME) $@

PICKET_PC = sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
	-e 's|@VERSION@|$(VERSION)|; s|@LIBRARIES@|$(strip $(LIBPICKET_LIBRARIES))|' $<

# Rewritten whenever the directories differ from the last build's.
$(BUILD)/picket.pc: src/client/picket.pc.in FORCE
	@mkdir -p $(@D)
	@$(PICKET_PC) | cmp -s - $@ || $(PICKET_PC) > $@
