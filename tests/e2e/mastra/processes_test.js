import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';

import { box, cli, countSleeps, eventually, outputOf, rig } from './support.js';

test('a process has a pid, takes input in order, and can be waited for twice', async (t) => {
  const { processes } = box(t);
  const [handle, other] = await Promise.all([processes.spawn('cat; exit 4'), processes.spawn('cat', { stdinMode: 'ignore' })]);
  assert.match(handle.pid, /^\d+$/);
  assert.notEqual(handle.pid, other.pid);
  assert.equal((await other.wait()).exitCode, 0);
  assert.equal(handle.exitCode, undefined);
  const lines = Array.from({ length: 50 }, (_, i) => `${i}\n`);
  await Promise.all([...lines.map((line) => handle.sendStdin(line)), handle.closeStdin()]);
  const result = await handle.wait();
  assert.partialDeepStrictEqual(result, { exitCode: 4, stdout: lines.join(''), killed: false, timedOut: false });
  assert.deepEqual(await handle.wait(), result);
  assert.equal(await handle.kill(), false);
  await assert.rejects(handle.sendStdin('late'), /already exited/);
});

test('a kill, a timeout and an abort set their flags and end the tree', async (t) => {
  const sandbox = box(t);
  const line = 'setsid sleep 604 & sleep 604';
  const killed = await sandbox.processes.spawn(line);
  assert.equal(await killed.kill(), true);
  assert.partialDeepStrictEqual(await killed.wait(), { success: false, killed: true, timedOut: false });
  const late = await sandbox.processes.spawn(line, { timeout: 100 });
  assert.partialDeepStrictEqual(await late.wait(), { success: false, killed: true, timedOut: true });
  const aborted = await sandbox.processes.spawn(line, { abortSignal: AbortSignal.timeout(100) });
  assert.partialDeepStrictEqual(await aborted.wait(), { success: false, killed: true, timedOut: false });
  assert.equal(await sandbox.processes.kill((await sandbox.processes.spawn(line)).pid), true);
  assert.equal(await outputOf(sandbox, countSleeps(604)), '0\n');
});

test('a reader misses nothing, at once or late', async (t) => {
  const { processes } = box(t);
  assert.equal(await text((await processes.spawn('echo early')).reader), 'early\n');
  const handle = await processes.spawn('echo first; cat');
  await eventually(() => handle.stdout);
  handle.writer.end('second\n');
  assert.equal(await text(handle.reader), 'first\nsecond\n');
});

test('the first get after the end releases it, unless told not to', async (t) => {
  const sandbox = box(t);
  const { processes } = sandbox;
  const handle = await processes.spawn('echo done');
  await handle.wait();
  assert.deepEqual(await processes.list(), [{ pid: handle.pid, command: 'echo done', running: false, exitCode: 0 }]);
  assert.equal(await processes.get(handle.pid, { release: false }), handle);
  assert.equal(await processes.get(handle.pid), handle);
  for (const pid of [handle.pid, '12', 'no pid']) assert.equal(await processes.get(pid), undefined);
  assert.deepEqual([await processes.list(), JSON.parse(cli('ps', '--json', sandbox.id))], [[], []]);
});

test("a later client finds an earlier one's processes", async (t) => {
  const sandbox = box(t);
  await sandbox.start();
  const pid = cli('spawn', sandbox.id, '--', 'echo begun; touch begun; cat').trim();
  await eventually(() => sandbox.filesystem.exists('begun'));
  assert.partialDeepStrictEqual(await sandbox.processes.list(), [{ pid, running: true }]);
  const handle = await sandbox.processes.get(pid);
  assert.equal(handle.stdout, 'begun\n');
  handle.writer.end('more\n');
  assert.equal((await handle.wait()).stdout, 'begun\nmore\n');
});

test('output that a later client missed is counted, and a callback that throws fails the wait', async (t) => {
  const sandbox = box(t);
  const thrown = await sandbox.processes.spawn('echo', { onStdout: () => assert.fail('from the callback') });
  await assert.rejects(thrown.wait(), /from the callback/);
  assert.equal(thrown.exitCode, 0);
  const pid = cli('spawn', '--retain', '3', sandbox.id, '--', 'echo 12345').trim();
  cli('wait', sandbox.id, pid);
  const result = await (await sandbox.processes.get(pid)).wait();
  assert.partialDeepStrictEqual(result, { stdout: '45\n', stdoutTruncated: true, stdoutDroppedBytes: 3 });
});

test('a process fails when its sandbox stops, is killed or is destroyed', async (t) => {
  const sandbox = box(t);
  for (const end of [() => sandbox.stop(), () => rig('kill_container', sandbox.containerName), () => sandbox.destroy()]) {
    const handle = await sandbox.processes.spawn('sleep 600');
    await end();
    assert.partialDeepStrictEqual(await handle.wait(), { success: false, killed: true });
  }
});

test("a port has a URL while the sandbox runs", async (t) => {
  const sandbox = box(t, { network: 'none' });
  assert.equal(await sandbox.networking.getPortUrl(8080), null);
  await sandbox.executeCommand('echo page >index.html; httpd -p 8080');
  const url = await sandbox.networking.getPortUrl(8080);
  assert.equal(await (await fetch(url)).text(), 'page\n');
  assert.equal(await sandbox.networking.getPortUrl(8080), url);
  await assert.rejects(sandbox.networking.getPortUrl(70_000), /port/);
  await sandbox.stop();
  assert.equal(await sandbox.networking.getPortUrl(8080), null);
  await assert.rejects(fetch(url));
});
