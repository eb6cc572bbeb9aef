// A normal user of the machine that with_machine.sh has set up, with a home, a project, and a model to talk to.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

import { ScriptedModel } from '../model/server.js';

const { HUTCH_ENGINE, HUTCH_TEST_DIR, HUTCH_TEST_IMAGES, HUTCH_TEST_MACHINE: machine } = process.env;
assert.ok(machine, 'run this through with_machine.sh');

const AS_USER = `${machine}/bin/as-user`;
const API_ADDRESS = '198.20.0.2';
// These lead to the rig's own engine.
const engineVariables = Object.fromEntries(Object.entries(process.env).filter(([name]) => /^(DOCKER|CONTAINERS?)_/.test(name)));
const rigsFolders = process.env.PATH.split(':').filter((folder) => folder.startsWith(HUTCH_TEST_DIR));

export const tls = { key: readFileSync(`${machine}/tls.key`), cert: readFileSync(`${machine}/tls.crt`) };
export const madeUpKey = () => `made-up-${randomUUID()}`;

/** Returns a model at the real host name of the agent's API, or else on localhost, and the variables for it. */
export async function startModel(t, agent, { hasRealName }) {
  const model = new ScriptedModel(agent.api, hasRealName ? tls : undefined);
  t.after(() => model.close());
  const url = await (hasRealName ? model.listen(443, API_ADDRESS) : model.listen());
  return { model, env: hasRealName ? {} : { [agent.urlName]: url + agent.urlPath } };
}

export class User {
  home = mkdtempSync(`${machine}/home-`);
  project = `${this.home}/project`;
  /** The embedded engine has this machine's programs, and the others need an image. */
  imageOptions = HUTCH_ENGINE === 'embedded' ? [] : ['--image', `${HUTCH_TEST_IMAGES}node`];
  /** These functions end the user's programs after the test, before the sandboxes are destroyed. */
  stops = [];
  env = {
    HOME: this.home,
    HUTCH_HOME: `${this.home}/state`,
    HUTCH_ENGINE,
    ...engineVariables,
    LANG: 'C.UTF-8',
    PATH: [`${machine}/bin`, ...rigsFolders, '/usr/local/bin:/usr/bin:/bin:/usr/sbin'].join(':'),
    SSL_CERT_FILE: `${machine}/authority.crt`,
  };

  /** `files` are for the home, and those under "project/" are committed to git. */
  constructor(t, files) {
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(`${this.home}/${path}`), { recursive: true });
      writeFileSync(`${this.home}/${path}`, content);
    }
    const id = execFileSync(AS_USER, ['id', '-u'], { encoding: 'utf8' }).trim();
    execFileSync('chown', ['-R', `${id}:${id}`, this.home]);
    this.run('sh', '-c', 'git init -q && git add . && git -c user.name=tester -c user.email= commit -qm first');
    t.after(async () => {
      for (const stop of this.stops) await stop();
      for (const sandbox of this.sandboxIds()) this.run('hutch', 'destroy', '--force', sandbox);
    });
  }

  /** Runs a command in the project, and returns its output. It throws if the command fails. */
  run(...command) {
    return execFileSync(AS_USER, command, { cwd: this.project, env: this.env, encoding: 'utf8', stdio: 'pipe' });
  }

  sandboxIds() {
    return JSON.parse(this.run('hutch', 'list', '--json')).map((sandbox) => sandbox.id);
  }

  /**
   * Starts `hutch agent` without a terminal, and returns when the model has its first turn. The result's `exited`
   * gives hutch's exit status and output.
   */
  async startAgent(model, args, env) {
    const child = spawn(AS_USER, ['hutch', 'agent', ...args], {
      cwd: this.project,
      env: { ...this.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
      timeout: 5 * 60_000,
    });
    const output = { stdout: '', stderr: '' };
    for (const name of Object.keys(output)) child[name].on('data', (chunk) => (output[name] += chunk));
    const exited = once(child, 'close').then(([code, signal]) => {
      model.close(`hutch exited with ${code ?? signal}:\n${output.stdout}${output.stderr}`);
      return { status: code ?? signal, ...output };
    });
    this.stops.push(() => {
      child.kill();
      return exited;
    });
    await model.waitForTurn();
    return { exited };
  }
}
