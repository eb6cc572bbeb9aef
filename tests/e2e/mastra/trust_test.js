// Builds, checkpoints, resets, review volumes, secrets and the idle stop, from the package and over MCP.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';

import { buildImage, hutchSandboxProvider } from '@hutch/mastra';

import { box, cli, eventually, hutch, image, onApple, outputOf, scratch, testIf } from './support.js';

test('a snapshot seeds later sandboxes, and never overwrites its own seed', async (t) => {
  const base = box(t);
  assert.equal(base.supportsCheckpoints, true);
  await assert.rejects(base.snapshot('empty'), { code: 'not_found' });
  await outputOf(base, 'echo base >file');
  await base.snapshot();
  assert.deepEqual(await base.checkpoints.list(), []);
  await assert.rejects(base.snapshot(undefined, { withReview: true }), /checkpointName/);
  await base.snapshot('seed');
  for (const expected of ['base\n', 'base\nmore\n']) {
    const session = base.clone({ checkpointName: 'session', seedCheckpointName: 'seed' });
    assert.equal(await outputOf(session, 'cat file; echo more >>file'), expected);
    await session.snapshot();
    await session.destroy();
  }
  assert.equal(await outputOf(box(t, { seedCheckpointName: 'seed' }), 'cat file'), 'base\n');
  await base.destroy();
  assert.deepEqual((await base.checkpoints.list()).map(({ name }) => name), ['seed', 'session']);
  await base.checkpoints.remove('seed');
  await base.checkpoints.remove('session');
  await assert.rejects(base.checkpoints.remove('seed'), { code: 'not_found' });
});

test('a fork inherits from a checkpoint that is saved after the object is made', async (t) => {
  const parent = box(t, { network: 'none', workingDir: '/app' });
  const fork = box(t, { seedCheckpointName: 'offline' });
  await parent.start();
  await parent.snapshot('offline');
  assert.equal(await outputOf(fork, 'pwd; ls /sys/class/net | grep eth; :'), '/app\n');
  assert.equal(fork.workingDirectory, '/app');
  assert.match(fork.getInstructions(), /loopback only/);
  const again = box(t, { ...(await fork.getInfo()).metadata, id: fork.id });
  assert.deepEqual(await again.start(), { outcome: 'connected' });
  await parent.checkpoints.remove('offline');
});

test('buildImage makes an image that a sandbox finds, and passes on what the builder prints', async (t) => {
  const directory = scratch();
  writeFileSync(`${directory}/data`, 'copied\n');
  const lines = [`FROM ${image} AS first`, 'ARG WORD', 'COPY data /data', 'RUN echo "$WORD" | tee /word', 'FROM first', 'RUN echo no $((6 * 7)); false'];
  writeFileSync(`${directory}/Other`, `${lines.join('\n')}\n`);
  let output = '';
  const unfenced = onApple ? { allowPrivate: ['all'] } : {};
  const options = { ...unfenced, tag: 'built', file: `${directory}/Other`, buildArgs: { WORD: 'déjà' }, onOutput: (text) => (output += text) };
  const { digest } = await buildImage(directory, { ...options, target: 'first' });
  assert.match(output, /déjà$/m);
  assert.ok(JSON.parse(cli('images', '--json')).some((listed) => listed.digest === digest));
  const sandbox = box(t, { image: 'built' });
  assert.equal(await outputOf(sandbox, 'cat /data /word'), 'copied\ndéjà\n');
  await sandbox.destroy();
  cli('images', 'rm', 'built');

  await assert.rejects(buildImage(directory, options), { name: 'SandboxExecutionError', message: /no 42/ });
  await assert.rejects(buildImage(directory, { ...options, noCahce: true }), { reason: 'unknown_option' });
  const controller = new AbortController();
  writeFileSync(`${directory}/Dockerfile`, `FROM ${image}\nRUN echo step $((6 * 7)); sleep 600\n`);
  const onOutput = (text) => text.includes('step 42') && controller.abort();
  await assert.rejects(buildImage(directory, { ...unfenced, tag: 'never', onOutput, abortSignal: controller.signal }), { name: 'SandboxAbortError' });
});

