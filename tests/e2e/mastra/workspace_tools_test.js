// What a model gets from Mastra's own tools. Where Mastra's LocalFilesystem does the same work, it is the oracle.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';

import { LocalFilesystem, UnsupportedGrepPatternError, Workspace } from '@mastra/core/workspace';

import { seenByModel } from './model.js';
import { box, checkout, cli, eventually, outputOf, rawServer, scratch, testIf } from './support.js';

const png = Buffer.from('iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==', 'base64');
const whole = { maxOutputTokens: 1e9 };
const tools = { mastra_workspace_grep: whole, mastra_workspace_list_files: whole };
const workspaceOf = (sandbox) => new Workspace({ sandbox, filesystem: sandbox.filesystem, tools });

/** A part of hutch's own source, with the files that make a search or a listing go wrong. */
function makeRepository() {
  const root = scratch();
  for (const part of ['.gitignore', 'include', 'src/base', 'docs/serve.md', 'packages/mastra/src'])
    cpSync(`${checkout}/${part}`, `${root}/${part}`, { recursive: true });
  const files = {
    'build/many.txt': 'needle\n'.repeat(1500),
    'node_modules/a/index.js': 'needle\n',
    '.git/config.txt': 'needle\n',
    '.hidden/a.txt': 'needle\n',
    'odd/.gitignore': '*.log\n!kept.log\n',
    'odd/dropped.log': 'needle\n',
    'odd/kept.log': 'needle\n',
    'odd/crlf.txt': '\ufeffneedle\r\n\r\nneedle two\r\n',
    'odd/unicode.txt': '😀 é needle\néneedle\nÉCOLE \u212a 日本語\nneedle',
    'odd/latin1.txt': Buffer.from('caf\xe9 needle\n', 'latin1'),
    'odd/long.txt': `${'x'.repeat(300_000)} needle\n`,
    'odd/[a] *b.txt': 'a.b+c {x} needle\n',
    'odd/picture.png': png,
    'odd/archive.zip': 'PK\0',
  };
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(`${root}/${name}`), { recursive: true });
    writeFileSync(`${root}/${name}`, content);
  }
  mkdirSync(`${root}/odd/empty`);
  symlinkSync('../include', `${root}/odd/to-directory`);
  symlinkSync('nowhere', `${root}/odd/dangling`);
  return root;
}

/** Checks that the model gets the same from the sandbox as from the host. It gives those results. */
async function sameAsLocal(sandbox, root, calls) {
  const expected = await seenByModel(new Workspace({ filesystem: new LocalFilesystem({ basePath: root }), tools }), calls);
  const seen = await seenByModel(workspaceOf(sandbox), calls);
  assert.equal(seen.length, calls.length);
  for (const [i, call] of calls.entries()) assert.deepEqual({ call, result: seen[i] }, { call, result: expected[i] });
  return seen;
}

const root = makeRepository();
const repositoryBox = (t) => box(t, { volumes: { [root]: '/workspace:ro' } });

test('read_file shows a picture as a picture, and no bytes of an archive', async (t) => {
  const calls = ['odd/picture.png', 'odd/archive.zip', 'odd/crlf.txt'].map((path) => ['read_file', { path }]);
  const [picture, archive] = await sameAsLocal(repositoryBox(t), root, calls);
  assert.partialDeepStrictEqual(picture[1], { mediaType: 'image/png', data: png.toString('base64') });
  assert.match(archive, /binary file not readable as text/);
});

test('list_files gives what it does on the host, without a call for each directory', async (t) => {
  const sandbox = repositoryBox(t);
  const readdir = t.mock.method(sandbox.filesystem, 'readdir');
  const inputs = [
    {},
    { maxDepth: 9, showHidden: true },
    { maxDepth: 9, respectGitignore: false },
    { maxDepth: 1.5, dirsOnly: true },
    { path: 'odd' },
    { path: 'src/' },
    { path: 'odd/to-directory' },
    { path: 'node_modules' },
    { path: 'packages', maxDepth: 9, pattern: '**/s*.ts' },
  ];
  await sameAsLocal(sandbox, root, inputs.map((input) => ['list_files', input]));
  assert.equal(readdir.mock.callCount(), 0);
  await assert.rejects(sandbox.filesystem.walk('missing'), { name: 'DirectoryNotFoundError' });
  await assert.rejects(sandbox.filesystem.walk('odd/kept.log'), { name: 'NotDirectoryError' });
});

