"""Runs commands that are killed at a chosen moment: crashing.py, then `FOLDER COMMAND N` lines.

A moment is the Nth time that the command changes the file system, or just after. Each command runs
in a fork of this process, which has the imports ready but has run no Polars query.
"""

import os
import signal
import sys
import tempfile

import pava

CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "ctypes.dlsym")
WRITES = os.O_WRONLY | os.O_RDWR


def run(folder, command, moment):
    os.setsid()
    os.chdir(folder)
    seen, pid = 0, os.getpid()

    def watch(event, args):
        nonlocal seen
        if os.getpid() == pid and (event in CHANGES or (event == "open" and args[2] & WRITES)):
            seen += 1
            if 2 * seen - 1 == moment:
                os.killpg(0, signal.SIGKILL)
            if 2 * seen == moment:
                sys.setprofile(lambda frame, what, arg: what == "c_return" and os.killpg(0, 9))

    sys.addaudithook(watch)
    with pava.execution(workers=1):
        getattr(pava, command)()
    return 2 * seen


if __name__ == "__main__":
    assert all((pava.ingest, pava.sample, pava.label, pava.release, tempfile.gettempdir()))
    for line in sys.stdin:
        folder, command, moment = line.split("\t")
        if (child := os.fork()) == 0:
            print(run(folder, command, int(moment)), flush=True)
            os._exit(0)
        if status := os.waitpid(child, 0)[1]:
            print(os.waitstatus_to_exitcode(status), flush=True)
