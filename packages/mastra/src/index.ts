// The public API of the package.
export { AppleContainerSandbox, type AppleContainerSandboxOptions } from './apple.js';
export type { HutchCommandResult } from './command.js';
export { type ErrorCode, type ErrorReason, HutchError } from './errors.js';
export type { HutchFilesystem } from './filesystem.js';
export { buildImage, type BuildImageOptions } from './images.js';
export type { HutchSandboxOptions } from './options.js';
export { appleContainerSandboxProvider, createHutchSandboxProvider, hutchFilesystemProvider, hutchSandboxProvider } from './providers.js';
export type { Branch, Change, ChangeSide, Checkpoint, Image, LeftOut, Step } from './protocol.js';
export type { ApplyOptions, BranchOptions, Changes, Diff, DiffOptions, DiscardOptions, UndoOptions } from './review.js';
export {
  type AppleContainerCliResult,
  type AppleContainerCommandRunner,
  type AppleContainerCommandRunnerOptions,
  DefaultAppleContainerCommandRunner,
} from './runner.js';
export { HutchSandbox } from './sandbox.js';
