// What commands in the foreground and in the background share.
import { StringDecoder } from 'node:string_decoder';

import type { CommandResult, ExecuteCommandOptions, ProcessHandle } from '@mastra/core/workspace';

import { HutchError } from './errors.js';
import type { Notice } from './server.js';

export interface HutchCommandResult extends CommandResult {
  /** Such as SIGKILL, if one ended it. */
  signal: string | null;
  oomKilled: boolean;
  /** It was killed because its sandbox stopped. */
  stopped: boolean;
}

export type Ending = Omit<HutchCommandResult, 'stdout' | 'stderr'>;

export function killedEnding(executionTimeMs: number, stopped = false): Ending {
  return { success: false, exitCode: 137, executionTimeMs, timedOut: false, killed: true, signal: 'SIGKILL', oomKilled: false, stopped };
}

export function commandParams({ env, cwd, timeout }: ExecuteCommandOptions): object {
  if (timeout !== undefined && !(timeout >= 0))
    throw new HutchError('timeout must be a number of milliseconds, or 0 for none', 'invalid');
  return { env, cwd, timeoutMs: timeout === Infinity ? 0 : timeout && Math.ceil(timeout) };
}

export function resultOf(handle: ProcessHandle, ending: Ending): HutchCommandResult {
  const { success, exitCode, executionTimeMs, timedOut, killed, signal, oomKilled, stopped } = ending;
  const { command, stdout, stderr } = handle;
  return { command, success, exitCode, stdout, stderr, executionTimeMs, timedOut, killed, signal, oomKilled, stopped };
}

/** Turns a command's bytes into text for its handle, which retains it and calls the callbacks. */
export class Output {
  readonly offsets = { stdout: 0, stderr: 0 };
  /** What the sandbox no longer had. */
  readonly missed = { stdout: 0, stderr: 0 };
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };

  constructor(private readonly handle: ProcessHandle) {}

  readonly take = (_method: string, { stream, data = '', bytes = 0 }: Notice): void => {
    if (!stream) return;
    const received = Buffer.from(data, 'base64');
    this.offsets[stream] += bytes + received.length;
    this.missed[stream] += bytes;
    this.#emit(stream, this.#decoders[stream].write(received));
  };

  end(): void {
    for (const stream of ['stdout', 'stderr'] as const) this.#emit(stream, this.#decoders[stream].end());
  }

  #emit(stream: 'stdout' | 'stderr', text: string): void {
    if (text && stream === 'stdout') this.handle.emitStdout(text);
    else if (text) this.handle.emitStderr(text);
  }
}
