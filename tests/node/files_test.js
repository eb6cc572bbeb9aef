import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';

import { SandboxAbortError } from '@mastra/core/workspace';

import { box, outputOf } from './support.js';

test('writeFiles takes text and bytes, makes parents and applies modes', async (t) => {
  const sandbox = box(t);
  const large = randomBytes(5 << 20);
  await sandbox.writeFiles([
    { path: 'a/b/run', content: 'old', mode: 0o600 },
    { path: '/tmp/large', content: large },
    { path: 'empty', content: '' },
  ]);
  await sandbox.writeFiles([{ path: 'a/b/run', content: '#!/bin/sh\necho né', mode: 0o750 }]);
  assert.equal(await outputOf(sandbox, 'a/b/run; stat -c %a a/b/run; wc -c <empty'), 'né\n750\n0\n');
  assert.ok(large.equals(await sandbox.filesystem.readFile('/tmp/large')));
  await assert.rejects(sandbox.writeFiles([{ path: 'x', content: '', mode: 0o4755 }]), /mode/);
  await assert.rejects(sandbox.writeFiles([{ path: '/proc/none/x', content: large }]), /proc/);
});

test('an abort of writeFiles rejects, and leaves the old file', async (t) => {
  const sandbox = box(t);
  await sandbox.writeFiles([{ path: 'file', content: 'old' }]);
  const files = [{ path: 'file', content: Buffer.alloc(1 << 30) }];
  await assert.rejects(sandbox.writeFiles(files, { abortSignal: AbortSignal.abort() }), SandboxAbortError);
  await assert.rejects(sandbox.writeFiles(files, { abortSignal: AbortSignal.timeout(20) }), SandboxAbortError);
  assert.equal(await outputOf(sandbox, 'cat file'), 'old');
});

test('the filesystem reads, writes, lists, copies and moves', async (t) => {
  const sandbox = box(t, { tmpfs: ['/other'] });
  const { filesystem } = sandbox;
  await filesystem.writeFile('src/deep/a.ts', 'one');
  await filesystem.appendFile('src/deep/a.ts', new TextEncoder().encode(' two'));
  await filesystem.copyFile('src/deep/a.ts', 'src/b.txt');
  await sandbox.executeCommand('ln -s deep src/link');
  await filesystem.copyFile('src', 'copy', { recursive: true });
  await filesystem.moveFile('copy', '/other/moved');
  await filesystem.moveFile('/other/moved/b.txt', '/other/moved/c.txt');
  assert.equal(await filesystem.readFile('/other/moved/link/a.ts', { encoding: 'utf8' }), 'one two');
  const names = async (options) => (await filesystem.readdir('/other/moved', options)).map(({ name }) => name).sort();
  assert.deepEqual(await names(), ['c.txt', 'deep', 'link']);
  assert.deepEqual(await names({ recursive: true, extension: 'ts' }), ['deep', 'deep/a.ts', 'link']);
  assert.partialDeepStrictEqual(await filesystem.stat('src/b.txt'), { name: 'b.txt', type: 'file', size: 7 });
  await filesystem.deleteFile('src/link');
  await filesystem.rmdir('src', { recursive: true });
  await filesystem.mkdir('made/here');
  assert.equal(await outputOf(sandbox, 'find .'), '.\n./made\n./made/here\n');
});

test("the filesystem throws Mastra's errors", async (t) => {
  const { filesystem } = box(t, { user: 'agent' });
  await filesystem.writeFile('full/file', 'text');
  const { modifiedAt } = await filesystem.stat('full/file');
  await filesystem.writeFile('full/file', 'new', { expectedMtime: modifiedAt });
  for (const [name, method, ...words] of [
    ['FileNotFoundError', 'readFile', 'missing'],
    ['FileNotFoundError', 'deleteFile', 'missing'],
    ['FileNotFoundError', 'moveFile', 'missing', 'x'],
    ['IsDirectoryError', 'readFile', 'full'],
    ['IsDirectoryError', 'writeFile', 'full', ''],
    ['IsDirectoryError', 'deleteFile', 'full'],
    ['IsDirectoryError', 'copyFile', 'full', 'x'],
    ['NotDirectoryError', 'readdir', 'full/file'],
    ['DirectoryNotFoundError', 'rmdir', 'missing'],
    ['DirectoryNotFoundError', 'writeFile', 'missing/x', '', { recursive: false }],
    ['DirectoryNotEmptyError', 'rmdir', 'full'],
    ['FileExistsError', 'writeFile', 'full/file', '', { overwrite: false }],
    ['FileExistsError', 'mkdir', 'full/file'],
    ['StaleFileError', 'writeFile', 'full/file', '', { expectedMtime: new Date(0) }],
    ['PermissionError', 'writeFile', '/etc/passwd', ''],
  ])
    await assert.rejects(filesystem[method](...words), { name }, `${method} ${words[0]}`);
  await filesystem.deleteFile('missing', { force: true });
  assert.equal(await filesystem.exists('full/file/below'), false);
});
