// `hutch mcp` with a copy of all that it writes, so that a test can compare what hutch said with what the
// model got.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const { HUTCH_TEST_BUILD, HUTCH_TEST_DIR } = process.env;

export async function eventually(what, condition) {
  for (const deadline = Date.now() + 20_000; !condition(); await sleep(10))
    assert.ok(Date.now() < deadline, `it never became true that ${what}`);
}

export function recordedServer(...options) {
  const log = `${mkdtempSync(`${HUTCH_TEST_DIR}/server-`)}/output`;
  const resultsWith = (member) => readFileSync(log, 'utf8').split('\n').slice(0, -1)
    .map((line) => JSON.parse(line).result)
    .filter((result) => result?.[member]);
  // The client may get a message just before tee has written the copy.
  const nthResultWith = async (member, index) => {
    await eventually(`hutch sent a result with ${member}`, () => resultsWith(member).length > index);
    return resultsWith(member)[index];
  };
  return {
    // hutch replaces the shell, so the client's signals reach it as they would without the copy.
    entry: {
      command: 'bash',
      args: ['-c', 'exec "$@" > >(exec tee -a "$0")', log, `${HUTCH_TEST_BUILD}/hutch`, 'mcp', ...options],
    },
    tools: async () => (await nthResultWith('tools', 0)).tools,
    instructions: async () => (await nthResultWith('instructions', 0)).instructions,
    callCount: () => resultsWith('content').length,
    callResult: (index) => nthResultWith('content', index),
  };
}
