"""Runs a command in a sandbox through `hutch serve`. Usage: serve_client.py [IMAGE]"""
import base64
import itertools
import json
import subprocess
import sys
from typing import Any

server = subprocess.Popen(["hutch", "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
ids = itertools.count(1)


def call(method: str, **params: Any) -> Any:
    request = {"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}
    server.stdin.write(json.dumps(request).encode() + b"\n")
    server.stdin.flush()
    for line in server.stdout:
        message = json.loads(line)
        if message.get("method") == "output":
            sys.stdout.buffer.write(base64.b64decode(message["params"]["data"]))
            sys.stdout.flush()
        elif "error" in message:
            raise RuntimeError(message["error"]["message"])
        elif "result" in message:
            return message["result"]
    raise RuntimeError("hutch serve ended")


call("initialize", protocolVersion=1)
sandbox = call("sandbox.new", config={"image": sys.argv[1] if sys.argv[1:] else "host"})["sandbox"]
try:
    greeting = base64.b64encode(b"Hello from Python\n").decode()
    call("file.write", sandbox=sandbox, path="greeting", data=greeting)
    result = call("sandbox.exec", sandbox=sandbox, command="cat greeting", streamOutput=True)
    print("exit code", result["exitCode"])
finally:
    call("sandbox.destroy", sandbox=sandbox)
