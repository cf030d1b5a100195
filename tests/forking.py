"""Run `stumpwork` commands in processes forked from one that has imported the server.

Importing takes two seconds of each start, and the tests start over a hundred commands. The
processes that train are spawned as they always are. Pass `Process` a command to run the installed
script instead, as the tests of installs and of the docs do.
"""

import multiprocessing
import os
import sys

import psutil

from stumpwork.cli import cli

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded"])


class Forked(psutil.Process):
    """Like `psutil.Popen`, but the output is appended to the files named."""

    def __init__(self, arguments, env, cwd, stdout, stderr):
        self._child = _CONTEXT.Process(target=_run, args=(arguments, env, cwd, stdout, stderr))
        self._child.start()
        super().__init__(self._child.pid)

    def poll(self):
        return self._child.exitcode

    def wait(self, timeout):
        self._child.join(timeout)
        if self.poll() is None:
            self.kill()
            raise psutil.TimeoutExpired(timeout, self.pid)
        return self.poll()


def _run(arguments, env, cwd, stdout, stderr):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    for stream, path in ((sys.stdout, stdout), (sys.stderr, stderr)):
        with path.open("a") as file:
            os.dup2(file.fileno(), stream.fileno())
    cli([str(each) for each in arguments], prog_name="stumpwork")
