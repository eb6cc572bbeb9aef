"""Threads, tasks, event loops, and interrupting a call."""

import asyncio
import os
import pty
import random
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import hutch
from support import (
    OPTIONS, SharedBoxTestCase, embedded_only, eventually, exists, is_running, program_argv)


class ThreadTest(SharedBoxTestCase):
    def test_each_thread_gets_its_own_answers(self):
        def echo(number):
            text = f"{number} " * (1 if number % 8 else 30000)
            return self.box.run(["cat"], stdin=text).stdout == text

        with ThreadPoolExecutor(16) as pool:
            self.assertTrue(all(pool.map(echo, range(200))))

    def test_a_command_that_waits_holds_up_no_other(self):
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(self.box.run, "mkfifo /tmp/meeting; cat /tmp/meeting")
            eventually(lambda: self.box.files.exists("/tmp/meeting"))
            self.box.run("echo met >/tmp/meeting")
            self.assertEqual(waiting.result().stdout, "met\n")


class InterruptTest(SharedBoxTestCase):
    def type_ctrl_c(self, source):
        """Runs a program on a terminal of its own, and returns what it printed after Ctrl-C."""
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        argv = ["setsid", "--ctty", "env", "--default-signal", *program_argv(source), self.box.id]
        program = self.enter(subprocess.Popen(argv, stdin=terminal, stdout=subprocess.PIPE))
        self.addCleanup(program.kill)
        eventually(lambda: is_running(self.box, "sleep 604"))
        os.write(keyboard, b"\x03")
        return program.communicate()[0]

    def test_ctrl_c_ends_the_command_and_leaves_the_sandbox_usable(self):
        printed = self.type_ctrl_c("""
            box = hutch.open(sys.argv[1])
            server = box._handle.link.server
            try:
                box.run("sleep 604; :")
            except KeyboardInterrupt:
                print(box.run("ps | grep -c 'sleep 60[4]'").stdout.strip(), server.is_alive())
        """)
        self.assertEqual(printed, b"0 True\n")

    def test_ctrl_c_ends_the_command_of_a_task(self):
        printed = self.type_ctrl_c("""
            import asyncio
            async def main():
                box = await hutch.aio.open(sys.argv[1])
                try:
                    await box.run("sleep 604; :")
                finally:
                    print((await box.run("ps | grep -c 'sleep 60[4]'")).stdout.strip())
            try:
                asyncio.run(main())
            except KeyboardInterrupt:
                pass
        """)
        self.assertEqual(printed, b"0\n")

    def test_ctrl_c_ends_the_commands_of_other_threads(self):
        printed = self.type_ctrl_c("""
            from concurrent.futures import ThreadPoolExecutor
            box = hutch.open(sys.argv[1])
            with ThreadPoolExecutor(2) as pool:
                try:
                    first = pool.submit(box.run, ["sleep", "605"])
                    while not box.run("ps | grep 'sleep 60[5]'").success:
                        pass
                    second = pool.submit(box.run, ["sleep", "604"])
                    while True:
                        time.sleep(0.05)
                except KeyboardInterrupt:
                    print(first.result().killed, second.result().killed)
                print(pool.submit(box.run, "ps | grep -c 'sleep 60[45]'").result().stdout.strip())
        """)
        self.assertEqual(printed, b"True True\n0\n")

    @embedded_only
    def test_ctrl_c_ends_no_command_of_a_program_that_ignores_it(self):
        printed = self.type_ctrl_c("""
            from concurrent.futures import ThreadPoolExecutor
            box = hutch.open(sys.argv[1])
            with ThreadPoolExecutor(1) as pool:
                pool.submit(box.run, "true").result()
                shell = hutch._interrupts._shell
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                waiting = pool.submit(box.run, "sleep 604 & echo $! >/tmp/pid; wait; echo done")
                shell.wait()
                box.run("sleep 0.2; kill $(cat /tmp/pid)")
                print(waiting.result().stdout, end="")
        """)
        self.assertEqual(printed, b"done\n")

    @embedded_only
    def test_an_interrupt_at_any_moment_garbles_no_other_call(self):
        def interrupt(*_):
            raise KeyboardInterrupt

        def keep_asking():
            while not done.wait(0.002):
                self.assertEqual(self.box.files.realpath("/tmp/."), "/tmp")

        server = self.box._handle.link.server
        chance = random.Random(1)
        done = threading.Event()
        other_thread = self.enter(ThreadPoolExecutor(1)).submit(keep_asking)
        self.addCleanup(done.set)
        signal.signal(signal.SIGALRM, interrupt)
        for number in range(150):
            try:
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-5, 3e-3))
                while True:
                    self.box.status()
                    self.box.files.write("/tmp/interrupted", "x" * chance.choice([1, 100000]))
            except KeyboardInterrupt:
                signal.alarm(60)
                self.assertEqual(self.box.files.stat(f"/tmp/{'./' * number}").type, "directory")
        done.set()
        other_thread.result()
        self.assertTrue(server.is_alive())

    def test_a_signal_handler_can_use_the_sandbox_during_a_command(self):
        previous = signal.signal(signal.SIGUSR1, lambda *_: self.box.run("killall usleep"))
        self.addCleanup(signal.signal, signal.SIGUSR1, previous)

        def send_signal():
            eventually(lambda: is_running(self.box, "usleep 600000000"))
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

        with ThreadPoolExecutor(1) as pool:
            pool.submit(send_signal)
            self.assertEqual(self.box.run(["usleep", "600000000"]).signal, "SIGTERM")


