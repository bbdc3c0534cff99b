.PHONY: test demo openapi tools lint rust-lint rust-test
.NOTPARALLEL:

# Where scripts/install-node.sh puts Node.js, if the machine's own is too old.
export PATH := $(CURDIR)/.tools/node/bin:$(PATH)

## Installs what the machine lacks, then runs every check and test.
test: tools lint rust-test script-test

## Renders an invoice, delivers its signed event and collects the PDF.
demo:
	@scripts/install-tools.sh browser fonts npm
	cargo run --locked --bin renderhook -- demo
	@printf "\nThe program is target/debug/renderhook. For a fast one on your PATH: cargo install --locked --path crates/renderhook\n"

## Updates docs/openapi.json, the snapshot of the OpenAPI document.
openapi:
	UPDATE_SNAPSHOT=1 cargo test --locked --workspace --test app matches_its_snapshot

tools:
	@scripts/install-tools.sh browser full-browser fonts world-fonts postgres pgbouncer pdf-tools openssl python shellcheck
	@scripts/install-node.sh
	@scripts/verapdf.sh install

lint: rust-lint script-lint
	shellcheck .ci/run scripts/*.sh deploy/deb/p*

rust-lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

# These check PDFs with slow outside validators, and the store plays no part in that.
ONLY_ABOUT_FILES = --skip documents::standards --skip documents::e_invoices

# Many tests wait on a timeout rather than on the processor, so more run at once than there are cores.
rust-test: export RUST_TEST_THREADS ?= 4
rust-test: script-deps
	cargo test --locked --workspace
	scripts/postgres.sh with cargo test --locked --workspace --test app -- --skip cluster:: $(ONLY_ABOUT_FILES)

include scripts.mk bench/bench.mk fuzz/fuzz.mk dist.mk
