"""Turns the trials of several points into verdicts. Pure: nothing here reads or writes a file.

`comparison` takes the points through these steps, and each module states its own rules.

1. `comparability` leaves out trials that are unlike the rest, and says which sides may be compared.
2. `samples` and `medians` reduce each trial to one value, and `mixtures` notices repeats of several things.
3. `rows` lays the sides against each other, with the pairs from `conditions` and the digits and ticks from
   `resolution`.
4. `verdicts` judges the rows' `contrasts`, with `margins`, `means` and the tests in `statistics`. Where
   rounds are added, `looks` sets the levels and `settling` says when to stop.
5. `parity` checks the outputs, with `noisy_series` for those that do not replay.
"""
