// Calls every method of `hutch serve`, and compares each real message with what `describe` publishes.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { test } from 'node:test';

import { image, rawServer, scratch } from './support.js';

const encode = (text) => Buffer.from(text).toString('base64');

function hasType(value, type) {
  if (type === 'integer') return Number.isInteger(value);
  if (type === 'null') return value === null;
  if (type === 'array') return Array.isArray(value);
  return typeof value === type && value !== null && !Array.isArray(value);
}

/** Lists the ways in which a value differs from its schema. Unlike JSON Schema, it allows no field that is not listed. */
function differences(value, schema, shapes, path = '') {
  if (schema.$ref) return differences(value, shapes[schema.$ref.replace('#/$defs/', '')], shapes, path);
  if (schema.anyOf) {
    const alternatives = schema.anyOf.map((alternative) => differences(value, alternative, shapes, path));
    return alternatives.some((found) => found.length === 0) ? [] : alternatives[0];
  }
  if (![schema.type].flat().some((type) => hasType(value, type))) return [`${path} is not of type ${schema.type}`];
  if (schema.enum && !schema.enum.includes(value)) return [`${path} has the unlisted value ${value}`];
  if (schema.contentEncoding && Buffer.from(value, 'base64').toString('base64') !== value) return [`${path} is not base64`];
  if (schema.type === 'array') return value.flatMap((item, i) => differences(item, schema.items, shapes, `${path}[${i}]`));
  if (schema.type !== 'object') return [];
  const found = (schema.required ?? []).filter((name) => !(name in value)).map((name) => `${path}.${name} is missing`);
  for (const [name, member] of Object.entries(value)) {
    const memberSchema = schema.properties?.[name] ?? schema.additionalProperties;
    if (memberSchema) found.push(...differences(member, memberSchema, shapes, `${path}.${name}`));
    else if (schema.properties) found.push(`${path}.${name} is not described`);
  }
  return found;
}

/** A server whose every request and answer is checked. `unused` holds the names that have not been seen yet. */
async function checkedServer(t) {
  const server = rawServer(t, 'serve');
  const description = await server.result('describe');
  const { methods, serverNotifications, clientNotifications, errorData, $defs } = description;
  const unused = new Set(Object.keys({ ...methods, ...serverNotifications, ...clientNotifications }));
  const check = (name, value, schema) => assert.deepEqual(differences(value, schema, $defs, name), []);
  return {
    description,
    unused,
    take: server.take,
    async call(method, params = {}, id = undefined) {
      check(method, params, methods[method].params);
      const result = await server.result(method, params, id);
      check(method, result, methods[method].result);
      // An empty list would say nothing about the shape of its items.
      if (!Object.values(result).some((value) => Array.isArray(value) && value.length === 0)) unused.delete(method);
      return result;
    },
    async failure(method, params) {
      const { error } = await server.ask(method, params);
      check('errorData', error.data, errorData);
      return error.data;
    },
    notify(method, params) {
      check(method, params, clientNotifications[method].params);
      server.send({ method, params });
      unused.delete(method);
    },
    checkNotifications(messages) {
      for (const { method, params } of [...messages, ...server.received]) {
        check(method, params, serverNotifications[method].params);
        unused.delete(method);
      }
    },
  };
}

async function callProcessMethods(server, on) {
  await on('sandbox.exec', { command: 'kill -9 $$', env: { A: 'b' } });
  const cat = on('sandbox.exec', { argv: ['cat'], streamInput: true, window: 100 }, 'cat');
  await server.call('input', { id: 'cat', data: encode('text'), end: true });
  server.notify('ack', { id: 'cat', bytes: 4 });
  await cat;
  const { pid } = await on('process.spawn', { command: 'cat', rows: 10, columns: 20, maxRetainedBytes: 3, lossless: true });
  await on('process.detach', { pid });
  await on('process.resize', { pid, rows: 30, columns: 40 });
  await on('process.get', { pid });
  await on('process.write', { pid, data: encode('more than is retained\n'), close: true });
  await on('process.wait', { pid });
  await on('process.read', { pid });
  await on('process.list');
  await on('process.kill', { pid });
  await on('process.release', { pid });
}

async function callFileMethods(on) {
  const directory = scratch();
  writeFileSync(`${directory}/file`, 'text');
  execFileSync('mkfifo', [`${directory}/fifo`]);
  await on('file.copyIn', { from: directory, to: '/tmp/tree' });
  await on('file.copyOut', { from: '/tmp/tree/file', to: `${directory}/copy` });
  await on('file.mkdir', { path: '/tmp/tree/inner' });
  await on('file.write', { path: '/tmp/tree/new', data: encode('new') });
  await on('file.rename', { from: '/tmp/tree/new', to: '/tmp/tree/renamed' });
  await on('sandbox.exec', { command: 'ln -s file /tmp/tree/link' });
  await on('file.read', { path: '/tmp/tree/file' });
  await on('file.stat', { path: '/tmp/tree/link', noFollow: true });
  await on('file.list', { path: '/tmp/tree' });
  await on('file.realpath', { path: '/tmp/tree/link' });
  await on('file.search', { path: '/tmp/tree', allTypes: true });
  await on('file.search', { path: '/etc/passwd', pattern: 'root', contextLines: 1 });
  await on('file.remove', { path: '/tmp/tree', recursive: true });
}

