"""Measures two commits side by side, and searches a range of commits for those that made a change.

A search assumes that a fault stays once it has come. Where one was reverted and came back at a like size, it
may name either commit. A bisection's folder, sweeps/bisect-GOOD-BAD-DIGEST/, holds bisect.json, the frozen
config and one ordinary sweep for each pair of commits.
"""
