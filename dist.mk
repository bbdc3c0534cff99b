.PHONY: dist package

BINARY ?= $(or $(CARGO_TARGET_DIR),target)/release/renderhook

## Builds an archive into dist/, and on Debian or Ubuntu a .deb too, each with its checksum.
dist:
	@scripts/install-tools.sh npm
	cargo build --locked --release --bin renderhook
	$(MAKE) package

## The same from a binary that is already built: make package BINARY=path
package:
	scripts/package.sh "$(BINARY)"
