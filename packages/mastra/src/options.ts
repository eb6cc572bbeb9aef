// Options as TypeScript callers give them, and as hutch takes them.
import type { InstructionsOption, MastraSandboxOptions } from '@mastra/core/workspace';

import { type TableOptions, trustedKeys } from './table.js';

export interface HutchSandboxOptions
  extends Omit<TableOptions, 'env' | 'instructions'>,
    Omit<MastraSandboxOptions, 'processes'> {
  /** Text for the model, or a function that is given the default text. Empty hides it. */
  instructions?: InstructionsOption;
  /** The hutch program. By default HUTCH_BIN, then the one in this package, then PATH. */
  hutchBinary?: string;
  /** An older spelling of readonlyRootfs. */
  readOnlyRootfs?: boolean;
}

export type AppleContainerSandboxOptions = Omit<HutchSandboxOptions, 'engine'>;

export interface Settings {
  config: { id: string } & Record<string, unknown>;
  trusted: Record<string, unknown>;
}

const ownKeys = ['hutchBinary', 'onStart', 'onStop', 'onDestroy'];

/** What only code may choose. */
export const keysOfCode: readonly string[] = [...trustedKeys, ...ownKeys, 'engine'];

export function only<Value>(
  record: Record<string, Value>,
  keeps: (key: string, value: Value) => boolean,
): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).filter(([key, value]) => keeps(key, value)));
}

export function settingsOf(options: HutchSandboxOptions, id: string): Settings {
  const isTrusted = (key: string): boolean => (trustedKeys as readonly string[]).includes(key);
  const given = only<unknown>(
    { ...options },
    (key, value) => !ownKeys.includes(key) && !(key === 'instructions' && typeof value === 'function'),
  );
  // JSON would leave out a function, and write NaN as null, which means unset.
  for (const [key, value] of Object.entries(given))
    if (typeof value === 'function' || (typeof value === 'number' && !Number.isFinite(value))) given[key] = [false];
  return structuredClone({ config: { ...only(given, (key) => !isTrusted(key)), id }, trusted: only(given, isTrusted) });
}