test('a reset brings back the files of the checkpoint, and the next command runs the start hook', async (t) => {
  const parent = box(t);
  await outputOf(parent, 'echo old >file');
  await parent.snapshot('base');
  let starts = 0;
  const sandbox = box(t, { seedCheckpointName: 'base', onStart: () => starts++ });
  await outputOf(sandbox, 'echo new >file; touch added');
  await sandbox.checkpoints.remove('base');
  if (process.env.HUTCH_ENGINE === 'embedded') assert.match((await sandbox.review.diff({ paths: ['/workspace/file'] })).patch, /^-old\n\+new\n/m);
  const background = await sandbox.processes.spawn('sleep 600');
  const url = await sandbox.networking.getPortUrl(3000);
  await sandbox.reset();
  assert.equal((await background.wait()).killed, true);
  await assert.rejects(fetch(url));
  assert.deepEqual([sandbox.status, starts], ['stopped', 1]);
  assert.equal(await outputOf(sandbox, 'cat *'), 'old\n');
  assert.equal(starts, 2);
  await sandbox.destroy();
  await assert.rejects(sandbox.reset(), { name: 'SandboxNotReadyError' });
});

test('a snapshot can hold review changes, and a reset drops them only by force', async (t) => {
  const project = scratch();
  writeFileSync(`${project}/a`, 'old\n');
  const sandbox = box(t, { reviewVolumes: { [project]: '/workspace' } });
  await outputOf(sandbox, 'echo new >a');
  await sandbox.snapshot('without');
  await sandbox.snapshot('with', { withReview: true });
  const listed = await sandbox.checkpoints.list();
  assert.deepEqual(listed.map(({ name, hasReviewChanges }) => [name, hasReviewChanges]), [['without', false], ['with', true]]);
  const fork = sandbox.clone({ seedCheckpointName: 'with' });
  assert.equal(await outputOf(fork, 'cat a'), 'new\n');
  await fork.destroy({ force: true });
  for (const { name } of listed) await sandbox.checkpoints.remove(name);

  await assert.rejects(sandbox.reset(), { code: 'unapplied_changes' });
  assert.equal(sandbox.status, 'running');
  await sandbox.reset({ force: true });
  assert.equal(await outputOf(sandbox, 'cat a'), 'old\n');
});

testIf(onApple, "the checkpoints are removed through the sandbox's containerBinary", async (t) => {
  const directory = scratch();
  writeFileSync(`${directory}/wrapper`, `#!/bin/sh\necho "$*" >>${directory}/calls\nexec container "$@"\n`, { mode: 0o755 });
  const sandbox = box(t, { containerBinary: `${directory}/wrapper` });
  await sandbox.start();
  await sandbox.snapshot('wrapped');
  await sandbox.destroy();
  writeFileSync(`${directory}/calls`, '');
  await sandbox.checkpoints.remove('wrapped');
  assert.match(readFileSync(`${directory}/calls`, 'utf8'), /^image /m);
});

