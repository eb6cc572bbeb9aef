import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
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
  const fields = async (name, given) => {
    const result = await call(name, given);
    assert.ok(!result.isError, result.content[0].text);
    return result.structuredContent;
  };
  return { client, call, fields };
}

for (const [name, make] of Object.entries(clients)) {
  test(`${name} lists and calls every tool, and the sandbox lasts from first use to goodbye`, async (t) => {
    const { client, call, fields } = await connect(t, make);
    const { tools } = await client.listTools();
    assert.deepEqual(tools.filter((tool) => tool.annotations.readOnlyHint).map((tool) => tool.name), ['get_process_output', 'read_file', 'list_files']);
    assert.match(client.getInstructions(), /Working directory: \/workspace/);
    assert.deepEqual(containers(), []);
    const { pid } = await fields('execute_command', { command: 'read line; echo got $line; sleep 600', background: true });
    const steps = [
      ['write_file', { path: 'a/note', content: 'one two\n' }, { bytes: 8 }],
      ['edit_file', { path: 'a/note', old_string: 'two', new_string: '2' }, { replacements: 1 }],
      ['read_file', { path: 'a/note' }, { content: 'one 2\n' }],
      ['list_files', { depth: 2 }, { entries: [{ path: 'a' }, { path: 'a/note' }] }],
      ['execute_command', { command: 'cat a/note; exit 2' }, { output: 'one 2\n', exitCode: 2 }],
      ['send_input', { pid, input: 'it\n' }, { bytes: 3 }],
      ['get_process_output', { pid, timeout: 0.3 }, { running: true }],
      ['kill_process', { pid }, { output: 'got it\n', killed: true }],
    ];
    for (const [tool, given, expected] of steps) assert.partialDeepStrictEqual(await fields(tool, given), expected);
    assert.deepEqual(steps.map(([tool]) => tool).sort(), tools.map((tool) => tool.name).sort());
    assert.equal((await call('read_file', { path: 'missing' })).isError, true);
    await assert.rejects(call('no_such_tool', {}), /no_such_tool/);
    await client.close();
    await eventually(() => !containers().length);
  });

  test(`${name} sees progress, cancels a command, and runs 16 calls at once`, async (t) => {
    const { call, fields } = await connect(t, make);
    const abort = new AbortController();
    const onprogress = ({ message }) => message === 'begun' && abort.abort();
    await assert.rejects(call('execute_command', { command: 'setsid sleep 605 & echo begun; sleep 605' }, { signal: abort.signal, onprogress }));
    assert.ok(abort.signal.aborted);
    await eventually(async () => (await fields('execute_command', { command: countSleeps(605) })).output === '0\n');
    const meet = (n) => `touch ${n}; until [ $(ls | wc -l) = 16 ]; do sleep 0.05; done; echo ${n}`;
    const numbers = [...Array(16).keys()];
    const results = await Promise.all(numbers.map((n) => fields('execute_command', { command: meet(n) })));
    assert.deepEqual(results.map(({ output }) => Number(output)), numbers);
  });
}

test("the README's config mounts a project", async (t) => {
  const project = scratch();
  writeFileSync(`${project}/in`, 'text');
  const config = block('README.md', 2).replace('/path/to/project', project).replace('node:22-slim', image);
  const { fields } = await connect(t, clients['sdk 1'], JSON.parse(config).mcpServers.hutch);
  await fields('execute_command', { command: 'cp in out' });
  assert.equal(readFileSync(`${project}/out`, 'utf8'), 'text');
});

const run = (server, command) => server.result('tools/call', { name: 'execute_command', arguments: { command } });

test('with an id the sandbox stays, and without one even a signal removes it', async (t) => {
  for (const expected of ['1\n', '2\n']) {
    const server = rawServer(t, 'mcp', '--id', 'kept', '--image', image);
    assert.equal((await run(server, 'echo >>visits; wc -l <visits')).structuredContent.output, expected);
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
