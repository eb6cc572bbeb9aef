"""Review volumes, checkpoints, resets, builds, images and secrets."""

import json
import os
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest import mock

import hutch
from support import IMAGE, TestCase, embedded_only, eventually, needs, server_pid


def paths_of(changes):
    return [Path(change.path).name for change in changes]


@needs("review")
class ReviewTest(TestCase):
    def test_changes_wait_until_they_are_applied(self):
        (self.scratch / "old").write_bytes(b"caf\xe9\n")
        box = self.new_box(review_volumes={self.scratch: "."})
        box.run("echo more >>old; echo new >new")
        for name in ("a", "b"):
            box.files.write(name, "", no_step=True)
        box.review.step("two files")
        self.assertEqual(box.review.history()[-1].command, "two files")
        self.assertEqual(paths_of(box.review.undo()), ["a", "b"])
        with self.assertRaises(hutch.UnappliedChangesError):
            box.destroy()

        diff = box.diff(Path("old"))
        self.assertIn(b" caf\xe9\n+more\n", diff.patch_bytes)
        self.assertEqual(box.run("cat", stdin=diff.patch, text=False).stdout, diff.patch_bytes)
        self.assertEqual([change.added_lines for change in diff.changes], [1])
        with self.assertRaises(hutch.ConflictError):
            box.review.apply(expect=diff.digest)
        self.assertEqual(paths_of(box.review.discard("new").changes), ["new"])
        box.review.apply(expect=box.review.changes().digest)
        self.assertEqual(os.listdir(self.scratch), ["old"])
        self.assertEqual((self.scratch / "old").read_bytes(), b"caf\xe9\nmore\n")

    @embedded_only
    def test_commits_come_back_as_a_branch(self):
        commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m"
        subprocess.run(f"git init -q && {commit} first", shell=True, cwd=self.scratch, check=True)
        box = self.new_box(image="host", review_volumes={self.scratch: "."})
        self.assertEqual(box.run(f"{commit} second").stderr, "")
        self.assertEqual(box.review.branch("work").commit_count, 1)


class TaskTest(TestCase):
    def test_build_prepare_fork_and_reset(self):
        self.change_directory(self.scratch)
        Path("Task").write_text(f"FROM {IMAGE}\nARG WORD\nRUN echo $WORD | tee /word\n")
        log = []
        image = hutch.build(".", tag="python-task", file=Path("Task"), build_args={"WORD": "built"},
                            on_output=log.append, network="none")
        self.addCleanup(hutch.remove_image, "python-task")
        self.assertIn("built", "".join(log))
        self.assertIn(image.digest, [image.digest for image in hutch.images()])

        base = self.new_box(image="python-task")
        base.run("cp /word file")
        base.checkpoint("ready")
        self.addCleanup(hutch.remove_checkpoint, "ready")
        self.assertEqual([saved.name for saved in hutch.checkpoints()], ["ready"])
        fork = hutch.Sandbox(from_checkpoint="ready")
        self.addCleanup(fork.close)
        self.assertEqual(fork.run("cat file; echo changed >file").stdout, "built\n")
        fork.reset()
        self.assertEqual(fork.files.read("file"), "built\n")

    @embedded_only
    def test_a_diff_outside_review_volumes_is_the_patch_of_a_task(self):
        box = self.new_box()
        box.run("echo user:x:7: >>/etc/group")
        diff = box.diff("/etc")
        self.assertEqual(paths_of(diff.changes), ["group"])
        self.assertIn("\n+user:x:7:\n", diff.patch)
        self.assertEqual(json.loads(json.dumps(diff.as_dict()))["patch"], diff.patch)
        with self.assertRaisesRegex(TypeError, "an argument of its own"):
            box.diff(["/etc", "/bin"])

    @embedded_only
    def test_a_fork_gets_the_review_changes_of_a_checkpoint_with_review(self):
        volumes = {self.scratch: "."}
        base = self.new_box(review_volumes=volumes)
        base.files.write("work", "pending")
        self.addCleanup(hutch.remove_checkpoint, "begun")
        with self.assertWarnsRegex(hutch.HutchWarning, "`with_review`"):
            base.checkpoint("begun")
        base.checkpoint("begun", with_review=True)
        self.assertEqual([saved.has_review_changes for saved in hutch.checkpoints()], [True])
        fork = self.new_box(from_checkpoint="begun", review_volumes=volumes)
        self.assertEqual(fork.files.read("work"), "pending")
        self.assertEqual(paths_of(fork.review.changes().changes), ["work"])
        self.assertEqual(os.listdir(self.scratch), [])

    @embedded_only
    def test_a_build_ends_at_its_timeout(self):
        (self.scratch / "Dockerfile").write_text(f"FROM {IMAGE}\nRUN sleep 600\n")
        with self.assertRaisesRegex(hutch.DeadlineError, "after 0.5 s"):
            hutch.build(self.scratch, tag="never", timeout=0.5)

    @embedded_only
    def test_a_build_that_fails_raises(self):
        (self.scratch / "Dockerfile").write_text(f"FROM {IMAGE}\nRUN exit 7\n")
        with self.assertRaises(hutch.EngineError):
            hutch.build(self.scratch, tag="never")


