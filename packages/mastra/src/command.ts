// What commands in the foreground and in the background share.
import { StringDecoder } from 'node:string_decoder';

import type { CommandResult, ExecuteCommandOptions, ProcessHandle } from '@mastra/core/workspace';

import { HutchError } from './errors.js';
import type * as protocol from './protocol.js';
import type { Notification, Params } from './server.js';

/** The fields of a result that say how the command ended. */
export type Ending = Omit<protocol.CommandResult, `stdout${string}` | `stderr${string}`>;

export interface HutchCommandResult extends CommandResult, Omit<Ending, keyof CommandResult> {}

/** Stands in for the ending of a command that was cancelled before it began, or that was lost when its sandbox stopped. */
export function killedEnding(executionTimeMs: number, stopped = false): Ending {
  return {
    success: false,
    exitCode: 137,
    executionTimeMs,
    timedOut: false,
    killed: true,
    signal: 'SIGKILL',
    oomKilled: false,
    stopped,
    notStarted: false,
  };
}

export const quoteForShell = (word: string): string => (/^[\w./=:@-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`);

type CommandParams = Pick<Params<'sandbox.exec'>, 'env' | 'cwd' | 'timeoutMs'>;

export function commandParams({ env, cwd, timeout }: ExecuteCommandOptions): CommandParams {
  if (timeout === undefined) return { env, cwd };
  // The comparison is written this way round so that NaN fails it too.
  if (!(timeout >= 0))
    throw new HutchError('timeout must be a number of milliseconds, or 0 for none', 'invalid');
  return { env, cwd, timeoutMs: timeout === Infinity ? 0 : Math.ceil(timeout) };
}

export function resultOf(handle: ProcessHandle, ending: Ending, stderr: string): HutchCommandResult {
  const { success, exitCode, executionTimeMs, timedOut, killed, signal, oomKilled, stopped, notStarted } = ending;
  const { command, stdout } = handle;
  return { command, success, exitCode, stdout, stderr, executionTimeMs, timedOut, killed, signal, oomKilled, stopped, notStarted };
}

/** Turns a command's bytes into text for its handle, which retains it and calls the callbacks. */
export class Output {
  readonly offsets = { stdout: 0, stderr: 0 };
  /** How many bytes the sandbox had already dropped. */
  readonly missed = { stdout: 0, stderr: 0 };
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };

  constructor(private readonly handle: ProcessHandle) {}

  readonly receive = ({ method, params }: Notification): void => {
    if (method === 'missed') {
      this.offsets[params.stream] += params.bytes;
      this.missed[params.stream] += params.bytes;
    } else if (method === 'output' && params.stream) {
      const bytes = Buffer.from(params.data, 'base64');
      this.offsets[params.stream] += bytes.length;
      this.#emit(params.stream, this.#decoders[params.stream].write(bytes));
    }
  };

  end(): void {
    for (const stream of ['stdout', 'stderr'] as const) this.#emit(stream, this.#decoders[stream].end());
  }

  #emit(stream: 'stdout' | 'stderr', text: string): void {
    if (!text) return;
    if (stream === 'stdout') this.handle.emitStdout(text);
    else this.handle.emitStderr(text);
  }
}
