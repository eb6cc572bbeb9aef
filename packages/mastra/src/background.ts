import { type Readable, Writable } from 'node:stream';

import { ProcessHandle, type SpawnProcessOptions } from '@mastra/core/workspace';

import { type Ending, type HutchCommandResult, killedEnding, Output, resultOf } from './command.js';
import { codeOf, HutchError, hutchErrorIn, ignoring, ServerEndedError } from './errors.js';
import { LanguageBridge } from './lsp/bridge.js';
import { isFromTool, withNote } from './notes.js';
import type { Process } from './protocol.js';
import type { Remote, SandboxParams } from './remote.js';
import { keepingNodeAlive } from './waiting.js';

const WRITE_PART_BYTES = 1 << 20;
const SERVER_RESTARTS_MAX = 3;

/** What a handle needs from its sandbox, in case the process is a language server. */
export interface ProcessOwner {
  readText: (path: string) => Promise<string>;
  release: (pid: string) => void;
}

/** A process of the sandbox. This handle follows its output until it ends. */
export class Background extends ProcessHandle {
  exitCode: number | undefined;
  readonly #remote: Remote;
  readonly #owner: ProcessOwner;
  /** Undefined if another client spawned the process. */
  readonly #options?: SpawnProcessOptions;
  readonly #output = new Output(this);
  readonly #bridge: LanguageBridge;
  #writer?: Writable;
  #ended?: Ending;
  #ending?: Promise<Ending>;
  #writes: Promise<unknown> = Promise.resolve();
  #hasReader = false;
  #callbackError?: Error;
  /** How often the server has ended since the last output. */
  #serverRestarts = 0;