class AsyncTest(SharedBoxTestCase):
    def setUp(self):
        super().setUp()
        self.twin = asyncio.run(hutch.aio.open(self.box.id))

    def test_commands_files_and_processes(self):
        async def parts():
            yield "a"
            await asyncio.sleep(0)
            yield b"b"

        async def main(box):
            queue = asyncio.Queue()
            result = await box.run("cat", stdin=parts(), on_stdout=queue.put)
            self.assertEqual((result.stdout, queue.get_nowait()[0]), ("ab", "a"))
            self.assertEqual([output.data async for output in box.stream("echo hi")], ["hi\n"])
            (self.scratch / "source").write_bytes(bytes(2 << 20))
            with open(self.scratch / "source", "rb") as source:
                await box.files.write("async", source)
            self.assertEqual(len(await box.files.read("async", text=False)), 2 << 20)
            with self.assertRaises(FileNotFoundError):
                await box.files.read("missing")
            process = await box.spawn("exit 4")
            self.assertEqual((await process.wait()).exit_code, 4)
            async with await box.forward(80) as forward:
                self.assertGreater(forward.host_port, 0)
            self.assertIn(box.id, [info.id for info in await hutch.aio.list()])

        asyncio.run(main(self.twin))

    def test_tasks_run_side_by_side_in_several_loops(self):
        async def main(loop_number):
            words = [f"{loop_number}-{number}" for number in range(25)]
            results = await asyncio.gather(*(self.twin.run(["printf", word]) for word in words))
            return [result.stdout for result in results] == words

        with ThreadPoolExecutor(4) as pool:
            self.assertTrue(all(pool.map(lambda number: asyncio.run(main(number)), range(4))))

    def test_a_cancelled_task_has_ended_its_command(self):
        async def main(command, **keywords):
            task = asyncio.create_task(self.twin.run(command.split(), **keywords))
            await asyncio.to_thread(eventually, lambda: is_running(self.box, command))
            task.cancel()
            with self.assertRaises(asyncio.CancelledError):
                await task
            self.assertFalse(is_running(self.box, command))
            self.assertTrue((await self.twin.run("true")).success)

        asyncio.run(main("sleep 605"))
        asyncio.run(main("yes flood", on_stdout=lambda _: None))

    def test_a_cancelled_task_has_destroyed_its_sandbox(self):
        async def work(box, started):
            async with box:
                await box.run("echo up; sleep 600", on_stdout=lambda _: started.set())

        async def main():
            box, started = hutch.AsyncSandbox(**OPTIONS), asyncio.Event()
            task = asyncio.create_task(work(box, started))
            await started.wait()
            task.cancel()
            await asyncio.wait([task])
            self.assertFalse(exists(box.id))

        asyncio.run(main())
