import assert from 'node:assert/strict';
import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';

import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client as OlderClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as OlderTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

import { block, cli, containers, countSleeps, envWithHutch, eventually, image, rawServer, scratch } from './support.js';

const me = { name: 'test', version: '1' };
const clients = {
  'sdk 1': () => ({ client: new OlderClient(me), Transport: OlderTransport, between: [undefined] }),
  'client 2, with a handshake': () => ({ client: new Client(me), Transport: StdioClientTransport, between: [] }),
  'client 2, without one': () => ({
    client: new Client(me, { versionNegotiation: { mode: { pin: '2026-07-28' } } }),
    Transport: StdioClientTransport,
    between: [],
  }),
};

async function connect(t, make, server = { command: 'hutch', args: ['mcp', '--image', image] }) {
  const { client, Transport, between } = make();
  await client.connect(new Transport({ ...server, env: envWithHutch }));
  t.after(() => client.close());
  const call = (name, given, options) => client.callTool({ name, arguments: given }, ...between, options);
  const said = async (name, given) => {
    const result = await call(name, given);
    assert.ok(!result.isError, result.content[0].text);
    assert.equal(result.structuredContent, undefined);
    return result.content[0].text;
  };
  return { client, call, said };
}

for (const [name, make] of Object.entries(clients)) {
  test(`${name} lists and calls every tool, and the sandbox lasts from first use to goodbye`, async (t) => {
    const { client, call, said } = await connect(t, make);
    const { tools } = await client.listTools();
    assert.deepEqual(tools.filter((tool) => tool.annotations.readOnlyHint).map((tool) => tool.name), ['get_process_output', 'read_file', 'list_files', 'search_files']);
    assert.deepEqual(tools.filter((tool) => tool.outputSchema), []);
    assert.match(client.getInstructions(), /Working directory: \/workspace/);
    assert.deepEqual(containers(), []);
    const [, pid] = /with pid (\d+)/.exec(await said('execute_command', { command: 'echo up; read line; echo got $line; sleep 600', wait_for: 'up' }));
    const steps = [
      ['write_file', { path: 'a/note', content: 'one two\n' }, /8 bytes/],
      ['edit_file', { path: 'a/note', old_string: 'two', new_string: '2' }, /^1\tone 2$/m],
      ['read_file', { path: 'a/note' }, /^1\tone 2$/m],
      ['list_files', { depth: 2 }, /^a\/note/m],
      ['search_files', { pattern: 'one \\d' }, /one 2/],
      ['execute_command', { command: 'cat a/note; exit 2' }, /^one 2\n\[Exit code 2\]$/],
      ['send_input', { pid, input: 'it\n', wait_for: 'got' }, /^got it\n/],
      ['get_process_output', { pid, timeout: 0.1 }, /Still running/],
      ['kill_process', { pid }, /Killed by the signal SIGKILL/],
    ];
    for (const [tool, given, expected] of steps) assert.match(await said(tool, given), expected);
    assert.deepEqual(steps.map(([tool]) => tool).sort(), tools.map((tool) => tool.name).sort());
    assert.equal((await call('read_file', { path: 'missing' })).isError, true);
    await assert.rejects(call('no_such_tool', {}), /no_such_tool/);
    await client.close();
    await eventually(() => !containers().length);
  });

  test(`${name} sees progress, cancels a command, and runs 16 calls at once`, async (t) => {
    const { call, said } = await connect(t, make);
    const abort = new AbortController();
    const onprogress = ({ message }) => message === 'begun' && abort.abort();
    await assert.rejects(call('execute_command', { command: 'setsid sleep 605 & echo begun; sleep 605' }, { signal: abort.signal, onprogress }));
    assert.ok(abort.signal.aborted);
    await eventually(async () => (await said('execute_command', { command: countSleeps(605) })).startsWith('0\n'));
    const meet = (n) => `touch ${n}; until [ $(ls | wc -l) = 16 ]; do sleep 0.05; done; echo ${n}`;
    const numbers = [...Array(16).keys()];
    const results = await Promise.all(numbers.map((n) => said('execute_command', { command: meet(n) })));
    assert.deepEqual(results.map((text) => parseInt(text)), numbers);
  });
}

