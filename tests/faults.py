"""Copied to a folder on the PYTHONPATH as sitecustomize.py, to sabotage a study's kernel."""

import os
import sys


def kill_the_study():
    import psutil

    here = psutil.Process()
    study = next(process for process in here.parents() if "study" in process.cmdline())
    for process in [study, *study.children(recursive=True)]:
        if process != here:
            process.kill()
    here.kill()


def while_writing(action):
    """Once the run's history is written, and before its predictions are."""

    def hook(event, arguments):
        if (
            event == "open"
            and str(arguments[0]).endswith("predictions.csv")
            and arguments[1] == "w"
        ):
            action()

    sys.addaudithook(hook)


def fill_the_disk():
    import resource

    # From here on, the system refuses to let any file of this process grow.
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def in_the_loss(action):
    from cvmlib.model import losses

    def loss(logits, target):
        return losses.cross_entropy(logits, target) * action()

    losses.LOSSES["ce"] = losses.Loss(loss)


if "ipykernel_launcher" in sys.orig_argv:
    {
        "kill in mid-run": lambda: in_the_loss(kill_the_study),
        "kill in mid-write": lambda: while_writing(kill_the_study),
        "full disk": lambda: while_writing(fill_the_disk),
        "NaN loss": lambda: in_the_loss(lambda: float("nan")),
    }[os.environ["FAULT"]]()
