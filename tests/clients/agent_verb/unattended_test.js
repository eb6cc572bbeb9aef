// Usage: with_machine.sh node unattended_test.js AGENT...
// A real agent edits a project through `hutch agent` without a terminal, and goes on in a second run.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

import { agents } from './agents.js';
import { startRegistry } from './npm_registry.js';
import { madeUpKey, startModel, tls, User } from './user.js';

const HOST_PORT = 8300;
const installsAgent = process.env.HUTCH_ENGINE === 'apple';

// It returns once a server, which stays in the background, is listening.
const DEV_SERVER = `
if (process.send) {
  require('http').createServer((request, response) => response.end(require('fs').readFileSync('notes.txt')))
    .listen(3000, '127.0.0.1', () => process.send('listening'));
} else {
  require('child_process').fork(__filename, { detached: true, stdio: 'ignore' }).on('message', () => process.exit());
}`;

/** Lists every file of the user's home with the time of its last change, apart from the project and hutch's state. */
const listOwnFiles = (user) => user.run('find', user.home, '-mindepth', '1',
  '(', '-path', user.project, '-o', '-path', user.env.HUTCH_HOME, ')', '-prune', '-o', '-printf', '%p %C@\n');

function assertNoFileHas(key, user) {
  const options = ['-rlF', '--exclude-dir=installed', `${user.env.HUTCH_HOME}/volumes/agents`];
  const search = (text) => spawnSync('grep', [...options, '-e', text], { encoding: 'utf8' });
  assert.match(search('HOME=/home/agent').stdout, /saved-env/, "the search must reach the agent's home");
  assert.equal(search(key).stdout, '');
}

async function finish(model, exited, words) {
  model.say(words);
  const result = await exited;
  assert.equal(result.status, 0, result.stderr);
  assert.ok(result.stdout.includes(words), result.stdout);
  return result;
}

/** The model is at a base URL on localhost. */
async function firstRun(t, name, user) {
  const agent = agents[name];
  const key = madeUpKey();
  const { model, env } = await startModel(t, agent, { hasRealName: false });
  const args = [name, ...user.imageOptions, '-p', `${HOST_PORT}:3000`, '--', ...agent.ask('Improve the notes.')];
  const { exited } = await user.startAgent(model, args, { ...env, [agent.keyName]: key });
  const shell = async (command) => (await model.call(agent.shell(command)))[0].text;

  assert.equal(agent.keyIn(model.headers), key);
  assert.match(await shell('id'), /uid=[1-9]/);
  // An agent may hide variables from its commands, so this also reads those of the agent's own process.
  const variables = await shell(`(env; cat /proc/[0-9]*/environ | tr '\\0' '\\n') 2>/dev/null | sort -u | tee ~/saved-env`);
  assert.match(variables, new RegExp(`${agent.keyName}=\\w`));
  assert.ok(!JSON.stringify(model.request).includes(key), variables);

  for (const call of agent.edit('/workspace/notes.txt', 'first draft', 'second draft')) await model.call(call);
  assert.match(await shell('echo by the shell >added.txt && node serve.cjs && cat notes.txt'), /second draft/);
  assert.equal(await (await fetch(`http://127.0.0.1:${HOST_PORT}`)).text(), 'second draft\n');
  await shell(`node -e 'fetch("https://unlisted.test").catch(() => {})'`);

  const { stderr } = await finish(model, exited, 'The notes are better.');
  // Any host that the agent itself had tried would be in this list too.
  assert.match(stderr, /refused hosts: unlisted\.test;/);
  assert.doesNotMatch(stderr, /^hutch: .*(could not reach|warning)/m);
  assert.match(stderr, /2 changes in sandbox[^]*added\.txt[^]*notes\.txt/);
  assert.ok(stderr.includes(`hutch apply ${user.sandboxIds()[0]}\n`), stderr);
  assertNoFileHas(key, user);
}

/** The model has the API's own host name, so the agent has to use the proxy and trust the gateway's certificate. */
async function secondRun(t, name, user) {
  const agent = agents[name];
  const key = madeUpKey();
  const { model } = await startModel(t, agent, { hasRealName: true });
  const args = [name, ...user.imageOptions, '--', ...agent.askAgain('Read them again.')];
  const { exited } = await user.startAgent(model, args, { [agent.otherKeyName]: key });

  assert.equal(agent.keyIn(model.headers), key);
  assert.match(model.prompt, /Improve the notes\.[^]*The notes are better\.[^]*Read them again\./);
  const [{ text }] = await model.call(agent.shell('cat notes.txt added.txt'));
  assert.match(text, /second draft[^]*by the shell/);

  const { stderr } = await finish(model, exited, 'They are as I left them.');
  assert.doesNotMatch(stderr, /^hutch: .*(refused|could not reach|warning|installing)/m);
  assert.match(stderr, /2 changes in sandbox/);
  assertNoFileHas(key, user);
}

async function testAgent(t, name) {
  const files = { ...agents[name].ownFiles, 'project/notes.txt': 'first draft\n', 'project/serve.cjs': DEV_SERVER };
  const user = new User(t, files);
  const ownFiles = listOwnFiles(user);
  const registryRequests = await startRegistry(t, tls);

  await firstRun(t, name, user);
  assert.equal(registryRequests.some((path) => path.endsWith('.tgz')), installsAgent, 'only a Mac installs the agent');
  registryRequests.length = 0;
  await secondRun(t, name, user);
  assert.deepEqual(registryRequests, []);
  assert.equal(listOwnFiles(user), ownFiles);

  assert.equal(user.run('git', 'status', '--porcelain'), '');
  user.run('hutch', 'apply', user.sandboxIds()[0]);
  assert.equal(user.run('git', 'status', '--porcelain'), ' M notes.txt\n?? added.txt\n');
  assert.equal(readFileSync(`${user.project}/notes.txt`, 'utf8'), 'second draft\n');
  assert.equal(readFileSync(`${user.project}/added.txt`, 'utf8'), 'by the shell\n');
}

for (const name of process.argv.slice(2)) test(`${name} edits a project in two runs`, (t) => testAgent(t, name));
