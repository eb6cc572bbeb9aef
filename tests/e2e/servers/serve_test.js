import assert from 'node:assert/strict';
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';

import { cli, containers, countSleeps, envWithHutch, eventually, hutch, image, rawServer, scratch } from './support.js';

const encode = (text) => Buffer.from(text).toString('base64');
const decode = (data) => Buffer.from(data, 'base64').toString();

async function withSandbox(t) {
  const server = rawServer(t, 'serve');
  const { sandbox, id } = await server.result('sandbox.new', { config: { image } });
  await server.result('sandbox.start', { sandbox });
  t.after(() => cli('destroy', '--force', id));
  return { server, sandbox, id, on: (method, params, id) => server.result(method, { sandbox, ...params }, id) };
}

test('initialize names the version, and methods that are all documented', async (t) => {
  const { protocolVersion, methods } = await rawServer(t, 'serve').result('initialize', { protocolVersion: 9 });
  assert.equal(protocolVersion, 1);
  const page = readFileSync('serve.md', 'utf8');
  assert.deepEqual(methods.filter((method) => !page.includes(`\`${method}\``)), []);
});

test("errors have the library's codes, and unknown or untrusted parameters are refused", async (t) => {
  const { server, sandbox } = await withSandbox(t);
  for (const [method, params, code, words] of [
    ['sandbox.open', { id: 'nobody' }, 'not_found', /nobody/],
    ['sandbox.exec', { sandbox: 99, command: 'true' }, 'invalid', /99/],
    ['sandbox.exec', { sandbox, command: 'true', timeout: 1 }, 'invalid', /timeout/],
    ['sandbox.exec', { sandbox, command: 'cat', stdin: '*' }, 'invalid', /base64/],
    ['sandbox.new', { config: { runtime: '/bin/true' } }, 'invalid', /runtime/],
    ['file.read', { sandbox, path: 'missing' }, 'not_found', /missing/],
  ]) {
    const { error } = await server.ask(method, params);
    assert.equal(error.data.code, code);
    assert.match(error.message, words);
  }
});

test('bytes go in and out as base64, whole or streamed', async (t) => {
  const { server, on } = await withSandbox(t);
  for (const length of [0, 1, 2, 3, 256]) {
    const stdin = Buffer.from([...Array(length).keys()]).toString('base64');
    assert.equal((await on('sandbox.exec', { argv: ['cat'], stdin })).stdout, stdin);
  }
  const running = on('sandbox.exec', { command: 'cat', streamInput: true, streamOutput: true }, 'cat');
  await server.result('input', { id: 'cat', data: encode('first') });
  assert.partialDeepStrictEqual(await server.take(({ method }) => method === 'output'), { params: { id: 'cat', stream: 'stdout', data: encode('first') } });
  await server.result('input', { id: 'cat', data: encode(' last'), end: true });
  assert.equal(decode((await running).stdout), 'first last');
});

test('a window holds up its own command until the client acknowledges', async (t) => {
  const { server, on } = await withSandbox(t);
  const total = 20 << 20;
  const flood = on('sandbox.exec', { command: `head -c ${total} /dev/zero; touch done`, window: 100_000, maxRetainedBytes: 0 }, 'flood');
  const sizeOf = ({ params }) => Buffer.byteLength(params.data, 'base64');
  assert.equal(decode((await on('sandbox.exec', { command: 'sleep 0.3; ls' })).stdout), '');
  assert.ok(server.received.reduce((sum, message) => sum + sizeOf(message), 0) < 1 << 20);
  for (let taken = 0; taken < total; ) {
    const bytes = sizeOf(await server.take(({ method }) => method === 'output'));
    server.send({ method: 'ack', params: { id: 'flood', bytes } });
    taken += bytes;
  }
  assert.equal((await flood).exitCode, 0);
});

test("a cancel, or the client's leaving, ends the command", async (t) => {
  const { server, sandbox, id } = await withSandbox(t);
  const begin = async (requestId) => {
    server.send({ id: requestId, method: 'sandbox.exec', params: { sandbox, command: 'echo; sleep 606', streamOutput: true } });
    await server.take(({ params }) => params?.id === requestId);
  };
  await begin(1);
  server.send({ method: 'cancel', params: { id: 1 } });
  assert.partialDeepStrictEqual(await server.take((message) => message.id === 1), { result: { killed: true } });
  await begin(2);
  server.child.stdout.destroy();
  await server.exited;
  await eventually(() => cli('exec', id, '--', `${countSleeps(606)} || true`) === '0\n');
});

