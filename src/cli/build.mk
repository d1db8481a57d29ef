# Linked against the library's archive, so that it can use nothing but the public interface.
CLI_OBJECTS := $(call objects,src/cli/*.c $(patsubst %,src/base/%.c,buffer memory text typo) \
	$(patsubst %,src/protocol/%.c,names values words))

all: $(BUILD)/picket

$(BUILD)/picket: $(CLI_OBJECTS) $(BUILD)/libpicket.a
	$(LINK) -o $@ $^ $(LIBRARIES)
