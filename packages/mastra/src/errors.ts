// The errors that hutch reports, and their translation into Mastra's classes.
import {
  SandboxError,
  SandboxExecutionError,
  SandboxNotReadyError,
  SandboxUnsupportedFeatureError,
} from '@mastra/core/workspace';

import type { ErrorData } from './protocol.js';

export type ErrorCode = ErrorData['code'];
export type ErrorReason = NonNullable<ErrorData['reason']>;

/** A failure that hutch reported. Where Mastra has a class for it, this is that error's `cause`. */
export class HutchError extends SandboxError {
  override name = 'HutchError';

  /** The exact cause, where one code covers several. It is undefined if hutch knows no more than the code says. */
  readonly reason = this.details?.reason as ErrorReason | undefined;
}

/** The `hutch serve` that was answering a call has ended. The next call starts another. */
export class ServerEndedError extends HutchError {
  constructor(cause: string) {
    super(`hutch serve ended (${cause}); the next call starts another`, 'link_lost');
  }
}

export interface RpcFailure {
  message: string;
  data?: ErrorData;
}

const engineCodes = new Set<string>([
  'config_mismatch',
  'deadline',
  'engine_failed',
  'engine_unavailable',
  'image_failed',
  'link_lost',
  'not_owned',
] satisfies ErrorCode[]);

export function errorFrom({ message, data }: RpcFailure): HutchError {
  return new HutchError(message, data?.code ?? 'invalid', data && { ...data });
}

/** Finds hutch's own error, whether it was thrown itself or as the cause of one of Mastra's. */
export function hutchErrorIn(error: unknown): HutchError | undefined {
  if (error instanceof HutchError) return error;
  return error instanceof Error ? hutchErrorIn(error.cause) : undefined;
}

export const codeOf = (error: unknown): ErrorCode | undefined => hutchErrorIn(error)?.code as ErrorCode | undefined;
const reasonOf = (error: unknown): ErrorReason | undefined => hutchErrorIn(error)?.reason;

/** Gives one of Mastra's errors the `cause` and `reason` of the error that it stands for. */
export function causedBy(error: Error, original: unknown): Error {
  return Object.assign(error, { cause: hutchErrorIn(original), reason: reasonOf(original) });
}

/** Returns the error that Mastra's own providers throw in the same case. */
export function toMastraError(error: unknown, sandboxId: string): unknown {
  if (!(error instanceof HutchError)) return error;
  const { code, message, details } = error;
  // These three are present if an engine's program failed.
  const { exitCode = 1, stdout = '', stderr = message } = (details ?? {}) as Partial<ErrorData>;
  if (engineCodes.has(code)) return causedBy(new SandboxExecutionError(message, exitCode, stdout, stderr), error);
  if (code === 'unsupported') return causedBy(new SandboxUnsupportedFeatureError(message), error);
  if (code === 'destroyed') return causedBy(new SandboxNotReadyError(sandboxId), error);
  return error;
}

/** Makes a handler for `catch` that turns errors with these codes into undefined, and throws all others. */
export function ignoring(...codes: ErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (!codes.some((code) => code === codeOf(error))) throw error;
  };
}
