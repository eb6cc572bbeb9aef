// Runs a real client against a scripted model, with nothing of this machine's user within its reach.
//
// An agent has these members:
//   api                  the module in ../model for the API that it speaks.
//   program              its path under node_modules.
//   setUp(settings)      returns its `args`, its `env`, and the `files` to put in its home. It starts
//                        in the folder "project" of that home.
//   strips               those of the variables in USER_ENV that it does not pass to the server.
//   assertOwnToolsBlocked(model)
//                        checks that the model cannot act on the host with the client's own tools.
//   findTools(model)     does what a model must do to see hutch's tools, and returns them.
//   toCall(name, input)  returns the call with which a model uses one of them.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { dirname } from 'node:path';

import { ScriptedModel } from '../model/server.js';

const { HUTCH_HOME, HUTCH_TEST_BUILD, HUTCH_TEST_DIR } = process.env;

/** Variables of the shell from which a user starts the client. */
export const USER_ENV = { HUTCH_HOME, GITHUB_TOKEN: 'made-up-token', OTHER_TOKEN: 'another-token', OTHER_SETTING: 'on' };

function requireOwnNetwork() {
  const withAddress = Object.keys(networkInterfaces());
  assert.deepEqual(withAddress, ['lo'], 'a client must not reach a network; run this through tests/support/own_network.sh');
}

function writeFiles(home, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(`${home}/${path}`), { recursive: true });
    writeFileSync(`${home}/${path}`, content);
  }
}

/** Makes a home with a program bin/hutch, which saves its environment and then becomes the server. */
function makeHome(server) {
  const home = mkdtempSync(`${HUTCH_TEST_DIR}/home-`);
  for (const folder of ['bin', 'project', 'tmp']) mkdirSync(`${home}/${folder}`);
  const words = [server.command, ...server.args].map((word) => `'${word.replaceAll("'", String.raw`'\''`)}'`);
  // The server's own words already end in the verb and its options.
  const program = `#!/bin/sh\nenv >'${home}/server-env'\n[ "$1" = mcp ] && shift && exec ${words.join(' ')} "$@"\n`;
  writeFileSync(`${home}/bin/hutch`, program, { mode: 0o755 });
  return home;
}

/**
 * Starts the agent as the guide says, with `sandbox` as its sandbox.json. The command `hutch mcp` runs `server`,
 * a `{ command, args }`. Returns when the model has its first turn. `exited` gives the client's exit status and
 * output, `stop` ends it early, and `serverEnv` gives the server's variables as lines.
 */
export async function startSession(agent, server, sandbox) {
  requireOwnNetwork();
  const program = `${HUTCH_TEST_BUILD}/clients/node_modules/${agent.program}`;
  assert.ok(existsSync(program), `${program} is missing; run tests/clients/install.sh ${HUTCH_TEST_BUILD}`);

  const model = new ScriptedModel(agent.api);
  const url = await model.listen();
  const home = makeHome(server);
  const { args, env, files } = agent.setUp({ url, key: 'made-up-key', prompt: 'Try the sandbox.', home });
  writeFiles(home, { ...files, 'sandbox.json': JSON.stringify(sandbox) });
  const PATH = `${home}/bin:${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin`;
  const child = spawn(program, args, {
    cwd: `${home}/project`,
    env: { HOME: home, TMPDIR: `${home}/tmp`, PATH, ...USER_ENV, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    // Some clients start a second process, so a client gets a process group that can be ended as one.
    detached: true,
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));

  let isRunning = true;
  const exited = once(child, 'close').then(([code, signal]) => {
    isRunning = false;
    model.close(`the client exited with ${code ?? signal}, and its output ended:\n${output.slice(-4000)}`);
    return { status: code ?? signal, output };
  });
  const stop = () => {
    if (isRunning) process.kill(-child.pid, 'SIGKILL');
    return exited;
  };
  const watchdog = setTimeout(stop, 5 * 60_000);
  exited.then(() => clearTimeout(watchdog));

  await model.waitForTurn();
  const serverEnv = () => readFileSync(`${home}/server-env`, 'utf8').split('\n');
  return { model, exited, stop, serverEnv };
}
