BIN := .venv/bin
SOURCES := $(shell find rust -name '*.rs' -o -name Cargo.toml) Cargo.toml Cargo.lock
# maturin refuses to choose between a virtual environment and an active conda one.
MATURIN := . $(BIN)/activate && env -u CONDA_PREFIX maturin

.PHONY: demo test lint bench wheel check-wheel check-old-cpu

demo: .venv/built
	$(BIN)/python examples/stocks.py

test: .venv/built .venv/group-test
	cargo test --locked -p hedgerow-core --lib
	$(BIN)/pytest -q --numprocesses=auto

# mypy reads the types of the packages that the tests install.
lint: .venv/built .venv/group-test .venv/group-lint
	cargo fmt --check
	PYO3_PYTHON=$(CURDIR)/$(BIN)/python cargo clippy --locked --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml hedgerow._core

bench: .venv/built .venv/group-bench
	$(BIN)/pytest -q benches/test_reference.py --benchmark-columns=min,median --benchmark-sort=min
	$(BIN)/python benches/compare.py

# A manylinux wheel, built from the source distribution so that both are known to be whole.
wheel: .venv/group-release
	rm -rf dist
	$(MATURIN) build --release --sdist --zig --compatibility manylinux2014 --out dist

check-wheel: wheel
	.ci/check-install dist/*.whl

check-old-cpu:
	CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="qemu-x86_64 -cpu Nehalem" cargo test --locked -p hedgerow-core --tests

.venv/built: .venv/group-demo $(SOURCES)
	$(MATURIN) develop --release --locked
	touch $@

.PRECIOUS: .venv/group-%
.venv/group-%: pyproject.toml | .venv/pip
	$(BIN)/pip install --quiet --group $*
	touch $@

.venv/pip:
	python3 -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	touch $@
