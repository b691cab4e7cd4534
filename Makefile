# The README describes `make demo`, `make test` and `make bench`, and docs/install.md the ways to install.

# `PROFILE=dev` builds sooner and runs slowly.
PROFILE ?= release
TARGET := $(shell cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
PROGRAMS = $(TARGET)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
DRIVERS = $(TARGET)/driver
PLATFORM = linux-$(if $(wildcard /etc/alpine-release),musl-)$(shell uname -m)
MAVEN = mvn --batch-mode --no-transfer-progress -f java -Dkeyway.library=$(DRIVERS)/libkeyway_jni.so

.PHONY: jar install-jar archive test-install
.PHONY: dist demo test lint test-rust test-java test-odbc test-dashboard test-demo bench fuzz programs drivers tools test-tools clean
.NOTPARALLEL:

dist: programs jar
	install -D --strip $(PROGRAMS)/keyway dist/bin/keyway
	install -D -m 644 -t dist/lib java/target/keyway-jdbc.jar $(DRIVERS)/libkeyway_odbc.so

archive: dist
	release/archive.sh dist $(PLATFORM)

jar: GOAL = package
install-jar: GOAL = install
jar install-jar: drivers
	mkdir -p java/target
	python3 release/licences.py keyway-jni >java/target/THIRD-PARTY-LICENSES
	$(MAVEN) --quiet $(GOAL) -Dmaven.test.skip

# Always the whole workspace, so that every command shares one build of the dependencies.
programs: tools
	cargo build --locked --workspace --bins --profile $(PROFILE)

# Apart from the server, so that they take none of its features.
drivers: tools
	cargo build --locked --package keyway-jni --package keyway-odbc --profile driver

demo: dist
	examples/world/demo.sh

test: lint test-rust test-java test-odbc test-dashboard test-demo

test-rust test-java test-odbc test-dashboard test-demo test-install: PROFILE = dev

lint: test-tools
	cargo fmt --all --check
	rustfmt --check --edition 2024 fuzz/targets/*.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	RUSTC_WORKSPACE_WRAPPER=$(CURDIR)/scripts/without-features.sh cargo check --locked --workspace --bin keyway
	shellcheck --external-sources .ci/run $$(git ls-files '*.sh')
	$$(tests/conda.sh actionlint actionlint 1.7.12)
	python3 scripts/links.py
	python3 scripts/imports.py
	@test "$$(grep -cx 'name = "arrow-array"' Cargo.lock)" = 1 || { echo 'Cargo.lock holds two Arrows'; exit 1; }

test-rust: test-tools programs
	cargo test --locked --workspace --no-fail-fast

test-java: test-tools programs drivers
	$(MAVEN) verify -Dkeyway.program=$(PROGRAMS)/keyway
	bench/jdbc/run.sh --compile

test-odbc: test-tools programs drivers
	tests/odbc/run.sh $(PROGRAMS)/keyway $(DRIVERS)/libkeyway_odbc.so

test-dashboard: programs
	@scripts/need.sh tests/dashboard/packages.txt
	tests/dashboard/run.sh $(PROGRAMS)/keyway

test-demo: dist
	tests/demo.sh
	tests/tutorial.sh dist

# Not part of `make test`: it builds the program twice more, and the ODBC driver for Windows.
test-install: test-tools archive
	@scripts/need.sh tests/install/packages.txt
	tests/install/archive.sh
	tests/install/maven.sh archive
	tests/install/maven.sh git
	tests/install/cargo.sh git
	tests/install/cargo.sh package
	tests/install/windows.sh

# `ONLY=PART` runs one of the parts that bench/run.sh lists.
bench: dist
	scripts/need.sh tests/packages.txt bench/packages.txt bench/odbc/packages.txt
	KEYWAY_PROGRAMS=$(PROGRAMS) bench/run.sh $(ONLY)

# Each parser for ten minutes, or for `SECONDS=…`.
fuzz: tools
	fuzz/run.sh $(SECONDS)

tools:
	@scripts/need.sh

test-tools: tools
	@scripts/need.sh tests/packages.txt tests/odbc/packages.txt
	@tests/s3.sh
	@tests/mongodb.sh
	@bash -c '. tests/python.sh'

clean:
	rm -rf dist java/target
