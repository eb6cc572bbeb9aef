// The sandbox class, which adapts hutch to the interface of Mastra.
import { randomBytes } from 'node:crypto';

import type { RequestContext } from '@mastra/core/request-context';
import {
  type ExecuteCommandOptions,
  type LSPConfig,
  MastraSandbox,
  type MastraSandboxOptions,
  type ProcessHandle,
  type ProviderStatus,
  SandboxAbortError,
  type SandboxCloneOptions,
  type SandboxFileInput,
  type SandboxInfo,
  type SandboxNetworking,
  type SandboxStartResult,
  validateSandboxFileMode,
} from '@mastra/core/workspace';

import { Checkpoints } from './checkpoints.js';
import type { HutchCommandResult } from './command.js';
import { codeOf, HutchError } from './errors.js';
import { Filesystem, type HutchFilesystem, writeBytes } from './filesystem.js';
import { Foreground } from './foreground.js';
import { lspConfigFor } from './lsp/config.js';
import { type HutchSandboxOptions, codeOnlyKeys, filterRecord, mergeOptions, type Settings, settingsOf } from './options.js';
import { Paths } from './paths.js';
import { Ports } from './ports.js';
import { Processes } from './processes.js';
import { findProgram, type Program, withEngineTimeout } from './program.js';
import type { SandboxObject } from './protocol.js';
import { Remote } from './remote.js';
import { Review } from './review.js';
import { callSync } from './server.js';
import { descriptors } from './table.js';
import { Transitions } from './transitions.js';
import { untilAborted } from './waiting.js';

const DEFAULT_WORKING_DIRECTORY = '/workspace';
const mastraCloneKeys = ['sandboxId', 'idleTimeoutMinutes', 'actingUserId'];

/** Tells the constructor which sandbox is being cloned. The key is the options object that clone() passes to it. */
export const parents = new WeakMap<object, HutchSandbox>();

/** A long-lived container, found again by its id. */
export class HutchSandbox extends MastraSandbox {
  readonly id: string;
  readonly name: string;
  readonly provider: 'hutch' | 'apple-container';
  status: ProviderStatus = 'pending';
  override readonly processes: Processes;
  override readonly networking: SandboxNetworking;
  readonly filesystem: HutchFilesystem;
  override readonly supportsCheckpoints: boolean;
  readonly checkpoints: Checkpoints;
  /** The changes in its `reviewVolumes`. */
  readonly review: Review;

  readonly #options: HutchSandboxOptions;
  readonly #program: Program;
  readonly #settings: Settings;
  readonly #remote: Remote;
  readonly #paths: Paths;
  readonly #ports: Ports;
  readonly #transitions = new Transitions();
  readonly #createdAt = new Date();
  #description?: SandboxObject;
  #instructions?: string;
  #containerId?: string;
  #config?: Record<string, unknown>;

