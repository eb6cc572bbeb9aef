// The class that takes the place of the one in @mastra/apple-container. docs/from-apple.md lists how the two differ.
import type { ExecuteCommandOptions, SandboxInfo } from '@mastra/core/workspace';

import { type HutchCommandResult, quoteForShell } from './command.js';
import { HutchError } from './errors.js';
import type { HutchSandboxOptions } from './options.js';
import { type AppleContainerCommandRunner, DefaultAppleContainerCommandRunner } from './runner.js';
import { HutchSandbox, parents } from './sandbox.js';

const INSPECT_TIMEOUT_MS = 30_000;

export interface AppleContainerSandboxOptions extends Omit<HutchSandboxOptions, 'engine'> {
  /** Only a DefaultAppleContainerCommandRunner, which then stands for `containerBinary`. */
  runner?: AppleContainerCommandRunner;
}

interface InspectedContainer {
  configuration?: { resources?: { cpus?: number; memoryInBytes?: number } };
}

/** hutch talks to a sandbox over the stdin of a lasting `container exec`, which a runner's interface cannot carry. */
function binaryOf(runner: AppleContainerCommandRunner): string {
  if (runner instanceof DefaultAppleContainerCommandRunner && runner.run === DefaultAppleContainerCommandRunner.prototype.run)
    return runner.binary;
  throw new HutchError(
    "option 'runner' cannot be a runner of your own, because hutch needs the stdin of Apple's program; " +
      'give a program that wraps it as containerBinary',
    'unsupported',
  );
}

function hutchOptionsOf({ runner, ...options }: AppleContainerSandboxOptions): HutchSandboxOptions {
  const { engine = 'apple' } = options as HutchSandboxOptions;
  if (engine !== 'apple') throw new HutchError(`AppleContainerSandbox cannot use the engine '${engine}'; use HutchSandbox`, 'invalid');
  return runner ? { ...options, engine, containerBinary: binaryOf(runner) } : { ...options, engine };
}

/** A HutchSandbox on Apple's `container`, in place of the class from @mastra/apple-container. */
export class AppleContainerSandbox extends HutchSandbox {
  readonly #runner: AppleContainerCommandRunner;

  constructor(given: AppleContainerSandboxOptions = {}) {
    const options = hutchOptionsOf(given);
    const parent = parents.get(given);
    if (parent) parents.set(options, parent);
    super(options);
    this.#runner = new DefaultAppleContainerCommandRunner(options.containerBinary);
  }

  /** As with Mastra's class, the result's `command` is a line that a shell would run in the same way. */
  override async executeCommand(command: string, args: string[] = [], options?: ExecuteCommandOptions): Promise<HutchCommandResult> {
    const result = await super.executeCommand(command, args, options);
    return args.length ? { ...result, command: [command, ...args].map(quoteForShell).join(' ') } : result;
  }

  /** As with Mastra's class, `resources` has the limits of a stopped container too. */
  override async getInfo(): Promise<SandboxInfo> {
    const info = await super.getInfo();
    // In the other states the container is changing, or it may not be this sandbox's.
    const hasSettled = ['running', 'stopped', 'destroyed'].includes(info.status);
    if (!hasSettled || info.resources?.cpuCores !== undefined) return info;
    return { ...info, resources: await this.#configuredLimits() };
  }

  /** hutch measures from inside a running sandbox, so these come from the engine. They are undefined if it does not give them. */
  async #configuredLimits(): Promise<SandboxInfo['resources']> {
    try {
      const { stdout } = await this.#runner.run(['inspect', this.containerName], { timeout: INSPECT_TIMEOUT_MS });
      const { cpus, memoryInBytes } = (JSON.parse(stdout) as InspectedContainer[])[0]?.configuration?.resources ?? {};
      return memoryInBytes ? { cpuCores: cpus, memoryMB: Math.round(memoryInBytes / 2 ** 20) } : undefined;
    } catch {
      return undefined;
    }
  }
}