test('a signal ends a server whose client does not read, and the end of stdin ends no whole request', async (t) => {
  const { server, sandbox, id, on } = await withSandbox(t);
  const slow = on('sandbox.exec', { command: 'sleep 0.2; cat', streamInput: true }, 'slow');
  await server.result('input', { id: 'slow', data: encode('all'), end: true });
  server.child.stdin.end();
  assert.equal(decode((await slow).stdout), 'all');
  const deaf = rawServer(t, 'serve');
  await deaf.result('sandbox.open', { id });
  // Node reads the rest once the server has exited, and that ends in half a line.
  deaf.child.stdout.removeAllListeners('data').pause();
  deaf.send({ id: 1, method: 'sandbox.exec', params: { sandbox, command: 'yes', streamOutput: true } });
  await eventually(() => cli('exec', id, '--', 'sleep 0.3; pidof yes || true'));
  deaf.child.kill();
  await eventually(() => deaf.child.exitCode !== null || deaf.child.signalCode);
  deaf.child.stdout.destroy();
});

const disposable = { ephemeral: true, destroyOnExit: true };
const idsOfSandboxes = () => JSON.parse(cli('list', '--json')).map(({ id }) => id);

/**
 * A client that makes a sandbox with the given parameters and runs an endless command in it. It prints a line once
 * the command runs, or, with a third argument, as soon as it has sent the command.
 */
const client = `import json, subprocess, sys
server = subprocess.Popen([sys.argv[1], "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
def send(method, params):
    print(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}), file=server.stdin, flush=True)
send("sandbox.new", json.loads(sys.argv[2]))
sandbox = json.loads(server.stdout.readline())["result"]["sandbox"]
send("sandbox.exec", {"sandbox": sandbox, "command": "touch new; echo; sleep 607", "streamOutput": True, "timeoutMs": 0})
while not sys.argv[3:] and json.loads(server.stdout.readline()).get("method") != "output":
    pass
print(flush=True)
server.wait()`;

/** Kills that client, and gives what its server printed on stderr before it ended. */
async function killClient(params, { early = false, beforeKill } = {}) {
  const child = spawn('python3', ['-c', client, hutch, JSON.stringify(params), ...(early ? ['early'] : [])], { env: envWithHutch });
  let stderr = '';
  child.stderr.on('data', (text) => (stderr += text));
  await once(child.stdout, 'data');
  await beforeKill?.();
  child.kill('SIGKILL');
  await eventually(() => child.stderr.closed);
  return stderr;
}

test('destroyOnExit destroys the sandbox of a client that is killed during a command', async () => {
  const beforeKill = () => assert.equal(containers().length, 1);
  assert.equal(await killClient({ config: { image }, ...disposable }, { beforeKill }), '');
  assert.deepEqual([containers(), idsOfSandboxes()], [[], []]);

  await killClient({ config: { image, id: 'stays' }, ephemeral: true });
  assert.deepEqual(idsOfSandboxes(), ['stays']);
  cli('destroy', 'stays');
});

test('destroyOnExit leaves nothing of a start that is under way', async () => {
  // Deleted files may still be going in the background, which would make readdirSync() throw.
  const stateFiles = () =>
    spawnSync('find', [process.env.HUTCH_HOME], { encoding: 'utf8' }).stdout.split('\n').filter((path) => path.includes('starting'));
  // This runtime holds the start up for good, after the container has been made.
  const runtime = `${scratch()}/runtime`;
  writeFileSync(runtime, `#!/bin/sh\ncase " $* " in *" run "* | *" create "*) touch "$0.called"; exec sleep 600 ;; esac\n`, { mode: 0o755 });
  const held = { early: true, beforeKill: () => eventually(() => existsSync(`${runtime}.called`)) };
  assert.equal(await killClient({ config: { image, id: 'starting' }, trusted: { runtime }, ...disposable }, held), '');
  assert.deepEqual([containers(), stateFiles()], [[], []]);
  // The delays let the kill fall on other stages of a start.
  for (const delayMs of [0, 1, 2, 4, 8, 16]) {
    const beforeKill = () => new Promise((resolve) => setTimeout(resolve, delayMs));
    assert.equal(await killClient({ config: { image, id: 'starting' }, ...disposable }, { early: true, beforeKill }), '');
    assert.deepEqual([containers(), stateFiles()], [[], []]);
  }
});

test('destroyOnExit spares unapplied changes, and a sandbox that has become permanent', async (t) => {
  t.after(() => cli('destroy', '--force', 'changed', 'adopted'));
  const project = scratch();
  const stderr = await killClient({ config: { image, id: 'changed', reviewVolumes: { [project]: '/workspace' } }, ...disposable });
  assert.match(stderr, /'changed'.*unapplied changes/);
  cli('apply', 'changed');
  assert.ok(existsSync(`${project}/new`));

  await killClient({ config: { image, id: 'adopted' }, ...disposable }, { beforeKill: () => cli('start', 'adopted') });
  assert.deepEqual(idsOfSandboxes(), ['changed', 'adopted']);
});

