"""Runs that meet a real limit or a real kill, each in a process of its own.

As a program, this starts QGIS once and forks for each line of JSON that it is sent.
"""

import itertools
import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

_FILE_EVENTS = ("os.rename", "os.link", "os.remove", "os.mkdir", "os.rmdir", "os.chmod")


@contextmanager
def mishaps():
    """Yields a function that makes a run, and returns "done", "killed" or the run's message."""
    command = [sys.executable, __file__]
    if os.geteuid() == 0:  # who could otherwise write to what is read-only
        command[:0] = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as server:

        def ask(**case):
            print(json.dumps(case, default=str), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        yield ask


def _attempt(limit=None, kill_at=None, algorithm=None, working=True, **parameters):
    from qgis.core import QgsProject

    from layers import Log, search, town_layer
    from similar_regions.ui.dock.export import write_layers
    from writing import no_work, write

    moments = itertools.count()

    def moment():
        if next(moments) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    log = Log()
    if kill_at is not None:
        # Before each change to a folder, and before each row that is written or copied.
        sys.addaudithook(lambda event, _: event in _FILE_EVENTS and moment())
        log.isCanceled = lambda: bool(moment())
    if limit is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    if algorithm == "the dock's export":
        write_layers([town_layer()], Path(parameters["OUTPUT"]), QgsProject.instance())
    elif algorithm:
        search(algorithm, log=log, **parameters)
    else:
        write(log=log, before=None if working else no_work, **parameters)


def _serve():
    import importlib.util

    from qgis.core import QgsApplication

    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    root = Path(__file__).resolve().parents[2] / "__init__.py"
    spec = importlib.util.spec_from_file_location("similar_regions", root)
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    application = QgsApplication([], False)
    application.initQgis()
    from layers import provider
    from writing import write

    provider()
    write(OUTPUT="TEMPORARY_OUTPUT")
    for line in sys.stdin:
        if not (child := os.fork()):
            signal.alarm(120)
            try:
                _attempt(**json.loads(line))
                outcome = "done"
            except Exception as error:
                outcome = str(error)
            print(json.dumps(outcome), file=answers, flush=True)
            os._exit(0)
        if status := os.waitpid(child, 0)[1]:
            outcome = "killed" if status == signal.SIGKILL else f"crashed with {status}"
            print(json.dumps(outcome), file=answers, flush=True)
    os._exit(0)


if __name__ == "__main__":
    _serve()