  /** Throws if an option is wrong. It starts nothing. */
  constructor(options: HutchSandboxOptions = {}) {
    const { env, execEnv, workingDir, workingDirectory } = options;
    const { onStart, onStop, onDestroy } = options as MastraSandboxOptions;
    const directory = workingDirectory ?? workingDir ?? DEFAULT_WORKING_DIRECTORY;
    super({ name: new.target.name, onStart, onStop, onDestroy, env: { ...env, ...execEnv }, workingDirectory: directory });
    const parent = parents.get(options);
    this.id = options.id ?? `hutch-${randomBytes(6).toString('hex')}`;
    this.#options = { ...options };
    if (parent && parent.#options.hutchBinary === options.hutchBinary) this.#program = parent.#program;
    else this.#program = findProgram(options.hutchBinary);
    this.#settings = settingsOf(options, this.id);
    // A clone on the same engine takes these facts from its parent, which saves starting a server.
    const facts = parent && parent.#options.engine === options.engine ? parent : this.#describe();
    this.name = facts.name;
    this.provider = facts.provider as HutchSandbox['provider'];
    this.supportsCheckpoints = facts.supportsCheckpoints;
    // Mastra sends execEnv with each command, so that setEnv can take a variable away again.
    const config = { ...this.#settings.config, execEnv: undefined };
    this.#remote = new Remote(
      this.provider === 'apple-container' ? withEngineTimeout(this.#program, options.timeout) : this.#program,
      { ...this.#settings, config },
      {
        restart: (hasStartedSince) => this.#restart(hasStartedSince),
        warn: (message) => {
          this.logger.warn(message);
        },
      },
    );
    this.#paths = new Paths(this.#remote, () => this.workingDirectory);
    const filesystem = new Filesystem(this.#remote, this, this.#paths);
    this.filesystem = filesystem;
    this.processes = new Processes(this.#remote, this.#paths, (path) => filesystem.readText(path));
    this.processes.sandbox = this;
    this.#ports = new Ports(this.#remote, this);
    this.networking = this.#ports;
    this.checkpoints = new Checkpoints(this.#program, this.#settings);
    this.review = new Review(this.#remote);
  }

  override get workingDirectory(): string {
    return super.workingDirectory ?? DEFAULT_WORKING_DIRECTORY;
  }

  /** @internal False until a sandbox that may inherit its working directory from a checkpoint has started. */
  get knowsWorkingDirectory(): boolean {
    return this.status === 'running' || !this.#mayBeFork;
  }

  get #mayBeFork(): boolean {
    return Boolean(this.#options.checkpointName ?? this.#options.seedCheckpointName);
  }

  get sandboxId(): string {
    return this.id;
  }

  get containerName(): string {
    return this.#describe().containerName;
  }

  /** The container's name, until getInfo() has learnt the engine's id for it. */
  get containerId(): string {
    return this.#containerId ?? this.containerName;
  }

  override async start(options?: { abortSignal?: AbortSignal }): Promise<SandboxStartResult> {
    this.#containerId = undefined;
    const started = await this.#abortable('start', options?.abortSignal, (signal) => this.#remote.start(signal));
    const { workingDir, instructions, ...result } = started;
    this.setWorkingDirectory(workingDir);
    // The sandbox inherits the image and restrictions of its checkpoint, which may be newer than the description.
    this.#instructions = instructions;
    // Mastra resolves the path for lsp_inspect without waiting. A user who has no home can still use other paths.
    if (this.#paths.areOpenedOnHost) await this.#paths.expandHome('~').catch(() => undefined);
    return result;
  }

  override _start(options?: { abortSignal?: AbortSignal }): ReturnType<MastraSandbox['_start']> {
    return this.#transitions.run(() => super._start(options));
  }

  override async _stop(): Promise<void> {
    if (this.status !== 'destroyed') await this.#transitions.run(() => super._stop());
  }

  override _destroy(): Promise<void> {
    return this.#transitions.run(() => super._destroy());
  }

  /** Mastra's version of this method would let a command run before a hook or a stop has finished. */
  override async ensureRunning(): Promise<void> {
    if (this.#transitions.calledFromWithin) return;
    if (this.status === 'starting') await this._start();
    while (!this.#transitions.idle) await this.#transitions.waitUntilIdle();
    await super.ensureRunning();
  }

  override async stop(): Promise<void> {
    await this.#transitions.run(() => this.#shutDown('stopped', () => this.#remote.call('sandbox.stop', {})));
  }

  /**
   * Kills its processes, and gives it the files of the checkpoint or image that it was created from. The next command starts
   * it again. Unapplied changes in a review volume need `force`.
   */
  async reset(options?: { force?: boolean }): Promise<void> {
    await this.#transitions.run(async () => {
      if (this.status === 'starting') await this._startPromise?.catch(() => undefined);
      // If the reset is refused, the sandbox keeps running, so its ports stay open until the answer.
      await this.#remote.call('sandbox.reset', { force: options?.force });
      this.#ports.closeAll();
      this.#containerId = undefined;
      this.status = 'stopped';
    });
  }

  /** Unapplied changes in a review volume need `force`. */
  override async destroy(options?: { force?: boolean }): Promise<void> {
    const destroy = (): Promise<unknown> => this.#remote.call('sandbox.destroy', { force: options?.force });
    await this.#transitions.run(() => this.#shutDown('destroyed', destroy));
    this.#remote.close();
  }

  /** Gives one of its `secrets` a new value, which the next request from the sandbox uses. */
  async setSecret(name: string, value: string): Promise<void> {
    await this.#remote.setSecret(name, value);
    this.#options.secretValues = { ...this.#options.secretValues, [name]: value };
  }

  /**
   * Saves its files as a checkpoint, by default under `checkpointName`. With `withReview`, that includes the unapplied changes
   * of its review volumes. As with Mastra's own sandboxes, a call without arguments does nothing if there is no such name.
   */
  override async snapshot(name?: string, options?: { withReview?: boolean }): Promise<void> {
    if (name === undefined && !options?.withReview && !this.#options.checkpointName) return;
    if (this.status === 'starting') await this.ensureRunning();
    await this.#remote.call('checkpoint.save', { name, withReview: options?.withReview, noSize: true });
  }

  /** With no arguments, `command` is a shell line. A timeout or an abort gives a failed result. */
  override async executeCommand(
    command: string,
    args: string[] = [],
    options: ExecuteCommandOptions = {},
  ): Promise<HutchCommandResult> {
    if (!Array.isArray(args)) throw new HutchError('the arguments must be an array; options come third', 'invalid');
    const { abortSignal } = options;
    if (!abortSignal?.aborted) await untilAborted(this.ensureRunning(), abortSignal);
    const env = { ...this.getEnv(), ...options.env };
    const resolved = { ...options, env };
    if (options.cwd && !abortSignal?.aborted) resolved.cwd = await this.#paths.commandDirectory(options.cwd);
    const handle: ProcessHandle = new Foreground(this.#remote, command, args, resolved);
    return { ...((await handle.wait({ abortSignal })) as HutchCommandResult), args };
  }

  override async writeFiles(files: SandboxFileInput[], options?: { abortSignal?: AbortSignal }): Promise<void> {
    for (const { mode } of files) if (mode !== undefined) validateSandboxFileMode(mode);
    await this.#abortable('writeFiles', options?.abortSignal, async (signal) => {
      await untilAborted(this.ensureRunning(), signal);
      await this.#remote.steps.asOne(
        () => ['write', ...files.map(({ path }) => path)],
        async () => {
          for (const { path, content, mode } of files) await writeBytes(this.#remote, { path, mode }, content, signal);
        },
      );
    });
  }

  /** Gives the `lsp` option of a Workspace, with which the language servers and every path in `config` are the sandbox's. */
  lspConfig(config: LSPConfig = {}): LSPConfig {
    this.#paths.areOpenedOnHost = true;
    return lspConfigFor(this.workingDirectory, config);
  }

  override getInstructions(options?: { requestContext?: RequestContext }): string {
    const { instructions } = this.#options;
    const defaultInstructions = this.#instructions ?? this.#describe().instructions;
    return typeof instructions === 'function'
      ? instructions({ defaultInstructions, requestContext: options?.requestContext })
      : defaultInstructions;
  }

  /** `metadata` is the config from which the editor's descriptor builds this sandbox again. */
  override async getInfo(): Promise<SandboxInfo> {
    const live = this.status === 'running' ? await this.#remote.call('sandbox.info', {}) : undefined;
    this.#containerId = live?.containerId ?? this.#containerId;
    return {
      id: this.id,
      name: this.name,
      provider: this.provider,
      status: live?.status ?? this.status,
      createdAt: live ? new Date(live.createdAt) : this.#createdAt,
      resources: live?.resources,
      metadata: this.#storedConfig(),
    };
  }

  /** Makes a sandbox with a container of its own, and the same options except those given. It starts nothing. */
  clone(changes: SandboxCloneOptions & HutchSandboxOptions = {}): this {
    const { id, sandboxId, idleTimeoutMinutes, name } = changes;
    const idleTimeout = idleTimeoutMinutes === undefined ? changes.idleTimeout : Math.ceil(idleTimeoutMinutes * 60_000);
    // Mastra's own clone keys are not options of hutch. actingUserId is ignored, because hutch has no accounts.
    const given = filterRecord<unknown>({ ...changes, idleTimeout }, (key) => !mastraCloneKeys.includes(key));
    const options = { ...mergeOptions(this.#options, given), id: sandboxId ?? id, name };
    parents.set(options, this);
    return new (this.constructor as new (options: HutchSandboxOptions) => this)(options);
  }

  #describe(): SandboxObject {
    this.#description ??= callSync(this.#program, 'sandbox.new', this.#settings);
    return this.#description;
  }

  #storedConfig(): Record<string, unknown> {
    const given = this.#settings.config;
    this.#config ??= callSync(this.#program, 'config.check', this.#settings).config;
    const offered = descriptors[this.provider].configSchema.properties;
    const isStored = (key: string): boolean => {
      if (codeOnlyKeys.includes(key) || key === 'execEnv') return false;
      return key in offered || (key in given && key !== 'instructions');
    };
    const stored = filterRecord({ ...this.#config, env: given.env, workingDir: this.workingDirectory }, isStored);
    // The round trip makes a deep copy, and drops values that are undefined.
    return JSON.parse(JSON.stringify(stored)) as Record<string, unknown>;
  }

  /** Starts the sandbox again and runs the start hook, unless the call came from a hook. */
  async #restart(hasStartedSince: boolean): Promise<void> {
    if (this.#transitions.calledFromWithin) await this.#remote.start();
    else if (!hasStartedSince && this.#transitions.idle && this.status === 'running') this.status = 'stopped';
    await this.ensureRunning();
  }

  /** Mastra updates `status` in _stop() and _destroy(), but not when stop() or destroy() is called directly, so this does. */
  async #shutDown(status: ProviderStatus, request: () => Promise<unknown>): Promise<void> {
    if (this.status === 'starting') await this._startPromise?.catch(() => undefined);
    if (this.status === 'destroyed') return;
    // A destroy is refused if there are unapplied changes. The sandbox then keeps running, so its ports must stay open.
    if (!this.#options.reviewVolumes) this.#ports.closeAll();
    try {
      if (!(await this.#remote.hasInvalidOptions())) await request();
      this.#ports.closeAll();
      if (this.status !== ('destroyed' as ProviderStatus)) this.status = status;
    } catch (error) {
      if (codeOf(error) === 'destroyed') return;
      if (codeOf(error) !== 'unapplied_changes') this.status = 'error';
      throw error;
    }
  }

  async #abortable<Result>(
    operation: string,
    signal: AbortSignal | undefined,
    work: (signal: AbortSignal | undefined) => Promise<Result>,
  ): Promise<Result> {
    if (signal?.aborted) throw new SandboxAbortError(operation, signal.reason);
    return work(signal).catch((error: unknown) => {
      throw codeOf(error) === 'cancelled' ? new SandboxAbortError(operation, signal?.reason) : error;
    });
  }
}
