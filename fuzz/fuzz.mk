.PHONY: fuzz
FUZZ_SECONDS ?= 300

## Fuzzes our own parsers. Needs `cargo install cargo-fuzz` and a C++ compiler. They hold no unsafe code, so no sanitizer.
fuzz:
	cargo fuzz run --sanitizer none --debug-assertions --features libfuzzer parsers -- -dict=fuzz/words.dict -max_total_time=$(FUZZ_SECONDS)
