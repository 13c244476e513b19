# The checks that mostly use one core, so that make can run them side by side. The longest first.
WHEEL_CHECKS := oldest arm newest wheel workflow
KERNEL_CHECKS := sanitizers avx512

.PHONY: all wheels lint docs $(WHEEL_CHECKS) $(KERNEL_CHECKS)
all: wheels lint docs $(WHEEL_CHECKS) $(KERNEL_CHECKS)

wheels lint docs:
	$(MAKE) --no-print-directory $@

$(WHEEL_CHECKS): wheels
	.ci/check-wheels $@

$(KERNEL_CHECKS): wheels
	.ci/check-kernels $@
