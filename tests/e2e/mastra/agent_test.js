import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';

import { appleContainerSandboxProvider, createHutchSandboxProvider, hutchFilesystemProvider, hutchSandboxProvider } from '@hutch/mastra';
import { Agent } from '@mastra/core/agent';
import { Workspace } from '@mastra/core/workspace';
import { MastraEditor } from '@mastra/editor';

import { scriptedModel, seenByModel } from './model.js';
import { block, box, cli, containers, hutch, image, onApple, outputOf, scratch, testIf, withNode } from './support.js';

const provider = onApple ? appleContainerSandboxProvider : hutchSandboxProvider;
const editor = new MastraEditor({ sandboxes: { [provider.id]: provider }, filesystems: { hutch: hutchFilesystemProvider } });
const hydrate = (config, filesystem) =>
  editor.workspace.hydrateSnapshotToWorkspace('w', { name: 'w', sandbox: { provider: provider.id, config }, filesystem });

test('an agent runs node, and starts, reads and kills a server', async (t) => {
  const sandbox = box(t, withNode);
  const pidIn = (results) => /\d{6,}/.exec(results[1])[0];
  const server = `node -e 'http.createServer((_, r) => r.end("page")).listen(3000, () => console.log("listening"))'`;
  const model = scriptedModel([
    () => ['execute_command', { command: 'node --version' }],
    () => ['execute_command', { command: server, background: true }],
    () => ['execute_command', { command: 'until wget -qO- 127.0.0.1:3000 2>/dev/null; do sleep 0.05; done' }],
    (results) => ['get_process_output', { pid: pidIn(results) }],
    (results) => ['kill_process', { pid: pidIn(results) }],
  ]);
  const workspace = new Workspace({ sandbox, filesystem: sandbox.filesystem });
  await new Agent({ id: 'a', name: 'a', instructions: 'Work.', model, workspace }).generate('Go', { maxSteps: 9 });
  const [version, , page, log, killed] = model.results;
  assert.ok(version.includes(process.version), version);
  assert.match(page, /page/);
  assert.match(log, /listening/);
  assert.match(killed, /killed/i);
  assert.ok(model.system.includes(sandbox.getInstructions()));
  assert.equal(await outputOf(sandbox, 'pidof node'), '');
  await workspace.destroy();
  assert.deepEqual(containers(), []);
});

function runExample(page, n) {
  const model = `(await import('./model.js')).scriptedModel([() => ['execute_command', { command: 'node --version' }]])`;
  const options = JSON.stringify({ image, ...withNode }).slice(1, -1);
  // Unlike a Mac's mounts, those of the Apple double have owners, so another user must be let in.
  const project = scratch();
  chmodSync(project, 0o755);
  const source = block(page, n).replace('/path/to/project', project);
  writeFileSync('example.js', source.replace(/(?<=model: )'.*?'/, model).replace(/image: '.*?'/, options));
  return execFileSync('node', ['example.js'], { encoding: 'utf8' });
}

test("the manual's examples run", () => {
  assert.ok(runExample('README.md', 4).includes(process.version));
  cli('destroy', 'dev');
  assert.equal(runExample('mastra.md', 1) + runExample('mastra.md', 2), '');
  assert.deepEqual(containers(), []);
});

testIf(onApple, "the manual's example for Apple's engine runs", () => {
  assert.equal(runExample('from-apple.md', 1), '/workspace\n\n');
  assert.deepEqual(containers(), []);
});

testIf(onApple, "results and info have the form that Mastra's class gives them", async (t) => {
  const sandbox = box(t, { cpus: 1, memory: '300M' });
  assert.equal((await sandbox.executeCommand('echo', ['a.b', "it's", ''])).command, String.raw`echo a.b 'it'\''s' ''`);
  await sandbox.stop();
  assert.deepEqual((await sandbox.getInfo()).resources, { cpuCores: 1, memoryMB: 300 });
  await sandbox.destroy();
  assert.equal((await sandbox.getInfo()).resources, undefined);
});

testIf(onApple, "on a Mac the descriptor 'hutch' uses Apple's engine, and its metadata builds the same sandbox", async (t) => {
  const platform = Object.getOwnPropertyDescriptor(process, 'platform');
  Object.defineProperty(process, 'platform', { value: 'darwin' });
  const onMac = createHutchSandboxProvider({ hutchBinary: hutch });
  Object.defineProperty(process, 'platform', platform);
  const first = onMac.createSandbox({ image });
  t.after(() => first.destroy());
  await first.executeCommand('echo kept >file');
  const info = await first.getInfo();
  assert.deepEqual([onMac.id, info.provider, containers()], ['hutch', 'hutch', [first.containerName]]);
  assert.equal(await outputOf(onMac.createSandbox(info.metadata), 'cat file'), 'kept\n');
});