class EngineTest(TestCase):
    def test_pull_gives_the_image(self):
        self.assertIn(hutch.pull(IMAGE).digest, [image.digest for image in hutch.images()])

    @embedded_only
    def test_an_option_without_effect_is_refused_and_errors_have_python_names(self):
        self.assertRaisesRegex(TypeError, "labels .* no effect", hutch.list, labels={"a": "b"})
        self.assertRaisesRegex(TypeError, "timeout .* no effect", hutch.prune, timeout=1)
        self.assertRaisesRegex(TypeError, "env .* no effect", hutch.build, ".", tag="a", env={})
        self.assertRaisesRegex(hutch.InvalidError, "build_args", hutch.build, ".", tag="a",
                               build_args={"A": 1})
        self.assertEqual(hutch.pull(IMAGE, timeout=600, engine="embedded").digest,
                         hutch.pull(IMAGE).digest)

    @embedded_only
    def test_doctor_prune_and_the_tables(self):
        self.assertEqual([check for check in hutch.doctor(image=IMAGE)
                          if check.required and not check.passed], [])
        unused = hutch.pull(os.environ["HUTCH_TEST_IMAGES"] + "shell-less")
        self.assertIn("image", [pruned.kind for pruned in hutch.prune()])
        self.assertNotIn(unused.digest, [image.digest for image in hutch.images()])
        self.assertIn("volumes", [option.key for option in hutch.options() if option.widens_access])
        self.assertIn("hutch", [provider.id for provider in hutch.providers()])


@embedded_only
class SecretTest(TestCase):
    def start_api(self, received):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                received.append(self.headers["X-Api-Key"])
                self.send_response_only(204)
                self.end_headers()

        api = self.enter(HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=api.serve_forever, args=[0.02]).start()
        self.addCleanup(api.shutdown)
        return api.server_port

    def test_a_secret_comes_from_the_environment_of_now_and_rotates(self):
        received = []
        port = self.start_api(received)
        hutch.options()
        self.enter(mock.patch.dict(os.environ, KEY="first-value"))
        box = self.new_box(network=None, secrets=[f"KEY@localhost:{port}"])
        ask = f'echo $KEY; wget -qO- --header "X-Api-Key: $KEY" http://127.0.0.1:{port}/'
        self.assertRegex(box.run(ask).stdout, "^hutch-secret-")
        box.set_secret("KEY", "second-value")
        box.run(ask)
        server = box._handle.link.server
        os.kill(server_pid(box), signal.SIGKILL)
        eventually(lambda: not server.is_alive())
        box.run(ask)
        self.assertEqual(received, ["first-value", "second-value", "second-value"])
