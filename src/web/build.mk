LIBRARIES += -lhttp_parser

# The assembler reads these, so the compiler does not list them as dependencies.
$(BUILD)/obj/src/web/assets.o: $(wildcard src/web/page/*) src/web/openapi.json