test('grep gives what it does on the host, without reading every file', async (t) => {
  const sandbox = repositoryBox(t);
  const readdir = t.mock.method(sandbox.filesystem, 'readdir');
  const inputs = [
    // The ignored build/many.txt comes first, and has more matches than the tool asks for.
    { pattern: 'needle' },
    { pattern: 'needle', path: 'build' },
    { pattern: 'needle', path: '**/node_modules/**/*.js' },
    { pattern: 'needle', includeHidden: true, maxCount: 1 },
    { pattern: 'needle$', path: 'odd/', contextLines: 2 },
    { pattern: String.raw`\bneedle\s`, path: 'odd' },
    { pattern: String.raw`^\w+needle|caf.`, path: 'odd' },
    { pattern: 'ne+dle t?wo', path: 'odd' },
    { pattern: 'école k|日本', caseSensitive: false },
    { pattern: String.raw`a\.b\+c {x}` },
    { pattern: String.raw`(?<!int )hutch_(sandbox|file)_\w+(?=\()`, path: '**/*.h', contextLines: 1 },
    { pattern: 'HUTCHERROR', caseSensitive: false, path: 'packages/**/*.ts' },
  ];
  const [first] = await sameAsLocal(sandbox, root, inputs.map((input) => ['grep', input]));
  assert.match(first, /odd\/unicode.txt:1:6: 😀 é needle/);
  assert.equal(readdir.mock.callCount(), 0);
  const options = { pattern: 'needle', path: 'build/many.txt', caseSensitive: true, includeHidden: false, maxTotalMatches: 1 };
  assert.deepEqual(await sandbox.filesystem.grep(options), [{ path: 'many.txt', matches: [{ line: 1, column: 0, text: 'needle' }] }]);
});

test("a pattern that the sandbox cannot narrow down takes Mastra's own search", async (t) => {
  const sandbox = repositoryBox(t);
  const patterns = [String.raw`(e)\1dle`, String.raw`\x6eeedle`, '^$', 'needle|[^ -~]{3}'];
  await sameAsLocal(sandbox, root, patterns.map((pattern) => ['grep', { pattern, path: 'odd' }]));
  for (const pattern of patterns)
    await assert.rejects(sandbox.filesystem.grep({ pattern, path: '.', caseSensitive: true }), UnsupportedGrepPatternError);
});

test('grep misses nothing among very many files, and the model hears of one that cannot be read', async (t) => {
  const sandbox = box(t, { user: 'agent' });
  await sandbox.executeCommand(`mkdir node_modules src; for i in $(seq 1001); do echo needle >node_modules/$i.js; done
    echo needle >z.js; echo needle >src/locked.js; chmod 0 src/locked.js`);
  const [many, locked] = await seenByModel(workspaceOf(sandbox), [
    ['grep', { pattern: 'needle', path: '*.js' }],
    ['grep', { pattern: 'needle', path: 'src' }],
  ]);
  assert.match(many, /z\.js:1:1: needle/);
  assert.match(locked, /1 path skipped: read error/);
});

test('random patterns match the lines that JavaScript matches', async (t) => {
  let state = 1;
  const pick = (choices) => choices[(state = (state * 48271) % 0x7fffffff) % choices.length];
  const characters = [...'aabbAB  é É😀.-{}|(\r\u212akſs'];
  const atoms = [...'aaabbbAks é😀.^$-{}', ...String.raw`\. \| \( \w \W \b \s \r \- [ab] [^a] [|)] [\]a] []`.split(' ')];
  const several = (counts, make) => Array.from({ length: pick(counts) }, make);
  const atom = (depth) => (depth < 2 && pick([0, 0, 0, 1]) ? `(${pick(['', '?:', '?=', '?!', '?<!'])}${pattern(depth + 1)})` : pick(atoms));
  const term = (depth) => atom(depth) + pick(['', '', '', '', '', '?', '*', '+', '+?', '{0,2}', '{2}']);
  const pattern = (depth) => several([1, 1, 2], () => several([1, 2, 3], () => term(depth)).join('')).join('|');

  const files = Array.from({ length: 30 }, (_, i) => ({ path: `${i + 10}`, content: several([2, 4, 7], () => pick(characters)).join('') }));
  const sandbox = box(t);
  await sandbox.writeFiles(files);
  for (let searches = 0; searches < 150; ) {
    const options = { pattern: pattern(0), path: '.', caseSensitive: pick([true, false]) };
    const found = await sandbox.filesystem.grep(options).catch((error) => assert.ok(error instanceof UnsupportedGrepPatternError, error));
    if (!found) continue;
    searches++;
    const regex = new RegExp(options.pattern, options.caseSensitive ? '' : 'i');
    const expected = files.filter(({ content }) => regex.test(content));
    assert.deepEqual(found.map(({ path }) => path), expected.map(({ path }) => path), String(regex));
  }
});

