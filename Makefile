PREFIX ?= $(HOME)/.local
CARGO ?= cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
BIN := $(abspath $(TARGET))/release
TOOLS := $(basename $(notdir $(wildcard bin/*.rs)))
SHELL_SCRIPTS = $(shell git grep -lE '^\#!.*(/|env )(ba)?sh' -- .ci scripts examples) $(wildcard scripts/*/*.sh)

HOST = $(shell rustc --print host-tuple)
ARM := aarch64-unknown-linux-gnu
MAC := aarch64-apple-darwin
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

# What `wheel` and `dist` build, and where they put it. PROFILE=dev is quick to build and slow to run.
PLATFORM = $(HOST)
PROFILE = release
DIST = dist$(if $(IS_FOREIGN),/$(PLATFORM))
IS_FOREIGN = $(filter-out $(HOST),$(PLATFORM))
BUILT = $(TARGET)/$(PLATFORM)/$(PROFILE:dev=debug)
SUM = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)
WRITE_SUMS = cd "$(DIST)" && $(SUM) mrtools-* >SHA256SUMS

.DEFAULT_GOAL := help
.PHONY: help build demo install uninstall wheel dist macos lint lint-macos bench
.PHONY: test test-install test-mrjob test-parquet test-tables test-hadoop test-arm test-arm-quick
# Cargo uses every core by itself, and several targets write the same files.
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the binaries in target/release
	$(CARGO) build --release --locked

demo: build ## Count the words of fixtures/text with mr-run, and show what the combiner saved
	@PATH="$(BIN):$$PATH" scripts/demo "$(TARGET)/demo"

install: build ## Install the tools, man pages, completions and mr.mk under PREFIX (~/.local)
	scripts/install add "$(DESTDIR)$(PREFIX)" "$(BIN)"

uninstall: ## Remove what install put under PREFIX
	scripts/install remove "$(DESTDIR)$(PREFIX)"

wheel: ## Build a wheel of the six tools in dist/, for pip or uv; PLATFORM names another kind of machine
	rm -f "$(DIST)"/mrtools-*.whl
	scripts/build-for $(PLATFORM) wheel --profile $(PROFILE) --out "$(DIST)"
	$(WRITE_SUMS)

dist: ## Build static binaries in dist/, and an archive of them with man pages; takes PLATFORM too
	scripts/build-for $(PLATFORM) build --profile $(PROFILE)
	$(if $(findstring linux,$(PLATFORM)),@headers=$$(LC_ALL=C readelf -ld $(addprefix $(BUILT)/,$(TOOLS))) \
		&& ! echo "$$headers" | grep -E 'INTERP|NEEDED')
	mkdir -p "$(DIST)" && rm -f "$(DIST)"/mrtools-*.tar.gz
	install $(addprefix $(BUILT)/,$(TOOLS)) "$(DIST)"
	$(if $(IS_FOREIGN),$(CARGO) build --locked)
	scripts/pack "$(DIST)/mrtools-$(VERSION)-$(PLATFORM).tar.gz" "$(DIST)" $(if $(IS_FOREIGN),"$(TARGET)/debug")
	$(WRITE_SUMS)

macos: ## Build the wheel and the archive for Apple's processors, on Linux too
	$(MAKE) wheel dist PLATFORM=$(MAC)

test: ## Run the unit, property, conformance and documentation tests
	$(CARGO) test --locked

test-install: wheel dist ## Install from the wheel, the archive and the source in every way, and try each copy
	scripts/test-install packed "$(DIST)"
	scripts/test-install source

test-mrjob: ## Run mrjob's jobs under mr-hadoop; installs mrjob from PyPI
	scripts/test-mrjob

test-parquet: ## Compare our reading of Parquet with DuckDB's and pyarrow's; installs them from PyPI
	scripts/test-parquet

test-tables: ## Compare commands on random tables with DuckDB; installs it from PyPI
	scripts/test-tables

test-hadoop: wheel ## Run jobs with the wheel's tools on a real HDFS and YARN; needs JDK 25 and Maven
	python3 -m venv --clear $(TARGET)/wheel
	$(TARGET)/wheel/bin/pip install --quiet --disable-pip-version-check --no-index "$(DIST)"/mrtools-*.whl
	$(CARGO) test --locked --test it --no-run
	MRTOOLS_BIN="$(abspath $(TARGET))/wheel/bin" scripts/hadoop/cluster run \
		$(CARGO) test --locked --test it cluster::$(ONLY) -- --ignored --test-threads 3

test-arm: ## Build the tests for ARM Linux and run them under qemu; ONLY names some of them
	scripts/build-for $(ARM) test --tests --no-fail-fast -- $(ONLY)

test-arm-quick: ## The part of test-arm that depends most on the processor
	$(MAKE) test-arm ONLY='os:: record:: conformance::'

lint: $(TARGET)/lint/bin/mypy ## Run rustfmt, clippy, shellcheck, ruff and mypy
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	! git grep -n unsafe_code -- '*.rs' ':!src/lib.rs'
	shellcheck -x $(SHELL_SCRIPTS)
	$(TARGET)/lint/bin/ruff check
	$(TARGET)/lint/bin/ruff format --check
	$(TARGET)/lint/bin/mypy

lint-macos: ## Check the types of the code for macOS, with clippy
	scripts/build-for $(MAC) clippy -- -D warnings

$(TARGET)/lint/bin/mypy: scripts/bench/requirements.txt
	python3 -m venv $(TARGET)/lint
	$(TARGET)/lint/bin/pip install --quiet --disable-pip-version-check -r $< mypy==2.5.0 ruff==0.17.9
	touch $@

bench: build ## Time mrtools beside ClickHouse, DuckDB, Polars and the Unix tools; options go in ARGS
	scripts/bench/run --bin $(BIN) $(ARGS)
