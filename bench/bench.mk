# The benchmarks; bench/README.md has the method. For one scenario: make bench BENCH_ARGS="flood --rounds 1"
.PHONY: bench
bench: node_modules/.package-lock.json
	cargo build --locked --release -p renderhook -p renderhook-bench
	$(or $(CARGO_TARGET_DIR),target)/release/renderhook-bench $(BENCH_ARGS)
