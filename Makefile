PYTHON ?= python3
BIN := .venv/bin
SHIPPED := $(shell cat params/shipped.txt)
# The install compiles nothing, so each module must keep its bytecode when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test figures leaderboard check lab bench index sync outputs

demo: .venv/ready
	$(BIN)/jlt-nb run params/demo.yaml
	$(BIN)/jlt-nb figures params/demo.yaml

test: .venv/ready
	$(BIN)/pytest -n 2 --dist worksteal

figures: .venv/ready
	for study in $(SHIPPED); do $(BIN)/jlt-nb figures params/$$study.yaml || exit 1; done

leaderboard: .venv/ready
	$(BIN)/jlt-nb run params/leaderboard.yaml $(if $(METHOD),"add=$$METHOD")
	$(BIN)/jlt-nb figures params/leaderboard.yaml $(if $(METHOD),"add=$$METHOD")

check: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q tests/notebooks/test_pairs.py tests/test_layers.py

lab: .venv/ready
	$(BIN)/pip install --quiet --constraint constraints.txt jupyterlab
	$(BIN)/jupyter lab notebooks/tour.ipynb --ServerApp.root_dir=.

bench: .venv/ready
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/reading.py
	$(BIN)/python benchmarks/spectral.py
	$(BIN)/python benchmarks/costs.py
	$(BIN)/python benchmarks/estimates.py

index: .venv/ready
	$(BIN)/python -m jlt_nb.methods.index

sync: .venv/ready
	$(BIN)/jupytext --sync notebooks/*.py

outputs: .venv/ready
	$(BIN)/python .ci/outputs.py $(filter-out notebooks/run.ipynb notebooks/colab.ipynb,$(wildcard notebooks/*.ipynb))

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@
