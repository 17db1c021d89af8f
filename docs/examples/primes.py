"""Counts the primes below a limit, by trial division or with a sieve, and prints its time and result."""

import argparse
import math
import time


def is_prime(number: int) -> bool:
    """Return whether nothing divides a number of 2 or more."""
    for divisor in range(2, math.isqrt(number) + 1):  # noqa: SIM110
        if number % divisor == 0:
            return False
    return True


def sieve(start: int, stop: int, factors: list[int]) -> int:
    """Return how many numbers from `start` up to `stop` are no multiple of a smaller factor."""
    flags = bytearray([1]) * (stop - start)
    for factor in factors:
        first = max(factor * factor, start + -start % factor) - start
        flags[first::factor] = bytes(len(range(first, len(flags), factor)))
    return flags.count(1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--method", choices=["division", "sieve"], required=True)
parser.add_argument("--limit", type=int, required=True)
parser.add_argument("--block", type=int, default=65536, help="how many numbers to sieve at a time")
args = parser.parse_args()

began = time.process_time()
if args.method == "division":
    count = sum(map(is_prime, range(2, args.limit)))
else:
    small = list(filter(is_prime, range(2, math.isqrt(args.limit) + 1)))
    starts = range(2, args.limit, args.block)
    count = sum(sieve(start, min(start + args.block, args.limit), small) for start in starts)
print(f"time: {(time.process_time() - began) * 1000:.3f} ms")
print(f"result: {count}")
