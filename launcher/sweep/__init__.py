"""The sweep folder, which is the only state: its saved types, its file names and the amendments of its plan.

Its layout is format 1, which every later release must open. The folder may be moved or copied.

    sweep.json             the plan (`plan.Plan`): the request, each point and build, and the question
    ledger.json            each submission, and how its allocations ended (`records.Ledger`)
    private.json           the values from the environment, for which sweep.json has marks
    notice.json            what a night found about the sweep, for the top of its report
    conf*/                 frozen copies of the config's search path
    code*/, code*.json     each frozen version of the code, and what it only links to
    shared*/               the paths in `job.share`, for each of those versions
    allocations/
        N.json, N.trials   submission N, and its trials with their points (see `work.py`)
        N.sh               its sbatch script
        N_I.log            the log of its allocation I
        N_I.over           a mark that tells that allocation's worker that its trials have gone elsewhere
    trials/p0003-i2-a1/    point 3, trial 2, attempt 1, which is `${trial.dir}`; a build's name starts with b
        trial.json         the outcome and the conditions (`records.Attempt`), never the whole environment
        trial.log          both output streams
        trial.out          standard output alone, where that differs
        trial.work/        what the program wrote in its working directory; `_parent/` has what it wrote above
        trial.setup/       the log of `job.setup`
        trial.signalled    a mark that the program was told to save its state
        trial.returned.json    what a Hydra program's task function returned
        trial.profile/     each rank's profile, in a sweep of `explain`
    state/                 each trial's `${trial.state}`
    work/                  the working directories of attempts that run, or were killed
    profiles/*/            the sweeps of `explain`, each with a `tools/` that runs its profiler
    report/, .index        the report, and a copy of the records for `status`; both are safe to delete
    .lock*, .watch         the lock, and the file by which a launcher shows that it is following the sweep

After the launch, only the holder of the lock changes the plan and the ledger, or submits. A worker writes its
attempts' records, which a `resume` replaces when it reads their output again. A trial is done when an
attempt's record has `ended` and no `cause`, and the files that it lists are there.
"""
