export type { Checkpoint } from './checkpoints.js';
export type { HutchCommandResult } from './command.js';
export { HutchError } from './errors.js';
export type { AppleContainerSandboxOptions, HutchSandboxOptions } from './options.js';
export { appleContainerSandboxProvider, createHutchSandboxProvider, hutchSandboxProvider } from './providers.js';
export type { Change, ChangeSide, Diff } from './review.js';
export { AppleContainerSandbox, HutchSandbox } from './sandbox.js';
