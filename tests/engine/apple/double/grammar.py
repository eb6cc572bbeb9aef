"""Parses the command line as swift-argument-parser does."""
from common import Failure

# Spellings are joined by `|` and the first is the key. `=` takes a value, `*` repeats,
# `#` takes an integer.
PROCESS = "env|e* env-file* gid# uid# user|u= interactive|i tty|t workdir|cwd|w= ulimit* detach|d "
PLATFORM = "platform= arch|a= os= scheme= max-concurrent-downloads# "
CREATE = PROCESS + PLATFORM + (
    "name= volume|v* mount* tmpfs* label|l* publish|p* publish-socket* cap-add* cap-drop* dns* "
    "dns-search* dns-option* dns-domain= no-dns network* cpus|c# memory|m= rosetta read-only ssh "
    "init virtualization entrypoint= rm cidfile= kernel|k= init-image= runtime= kernel-arg* "
    "shm-size= masked-path* read-only-path* ")
BUILD = ("tag|t* file|f= build-arg* label|l* target= no-cache pull quiet|q progress= platform= "
         "arch|a= os= cpus|c# memory|m= output|o* secret* ssh= dns*")
NOT_IN_OLD = ("--shm-size", "--masked-path", "--read-only-path")

# Each verb has its options, the name of a required first operand, and its most operands.
VERBS = {
    "run": (CREATE + "progress=", "image", None),
    "create": (CREATE, "image", None),
    "exec": (PROCESS, "container-id", None),
    "start": ("attach|a interactive|i", "container-id", 1),
    "stop": ("all|a signal|s= time|t#", None, None),
    "kill": ("all|a signal|s=", None, None),
    "delete": ("all|a force|f", None, None),
    "inspect": ("", "container-ids", None),
    "list": ("all|a quiet|q format=", None, 0),
    "logs": ("boot follow|f n#", "container-id", 1),
    "export": ("output|o=", "id", 1),
    "commit": ("", "id", 2),
    "build": (BUILD, None, 1),
    "image tag": ("", "source", 2),
    "image pull": (PLATFORM + "progress=", "reference", 1),
    "image inspect": ("", "images", None),
    "image list": ("quiet|q format=", None, 0),
    "image save": ("platform= arch|a= os= output|o=", "references", None),
    "image load": ("input|i= force|f", None, 0),
    "image delete": ("all|a force|f", None, None),
    "volume list": ("quiet|q format=", None, 0),
    "volume delete": ("all|a", None, None),
    "system status": ("format= prefix|p=", None, 0),
}
SECOND_OPERANDS = {"commit": "reference", "image tag": "target"}
ALIASES = {"rm": "delete", "ls": "list", "cp": "copy"}
LEFT_OUT = ("copy", "stats", "system start", "system stop")
CHOICES = {"progress": ("auto", "none", "ansi", "plain", "color"),
           "build progress": ("auto", "plain", "tty"),
           "format": ("json", "table", "yaml", "toml")}


def usage(text, verb="<subcommand>"):
    return Failure(f"{text}\nUsage: container {verb} [<options>]\n"
                   f"  See 'container {verb} --help' for more information.", 64)


def option_table(verb, old):
    table = {}
    for entry in VERBS[verb][0].split() + ["debug", "help|h", "version"]:
        names = entry.rstrip("=*#").split("|")
        for name in names:
            spelling = ("-" if len(name) == 1 else "--") + name
            if not (old and spelling in NOT_IN_OLD):
                table[spelling] = names[0], entry[-1] if entry[-1] in "=*#" else ""
    return table


def is_option(word):
    return word.startswith("-") and word != "-"


def convert(verb, spelling, key, kind, value):
    digits = value[1:] if value[:1] in ("+", "-") else value
    if kind == "#" and digits.isascii() and digits.isdigit():
        return int(value)
    if kind == "#" or value not in CHOICES.get(f"{verb} {key}", CHOICES.get(key, (value,))):
        raise usage(f"The value '{value}' is invalid for '{spelling} <{key}>'", verb)
    return value


def take_verb(words, has_commit, service_is_up):
    while words[:1] == ["--debug"]:
        words.pop(0)
    if not words or words[0] in ("--help", "-h", "help"):
        return "help"
    if words[0] == "--version":
        return "version"
    first = words.pop(0)
    if is_option(first):
        raise usage(f"Unknown option '{first}'")
    verb = ALIASES.get(first, first)
    if verb in ("image", "system", "volume"):
        second = words.pop(0) if words else ""
        verb += " " + ALIASES.get(second, second)
    if verb in LEFT_OUT:
        raise Failure(f"TEST DOUBLE: `container {verb}` must never be called", 70)
    if verb in VERBS and (has_commit or verb != "commit"):
        return verb
    if " " in verb:
        raise usage(f"Unexpected argument '{second}'", first)
    raise usage(f"Plugin 'container-{verb}' not found." if service_is_up
                else "Plugins are unavailable.")


def parse(argv, old, has_commit, service_is_up):
    """Returns the verb, its options by key, and its operands."""
    for word in argv[:argv.index("--")] if "--" in argv else argv:
        if word.startswith(("---", "--=", "-=")):
            raise usage(f"Invalid option: {word}")
    words = list(argv)
    verb = take_verb(words, has_commit, service_is_up)
    if verb not in VERBS:
        return verb, {}, []
    table = option_table(verb, old)
    options = {key: [] for key, kind in table.values() if kind == "*"}
    operands = []
    while words:
        word = words.pop(0)
        if word == "--":
            break
        if not is_option(word):
            operands.append(word)
            if verb in ("run", "create", "exec"):
                break
            continue
        name, equals, value = word.partition("=")
        # `--flag=` is read as `--flag`, so it cannot give an empty value.
        equals = equals if value else ""
        spellings = [name] if name[1] == "-" or equals else ["-" + each for each in name[1:]]
        for spelling in spellings:
            # A value is never attached to a short option, so `-eit` is not `-e it`.
            if spelling not in table or (table[spelling][1] and spelling != spellings[-1]):
                raise usage(f"Unknown option '{name}'", verb)
        for spelling in spellings:
            key, kind = table[spelling]
            if not kind:
                if equals:
                    raise usage(f"The option '{name}' does not take any value, "
                                f"but '{value}' was specified.", verb)
                options[key] = True
                continue
            if not equals:
                if not words or is_option(words[0]):
                    raise usage(f"Missing value for '{spelling} <{key}>'", verb)
                value = words.pop(0)
            value = convert(verb, spelling, key, kind, value)
            options[key] = options[key] + [value] if kind == "*" else value
    operands += words
    for key in ("help", "version"):
        if key in options:
            return key, {}, []
    check(verb, options, operands, old)
    return verb, options, operands


def check(verb, options, operands, old):
    _, required, most = VERBS[verb]
    if required and not operands:
        raise usage(f"Missing expected argument '<{required}>'", verb)
    if verb in SECOND_OPERANDS and len(operands) < 2:
        raise usage(f"Missing expected argument '<{SECOND_OPERANDS[verb]}>'", verb)
    if most is not None and len(operands) > most:
        raise usage(f"Unexpected argument '{operands[most]}'", verb)
    if "no-dns" in options and not old and any(
            value for key, value in options.items() if key.startswith("dns")):
        raise usage("`--no-dns` cannot be used with DNS configuration flags", verb)