/** Nothing listens in the sandbox, so a connection gives a warning. */
async function forwardPort(server, on) {
  const forward = on('port.forward', { port: 8080 }, 'forward');
  const listening = await server.take(({ method }) => method === 'listening');
  const client = connect(listening.params.hostPort, '127.0.0.1').on('error', () => undefined);
  const warning = await server.take(({ method, params }) => method === 'warning' && params.id === 'forward');
  client.destroy();
  server.notify('cancel', { id: 'forward' });
  await forward;
  return [listening, warning];
}

async function callEngineMethods(server) {
  await server.call('checkpoint.list');
  await server.call('checkpoint.remove', { name: 'saved' });
  const directory = scratch();
  writeFileSync(`${directory}/Dockerfile`, 'FROM scratch\nARG NAME\nCOPY Dockerfile /$NAME\n');
  await server.call('image.build', { image: 'built', directory, buildArgs: { NAME: 'file' }, noCache: true });
  await server.call('image.list');
  await server.call('image.remove', { image });
  await server.call('image.pull', { image });
  await server.call('prune');
  await server.call('doctor');
}

async function callReviewMethods(server, on) {
  const paths = ({ changes }) => changes.map(({ path }) => path);
  await on('file.write', { path: 'a.log', data: encode('log'), noStep: true });
  await on('sandbox.exec', { command: 'touch first', noStep: true });
  await on('file.write', { path: 'second', data: '', noStep: true });
  await on('review.step', { command: 'two files' });
  const { number, command, changeCount } = (await on('review.history')).steps.at(-1);
  assert.deepEqual([command, changeCount], ['two files', 2]);
  assert.deepEqual(paths(await on('review.diff', { step: number })), ['first', 'second']);
  assert.deepEqual(paths(await on('review.undo', { to: number - 1 })), ['first', 'second']);

  const { leftOut } = await on('review.diff', { streamOutput: true, exclude: ['added'] });
  assert.deepEqual(leftOut, [{ path: 'a.log', reason: 'ignored' }, { path: 'added', reason: 'excluded' }]);
  assert.ok(paths(await on('review.diff', { ignored: true })).includes('a.log'));
  assert.deepEqual(paths(await on('review.apply', { exclude: ['*', '!edited'], onConflict: 'host' })), ['edited']);
  assert.deepEqual(paths(await on('review.undo', { apply: true })), ['edited']);
  await on('review.discard');
}

async function callBranchMethod(server) {
  const project = scratch();
  const commit = 'git -c user.name=Tester -c user.email=tester@example.org commit -q --allow-empty -m message';
  execFileSync('sh', ['-c', `git init -q && ${commit}`], { cwd: project });
  const { sandbox } = await server.call('sandbox.new', { config: { image: 'host', reviewVolumes: { [project]: '/workspace' } } });
  await server.call('sandbox.exec', { sandbox, command: commit });
  const branch = await server.call('review.branch', { sandbox, name: 'fix', path: '/workspace' });
  const id = execFileSync('git', ['rev-parse', 'fix'], { cwd: project, encoding: 'utf8' }).trim();
  assert.deepEqual(branch, { name: 'fix', commit: id, commitCount: 1, hasUncommittedWork: false });
  await server.call('sandbox.destroy', { sandbox, force: true });
}

