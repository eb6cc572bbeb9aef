import type { MastraSandbox } from '@mastra/core/workspace';

import { HutchError } from './errors.js';
import type { Change } from './protocol.js';
import type { Remote, SandboxParams } from './remote.js';
import type { Notification, Result } from './server.js';

export interface Diff extends Result<'review.diff'> {
  /** The changes in git's format. Bytes that are not UTF-8 become U+FFFD. */
  patch: string;
}

const PATCH_BYTES_MAX = 256 << 20;

/**
 * Reviews a sandbox's changes. Only the user's code can call this; no tool of an agent does.
 * With no `paths`, each call takes all changes.
 */
export class Review {
  constructor(
    private readonly remote: Remote,
    private readonly owner: Pick<MastraSandbox, 'status' | '_stop'>,
  ) {}

  async diff(options: Pick<SandboxParams<'review.diff'>, 'paths'> = {}): Promise<Diff> {
    const parts: Buffer[] = [];
    let size = 0;
    const onNotification = ({ method, params }: Notification): void => {
      if (method !== 'output') return;
      const part = Buffer.from(params.data, 'base64');
      size += part.length;
      if (size <= PATCH_BYTES_MAX) parts.push(part);
    };
    const summary = await this.remote.call('review.diff', { ...options, streamOutput: true }, { onNotification });
    if (size > PATCH_BYTES_MAX) throw new HutchError('the patch has more than 256 MiB; name some paths', 'limit');
    return { ...summary, patch: Buffer.concat(parts).toString() };
  }

  /** Stops the sandbox first, unless the call is refused. `expect` is a diff's digest, and `git` allows changes under .git. */
  apply(options: Omit<SandboxParams<'review.apply'>, 'checkOnly'> = {}): Promise<Change[]> {
    return this.stopAndCall('review.apply', options);
  }

  /** Stops the sandbox first, unless the call is refused. Resolves to the changes that it dropped. */
  discard(options: Omit<SandboxParams<'review.discard'>, 'checkOnly'> = {}): Promise<Change[]> {
    return this.stopAndCall('review.discard', options);
  }

  /** The server would stop the sandbox by itself, but Mastra's onStop hook has to run first, while commands still work.
   * The check comes before that, so a call that will be refused leaves the sandbox running. */
  private async stopAndCall(method: 'review.apply' | 'review.discard', options: SandboxParams<typeof method>): Promise<Change[]> {
    if (this.owner.status !== 'stopped') await this.remote.call(method, { ...options, checkOnly: true });
    await this.owner._stop();
    return (await this.remote.call(method, options)).changes;
  }
}
