// Usage: with_machine.sh node full_screen_test.js AGENT...
// A person uses a real agent's full-screen interface through `hutch agent`, in tmux, and then answers hutch's question.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { agents } from './agents.js';
import { startRegistry } from './npm_registry.js';
import { madeUpKey, startModel, tls, User } from './user.js';

// The answer fits on a line only after the window has become wider.
const LONG_ANSWER = `${'The notes are better now. '.repeat(5)}That is all.`;

class Terminal {
  #user;

  constructor(user, command) {
    this.#user = user;
    this.tmux('new-session', '-d', '-x', '100', '-y', '50', `${command}; echo "hutch exited with $?"; exec cat`);
    user.stops.push(() => this.tmux('kill-server'));
  }

  tmux(...args) {
    return this.#user.run('tmux', '-S', `${this.#user.home}/tmux`, '-f', '/dev/null', ...args);
  }

  get screen() {
    return this.tmux('capture-pane', '-p');
  }

  async waitFor(text, ...captureOptions) {
    for (const deadline = Date.now() + 90_000; ; await sleep(50)) {
      const screen = this.tmux('capture-pane', '-p', ...captureOptions);
      if (screen.includes(text)) return screen;
      assert.ok(Date.now() < deadline && !screen.includes('hutch exited'), `"${text}" is not on the screen:\n${screen}`);
    }
  }

  // An agent takes an Enter that closely follows other characters for a part of pasted text. The key End prevents that.
  async enter(text) {
    this.tmux('send-keys', '-l', text);
    await this.waitFor(text);
    this.tmux('send-keys', 'End', 'Enter');
  }
}

async function testAgent(t, name) {
  const agent = agents[name];
  const key = madeUpKey();
  const { model } = await startModel(t, agent, { hasRealName: true });
  await startRegistry(t, tls);
  const user = new User(t, { 'project/notes.txt': 'first draft\n' });
  const notes = () => readFileSync(`${user.project}/notes.txt`, 'utf8');
  const terminal = new Terminal(user, `${agent.keyName}=${key} hutch agent ${name} ${user.imageOptions.join(' ')}`);
  const watchdog = setTimeout(() => model.close(`the model got no request:\n${terminal.screen}`), 180_000);
  t.after(() => clearTimeout(watchdog));

  // No key is pressed before this, so the agent cannot have asked a question.
  await terminal.waitFor(agent.readyText);
  await terminal.enter('Improve the notes.');
  await model.waitForTurn();
  assert.match(model.prompt, /Improve the notes\./);
  assert.equal(agent.keyIn(model.headers), key);
  for (const call of agent.edit('/workspace/notes.txt', 'first draft', 'second draft')) await model.call(call);
  await model.call(agent.shell('touch added.txt'));
  model.say(LONG_ANSWER);
  assert.ok(!(await terminal.waitFor('That is all.')).includes(LONG_ANSWER));

  terminal.tmux('resize-window', '-x', '180', '-y', '60');
  await terminal.waitFor(LONG_ANSWER);

  if (agent.suspendedText) {
    terminal.tmux('send-keys', 'C-z');
    // This reads the ordinary screen, and only while the agent's full screen covers it again.
    await terminal.waitFor(agent.suspendedText, '-a', '-q', '-J');
  }

  await terminal.enter(agent.exitCommand);
  const ending = await terminal.waitFor('[a]pply');
  assert.match(ending, /2 changes in sandbox[^]*added\.txt[^]*notes\.txt/);
  assert.equal(ending.match(/refused hosts: (.*);/)?.[1], agent.refusedHost);
  assert.doesNotMatch(ending, /could not reach/);
  terminal.tmux('send-keys', 'd', 'Enter');
  await terminal.waitFor('-first draft\n+second draft');
  assert.equal(notes(), 'first draft\n');
  terminal.tmux('send-keys', 'a', 'Enter');
  await terminal.waitFor('hutch exited with 0');
  assert.equal(notes(), 'second draft\n');
}

for (const name of process.argv.slice(2)) test(`${name} works in a terminal`, (t) => testAgent(t, name));
