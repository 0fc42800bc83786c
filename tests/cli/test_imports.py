import subprocess
import sys

PROGRAM = """
import sys
from fishervec.cli.imports import defer_scipy_stats
defer_scipy_stats()
import fishervec.cli.predictions, scipy.stats
print([name for name in ("scipy.stats.distributions", "scipy.optimize") if name in sys.modules])
from scipy.stats import norm
print(norm.cdf(0), scipy.stats.rankdata([5, 3]))
"""


def test_predicting_imports_no_statistics_and_others_still_can():
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert printed.splitlines() == ["[]", "0.5 [2. 1.]"]
