.PHONY: dist

## Builds dist/renderhook-VERSION-TARGET.tar.gz and its checksum.
dist:
	cargo build --locked --release --bin renderhook
	scripts/package.sh "$${CARGO_TARGET_DIR:-target}/release/renderhook"
