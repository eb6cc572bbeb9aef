import assert from 'node:assert/strict';
import { test } from 'node:test';

import { box, countSleeps, eventually, outputOf } from './support.js';

test('a command is a shell line or an argv, and a failure is a result', async (t) => {
  const sandbox = box(t);
  const failed = await sandbox.executeCommand('pwd; echo oops >&2; exit 3');
  assert.partialDeepStrictEqual(failed, { success: false, exitCode: 3, stdout: '/workspace\n', stderr: 'oops\n' });
  assert.partialDeepStrictEqual(failed, { timedOut: false, killed: false, stdoutTruncated: false });
  assert.equal((await sandbox.executeCommand('echo', ['$HOME; *', 'half \ud83d'])).stdout, '$HOME; * half \ufffd\n');
  assert.equal(await outputOf(sandbox, 'pwd; cat', { cwd: '/tmp' }), '/tmp\n');
  assert.equal(await outputOf(sandbox, String.raw`printf '\342\202'; sleep 0.05; printf '\254\377'`), '€\ufffd');
  await assert.rejects(sandbox.executeCommand('true', [], { cwd: 'missing' }), /missing/);
  await assert.rejects(sandbox.executeCommand('true', [], { timeout: -1 }), /timeout must be/);
});

test('a timeout returns a failed result with the output so far', async (t) => {
  const sandbox = box(t, { timeout: 1200 });
  const expected = { success: false, exitCode: 124, stdout: 'begun\n', timedOut: true, killed: true };
  assert.partialDeepStrictEqual(await sandbox.executeCommand('echo begun; sleep 600'), expected);
  assert.partialDeepStrictEqual(await sandbox.executeCommand('echo begun; sleep 600', [], { timeout: 1200.5 }), expected);
  assert.equal(await outputOf(sandbox, 'sleep 1.4; echo whole', { timeout: 0 }), 'whole\n');
});

test('callbacks fire while it runs, and an abort from one ends the tree', async (t) => {
  const sandbox = box(t);
  const abort = new AbortController();
  const result = await sandbox.executeCommand('setsid sleep 601 & echo begun >&2; sleep 601', [], {
    abortSignal: abort.signal,
    onStderr: () => abort.abort(),
  });
  assert.partialDeepStrictEqual(result, { success: false, stderr: 'begun\n', killed: true, timedOut: false });
  assert.equal(await outputOf(sandbox, countSleeps(601)), '0\n');
});

test('a signal that is already aborted runs nothing', async (t) => {
  const sandbox = box(t);
  const options = { abortSignal: AbortSignal.abort() };
  assert.partialDeepStrictEqual(await sandbox.executeCommand('touch ran', [], options), { success: false, killed: true });
  assert.equal(sandbox.status, 'pending');
  await sandbox.start();
  assert.equal((await sandbox.executeCommand('touch ran; sleep 600', [], options)).success, false);
  assert.equal(await outputOf(sandbox, 'ls'), '');
});

test('a callback that throws ends the command and rejects the call', async (t) => {
  const sandbox = box(t);
  const onStdout = () => assert.fail('from the callback');
  await assert.rejects(sandbox.executeCommand('echo; sleep 602', [], { onStdout }), /from the callback/);
  await eventually(async () => (await outputOf(sandbox, countSleeps(602))) === '0\n');
});

test('parallel commands keep their own output and environment', async (t) => {
  const sandbox = box(t);
  const numbers = Array.from({ length: 32 }, (_, i) => String(i));
  const outputs = await Promise.all(numbers.map((N) => outputOf(sandbox, 'for i in 1 2 3; do echo $N; done', { env: { N } })));
  assert.deepEqual(outputs, numbers.map((N) => `${N}\n`.repeat(3)));
});

test('setEnv affects later commands and is not stored', async (t) => {
  const sandbox = box(t, { env: { A: 'given', UNSET: undefined }, execEnv: { TOKEN: 'first' } });
  const line = 'echo $A $B ${TOKEN-gone}';
  assert.equal(await outputOf(sandbox, line), 'given first\n');
  sandbox.setEnv((env) => ({ ...env, B: 'later', TOKEN: undefined }));
  assert.equal(await outputOf(sandbox, line), 'given later gone\n');
  assert.equal(await outputOf(sandbox, line, { env: { B: 'call' } }), 'given call gone\n');
  assert.equal((await (await sandbox.processes.spawn(line)).wait()).stdout, 'given later gone\n');
  const { metadata } = await sandbox.getInfo();
  assert.deepEqual(metadata.env, { A: 'given' });
  assert.doesNotMatch(JSON.stringify(metadata), /first|later/);
  assert.equal(await outputOf(box(t, { id: sandbox.id, env: { A: 'given' } }), line), 'given gone\n');
});

for (const [kind, run] of Object.entries({
  command: (sandbox, line, options) => sandbox.executeCommand(line, [], options),
  process: async (sandbox, line, options) => (await sandbox.processes.spawn(line, options)).wait(),
}))
  test(`a ${kind} retains its newest output, and callbacks get all`, async (t) => {
    const sandbox = box(t);
    const whole = Array.from({ length: 500_000 }, (_, i) => `${i + 1}\n`).join('');
    for (const [maxRetainedBytes, kept] of [[undefined, 1 << 20], [0, 0], [7, 7], [Infinity, whole.length]]) {
      let seen = '';
      const result = await run(sandbox, 'seq 500000', { maxRetainedBytes, onStdout: (text) => (seen += text) });
      assert.ok(seen === whole && result.stdout === whole.slice(whole.length - kept), `with ${maxRetainedBytes}`);
      assert.equal(result.stdoutDroppedBytes, whole.length - kept);
      assert.equal(result.stdoutTruncated, kept < whole.length);
    }
  });
