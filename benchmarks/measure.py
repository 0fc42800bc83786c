"""Run a command, then print its seconds and peak megabytes as one more line.

A process's peak starts from its parent's, so the parent has to be as small as this.
"""

import os
import sys
import time

start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - start
print(f"\n{seconds} {usage.ru_maxrss / (1e6 if sys.platform == 'darwin' else 1e3)}")
sys.exit(os.waitstatus_to_exitcode(status))
