PYTHON ?= python3
RANKS ?= 2
BIN := .venv/bin
# The mpich wheel's mpirun must come before any other on the machine.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run test lint bench papers clean

run: .venv/.has-mpich  ## make run ARGS="data.csv --out run/" RANKS=8
	$(BIN)/mpirun -n $(RANKS) $(BIN)/python -m islands.run $(ARGS)

test: .venv/.has-test
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.has-bench  ## make bench ARGS="--tables my-tables/"
	$(BIN)/python -m scripts.benchmark $(ARGS)

papers: .venv/.has-bench  ## make papers ARGS=--quick
	$(BIN)/mpirun -n $(RANKS) $(BIN)/python -m scripts.papers $(ARGS)

clean:
	rm -rf .venv build *.egg-info

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
