"""VLFeat 0.9.21 through ctypes: a peer for the benchmarks and an oracle for the tests."""

import ctypes
import functools
import itertools
import os
from ctypes import c_double, c_int, c_size_t, c_uint32, c_void_p
from pathlib import Path

import numpy as np

LIBRARY = Path(
    os.environ.get("VLFEAT_LIBRARY") or Path(__file__).parents[1] / ".oracles/lib/libvl.so"
)

_FLOAT, _DOUBLE = 1, 2
_IMPROVED = 3
_GMM_STARTS = {"kmeans": 0, "random": 1}


class _DsiftFilter(ctypes.Structure):
    """The start of VlDsiftFilter. Its accessors are inline functions, so they are not exported."""

    _fields_ = [
        ("size_steps_bounds", c_int * 8),
        ("geometry", c_int * 5),
        ("use_flat_window", c_int),
        ("window_size", c_double),
        ("n_frames", c_int),
        ("descriptor_size", c_int),
        ("frames", ctypes.POINTER(c_double)),
        ("descriptors", ctypes.POINTER(ctypes.c_float)),
    ]


@functools.cache
def _library():
    library = ctypes.CDLL(str(LIBRARY))
    pointer, size, floats = c_void_p, c_size_t, ctypes.POINTER(ctypes.c_float)
    for name, result, arguments in [
        ("vl_imsmooth_f", None, [pointer, size, pointer, size, size, size, c_double, c_double]),
        ("vl_dsift_new_basic", ctypes.POINTER(_DsiftFilter), [c_int] * 4),
        ("vl_dsift_process", None, [pointer, pointer]),
        ("vl_dsift_delete", None, [pointer]),
        (
            "vl_fisher_encode",
            size,
            [pointer, c_uint32, pointer, size, size, *[pointer] * 3, size, c_int],
        ),
        (
            "vl_vlad_encode",
            None,
            [pointer, c_uint32, pointer, size, size, pointer, size, pointer, c_int],
        ),
        ("vl_gmm_new", pointer, [c_uint32, size, size]),
        ("vl_gmm_set_max_num_iterations", None, [pointer, size]),
        ("vl_gmm_set_initialization", None, [pointer, c_int]),
        ("vl_gmm_set_covariance_lower_bounds", None, [pointer, pointer]),
        ("vl_gmm_cluster", c_double, [pointer, pointer, size]),
        ("vl_gmm_get_priors", floats, [pointer]),
        ("vl_gmm_get_means", floats, [pointer]),
        ("vl_gmm_get_covariances", floats, [pointer]),
        ("vl_gmm_delete", None, [pointer]),
        ("vl_set_num_threads", None, [size]),
    ]:
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    library.vl_set_num_threads(1)
    return library


def dense_sift(image, step=4, bin_sizes=(4, 6, 8), smoothing=1 / 6):
    """Return flat-window descriptors (T, 128), and their centres (T, 2) as pixel numbers x, y."""
    vl = _library()
    image = np.ascontiguousarray(image, np.float32)
    height, width = image.shape
    filters = []
    for size in bin_sizes:
        smoothed, sigma = image.copy(), size * smoothing
        if sigma:
            vl.vl_imsmooth_f(
                smoothed.ctypes, width, image.ctypes, width, height, width, sigma, sigma
            )
        filters.append(vl.vl_dsift_new_basic(width, height, step, size))
        filters[-1].contents.use_flat_window = 1
        vl.vl_dsift_process(filters[-1], smoothed.ctypes)
    found = [f.contents for f in filters if f.contents.n_frames]
    values = np.vstack([np.ctypeslib.as_array(f.descriptors, (f.n_frames, 128)) for f in found])
    centres = np.vstack([np.ctypeslib.as_array(f.frames, (f.n_frames, 4))[:, :2] for f in found])
    for dsift in filters:
        vl.vl_dsift_delete(dsift)
    return values, centres


def fisher_vector(values, weights, means, variances, improved=True):
    """Encode in the precision of ``values``."""
    return fisher_vectors([np.ascontiguousarray(values)], weights, means, variances, improved)[0]


def fisher_vectors(sets, weights, means, variances, improved=True):
    """Encode contiguous sets of one type, with as little Python for each as can be."""
    dtype, encode = sets[0].dtype, _library().vl_fisher_encode
    w, m, v = (np.ascontiguousarray(own, dtype) for own in (weights, means, variances))
    out = np.empty((len(sets), 2 * m.size), dtype)
    kind, flags = _DOUBLE if dtype == np.float64 else _FLOAT, _IMPROVED * improved
    fixed = kind, m.ctypes.data, m.shape[1], len(m), v.ctypes.data, w.ctypes.data
    for x, row in zip(sets, itertools.count(out.ctypes.data, out.strides[0])):
        encode(row, *fixed, x.ctypes.data, len(x), flags)
    return out


def vlad(values, centers, flags):
    """Flags: 1 normalises each component, 2 takes the signed root, 4 leaves out the last L2."""
    x, m = (np.ascontiguousarray(own, np.float64) for own in (values, centers))
    nearest = np.eye(len(m))[np.square(x[:, None] - m).sum(axis=2).argmin(axis=1)]
    out = np.empty(m.size)
    given = m.ctypes, m.shape[1], len(m), x.ctypes, len(x), nearest.ctypes, flags
    _library().vl_vlad_encode(out.ctypes, _DOUBLE, *given)
    return out


def fit_gmm(values, components, iterations, floors, start):
    """Return weights, means and variances, with one variance floor for each dimension."""
    vl = _library()
    values, floors = np.ascontiguousarray(values, np.float32), np.array(floors, np.float64)
    shape = (components, values.shape[1])
    gmm = vl.vl_gmm_new(_FLOAT, values.shape[1], components)
    vl.vl_gmm_set_max_num_iterations(gmm, iterations)
    vl.vl_gmm_set_initialization(gmm, _GMM_STARTS[start])
    vl.vl_gmm_set_covariance_lower_bounds(gmm, floors.ctypes)
    vl.vl_gmm_cluster(gmm, values.ctypes, len(values))
    parameters = [
        np.ctypeslib.as_array(read(gmm), size).astype(np.float64)
        for read, size in [
            (vl.vl_gmm_get_priors, shape[:1]),
            (vl.vl_gmm_get_means, shape),
            (vl.vl_gmm_get_covariances, shape),
        ]
    ]
    vl.vl_gmm_delete(gmm)
    return parameters
