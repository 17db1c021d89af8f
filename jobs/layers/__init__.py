"""Time several layer types on several backends, from the same weights and inputs.

The method is that of welvet's stress test. Only `call_time` gates. `first_use_time` is that of a model which
is thrown away, and includes compiling. The first index of the output `output` is the layer.
"""
