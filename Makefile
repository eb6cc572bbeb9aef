PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
ARGS ?= run --image host -- 'echo "Hello from $$(hostname), as $$(id -un), in $$PWD"'
CMAKE_FLAGS ?=

# $(call build,DIRECTORY,OPTIONS)
build = cmake -S . -B $(1) --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF \
	-DCMAKE_INSTALL_PREFIX="$(PREFIX)" $(2) $(CMAKE_FLAGS) >/dev/null && \
	MAKEFLAGS=-s cmake --build $(1) -j $(JOBS)
suites = cd $(1) && ctest --output-on-failure --no-tests=error $(CTEST_FLAGS) $(2)

# The words reach the shell as they were typed, with no expansion by make.
ifeq ($(origin ARGS),command line)
words = $(value ARGS)
else
words = $(ARGS)
endif

.PHONY: all deps run developer test test-sanitize test-slow test-all bench lint format docs install clean
.NOTPARALLEL:

all:
	@$(call build,build)

deps:
	@scripts/deps.sh run

run: deps all
	@build/hutch $(words)

developer:
	@scripts/deps.sh run test
	@$(call build,build,-DHUTCH_DEVELOPER=ON)

test: developer
	@$(call suites,build,-LE slow)

test-sanitize: developer
	@$(call build,build/sanitize,-DHUTCH_DEVELOPER=ON -DHUTCH_SANITIZE=ON)
	@$(call suites,build/sanitize,-L sanitize)

test-slow: developer
	@scripts/deps.sh slow
	@$(call suites,build,-L slow)

test-all: test test-sanitize test-slow

bench: developer
	@tests/with_rig.sh embedded build bench/run.sh

lint: developer
	@scripts/deps.sh lint
	@scripts/lint.sh

format:
	@clang-format -i $$(git ls-files -co --exclude-standard '*.c' '*.h')

docs: developer
	@build/tests/options_page >docs/options.md

install: all
	@cmake --install build

clean:
	rm -rf build