test('destroyOnExit acts on a close, a signal and the end of stdin, and needs ephemeral', async (t) => {
  for (const end of [({ child }) => child.stdin.end(), ({ child }) => child.kill('SIGTERM')]) {
    const server = rawServer(t, 'serve');
    for (let id = 0; id < 10; id++) {
      const { sandbox } = await server.result('sandbox.new', { config: { image }, ...disposable });
      server.send({ id, method: 'sandbox.exec', params: { sandbox, command: 'echo; sleep 608', streamOutput: true } });
      await server.take(({ method, params }) => method === 'output' && params.id === id);
    }
    end(server);
    assert.partialDeepStrictEqual(await server.take(({ id }) => id === 0), { result: { killed: true, timedOut: false } });
    await server.exited;
    assert.deepEqual(containers(), []);
  }
  const server = rawServer(t, 'serve');
  const { sandbox } = await server.result('sandbox.new', { config: { image }, ...disposable });
  await server.result('sandbox.start', { sandbox });
  await server.result('sandbox.close', { sandbox });
  assert.deepEqual(containers(), []);
  assert.match((await server.ask('sandbox.new', { config: { image }, destroyOnExit: true })).error.message, /'ephemeral'/);
});

test("destroyOnExit spares another client's sandbox, unless it is resumed", async (t) => {
  const first = rawServer(t, 'serve');
  const { sandbox, id } = await first.result('sandbox.new', { config: { image }, ...disposable });
  await first.result('sandbox.exec', { sandbox, command: 'echo kept >note' });
  const visit = async (params, method) => {
    const second = rawServer(t, 'serve');
    const { sandbox } = await second.result('sandbox.new', { config: { image, id }, ...disposable, ...params });
    const answer = await second.ask(method, { sandbox });
    second.child.stdin.end();
    await second.exited;
    return answer;
  };
  assert.match((await visit({ config: { image, id, env: { OTHER: '1' } } }, 'sandbox.start')).error.message, /other options/);
  assert.equal((await visit({}, 'sandbox.start')).result.outcome, 'connected');
  await first.result('sandbox.stop', { sandbox });
  assert.equal((await visit({}, 'sandbox.start')).result.outcome, 'connected');
  assert.equal(decode((await first.result('sandbox.exec', { sandbox, command: 'cat note' })).stdout), 'kept\n');

  await visit({ resume: true }, 'sandbox.status');
  assert.deepEqual(idsOfSandboxes(), []);
  assert.equal((await visit({ resume: true }, 'sandbox.start')).error.data.code, 'not_found');
});

test('a destroy can spare a permanent sandbox, and can skip TERM', async (t) => {
  const server = rawServer(t, 'serve');
  for (const now of [false, true]) {
    const volume = scratch();
    const { sandbox } = await server.result('sandbox.new', { config: { image, volumes: { [volume]: '/workspace' } } });
    await server.result('process.spawn', { sandbox, command: 'trap ": >got-term; exit" TERM; touch ready; sleep 600 & wait' });
    await eventually(() => existsSync(`${volume}/ready`));
    await server.result('sandbox.destroy', { sandbox, ifEphemeral: true });
    assert.equal(containers().length, 1);
    await server.result('sandbox.destroy', { sandbox, now });
    assert.deepEqual([containers(), existsSync(`${volume}/got-term`)], [[], !now]);
  }
});

test("a reset also resets the tools' shell, and leaves the sandbox stopped", async (t) => {
  const { server, sandbox, on, id } = await withSandbox(t);
  const execute = async (command) => (await on('tool.call', { name: 'execute_command', arguments: { command } })).text;
  // The workspace keeps a command with this much output, and releases it when it is freed.
  await execute('cd /tmp; export TASK=first; seq 100000');
  assert.match(await execute('echo "$PWD:$TASK:"'), /^\/tmp:first:/);
  const params = { sandbox, name: 'execute_command', arguments: { command: 'touch /tmp/begun; sleep 609' } };
  server.send({ id: 'running', method: 'tool.call', params });
  await eventually(() => cli('exec', id, '--', 'ls /tmp').includes('begun'));
  await on('sandbox.reset');
  await server.take((message) => message.id === 'running');
  assert.equal(JSON.parse(cli('info', '--json', id)).status, 'stopped');
  assert.match(await execute('echo "$PWD:$TASK:"'), /^\/workspace::/);
});

test('a result says that its command was killed for lack of memory', async (t) => {
  const server = rawServer(t, 'serve');
  const { sandbox } = await server.result('sandbox.new', { config: { image, memory: '32M' }, ...disposable });
  const run = (command) => server.result('sandbox.exec', { sandbox, command });
  assert.partialDeepStrictEqual(await run('tail /dev/zero'), { exitCode: 137, oomKilled: true });
  assert.partialDeepStrictEqual(await run('kill -9 $$'), { exitCode: 137, oomKilled: false });
});

