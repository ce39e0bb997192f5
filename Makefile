# docs/development.md explains these targets.

DATA ?= ../shared/data
ARGS ?=
PROFILE ?=

RUN := scripts/in-qgis
HEADLESS := QT_QPA_PLATFORM=offscreen $(RUN)
LINT := $(HEADLESS) --with lint
BENCHMARKS ?= $(wildcard tests/benchmarks/speed/speed.py tests/benchmarks/speed/atlas.py tests/benchmarks/speed/real_cities.py tests/benchmarks/speed/further.py tests/benchmarks/speed/wishes.py)
STUDIES ?= yelp suggestions synonyms airbnb vocabularies other_words sites typology change embed grades score_scale without_cnn net_gain

.PHONY: help demo test oldest newest lint style types imports qt6 format package install audit
.PHONY: reference model lexicon quality bench world study data
# Targets install into one environment, so they must take turns.
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-9s %s\n", $$1, $$2}' Makefile

demo: ## Search a synthetic town, and open the result in QGIS if there is a screen
	$(HEADLESS) python scripts/demo.py build/demo
	@scripts/open-demo build/demo

test: ## Run the tests in a real QGIS (ARGS go to pytest)
	$(HEADLESS) --with test --with torch python -m pytest $(ARGS)

oldest: ## Test the engine on Python 3.9, NumPy 1.20, shapely 1.7 and GDAL 3.3, without QGIS
	python=$$(scripts/engine-python oldest) && "$$python" -E -m pytest $(ARGS)

newest: ## Test the Python API and the command with the newest libraries, without QGIS
	python=$$(scripts/engine-python newest) && "$$python" -E -m pytest -W error::DeprecationWarning \
	    tests/release tests/core/regions tests/core/test_geodata.py tests/core/api \
	    tests/test_wheel.py tests/cluster $(ARGS)

lint: style types imports qt6 ## Check style, types, the order of imports and Qt6 names

style:
	$(LINT) ruff check .
	$(LINT) ruff format --check .

types:
	$(LINT) mypy

imports:
	$(LINT) lint-imports --no-logo

qt6:
	$(LINT) python scripts/check_qt6.py

format: ## Format the code and sort its imports
	$(LINT) ruff check --select I --fix .
	$(LINT) ruff format .

reference: ## Rewrite the parameter tables of docs/algorithms.md
	$(HEADLESS) python scripts/reference.py

package: ## Write dist/similar_regions-VERSION.zip
	python3 scripts/package.py zip dist

install: ## Put the plugin in your QGIS profile, or in the folder PROFILE
	python3 scripts/package.py install $(if $(PROFILE),"$(PROFILE)")

audit: ## Scan the zip as plugins.qgis.org does
	$(LINT) scripts/audit

model: data ## Train the bundled model on the folder DATA
	$(RUN) --with torch python -m similar_regions.core.learn "$(DATA)" $(ARGS)

lexicon: data ## Train the lexicon on the folder DATA
	$(RUN) --with torch --with teacher python -m similar_regions.core.learn.lexicon "$(DATA)" $(ARGS)

quality: data ## Measure the similarity's quality on the folder DATA
	$(HEADLESS) python tests/benchmarks/quality/quality.py "$(DATA)" $(ARGS)

bench: data ## Measure speed on the folder DATA
	for script in $(BENCHMARKS); do $(HEADLESS) python $$script "$(DATA)" $(ARGS) || exit; done

world: data ## Measure the command similar-regions on the folder DATA
	python=$$(scripts/engine-python newest) && links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && \
	    ln -s "$$PWD" "$$links/similar_regions" && \
	    PYTHONPATH=$$links:tests/support "$$python" tests/benchmarks/speed/world_atlas.py "$(DATA)" $(ARGS)

study: data ## Measure category embeddings and topics on the folder DATA
	for name in $(STUDIES); do \
	    $(RUN) --with torch --with study python tests/benchmarks/quality/$$name.py "$(DATA)" $(ARGS) || exit; done

data:
	@test -d "$(DATA)" || { echo "There is no folder $(DATA). Name one with DATA=folder." >&2; exit 1; }
