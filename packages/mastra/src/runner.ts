// Runs Apple's `container` program directly, with the interface that @mastra/apple-container exports for that.
import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';

import { type CommandResult, ProcessHandle, SandboxExecutionError } from '@mastra/core/workspace';

import { HutchError } from './errors.js';

const KILL_GRACE_MS = 1000;
/** A program that is started from the Dock lacks these on its PATH. hutch itself searches them too. */
const INSTALLER_DIRECTORIES = ['/opt/homebrew/bin', '/usr/local/bin'];

export type AppleContainerCliResult = Omit<CommandResult, 'command' | 'args'>;

export interface AppleContainerCommandRunnerOptions {
  /** In milliseconds. There is no limit by default. */
  timeout?: number;
  /** Variables for the program, in addition to those of this process. */
  env?: Record<string, string>;
  abortSignal?: AbortSignal;
  onStdout?: (data: string) => void;
  onStderr?: (data: string) => void;
  maxRetainedBytes?: number;
}

export interface AppleContainerCommandRunner {
  run(args: string[], options?: AppleContainerCommandRunnerOptions): Promise<AppleContainerCliResult>;
}

/** One run of the program. It is a ProcessHandle so that Mastra's limits on retained output apply. */
class ProgramRun extends ProcessHandle {
  readonly pid: string;
  exitCode: number | undefined;
  readonly #child: ChildProcessByStdio<null, Readable, Readable>;
  readonly #began = performance.now();
  readonly #timers: NodeJS.Timeout[] = [];
  #killed = false;
  #timedOut = false;

  constructor(binary: string, args: string[], options: AppleContainerCommandRunnerOptions) {
    super(options);
    const env = { ...process.env, ...options.env };
    env.PATH = [env.PATH || '/usr/bin:/bin', ...INSTALLER_DIRECTORIES].join(':');
    this.#child = spawn(binary, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
    this.pid = String(this.#child.pid);
    this.#child.stdout.setEncoding('utf8').on('data', this.emitStdout.bind(this));
    this.#child.stderr.setEncoding('utf8').on('data', this.emitStderr.bind(this));
    const { timeout = 0 } = options;
    const expire = (): void => {
      this.#timedOut = true;
      void this.kill();
    };
    if (timeout > 0 && timeout !== Infinity) this.#timers.push(setTimeout(expire, timeout));
  }

  override async wait(): Promise<CommandResult> {
    try {
      const [code] = (await once(this.#child, 'close')) as [number | null];
      const exitCode = code ?? (this.#killed ? 137 : 1);
      this.exitCode = exitCode;
      const { stdout, stderr } = this;
      const executionTimeMs = Math.round(performance.now() - this.#began);
      return { success: exitCode === 0, exitCode, stdout, stderr, executionTimeMs, killed: this.#killed, timedOut: this.#timedOut };
    } finally {
      for (const timer of this.#timers) clearTimeout(timer);
    }
  }

  kill(): Promise<boolean> {
    // A child that could not be started has no pid, and must not be signalled.
    if (this.#child.pid === undefined || !this.#child.kill('SIGTERM')) return Promise.resolve(false);
    this.#killed = true;
    this.#timers.push(setTimeout(() => this.#child.kill('SIGKILL'), KILL_GRACE_MS));
    return Promise.resolve(true);
  }

  sendStdin(): Promise<void> {
    return Promise.reject(new HutchError('the program has no stdin', 'closed'));
  }
}

/** Runs a command line of Apple's program. A timeout, an abort or an exit code other than 0 gives a failed result. */
export class DefaultAppleContainerCommandRunner implements AppleContainerCommandRunner {
  constructor(readonly binary = 'container') {}

  async run(args: string[], options: AppleContainerCommandRunnerOptions = {}): Promise<AppleContainerCliResult> {
    const handle: ProcessHandle = new ProgramRun(this.binary, args, options);
    try {
      return await handle.wait({ abortSignal: options.abortSignal });
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (code !== 'ENOENT') throw error;
      throw new SandboxExecutionError(`the program '${this.binary}' was not found; install Apple's container`, 127, '', message);
    }
  }
}
