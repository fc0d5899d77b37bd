PYTHON ?= python3
RANKS ?= 2
INDEXING := test_scores or test_properties or test_operators or posterior or match
BIN := .venv/bin
PEERS := .venv/peers
# The mpich wheel's mpirun must come before any other on the machine.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run test bounds lint bench papers clean

run: .venv/.has-mpich  ## make run ARGS="data.csv --out run/" RANKS=8
	$(BIN)/mpirun -n $(RANKS) $(BIN)/python -m islands.run $(ARGS)

test: .venv/.has-test
	$(BIN)/python -m pytest -n 2 $(ARGS)

# The kernels that index by what a table holds. `make test` with the variable set checks all.
bounds: .venv/.has-test
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest -q tests/core tests/learning -k "$(INDEXING)"

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.has-bench $(PEERS)  ## make bench ARGS="--tables my-tables/"
	$(BIN)/python -m scripts.benchmark --peer-python $(PEERS)/bin/python $(ARGS)

papers: .venv/.has-bench  ## make papers ARGS=--quick
	$(BIN)/mpirun -n $(RANKS) $(BIN)/python -m scripts.papers $(ARGS)

clean:
	rm -rf .venv build *.egg-info

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# lingam needs an old SciPy, so it lives apart. The benchmark skips a peer that did not install.
$(PEERS): | $(BIN)/pip
	$(PYTHON) -m venv $@
	-$@/bin/pip install --quiet --no-compile lingam
	-$@/bin/pip install --quiet --no-compile tigramite joblib pandas
	-$@/bin/pip install --quiet --no-compile andrey-core

.venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable ".[$*]"
	touch $@
