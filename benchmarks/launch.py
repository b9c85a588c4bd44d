"""Run a command, then print its wall time and peak megabytes.

A child's peak memory starts at its parent's, so the parent has to be this small process.
"""

import resource
import subprocess
import sys
import time

start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(f"\n{time.perf_counter() - start} {peak / (2**20 if sys.platform == 'darwin' else 2**10)}")
sys.exit(status)
