import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { test } from 'node:test';

import { SandboxAbortError } from '@mastra/core/workspace';

import { box, outputOf, scratch } from './support.js';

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

test('errors say their reason, and a result says that its program did not start', async (t) => {
  const sandbox = box(t);
  const { filesystem } = sandbox;
  await sandbox.executeCommand('mkdir full; touch full/file other; ln -s loop loop');
  for (const [name, reason, method, path] of [
    ['IsDirectoryError', 'is_a_directory', 'readFile', 'full'],
    ['NotDirectoryError', 'not_a_directory', 'readdir', 'full/file'],
    ['DirectoryNotFoundError', 'no_such_file', 'readdir', 'missing'],
    ['DirectoryNotFoundError', 'not_a_directory', 'readdir', 'full/file/below'],
    ['DirectoryNotFoundError', 'name_too_long', 'readdir', 'x'.repeat(300)],
    ['DirectoryNotEmptyError', 'directory_not_empty', 'rmdir', 'full'],
    ['HutchError', 'link_loop', 'readFile', 'loop'],
  ])
    await assert.rejects(filesystem[method](path), { name, reason });
  await assert.rejects(filesystem.writeFile('missing/', ''), { name: 'HutchError', code: 'invalid' });
  await assert.rejects(filesystem.moveFile('other', 'full/'), { name: 'IsDirectoryError' });
  await assert.rejects(sandbox.executeCommand('true', [], { cwd: 'full/file' }), { code: 'invalid', reason: 'bad_cwd' });
  assert.partialDeepStrictEqual(await sandbox.executeCommand('missing', ['argument']), { exitCode: 127, notStarted: true });
});

const outcomes = async (calls) => (await Promise.allSettled(calls)).map(({ reason }) => reason?.name ?? 'done').sort();
const oneWinner = (refusal) => [...Array(7).fill(refusal), 'done'];
const eight = (call) => Array.from({ length: 8 }, (_, i) => call(i));

test('only one of several racing calls passes overwrite or expectedMtime', async (t) => {
  const sandbox = box(t, { tmpfs: ['/other'] });
  const { filesystem } = sandbox;
  const overwrite = false;
  await sandbox.ensureRunning();
  const writes = eight((i) => filesystem.writeFile('written', `${i}`, { overwrite }));
  assert.deepEqual(await outcomes(writes), oneWinner('FileExistsError'));
  const { modifiedAt: expectedMtime } = await filesystem.stat('written');
  const rewrites = eight((i) => filesystem.writeFile('written', `${i}`, { expectedMtime }));
  assert.deepEqual(await outcomes(rewrites), oneWinner('StaleFileError'));
  await assert.rejects(filesystem.writeFile('written', '', { overwrite, expectedMtime }), { name: 'StaleFileError' });
  await filesystem.writeFile('missing', '', { expectedMtime });
  const copies = eight(() => filesystem.copyFile('written', 'copied', { overwrite }));
  assert.deepEqual(await outcomes(copies), oneWinner('FileExistsError'));
  for (const place of ['same', '/other']) {
    await sandbox.executeCommand('for i in $(seq 0 7); do echo $i >source$i; done');
    const moves = eight((i) => filesystem.moveFile(`source${i}`, `${place}/moved`, { overwrite }));
    assert.deepEqual(await outcomes(moves), oneWinner('FileExistsError'));
    assert.equal(await outputOf(sandbox, `cat source? ${place}/moved | sort | xargs; ls -A ${place}`), '0 1 2 3 4 5 6 7\nmoved\n');
  }
});

test('expectedMtime takes any time that stat gives', async (t) => {
  const volume = scratch();
  const { filesystem } = box(t, { volumes: { [volume]: '/v' } });
  for (const time of ['1700000000.000999999', '-1.0005']) {
    execFileSync('touch', ['-d', `@${time}`, `${volume}/file`]);
    const { modifiedAt: expectedMtime } = await filesystem.stat('/v/file');
    await filesystem.writeFile('/v/file', time, { expectedMtime });
    assert.equal(await filesystem.readFile('/v/file', { encoding: 'utf8' }), time);
  }
});

test('writes, appends and copies keep hard links, and a merge can skip what exists', async (t) => {
  const sandbox = box(t);
  const { filesystem } = sandbox;
  await sandbox.executeCommand('mkdir -p from/deep to; echo 1 >from/a; echo 2 >from/deep/b; ln -s a from/c; : >to/a; ln to/a twin');
  await filesystem.writeFile('to/a', 'written');
  await filesystem.appendFile('to/a', ' more\n');
  await filesystem.copyFile('from', 'to', { recursive: true, overwrite: false });
  assert.equal(await outputOf(sandbox, 'cat twin to/deep/b; readlink to/c'), 'written more\n2\na\n');
  await filesystem.copyFile('from/deep/b', 'to/a');
  assert.equal(await outputOf(sandbox, 'cat twin'), '2\n');
  await filesystem.copyFile('from', 'to', { recursive: true });
  assert.equal(await outputOf(sandbox, 'cat twin'), '1\n');
});

test('a move to a full filesystem leaves both files', async (t) => {
  const sandbox = box(t);
  await sandbox.executeCommand('seq 100000 >large; echo old >/dev/shm/file; cat /dev/zero >/dev/shm/filler');
  await assert.rejects(sandbox.filesystem.moveFile('large', '/dev/shm/file'), /space/);
  assert.equal(await outputOf(sandbox, 'wc -l <large; cat /dev/shm/file; ls -A /dev/shm'), '100000\nold\nfile\nfiller\n');
});

test('a move onto the same file through another mount is refused', async (t) => {
  const volume = scratch();
  mkdirSync(`${volume}/inner`);
  const sandbox = box(t, { volumes: { [volume]: '/outer', [`${volume}/inner`]: '/inner' } });
  await sandbox.filesystem.writeFile('/inner/file', 'kept');
  await assert.rejects(sandbox.filesystem.moveFile('/inner/file', '/outer/inner/file'), /same file/);
  assert.equal(await outputOf(sandbox, 'cat /inner/file; ls -A /inner'), 'keptfile\n');
});
