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

const kindOf = (entry: Entry | undefined): FileEntry['type'] => (entry?.type === 'directory' ? 'directory' : 'file');

export async function writeBytes(
  remote: Remote,
  params: { path: string; mode?: number; append?: boolean },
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
    const old = overwrite === false || expectedMtime ? await this.#find(path) : undefined;
    if (old && overwrite === false) throw new FileExistsError(path);
    if (old && expectedMtime && new Date(old.modifiedMs).getTime() !== expectedMtime.getTime())
      throw new StaleFileError(path, expectedMtime, new Date(old.modifiedMs));
    await this.#onFile(path, 'write', () => writeBytes(this.remote, { path }, content));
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
    const source = await this.#prepare(src, dest, options, false);
    if (source.type !== 'directory') {
      const content = await this.readFile(src);
      await this.#onFile(dest, 'write', () => writeBytes(this.remote, { path: dest, mode: source.mode & 0o777 }, content));
    } else if (options?.recursive) {
      await this.#run('cp', ['-RP', '--', `${src}/.`, dest], dest);
    } else {
      throw new IsDirectoryError(src);
    }
  }

  async moveFile(src: string, dest: string, options?: CopyOptions): Promise<void> {
    await this.#prepare(src, dest, options, true);
    await this.#onFile(dest, 'move', async () => {
      const renamed = await this.remote.call('file.rename', { from: src, to: dest }).catch(unless('unsupported'));
      // No rename leads from one filesystem to another.
      if (!renamed) await this.#run('mv', ['-fT', '--', src, dest], dest);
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
    const modifiedAt = new Date(entry.modifiedMs);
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

  async #prepare(src: string, dest: string, options: CopyOptions | undefined, noFollow: boolean): Promise<Entry> {
    const source = await this.#find(src, noFollow);
    if (!source) throw new FileNotFoundError(src);
    if (options?.overwrite === false && (await this.exists(dest))) throw new FileExistsError(dest);
    await this.mkdir(posix.dirname(dest));
    return source;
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
