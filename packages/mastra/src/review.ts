import { HutchError } from './errors.js';
import type { Remote } from './remote.js';
import type { CallOptions } from './server.js';

export interface ChangeSide {
  type: 'file' | 'directory' | 'link' | 'other';
  mode: number;
  size: number;
}

export interface Change {
  path: string;
  oldPath?: string;
  status: 'added' | 'modified' | 'deleted' | 'renamed';
  old: ChangeSide | null;
  new: ChangeSide | null;
  binary: boolean;
  /** The host has changed the path too, so an apply would refuse it. */
  conflict: boolean;
  addedLines: number;
  removedLines: number;
}

export interface Diff {
  digest: string;
  changes: Change[];
  /** In git's format. Bytes that are not UTF-8 become U+FFFD. */
  patch: string;
}

const PATCH_MAX = 256 << 20;

/** For the user's code alone: no tool of an agent reaches it. With no `paths`, each call takes all changes. */
export class Review {
  constructor(
    private readonly remote: Remote,
    private readonly stop: () => Promise<void>,
  ) {}

  async diff(options: { paths?: string[] } = {}): Promise<Diff> {
    const parts: Buffer[] = [];
    let size = 0;
    const onNotice: CallOptions['onNotice'] = (method, { data = '' }) => {
      const part = Buffer.from(method === 'output' ? data : '', 'base64');
      if ((size += part.length) <= PATCH_MAX) parts.push(part);
    };
    const summary = await this.remote.call<Diff>('review.diff', { ...options, streamOutput: true }, { onNotice });
    if (size > PATCH_MAX) throw new HutchError('the patch has more than 256 MiB; name some paths', 'limit');
    return { ...summary, patch: Buffer.concat(parts).toString() };
  }

  /** Stops the sandbox first. `expect` is a diff's digest, and `git` allows what lies under a .git. */
  async apply(options: { paths?: string[]; expect?: string; git?: boolean } = {}): Promise<Change[]> {
    await this.stop();
    return (await this.remote.call<Diff>('review.apply', options)).changes;
  }

  /** Stops the sandbox first. */
  async discard(options: { paths?: string[] } = {}): Promise<void> {
    await this.stop();
    await this.remote.call('review.discard', options);
  }
}
