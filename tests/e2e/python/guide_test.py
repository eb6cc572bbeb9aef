"""Follows docs/guides/python-evals.md. wheel_test.sh has already run its first block."""

import os
import re
import subprocess
import sys
from pathlib import Path

import hutch
from support import TestCase, embedded_only

PAGE = Path(__file__).parents[3] / "docs/guides/python-evals.md"

# There is no network, so this pip installs a pytest that only calls the guide's test.
PIP = """#!/bin/sh
site=$(python3 -m site --user-site)
mkdir -p "$site"
echo 'import test_calc; test_calc.test_add()' >"$site/pytest.py"
"""


class GuideTest(TestCase):
    def shell(self, lines):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        done = subprocess.run(["sh", "-ec", lines], env={**os.environ, "PATH": path}, text=True,
                              capture_output=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    @embedded_only
    def test_the_guide_ends_with_scores_and_patches(self):
        blocks = re.findall(r"^```\w*\n(.*?)^```$", PAGE.read_text(), re.DOTALL | re.MULTILINE)
        _, prepare, run, run_both, clean_up = blocks
        self.change_directory(self.scratch)
        Path("bin").mkdir()
        Path("bin/pip").write_text(PIP)
        Path("bin/pip").chmod(0o755)
        stand_in = '"host", volumes={"./bin": "/usr/local/bin:ro"}'
        Path("prepare.py").write_text(prepare.replace('"python:3.13-slim"', stand_in))
        Path("run.py").write_text(run)

        printed = self.shell(run_both).splitlines()
        self.assertEqual(printed[:3], ["right passed", "wrong failed", "stuck timed out"])
        self.assertEqual([line for line in printed if line.startswith("+")],
                         ["+++ b/calc.py", "+    return a + b"])
        self.shell(clean_up)
        self.assertNotIn("ready", [checkpoint.name for checkpoint in hutch.checkpoints()])
