import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { promisify } from 'node:util';

import { AppleContainerSandbox, DefaultAppleContainerCommandRunner } from '@hutch/mastra';
import { MastraSandbox, SandboxExecutionError, SandboxNotReadyError } from '@mastra/core/workspace';

import { box, cli, containers, countSleeps, eventually, hutch, image, onApple, outputOf, rig, Sandbox, scratch } from './support.js';

const thrice = (call) => Promise.all([call(), call(), call()]);

function script(text) {
  const path = `${scratch()}/program`;
  writeFileSync(path, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return path;
}

test("it has the properties of Mastra's providers", async (t) => {
  const sandbox = box(t, { id: 'my box', workingDir: '/w', memory: '300M' });
  assert.ok(sandbox instanceof MastraSandbox);
  const names = onApple ? { name: 'AppleContainerSandbox', provider: 'apple-container' } : { name: 'HutchSandbox', provider: 'hutch' };
  assert.partialDeepStrictEqual({ ...sandbox }, { id: 'my box', status: 'pending', ...names });
  assert.deepEqual([sandbox.containerName, sandbox.containerId, sandbox.workingDirectory], ['my-box', 'my-box', '/w']);
  assert.match(new Sandbox().id, /^hutch-[0-9a-f]{12}$/);
  await sandbox.start();
  const info = await sandbox.getInfo();
  assert.partialDeepStrictEqual(info, { ...names, status: 'running', metadata: { id: 'my box', image, memory: '300M' } });
  assert.ok(info.createdAt.getTime() > 0 && info.resources.memoryMB > 0);
});

test('instructions are generated, given, hidden or computed', () => {
  const generated = new AppleContainerSandbox().getInstructions();
  assert.match(generated, /Apple container sandbox[^]*node:22-slim/);
  for (const instructions of ['Be brief.', '']) assert.equal(new Sandbox({ instructions }).getInstructions(), instructions);
  const instructions = ({ defaultInstructions, requestContext }) => `${requestContext.get('user')}: ${defaultInstructions}`;
  const requestContext = new Map([['user', 'u1']]);
  assert.equal(new AppleContainerSandbox({ instructions }).getInstructions({ requestContext }), `u1: ${generated}`);
});

test('bad options throw from the constructor, and a bad image rejects the start', async (t) => {
  assert.throws(() => new Sandbox({ tmpfs: ['/tmp:rw,size=256m'] }), /tmpfs/);
  assert.throws(() => new Sandbox({ imag: 'x' }), /imag.*image/);
  assert.throws(() => new Sandbox({ timeout: NaN }), /timeout/);
  assert.throws(() => new AppleContainerSandbox({ engine: 'docker' }), /use HutchSandbox/);
  const sandbox = box(t, { image: `${image}-missing` });
  await assert.rejects(sandbox.start(), SandboxExecutionError);
  assert.equal(sandbox.status, 'error');
});

test('a failed engine call gives its exit code and its own output', async () => {
  const containerBinary = script('[ "$1" != --version ] || exec echo "container CLI version 1.0.0"; echo so far; printf "out of\\nluck" >&2; exit 7');
  const sandbox = new AppleContainerSandbox({ containerBinary });
  await assert.rejects(sandbox.start(), { name: 'SandboxExecutionError', exitCode: 7, stdout: 'so far\n', stderr: 'out of\nluck', message: /out of luck/ });
  assert.equal(sandbox.status, 'error');
});

test("Mastra's runner runs a command line, and stands for containerBinary; a runner of one's own is refused", async () => {
  const runner = new DefaultAppleContainerCommandRunner(script('echo "$1 $A"; echo "from $2" >&2; [ "$2" != hang ] || exec sleep 600; exit 7'));
  const seen = [];
  const result = await runner.run(['list', 'here'], { env: { A: 'given' }, onStdout: (text) => seen.push(text) });
  assert.partialDeepStrictEqual(result, { success: false, exitCode: 7, stdout: 'list given\n', stderr: 'from here\n', killed: false });
  assert.deepEqual(seen, ['list given\n']);
  assert.partialDeepStrictEqual(await runner.run(['abc'], { maxRetainedBytes: 3 }), { stdout: 'c \n', stdoutDroppedBytes: 2 });
  assert.partialDeepStrictEqual(await runner.run(['', 'hang'], { timeout: 50 }), { exitCode: 137, killed: true, timedOut: true });
  assert.partialDeepStrictEqual(await runner.run(['', 'hang'], { abortSignal: AbortSignal.abort() }), { killed: true, timedOut: false });
  const missing = new DefaultAppleContainerCommandRunner('/missing');
  await assert.rejects(missing.run([], { abortSignal: AbortSignal.abort() }), { name: 'SandboxExecutionError', exitCode: 127 });

  await assert.rejects(new AppleContainerSandbox({ runner }).clone().start(), { exitCode: 7, stderr: /from / });
  class Logging extends DefaultAppleContainerCommandRunner {
    run() {}
  }
  for (const own of [{ run() {} }, new Logging()])
    assert.throws(() => new AppleContainerSandbox({ runner: own }), /'runner'.*containerBinary/);
});

test("a call to Apple's engine may take as long as a command", async (t) => {
  const containerBinary = script('echo "$HUTCH_ENGINE_TIMEOUT" >"$0.limit"; exit 1');
  const limitWith = async (timeout) => {
    await assert.rejects(new AppleContainerSandbox({ containerBinary, timeout }).start());
    return readFileSync(`${containerBinary}.limit`, 'utf8').trim();
  };
  for (const [timeout, limit] of [[undefined, '300000ms'], [600_000, '600000ms'], [1000, '30000ms'], [0, '300000ms'], [Infinity, '300000ms']])
    assert.equal(await limitWith(timeout), limit);
  process.env.HUTCH_ENGINE_TIMEOUT = '45s';
  t.after(() => delete process.env.HUTCH_ENGINE_TIMEOUT);
  assert.equal(await limitWith(600_000), '45s');
});

test('destroy works without a start, and ends the object', async (t) => {
  for (const destroy of ['destroy', '_destroy']) {
    const sandbox = box(t);
    await sandbox[destroy]();
    await sandbox._stop();
    assert.equal(sandbox.status, 'destroyed');
    await assert.rejects(sandbox.executeCommand('true'), SandboxNotReadyError);
  }
  await box(t, { id: 'earlier' }).start();
  await box(t, { id: 'earlier' }).destroy();
  assert.deepEqual(containers(), []);
});

test('starts and stops at once are safe, and each hook runs once', async (t) => {
  const events = [];
  const sandbox = box(t, {
    onStart: async ({ sandbox, outcome }) => events.push(await outputOf(sandbox, `printf ${outcome}`)),
    onStop: async ({ sandbox }) => events.push(await outputOf(sandbox, 'printf stop')),
    onDestroy: () => events.push('destroy'),
  });
  assert.deepEqual(await thrice(() => sandbox._start()), Array(3).fill({ outcome: 'created' }));
  assert.deepEqual(containers(), [sandbox.containerName]);
  await thrice(() => sandbox._stop());
  assert.equal(JSON.parse(cli('info', '--json', sandbox.id)).status, 'stopped');
  assert.deepEqual(await sandbox.start(), { outcome: 'connected' });
  await thrice(() => sandbox.stop());
  await thrice(() => sandbox._destroy());
  assert.deepEqual([events, containers()], [['created', 'stop', 'connected', 'destroy'], []]);
});

test('a command or a spawn restarts it, after the start hook', async (t) => {
  const sandbox = box(t, { onStart: ({ sandbox, outcome }) => sandbox.executeCommand(`echo ${outcome} >>/tmp/log`) });
  const bySpawn = async () => (await (await sandbox.processes.spawn('cat /tmp/log')).wait()).stdout;
  await sandbox.start();
  await sandbox.stop();
  assert.equal(await bySpawn(), 'created\nconnected\n');
  rig('kill_container', sandbox.containerName);
  assert.equal(await outputOf(sandbox, 'cat /tmp/log'), 'created\nconnected\nconnected\n');
  rig('remove', sandbox.containerName);
  assert.equal(await bySpawn(), 'created\n');
});

test('commands wait for the start hook and for a stop, and can be aborted meanwhile', async (t) => {
  let gate = Promise.resolve();
  const sandbox = box(t, { onStart: ({ sandbox }) => sandbox.executeCommand('sleep 0.2; echo >>ready').then(() => gate) });
  await sandbox.start();
  rig('remove', sandbox.containerName);
  assert.deepEqual(await thrice(() => outputOf(sandbox, 'cat ready')), ['\n', '\n', '\n']);
  const [, output] = await Promise.all([sandbox._stop(), outputOf(sandbox, 'cat ready')]);
  assert.deepEqual([output, sandbox.status], ['\n\n', 'running']);
  rig('kill_container', sandbox.containerName);
  const { promise, resolve } = Promise.withResolvers();
  gate = promise;
  const abort = new AbortController();
  setTimeout(() => abort.abort(), 500);
  assert.equal((await sandbox.executeCommand('true', [], { abortSignal: abort.signal })).killed, true);
  resolve();
});

test('another config under the same id is refused', async (t) => {
  await box(t, { id: 'taken' }).start();
  await assert.rejects(box(t, { id: 'taken', memory: '256M' }).start(), (error) => error.cause.code === 'config_mismatch');
});

test('a clone has the same options and its own container, and making it runs nothing', async (t) => {
  const hutchBinary = script(`echo >>"$0.runs"; exec '${hutch}' "$@"`);
  const runs = () => execFileSync('cat', [`${hutchBinary}.runs`]).length;
  const first = box(t, { name: 'first', env: { A: '1' }, hutchBinary });
  const before = runs();
  const [same, changed] = [first.clone(), first.clone({ id: 'changed', env: { A: '2' }, workingDirectory: '/else' })];
  t.after(() => Promise.all([same.destroy(), changed.destroy()]));
  assert.equal(runs(), before);
  assert.ok(same instanceof Sandbox && same.id !== first.id);
  await first.executeCommand('touch file');
  assert.equal(await outputOf(same, 'echo $A; ls'), '1\n');
  assert.equal(await outputOf(changed, 'echo $A; pwd'), '2\n/else\n');
  assert.equal(containers().length, 3);
  const mistaken = first.clone({ imge: 'x' });
  await assert.rejects(mistaken.start(), /imge/);
  await mistaken.destroy();
});

test('the program is the option, then HUTCH_BIN, then the one in the package', (t) => {
  process.env.HUTCH_BIN = '/missing/from-env';
  t.after(() => delete process.env.HUTCH_BIN);
  assert.throws(() => new Sandbox(), /from-env.*HUTCH_BIN/);
  assert.throws(() => new Sandbox({ hutchBinary: '/missing/from-option' }), /from-option/);
  const needs = execFileSync('sh', ['-c', 'ldd node_modules/@hutch/mastra/bin/*/hutch'], { encoding: 'utf8' });
  assert.doesNotMatch(needs, /jansson|libmd|libhutch/);
});

test('it recovers from the death of hutch serve, and runs nothing twice', async (t) => {
  const hutchBinary = script(`echo $$ >"$0.pid"; exec '${hutch}' "$@"`);
  const sandbox = box(t, { hutchBinary });
  const reader = await sandbox.processes.spawn('echo before; read line; echo $line');
  await eventually(() => reader.stdout);
  const onStdout = () => execFileSync('sh', ['-c', 'kill -9 $(cat "$0.pid")', hutchBinary]);
  await assert.rejects(sandbox.executeCommand('echo ran >>log; echo; sleep 603', [], { onStdout }), /hutch serve ended/);
  assert.equal(await outputOf(sandbox, 'cat log'), 'ran\n');
  await eventually(async () => (await outputOf(sandbox, countSleeps(603))) === '0\n');
  await reader.sendStdin('after\n');
  assert.partialDeepStrictEqual(await reader.wait(), { exitCode: 0, stdout: 'before\nafter\n' });
});

test('Node ends by itself when idle and after destroy, but not during a wait', async () => {
  for (const last of ['', 'await sandbox.destroy()']) {
    const program = `import { Sandbox, image } from './support.js';
      const sandbox = new Sandbox({ id: 'idle', image });
      await sandbox.processes.spawn('sleep 600');
      await sandbox.networking.getPortUrl(80);
      console.log((await (await sandbox.processes.spawn('sleep 0.2; printf waited')).wait()).stdout);
      ${last}`;
    const { stdout } = await promisify(execFile)('node', ['--input-type=module', '-e', program], { timeout: 60_000 });
    assert.equal(stdout, 'waited\n');
    assert.deepEqual(containers(), last ? [] : ['idle']);
  }
});

test('a command that exits with 0 when its sandbox stops is no success', async (t) => {
  const sandbox = box(t);
  const line = 'trap "exit 0" TERM; echo up; while :; do sleep 0.05; done';
  let begun = 0;
  const onStdout = () => begun++;
  const foreground = sandbox.executeCommand(line, [], { onStdout });
  const background = await sandbox.processes.spawn(line, { onStdout });
  await eventually(() => begun === 2);
  cli('stop', sandbox.id);
  for (const result of [await foreground, await background.wait()])
    assert.partialDeepStrictEqual(result, { success: false, exitCode: 143, killed: true, stopped: true });
});
