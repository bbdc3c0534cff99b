# The benchmarks; docs/performance.md has the method. For one scenario: make bench BENCH_ARGS="flood --rounds 1"
.PHONY: bench
bench: bench/puppeteer/node_modules
	cargo build --release -p renderhook -p renderhook-bench
	$(or $(CARGO_TARGET_DIR),target)/release/renderhook-bench $(BENCH_ARGS)

bench/puppeteer/node_modules: bench/puppeteer/package.json
	npm install --prefix bench/puppeteer --no-package-lock --no-audit --no-fund
	touch $@
