import {
  SandboxError,
  SandboxExecutionError,
  SandboxNotReadyError,
  SandboxUnsupportedFeatureError,
} from '@mastra/core/workspace';

/** A failure that hutch reported. Where Mastra has a class for it, this is that error's `cause`. */
export class HutchError extends SandboxError {
  override name = 'HutchError';
}

export interface RpcFailure {
  message: string;
  data?: { code?: string; exitCode?: number };
}

const engineCodes = new Set([
  'config_mismatch',
  'deadline',
  'engine_failed',
  'engine_unavailable',
  'image_failed',
  'link_lost',
  'not_owned',
]);

export function errorFrom({ message, data }: RpcFailure): HutchError {
  return new HutchError(message, data?.code ?? 'invalid', data);
}

/** The error that Mastra's own providers throw in the same case. */
export function inMastraTerms(error: unknown, sandboxId: string): unknown {
  if (!(error instanceof HutchError)) return error;
  const { code, message, details } = error;
  let known: Error;
  if (engineCodes.has(code)) known = new SandboxExecutionError(message, Number(details?.exitCode ?? 1), '', message);
  else if (code === 'unsupported') known = new SandboxUnsupportedFeatureError(message);
  else if (code === 'destroyed') known = new SandboxNotReadyError(sandboxId);
  else return error;
  known.cause = error;
  return known;
}

/** The library's error code, in whichever terms the error was thrown. */
export function codeOf(error: unknown): string | undefined {
  if (error instanceof HutchError) return error.code;
  return error instanceof Error ? codeOf(error.cause) : undefined;
}

/** For `catch`: these failures give undefined, and others are thrown on. */
export function unless(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!codes.includes(codeOf(error) ?? '')) throw error;
  };
}
