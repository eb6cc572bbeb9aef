import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';

import {
  type CopyOptions,
  DirectoryNotEmptyError,
  DirectoryNotFoundError,
  type FileContent,
  type FileEntry,
  FileExistsError,
  FileNotFoundError,
  type FileStat,
  FilesystemError,
  IsDirectoryError,
  type ListOptions,
  NotDirectoryError,
  PermissionError,
  type ProviderStatus,
  type ReadOptions,
  type RemoveOptions,
  StaleFileError,
  type WorkspaceFilesystem,
  type WriteOptions,
} from '@mastra/core/workspace';

import { codeOf, unless } from './errors.js';
import type { Remote } from './remote.js';
import type { HutchSandbox } from './sandbox.js';
import type { CallOptions } from './server.js';

const INLINE_BYTES_MAX = 1 << 20;

interface Entry {
  name: string;
  type: string;
  size: number;
  mode: number;
  modifiedMs: number;
  linkTarget?: string;
}

interface WriteParams {
  path: string;
  mode?: number;
  append?: boolean;
  noReplace?: boolean;
  expectedModifiedMs?: number;
}

const timeOf = (entry: Entry): Date => new Date(Math.floor(entry.modifiedMs));
const kindOf = (entry: Entry | undefined): FileEntry['type'] => (entry?.type === 'directory' ? 'directory' : 'file');

export async function writeBytes(
  remote: Remote,
  params: WriteParams,
  content: FileContent,
  signal?: AbortSignal,
): Promise<void> {
  const bytes = Buffer.isBuffer(content) ? content : Buffer.from(content);
  if (bytes.length > INLINE_BYTES_MAX) await remote.call('file.write', params, { signal, input: bytes });
  else await remote.call('file.write', { ...params, data: bytes.toString('base64') }, { signal });
}

/** The sandbox's files, as its user sees them. A relative path starts at the working directory. */
export class Filesystem implements WorkspaceFilesystem {
  readonly name = 'HutchFilesystem';
  readonly provider = 'hutch';
  readonly id: string;

  constructor(
    private readonly remote: Remote,
    private readonly sandbox: HutchSandbox,
  ) {
    this.id = `${sandbox.id}-filesystem`;
  }

  get status(): ProviderStatus {
    return this.sandbox.status === 'running' ? 'ready' : this.sandbox.status;
  }

  async readFile(path: string, options?: ReadOptions): Promise<string | Buffer> {
    const parts: Buffer[] = [];
    const onNotice: CallOptions['onNotice'] = (method, { data = '' }) => {
      if (method === 'output') parts.push(Buffer.from(data, 'base64'));
    };
    await this.#onFile(path, 'read', () => this.remote.call('file.read', { path }, { onNotice }));
    const bytes = Buffer.concat(parts);
    return options?.encoding ? bytes.toString(options.encoding) : bytes;
  }

  async writeFile(path: string, content: FileContent, options: WriteOptions = {}): Promise<void> {
    const { recursive, overwrite, expectedMtime } = options;
    if (recursive === false) await this.#needDirectory(posix.dirname(path));
    const params = { path, noReplace: overwrite === false, expectedModifiedMs: expectedMtime?.getTime() };
    try {
      await this.#onFile(path, 'write', () => writeBytes(this.remote, params, content));
    } catch (error) {
      const isConflict = codeOf(error) === 'conflict';
      if (!expectedMtime || !(isConflict || error instanceof FileExistsError)) throw error;
      const current = await this.#find(path);
      const actualMtime = current ? timeOf(current) : new Date();
      // Where both conditions fail, Mastra reports the time.
      if (isConflict || actualMtime.getTime() !== expectedMtime.getTime())
        throw new StaleFileError(path, expectedMtime, actualMtime);
      throw error;
    }
  }

  async appendFile(path: string, content: FileContent): Promise<void> {
    await this.#onFile(path, 'append', () => writeBytes(this.remote, { path, append: true }, content));
  }

