SDK_LIBRARIES += java
SDK_SELLERS += java

JAVA_TESTS_JAR := $(BUILD)/sdk/java-tests.jar
JAVA_TEST_PATH := $(abspath $(PICKET_JAR)):$(abspath $(JAVA_TESTS_JAR))

$(JAVA_TESTS_JAR): $(wildcard tests/sdk/java/*.java) scripts/examples/FlashSale.java $(PICKET_JAR)
	$(call java_jar,-cp $(PICKET_JAR))

# Usage: $(call java_launcher,CLASS,MORE_CLASS_PATH)
java_launcher = mkdir -p $(@D) && printf '\#!/bin/sh\nexec java %s -cp %s %s "$$@"\n' \
	'$(BRIEF_JVM) -XX:-UsePerfData' '$(JAVA_TEST_PATH)$(2)' $(1) >$@ && chmod +x $@

$(BUILD)/tests/sdk/adapter-java: $(JAVA_TESTS_JAR)
	$(call java_launcher,Adapter)

$(BUILD)/tests/sdk/seller-java: $(JAVA_TESTS_JAR)
	$(call java_launcher,FlashSale,:/usr/share/java/postgresql.jar)

$(BUILD)/tests/sdk/idioms-java: $(JAVA_TESTS_JAR)
	$(call java_launcher,Idioms)

PLAIN_TESTS += $(BUILD)/tests/sdk/library-java
$(BUILD)/tests/sdk/library-java: $(BUILD)/obj/tests/sdk/java/library.o $(CHECK_MAIN) $(SUPPORT) | \
		all $(BUILD)/tests/sdk/idioms-java
	$(LINK) -o $@ $^ $(CHECK_LIBRARIES) $(LIBRARIES)
