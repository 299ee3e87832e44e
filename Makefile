PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check lab bench sync

demo: .venv/ready
	$(BIN)/jlt-nb run params/demo.yaml
	$(BIN)/jlt-nb figures params/demo.yaml

test: .venv/ready
	$(BIN)/pytest -n 2 --dist loadfile

check: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q tests/test_pairs.py

lab: .venv/ready
	$(BIN)/pip install --quiet --constraint constraints.txt jupyterlab
	$(BIN)/jupyter lab notebooks/tour.ipynb --ServerApp.root_dir=.

bench: .venv/ready
	$(BIN)/python benchmarks/speed.py

sync: .venv/ready
	$(BIN)/jupytext --sync notebooks/*.py

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
