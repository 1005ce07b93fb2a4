PARAMS ?= params/demo.yml
DATA ?=

CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool) 2>/dev/null)))
ENV := $(CURDIR)/.conda
# Quarto needs an activated environment. Only conda holds output back unless told not to.
RUN := "$(CONDA)" run $(if $(filter conda,$(notdir $(CONDA))),--no-capture-output) --prefix "$(ENV)"

.PHONY: study reproduce test lint report figure benchmark env

study: env
	$(RUN) cvm study "$(PARAMS)" $(if $(DATA),--data "$(DATA)")

reproduce: env
	$(RUN) cvm study $(filter-out params/demo.yml,$(wildcard params/*.yml)) --data "$(or $(DATA),aariz)"

test: env
	$(RUN) pytest --nbval

lint: env
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

report: env
	$(RUN) quarto render

# The README's copy of the main figure.
figure: env
	$(RUN) python -c "from cvmlib.report import charts, effects, page; \
		open('docs/effects.svg', 'wb').write(charts.svg(effects.chart(page.Page.published().crop)).encode())"

benchmark: env
	$(RUN) python benchmarks/training.py $(if $(DATA),--data "$(DATA)")
	$(RUN) python benchmarks/staging.py $(if $(DATA),--data "$(DATA)")
	$(RUN) python benchmarks/robustness.py $(if $(DATA),--data "$(DATA)")
	$(RUN) python benchmarks/scale.py

env: .conda/.built

# PyTorch's generic builds multiply with OpenBLAS, and MKL runs at half speed on recent AMD
# processors. Windows has no generic build, and conda's file has no way to say "only on Linux".
build/environment.yml: environment.yml
	mkdir -p build
	sed '$(if $(filter Linux,$(shell uname -s)),s/- pytorch .*/& *generic*/)' $< > $@

.conda/.built: build/environment.yml pyproject.toml
	$(if $(CONDA),,$(error Install micromamba, mamba or conda first, and put it on the PATH))
	"$(CONDA)" env $(if $(wildcard .conda/conda-meta),update,create) --prefix "$(ENV)" --file $< \
		$(if $(filter conda,$(notdir $(CONDA))),,--yes)
	$(RUN) python -m pip install --quiet --no-deps --editable .
	touch $@
