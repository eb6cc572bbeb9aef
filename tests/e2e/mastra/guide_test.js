// Follows docs/guides/mastra.md from top to bottom. Only the image and the model have stand-ins.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { test } from 'node:test';

import { block, checkout, cli, containers, envWithHutch, image, scratch } from './support.js';

const [program, project] = [scratch(), scratch()];
const guide = (n) => block(`${checkout}/docs/guides/mastra.md`, n)
  .replace('/path/to/hutch/build', process.env.HUTCH_TEST_BUILD)
  .replace('/path/to/project', project);

// npm stays off the network, so Mastra comes from the checkout.
const env = {
  ...envWithHutch,
  npm_config_offline: 'true',
  npm_config_legacy_peer_deps: 'true',
  npm_config_audit: 'false',
  npm_config_update_notifier: 'false',
  GITHUB_TOKEN: 'made-up-token',
};
const shell = (lines, input = '') => execFileSync('sh', ['-ec', lines], { cwd: program, env, input, encoding: 'utf8', stdio: 'pipe' });

/** Writes agent.mjs with a model that runs one command, and then says what that printed. */
function writeAgent(source, command) {
  const step = `() => ['execute_command', ${JSON.stringify({ command })}]`;
  const model = `(await import('${resolve('model.js')}')).scriptedModel([${step}])`;
  writeFileSync(`${program}/agent.mjs`, source.replace(/(?<=model: )'.*?'/, () => model).replace('node:22-slim', image));
}

const notes = () => readFileSync(`${project}/NOTES`, 'utf8');

test("the guide's agent works on a copy, and the command line applies its changes", () => {
  shell(guide(1));
  symlinkSync(resolve('node_modules/@mastra'), `${program}/node_modules/@mastra`);
  writeAgent(guide(2), 'echo Fixed. >NOTES; id -u');
  assert.equal(shell(guide(3)).trim(), '1000');
  assert.equal(existsSync(`${project}/NOTES`), false);
  assert.match(shell(guide(4).replaceAll(/^hutch /gm, 'npx --no-install hutch ')), /^\+Fixed\.$/m);
  assert.equal(notes(), 'Fixed.\n');
});

test("its next run sees the user's edits, and applies after a yes", () => {
  writeFileSync(`${project}/mine`, 'Mine.\n');
  writeAgent(guide(2) + guide(5), 'cat mine >>NOTES');
  assert.match(shell(guide(3), 'y\n'), /^\+Mine\.$/m);
  assert.equal(notes(), 'Fixed.\nMine.\n');
  shell(guide(6));
  assert.deepEqual(containers(), []);
});

test('with its secret, the agent sees a placeholder', (t) => {
  t.after(() => cli('destroy', 'fixer'));
  writeAgent(guide(2).replace(/^ *allowHosts.*\n/m, guide(7)), 'echo $GITHUB_TOKEN');
  assert.match(shell(guide(3)), /^hutch-secret-/);
});
