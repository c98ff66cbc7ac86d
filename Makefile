PYTHON ?= python3
VENV ?= .venv
DEMO_VENV ?= .venv-demo

# A sourced ROS is used as it is. Otherwise wheels stand in, on the one platform that has them.
ifdef ROS_DISTRO
VENV_OPTIONS := --system-site-packages
else ifeq ($(shell uname -sm),Linux x86_64)
ROS_WHEELS := -r requirements/ros_wheels.txt
endif
RUNTIME := -r requirements/core.txt -r requirements/cpu.txt $(ROS_WHEELS)
EXTRAS := $(foreach name,train studies cluster video adopt dev,-r requirements/$(name).txt)

.PHONY: demo test test-hardware lint reference
unexport INPUT

# The name reaches the command through the environment, so no character in it is shell syntax.
demo: export DEMO_INPUT := $(value INPUT)
demo: $(DEMO_VENV)/.ready
	@$(DEMO_VENV)/bin/python -m uncert_seg_ros demo $${DEMO_INPUT:+-- "$$DEMO_INPUT"}

test: $(VENV)/.ready $(VENV)/.browser
	$(VENV)/bin/python -m pytest -n 2 --dist loadfile

# It needs Debian or Ubuntu on x86-64, with gcc and qemu-user.
test-hardware: $(VENV)/.ready
	$(VENV)/bin/python -m pytest test/hardware

reference: $(VENV)/.ready
	PYTHONPATH=. $(VENV)/bin/python docs/make_reference.py

lint: $(VENV)/.ready
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

# If the download fails, the report's tests skip and say how to get a browser.
$(VENV)/.browser: $(VENV)/.ready
	-command -v chromium || command -v chromium-browser || $(VENV)/bin/playwright install --only-shell chromium
	touch $@

$(DEMO_VENV)/.ready: requirements/core.txt requirements/cpu.txt requirements/ros_wheels.txt
	$(PYTHON) -m venv $(VENV_OPTIONS) $(DEMO_VENV)
	$(DEMO_VENV)/bin/pip install --quiet $(RUNTIME)
	touch $@

$(VENV)/.ready: $(wildcard requirements/*.txt)
	$(PYTHON) -m venv $(VENV_OPTIONS) $(VENV)
	$(VENV)/bin/pip install --quiet $(RUNTIME) $(EXTRAS)
	touch $@