test("the README's config gives the model a copy of a project", async (t) => {
  const project = scratch();
  // Unlike a Mac's mounts, those of the Apple double have owners, so another user must be let in.
  chmodSync(project, 0o777);
  writeFileSync(`${project}/in`, 'text');
  const config = block('README.md', 3).replace('/path/to/project', project).replace('node:22-slim', image);
  const { said } = await connect(t, clients['sdk 1'], JSON.parse(config).mcpServers.hutch);
  await said('execute_command', { command: 'cp in out' });
  assert.equal(existsSync(`${project}/out`), false);
  cli('apply', 'mcp');
  cli('destroy', 'mcp');
  assert.equal(readFileSync(`${project}/out`, 'utf8'), 'text');
});

const run = (server, command) => server.result('tools/call', { name: 'execute_command', arguments: { command } });

test('with an id the sandbox stays, and without one even a signal removes it', async (t) => {
  for (const expected of [1, 2]) {
    const server = rawServer(t, 'mcp', '--id', 'kept', '--image', image);
    assert.equal(parseInt((await run(server, 'echo >>visits; wc -l <visits')).content[0].text), expected);
    server.child.stdin.end();
    assert.equal(await server.exited, 0);
  }
  cli('destroy', 'kept');
  const server = rawServer(t, 'mcp', '--image', image);
  await run(server, 'true');
  cli('destroy', containers()[0]);
  assert.match((await run(server, 'true')).content[0].text, /had been removed/);
  server.child.kill();
  await server.exited;
  assert.deepEqual(containers(), []);
});

const textOf = async (server, name, given) => (await server.result('tools/call', { name, arguments: given })).content[0].text;

test('no call outlasts its time: a command runs on, and any other call is cancelled', async (t) => {
  const server = rawServer(t, 'mcp', '--image', image, '--answer-within', '300ms');
  await eventually(async () => !(await run(server, 'true')).isError);
  const [, pid] = /Still running with pid (\d+)/.exec(await textOf(server, 'execute_command', { command: 'until [ -e go ]; do sleep 0.05; done; echo late' }));
  assert.match(await textOf(server, 'get_process_output', { pid, timeout: 0 }), /Still running/);
  await textOf(server, 'write_file', { path: 'go', content: '' });
  await eventually(async () => (await textOf(server, 'get_process_output', { pid, offset: 0 })) === 'late\n[Exit code 0]');

  const [, deaf] = /with pid (\d+)/.exec(await textOf(server, 'execute_command', { command: 'sleep 600', background: true }));
  assert.match(await textOf(server, 'send_input', { pid: deaf, input: 'x'.repeat(1 << 20) }), /longer than a client waits/);
  assert.throws(() => cli('mcp', '--answer-within', 'soon'), /--answer-within takes/);
});

test('forward_port is there only with --forward-ports, and gives a URL that answers', async (t) => {
  const names = async (server) => (await server.result('tools/list')).tools.map((tool) => tool.name);
  const plain = rawServer(t, 'mcp', '--image', image);
  assert.ok(!(await names(plain)).includes('forward_port'));
  assert.equal((await plain.ask('tools/call', { name: 'forward_port', arguments: { port: 80 } })).error.code, -32602);
  const server = rawServer(t, 'mcp', '--image', image, '--network', 'none', '--forward-ports');
  assert.ok((await names(server)).includes('forward_port'));
  await run(server, 'echo hello >index.html; httpd -p 8080');
  const [url] = /http:\S+/.exec(await textOf(server, 'forward_port', { port: '8080' }));
  assert.equal(await (await fetch(url)).text(), 'hello\n');
});

