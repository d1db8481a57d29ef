# make lint                 checks every file that git tracks, or would
# make lint FILES='a.c b'   checks only these
# make format               rewrites them into the checked format

FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard))
LINT_C = $(filter %.c %.h,$(FILES))
LINT_SHELL = $(filter %.sh %.bash,$(FILES)) $(shell awk \
	'FNR == 1 && /^.!\/.*[ \/](ba)?sh$$/ { print FILENAME } { nextfile }' /dev/null $(FILES))
LINT_FLAGS = $(PREPROCESS) $(TEST_PREPROCESS)
SHFMT := shfmt --indent 4

# Debian's, whatever else PATH holds.
PYTHON_TOOL := /usr/bin/python3 -m
BLACK := $(PYTHON_TOOL) black --quiet --line-length=100 --target-version=py39
LINT_PYTHON = $(filter %.py,$(FILES))

NODE_TOOLS := scripts/lint/node_modules
PRETTIER := $(NODE_TOOLS)/.bin/prettier --log-level=warn --print-width=100 --single-quote
LINT_JAVASCRIPT = $(filter %.js %.mjs,$(FILES))
LINT_PRETTIER = $(filter %.js %.mjs %.ts %.css %.html,$(FILES))

# Each of these is type-checked if a file in its folder is among those chosen.
TYPED_PROJECTS := $(wildcard src/sdk/node/jsconfig.json src/web/page/jsconfig.json)

# Runs a command on a list of files, unless that is empty.
on_files = $(if $(strip $(2)),$(1) $(sort $(2)))

.PHONY: lint format lint-each lint-format lint-scripts lint-python lint-javascript lint-manuals \
	lint-includes lint-circles lint-cppcheck node-tools

# A second make, so that no other target pays for listing the files.
lint:
	@$(MAKE) --silent --keep-going --output-sync --no-print-directory lint-each LINTING=yes

ifdef LINTING
lint-each: lint-format lint-scripts lint-python lint-javascript lint-manuals lint-includes \
	lint-circles lint-cppcheck $(TYPED_PROJECTS:%=lint-types/%) \
	$(patsubst %,lint-compile/%,$(filter %.c,$(FILES))) \
	$(patsubst %,lint-tidy/%,$(filter src/%.c,$(FILES)))
endif

node-tools:
	$(if $(LINT_PRETTIER),@$(MAKE) --silent --no-print-directory $(NODE_TOOLS)/.package-lock.json)

$(NODE_TOOLS)/.package-lock.json: scripts/lint/package-lock.json
	cd scripts/lint && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null

format: node-tools
	$(call on_files,@clang-format -i,$(LINT_C))
	$(call on_files,@$(SHFMT) --write,$(LINT_SHELL))
	$(call on_files,@$(BLACK),$(LINT_PYTHON))
	$(call on_files,@$(PRETTIER) --write,$(LINT_PRETTIER))

lint-format:
	$(call on_files,clang-format --dry-run --Werror,$(LINT_C))
	$(call on_files,$(SHFMT) --diff,$(LINT_SHELL))

lint-scripts:
	$(call on_files,shellcheck --external-sources,$(LINT_SHELL))

# Black and E203 disagree about slices.
lint-python:
	$(call on_files,$(BLACK) --check --diff,$(LINT_PYTHON))
	$(call on_files,$(PYTHON_TOOL) flake8 --max-line-length=100 --extend-ignore=E203,$(LINT_PYTHON))
	$(if $(filter src/%,$(LINT_PYTHON)),$(PYTHON_TOOL) mypy --strict --python-version=3.9 \
		--no-error-summary --cache-dir=$(BUILD)/mypy src/sdk/python/picket)

lint-javascript: node-tools
	$(call on_files,$(PRETTIER) --check,$(LINT_PRETTIER))
	$(call on_files,$(NODE_TOOLS)/.bin/eslint --config scripts/lint/eslint.config.js \
		--max-warnings=0,$(LINT_JAVASCRIPT))

lint-types/%: node-tools
	$(if $(filter $(*D)/%,$(LINT_PRETTIER)),$(NODE_TOOLS)/.bin/tsc --project $* --noEmit \
		--typeRoots $(NODE_TOOLS)/@types)

# Below the level "warning", mandoc also reports each page that is not installed.
lint-manuals:
	$(call on_files,mandoc -T lint -W warning,$(filter $(foreach n,1 3 5 7 8,man/%.$(n)),$(FILES)))

lint-includes:
	$(call on_files,awk -f .ci/includes.awk,$(filter src/%,$(LINT_C)))

# From objects of its own, since another make may be building the others.
ifdef LINTING
CIRCLE_OBJECTS = $(if $(filter src/%.c,$(FILES)),$(patsubst %.c,$(BUILD)/lint/obj/%.o,$(wildcard src/*/*.c)))
endif

lint-circles: $(CIRCLE_OBJECTS)
	$(call on_files,.ci/circles,$^)

$(BUILD)/lint/obj/%.o: %.c $(wildcard src/*/*.h)
	@mkdir -p $(@D)
	$(CC) $(PREPROCESS) -c -o $@ $<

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
