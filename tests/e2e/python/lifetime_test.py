"""Which sandboxes go and which stay, and what happens when a process forks or dies."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import hutch
from support import (
    IMAGE, OPTIONS, TestCase, embedded_only, eventually, exists, is_running, program_argv,
    server_pid)


class LifetimeTest(TestCase):
    def test_leaving_the_with_destroys_a_sandbox_without_an_id(self):
        with self.assertRaises(KeyError), hutch.Sandbox(**OPTIONS) as box:
            self.assertEqual((box.status(), box.info().ephemeral), ("running", True))
            raise KeyError
        self.assertFalse(exists(box.id))
        with self.assertRaises(hutch.HutchError) as caught:
            box.run("true")
        self.assertEqual(caught.exception.code, "closed")

    def test_a_sandbox_with_an_id_outlives_its_with_and_its_program(self):
        self.run_program("""
            with hutch.Sandbox(id="kept", **OPTIONS) as box:
                box.files.write("note", "still here")
        """)
        with hutch.open("kept") as box:
            self.assertEqual(box.files.read("note"), "still here")
        self.assertTrue(exists("kept"))
        box.destroy()
        with self.assertRaises(hutch.NotFoundError):
            hutch.open("kept")

    @embedded_only
    def test_a_stopped_sandbox_starts_again(self):
        box = self.new_box()
        box.prefetch()
        self.assertEqual(box.start().outcome, "created")
        box.files.write("note", "kept")
        box.stop()
        self.assertEqual((box.status(), box.run("cat note").stdout), ("stopped", "kept"))

    @embedded_only
    def test_each_kind_of_call_starts_a_stopped_sandbox_and_acts_once(self):
        box = self.new_box()
        data = "x" * (1 << 20)
        (self.scratch / "file").write_text("copied")
        calls = [
            (lambda: box.run("wc -c", stdin=data).stdout, f"{len(data)}\n"),
            (lambda: box.files.write("big", data, append=True), None),
            (lambda: box.files.read("big"), data),
            (lambda: [piece.data for piece in box.stream("echo once")], ["once\n"]),
            (lambda: box.spawn("echo spawned").wait().stdout, "spawned\n"),
            (lambda: box.call_tool("execute_command", {"command": "true"}).is_error, False),
            (lambda: box.files.copy_in(self.scratch / "file", "file"), mock.ANY),
            (lambda: box.files.copy_out("file", self.scratch / "back"), mock.ANY)]
        for call, expected in calls:
            self.assertEqual(call(), expected)
            box.stop()
        self.assertEqual((self.scratch / "back").read_text(), "copied")

    def test_a_destroyed_sandbox_is_not_replaced_by_an_empty_one(self):
        with hutch.Sandbox(**OPTIONS) as box:
            hutch.open(box.id).destroy(force=True)
            for call in (lambda: box.run("true"), lambda: box.files.write("note", ""), box.start):
                self.assertRaisesRegex(hutch.NotFoundError, "has been destroyed", call)
            result = box.call_tool("list_files")
            self.assertTrue(result.is_error)
            self.assertIn("has been destroyed", result.text)
            self.assertFalse(exists(box.id))

    @embedded_only
    def test_a_sandbox_can_be_destroyed_inside_its_with(self):
        with hutch.Sandbox(**OPTIONS) as box:
            box.destroy()
        self.assertFalse(exists(box.id))

    @embedded_only
    def test_an_exit_waits_quietly_for_a_sandbox_that_is_being_collected(self):
        # The delay makes the program end while the collector is at work.
        sandbox_id = self.run_program("""
            import threading
            from hutch._handle import Link
            ask, has_begun = Link.ask, threading.Event()
            def ask_slowly(*arguments):
                has_begun.set()
                time.sleep(0.2)
                return ask(*arguments)
            Link.ask = ask_slowly
            box = hutch.Sandbox(**OPTIONS)
            box.run("true")
            server = box._handle.link.server
            terminate = server.terminate
            server.terminate = lambda: (terminate(), time.sleep(0.3))
            print(box.id)
            del box
            has_begun.wait()
        """)
        self.assertFalse(exists(sandbox_id.strip()))

    @embedded_only
    def test_a_sandbox_that_cannot_start_leaves_nothing(self):
        box = hutch.Sandbox(**OPTIONS, user="nobody-of-that-name")
        with self.assertRaisesRegex(hutch.EngineError, "nobody-of-that-name"), box:
            pass
        self.assertFalse(exists(box.id))

    @embedded_only
    def test_a_sandbox_is_destroyed_when_the_last_part_of_it_is_collected(self):
        box = hutch.Sandbox(**OPTIONS)
        files, sandbox_id = box.files, box.id
        files.write("note", "kept")
        del box
        self.assertTrue(exists(sandbox_id))
        self.assertEqual(files.read("note"), "kept")
        del files
        eventually(lambda: not exists(sandbox_id))

    @embedded_only
    def test_closing_ends_the_calls_of_other_threads(self):
        box = self.new_box(id="closed-early")
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(box.run, ["sleep", "600"])
            eventually(lambda: is_running(box, "sleep 600"))
            box.close()
            self.assertTrue(waiting.result().killed)

    def test_a_fork_tells_the_model_the_image_of_its_checkpoint(self):
        made_earlier = hutch.Sandbox(from_checkpoint="told")
        self.addCleanup(made_earlier.close)
        base = self.new_box()
        base.start()
        base.checkpoint("told")
        self.addCleanup(hutch.remove_checkpoint, "told")
        made_later = hutch.Sandbox(from_checkpoint="told")
        self.addCleanup(made_later.close)
        self.assertIn(f"Image: {IMAGE}\n", made_later.instructions)
        with made_earlier:
            self.assertIn(f"Image: {IMAGE}\n", made_earlier.instructions)

    def test_a_sandbox_is_gone_when_its_program_has_exited(self):
        program = self.start_program("""
            import threading
            box = hutch.Sandbox(**OPTIONS)
            stream = box.stream("echo up; sleep 600")
            next(stream)
            threading.Thread(target=box.spawn("sleep 600").wait, daemon=True).start()
            threading.excepthook = lambda _: None
            print(box.id, box._handle.link.server._process.pid)
        """)
        sandbox_id, pid = program.stdout.readline().split()
        self.assertEqual(program.wait(), 0)
        self.assertFalse(Path(f"/proc/{pid}").exists())
        self.assertFalse(exists(sandbox_id))

    def test_kill_9_destroys_the_sandbox_although_a_forked_child_lives_on(self):
        program = self.start_program("""
            box = hutch.Sandbox(**OPTIONS)
            box.start()
            if os.fork() == 0:
                sys.stdin.read()
                os._exit(0)
            box.run("echo up; sleep 600", on_stdout=lambda _: print(box.id))
        """)
        sandbox_id = program.stdout.readline().strip()
        self.assertTrue(exists(sandbox_id))
        program.kill()
        eventually(lambda: not exists(sandbox_id))


@embedded_only
class UnappliedChangesTest(TestCase):
    def check_changes_are_kept(self, ending):
        source = f"""
            box = hutch.Sandbox(review_volumes={{sys.argv[1]: "."}}, **OPTIONS)
            box.files.write("work", "precious")
            print(box.id)
            {ending}
        """
        # This returns once the server has ended too, since that has the same stderr.
        done = subprocess.run([*program_argv(source), self.scratch], text=True, capture_output=True)
        sandbox_id = done.stdout.strip()
        self.assertIn(sandbox_id, done.stderr)
        box = hutch.open(sandbox_id)
        self.addCleanup(box.destroy, force=True)
        self.assertEqual(box.info().status, "stopped")
        self.assertIn("+precious", box.diff().patch)
        return done.stderr

    def test_closing_keeps_them_and_warns(self):
        stderr = self.check_changes_are_kept(
            "box.close(); assert hutch.open(box.id).status() == 'stopped'")
        self.assertRegex(stderr, r"\A.*HutchWarning: .*unapplied changes.*\n(  .*\n)?\Z")

    def test_collection_keeps_them(self):
        self.check_changes_are_kept("del box")

    def test_an_exit_keeps_them(self):
        self.check_changes_are_kept("sys.exit()")

    def test_kill_9_keeps_them(self):
        self.check_changes_are_kept("os.kill(os.getpid(), 9)")


@embedded_only
class ForkTest(TestCase):
    def test_a_child_uses_a_server_of_its_own_and_leaves_the_parents_sandbox(self):
        printed = self.run_program("""
            with hutch.Sandbox(**OPTIONS) as box:
                box.files.write("note", "parent ")
                server = box._handle.link.server
                if os.fork() == 0:
                    box.files.write("note", "child", append=True)
                    print(box._handle.link.server is server)
                    sys.exit()
                print(os.wait()[1], box.files.read("note"), server.is_alive())
        """)
        self.assertEqual(printed, "False\n0 parent child True\n")

    def test_a_child_gets_an_error_once_the_parent_has_closed_the_sandbox(self):
        printed = self.run_program("""
            import multiprocessing
            parent_end, child_end = multiprocessing.Pipe()
            box = hutch.Sandbox(**OPTIONS)
            box.start()
            if os.fork() == 0:
                child_end.send(box.run("true").success)
                child_end.recv()
                try:
                    box.run("true")
                except hutch.NotFoundError:
                    print("gone")
                sys.exit()
            parent_end.recv()
            box.close()
            parent_end.send(None)
            os.wait()
            print(box.id in [info.id for info in hutch.list()])
        """)
        self.assertEqual(printed, "gone\nFalse\n")

    def test_a_pool_works_while_the_parent_is_busy(self):
        printed = self.run_program("""
            import multiprocessing, threading
            def task(number):
                with hutch.Sandbox(**OPTIONS) as box:
                    return box.run(f"exit {number}")
            def keep_busy():
                while not done.is_set():
                    parent.run(["true"])
                    hutch.options()
            done = threading.Event()
            with hutch.Sandbox(**OPTIONS) as parent:
                thread = threading.Thread(target=keep_busy)
                thread.start()
                with multiprocessing.get_context("fork").Pool(3, maxtasksperchild=1) as pool:
                    print([result.exit_code for result in pool.map(task, range(6))])
                done.set()
                thread.join()
        """)
        self.assertEqual(printed, "[0, 1, 2, 3, 4, 5]\n")


class ServerTest(TestCase):
    def setUp(self):
        super().setUp()
        # A different environment gives these tests a server that no other sandbox uses.
        self.enter(mock.patch.dict(os.environ, OWN_SERVER=self._testMethodName))

    def test_calls_fail_when_the_server_dies_and_the_next_one_finds_the_sandbox_again(self):
        with hutch.Sandbox(**OPTIONS) as box, ThreadPoolExecutor(2) as pool:
            box.files.write("note", "kept")
            waiting = [pool.submit(box.run, ["sleep", seconds]) for seconds in ("600", "601")]
            eventually(lambda: is_running(box, "sleep 600") and is_running(box, "sleep 601"))
            os.kill(server_pid(box), signal.SIGKILL)
            for call in waiting:
                with self.assertRaisesRegex(hutch.ConnectionLostError, "killed by signal 9"):
                    call.result()
            self.assertEqual(box.files.read("note"), "kept")
        self.assertFalse(exists(box.id))

    @embedded_only
    def test_a_sandbox_that_went_with_its_server_is_not_replaced_by_an_empty_one(self):
        with hutch.Sandbox(**OPTIONS) as box:
            server = box._handle.link.server
            os.kill(server_pid(box), signal.SIGTERM)
            eventually(lambda: not server.is_alive())
            with self.assertRaisesRegex(hutch.NotFoundError, "has been destroyed"):
                box.run("true")

    @embedded_only
    def test_after_a_dead_server_even_a_call_that_starts_nothing_prevents_a_leftover(self):
        sandbox_id = self.run_program("""
            box = hutch.Sandbox(**OPTIONS)
            box.start()
            process = box._handle.link.server._process
            process.kill()
            process.wait()
            box.diff("/etc")
            print(box.id)
        """)
        self.assertFalse(exists(sandbox_id.strip()))

    def test_a_program_that_is_no_server_gives_an_error(self):
        cases = {"missing": "cannot run", "/bin/false": "code 1", "/bin/echo": "protocol"}
        for program, words in cases.items():
            os.environ["HUTCH_BIN"] = program
            with self.assertRaisesRegex(hutch.HutchError, words):
                hutch.Sandbox(**OPTIONS)

    @embedded_only
    def test_a_server_ends_when_it_is_outdated_and_unused(self):
        with hutch.Sandbox(**OPTIONS) as box:
            pid = server_pid(box)
            os.environ["OWN_SERVER"] = "another"
            hutch.options()
            self.assertTrue(box.run("true").success)
        eventually(lambda: not Path(f"/proc/{pid}").exists())

    @embedded_only
    def test_a_new_sandbox_follows_the_environment_and_the_directory(self):
        earlier = self.new_box()
        earlier.start()
        self.change_directory(self.scratch)
        Path("data").mkdir()
        Path("data/file").write_text("mounted")
        for volume in ("./data", Path("data")):
            box = self.new_box(volumes={volume: "/data"})
            self.assertEqual(box.files.read("/data/file"), "mounted")
        os.environ["HUTCH_HOME"] = str(self.scratch / "home")
        self.assertEqual(hutch.list(), [])
        self.assertTrue(earlier.run("true").success)
