"""Usage: surface.py HEADER

Prints what programs may rely on, a fact on each line: the C API, the Python package, the members of
an agent's file, and the names that the hutch on PATH offers. It starts sandboxes of the image
`host` to see the fields of its JSON.
"""
import functools
import importlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]


def output(*words, feed=""):
    return subprocess.run(words, input=feed, stdout=subprocess.PIPE, text=True, check=True).stdout


def without_names(declaration):
    """Drops the names of parameters, since renaming one breaks no program."""
    return re.sub(r"(?<=[\w*] |.\*)(?<!\(\*)(?!void\))\w+(\[\w*\])?(?=[,)])", "", declaration)


def c_api(header):
    text = output("cc", "-E", "-P", "-dD", header)
    for name, value in re.findall(r"^#define (HUTCH_\w+) (.*)", text, re.M):
        if name not in ("HUTCH_VERSION", "HUTCH_API") and not name.endswith("_INIT"):
            yield f"macro {name} {value}"
    code = " ".join(re.sub(r"^#.*", "", text, flags=re.M).split())
    for name, body in re.findall(r"struct (hutch_\w+) {(.*?)}", code):
        for index, member in enumerate(body.split(";")[:-1]):
            yield f"struct {name} {index} {without_names(member.strip())}"
    for body in re.findall(r"enum (?:hutch_\w+ )?{(.*?)}", code):
        value = -1
        for name, given in re.findall(r"(HUTCH_\w+)(?: = \(?(-?\d+))?", body):
            value = int(given) if given else value + 1
            yield f"constant {name} {value}"
    for declaration in re.findall(r'"default"\)\)\) (.*?);|(typedef [^;{]*\(\*hutch_.*?);', code):
        yield "function " + without_names("".join(declaration))


def shape(label, value):
    if isinstance(value, list):
        for item in value:
            yield from shape(label, item)
    elif isinstance(value, dict):
        for key, member in value.items():
            yield f"field {label}.{key}"
            yield from shape(f"{label}.{key}", member)


def ask_verb(facts, verb, *words):
    """Returns the verb's JSON, and adds its fields to the facts."""
    answer = json.loads(output("hutch", verb, "--json", *words))
    facts.extend(shape(verb, answer))
    return answer


def command_line():
    for verb in re.findall(r"^  (\w+)  +[A-Z]", output("hutch", "--help"), re.M):
        flags = re.findall(r"^  (-\w)?,? +(--[\w-]+)", output("hutch", verb, "--help-all"), re.M)
        for flag in sum(flags, ()):
            yield f"flag {verb} {flag}".strip()

    facts = []
    ask = functools.partial(ask_verb, facts)
    ask("start", "--id=surface", "--image=host", "--network=none")
    pid = ask("spawn", "surface", "--", "true")["pid"]
    for verb in "wait", "logs", "kill":
        ask(verb, "surface", pid)
    ask("exec", "surface", "--", "true")
    ask("list")
    ask("config")
    for verb in "ps", "info", "instructions", "stop", "destroy":
        ask(verb, "surface")
    yield from facts


def agent_and_review(project):
    """Runs the agent of config/ so that each list in the JSON has an item, and reviews its work."""
    os.environ.update(XDG_CONFIG_HOME=str(HERE / "config"), STAND_IN_KEY="made-up-key-of-the-agent")
    project.mkdir()
    os.chdir(project)
    Path(".gitignore").write_text("ignored\n")
    for name in "applied", "discarded":
        Path(name).write_text("old\n")
    facts = []
    ask = functools.partial(ask_verb, facts)
    work = ("echo new | tee applied discarded ignored; "
            "curl -s --noproxy '' http://127.0.0.1:8079 || true")
    ask("agent", "stand-in", "--id=surface", "--", work)
    ask("diff", "surface")
    ask("apply", "surface", "applied")
    ask("discard", "surface", "discarded")
    for verb in "undo", "history":
        ask(verb, "surface")
    output("hutch", "destroy", "--force", "surface")
    os.chdir(ROOT)
    return facts


def agent_file():
    source = (ROOT / "src/cli/agent/definition.c").read_text()
    for name, kind in re.findall(r'HUTCH_OPTIONAL\("(\w+)", (\w+)', source):
        yield f"agent member {name} {kind.lower()}"


def python_names(label, value):
    """Yields the name, and those of a function's parameters or of a class's members."""
    yield f"python {label}"
    if inspect.isfunction(value):
        for index, parameter in enumerate(inspect.signature(value).parameters.values()):
            if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                yield f"python {label} parameter {index} {parameter.name}"
            elif parameter.kind == parameter.KEYWORD_ONLY:
                yield f"python {label} keyword {parameter.name}"
    elif inspect.isclass(value):
        # What a class inherits from Python's own classes differs between versions of Python.
        for owner in (each for each in value.__mro__ if each.__module__.startswith("hutch")):
            for name in (*vars(owner), *getattr(owner, "__annotations__", ())):
                if not name.startswith("_"):
                    yield from python_names(f"{label}.{name}", getattr(value, name, None))


def python_package(copy):
    """Generates the package's modules in a copy, as the wheel's script does, and imports that."""
    shutil.copytree(ROOT / "packages/python", copy)
    sys.path[:0] = [str(copy), str(copy / "scripts")]
    importlib.import_module("protocol").write_modules("hutch", copy / "hutch")
    importlib.import_module("blocking").write_modules(copy / "hutch")
    not_in_all = {"hutch": ["list", "open", "AsyncSandbox", "Options"],
                  "hutch.aio": ["list", "open"]}
    for module_name, names in not_in_all.items():
        module = importlib.import_module(module_name)
        for name in (*module.__all__, *names):
            yield from python_names(f"{module_name}.{name}", getattr(module, name))
    # Most functions take their options as **keywords, which they look up in this table.
    for method, keywords in importlib.import_module("hutch._table").KEYWORDS.items():
        yield from (f"python keyword of {method} {name}" for name in keywords)


def servers():
    def ask(method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return json.loads(output("hutch", "serve", feed=json.dumps(request)))["result"]

    for method in ask("initialize", protocolVersion=1)["methods"]:
        yield f"method {method}"
    for option in ask("option.list")["options"]:
        yield f"option {option['key']}"
    for tool in ask("tool.list")["tools"]:
        yield f"tool {tool['name']} requires {tool['inputSchema'].get('required', [])}"
        for side in "inputSchema", "outputSchema":
            for name, member in tool[side]["properties"].items():
                yield f"tool {tool['name']} {side} {name} {member.get('type')}"


with tempfile.TemporaryDirectory() as scratch:
    surface = {*c_api(sys.argv[1]), *command_line(), *servers(), *agent_file(),
               *python_package(Path(scratch, "python")),
               *agent_and_review(Path(scratch, "project"))}
print("\n".join(sorted(surface)))
