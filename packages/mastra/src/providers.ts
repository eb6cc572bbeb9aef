// Descriptors for Mastra's editor. The editor does not enforce their schemas, and stored config is
// not trusted, so the descriptors drop what only code may choose.
import type { SandboxProvider } from '@mastra/core/editor';

import { type HutchSandboxOptions, codeOnlyKeys, filterRecord, mergeOptions } from './options.js';
import { AppleContainerSandbox, HutchSandbox } from './sandbox.js';
import { descriptors } from './table.js';

/** Makes a descriptor. The options in `fixed`, such as an engine or hooks, override the stored config of every sandbox. */
export function createHutchSandboxProvider(fixed: HutchSandboxOptions = {}): SandboxProvider {
  const { engine = 'embedded' } = fixed;
  const Sandbox = engine === 'apple' ? AppleContainerSandbox : HutchSandbox;
  return {
    ...descriptors[engine === 'apple' ? 'apple-container' : 'hutch'],
    createSandbox(stored) {
      // A form stores a field that was left blank as empty text.
      const kept = filterRecord(stored, (key, value) => !codeOnlyKeys.includes(key) && (value !== '' || key === 'instructions'));
      return new Sandbox(mergeOptions(kept, { ...fixed, engine }));
    },
  };
}

export const hutchSandboxProvider = createHutchSandboxProvider();
export const appleContainerSandboxProvider = createHutchSandboxProvider({ engine: 'apple' });
