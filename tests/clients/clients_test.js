// Usage: node clients_test.js [AGENT...]
// Real coding agents use `hutch mcp`, and the tests look at what reaches their model.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { test } from 'node:test';

import { claude } from './agents/claude.js';
import { codex, codexWithScripts } from './agents/codex.js';
import { gemini } from './agents/gemini.js';
import { startSession, USER_ENV } from './agents/session.js';
import { eventually, recordedServer } from './recorded_server.js';
import { scenario } from './scenario.js';

const agents = { claude, codex, 'codex-scripts': codexWithScripts, gemini };

const containers = () => execFileSync(process.env.HUTCH_TEST_RIG, ['names'], { encoding: 'utf8' }).split('\n').filter(Boolean);

function assertIncludes(got, wanted, what) {
  assert.ok(got.includes(wanted.trim()), `${what} did not reach the model as it is.\nSent: ${wanted.slice(0, 500)}\nGot: ${got.slice(0, 500)}`);
}

/** Returns the name and the schema of each argument, and of each member of a list's items. */
function argumentsOf(schema) {
  return Object.entries(schema.properties ?? {}).flatMap(([name, member]) => [[name, member], ...argumentsOf(member.items ?? {})]);
}

function assertToolArrives(listed, seen) {
  assertIncludes(seen.description, listed.description, `The description of ${listed.name}`);
  if (seen.schema) {
    assert.partialDeepStrictEqual(seen.schema, listed.inputSchema);
    return;
  }
  for (const [name, { description = '' }] of argumentsOf(listed.inputSchema)) {
    assert.match(seen.description, new RegExp(`\\b${name}\\??: `));
    assertIncludes(seen.description, description, `The description of ${listed.name}'s ${name}`);
  }
}

/** Calls a tool as the agent's model would, and checks that the model gets all of hutch's text. */
async function checkedCall({ agent, model, server }, name, input, shouldFail) {
  const index = server.callCount();
  const [got] = await model.call(agent.toCall(name, input));
  const sent = await server.callResult(index).catch(() => assert.fail(`${name} did not reach hutch: ${got.text}`));
  const texts = sent.content.filter((block) => block.type === 'text').map((block) => block.text);
  for (const text of texts) assertIncludes(got.text, text, `The text of ${name}`);
  // Not every client tells the model of the flag isError, so the words must say it.
  assert.equal(/^Error: /.test(texts[0]), shouldFail, got.text);
  return got;
}

async function testAgent(t, agent) {
  const project = mkdtempSync(`${process.env.HUTCH_TEST_DIR}/project-`);
  const server = recordedServer('--forward-ports', '--answer-within', '5s');
  const sandbox = { image: 'host', network: 'none', volumes: { [project]: '/workspace' } };
  const { model, exited, stop, serverEnv } = await startSession(agent, server.entry, sandbox);
  t.after(stop);
  const listed = await server.tools();
  const namesOf = (tools) => tools.map((tool) => tool.name).sort();
  const seen = await agent.findTools(model);

  await t.test('every tool reaches the model, with its description and its arguments', () => {
    assert.deepEqual(namesOf(seen), namesOf(listed));
    for (const tool of listed) assertToolArrives(tool, seen.find(({ name }) => name === tool.name));
  });

  await t.test("the server's instructions reach the model", async () => {
    const instructions = await server.instructions();
    // With scripts, Codex shows only the first line at first, and the rest in each tool's description.
    assertIncludes(model.prompt, instructions.split('\n')[0], 'The first line of the instructions');
    assertIncludes(`${model.prompt}\n${seen[0]?.description}`, instructions, 'The instructions');
  });

  await t.test('the server gets the variables that the guide says', () => {
    const missing = Object.keys(USER_ENV).filter((name) => !serverEnv().includes(`${name}=${USER_ENV[name]}`));
    assert.deepEqual(missing, agent.strips);
  });

  await t.test("the client's own tools cannot act on the host", () => agent.assertOwnToolsBlocked(model));

  const called = new Set();
  const caller = (shouldFail) => (name, input) => {
    called.add(name);
    return checkedCall({ agent, model, server }, name, input, shouldFail);
  };
  for (const [name, step] of Object.entries(scenario))
    await t.test(name, () => step({ call: caller(false), callThatFails: caller(true), project }));

  await t.test('every tool was called', () => assert.deepEqual([...called].sort(), namesOf(listed)));

  await t.test('the sandbox is gone after the client exits', async () => {
    assert.equal(containers().length, 1);
    model.say('That is all.');
    const { status, output } = await exited;
    assert.equal(status, 0, output);
    assert.match(output, /That is all\./);
    await eventually('the sandbox is gone', () => !containers().length);
  });
}

const chosen = process.argv.slice(2);
for (const name of chosen.length ? chosen : Object.keys(agents))
  test(name, (t) => testAgent(t, agents[name] ?? assert.fail(`the agents are: ${Object.keys(agents).join(', ')}`)));
