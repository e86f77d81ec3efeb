"""Each row in a process of its own, so that one that crashes or hangs costs only itself."""

import contextlib
import multiprocessing
import os
import signal
from multiprocessing.connection import Connection

from compare.catalogue import FAILED, all_rows, attempt, row_modules
from compare.row import Options, Outcome, Row

# The server has imported everything and computed nothing, so a process starts at once.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["compare", __name__, *row_modules()])


def measure(row: Row, options: Options, most_seconds: float) -> Outcome:
    receiver, sender = CONTEXT.Pipe(duplex=False)
    process = CONTEXT.Process(target=_measure_here, args=(row.name, options, sender))
    process.start()
    sender.close()
    try:
        if not receiver.poll(most_seconds):
            return Outcome(FAILED, remarks=[f"it took over {most_seconds:g} s"])
        outcome = receiver.recv()
        process.join(5)
    except EOFError:
        return Outcome(FAILED, remarks=["its process died"])
    else:
        return outcome
    finally:
        if process.is_alive():
            # Its group holds what it started, such as R or Dask's workers.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
        process.join()
        receiver.close()


def _measure_here(name: str, options: Options, sender: Connection) -> None:
    os.setsid()
    sender.send(attempt(next(row for row in all_rows() if row.name == name), options))
