# The JavaScript and Python of the repository: their tools, linters and tests.

.PHONY: script-deps script-lint script-test

NPM_CI = npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
GENERATED = sdk/tests/generated
DASHBOARD = crates/dashboard/tests
BROWSER_TESTS = node --test --test-concurrency=2
# These are about what is drawn, so they are not run again on PostgreSQL.
SAME_ON_ANY_STORE = $(DASHBOARD)/code-box.test.mjs $(DASHBOARD)/designs.test.mjs $(DASHBOARD)/layout.test.mjs $(DASHBOARD)/reference.test.mjs

script-deps: node_modules/.package-lock.json $(GENERATED)/node_modules/.package-lock.json .venv/installed

node_modules/.package-lock.json: package.json package-lock.json
	@echo "Installing the Node.js development tools into node_modules"
	$(NPM_CI)

$(GENERATED)/node_modules/.package-lock.json: $(GENERATED)/package.json $(GENERATED)/package-lock.json
	@echo "Installing the client generator for TypeScript into $(GENERATED)/node_modules"
	cd $(GENERATED) && $(NPM_CI)

.venv/installed: requirements-dev.txt
	@echo "Installing the Python development tools into .venv"
	python3 -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt
	touch $@

script-lint: script-deps
	node_modules/.bin/eslint --max-warnings 0
	node_modules/.bin/tsc
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

# The tests that need the Rust verifier or the server are in crates/renderhook/tests/app.
# The dashboard's tests drive the binary that the Rust tests build.
script-test: script-deps
	cargo test --locked --workspace --no-run --quiet
	node --test sdk/tests/verify-third.test.mjs
	$(BROWSER_TESTS) $(wildcard $(DASHBOARD)/*.test.mjs)
	scripts/postgres.sh with $(BROWSER_TESTS) $(filter-out $(SAME_ON_ANY_STORE),$(wildcard $(DASHBOARD)/*.test.mjs))
	node --test $(GENERATED)/clients.test.mjs
	PYTHONPATH=sdk/python .venv/bin/python -m unittest discover --start-directory sdk/tests
