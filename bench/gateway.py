"""The client that gateway.sh runs in a sandbox. api.test has a secret, and other.test has none."""

import http.client
import os
import statistics
import subprocess
import time
from collections.abc import Callable

TOKEN = "Bearer " + os.environ["KEY"]
HOSTS = ("api.test", "other.test")
CONNECTIONS = {host: http.client.HTTPSConnection(host) for host in HOSTS}


def get(host: str, path: str) -> http.client.HTTPResponse:
    CONNECTIONS[host].request("GET", path, headers={"Authorization": TOKEN})
    return CONNECTIONS[host].getresponse()


def time_request(host: str) -> float:
    began = time.perf_counter()
    get(host, "/short").read()
    return (time.perf_counter() - began) * 1000


def time_download(host: str) -> float:
    began = time.perf_counter()
    url = f"https://{host}/gibibyte"
    subprocess.run(["curl", "-fsSo/dev/null", "-H", "Authorization: " + TOKEN, url], check=True)
    return (time.perf_counter() - began) * 1000


def time_slowest_event(host: str) -> float:
    events = (line for line in get(host, "/clock") if line.strip())
    return max(time.time() - float(line.split()[1]) for line in events) * 1000


def compare(
    name: str,
    measure: Callable[[str], float],
    rounds: int,
    target: str,
    is_met: Callable[[float, float], bool],
) -> None:
    turns = [[measure(host) for host in HOSTS] for _ in range(rounds)]
    ours, direct = (statistics.median(column) for column in zip(*turns))
    verdict = "met" if is_met(ours, direct) else "MISSED"
    print(f"{name:44} {ours:8.2f} ms {direct:8.2f} ms {ours / direct:6.2f}x  {target:14} {verdict}")


print(f"\n{'With a secret':44} {'gateway':>11} {'direct':>11} {'ratio':>7}  target")
compare("A request on a kept connection", time_request, 2001, "adds <= 1 ms",
        lambda ours, direct: ours - direct <= 1)
compare("The slowest of 200 server-sent events", time_slowest_event, 3, "under 10 ms",
        lambda ours, _: ours < 10)
compare("A download of 1 GiB", time_download, 3, "time <= 2x",
        lambda ours, direct: ours <= 2 * direct)