  constructor(
    remote: Remote,
    owner: ProcessOwner,
    readonly pid: string,
    options?: SpawnProcessOptions,
  ) {
    super(options);
    this.#remote = remote;
    this.#owner = owner;
    this.#options = options;
    this.#bridge = new LanguageBridge({
      send: (text) => this.sendStdin(text),
      emit: (text) => {
        super.emitStdout(text);
      },
      kill: () => this.kill(),
      readText: owner.readText,
    });
  }

  /** Reads the output so far of a process that another client spawned, and follows it if it is still running. */
  async catchUp(): Promise<void> {
    const state = await this.#read({});
    this.command = state.command;
    if (state.running) this.follow(false);
    else this.#ending = Promise.resolve(this.#finish(state as Ending));
  }

  follow(asSpawner: boolean): void {
    this.#ending = this.#follow(asSpawner);
    this.#ending.catch(() => undefined); // wait() reports it
  }

  /** Mastra's base class wraps this method and handles the options, so the implementation takes none. */
  override wait(...options: Parameters<ProcessHandle['wait']>): Promise<HutchCommandResult>;
  override async wait(): Promise<HutchCommandResult> {
    const ending = await keepingNodeAlive(this.#ending ?? Promise.resolve(killedEnding(0)));
    if (this.#callbackError) throw this.#callbackError;
    return resultOf(this, ending, super.stderr);
  }

  /** Mastra's get_process_output shows this to the model, also for a process from an earlier run of the program. */
  override get stderr(): string {
    const isForModel = !this.#options || isFromTool(this.#options);
    return this.#ended && isForModel ? withNote(super.stderr, this.#ended, this.#options?.timeout) : super.stderr;
  }

  override emitStdout(data: string): void {
    this.#bridge.receive(data);
  }

  override get stdoutDroppedBytes(): number {
    return super.stdoutDroppedBytes + this.#output.missed.stdout;
  }

  override get stderrDroppedBytes(): number {
    return super.stderrDroppedBytes + this.#output.missed.stderr;
  }

  override get stdoutTruncated(): boolean {
    return this.stdoutDroppedBytes > 0;
  }

  override get stderrTruncated(): boolean {
    return this.stderrDroppedBytes > 0;
  }

  /** The stream begins with what was retained, so a caller who asks for it late misses nothing. */
  override get reader(): Readable {
    const reader = super.reader;
    if (!this.#hasReader && this.stdout) reader.push(this.stdout);
    this.#hasReader = true;
    return reader;
  }

  override get writer(): Writable {
    const settle = (work: Promise<void>, done: (error?: Error) => void): void => {
      work.then(() => {
        done();
      }, done);
    };
    this.#writer ??= new Writable({
      write: (chunk: Buffer, _encoding, done) => {
        settle(this.#bridge.write(chunk.toString()), done);
      },
      final: (done) => {
        settle(this.closeStdin(), done);
      },
    });
    return this.#writer;
  }

  async kill(): Promise<boolean> {
    const answer = await this.#remote
      .call('process.kill', { pid: this.pid })
      .catch(ignoring('not_found', 'destroyed'));
    await keepingNodeAlive(Promise.allSettled([this.#ending]));
    return answer?.wasRunning ?? false;
  }

  sendStdin(data: string): Promise<void> {
    const flushed = this.#bridge.flush();
    const sent = this.#queueWrite(async () => {
      if (this.exitCode !== undefined) throw new HutchError(`process ${this.pid} has already exited`, 'closed');
      const bytes = Buffer.from(data);
      for (let start = 0; start < bytes.length; start += WRITE_PART_BYTES)
        await this.#write({ data: bytes.toString('base64', start, start + WRITE_PART_BYTES) });
    });
    return Promise.all([flushed, sent]).then(() => undefined);
  }

  override closeStdin(): Promise<void> {
    const flushed = this.#bridge.flush();
    const closed = this.#queueWrite(() => this.#write({ close: true }).catch(ignoring('closed', 'not_found')));
    return Promise.all([flushed, closed]).then(() => undefined);
  }

  async #write(params: Omit<SandboxParams<'process.write'>, 'pid'>): Promise<void> {
    await this.#remote.call('process.write', { pid: this.pid, ...params });
  }

  /** The server runs requests concurrently, so writes are sent one at a time to keep their order. */
  #queueWrite(write: () => Promise<void>): Promise<void> {
    const done = this.#writes.then(write);
    this.#writes = done.catch(() => undefined);
    return done;
  }

  #read(params: Omit<SandboxParams<'process.read'>, 'pid'>): Promise<Process> {
    const { stdout: stdoutOffset, stderr: stderrOffset } = this.#output.offsets;
    // If an output callback throws, wait() rejects with that error, but the process keeps running.
    const onNotification: Output['receive'] = (notification) => {
      this.#serverRestarts = 0;
      try {
        this.#output.receive(notification);
      } catch (error) {
        this.#callbackError ??= error as Error;
      }
    };
    return this.#remote.call(
      'process.read',
      { pid: this.pid, stdoutOffset, stderrOffset, ...params },
      { onNotification, background: params.follow },
    );
  }

  /** The server keeps the read going if it loses its link to the sandbox. Only if the server itself ends is a new read needed. */
  async #follow(asSpawner: boolean): Promise<Ending> {
    const began = performance.now();
    for (;;) {
      try {
        return this.#finish((await this.#read({ follow: true, asSpawner })) as Ending);
      } catch (error) {
        const wentWithSandbox = codeOf(error) === 'not_found' || codeOf(error) === 'destroyed';
        if (wentWithSandbox) return this.#finish(killedEnding(performance.now() - began, true));
        if (!(hutchErrorIn(error) instanceof ServerEndedError) || this.#serverRestarts === SERVER_RESTARTS_MAX) {
          // A lossless process would otherwise wait for ever for its reader.
          await this.#remote.call('process.detach', { pid: this.pid }).catch(() => undefined);
          throw error;
        }
        this.#serverRestarts++;
      }
    }
  }

  #finish(ending: Ending): Ending {
    this.#output.end();
    this.#bridge.serverEnded(ending.exitCode, super.stderr);
    this.exitCode = ending.exitCode;
    this.#ended = ending;
    // Mastra never releases a language server, and tries a missing one again at every edit.
    if (this.#bridge.isLanguageServer) this.#owner.release(this.pid);
    return ending;
  }
}
