# A thin wrapper: scripts/ does the set-up and CMake the build. See docs/building.md.

export BUILD ?= build

.PHONY: build test test-interop demo lint bench bench-methods bench-scaling
.NOTPARALLEL:

build:
	@scripts/build

test: build
	@scripts/test

test-interop:
	@scripts/build bayesgpu-program
	@scripts/test-interop

demo:
	@scripts/build bayesgpu-demo
	@$(BUILD)/bayesgpu-demo

lint:
	@scripts/lint

BENCH_ARGS = --program $(BUILD)/bayesgpu-bench --out $(BUILD)/results $(ARGS)

bench:
	@scripts/build bayesgpu-bench
	@bench/with-peers bench/run.py $(BENCH_ARGS)

bench-methods bench-scaling: bench-%:
	@scripts/build bayesgpu-bench
	@bench/with-peers bench/$*.py $(BENCH_ARGS)
