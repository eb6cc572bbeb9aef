// Mastra's `lsp` option, with a real language server in the sandbox.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { Workspace } from '@mastra/core/workspace';

import { seenByModel } from './model.js';
import { box, checkout, scratch, withNode } from './support.js';

const modules = `${checkout}/packages/mastra/node_modules`;
const patient = { initTimeout: 60_000, diagnosticTimeout: 9000 };

/** The sandbox has the server under /tools. Its files are in the container, so the host has none of them. */
async function typescriptSandbox(t) {
  const volumes = { ...withNode.volumes, [modules]: '/tools/node_modules:ro' };
  const sandbox = box(t, { ...withNode, volumes, workingDirectory: '/project' });
  await sandbox.executeCommand('[ -e /usr/bin/env ] || { mkdir -p /usr/bin; ln -s /bin/env /usr/bin; }');
  await sandbox.writeFiles([
    { path: 'tsconfig.json', content: '{"compilerOptions": {"strict": true, "lib": ["es5"], "types": []}}' },
    { path: 'src/price.ts', content: '// Prices in €.\nexport function price(count: number): number {\n  return count;\n}\n' },
    { path: 'src/main.ts', content: "import { price } from './price';\nexport const total = price(2);\n" },
  ]);
  return sandbox;
}

function workspaceOf(t, sandbox, lsp) {
  const workspace = new Workspace({ sandbox, filesystem: sandbox.filesystem, lsp });
  t.after(() => workspace.lsp.shutdownAll());
  return workspace;
}

const inspectPrice = ['lsp_inspect', { path: 'src/main.ts', line: 2, match: 'export const total = <<<price(2);' }];

test('one server inspects files of the sandbox, and checks edits for longer than it would wait for its parent', async (t) => {
  const sandbox = await typescriptSandbox(t);
  const workspace = workspaceOf(t, sandbox, sandbox.lspConfig({ ...patient, searchPaths: ['/tools'] }));
  // Mastra gives a query 5 s, which a server that is just starting can exceed on a busy machine.
  await seenByModel(workspace, [inspectPrice]);
  const servers = await sandbox.processes.list();
  assert.partialDeepStrictEqual(servers, [{ running: true }]);
  // The server looks for its parent every 3 s.
  await sleep(3100);
  const [edited, written, inspected] = await seenByModel(workspace, [
    ['edit_file', { path: 'src/main.ts', old_string: 'price(2)', new_string: "price('två')" }],
    ['write_file', { path: '/project/src/other.ts', content: "import { price } from './price';\nexport const name: string = price(1);\n" }],
    inspectPrice,
  ]);
  assert.match(edited, /Errors:\n {2}2:28 - Argument of type 'string' is not assignable to parameter of type 'number'/);
  assert.match(written, /^Wrote \d+ bytes to \/project\/src\/other.ts\n[^]*2:14 - Type 'number' is not assignable/);
  assert.match(inspected.hover.value, /price\(count: number\): number/);
  assert.deepEqual(inspected.definition, [{ location: '/project/src/price.ts:L2:C1', preview: null }]);
  assert.deepEqual(await sandbox.processes.list(), servers);
  await workspace.stop();
  assert.deepEqual(await sandbox.processes.list(), []);
});

test("neither the server nor the model gets the host's file of the same path", async (t) => {
  const directory = scratch();
  writeFileSync(`${directory}/a.ts`, 'export const value = "from the host";\n');
  writeFileSync(`${directory}/b.ts`, 'export const other = "from the host";\n');
  execFileSync('mkfifo', [`${directory}/pipe.ts`]);
  const sandbox = await typescriptSandbox(t);
  await sandbox.writeFiles([
    { path: `${directory}/tsconfig.json`, content: '{"compilerOptions": {"lib": ["es5"], "types": []}}' },
    { path: `${directory}/a.ts`, content: 'export const value = "from the sandbox";\n' },
    { path: `${directory}/b.ts`, content: "import { value } from './a';\nexport const other = value;\n" },
  ]);
  const binaryOverrides = { typescript: '/tools/node_modules/.bin/typescript-language-server --stdio' };
  const workspace = workspaceOf(t, sandbox, sandbox.lspConfig({ ...patient, binaryOverrides }));
  const inspect = (name) => ['lsp_inspect', { path: `${directory}/${name}`, line: 2, match: 'export const other = <<<value;' }];
  // If Mastra opened the host's pipe, it would wait for ever.
  await seenByModel(workspace, [['lsp_inspect', { ...inspect('pipe.ts')[1], path: `~/../..${directory}/pipe.ts` }]]);
  const seen = await seenByModel(workspace, [inspect('pipe.ts'), inspect('b.ts'), inspect('b.ts')]);
  assert.match(seen[2].hover.value, /from the sandbox/);
  assert.deepEqual(seen[2].definition, [{ location: `${directory}/a.ts/:L1:C1`, preview: null }]);
  assert.doesNotMatch(JSON.stringify(seen), /from the host/);
});

test('a path tells the model nothing about the files of the host', async (t) => {
  const directory = scratch();
  writeFileSync(`${directory}/there`, '');
  const sandbox = box(t);
  const resolved = () => ['there', 'absent'].map((name) => sandbox.filesystem.resolveAbsolutePath(`${directory}/${name}`).replace(name, ''));
  assert.deepEqual(resolved(), [`${directory}/`, `${directory}/`]);
  sandbox.lspConfig();
  assert.deepEqual(resolved(), [`/.hutch/..${directory}/`, `/.hutch/..${directory}/`]);
  await sandbox.executeCommand('true');
  assert.match(sandbox.filesystem.resolveAbsolutePath('~/a'), /\/root\/a$/);
});

test('a server that is missing or prints nonsense is reported at once, and the edit stands', async (t) => {
  const warn = t.mock.method(console, 'warn', () => undefined);
  const sandbox = box(t);
  const binaryOverrides = { go: String.raw`read line; printf 'Content-Length: 1\r\n\r\n?'; cat >/dev/null` };
  const workspace = workspaceOf(t, sandbox, sandbox.lspConfig({ initTimeout: 600_000, binaryOverrides }));
  const seen = await seenByModel(workspace, ['a.py', 'a.go'].map((path) => ['write_file', { path, content: 'x' }]));
  assert.deepEqual(seen, ['Wrote 1 bytes to a.py', 'Wrote 1 bytes to a.go']);
  const [python, go] = warn.mock.calls.map((call) => call.arguments[0]);
  assert.match(python, /exited in the sandbox with the code 127: .*pyright-langserver: not found/);
  assert.match(go, /output is not valid/);
  assert.deepEqual(await sandbox.processes.list(), []);
});

test('the messages of another client pass unchanged', async (t) => {
  const { processes } = box(t);
  const body = JSON.stringify({ id: 0, method: 'initialize', params: { processId: process.pid } });
  const header = `Content-Length: ${body.length}\r\n\r\n`;
  for (const writes of [[header, body], [header]]) {
    const { reader, writer } = await processes.spawn('cat');
    for (const part of writes) writer.write(part);
    writer.end();
    assert.equal(await text(reader), writes.join(''));
  }
  const handle = await processes.spawn('cat');
  await new Promise((resolve) => handle.writer.write(header, resolve));
  await handle.sendStdin(body);
  await handle.closeStdin();
  assert.equal((await handle.wait()).stdout, header + body);
});