test('a picture arrives as an image block over MCP, and as base64 over serve', async (t) => {
  const data = 'R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7';
  const server = rawServer(t, 'mcp', '--id', 'pictures', '--image', image);
  t.after(() => cli('destroy', 'pictures'));
  await run(server, `echo ${data} | base64 -d >dot`);
  const call = { name: 'read_file', arguments: { path: 'dot' } };
  assert.deepEqual((await server.result('tools/call', call)).content[1], { type: 'image', mimeType: 'image/gif', data });
  await server.result('initialize', { clientInfo: { name: 'gemini-cli-mcp-client' } });
  assert.match(await textOf(server, 'read_file', call.arguments), /^Error: this client cannot show a GIF/);
  const serve = rawServer(t, 'serve');
  const { sandbox } = await serve.result('sandbox.open', { id: 'pictures' });
  assert.partialDeepStrictEqual(await serve.result('tool.call', { sandbox, ...call }), { image: data, imageType: 'image/gif' });
});

test('each revision with a handshake is agreed, and a bad image is told to the model', async (t) => {
  const server = rawServer(t, 'mcp', '--image', `${image}-missing`);
  for (const [asked, agreed = asked] of [['2024-11-05'], ['2025-03-26'], ['2025-06-18'], ['2025-11-25'], ['1999', '2025-11-25']])
    assert.equal((await server.result('initialize', { protocolVersion: asked })).protocolVersion, agreed);
  assert.throws(() => cli('mcp', '-v', '~/project:/workspace'), /does not expand ~/);
  const { isError, content } = await run(server, 'true');
  assert.ok(isError && content[0].text.includes('busybox-missing'), content[0].text);
});

for (const [verb, harmless] of [['mcp', 'ping'], ['serve', 'tool.list']])
  test(`${verb} answers a bad message with an error, and goes on`, async (t) => {
    const server = rawServer(t, verb);
    const request = (params) => `{"jsonrpc":"2.0","id":7,"method":"${harmless}","params":${params}}`;
    for (const [line, code, id] of [
      ['{not json', -32700, null],
      [Buffer.from([0x22, 0xff, 0x22]), -32700, null],
      ['[]', -32600, null],
      ['{"id":7,"method":"x"}', -32600, 7],
      ['{"jsonrpc":"2.0","id":7,"method":"x"}', -32601, 7],
      [request('[1]'), -32602, 7],
      [request('['.repeat(100_000) + ']'.repeat(100_000)), -32700, 7],
      [request(`{"a":"${'x'.repeat(33 << 20)}"}`), -32600, 7],
    ]) {
      server.child.stdin.write(line);
      server.child.stdin.write('\n');
      assert.partialDeepStrictEqual(await server.take(() => true), { id, error: { code } });
    }
    server.child.stdin.write(`\r\n[${request('{}')}]\r\n`);
    assert.partialDeepStrictEqual(await server.take(() => true), [{ id: 7, result: {} }]);
  });

test('each tool call that changes a review volume is a step, and no tool applies or undoes one', async (t) => {
  const args = ['mcp', '--id', 'steps', '--image', image, '--review', `${scratch()}:/workspace`];
  const { client, said } = await connect(t, clients['sdk 1'], { command: 'hutch', args });
  t.after(() => cli('destroy', '--force', 'steps'));
  assert.doesNotMatch((await client.listTools()).tools.map((tool) => tool.name).join(), /apply|discard|undo|review/);
  await said('execute_command', { command: 'mkdir src; cd src; touch b' });
  await said('write_file', { path: 'src/a.js', content: 'one' });
  await said('read_file', { path: 'src/a.js' });
  await said('edit_file', { path: 'src/a.js', old_string: 'one', new_string: 'two' });
  await said('execute_command', { command: 'rm a.js b' });
  const { steps } = JSON.parse(cli('history', '--json', 'steps'));
  assert.deepEqual(steps.map(({ command, changeCount }) => [command, changeCount]), [
    ['mkdir src; cd src; touch b', 1],
    ['write_file src/a.js', 1],
    ['edit_file src/a.js', 1],
    ['rm a.js b', 2],
  ]);
  cli('undo', 'steps');
  assert.match(await said('execute_command', { command: 'cat a.js' }), /two/);
});
