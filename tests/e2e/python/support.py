"""What the tests share. wheel_test.sh runs them against the installed wheel."""

import functools
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
import unittest
import warnings
from pathlib import Path

import hutch

IMAGE = os.environ["HUTCH_TEST_IMAGES"] + "busybox"
OPTIONS = {"image": IMAGE, "network": "none"}
COMMAND = Path(sys.executable).with_name("hutch")
WAIT_SECONDS = 60

# A sandbox on another engine takes about a second, so what does not depend on the engine runs once.
embedded_only = unittest.skipUnless(os.environ["HUTCH_ENGINE"] == "embedded", "runs on embedded")


def needs(trait):
    return unittest.skipUnless(trait in os.environ["HUTCH_TEST_TRAITS"].split(), f"needs {trait}")


@functools.cache
def shared_box():
    box = hutch.Sandbox(**OPTIONS)
    box.start()
    return box


def eventually(condition):
    deadline = time.monotonic() + WAIT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("the condition never held")
        time.sleep(0.02)


def exists(sandbox_id):
    return sandbox_id in [info.id for info in hutch.list()]


def is_running(box, words):
    """Tells whether a process in the sandbox has this command line."""
    return words in box.run(["ps", "-o", "args"]).stdout.splitlines()


def server_pid(box):
    return box._handle.link.server._process.pid


def program_argv(source):
    """Returns the command for a Python program that has `hutch` and `OPTIONS`."""
    head = f"import os, signal, sys, time, hutch\nOPTIONS = {OPTIONS!r}\n"
    # Python 3.12 warns of every fork in a process that has threads.
    return [sys.executable, "-u", "-W", "ignore:This process", "-c", head + textwrap.dedent(source)]


class TestCase(unittest.TestCase):
    def setUp(self):
        # A test that hangs fails, instead of holding up the rest.
        signal.signal(signal.SIGALRM, lambda *_: self.fail("the test hangs"))
        signal.alarm(3 * WAIT_SECONDS)
        self.addCleanup(signal.alarm, 0)
        self.enter(warnings.catch_warnings())
        warnings.simplefilter("error", hutch.HutchWarning)
        self.scratch = Path(self.enter(tempfile.TemporaryDirectory()))

    def enter(self, manager):
        value = manager.__enter__()
        self.addCleanup(manager.__exit__, None, None, None)
        return value

    def new_box(self, **options):
        box = hutch.Sandbox(**{**OPTIONS, **options})
        self.addCleanup(box.destroy, force=True)
        return box

    def change_directory(self, path):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(path)

    def start_program(self, source, *arguments):
        program = subprocess.Popen([*program_argv(source), *arguments], text=True,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.enter(program)
        self.addCleanup(program.kill)
        return program

    def run_program(self, source, *arguments):
        done = subprocess.run([*program_argv(source), *arguments], text=True, capture_output=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout


class SharedBoxTestCase(TestCase):
    def setUp(self):
        super().setUp()
        self.box = shared_box()
