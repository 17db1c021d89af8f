"""Validate an ONNX network on a simulated processing-in-memory machine.

The weights of each Gemm, MatMul and Conv are cut into tiles, and the network runs tile by tile. There is no
model of noise, converters or timing, so `simulation_time` is the simulator's own. `tile_operations` counts
the products of one vector with one crossbar.
"""


class UnsupportedError(Exception):
    """A model that cannot be validated. That is not a FAIL, which is a wrong answer."""
