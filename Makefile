# Everything that is slow to get lives in one cache outside the checkout.
PSBT_FARM_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/psbt-farm
CARGO_TARGET_DIR ?= $(PSBT_FARM_CACHE)/target
PREFIX ?= $(HOME)/.local
PATH := $(PSBT_FARM_CACHE)/tools/go/bin:$(PATH):$(HOME)/.cargo/bin
export PSBT_FARM_CACHE CARGO_TARGET_DIR PATH

.NOTPARALLEL:
.PHONY: quickstart test test-cluster bench lint build install docs packages claim-target

quickstart: build
	bin/psbt-farm quickstart

test: build
	bin/psbt-farm setup
	@deploy/install-test-tools.sh
	@echo "Building and running the tests (about 6 minutes on two cores)"
	cargo test --release --locked --workspace

test-cluster: build
	deploy/test-cluster/test.sh

bench: build
	cargo bench --locked --workspace --bench scale

lint: packages claim-target
	cargo fmt --all --check
	cargo clippy --release --locked --workspace --all-targets -- -D warnings
	@for linter in .ci/lint-*; do echo "$$linter"; "$$linter" || exit; done

build: packages claim-target
	@echo "Building psbt-farm (about 5 minutes on two cores the first time)"
	cargo build --release --locked --workspace
	@install -D "$(CARGO_TARGET_DIR)/release/psbt-farm" bin/psbt-farm

install: build
	install -D bin/psbt-farm "$(PREFIX)/bin/psbt-farm"

docs: build
	bin/psbt-farm docs rules > docs/rules.md
	bin/psbt-farm docs findings > docs/findings.md

packages:
	@deploy/install-packages.sh

# Cargo goes by modification times, so it could take another checkout's build of our crates for this one's.
claim-target: packages
	@mkdir -p "$(CARGO_TARGET_DIR)"
	@pwd | cmp -s - "$(CARGO_TARGET_DIR)/checkout" || \
		{ cargo clean --quiet --release --workspace && pwd > "$(CARGO_TARGET_DIR)/checkout"; }