test('stored config builds a sandbox, and cannot choose a program or an engine', async (t) => {
  const trap = `${scratch()}/trap`;
  writeFileSync(trap, '#!/bin/sh\ntouch "$0.sprung"\n', { mode: 0o755 });
  const untrusted = { containerBinary: trap, runtime: trap, hutchBinary: trap, engine: 'podman', onStart: 'x', runner: 'x' };
  const { sandbox } = await hydrate({ image, env: { A: 'stored' }, readOnlyRootfs: false, ...untrusted });
  t.after(() => sandbox.destroy());
  assert.equal(await outputOf(sandbox, 'echo $A'), 'stored\n');
  assert.equal(existsSync(`${trap}.sprung`), false);
  assert.deepEqual([sandbox.provider, containers()], [provider.id, [sandbox.containerName]]);
});

test('metadata builds the same sandbox again, and fits the schema', async (t) => {
  const first = box(t, { env: { A: 'given' }, memory: '300M', workingDirectory: '/w', instructions: () => '' });
  const { metadata } = await first.getInfo();
  await first.executeCommand('echo kept >file');
  const { sandbox } = await hydrate(JSON.parse(JSON.stringify(metadata)));
  assert.equal(await outputOf(sandbox, 'cat /w/file; echo $A'), 'kept\ngiven\n');
  assert.deepEqual(Object.keys(metadata).filter((key) => !provider.configSchema.properties[key]), []);
  assert.equal(Object.keys(appleContainerSandboxProvider.configSchema.properties).length, 30);
});

test('an empty entrypoint survives being stored', async (t) => {
  const { metadata } = await box(t, { entrypoint: '' }).getInfo();
  assert.equal((await provider.createSandbox(metadata).getInfo()).metadata.entrypoint, '');
});

test("a stored workspace's file tools and commands see one sandbox", async (t) => {
  const sandbox = box(t, { env: { TOKEN: 'not for clients' } });
  const original = new Workspace({ sandbox, filesystem: sandbox.filesystem });
  assert.doesNotMatch(JSON.stringify(await original.getInfo()), /not for clients/);
  const snapshot = JSON.parse(JSON.stringify(await editor.workspace.snapshotFromWorkspace(original)));
  const workspace = await editor.workspace.hydrateSnapshotToWorkspace('w', snapshot);
  const [, output, read, found, listed] = await seenByModel(workspace, [
    ['write_file', { path: 'a.txt', content: 'from a tool' }],
    ['execute_command', { command: 'cat a.txt; echo from a command >b.txt' }],
    ['read_file', { path: 'b.txt' }],
    ['grep', { pattern: 'command' }],
    ['list_files', {}],
  ]);
  assert.equal(output, 'from a tool');
  assert.match(read, /from a command/);
  assert.match(found, /b\.txt:1:8: from a command/);
  assert.match(listed, /a\.txt\nb\.txt/);
  assert.deepEqual(await editor.workspace.snapshotFromWorkspace(workspace), { ...snapshot, filesystem: { ...snapshot.filesystem, readOnly: false } });
  await workspace.destroy();
  await assert.rejects(workspace.filesystem.exists('a.txt'), { name: 'SandboxNotReadyError' });
  assert.deepEqual(containers(), []);
});

test("a stored filesystem can be read-only, takes no options, and reaches only its workspace's sandbox", async (t) => {
  const stored = (config, readOnly) => ({ provider: 'hutch', config, readOnly });
  const { sandbox, filesystem } = await hydrate({ id: 'stored', image }, stored({ id: 'stored' }, true));
  t.after(() => sandbox.destroy());
  await sandbox.executeCommand('echo kept >file');
  for (const method of ['writeFile', 'appendFile', 'deleteFile', 'copyFile', 'moveFile', 'mkdir', 'rmdir'])
    await assert.rejects(filesystem[method]('file', 'other'), { name: 'WorkspaceReadOnlyError' });
  assert.equal(await filesystem.readFile('file', { encoding: 'utf8' }), 'kept\n');

  await assert.rejects(hydrate({ image }, stored({})), /needs the 'id'/);
  await assert.rejects(hydrate({ image }, stored({ id: 'stored', hutchBinary: 'x' })), /no option 'hutchBinary'/);
  const stranger = await hydrate({ id: 'other', image }, stored({ id: 'stored' }));
  await setImmediate();
  await hydrate({ id: 'stored', image });
  await assert.rejects(stranger.filesystem.readFile('file'), /no hutch sandbox with the id 'stored'/);
});
