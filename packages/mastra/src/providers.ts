// Descriptors for Mastra's editor. The editor does not enforce their schemas, and stored config is
// not trusted, so the descriptors drop what only code may choose.
import type { FilesystemProvider, SandboxProvider } from '@mastra/core/editor';

import { AppleContainerSandbox } from './apple.js';
import { HutchError } from './errors.js';
import { type HutchSandboxOptions, codeOnlyKeys, filterRecord, mergeOptions } from './options.js';
import { HutchSandbox } from './sandbox.js';
import { StoredFilesystem } from './stored-filesystem.js';
import { descriptors } from './table.js';

const meaningfulWhenEmpty = ['instructions', 'entrypoint'];

/** The editor finds a sandbox's descriptor again by `provider`, so that has to stay 'hutch' on Apple's engine too. */
class HutchSandboxOnApple extends HutchSandbox {
  override readonly provider = 'hutch';
}

/** Makes a descriptor. The options in `fixed`, such as an engine or hooks, override the stored config of every sandbox. */
export function createHutchSandboxProvider(fixed: HutchSandboxOptions = {}): SandboxProvider {
  const { engine = process.platform === 'darwin' ? 'apple' : 'embedded' } = fixed;
  const id = fixed.engine === 'apple' ? 'apple-container' : 'hutch';
  let Sandbox = HutchSandbox;
  if (engine === 'apple') Sandbox = id === 'hutch' ? HutchSandboxOnApple : AppleContainerSandbox;
  return {
    ...descriptors[id],
    createSandbox(stored) {
      // A form stores a field that was left blank as empty text.
      const kept = filterRecord(stored, (key, value) => !codeOnlyKeys.includes(key) && (value !== '' || meaningfulWhenEmpty.includes(key)));
      const sandbox = new Sandbox(mergeOptions(kept, { ...fixed, engine }));
      StoredFilesystem.attach(sandbox);
      return sandbox;
    },
  };
}

export const hutchSandboxProvider = createHutchSandboxProvider();
export const appleContainerSandboxProvider = createHutchSandboxProvider({ engine: 'apple' });

/** The files of the stored workspace's own sandbox, whichever of the descriptors above builds that. */
export const hutchFilesystemProvider: FilesystemProvider = {
  id: 'hutch',
  name: 'hutch sandbox files',
  description: "The files in the workspace's hutch sandbox, as its commands see them.",
  configSchema: {
    type: 'object',
    properties: { id: { type: 'string', description: "The id of the workspace's sandbox." } },
    required: ['id'],
    additionalProperties: false,
  },
  createFilesystem({ id, readOnly, ...others }) {
    if (typeof id !== 'string' || id === '')
      throw new HutchError("the config of a hutch filesystem needs the 'id' of the workspace's sandbox", 'invalid');
    const [other] = Object.keys(others);
    if (other !== undefined)
      throw new HutchError(`a hutch filesystem has no option '${other}'; options belong in the config of the sandbox`, 'invalid');
    return new StoredFilesystem(id, Boolean(readOnly));
  },
};