test('a path means the same to the library, the filesystem, writeFiles, cwd and the tools', async (t) => {
  const sandbox = box(t, { env: { HOME: '/tmp/home' }, tmpfs: ['/other'] });
  const { filesystem } = sandbox;
  await sandbox.executeCommand('mkdir -p /tmp/home/x /tmp/far/inner d; ln -s /tmp/far/inner link');
  const server = rawServer(t, 'serve');
  const { sandbox: opened } = await server.result('sandbox.open', { id: sandbox.id });
  const meanings = {
    '.': '/workspace',
    'd/': '/workspace/d',
    './d//.': '/workspace/d',
    '..': '/',
    '/': '/',
    '/tmp': '/tmp',
    link: '/tmp/far/inner',
    'link/..': '/tmp/far',
    '~': '/tmp/home',
    '~/x': '/tmp/home/x',
  };
  for (const [i, [path, meant]] of Object.entries(meanings).entries()) {
    const file = `${path.replace(/\/$/, '')}/file${i}.txt`;
    await sandbox.writeFiles([{ path: file, content: `content ${i}` }]);
    assert.equal(await outputOf(sandbox, `cat ${meant}/file${i}.txt`), `content ${i}`);
    assert.equal((await server.result('file.realpath', { sandbox: opened, path })).path, meant);
    const read = await server.result('tool.call', { sandbox: opened, name: 'read_file', arguments: { path: file } });
    assert.ok(read.text.includes(`content ${i}`), read.text);
    assert.equal(await filesystem.realpath(path), meant);
    assert.equal(await outputOf(sandbox, 'pwd -P', { cwd: path }), `${meant}\n`);
    await filesystem.writeFile(file, 'again');
    assert.equal(await filesystem.realpath(filesystem.resolveAbsolutePath(file)), await filesystem.realpath(file));
    for (const entries of [await filesystem.readdir(path), await filesystem.walk(path, { maxDepth: 1 })])
      assert.ok(entries.some(({ name }) => name === `file${i}.txt`), path);
  }
  assert.equal(filesystem.resolveAbsolutePath('./d//new'), '/workspace/d/new');
  await assert.rejects(filesystem.rmdir('~', { recursive: true }), /is the home directory/);
  await filesystem.copyFile('~/x', '~/copy', { recursive: true });
  await filesystem.moveFile('~/copy', '/other/moved');
  assert.equal(await outputOf(sandbox, 'ls /other/moved'), 'file9.txt\n');

  const pwd = (cwd, background) => ['execute_command', { command: 'pwd -P', cwd, background }];
  const seen = await seenByModel(workspaceOf(sandbox), [pwd(), pwd('d/'), pwd('~/x'), pwd('~', true), waitForLast, ['grep', { pattern: 'again', path: '~/x' }]]);
  assert.deepEqual(seen.slice(0, 3), ['/workspace\n', '/workspace/d\n', '/tmp/home/x\n']);
  assert.match(seen[4], /^\/tmp\/home\n/);
  assert.match(seen[5], /~\/x\/file9.txt:1:1: again/);
  assert.match((await seenByModel(workspaceOf(sandbox), [['list_files', { path: '' }]]))[0], /write \. for the working directory/);
  await sandbox.executeCommand('mkdir ./~');
  assert.equal(await outputOf(sandbox, 'pwd', { cwd: '/workspace/~' }), '/workspace/~\n');
});

test('commands of a fork start where its file tools do, from the first call', async (t) => {
  const parent = box(t, { workingDir: '/app' });
  await parent.start();
  await parent.snapshot('app');
  const fork = box(t, { seedCheckpointName: 'app' });
  assert.deepEqual(await seenByModel(workspaceOf(fork), [['execute_command', { command: 'pwd' }]]), ['/app\n']);
  await parent.checkpoints.remove('app');
});

function waitForLast(results) {
  return ['get_process_output', { pid: /PID: (\d+)/.exec(results.at(-1))[1], wait: true }];
}

