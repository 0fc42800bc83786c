"""The SIMD instruction set that the kernels are shaped for."""

import os

from numba import config
from numba.core.codegen import get_host_cpu_features

# Floats in a register, and registers.
INSTRUCTION_SETS = {"avx512": (16, 32), "avx2": (8, 16), "neon": (4, 32), "sse": (4, 16)}


def choose_instruction_set(features: str) -> str:
    """Name the best instruction set in an LLVM feature list such as ``+avx,+avx2,-avx512f``."""
    enabled = features.split(",")
    for feature, name in (("+avx512f", "avx512"), ("+avx", "avx2"), ("+neon", "neon")):
        if feature in enabled:
            return name
    # LLVM lists no features on some Arm systems, where NEON is a given.
    return "sse" if "+sse2" in enabled else "neon"


# Any shape is correct on any processor, so one machine can test them all.
INSTRUCTION_SET = os.environ.get("FISHERVEC_SIMD", "").lower() or choose_instruction_set(
    get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
LANES, REGISTERS = INSTRUCTION_SETS[INSTRUCTION_SET]

# The widest vector of which a loop can keep six in registers.
WIDE = LANES * REGISTERS // 8

# Whether multiplying pairs of 16-bit integers beats multiplying floats. NEON has no instruction.
PAIRS_PAY = INSTRUCTION_SET != "neon"
