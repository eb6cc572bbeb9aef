import type { MastraSandbox } from '@mastra/core/workspace';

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
  /** A diff has no lines for it, because it is too large to compare. */
  tooLarge: boolean;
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
    private readonly owner: Pick<MastraSandbox, 'status' | '_stop'>,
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

  /** Stops the sandbox first, unless it is refused. `expect` is a diff's digest, and `git` allows what lies under a .git. */
  apply(options: { paths?: string[]; expect?: string; git?: boolean } = {}): Promise<Change[]> {
    return this.stopAndCall('review.apply', options);
  }

  /** Stops the sandbox first, unless it is refused. Resolves to the changes that it dropped. */
  discard(options: { paths?: string[] } = {}): Promise<Change[]> {
    return this.stopAndCall('review.discard', options);
  }

  /** The stop is made here, and not left to the server, so that Mastra's hook and status follow it. */
  private async stopAndCall(method: string, options: object): Promise<Change[]> {
    if (this.owner.status !== 'stopped') await this.remote.call(method, { ...options, checkOnly: true });
    await this.owner._stop();
    return (await this.remote.call<Diff>(method, options)).changes;
  }
}
