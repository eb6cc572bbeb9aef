import { HutchError } from './errors.js';
import type { Branch, Change, LeftOut, Step } from './protocol.js';
import type { Remote, SandboxParams } from './remote.js';
import type { Notification, Result } from './server.js';

export interface Diff extends Result<'review.diff'> {
  /** The changes in git's format. Bytes that are not UTF-8 become U+FFFD. */
  patch: string;
}

/** The changes that were applied or discarded. */
export interface Changes extends Array<Change> {
  /** The paths that may have changed, and that the call has left as they are. */
  readonly leftOut: LeftOut[];
}

export type DiffOptions = Omit<SandboxParams<'review.diff'>, 'streamOutput' | 'window'>;
export type ApplyOptions = Omit<SandboxParams<'review.apply'>, 'checkOnly'>;
export type DiscardOptions = Omit<SandboxParams<'review.discard'>, 'checkOnly'>;
export type BranchOptions = Omit<SandboxParams<'review.branch'>, 'name'>;
export type UndoOptions = SandboxParams<'review.undo'>;

const PATCH_BYTES_MAX = 256 << 20;

/** `leftOut` is not enumerable, so the result still equals a plain array of the same changes. */
function changesOf({ changes, leftOut }: Result<'review.apply'>): Changes {
  return Object.defineProperty(changes, 'leftOut', { value: leftOut }) as Changes;
}

/**
 * Reviews a sandbox's changes, while it keeps running. Only the user's code can call this; no tool of an agent does.
 * With no `paths`, a call takes all changes but those that the project ignores.
 */
export class Review {
  constructor(private readonly remote: Remote) {}

  /** On the embedded engine, `paths` outside every volume are compared with the checkpoint or image that the sandbox was created from. */
  async diff(options: DiffOptions = {}): Promise<Diff> {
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

  /** Merges the changes into the host's files: all of them or none. */
  async apply(options: ApplyOptions = {}): Promise<Changes> {
    return changesOf(await this.remote.call('review.apply', options));
  }

  /** Gives the sandbox the host's version of each changed path. */
  async discard(options: DiscardOptions = {}): Promise<Changes> {
    return changesOf(await this.remote.call('review.discard', options));
  }

  /** Brings the sandbox's commits back as a branch of the project, and leaves the working tree alone. */
  branch(name: string, options: BranchOptions = {}): Promise<Branch> {
    return this.remote.call('review.branch', { ...options, name });
  }

  /** Lists the steps that have changed reviewed files, oldest first. */
  async history(): Promise<Step[]> {
    return (await this.remote.call('review.history', {})).steps;
  }

  /** Takes back the newest step that did not come from the host, unless an option chooses otherwise. The undo is a step too. */
  async undo(options: UndoOptions = {}): Promise<Change[]> {
    return (await this.remote.call('review.undo', options)).changes;
  }
}