  async deleteFile(path: string, options?: RemoveOptions): Promise<void> {
    const entry = await this.#find(path, true);
    if (entry?.type === 'directory') throw new IsDirectoryError(path);
    if (entry || !options?.force) await this.#onFile(path, 'delete', () => this.remote.call('file.remove', { path }));
  }

  async copyFile(src: string, dest: string, options?: CopyOptions): Promise<void> {
    const source = await this.#prepare(src, dest, false);
    const noReplace = options?.overwrite === false;
    if (source.type !== 'directory') return this.#copyContent(src, dest, source, noReplace);
    if (!options?.recursive) throw new IsDirectoryError(src);
    const isNew = await this.#onFile(dest, 'mkdir', () =>
      this.remote.call('file.mkdir', { path: dest, mode: (source.mode & 0o755) | 0o700 }).catch(unless('exists')),
    );
    // cp is quicker, but some versions of it remove a file that exists before they write it.
    if (isNew) await this.#run('cp', ['-RP', '--', `${src}/.`, dest], dest);
    else await this.#merge(src, dest, noReplace);
  }

  async moveFile(src: string, dest: string, options?: CopyOptions): Promise<void> {
    await this.#prepare(src, dest, true);
    const rename = (from: string): Promise<unknown> =>
      this.remote.call('file.rename', { from, to: dest, noReplace: options?.overwrite === false });
    await this.#onFile(dest, 'move', async () => {
      if (await rename(src).catch(unless('unsupported'))) return;
      // No rename leads from one filesystem to another. The source stays until its copy is in place.
      const draftName = `.hutch-${randomUUID()}`;
      const draft = `${posix.dirname(dest)}/${draftName}`;
      try {
        await this.#run('cp', ['-a', '--', src, draft], dest);
        // Two mounts can show one directory, where removing the source would remove the copy.
        if (posix.basename(src) === posix.basename(dest) && (await this.#find(`${posix.dirname(src)}/${draftName}`, true)))
          throw new FilesystemError(`'${src}' and '${dest}' are the same file`, 'EINVAL', dest);
        await rename(draft);
      } catch (error) {
        await this.remote.call('file.remove', { path: draft, recursive: true }).catch(() => undefined);
        throw error;
      }
      await this.#onFile(src, 'move', () => this.remote.call('file.remove', { path: src, recursive: true }));
    });
  }

  async mkdir(path: string, { recursive = true } = {}): Promise<void> {
    const entry = await this.#find(path);
    if (entry && entry.type !== 'directory') throw new FileExistsError(path);
    if (!recursive) await this.#needDirectory(posix.dirname(path));
    await this.#onFile(path, 'mkdir', () => this.remote.call('file.mkdir', { path, recursive: true }));
  }

  async rmdir(path: string, { recursive = false, force }: RemoveOptions = {}): Promise<void> {
    if (force && !(await this.exists(path))) return;
    await this.#needDirectory(path);
    await this.#onFile(path, 'rmdir', async () => {
      const removed = await this.remote.call('file.remove', { path, recursive }).catch(unless('exists'));
      if (!removed) throw new DirectoryNotEmptyError(path);
    });
  }

  async readdir(path: string, options: ListOptions = {}): Promise<FileEntry[]> {
    await this.#needDirectory(path);
    const { recursive, extension = [], maxDepth = Infinity } = options;
    const endings = [extension].flat().map((ending) => ending.replace(/^\.?/, '.'));
    const { entries } = await this.#onFile(path, 'list', () => this.remote.call<{ entries: Entry[] }>('file.list', { path }));
    const found: FileEntry[] = [];
    for (const entry of entries) {
      const { name, size, linkTarget: symlinkTarget } = entry;
      const isSymlink = entry.type === 'link';
      const type = kindOf(isSymlink ? await this.#find(`${path}/${name}`).catch(() => undefined) : entry);
      if (type === 'directory' || !endings.length || endings.some((ending) => name.endsWith(ending)))
        found.push({ name, type, ...(type === 'file' && { size }), ...(isSymlink && { isSymlink, symlinkTarget }) });
      if (recursive && maxDepth > 0 && entry.type === 'directory')
        for (const inner of await this.readdir(`${path}/${name}`, { ...options, maxDepth: maxDepth - 1 }))
          found.push({ ...inner, name: `${name}/${inner.name}` });
    }
    return found;
  }

  async exists(path: string): Promise<boolean> {
    return (await this.#find(path)) !== undefined;
  }

  async stat(path: string): Promise<FileStat> {
    const entry = await this.#find(path);
    if (!entry) throw new FileNotFoundError(path);
    const modifiedAt = timeOf(entry);
    return { name: posix.basename(path), path, type: kindOf(entry), size: entry.size, createdAt: modifiedAt, modifiedAt };
  }

  /** A file on the way to it, or a loop of links, counts as its absence. */
  #find(path: string, noFollow = false): Promise<Entry | undefined> {
    return this.#onFile(path, 'stat', () =>
      this.remote.call<Entry>('file.stat', { path, noFollow }).catch(unless('not_found', 'invalid')),
    );
  }

  async #needDirectory(path: string): Promise<void> {
    const entry = await this.#find(path);
    if (!entry) throw new DirectoryNotFoundError(path);
    if (entry.type !== 'directory') throw new NotDirectoryError(path);
  }

  async #prepare(src: string, dest: string, noFollow: boolean): Promise<Entry> {
    const source = await this.#find(src, noFollow);
    if (!source) throw new FileNotFoundError(src);
    await this.mkdir(posix.dirname(dest));
    return source;
  }

  async #copyContent(src: string, dest: string, source: Entry, noReplace: boolean): Promise<void> {
    const content = await this.readFile(src);
    const params = { path: dest, mode: source.mode & 0o777, noReplace };
    await this.#onFile(dest, 'write', () => writeBytes(this.remote, params, content));
  }

  /** Copies a directory into one that exists. With `noReplace` it skips the files that are there, as Mastra does. */
  async #merge(src: string, dest: string, noReplace: boolean): Promise<void> {
    await this.#needDirectory(dest);
    // The whole list is read first, because the destination may lie inside the source.
    for (const { name } of await this.readdir(src, { recursive: true })) {
      const [from, to] = [`${src}/${name}`, `${dest}/${name}`];
      const source = await this.#find(from, true);
      if (!source) continue;
      if (source.type === 'directory') {
        await this.mkdir(to);
      } else if (source.linkTarget === undefined) {
        await this.#copyContent(from, to, source, noReplace).catch((error: unknown) => {
          if (!(noReplace && error instanceof FileExistsError)) throw error;
        });
      } else if (!noReplace || !(await this.#find(to, true))) {
        await this.#run('ln', [noReplace ? '-sT' : '-sfT', '--', source.linkTarget, to], to);
      }
    }
  }

  async #run(program: string, args: string[], path: string): Promise<void> {
    const { success, stderr } = await this.sandbox.executeCommand(program, args, { timeout: 0 });
    if (!success) throw new FilesystemError(stderr.trim(), 'EIO', path);
  }

  /** Throws Mastra's errors for files. */
  async #onFile<Result>(path: string, action: string, operation: () => Promise<Result>): Promise<Result> {
    await this.sandbox.ensureRunning();
    try {
      return await operation();
    } catch (error) {
      const code = codeOf(error);
      if (code === 'not_found') throw new FileNotFoundError(path);
      if (code === 'permission_denied') throw new PermissionError(path, action);
      if (code === 'exists') throw new FileExistsError(path);
      if (code === 'invalid' && kindOf(await this.#find(path)) === 'directory') throw new IsDirectoryError(path);
      throw error;
    }
  }
}
