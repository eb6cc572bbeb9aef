"""The wheel itself, and that the package keeps up with the server."""

import ast
import base64
import hashlib
import inspect
import json
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import hutch
from support import COMMAND, IMAGE, TestCase, embedded_only

PACKAGE = Path(hutch.__file__).parent
CLASSES = ["Sandbox", "Files", "Review", "Process", "Forward", "Stream"]


def describe():
    request = b'{"jsonrpc":"2.0","id":1,"method":"describe"}'
    return json.loads(subprocess.check_output([COMMAND, "serve"], input=request))["result"]


def surface(owner):
    """Maps the names of public functions to their signatures, with no trace of asyncio."""
    return {name: str(inspect.signature(function)).replace("Async", "")
            for name, function in inspect.getmembers(owner, inspect.isfunction)
            if not name.startswith("_")}


class WheelTest(TestCase):
    def test_it_is_installed_and_no_hutch_is_on_the_path(self):
        self.assertTrue(PACKAGE.is_relative_to(sys.prefix))
        self.assertIsNone(shutil.which("hutch"))

    def test_the_program_needs_only_the_c_library_that_the_tag_names(self):
        headers = subprocess.check_output(["objdump", "-p", PACKAGE / "bin/hutch"], text=True)
        libraries = re.findall(r"NEEDED +(lib\w+)", headers)
        self.assertEqual(set(libraries) - {"libm", "libpthread", "libdl"}, {"libc"})
        needed = max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers)))
        tag = re.search(r"Tag: py3-none-manylinux_2_(\d+)_",
                        metadata.distribution("hutch").read_text("WHEEL"))
        self.assertLessEqual(needed, int(tag[1]))

    def test_it_has_its_licences_types_and_true_digests(self):
        files = [file for file in metadata.files("hutch") if file.hash]
        for ending in ("hutch/py.typed", "licenses/LICENSE", "licenses/libjansson/copyright"):
            self.assertTrue(any(str(file).endswith(ending) for file in files), ending)
        for file in files:
            digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_binary()).digest())
            self.assertEqual(digest.decode().rstrip("="), file.hash.value)

    @embedded_only
    def test_the_command_is_the_program(self):
        self.assertIn(hutch.__version__, subprocess.check_output([COMMAND, "--version"], text=True))
        argv = [COMMAND, "run", "--image", IMAGE, "--network", "none", "--", "exit 7"]
        self.assertEqual(subprocess.run(argv).returncode, 7)

    @embedded_only
    def test_the_examples_of_the_manual_run(self):
        pages = [Path(__file__).parents[3] / name for name in ("README.md", "docs/python.md")]
        manual = "".join(page.read_text() for page in pages)
        blocks = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
        printed = [sorted(self.run_program(block).splitlines()) for block in blocks]
        self.assertEqual(printed, [["", "hi"], [" 0 False", "hi"],
                                   ["0", "stderr two", "stdout one"],
                                   [r"['0\n', '1\n', '2\n', '3\n']"]])

    def test_importing_it_starts_nothing_and_leaves_asyncio_out(self):
        printed = self.run_program("""
            import threading
            from hutch import *
            print("asyncio" in sys.modules, threading.active_count(), list is type([]))
        """)
        self.assertEqual(printed, "False 1 True\n")


class SurfaceTest(TestCase):
    def test_the_twins_have_the_same_methods_and_functions(self):
        for name in CLASSES:
            self.assertEqual(surface(getattr(hutch, name)),
                             surface(getattr(hutch.aio, "Async" + name)))
        self.assertEqual(surface(hutch), surface(hutch.aio))
        self.assertIn("run", surface(hutch.Sandbox))
        self.assertTrue(inspect.iscoroutinefunction(hutch.AsyncSandbox.run))
        self.assertFalse(inspect.iscoroutinefunction(hutch.Sandbox.run))

    def test_every_method_and_keyword_of_the_server_is_reachable(self):
        from hutch._table import KEYWORDS

        sources = [path.read_text() for path in (*PACKAGE.glob("_async/*.py"),
                                                 PACKAGE / "_handle.py")]
        called = {argument.value for source in sources for node in ast.walk(ast.parse(source))
                  if isinstance(node, ast.Call)
                  for argument in node.args if isinstance(argument, ast.Constant)}
        # The package is generated from its own server, so it has nothing to agree on or to ask.
        self.assertEqual(set(describe()["methods"]) - called, {"initialize", "describe"})
        for method, keywords in KEYWORDS.items():
            if keywords and method != "options":
                name = "".join(word[0].upper() + word[1:] for word in method.split("."))
                self.assertIn(f"Unpack[kw.{name}]", "".join(sources))

    def test_every_option_is_a_keyword(self):
        for option in hutch.options():
            name = re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), option.key)
            self.assertIn(name, hutch.Options.__annotations__)
