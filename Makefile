PYTHON ?= python3
BIN := .venv/bin
# The install compiles nothing, so each module must keep its bytecode when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test figures leaderboard check lab bench sync outputs

demo: .venv/ready
	$(BIN)/jlt-nb run params/demo.yaml
	$(BIN)/jlt-nb figures params/demo.yaml

test: .venv/ready
	$(BIN)/pytest -n 2 --dist worksteal

figures: .venv/ready
	$(BIN)/jlt-nb figures params/cpu.yaml
	$(BIN)/jlt-nb figures params/four_cells.yaml
	$(BIN)/jlt-nb figures params/full.yaml
	$(BIN)/jlt-nb figures params/encoder_seeds.yaml
	$(BIN)/jlt-nb figures params/official_code.yaml
	$(BIN)/jlt-nb figures params/sizes.yaml
	$(BIN)/jlt-nb figures params/forgetting.yaml
	$(BIN)/jlt-nb figures params/anchored_search.yaml
	$(BIN)/jlt-nb figures params/anchored.yaml
	$(BIN)/jlt-nb figures params/anchored_head.yaml
	$(BIN)/jlt-nb figures params/high_rate.yaml
	$(BIN)/jlt-nb figures params/leaderboard.yaml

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

sync: .venv/ready
	$(BIN)/jupytext --sync notebooks/*.py

outputs: .venv/ready
	$(BIN)/python .ci/outputs.py notebooks/figure_*.ipynb notebooks/table_*.ipynb notebooks/claims.ipynb notebooks/compare.ipynb notebooks/forgetting.ipynb notebooks/tour.ipynb notebooks/explore.ipynb notebooks/own_method.ipynb

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@
