# Debian's own Python, which sees the packages that apt installs.
PYTHON ?= /usr/bin/python3
PYTEST = $(PYTHON) -m pytest -q
APT_INSTALL := tests/tools/apt-install
PARALLEL = $(MAKE) --no-print-directory -j$(shell nproc)
SOAK_FAULTS ?= 200
SOAK_SEED ?= 1

.PHONY: test test-main lint demo soak

test:
	@$(APT_INSTALL) build demo test
	$(PARALLEL) build/topogate build/asan/topogate build/tsan/topogate $(UNIT_TESTS)
	@$(MAKE) --no-print-directory unit
	TOPOGATE=build/asan/topogate $(PYTEST)
	TOPOGATE=build/tsan/topogate $(PYTEST) -m main
	TOPOGATE=build/tsan/topogate PYTHONPATH=tests $(PYTHON) -m soak --faults 12

# The main job alone, as on another KUBE_VERSION.
test-main: build/asan/topogate
	TOPOGATE=$< $(PYTEST) -m main

lint:
	@$(APT_INSTALL) build lint
	@C_FLAGS="$$(echo $(LANGUAGE))" tests/tools/lint $(FILES)

demo:
	@$(APT_INSTALL) build demo
	@$(PARALLEL) -s build/topogate
	@PYTHONPATH=tests $(PYTHON) -m demo

soak:
	@$(APT_INSTALL) build demo
	@$(PARALLEL) -s build/topogate
	PYTHONPATH=tests $(PYTHON) -m soak --faults $(SOAK_FAULTS) --seed $(SOAK_SEED)
