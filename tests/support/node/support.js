import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { mkdtempSync, readFileSync, realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { AppleContainerSandbox, HutchSandbox } from '@hutch/mastra';

const { HUTCH_ENGINE, HUTCH_TEST_BUILD, HUTCH_TEST_DIR, HUTCH_TEST_IMAGES, HUTCH_TEST_PATH, HUTCH_TEST_RIG } = process.env;
export const onApple = HUTCH_ENGINE === 'apple';
export const Sandbox = onApple ? AppleContainerSandbox : HutchSandbox;
export const hutch = `${HUTCH_TEST_BUILD}/hutch`;
export const image = `${HUTCH_TEST_IMAGES}busybox`;
export const checkout = process.env.HUTCH_TEST_SOURCE;
export const envWithHutch = { ...process.env, PATH: HUTCH_TEST_PATH };

/** Options that lend this Node to the test image. */
export const withNode = {
  volumes: { [resolve(process.execPath, '../..')]: '/opt/node:ro', [realpathSync('/lib')]: '/lib:ro', [realpathSync('/lib64')]: '/lib64:ro' },
  env: { PATH: '/opt/node/bin:/bin', LD_LIBRARY_PATH: '/opt/node/lib' },
};

export const scratch = () => mkdtempSync(`${HUTCH_TEST_DIR}/node-`);
export const rig = (...words) => execFileSync(HUTCH_TEST_RIG, words, { env: envWithHutch, encoding: 'utf8' });
export const cli = (...words) => execFileSync(hutch, words, { encoding: 'utf8', stdio: 'pipe' });
export const containers = () => rig('names').split('\n').filter(Boolean);
/** The text of a page's nth block of code. */
export const block = (page, n) => readFileSync(page, 'utf8').split(/^```.*\n/m)[2 * n - 1];

const inapplicable = [];
process.on('exit', () => {
  for (const name of inapplicable) console.log(`n/a   ${name}`);
  if (inapplicable.length) console.log(`${inapplicable.length} not applicable`);
});

/** Where the condition is false, the test is reported as not applicable and is not run. */
export function testIf(condition, name, body) {
  if (condition) test(name, body);
  else inapplicable.push(name);
}

/** A sandbox that is destroyed after the test. */
export function box(t, options) {
  const sandbox = new Sandbox({ image, ...options });
  t.after(() => sandbox.destroy());
  return sandbox;
}

export const outputOf = async (sandbox, line, options) => (await sandbox.executeCommand(line, [], options)).stdout;
/** A shell line that prints how many processes are sleeping for that many seconds. */
export const countSleeps = (seconds) => `ps -o args | grep -c '^sleep ${seconds}$'`;

export async function eventually(condition) {
  for (const deadline = Date.now() + 20_000; !(await condition()); await sleep(10))
    assert.ok(Date.now() < deadline, `never became true: ${condition}`);
}

/** A server of hutch, spoken to line by line. */
export function rawServer(t, ...words) {
  const child = spawn(hutch, words, { stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = new Promise((resolve) => child.on('close', resolve));
  const received = [];
  const lines = createInterface({ input: child.stdout });
  lines.on('line', (line) => received.push(JSON.parse(line)));
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const take = async (matches) => {
    await eventually(() => received.some(matches));
    return received.splice(received.findIndex(matches), 1)[0];
  };
  let lastId = 1000;
  const ask = (method, params, id = ++lastId) => {
    send({ id, method, params });
    return take((message) => message.id === id);
  };
  const result = async (method, params, id) => {
    const answer = await ask(method, params, id);
    assert.equal(answer.error, undefined);
    return answer.result;
  };
  t.after(() => {
    child.stdin.end();
    return exited;
  });
  return { child, exited, received, send, take, ask, result };
}