test('terminals, copies, tools and listings are there too', async (t) => {
  const { server, on, id } = await withSandbox(t);
  const { pid } = await on('process.spawn', { command: 'read line; stty size', rows: 10, columns: 20 });
  await on('process.resize', { pid, rows: 30, columns: 40 });
  await on('process.write', { pid, data: encode('\n') });
  assert.match(decode((await on('process.wait', { pid })).stdout), /30 40/);
  assert.equal((await on('process.get', { pid, release: true })).exitCode, 0);
  const directory = scratch();
  writeFileSync(`${directory}/in`, 'text');
  await on('file.copyIn', { from: `${directory}/in`, to: 'file' });
  await on('file.copyOut', { from: 'file', to: `${directory}/out` });
  assert.equal(readFileSync(`${directory}/out`, 'utf8'), 'text');
  assert.equal((await on('tool.call', { name: 'read_file', arguments: { path: 'file' } })).structured.content, 'text');
  const { sandbox } = await server.result('sandbox.open', { id });
  assert.equal((await server.result('sandbox.info', { sandbox })).status, 'running');
  assert.deepEqual((await server.result('sandbox.list')).sandboxes.map((info) => info.id), [id]);
  assert.equal((await server.result('image.pull', { image })).reference, image);
  assert.equal((await server.result('image.list')).images.length, 1);
});

/**
 * Shuts down the sockets of a server that this test has started, apart from its stdio. All of them are copied
 * before any is shut down, because the server reconnects at once, and its new link must be left alone.
 */
const cutLinks = `import ctypes, errno, os, socket, stat, sys
SYS_PIDFD_GETFD = 438
libc = ctypes.CDLL(None, use_errno=True)
pid = int(sys.argv[1])
links = []
try:
    server = os.pidfd_open(pid)
    for number in map(int, os.listdir(f"/proc/{pid}/fd")):
        copy = libc.syscall(SYS_PIDFD_GETFD, server, number, 0)
        # EBADF means that the server has closed this descriptor since the listing.
        if copy < 0 and ctypes.get_errno() != errno.EBADF:
            raise OSError(os.strerror(ctypes.get_errno()))
        if copy >= 0 and number > 2 and stat.S_ISSOCK(os.fstat(copy).st_mode):
            links.append(socket.socket(fileno=copy))
except OSError as error:
    sys.exit(f"cannot copy the server's descriptors ({error}); this test needs Linux 5.6 and CAP_SYS_PTRACE")
if not links:
    sys.exit("the server has no link to cut")
for link in links:
    link.shutdown(socket.SHUT_RDWR)`;

test('a read of a process goes on after each lost link, with every byte once', async (t) => {
  const { server, sandbox, on, id } = await withSandbox(t);
  const { pid } = await on('process.spawn', { command: 'for i in 1 2 3 4 5; do echo out$i; echo err$i >&2; until [ -e go$i ]; do sleep 0.02; done; done' });
  server.send({ id: 'read', method: 'process.read', params: { sandbox, pid, follow: true } });
  const nextOf = async (stream) => decode((await server.take(({ params }) => params?.stream === stream)).params.data);
  for (let i = 1; i <= 5; i++) {
    assert.deepEqual([await nextOf('stdout'), await nextOf('stderr')], [`out${i}\n`, `err${i}\n`]);
    const cut = spawnSync('python3', ['-c', cutLinks, String(server.child.pid)], { env: envWithHutch, encoding: 'utf8' });
    assert.equal(cut.status, 0, cut.error ?? cut.stderr);
    cli('exec', id, '--', 'touch', `go${i}`);
  }
  assert.partialDeepStrictEqual(await server.take((message) => message.id === 'read'), { result: { running: false, exitCode: 0 } });
  assert.deepEqual(server.received.filter(({ params }) => params?.id === 'read'), []);
});

test('a read that reconnects does not bring back a sandbox that is being destroyed', async (t) => {
  const server = rawServer(t, 'serve');
  // The reconnection races with the destroy, so one round would seldom show the fault.
  for (let round = 0; round < 20; round++) {
    const { sandbox, id } = await server.result('sandbox.new', { config: { image } });
    t.after(() => cli('destroy', '--force', id));
    const { pid } = await server.result('process.spawn', { sandbox, command: 'echo ready; sleep 1000' });
    server.send({ id: round, method: 'process.read', params: { sandbox, pid, follow: true } });
    await server.take(({ params }) => params?.id === round);
    cli('destroy', '--force', id);
    await server.take((message) => message.id === round);
    assert.deepEqual(containers(), []);
  }
});

test('the Python example runs', () => {
  const output = execFileSync('python3', ['serve_client.py', image], { env: envWithHutch, encoding: 'utf8' });
  assert.equal(output, 'Hello from Python\nexit code 0\n');
  assert.deepEqual(containers(), []);
});