test('the model is told of a timeout, and a program gets only what the command wrote', async (t) => {
  const sandbox = box(t);
  const slow = { command: 'sleep 600', timeout: 0.2 };
  await sandbox.start();
  const pid = cli('spawn', '--timeout', '100ms', sandbox.id, '--', 'sleep 600').trim();
  const [foreground, , background, earlier, own] = await seenByModel(workspaceOf(sandbox), [
    ['execute_command', slow],
    ['execute_command', { ...slow, background: true }],
    waitForLast,
    ['get_process_output', { pid, wait: true }],
    ['execute_command', { command: 'exit 124' }],
  ]);
  for (const seen of [foreground, background]) assert.match(seen, /timed out after 0.2 s[^]*Exit code: 124/);
  assert.match(earlier, /timed out after [\d.]+ s/);
  assert.equal(own, 'Exit code: 124');
  const options = { timeout: 100, abortSignal: t.signal, onStdout: assert.fail, onStderr: assert.fail };
  const handle = await sandbox.processes.spawn('sleep 600', options);
  for (const result of [await handle.wait(), handle, await sandbox.executeCommand('sleep 600', [], options)])
    assert.equal(result.stderr, '');
});

test('the model is told of a stop', async (t) => {
  const sandbox = box(t);
  const stopped = eventually(() => sandbox.filesystem.exists('begun')).then(() => sandbox.stop());
  const [, foreground, background] = await seenByModel(workspaceOf(sandbox), [
    ['execute_command', { command: 'sleep 600', background: true }],
    ['execute_command', { command: 'printf partial >&2; touch begun; sleep 600' }],
    (results) => stopped.then(() => waitForLast(results.slice(0, 1))),
  ]);
  assert.match(foreground, /partial\n\[The command was killed because the sandbox stopped/);
  assert.match(background, /because the sandbox stopped/);
});

testIf(process.env.HUTCH_TEST_TRAITS.split(' ').includes('limits'), 'the model is told that memory ran out', async (t) => {
  const hog = { command: 'exec dd if=/dev/zero of=/dev/null bs=400M count=1' };
  const [foreground, , background] = await seenByModel(workspaceOf(box(t, { memory: '200M' })), [
    ['execute_command', hog],
    ['execute_command', { ...hog, background: true }],
    waitForLast,
  ]);
  for (const seen of [foreground, background]) assert.match(seen, /ran out of memory[^]*Exit code: 137/);
});

const commandsInHistory = async (sandbox) =>
  (await sandbox.review.history()).filter(({ kind }) => kind === 'command').map(({ command }) => command);

/** Makes a sandbox with a review volume in which a file keeps growing. Every scan then finds a change, so a second scan would be a second step. */
async function boxWithWriter(t) {
  const sandbox = box(t, { reviewVolumes: { [scratch()]: '/workspace' } });
  await sandbox.processes.spawn('while :; do printf . >>growing; usleep 200; done');
  await eventually(() => sandbox.filesystem.exists('growing'));
  return sandbox;
}

test('each tool that writes is one step, and one that reads is none', async (t) => {
  const sandbox = await boxWithWriter(t);
  await seenByModel(workspaceOf(sandbox), [
    ['write_file', { path: 'src/a.js', content: 'one' }],
    ['read_file', { path: 'src/a.js' }],
    ['edit_file', { path: 'src/a.js', old_string: 'one', new_string: 'two' }],
    ['grep', { pattern: 'two' }],
    ['list_files', { path: '.' }],
    ['file_stat', { path: 'src' }],
    ['mkdir', { path: 'empty' }],
    ['execute_command', { command: 'touch b', cwd: 'src' }],
    ['delete', { path: 'src', recursive: true }],
  ]);
  assert.deepEqual(await commandsInHistory(sandbox), ['write src/a.js', 'write src/a.js', 'mkdir empty', 'touch b', 'remove src']);
  await sandbox.destroy({ force: true });
});

test('a call of the filesystem or a process is one step, however many requests it takes', async (t) => {
  const sandbox = await boxWithWriter(t);
  const { filesystem, processes } = sandbox;
  await sandbox.writeFiles([{ path: 'src/a', content: 'a' }, { path: 'src/b c', content: 'b' }]);
  await filesystem.copyFile('src', 'new/copy', { recursive: true });
  await filesystem.copyFile('src', 'new', { recursive: true });
  await filesystem.moveFile('src', '/tmp/moved');
  await assert.rejects(filesystem.moveFile('missing', 'other'));
  await (await processes.spawn('touch ended')).wait();
  const server = await processes.spawn('touch killed; sleep 600');
  await eventually(() => filesystem.exists('killed'));
  await server.kill();
  await processes.list();
  assert.deepEqual(await commandsInHistory(sandbox), [
    "write src/a 'src/b c'",
    'copy src new/copy',
    'copy src new',
    'move src /tmp/moved',
    'touch ended',
    'touch killed; sleep 600',
  ]);
  await sandbox.destroy({ force: true });
});