test('changes wait for review, and hold up a destroy', async (t) => {
  const project = scratch();
  const options = { reviewVolumes: { [project]: '/workspace' } };
  writeFileSync(`${project}/a`, 'old\n');
  const sandbox = box(t, options);
  await outputOf(sandbox, 'echo né >a; touch b c');
  await assert.rejects(sandbox.destroy(), { code: 'unapplied_changes' });
  assert.equal(sandbox.status, 'running');
  const { digest, changes, patch } = await sandbox.review.diff({ paths: ['a'] });
  assert.match(patch, /^-old\n\+né\n/m);
  assert.deepEqual(changes.map(({ path, status, addedLines }) => [path, status, addedLines]), [['a', 'modified', 1]]);
  const background = await sandbox.processes.spawn('sleep 600');
  await assert.rejects(sandbox.review.apply({ expect: digest }), { code: 'conflict' });
  await assert.rejects(sandbox.review.apply({ paths: [] }), { code: 'invalid' });
  await assert.rejects(sandbox.review.discard({ paths: ['typo'] }), { code: 'not_found' });
  assert.equal((await sandbox.review.apply({ paths: ['a'], expect: digest })).length, 1);
  assert.equal(readFileSync(`${project}/a`, 'utf8'), 'né\n');
  assert.deepEqual((await sandbox.review.discard({ paths: ['b'] })).map(({ path }) => path), ['b']);
  assert.equal(sandbox.status, 'running');
  assert.equal(await background.kill(), true);
  assert.equal(await outputOf(sandbox, 'echo *'), 'a c\n');
  await sandbox.destroy({ force: true });
  assert.deepEqual(readdirSync(project), ['a']);

  const server = spawn(hutch, ['mcp', '--image', image, '--review', `${project}:/workspace`]);
  const params = { name: 'write_file', arguments: { path: 'd', content: 'x' } };
  server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params })}\n`);
  await once(server.stdout, 'data');
  server.stdin.end();
  const [stderr, [status]] = await Promise.all([text(server.stderr), once(server, 'exit')]);
  assert.equal(status, 0);
  const [, id] = /kept sandbox (\S+), for its unapplied changes/.exec(stderr);
  assert.match(cli('diff', '--stat', id), /^added +d/);
  cli('destroy', '--force', id);
});

test('review leaves ignored paths out, merges, and undoes', async (t) => {
  const project = scratch();
  writeFileSync(`${project}/.gitignore`, '*.log\n');
  writeFileSync(`${project}/a`, 'old\n');
  const sandbox = box(t, { reviewVolumes: { [project]: '/workspace' }, onStop: () => assert.fail('the sandbox was stopped') });
  const { review } = sandbox;
  const paths = (changes) => changes.map(({ path }) => path);
  await outputOf(sandbox, 'echo sandbox >a; touch a.log notes.md');
  await outputOf(sandbox, 'rm a');
  assert.deepEqual((await review.history()).map(({ number, command }) => [number, command]), [[1, 'echo sandbox >a; touch a.log notes.md'], [2, 'rm a']]);
  assert.match((await review.diff({ step: 2 })).patch, /^-sandbox$/m);
  assert.deepEqual(paths(await review.undo()), ['a']);
  assert.deepEqual(paths((await review.diff({ ignored: true })).changes), ['a', 'a.log', 'notes.md']);

  writeFileSync(`${project}/a`, 'host\n');
  await assert.rejects(review.apply(), { code: 'conflict' });
  const applied = await review.apply({ exclude: ['*.md'], onConflict: 'markers' });
  assert.deepEqual(applied.map(({ path, conflict }) => [path, conflict]), [['a', true]]);
  assert.deepEqual(applied.leftOut, [{ path: 'a.log', reason: 'ignored' }, { path: 'notes.md', reason: 'excluded' }]);
  assert.match(readFileSync(`${project}/a`, 'utf8'), /^<{7}.*\nhost\n={7}\nsandbox\n>{7}/);
  await review.undo({ apply: true });
  assert.equal(readFileSync(`${project}/a`, 'utf8'), 'host\n');
  assert.ok(paths(await review.discard({ ignored: true })).includes('a.log'));
});

testIf(!onApple, 'commits come back as a branch', async (t) => {
  const project = scratch();
  const commit = 'git -c user.name=Tester -c user.email=tester@example.org commit -q --allow-empty -m';
  execFileSync('sh', ['-c', `git init -q && ${commit} first`], { cwd: project });
  const sandbox = box(t, { image: 'host', reviewVolumes: { [project]: '/workspace' } });
  await outputOf(sandbox, `${commit} second; touch left`);
  assert.partialDeepStrictEqual(await sandbox.review.branch('fix'), { name: 'fix', commitCount: 1, hasUncommittedWork: true });
  assert.equal(execFileSync('git', ['log', '--format=%s', 'fix'], { cwd: project, encoding: 'utf8' }), 'second\nfirst\n');
  await sandbox.destroy({ force: true });
});

test('a sandbox that stopped for being idle wakes with its start hook', async (t) => {
  let starts = 0;
  const sandbox = box(t, { onStart: () => starts++ }).clone({ idleTimeoutMinutes: 0.02 });
  t.after(() => sandbox.destroy());
  await outputOf(sandbox, 'echo kept >file');
  await eventually(async () => (await sandbox.getInfo()).status === 'stopped');
  assert.equal(await outputOf(sandbox, 'cat file'), 'kept\n');
  assert.ok(starts >= 2);
});

test('a secret comes from the environment or from code, rotates, and is in no stored config', async (t) => {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.headers['x-api-key']);
    response.end(request.headers['x-api-key']);
  }).listen(0, '127.0.0.1');
  t.after(() => server.close());
  await once(server, 'listening');
  const secrets = [`TEST_KEY@localhost:${server.address().port}`];
  const ask = (sandbox) => outputOf(sandbox, `wget -qO- --header "X-Api-Key: $TEST_KEY" http://127.0.0.1:${server.address().port}`);
  process.env.TEST_KEY = 'from-environment';
  t.after(() => delete process.env.TEST_KEY);

  assert.match(await ask(box(t, { secrets })), /^hutch-secret-/);
  const sandbox = box(t, { secrets, secretValues: { TEST_KEY: 'from-code' } });
  await ask(sandbox);
  await sandbox.setSecret('TEST_KEY', 'rotated');
  await ask(sandbox);
  await sandbox.stop();
  await ask(sandbox);
  assert.deepEqual(seen, ['from-environment', 'from-code', 'rotated', 'rotated']);
  assert.doesNotMatch(JSON.stringify(await sandbox.getInfo()), /from-code|rotated|TEST_KEY/);
  assert.match(sandbox.getInstructions(), /\$TEST_KEY is a placeholder/);

  // Stored config must not be able to send off a variable of the application.
  if (!onApple) assert.doesNotMatch(hutchSandboxProvider.createSandbox({ image, secrets }).getInstructions(), /TEST_KEY/);
});
