import { type ProcessInfo, SandboxProcessManager, type SpawnProcessOptions } from '@mastra/core/workspace';

import { Background, type ProcessOwner } from './background.js';
import { commandParams } from './command.js';
import { ignoring } from './errors.js';
import type { Paths } from './paths.js';
import type { Remote } from './remote.js';

const summary = ({ pid, command, exitCode }: Omit<ProcessInfo, 'running'>): ProcessInfo => ({
  pid,
  command,
  running: exitCode === undefined,
  exitCode,
});

/** The processes belong to the sandbox, so this also finds those of earlier clients. */
export class Processes extends SandboxProcessManager {
  declare protected readonly _tracked: Map<string, Background>;

  readonly #owner: ProcessOwner;

  constructor(
    private readonly remote: Remote,
    private readonly paths: Paths,
    readText: ProcessOwner['readText'],
  ) {
    super();
    this.#owner = { readText, release: this.release.bind(this) };
  }

  override async spawn(command: string, options: SpawnProcessOptions = {}): Promise<Background> {
    const cwd = await this.paths.commandDirectory(options.cwd);
    const params = { command, ...commandParams({ ...options, cwd }), lossless: true };
    const { pid } = await this.remote.call('process.spawn', params);
    const handle = new Background(this.remote, this.#owner, pid, options);
    this._tracked.set(pid, handle);
    handle.follow(true);
    if (options.stdinMode === 'ignore') await handle.closeStdin();
    return handle;
  }

  override async list(): Promise<ProcessInfo[]> {
    const { processes } = await this.remote.call('process.list', {});
    const others = processes.filter(({ pid }) => !this._tracked.has(pid) && !this._dismissed.has(pid));
    return [...others, ...this._tracked.values()].map(summary);
  }

  override async get(pid: string, options?: { release?: boolean }): Promise<Background | undefined> {
    const handle = this._tracked.get(pid) ?? (await this.#adopt(pid).catch(ignoring('not_found', 'invalid')));
    if (handle?.exitCode !== undefined && options?.release !== false) await this.#forget(pid);
    return handle;
  }

  override release(pid: string): void {
    super.release(pid);
    void this.#forget(pid);
  }

  async #adopt(pid: string): Promise<Background> {
    const handle = new Background(this.remote, this.#owner, pid);
    await handle.catchUp();
    if (!this._tracked.has(pid)) this._tracked.set(pid, handle);
    return this._tracked.get(pid) ?? handle;
  }

  /** The server refuses to release a process that still runs, which then stays in the sandbox. */
  async #forget(pid: string): Promise<void> {
    await this.remote.call('process.release', { pid }).catch(() => undefined);
  }
}
