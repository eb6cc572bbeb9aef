// The public API of the package.
export type { HutchCommandResult } from './command.js';
export { type ErrorCode, type ErrorReason, HutchError } from './errors.js';
export type { AppleContainerSandboxOptions, HutchSandboxOptions } from './options.js';
export { appleContainerSandboxProvider, createHutchSandboxProvider, hutchSandboxProvider } from './providers.js';
export type { Change, ChangeSide, Checkpoint } from './protocol.js';
export type { Diff } from './review.js';
export { AppleContainerSandbox, HutchSandbox } from './sandbox.js';
