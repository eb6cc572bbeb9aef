import { type CommandResult, type ExecuteCommandOptions, ProcessHandle } from '@mastra/core/workspace';

import { commandParams, type Ending, killedEnding, Output, resultOf } from './command.js';
import { HutchError, ignoring } from './errors.js';
import { isFromTool, withNote } from './notes.js';
import type { Remote } from './remote.js';

/** A command that its caller waits for. It is a ProcessHandle so that Mastra's limits on retained output apply. */
export class Foreground extends ProcessHandle {
  readonly pid = '';
  exitCode: number | undefined;
  readonly #abort = new AbortController();
  readonly #run: () => Promise<Ending | undefined>;
  readonly #output = new Output(this);
  readonly #options: ExecuteCommandOptions;

  constructor(remote: Remote, command: string, args: string[], options: ExecuteCommandOptions) {
    super(options);
    this.#options = options;
    this.command = [command, ...args].join(' ');
    const words = args.length ? { argv: [command, ...args] } : { command };
    const params = { ...words, ...commandParams(options), streamOutput: true, maxRetainedBytes: 0 };
    this.#run = () =>
      remote
        .call('sandbox.exec', params, { signal: this.#abort.signal, onNotification: this.#output.receive })
        .catch(ignoring('cancelled'));
  }

  /** The command runs only once this is called. */
  override async wait(): Promise<CommandResult> {
    const began = performance.now();
    const ending = (await this.#run()) ?? killedEnding(performance.now() - began);
    this.#output.end();
    this.exitCode = ending.exitCode;
    const stderr = isFromTool(this.#options) ? withNote(this.stderr, ending, this.#options.timeout) : this.stderr;
    return resultOf(this, ending, stderr);
  }

  kill(): Promise<boolean> {
    this.#abort.abort();
    return Promise.resolve(true);
  }

  sendStdin(): Promise<void> {
    return Promise.reject(new HutchError('a command in the foreground has no stdin; spawn it', 'closed'));
  }
}
