"""Runs 200 tasks on Linux, and leaves their patches in ./patches. Usage: eval_tasks.py [IMAGE]"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hutch

# Each command stands for an agent's attempt. One never ends, and one runs out of memory.
TASKS = {number: f"sed -i '{number}s/todo/done/' issues.txt" for number in range(1, 201)}
TASKS[7] += "; sleep 1000"
TASKS[13] += "; tail /dev/zero"


def run_task(number: int) -> str:
    with hutch.Sandbox(from_checkpoint="eval-ready", network="none", memory="64M") as box:
        result = box.run(TASKS[number], timeout=5)
        Path(f"patches/{number}.patch").write_bytes(box.diff("/workspace").patch_bytes)
    if result.timed_out:
        return "timed out"
    return "out of memory" if result.oom_killed else f"exit code {result.exit_code}"


build_args = {"BASE": sys.argv[1]} if len(sys.argv) > 1 else {}
hutch.build(Path(__file__).parent, tag="eval-task", build_args=build_args)
with hutch.Sandbox(image="eval-task") as setup:
    if not setup.run("echo 'slow setup, done once' >>issues.txt").success:
        sys.exit("the setup has failed")
    setup.stop()  # A stopped sandbox is saved without a copy.
    setup.checkpoint("eval-ready")

Path("patches").mkdir(exist_ok=True)
with ThreadPoolExecutor(max_workers=8) as pool:
    for number, outcome in zip(TASKS, pool.map(run_task, TASKS)):
        print(f"task {number}: {outcome}")
hutch.remove_checkpoint("eval-ready")
hutch.remove_image("eval-task")
