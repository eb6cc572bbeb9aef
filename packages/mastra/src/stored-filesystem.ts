// The filesystem of a workspace that Mastra's editor has stored.
//
// The editor builds a workspace's filesystem and then its sandbox, each from a config of its own. The filesystem's
// config names the sandbox, and the filesystem takes that object when it is built. So the two share their hooks and
// their life, and stored config cannot reach a sandbox that the program made for itself.
import { type FilesystemInfo, type ProviderStatus, WorkspaceReadOnlyError } from '@mastra/core/workspace';

import { HutchError } from './errors.js';
import { filesystemInfo, type HutchFilesystem } from './filesystem.js';
import type { HutchSandbox } from './sandbox.js';

const waitingForSandbox = new Set<StoredFilesystem>();

export class StoredFilesystem implements HutchFilesystem {
  readonly name = 'HutchFilesystem';
  readonly provider = 'hutch';
  readonly id: string;
  #files?: HutchFilesystem;

  /** Gives a sandbox that was just built from stored config to the filesystems that name it. */
  static attach(sandbox: HutchSandbox): void {
    for (const filesystem of waitingForSandbox) {
      if (filesystem.sandboxId !== sandbox.id) continue;
      filesystem.#files = sandbox.filesystem;
      waitingForSandbox.delete(filesystem);
    }
  }

  constructor(
    private readonly sandboxId: string,
    readonly readOnly: boolean,
  ) {
    this.id = `${sandboxId}-filesystem`;
    waitingForSandbox.add(this);
    // The editor builds both within one turn of the event loop. A later sandbox belongs to another workspace.
    setImmediate(() => waitingForSandbox.delete(this));
  }

  get status(): ProviderStatus {
    return this.#files?.status ?? 'error';
  }

  getInfo = (): FilesystemInfo => filesystemInfo(this, this.sandboxId);
  resolveAbsolutePath = (path: string): string | undefined => this.#files?.resolveAbsolutePath(path);

  getCommandCwd: HutchFilesystem['getCommandCwd'] = async () => this.#readable().getCommandCwd();
  readFile: HutchFilesystem['readFile'] = async (...args) => this.#readable().readFile(...args);
  readdir: HutchFilesystem['readdir'] = async (...args) => this.#readable().readdir(...args);
  walk: HutchFilesystem['walk'] = async (...args) => this.#readable().walk(...args);
  grep: HutchFilesystem['grep'] = async (...args) => this.#readable().grep(...args);
  realpath: HutchFilesystem['realpath'] = async (...args) => this.#readable().realpath(...args);
  exists: HutchFilesystem['exists'] = async (...args) => this.#readable().exists(...args);
  stat: HutchFilesystem['stat'] = async (...args) => this.#readable().stat(...args);

  writeFile: HutchFilesystem['writeFile'] = async (...args) => this.#writable('writeFile').writeFile(...args);
  appendFile: HutchFilesystem['appendFile'] = async (...args) => this.#writable('appendFile').appendFile(...args);
  deleteFile: HutchFilesystem['deleteFile'] = async (...args) => this.#writable('deleteFile').deleteFile(...args);
  copyFile: HutchFilesystem['copyFile'] = async (...args) => this.#writable('copyFile').copyFile(...args);
  moveFile: HutchFilesystem['moveFile'] = async (...args) => this.#writable('moveFile').moveFile(...args);
  mkdir: HutchFilesystem['mkdir'] = async (...args) => this.#writable('mkdir').mkdir(...args);
  rmdir: HutchFilesystem['rmdir'] = async (...args) => this.#writable('rmdir').rmdir(...args);

  #readable(): HutchFilesystem {
    if (this.#files) return this.#files;
    throw new HutchError(
      `the stored workspace has no hutch sandbox with the id '${this.sandboxId}'; give its sandbox and its filesystem the same id`,
      'invalid',
    );
  }

  #writable(operation: string): HutchFilesystem {
    if (this.readOnly) throw new WorkspaceReadOnlyError(operation);
    return this.#readable();
  }
}
