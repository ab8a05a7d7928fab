PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PINS := packaging/constraints.txt
REQUIRE_PYTHON_3_11 := import sys; sys.exit(sys.version_info < (3, 11))
# The tests start Python hundreds of times, and without cached bytecode that doubles their time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint bench wheel bundle pins

run: $(VENV)/.has-base  ## open the window on an example, or print it if there is no screen
	$(BIN)/tensorplan demo

test: $(VENV)/.has-dev $(VENV)/.has-executorch
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.has-dev $(VENV)/.has-bench
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/run.py

wheel: $(VENV)/.has-dev  ## build it, install it outside the checkout, and use it
	rm -f dist/tensorplan-*.whl
	$(BIN)/uv build --quiet --wheel --out-dir dist
	packaging/try_wheel.sh $(BIN)/python dist/tensorplan-*.whl

bundle: $(VENV)/.has-bundle  ## the self-contained Linux bundle, in dist/
	$(BIN)/python packaging/bundle.py
	packaging/smoke.sh dist/tensorplan/tensorplan

# uv ignores the upper limit on Python of the newest backports-strenum. pip does not, so it is left unpinned for pip.
pins: $(VENV)/.has-dev  ## move every tested version to the newest release
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --upgrade \
		--no-emit-package backports-strenum --no-header --no-annotate --quiet --output-file $(PINS)

$(BIN)/pip:
	@$(PYTHON) -c '$(REQUIRE_PYTHON_3_11)' || { echo "Python 3.11 or newer is needed: make PYTHON=python3.12"; exit 1; }
	@$(PYTHON) -m venv $(VENV) || { echo "Python's venv module is needed: sudo apt install python3-venv"; exit 1; }

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint $(PINS) uv

# Its wheel asks for torch, which the runtime does not need. The tests that use it are skipped where it is not built.
$(VENV)/.has-executorch: $(VENV)/.has-dev packaging/executorch.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --requirement packaging/executorch.txt
	@touch $@

$(VENV)/.has-%: pyproject.toml $(PINS) | $(BIN)/uv
	@echo "Installing into $(VENV). This takes up to a minute, once."
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint $(PINS) --editable '.$(if $(filter-out base,$*),[$*])'
	@touch $@
