# Each target sets up what it needs in .venv. Stamp files there keep set-up from being repeated.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
RUST := $(wildcard Cargo.toml Cargo.lock) $(shell find src crates -name '*.rs' -o -name Cargo.toml)

# One interpreter for maturin and clippy alike, or each would make the other rebuild pyo3.
export VIRTUAL_ENV := $(CURDIR)/$(VENV)
export PYO3_PYTHON := $(VIRTUAL_ENV)/bin/python

.PHONY: demo test test-oldest test-clients bench-clients test-neon lint bench quality docs figures figures-clients pictures wheel build
# Two runs of pip in one environment would corrupt it.
.NOTPARALLEL:

demo: $(VENV)/demo.group build
	$(BIN)/python examples/demo.py

test: $(VENV)/test.group $(VENV)/suites.group $(VENV)/onnx.group build
	cargo test --release -p gramian -p gramian-kernels
	$(BIN)/pytest --numprocesses auto --maxprocesses 4
	$(BIN)/python tests/scikit_learn_suite.py --quiet --disable-warnings
	$(BIN)/python tests/numpy_suite.py --quiet --disable-warnings
	$(BIN)/python tests/scipy_suite.py --quiet --disable-warnings

# A second environment borrows the first one's build, which suits any interpreter.
test-oldest: build
	$(BIN)/python -m venv $(VENV)/oldest
	$(BIN)/python -m pip --python $(VENV)/oldest install --quiet --group oldest
	PYTHONPATH="$(CURDIR)/python" $(VENV)/oldest/bin/pytest --numprocesses auto --maxprocesses 4

# Other people's packages bound the versions of pandas and NumPy, so they too have an environment.
CLIENTS := PYTHONPATH="$(CURDIR)/python:$(CURDIR)/benches" $(VENV)/clients/bin/python

test-clients: $(VENV)/clients.stamp build
	$(CLIENTS) -m gramian -m pytest tests/clients
	$(CLIENTS) tests/patched_suite.py --quiet --disable-warnings

bench-clients: $(VENV)/clients.stamp build
	$(CLIENTS) -m compare $(OPTIONS) clients

$(VENV)/clients.stamp: $(VENV)/tools.stamp pyproject.toml
	$(BIN)/python -m venv $(VENV)/clients
	$(BIN)/python -m pip --python $(VENV)/clients install --quiet --group clients
	touch $@

test-neon: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER ?= aarch64-linux-gnu-gcc
test-neon: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER ?= qemu-aarch64 -L /usr/aarch64-linux-gnu
test-neon:
	cargo test --release --target aarch64-unknown-linux-gnu -p gramian -p gramian-kernels

lint: $(VENV)/lint.group build
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml gramian._gramian

# make bench ROWS='em-* lda-fit' OPTIONS=--markdown
bench: $(VENV)/bench.group build
	set -f; PYTHONPATH=benches $(BIN)/python -m compare $(OPTIONS) $(ROWS)

# make quality SETS='iris digits-diag *-full' OPTIONS='--runs 3'
quality: $(VENV)/bench.group build
	set -f; PYTHONPATH=benches $(BIN)/python -m compare $(OPTIONS) $(addprefix quality-,$(or $(SETS),*))

# The manual as a searchable site, in site/. Any build of the core will do, however old.
docs: $(VENV)/docs.group $(if $(wildcard python/gramian/_gramian.*so),,build)
	NO_MKDOCS_2_WARNING=1 PATH="$(VIRTUAL_ENV)/bin:$$PATH" mkdocs build --strict

# Measures every published row, then writes the manual's tables and the README's chart.
# OPTIONS=--resume goes on with a run, OPTIONS=--stored measures nothing, and ROWS picks rows.
figures: $(VENV)/bench.group build
	set -f; PYTHONPATH=benches $(BIN)/python -m compare.figures $(OPTIONS) $(ROWS)

figures-clients: $(VENV)/clients.stamp build
	$(CLIENTS) -m compare.figures $(OPTIONS) clients

pictures: $(VENV)/test.group build
	$(BIN)/python docs/scripts/pictures.py

# maturin builds the wheel from the sdist. zig links it against an old glibc, so that it is portable.
wheel: $(VENV)/wheel.group
	PATH="$(VIRTUAL_ENV)/bin:$$PATH" maturin build --release --sdist --zig \
		--compatibility manylinux2014 --out dist

build: $(VENV)/build.stamp

$(VENV)/build.stamp: $(VENV)/tools.stamp pyproject.toml $(RUST)
	$(BIN)/maturin develop --release
	touch $@

$(VENV)/%.group: $(VENV)/tools.stamp pyproject.toml
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

# pip reads dependency groups from 25.1 on.
$(VENV)/tools.stamp:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gramian needs Python 3.11 or later: name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1' 'maturin>=1.9,<2'
	touch $@
