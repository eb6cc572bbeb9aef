// Options as TypeScript callers give them, and as hutch takes them.
import type { InstructionsOption, SandboxStartOutcome } from '@mastra/core/workspace';

import { HutchError } from './errors.js';
import type { HutchSandbox } from './sandbox.js';
import { aliases, type TableOptions, trustedKeys } from './table.js';

type Hook<Details = object> = (details: { sandbox: HutchSandbox } & Details) => unknown;

export interface HutchSandboxOptions extends Omit<TableOptions, 'env' | 'execEnv' | 'instructions'> {
  /** Variables for the container and every command. */
  env?: Record<string, string | undefined>;
  /** Variables that are sent with each command and never stored, so that a token can rotate. */
  execEnv?: Record<string, string | undefined>;
  onStart?: Hook<{ outcome?: SandboxStartOutcome }>;
  onStop?: Hook;
  onDestroy?: Hook;
  /** Text for the model, or a function that is given the default text. Empty hides it. */
  instructions?: InstructionsOption;
  /** The hutch program. By default HUTCH_BIN, then the one in this package, then PATH. */
  hutchBinary?: string;
}

/** The options as the parameters `config` and `trusted` of a request. */
export interface Settings {
  config: { id: string } & Record<string, unknown>;
  trusted: Record<string, unknown>;
}

/** The options that this package handles itself. */
const packageKeys = ['hutchBinary', 'onStart', 'onStop', 'onDestroy'];

/** The options that only code may choose, and stored config may not. */
export const codeOnlyKeys: readonly string[] = [
  ...trustedKeys,
  ...packageKeys,
  'engine',
  'runner',
  'secrets',
  'secretHeaders',
  'secretValues',
];

export function filterRecord<Value>(
  record: Record<string, Value>,
  keeps: (key: string, value: Value) => boolean,
): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).filter(([key, value]) => keeps(key, value)));
}

/** Merges two sets of options. An option in `top` replaces the one in `base`, even if one of them uses an alias. */
export function mergeOptions(base: object, top: object): HutchSandboxOptions {
  const set = filterRecord<unknown>({ ...top }, (_key, value) => value !== undefined);
  const replaced = aliases.filter((names) => names.some((name) => name in set)).flat();
  return { ...filterRecord<unknown>({ ...base }, (key) => !replaced.includes(key)), ...set };
}

export function settingsOf(options: HutchSandboxOptions, id: string): Settings {
  // hutch takes a secret's value from the variable of its name only if `secrets` is trusted.
  const isTrusted = (key: string): boolean => key === 'secrets' || (trustedKeys as readonly string[]).includes(key);
  const given = filterRecord<unknown>(
    { ...options },
    (key, value) => !packageKeys.includes(key) && !(key === 'instructions' && typeof value === 'function'),
  );
  if (given.timeout === Infinity) given.timeout = 0;
  // JSON would leave out a function, and write NaN as null, which means unset.
  for (const [key, value] of Object.entries(given)) {
    if (typeof value === 'function') throw new HutchError(`option '${key}' cannot be a function`, 'invalid');
    if (typeof value === 'number' && !Number.isFinite(value))
      throw new HutchError(`option '${key}' cannot be ${String(value)}`, 'invalid');
  }
  const config = { ...filterRecord(given, (key) => !isTrusted(key)), id };
  return structuredClone({ config, trusted: filterRecord(given, isTrusted) });
}