test('every method and notification is as it is described', async (t) => {
  const server = await checkedServer(t);
  const { methods } = await server.call('initialize', { protocolVersion: 1 });
  assert.deepEqual(methods, Object.keys(server.description.methods));
  for (const method of ['describe', 'option.list', 'provider.list', 'tool.list', 'config.check']) await server.call(method);

  const project = scratch();
  for (const name of ['edited', 'moved', 'deleted']) writeFileSync(`${project}/${name}`, `${name}\n`);
  writeFileSync(`${project}/.gitignore`, '*.log\n');
  const config = { image, reviewVolumes: { [project]: '/workspace' }, allowHosts: ['a.example'], secrets: ['KEY@a.example'] };
  const { sandbox, id } = await server.call('sandbox.new', { config });
  const on = (method, params, requestId) => server.call(method, { sandbox, ...params }, requestId);
  await on('sandbox.setSecret', { name: 'KEY', value: 'a value' });
  for (const method of ['sandbox.info', 'sandbox.prefetch', 'sandbox.start', 'sandbox.status', 'sandbox.info']) await on(method);
  await server.call('sandbox.list');
  await server.call('sandbox.close', { sandbox: (await server.call('sandbox.open', { id })).sandbox });
  await callProcessMethods(server, on);
  await callFileMethods(on);
  const notifications = await forwardPort(server, on);
  await on('tool.call', { name: 'read_file', arguments: { path: 'edited' } });
  await on('tool.call', { name: 'read_file' });
  assert.deepEqual(await on('checkpoint.save', { name: 'saved', noSize: true }), {});
  assert.partialDeepStrictEqual(await on('checkpoint.save', { name: 'saved' }), { name: 'saved', hasReviewChanges: false });
  await on('sandbox.exec', { command: 'echo more >>edited; mv moved renamed; rm deleted; echo >added' });
  await callReviewMethods(server, on);
  await callBranchMethod(server);
  await on('sandbox.reset', { force: true });
  await on('sandbox.stop');
  await on('sandbox.destroy');
  await callEngineMethods(server);

  server.checkNotifications(notifications);
  assert.deepEqual([...server.unused], []);
});

test('the options that are durations say so', async (t) => {
  const { options } = await rawServer(t, 'serve').result('option.list');
  assert.deepEqual(options.filter(({ isDuration }) => isDuration).map(({ key }) => key).sort(), ['idleTimeout', 'timeout']);
});

test('the comparison notices a missing, an extra and a mistyped field', async (t) => {
  const { $defs } = await rawServer(t, 'serve').result('describe');
  assert.deepEqual(differences({ kind: 'other', sizeBytes: '1', extra: 1 }, $defs.Pruned, $defs), [
    '.name is missing',
    '.kind has the unlisted value other',
    '.sizeBytes is not of type integer',
    '.extra is not described',
  ]);
});

test('every method, notification and field has a description, and every parameter is in the manual', async (t) => {
  const { methods, serverNotifications, clientNotifications, $defs } = await rawServer(t, 'serve').result('describe');
  const page = readFileSync('serve.md', 'utf8');
  for (const [name, entry] of Object.entries({ ...methods, ...serverNotifications, ...clientNotifications, ...$defs })) {
    const fields = Object.values({ ...entry.properties, ...entry.params?.properties, ...entry.result?.properties });
    assert.ok([entry, ...fields].every(({ description }) => description), name);
    for (const parameter of Object.keys(entry.params?.properties ?? {})) assert.ok(page.includes(`\`${parameter}\``), parameter);
  }
});

test('errors have a reason, and a result says whether its program started', async (t) => {
  const server = await checkedServer(t);
  const { sandbox } = await server.call('sandbox.new', { config: { image } });
  for (const [method, params, reason] of [
    ['sandbox.exec', { comand: 'true' }, 'unknown_parameter'],
    ['file.read', {}, 'missing_parameter'],
    ['file.write', { path: 'file' }, 'missing_parameter'],
    ['file.read', { path: 7 }, 'bad_parameter_value'],
    ['sandbox.exec', { argv: ['echo', 7] }, 'bad_parameter_value'],
    ['sandbox.exec', { command: 'true', env: { A: null } }, 'bad_parameter_value'],
    ['sandbox.exec', { command: 'true', env: { 'A=': 'b' } }, 'bad_parameter_value'],
    ['sandbox.exec', { command: 'cat', stdin: '*' }, 'bad_parameter_value'],
    ['review.apply', { onConflict: 'ours' }, 'bad_parameter_value'],
    ['review.undo', { to: 0, apply: true }, 'bad_parameter_value'],
    ['review.discard', { git: true }, 'unknown_parameter'],
    ['sandbox.exec', { command: 'true', cwd: '/etc/passwd' }, 'bad_cwd'],
    ['sandbox.exec', { command: 'true', user: 'nobody-at-all' }, 'unknown_user'],
    ['file.read', { path: '/etc' }, 'is_a_directory'],
    ['file.list', { path: '/etc/passwd' }, 'not_a_directory'],
  ])
    assert.deepEqual(await server.failure(method, { sandbox, ...params }), { code: 'invalid', reason });

  const run = (params) => server.call('sandbox.exec', { sandbox, ...params });
  assert.partialDeepStrictEqual(await run({ argv: ['missing'] }), { exitCode: 127, notStarted: true });
  assert.partialDeepStrictEqual(await run({ command: 'exit 127' }), { exitCode: 127, notStarted: false });
  const { pid } = await server.call('process.spawn', { sandbox, argv: ['missing'] });
  const shown = await server.call('tool.call', { sandbox, name: 'get_process_output', arguments: { pid, wait: true } });
  assert.match(shown.text, /could not be started; exit code 127/);
  assert.equal(shown.structured.notStarted, true);
  await server.call('sandbox.destroy', { sandbox });
});
