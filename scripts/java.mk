# The Java library's jar for the tests, and lint and format for all Java. Users build with Maven.

JAVA_SOURCES := $(wildcard src/sdk/java/src/main/java/picket/*.java)
PICKET_JAR := $(BUILD)/sdk/picket.jar

# Compiling is over before the optimizing compiler would pay.
BRIEF_JVM := -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
JAVAC := javac $(BRIEF_JVM:%=-J%) --release 17 -encoding UTF-8

# Usage: $(call java_jar,FLAGS). Compiles a rule's .java prerequisites into its target.
java_jar = rm -rf $@.classes && $(JAVAC) $(1) -d $@.classes $(filter %.java,$^) && \
	jar $(BRIEF_JVM:%=-J%) --create --file $@ -C $@.classes .

$(PICKET_JAR): $(JAVA_SOURCES)
	$(call java_jar)

LINT_JAVA = $(filter %.java,$(FILES))
JAVA_FORMAT := clang-format --style=file:src/sdk/java/.clang-format

.PHONY: lint-java format-java
lint-each: lint-java
format: format-java

format-java:
	$(call on_files,@$(JAVA_FORMAT) -i,$(LINT_JAVA))

lint-java:
	$(call on_files,$(JAVA_FORMAT) --dry-run --Werror,$(LINT_JAVA))
	$(if $(LINT_JAVA),report=$$(JAVA_ARGS='$(BRIEF_JVM)' checkstyle -c src/sdk/java/checkstyle.xml \
		$(LINT_JAVA) 2>&1) || { echo "$$report"; false; })
	$(call on_files,$(JAVAC) -Xlint:all -Werror -d $(BUILD)/lint/java,\
		$(if $(LINT_JAVA),$(JAVA_SOURCES) $(LINT_JAVA)))
