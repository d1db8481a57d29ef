# make lint                 checks every file that git tracks, or would
# make lint FILES='a.c b'   checks only these
# make format               rewrites C files and shell scripts into the checked format

FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard))
LINT_C = $(filter %.c %.h,$(FILES))
LINT_SHELL = $(filter %.sh %.bash,$(FILES)) $(shell awk \
	'FNR == 1 && /^.!\/.*[ \/](ba)?sh$$/ { print FILENAME } { nextfile }' /dev/null $(FILES))
LINT_FLAGS = $(PREPROCESS) $(TEST_PREPROCESS)
SHFMT := shfmt --indent 4

# Runs a command on a list of files, unless that is empty.
on_files = $(if $(strip $(2)),$(1) $(sort $(2)))

.PHONY: lint format lint-each lint-format lint-scripts lint-manuals lint-includes lint-cppcheck

# A second make, so that no other target pays for listing the files.
lint:
	@$(MAKE) --silent --keep-going --output-sync --no-print-directory lint-each LINTING=yes

ifdef LINTING
lint-each: lint-format lint-scripts lint-manuals lint-includes lint-cppcheck \
	$(patsubst %,lint-compile/%,$(filter %.c,$(FILES))) \
	$(patsubst %,lint-tidy/%,$(filter src/%.c,$(FILES)))
endif

format:
	$(call on_files,@clang-format -i,$(LINT_C))
	$(call on_files,@$(SHFMT) --write,$(LINT_SHELL))

lint-format:
	$(call on_files,clang-format --dry-run --Werror,$(LINT_C))
	$(call on_files,$(SHFMT) --diff,$(LINT_SHELL))

lint-scripts:
	$(call on_files,shellcheck --external-sources,$(LINT_SHELL))
	$(call on_files,pyflakes3,$(filter %.py,$(FILES)))
	$(call on_files,pycodestyle --max-line-length=100,$(filter %.py,$(FILES)))
	$(foreach file,$(filter %.js,$(FILES)),node --check $(file) &&) true
	$(call on_files,javac -Xlint:all -Werror -d $(BUILD)/java,$(filter %.java,$(FILES)))

# Below the level "warning", mandoc also reports each page that is not installed.
lint-manuals:
	$(call on_files,mandoc -T lint -W warning,$(filter man/%,$(FILES)))

lint-includes:
	$(call on_files,awk -f .ci/includes.awk,$(filter src/%,$(LINT_C)))

# cppcheck reads no system header unasked, and cannot parse the list macros without this one.
lint-cppcheck:
	$(call on_files,cppcheck --quiet --error-exitcode=1 --std=c11 --library=gnu --library=posix \
		--enable=warning --enable=performance --enable=portability --inline-suppr \
		--suppress=readdirCalled '-Djson_array_foreach(a,i,v)=while(next(a,&i,&v))' \
		--include=/usr/include/$(shell $(CC) -print-multiarch)/sys/queue.h \
		--template=gcc -D__GNUC__ -DPICKET_VERSION='"0"' -Isrc -Iinclude,$(filter src/%.c,$(FILES)))

lint-compile/%:
	$(CC) $(LINT_FLAGS) $(WARNINGS) -Wconversion -Werror -fsyntax-only $*

lint-tidy/%:
	clang-tidy --quiet $* -- $(LINT_FLAGS) -fno-caret-diagnostics
