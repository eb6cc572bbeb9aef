// Chooses the hutch program, and the directory and environment in which it runs.
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

import { HutchError } from './errors.js';

/** This is fixed when a sandbox object is made, so that a later chdir does not change what a relative path means. */
export interface Program {
  path: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
}

function bundledPath(): string | undefined {
  const path = fileURLToPath(new URL(`../bin/${process.platform}-${process.arch}/hutch`, import.meta.url));
  return existsSync(path) ? path : undefined;
}

export function findProgram(chosen: string | undefined): Program {
  const path = chosen ?? (process.env.HUTCH_BIN || (bundledPath() ?? 'hutch'));
  return { path, cwd: process.cwd(), env: { ...process.env } };
}

const MASTRA_TIMEOUT_MS = 300_000;
const HUTCH_ENGINE_TIMEOUT_MS = 30_000;

/**
 * Mastra's Apple provider gives each call to the engine as long as a command, and many starts at once can need that,
 * since Apple's service takes them in turn. hutch's own default stays the least, and HUTCH_ENGINE_TIMEOUT wins if it is set.
 */
export function withEngineTimeout(program: Program, commandTimeoutMs: number | undefined): Program {
  if (program.env.HUTCH_ENGINE_TIMEOUT) return program;
  const wantedMs = commandTimeoutMs && Number.isFinite(commandTimeoutMs) ? commandTimeoutMs : MASTRA_TIMEOUT_MS;
  const timeoutMs = Math.max(Math.ceil(wantedMs), HUTCH_ENGINE_TIMEOUT_MS);
  return { ...program, env: { ...program.env, HUTCH_ENGINE_TIMEOUT: `${String(timeoutMs)}ms` } };
}

export function spawnError({ path, cwd }: Program, reason: string): HutchError {
  if (!existsSync(cwd)) return new HutchError(`the directory '${cwd}' is gone; make the sandbox object again`, 'invalid');
  return new HutchError(
    `cannot run '${path} serve' (${reason}); install hutch, or give its path as hutchBinary or in HUTCH_BIN`,
    'engine_unavailable',
  );
}
