PYTHON ?= python3
BIN := .venv/bin
SMALL_MODELS := vit-ti16 vit-s16 hybrid-ti dinov2-s resnet50
ON_TWO_CORES := --numprocesses 2 --dist loadfile
from_debian = { [ $$(id -u) = 0 ] && [ -f /etc/debian_version ] && apt-get update -qq && apt-get install -y -qq $(1); }

.PHONY: run test test-all test-lowest check browser other-browsers

run: .venv/app
	$(BIN)/vitdemo

# The linters and the quick tests.
test: check browser
	npm test
	$(BIN)/vitdemo download $(SMALL_MODELS)
	OMP_NUM_THREADS=1 $(BIN)/pytest $(ON_TWO_CORES) -m "not slow"

# The same, and then the tests that are slow by nature.
test-all: test other-browsers
	$(BIN)/vitdemo download siglip-b16
	OMP_NUM_THREADS=1 $(BIN)/pytest $(ON_TWO_CORES) -m slow

# The same tests, on the lowest version of each dependency that requirements.txt allows.
test-lowest: browser
	$(PYTHON) -m venv .venv/lowest
	sed 's/>=/==/; s/,<.*//' requirements.txt > .venv/lowest/pins.txt
	.venv/lowest/bin/pip install --quiet --requirement .venv/lowest/pins.txt --editable ".[test]"
	OMP_NUM_THREADS=1 .venv/lowest/bin/pytest $(ON_TWO_CORES)

check: .venv/tools node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run check

# A browser that is there already, else Debian's, else Playwright's. Without nginx, its tests are skipped.
browser: .venv/tools
	@command -v $${CHROMIUM:-chromium} || command -v chromium-browser || command -v google-chrome \
		|| $(call from_debian,chromium) || $(BIN)/playwright install chromium
	@command -v nginx || $(call from_debian,nginx-light) || true

# Firefox and WebKit, from Debian. Without them, their tests are skipped.
other-browsers:
	@command -v firefox-esr || command -v firefox || $(call from_debian,firefox-esr) || true
	@command -v WebKitWebDriver && command -v Xvfb || $(call from_debian,webkit2gtk-driver xvfb) || true

# The tools that check and test the page's scripts. They need Node 18 or later.
node_modules: package.json
	@command -v npm || $(call from_debian,nodejs npm) || { echo "Install Node.js 18 or later."; exit 1; }
	npm install --no-package-lock --no-audit --no-fund
	touch $@

.venv/app: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable .
	touch $@

.venv/tools: .venv/app
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@
