import type { Readable } from 'node:stream';

import {  ProcessHandle, type SpawnProcessOptions } from '@mastra/core/workspace';

import { type Ending, type HutchCommandResult, killedEnding, Output, resultOf } from './command.js';
import { codeOf, HutchError, unless } from './errors.js';
import type { Remote } from './remote.js';
import { inForeground } from './waiting.js';

const WRITE_PART_BYTES = 1 << 20;
const LOSSES_MAX = 3;

/** A process of the sandbox, whose output this follows until it ends. */
export class Background extends ProcessHandle {
  exitCode: number | undefined;
  readonly #remote: Remote;
  readonly #output = new Output(this);
  #ending?: Promise<Ending>;
  #writes: Promise<unknown> = Promise.resolve();
  #hasReader = false;
  #failure?: Error;

  constructor(
    remote: Remote,
    readonly pid: string,
    options?: SpawnProcessOptions,
  ) {
    super(options);
    this.#remote = remote;
  }

  /** For a process that another client began: takes in what it has written so far. */
  async catchUp(): Promise<void> {
    const state = await this.#read({});
    this.command = state.command;
    if (state.running) this.follow(false);
    else this.#ending = Promise.resolve(this.#end(state));
  }

  follow(asSpawner: boolean): void {
    this.#ending = this.#follow(asSpawner);
    this.#ending.catch(() => undefined); // wait() reports it
  }

  /** Mastra wraps this, and honours the options. */
  override wait(...options: Parameters<ProcessHandle['wait']>): Promise<HutchCommandResult>;
  override async wait(): Promise<HutchCommandResult> {
    const ending = await inForeground(this.#ending ?? Promise.resolve(killedEnding(0)));
    if (this.#failure) throw this.#failure;
    return resultOf(this, ending);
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

  /** It begins with what was retained, so that it misses nothing by being asked for late. */
  override get reader(): Readable {
    const reader = super.reader;
    if (!this.#hasReader && this.stdout) reader.push(this.stdout);
    this.#hasReader = true;
    return reader;
  }

  async kill(): Promise<boolean> {
    const answer = await this.#remote
      .call<{ wasRunning: boolean }>('process.kill', { pid: this.pid })
      .catch(unless('not_found', 'destroyed'));
    await inForeground(Promise.allSettled([this.#ending]));
    return answer?.wasRunning ?? false;
  }

  sendStdin(data: string): Promise<void> {
    return this.#inTurn(async () => {
      if (this.exitCode !== undefined) throw new HutchError(`process ${this.pid} has already exited`, 'closed');
      const bytes = Buffer.from(data);
      for (let start = 0; start < bytes.length; start += WRITE_PART_BYTES)
        await this.#write({ data: bytes.toString('base64', start, start + WRITE_PART_BYTES) });
    });
  }

  override closeStdin(): Promise<void> {
    return this.#inTurn(() => this.#write({ close: true }).catch(unless('closed', 'not_found')));
  }

  async #write(params: object): Promise<void> {
    await this.#remote.call('process.write', { pid: this.pid, ...params });
  }

  /** The server answers requests side by side, which would mix writes up. */
  #inTurn(write: () => Promise<void>): Promise<void> {
    const done = this.#writes.then(write);
    this.#writes = done.catch(() => undefined);
    return done;
  }

  #read(params: { follow?: boolean; asSpawner?: boolean }): Promise<Ending & { running: boolean }> {
    const { stdout: stdoutOffset, stderr: stderrOffset } = this.#output.offsets;
    // A callback that throws fails the wait, and the process goes on.
    const onNotice: Output['take'] = (method, notice) => {
      try {
        this.#output.take(method, notice);
      } catch (error) {
        this.#failure ??= error as Error;
      }
    };
    return this.#remote.call(
      'process.read',
      { pid: this.pid, stdoutOffset, stderrOffset, ...params },
      { onNotice, background: params.follow },
    );
  }

  async #follow(asSpawner: boolean): Promise<Ending> {
    const began = performance.now();
    for (let losses = 0, before = ''; ; ) {
      try {
        return this.#end(await this.#read({ follow: true, asSpawner }));
      } catch (error) {
        const code = codeOf(error);
        // It went with its sandbox.
        if (code === 'not_found' || code === 'destroyed') return this.#end(killedEnding(performance.now() - began, true));
        const reached = JSON.stringify(this.#output.offsets);
        losses = reached === before ? losses + 1 : 1;
        before = reached;
        if (code === 'link_lost' && losses <= LOSSES_MAX) continue;
        // With no reader left, the hold for lossless output would stall it.
        await this.#remote.call('process.detach', { pid: this.pid }).catch(() => undefined);
        throw error;
      }
    }
  }

  #end(ending: Ending): Ending {
    this.#output.end();
    this.exitCode = ending.exitCode;
    return ending;
  }
}
