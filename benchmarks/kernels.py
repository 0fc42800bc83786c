"""Each kernel's share of sgemm's rate, on one thread: as built for this processor, and for AVX2.

Work is counted as the plain formula's multiplications and additions, so a kernel that saves some
can pass 100%.
"""

import os
import sys
from functools import partial

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import fishervec as fv
from benchmarks.harness import data_folder, race, run_module
from benchmarks.steps import COMPONENTS, DIMENSION, draw_descriptors
from fishervec.classifiers.gram import gram_matrix
from fishervec.densities.statistics import Counting, Statistics
from fishervec.descriptors.base import Member
from fishervec.kernels.linear import apply_map, pack_map
from fishervec.kernels.target import INSTRUCTION_SET

AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,-avx512f",
    "OPENBLAS_CORETYPE": "Haswell",
}


def mixture(sets, packed, min_posterior):
    def add():
        for values in sets:
            Statistics.zeros(packed, Counting(min_posterior)).add(values)

    return add, 4 * sum(map(len, sets)) * DIMENSION * COMPONENTS


def projection(rng):
    values = rng.random((8192, 128), np.float32)
    packed = pack_map(rng.random((128, DIMENSION)), np.zeros(DIMENSION))
    return partial(apply_map, packed, values, values[:, :0]), 2 * values.size * DIMENSION


def describing(descriptor, image, work_for_each):
    def describe():
        return sum(map(len, descriptor.blocks(Member.alone(image))))

    return describe, describe() * work_for_each


def counting(values):
    encoder = fv.SplineFisherVector(signature="simple", linear_term=False, n_jobs=1).fit([values])
    return partial(encoder.transform, [values]), 2 * len(values) * encoder.knots_.size


def main():
    threadpool_limits(1)
    images, sets, train, _ = draw_descriptors(data := data_folder(__doc__))
    packed, rng = fv.GaussianVocabulary(COMPONENTS).fit(train).packed, np.random.default_rng(0)
    square, signatures = rng.random((1024, 1024), np.float32), rng.random((1000, 8192), np.float32)
    filters = fv.IcaFilters(max_iter=0).fit(images)
    kernels = {
        "sgemm, 1,024 × 1,024": (lambda: square @ square, 2 * 1024**3),
        "Mixture, posteriors above 1e-6": mixture(sets[:4], packed, 1e-6),
        "Mixture, posteriors above 1e-3": mixture(sets[:4], packed, 1e-3),
        "Projection, 128 to 64": projection(rng),
        "256 filters of 16 × 16": describing(filters, images[0], 2 * 256 * 16**2),
        "Counting between 16 knots": counting(filters.describe(images[0]).values[:8192]),
        "Gram matrix": (partial(gram_matrix, signatures, 1), 1000 * signatures.size),
    }
    seconds, _ = race({name: function for name, (function, _) in kernels.items()}, 31)
    rates = {name: work / seconds[name] / 1e9 for name, (_, work) in kernels.items()}
    blas = {library["architecture"] for library in threadpool_info() if "architecture" in library}
    print(f"\nKernels for {INSTRUCTION_SET}; BLAS for {', '.join(blas)}")
    for name, rate in rates.items():
        print(f"  {name:<34}{rate:>6.0f} GFLOP/s{rate / next(iter(rates.values())):>7.0%}")
    if INSTRUCTION_SET == "avx512" and "FISHERVEC_SIMD" not in os.environ:
        sys.stdout.write(run_module(__spec__.name, data, env=os.environ | AVX2).output)


if __name__ == "__main__":
    main()
