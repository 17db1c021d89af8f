"""A stand-in for a node's health check, such as STREAM. It only sleeps, and longer on the node n3."""

import os
import time

began = time.perf_counter()
time.sleep(0.6 if os.environ.get("SLURMD_NODENAME") == "n3" else 0.4)
print(f"checked in {time.perf_counter() - began:.6f} s")
