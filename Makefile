PARAMS ?= params/demo.yml
DATA ?=

PUBLISHED := $(patsubst reports/results/%/runs.csv,params/%.yml,$(wildcard reports/results/*/runs.csv))

CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool) 2>/dev/null)))
ENV := $(CURDIR)/.conda
# Quarto needs an activated environment. Only conda holds output back unless told not to.
RUN := "$(CONDA)" run $(if $(filter conda,$(notdir $(CONDA))),--no-capture-output) --prefix "$(ENV)"

.PHONY: study reproduce test lint report figure benchmark env

study: env
	$(RUN) cvm study "$(PARAMS)" $(if $(DATA),--data "$(DATA)")

reproduce: env
	$(RUN) cvm study $(PUBLISHED) --data "$(or $(DATA),aariz)"

# A notebook's cells share a kernel, so each file stays with one worker. xdist's own order would
# leave the slowest files to the end.
test: env
	$(RUN) pytest --nbval --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: env
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy --num-workers 2

report: env
	$(RUN) quarto render

# The README's copy of the article's main figure.
figure: env
	mkdir -p build/figures
	CVM_EXPORT="$(CURDIR)/build/figures" $(RUN) quarto render reports/published.qmd
	cp build/figures/figure-effects.svg docs/effects.svg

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

# JupyterLab brings rfc3987-syntax, an optional check of web addresses. Where it is installed,
# every start of papermill, Snakemake or a chart spends up to a second on building its parser.
.conda/.built: build/environment.yml pyproject.toml
	$(if $(CONDA),,$(error Install micromamba, mamba or conda first, and put it on the PATH))
	"$(CONDA)" env $(if $(wildcard .conda/conda-meta),update,create) --prefix "$(ENV)" --file $< \
		$(if $(filter conda,$(notdir $(CONDA))),,--yes)
	$(RUN) python -m pip install --quiet --editable ".[lab,dev]"
	$(RUN) python -m pip uninstall --quiet --yes rfc3987-syntax
	touch $@
