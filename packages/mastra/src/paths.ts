// Paths of the sandbox, where Mastra would take them for paths of the host or join them by their spelling.
import { lstatSync } from 'node:fs';

import { ignoring } from './errors.js';
import type { Remote } from './remote.js';

/** hutch mounts its guest at /.hutch. The host has no such directory, so it cannot open a path with this prefix. */
const SANDBOX_ONLY_PREFIX = '/.hutch/..';

const startsAtHome = (path: string): boolean => path === '~' || path.startsWith('~/');

/**
 * Whether the host has the first directory of an absolute path. Looking further would tell the model which files the host has,
 * and through a volume the sandbox could make a link there at any moment.
 */
export function mayExistOnHost(path: string): boolean {
  try {
    lstatSync(`/${path.split('/').find((name) => name !== '') ?? ''}`);
    return true;
  } catch {
    return false;
  }
}

export class Paths {
  /** Mastra's lsp_inspect opens the result of absolute() on the host, where it could be a secret, or a device that never ends. */
  areOpenedOnHost = false;
  #home?: string;

  constructor(
    private readonly remote: Remote,
    private readonly workingDirectory: () => string,
  ) {}

  /** Replaces a leading `~`, for a program such as cp, which would take it for a name. */
  async expandHome(path: string): Promise<string> {
    if (!startsAtHome(path)) return path;
    this.#home ??= (await this.remote.call('file.realpath', { path: '~' })).path;
    return this.#home + path.slice(1);
  }

  /**
   * Gives the absolute path in the sandbox, which for a `~` is unknown until expandHome() has learnt the home.
   * A `..` stays, because its meaning depends on links.
   */
  absolute(path: string): string | undefined {
    let whole = path;
    if (startsAtHome(path)) {
      if (this.#home === undefined) return this.areOpenedOnHost ? `${SANDBOX_ONLY_PREFIX}/${path}` : undefined;
      whole = this.#home + path.slice(1);
    } else if (!path.startsWith('/')) {
      whole = `${this.workingDirectory()}/${path}`;
    }
    const plain = `/${whole.split('/').filter((name) => name !== '' && name !== '.').join('/')}`;
    return this.areOpenedOnHost && mayExistOnHost(plain) ? SANDBOX_ONLY_PREFIX + plain : plain;
  }

  /** Gives the directory that was meant by a `cwd` which Mastra has built. */
  async commandDirectory(cwd: string | undefined): Promise<string | undefined> {
    // A language server starts in a parent of a path from absolute(). Some engines cannot mount /.hutch.
    if (cwd === SANDBOX_ONLY_PREFIX || cwd?.startsWith(`${SANDBOX_ONLY_PREFIX}/`)) return cwd.slice(SANDBOX_ONLY_PREFIX.length) || '/';
    // Mastra's tool joins a model's `~/x` to the working directory.
    const start = this.workingDirectory().replace(/\/*$/, '/');
    if (!cwd?.startsWith(start) || !startsAtHome(cwd.slice(start.length))) return cwd;
    const literal = await this.remote.call('file.stat', { path: `${start}~` }).catch(ignoring('not_found'));
    return literal ? cwd : cwd.slice(start.length);
  }
}
