"""Usage: surface.py HEADER

Prints what programs may rely on, a fact on each line: the C API, and the names that the hutch on
PATH offers. It starts a sandbox of the image `host` to see the fields of its JSON.
"""
import json
import re
import subprocess
import sys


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


def command_line():
    for verb in re.findall(r"^  (\w+)  +[A-Z]", output("hutch", "--help"), re.M):
        flags = re.findall(r"^  (-\w)?,? +(--[\w-]+)", output("hutch", verb, "--help-all"), re.M)
        for flag in sum(flags, ()):
            yield f"flag {verb} {flag}".strip()

    def ask(verb, *words):
        answer = json.loads(output("hutch", verb, "--json", *words))
        facts.extend(shape(verb, answer))
        return answer

    facts = []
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


print("\n".join(sorted({*c_api(sys.argv[1]), *command_line(), *servers()})))
