"""The words of a crash are found among all that is printed around them."""

import shlex
import sys

import pytest

from launcher.worker.log_end import MAX_LINE, last_words

pytest_plugins = ["tests.faulty"]

STEPS = "".join(f"step {number}\n" for number in range(30))
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nValueError: no luck\n'
RULE = "-" * 74


@pytest.mark.parametrize(
    "after",
    [
        "",
        "\n\n\x1b[0m\n",
        "srun: error: n1: task 1: Exited with exit code 1\nsrun: Terminating StepId=4.0\n"
        "slurmstepd: error: *** STEP 4.0 ON n1 CANCELLED AT 10:00 ***\nsrun: Force Terminated StepId=4.0\n",
        "[2026-01-01T10:00:00.000] error: *** STEP 4.0 ON n1 CANCELLED AT 10:00 DUE TO TASK FAILURE ***\n",
        f"{RULE}\nPrimary job  terminated normally, but 1 process returned\na non-zero exit code.\n{RULE}\n"
        f"{RULE}\nmpirun detected that one or more processes exited\n\n  Exit code:    1\n{RULE}\n",
        "\nSet the environment variable HYDRA_FULL_ERROR=1 for a complete stack trace.\n",
        "E0101 torch/distributed/elastic/multiprocessing/api.py:874] failed (exitcode: 1) local_rank: 0\n"
        f"{TRACEBACK.replace('ValueError', 'ChildFailedError')}  traceback : To enable traceback see\n====\n",
        "Terminated\n",
        "make[2]: *** [Makefile:2: all] Error 1\nmake: *** [all] Error 2\n",
    ],
)
def test_what_starters_add_is_passed_over(after):
    assert last_words(STEPS + TRACEBACK + after) == "ValueError: no luck"


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("", ""),
        ("srun: error: n1: task 0: Segmentation fault\n", ""),
        (TRACEBACK + STEPS + "cannot open a.dat\n", "cannot open a.dat"),
        (TRACEBACK + "  try another\nstep 29\n", "ValueError: no luck ... step 29"),
        (STEPS + "a.sh: line 3:  71 Segmentation fault      (core dumped) ./a\n", "step 29"),
        (STEPS + "[n1:71] *** Process received signal ***\n[n1:71] [ 0] libc.so.6(+0x3c)[0x7f]\n", "step 29"),
        ("a.c:3:1: error: no type\n    3 | foo x;\n      | ^~~\n", "a.c:3:1: error: no type ... 3 | foo x;"),
        ("[12:30:45] gave up\n", "[12:30:45] gave up"),
        ("make: *** No rule to make target 'a'.\n", "make: *** No rule to make target 'a'."),
        ("slurmstepd: error: execve(): a: No such file\n", "slurmstepd: error: execve(): a: No such file"),
        (f"bad input{RULE}\nMPI_ABORT was invoked on rank 0\n{RULE}\n", "bad input"),
        ("10%\r20%\r", "20%"),
        ("x" * 9000, "x" * (MAX_LINE - 3) + "..."),
    ],
    ids=range(13),
)
def test_the_last_line_and_any_error_just_before_it(log, words):
    assert last_words(log) == words


def test_the_terminal_and_status_give_the_words_of_real_crashes(faulty):
    python = shlex.quote(sys.executable)
    faulty.behave(f"""
        seq 30
        [ $x = a ] && {python} -c 'raise ValueError("no luck")' && exit
        [ $x = b ] && exec {python} -X faulthandler -c 'import ctypes; ctypes.string_at(0)'
        [ $x = c ] && echo "{"-" * 140} $TOKEN"
        exit 1
    """)
    faulty.project.env["SECRET"] = "0123456789abcdef"
    said = faulty.run("-m", "x=a,b,c", "+job.env.TOKEN=${oc.env:SECRET}", status=3).stderr
    a, b, c = (point["detail"] for point in faulty.points().values())
    assert a == "exited with status 1; its log ends: ValueError: no luck"
    assert b.startswith("ended by SIGSEGV; its log ends: Fatal Python error: Segmentation fault ... File")
    assert "its log ends" in c and "0123" not in c
    assert all(detail in text for detail in (a, b) for text in (said, faulty.run("status").stdout))
