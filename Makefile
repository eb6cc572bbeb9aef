PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
system := $(shell uname -s)
image := $(if $(filter Darwin,$(system)),alpine,host)
ARGS ?= run --image $(image) $(if $(filter Darwin,$(system)),,--network none) -- 'echo "Hello from $$(hostname), as $$(id -un), in $$PWD"'
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 600
memory_checks := address,undefined

# $(call build,DIRECTORY,OPTIONS) and $(call suites,DIRECTORY,LABEL)
build = cmake -S . -B $(1) --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF \
	-DCMAKE_INSTALL_PREFIX="$(PREFIX)" $(2) $(CMAKE_FLAGS) >/dev/null && \
	MAKEFLAGS=-s cmake --build $(1) -j $(JOBS)
suites = cd $(1) && ctest --output-on-failure --no-tests=error $(CTEST_FLAGS) -L '^$(2)$$'

# The words reach the shell as they were typed, with no expansion by make.
ifeq ($(origin ARGS),command line)
words = $(value ARGS)
else
words = $(ARGS)
endif

# This is not empty if those words will use Apple's engine, which is the default on a Mac.
uses_apple = $(and $(filter Darwin,$(system)),$(filter apple,$(or $(HUTCH_ENGINE),apple)),$(if $(findstring --engine,$(words)),,yes))

.PHONY: all deps run npm wheel deb developer sanitized bench soak fuzz lint lint-quick tidy format docs demo install clean
.PHONY: test test-apple test-slow test-engines test-cross test-node test-sanitize test-threads
.PHONY: test-python test-clients test-vm test-bare test-all
.NOTPARALLEL:

all:
	@$(call build,build)

deps:
	@scripts/deps.sh run

run: deps all
	@$(if $(uses_apple),scripts/apple_service.sh || true)
	@build/hutch $(words)

npm: all
	@MAKEFLAGS=-s cmake --build build --target hutch-standalone
	@packages/mastra/scripts/pack.sh build

wheel: all
	@MAKEFLAGS=-s cmake --build build --target hutch-standalone
	@python3 -B packages/python/scripts/pack.py build

deb: deps
	@scripts/deps.sh deb
	@$(call build,build/deb,-DCMAKE_INSTALL_PREFIX=/usr)
	@packaging/debian/build.sh build/deb

developer:
	@scripts/deps.sh run test
	@$(call build,build,-DHUTCH_DEVELOPER=ON)

test: developer
	@$(call suites,build,quick)
ifeq ($(system),Darwin)
	@if command -v container >/dev/null; then $(MAKE) test-apple; \
	else echo "The contract suite was not run, because Apple's container is not installed" >&2; fi
endif

test-apple: developer
	@test $(system) = Darwin || { echo "test-apple needs a Mac; test-engines has its double" >&2; exit 1; }
	@scripts/apple_service.sh
	@$(call suites,build,mac)

test-slow test-engines test-cross: test-%: developer
	@scripts/deps.sh $* $(if $(filter cross,$*),engines)
	@$(call suites,build,$*)

test-node: developer npm
	@scripts/deps.sh engines
	@$(call suites,build,node)

test-python: developer wheel
	@scripts/deps.sh engines python
	@$(call suites,build,python)

test-clients: developer
	@scripts/deps.sh clients
	@tests/clients/install.sh build
	@$(call suites,build,clients)

test-vm: developer
	@scripts/deps.sh vm
	@tests/system/vm/run.sh build

sanitized: developer
	@scripts/deps.sh engines
	@$(call build,build/sanitize,-DHUTCH_DEVELOPER=ON -DHUTCH_SANITIZE=$(memory_checks))

test-sanitize: sanitized
	@$(call suites,build/sanitize,sanitize)

test-threads: developer
	@$(call build,build/threads,-DHUTCH_DEVELOPER=ON -DHUTCH_SANITIZE=thread)
	@$(call suites,build/threads,threads)

test-bare:
	@scripts/deps.sh vm
	@tests/system/bare/run.sh

soak: developer
	@tests/with_rig.sh embedded build tests/support/own_network.sh build/tests/soak

fuzz: developer
	@scripts/deps.sh fuzz
	@$(call build,build/fuzz,-DHUTCH_DEVELOPER=ON -DCMAKE_C_COMPILER=clang -DHUTCH_FUZZ=ON) --target fuzzers
	@tests/fuzz/run.sh build/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

test-all: test test-slow test-engines test-cross test-node test-python test-clients test-sanitize test-threads
	@$(call suites,build,whole)
	@$(call suites,build/sanitize,whole-asan)

bench: developer npm wheel
	@scripts/deps.sh engines python clients bench
	@tests/clients/install.sh build
	@bench/run.sh build

lint: lint-quick tidy

tidy:
	@scripts/deps.sh run test lint
	@scripts/tidy.sh

lint-quick: developer npm wheel
	@scripts/deps.sh lint
	@scripts/lint.sh

format:
	@clang-format -i $$(git ls-files -co --exclude-standard '*.c' '*.h')

docs: developer
	@build/tests/options_page >docs/options.md

demo: developer
	@scripts/deps.sh clients
	@tests/clients/install.sh build
	@scripts/demo/run.sh build docs/demo.svg

install: all
	@cmake --install build

clean:
	rm -rf build
