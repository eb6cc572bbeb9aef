// The servers' bounds on memory, as docs/serve.md states them.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';

import { cli, eventually, image, rawServer, scratch } from './support.js';

const MIB = 1 << 20;
const peakBytes = ({ child }) => 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]);
const threads = ({ child }) => readdirSync(`/proc/${child.pid}/task`).length;

/** Commands leave their marks in `marks`, which is their working directory. */
async function withSandbox(t) {
  const server = rawServer(t, 'serve');
  const marks = scratch();
  const { sandbox, id } = await server.result('sandbox.new', { config: { image, network: 'none', volumes: { [marks]: '/workspace' } } });
  await server.result('sandbox.start', { sandbox });
  t.after(() => cli('destroy', '--force', id));
  const exec = (id, command, more) => ({ jsonrpc: '2.0', id, method: 'sandbox.exec', params: { sandbox, command, ...more } });
  return { server, id, exec, begun: () => readdirSync(marks).length };
}

// The first answer is too large for the pipe, so it and every later one stay in the server.
for (const [unreadMib, mayBegin] of [[1, 127], [13, 0]]) {
  test(`${mayBegin} commands begin behind an unread result of ${unreadMib} MiB, and the rest once it is read`, async (t) => {
    const { server, id, exec, begun } = await withSandbox(t);
    const count = 160;
    server.child.stdout.pause();
    try {
      server.send(exec('unread', `head -c ${unreadMib * MIB} /dev/zero`, { maxRetainedBytes: unreadMib * MIB }));
      await eventually(() => server.child.stdout.readableLength > 0);
      for (let i = 0; i < count; i++) server.send(exec(i, `touch ${i}`));
      await eventually(() => threads(server) > count && begun() >= mayBegin);
      cli('exec', id, '--', 'true');
      assert.equal(begun(), mayBegin);
    } finally {
      server.child.stdout.resume();
    }
    for (let i = 0; i < count; i++) assert.equal((await server.take((message) => message.id === i)).result.exitCode, 0);
  });
}

test('a stop gets through behind unread output, and no waiting command undoes it', async (t) => {
  const { server, id, exec, begun } = await withSandbox(t);
  server.child.stdout.pause();
  try {
    server.send(exec('unread', `head -c ${13 * MIB} /dev/zero`, { maxRetainedBytes: 13 * MIB }));
    await eventually(() => server.child.stdout.readableLength > 0);
    const before = threads(server);
    for (let i = 0; i < 20; i++) server.send(exec(i, `touch ${i}`));
    await eventually(() => threads(server) > Math.max(before, 20));
    server.send({ jsonrpc: '2.0', id: 'stop', method: 'sandbox.stop', params: { sandbox: exec().params.sandbox } });
    await eventually(() => JSON.parse(cli('info', '--json', id)).status === 'stopped');
  } finally {
    server.child.stdout.resume();
  }
  for (let i = 0; i < 20; i++) assert.equal((await server.take((message) => message.id === i)).error?.data.code, 'cancelled');
  assert.deepEqual([begun(), JSON.parse(cli('info', '--json', id)).status], [0, 'stopped']);
});

test('a command that waits for memory can be cancelled, and holds up no smaller one', async (t) => {
  const { server, exec, begun } = await withSandbox(t);
  const large = { maxRetainedBytes: 256 * MIB };
  server.send(exec('first', 'touch first; cat', { ...large, streamInput: true }));
  await eventually(() => begun() === 1);
  server.send(exec('second', 'touch second', large));
  server.send(exec('third', 'touch third', large));
  assert.equal((await server.result('sandbox.exec', exec(0, 'true').params)).exitCode, 0);
  server.send({ method: 'cancel', params: { id: 'second' } });
  assert.equal((await server.take(({ id }) => id === 'second')).error?.data.code, 'cancelled');
  assert.equal(begun(), 1);
  await server.result('input', { id: 'first', end: true });
  assert.equal((await server.take(({ id }) => id === 'third')).result.exitCode, 0);
});

test('requests that would not fit are refused, and small ones still get through', async (t) => {
  const { server, exec } = await withSandbox(t);
  const argv = ['sh', '-c', 'cat', ...Array(150_000).fill('')];
  for (const id of [1, 2, 3]) server.send(exec(id, undefined, { argv, streamInput: true }));
  const { id, error } = await server.take((message) => message.error);
  assert.deepEqual([id, error.data.code], [3, 'limit']);
  await server.result('input', { id: 1, end: true });
  assert.equal((await server.take((message) => message.id === 1)).result.exitCode, 0);
  assert.equal((await server.result('sandbox.exec', exec(3, undefined, { argv }).params)).exitCode, 0);
});

test('a batch whose answers would not fit says which were dropped', async (t) => {
  const { server, exec } = await withSandbox(t);
  const batch = [1, 2, 3].map((id) => exec(id, `head -c ${36 * MIB} /dev/zero`, { maxRetainedBytes: 36 * MIB }));
  server.child.stdin.write(`${JSON.stringify(batch)}\n`);
  const answers = await server.take(Array.isArray);
  assert.deepEqual(answers.map(({ error }) => error?.data.code ?? 'result').sort(), ['limit', 'result', 'result']);
});

for (const [words, method] of [[['serve'], 'option.list'], [['mcp', '--image', image], 'ping']]) {
  test(`${words[0]} refuses a line of millions of small values without parsing it`, async (t) => {
    const server = rawServer(t, ...words);
    server.child.stdin.write(`{"jsonrpc":"2.0","id":1,"method":"${method}","params":{"a":[${'{},'.repeat(3_000_000)}{}]}}\n`);
    assert.match((await server.take(({ id }) => id === 1)).error?.message ?? '', /over 200,000 JSON values/);
    assert.ok(peakBytes(server) < 100 * MIB);
    const { error } = await server.ask('none', { text: '\\",{['.repeat(300_000) });
    assert.equal(error.code, -32601);
  });
}
