"""Runs a sweep every night, checks it against the earlier nights, and reports what changed.

A night has the arguments and config of `nightly add`, and the presets of the installed launcher. A booked
night inherits its environment from whatever booked it, and `nightly run` uses its own. A build that names its
own `build.ref`, or another repository, does not follow the night's commit.

The layout of sweeps/nightly/NAME/ is a format, which every later release must open.

    nightly.json, conf*/   what `nightly add` was told (`folder.Nightly`), and the frozen config
    accepted.json          the nights that `history accept` made the new normal
    count.json             how many nights have begun, which shows when some were deleted
    summary.md, junit.xml  the newest night
    history.html           the page of all nights
    logs/DATE.log          the output of a night's Slurm job
    nights/DATE/           one night; a second one on that day is DATE.2
        night.json         its commit and findings (`records.Night`), beside its own summary and page
        sweep/             its own sweep
        GOOD-BAD*/         the sweeps of two commits, which confirmed and bisected
        again-*/           the sweeps that ran one commit again, for `--alarm-on machine`
        .values            a cache of its sweep's values, which is safe to delete
        .pruned            a mark that its logs, code and builds are gone

Its builds are in sweeps/.builds-NAME/, so that pruning never touches another sweep's.
"""
