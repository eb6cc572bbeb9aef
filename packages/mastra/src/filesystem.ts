// Mastra's filesystem interface over the file methods of `hutch serve`.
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
  type FilesystemGrepOptions,
  type FilesystemGrepResult,
  type FilesystemInfo,
  getMimeType,
  IsDirectoryError,
  type ListOptions,
  NotDirectoryError,
  PermissionError,
  type ProviderStatus,
  type ReadOptions,
  type RemoveOptions,
  StaleFileError,
  type WalkEntry,
  type WalkOptions,
  type WorkspaceFilesystem,
  type WriteOptions,
} from '@mastra/core/workspace';

import { causedBy, codeOf, ignoring } from './errors.js';
import type { Paths } from './paths.js';
import type { FileInfo } from './protocol.js';
import type { Remote, SandboxParams } from './remote.js';
import type { HutchSandbox } from './sandbox.js';
import { grepTree, listTree, mapConcurrently, type Tree } from './search.js';
import type { Notification } from './server.js';

const INLINE_BYTES_MAX = 1 << 20;

type OptionalMethod = 'getCommandCwd' | 'getInfo' | 'grep' | 'realpath' | 'resolveAbsolutePath' | 'walk';

/** Mastra's filesystem interface, with the optional methods that a sandbox has. */
export type HutchFilesystem = WorkspaceFilesystem & Required<Pick<WorkspaceFilesystem, OptionalMethod>>;

/** The editor stores `metadata` as the filesystem's config. Mastra also streams it to clients, so it holds no options. */
export function filesystemInfo({ id, name, provider, status, readOnly }: WorkspaceFilesystem, sandboxId: string): FilesystemInfo {
  return { id, name, provider, status, readOnly, metadata: { id: sandboxId } };
}

const timeOf = (entry: FileInfo): Date => new Date(Math.floor(entry.modifiedMs));
const kindOf = (entry: FileInfo | undefined): FileEntry['type'] => (entry?.type === 'directory' ? 'directory' : 'file');

function toFileEntry(info: FileInfo, type: FileEntry['type']): FileEntry {
  const entry: FileEntry = { name: info.name, type };
  if (type === 'file') entry.size = info.size;
  if (info.type === 'link') {
    entry.isSymlink = true;
    entry.symlinkTarget = info.linkTarget;
  }
  return entry;
}

export async function writeBytes(
  remote: Remote,
  params: SandboxParams<'file.write'>,
  content: FileContent,
  signal?: AbortSignal,
): Promise<void> {
  const bytes = Buffer.isBuffer(content) ? content : Buffer.from(content);
  if (bytes.length > INLINE_BYTES_MAX) await remote.call('file.write', params, { signal, input: bytes });
  else await remote.call('file.write', { ...params, data: bytes.toString('base64') }, { signal });
}

/** The sandbox's files, as its user sees them. A relative path starts at the working directory. */
export class Filesystem implements HutchFilesystem {
  readonly name = 'HutchFilesystem';
  readonly provider = 'hutch';
  readonly id: string;

  constructor(
    private readonly remote: Remote,
    private readonly sandbox: HutchSandbox,
    private readonly paths: Paths,
  ) {
    this.id = `${sandbox.id}-filesystem`;
  }

  get status(): ProviderStatus {
    return this.sandbox.status === 'running' ? 'ready' : this.sandbox.status;
  }

  getInfo(): FilesystemInfo {
    return filesystemInfo(this, this.sandbox.id);
  }

  async getCommandCwd(): Promise<string> {
    if (!this.sandbox.knowsWorkingDirectory) await this.sandbox.ensureRunning();
    return this.sandbox.workingDirectory;
  }

  /** The result is a path of the sandbox. */
  resolveAbsolutePath(path: string): string | undefined {
    return this.paths.absolute(path);
  }

  async realpath(path: string): Promise<string> {
    return (await this.#withFileErrors(path, 'realpath', () => this.remote.call('file.realpath', { path }))).path;
  }

  async readText(path: string): Promise<string> {
    return (await this.readFile(path)).toString();
  }

  async readFile(path: string, options?: ReadOptions): Promise<string | Buffer> {
    const parts: Buffer[] = [];
    const onNotification = ({ method, params }: Notification): void => {
      if (method === 'output') parts.push(Buffer.from(params.data, 'base64'));
    };
    await this.#withFileErrors(path, 'read', () => this.remote.call('file.read', { path }, { onNotification }));
    const bytes = Buffer.concat(parts);
    return options?.encoding ? bytes.toString(options.encoding) : bytes;
  }

  async writeFile(path: string, content: FileContent, options: WriteOptions = {}): Promise<void> {
    const { recursive, overwrite, expectedMtime } = options;
    // Mastra calls resolveAbsolutePath after a write, which cannot wait to learn where `~` is.
    await this.#expandHome(path).catch(() => undefined);
    if (recursive === false) await this.#requireDirectory(posix.dirname(path));
    const params = { path, noReplace: overwrite === false, expectedModifiedMs: expectedMtime?.getTime() };
    try {
      await this.#withFileErrors(path, 'write', () => writeBytes(this.remote, params, content));
    } catch (error) {
      const isConflict = codeOf(error) === 'conflict';
      if (!expectedMtime || !(isConflict || error instanceof FileExistsError)) throw error;
      const current = await this.#statOrUndefined(path);
      const actualMtime = current ? timeOf(current) : new Date();
      // If the file both exists and has another modification time, Mastra reports it as stale.
      if (isConflict || actualMtime.getTime() !== expectedMtime.getTime())
        throw new StaleFileError(path, expectedMtime, actualMtime);
      throw error;
    }
  }

  async appendFile(path: string, content: FileContent): Promise<void> {
    await this.#withFileErrors(path, 'append', () => writeBytes(this.remote, { path, append: true }, content));
  }

  async deleteFile(path: string, options?: RemoveOptions): Promise<void> {
    const entry = await this.#statOrUndefined(path, true);
    if (entry?.type === 'directory') throw new IsDirectoryError(path);
    if (entry || !options?.force) await this.#withFileErrors(path, 'delete', () => this.remote.call('file.remove', { path }));
  }

  async copyFile(src: string, dest: string, options?: CopyOptions): Promise<void> {
    await this.#asOneStep(['copy', src, dest], () => this.#copy(src, dest, options));
  }

  async moveFile(src: string, dest: string, options?: CopyOptions): Promise<void> {
    await this.#asOneStep(['move', src, dest], () => this.#move(src, dest, options));
  }

  async mkdir(path: string, { recursive = true } = {}): Promise<void> {
    const entry = await this.#statOrUndefined(path);
    if (entry && entry.type !== 'directory') throw new FileExistsError(path);
    if (!recursive) await this.#requireDirectory(posix.dirname(path));
    await this.#withFileErrors(path, 'mkdir', () => this.remote.call('file.mkdir', { path, recursive: true }));
  }

  async rmdir(path: string, { recursive = false, force }: RemoveOptions = {}): Promise<void> {
    if (force && !(await this.exists(path))) return;
    await this.#requireDirectory(path);
    await this.#withFileErrors(path, 'rmdir', async () => {
      try {
        await this.remote.call('file.remove', { path, recursive });
      } catch (error) {
        throw codeOf(error) === 'exists' ? causedBy(new DirectoryNotEmptyError(path), error) : error;
      }
    });
  }

  async readdir(path: string, options: ListOptions = {}): Promise<FileEntry[]> {
    const { recursive, extension = [], maxDepth = Infinity } = options;
    const endings = [extension].flat().map((ending) => ending.replace(/^\.?/, '.'));
    const entries = await this.#list(path);
    const found: FileEntry[] = [];
    for (const entry of entries) {
      const { name } = entry;
      const type = await this.#kindOfEntry(path, entry);
      if (type === 'directory' || !endings.length || endings.some((ending) => name.endsWith(ending)))
        found.push(toFileEntry(entry, type));
      if (recursive && maxDepth > 0 && entry.type === 'directory')
        for (const inner of await this.readdir(`${path}/${name}`, { ...options, maxDepth: maxDepth - 1 }))
          found.push({ ...inner, name: `${name}/${inner.name}` });
    }
    return found;
  }

  async walk(path: string, options: WalkOptions = {}): Promise<WalkEntry[]> {
    await this.#requireDirectory(path);
    const toWalkEntry = async (entry: FileInfo): Promise<WalkEntry> => ({
      ...toFileEntry(entry, await this.#kindOfEntry(path, entry)),
      name: posix.basename(entry.name),
      path: entry.name,
    });
    const found: WalkEntry[] = [];
    for await (const entry of mapConcurrently(await listTree(this.#treeAt(path), options), toWalkEntry)) found.push(entry);
    return found;
  }

  async grep(options: FilesystemGrepOptions): Promise<FilesystemGrepResult[]> {
    const results = await grepTree(this.#treeAt(options.path), options);
    return results.map(({ path, matches }) => ({ path: path || posix.basename(options.path), matches }));
  }

  async exists(path: string): Promise<boolean> {
    return (await this.#statOrUndefined(path)) !== undefined;
  }

  async stat(path: string): Promise<FileStat> {
    const entry = await this.#statOrUndefined(path);
    if (!entry) throw new FileNotFoundError(path);
    const modifiedAt = timeOf(entry);
    const mimeType = entry.type === 'file' ? getMimeType(path) : undefined;
    return { name: posix.basename(path), path, type: kindOf(entry), size: entry.size, createdAt: modifiedAt, modifiedAt, mimeType };
  }

  #expandHome(path: string): Promise<string> {
    return this.#withFileErrors(path, 'stat', () => this.paths.expandHome(path));
  }

  #treeAt(path: string): Tree {
    return {
      search: (params) => this.#withFileErrors(path, 'search', () => this.remote.call('file.search', { ...params, path })),
      // The search gives an empty name if the path is itself a file.
      readText: (name) => this.readText(name ? `${path}/${name}` : path),
    };
  }

  /** A link counts as whatever it points to. */
  async #kindOfEntry(directory: string, entry: FileInfo): Promise<FileEntry['type']> {
    if (entry.type !== 'link') return kindOf(entry);
    return kindOf(await this.#statOrUndefined(`${directory}/${entry.name}`).catch(() => undefined));
  }

  #list(path: string): Promise<FileInfo[]> {
    return this.#withFileErrors(path, 'list', async () => {
      try {
        return (await this.remote.call('file.list', { path })).entries;
      } catch (error) {
        if (codeOf(error) !== 'not_found' && codeOf(error) !== 'invalid') throw error;
        // Models try an empty path for the working directory, and hutch's message says what to write instead.
        if (path === '') throw error;
        // The reason is `not_a_directory` both for a file and for a path below one, so a stat has to tell them apart.
        const entry = await this.#statOrUndefined(path);
        if (!entry) throw causedBy(new DirectoryNotFoundError(path), error);
        if (entry.type !== 'directory') throw causedBy(new NotDirectoryError(path), error);
        throw error;
      }
    });
  }

  /** Gives undefined if the path is missing, leads through a file, or has a loop of links. */
  #statOrUndefined(path: string, noFollow = false): Promise<FileInfo | undefined> {
    return this.#withFileErrors(path, 'stat', () =>
      this.remote.call('file.stat', { path, noFollow }).catch(ignoring('not_found', 'invalid')),
    );
  }

  async #requireDirectory(path: string): Promise<void> {
    const entry = await this.#statOrUndefined(path);
    if (!entry) throw new DirectoryNotFoundError(path);
    if (entry.type !== 'directory') throw new NotDirectoryError(path);
  }

  /** The sandbox is started first, so that the commands of its start hook are steps of their own. */
  async #asOneStep(words: string[], work: () => Promise<void>): Promise<void> {
    await this.sandbox.ensureRunning();
    await this.remote.steps.asOne(() => words, work);
  }

  async #copy(src: string, dest: string, options?: CopyOptions): Promise<void> {
    [src, dest] = [await this.#expandHome(src), await this.#expandHome(dest)];
    const source = await this.#prepareTransfer(src, dest, false);
    const noReplace = options?.overwrite === false;
    if (source.type !== 'directory') return this.#copyContent(src, dest, source, noReplace);
    if (!options?.recursive) throw new IsDirectoryError(src);
    const isNew = await this.#withFileErrors(dest, 'mkdir', () =>
      this.remote.call('file.mkdir', { path: dest, mode: (source.mode & 0o755) | 0o700 }).catch(ignoring('exists')),
    );
    // cp is quicker, but some versions of it remove a file that exists before they write it.
    if (isNew) await this.#run('cp', ['-RP', '--', `${src}/.`, dest], dest);
    else await this.#merge(src, dest, noReplace);
  }

  async #move(src: string, dest: string, options?: CopyOptions): Promise<void> {
    [src, dest] = [await this.#expandHome(src), await this.#expandHome(dest)];
    await this.#prepareTransfer(src, dest, true);
    const rename = (from: string): Promise<unknown> =>
      this.remote.call('file.rename', { from, to: dest, noReplace: options?.overwrite === false });
    await this.#withFileErrors(dest, 'move', async () => {
      if (await rename(src).catch(ignoring('unsupported'))) return;
      // A rename cannot cross filesystems, so the source is copied. It is removed only once the copy is in place.
      const draftName = `.hutch-${randomUUID()}`;
      const draft = `${posix.dirname(dest)}/${draftName}`;
      try {
        await this.#run('cp', ['-a', '--', src, draft], dest);
        // One directory can be mounted at two paths. Removing the source would then remove the copy too.
        if (posix.basename(src) === posix.basename(dest) && (await this.#statOrUndefined(`${posix.dirname(src)}/${draftName}`, true)))
          throw new FilesystemError(`'${src}' and '${dest}' are the same file`, 'EINVAL', dest);
        await rename(draft);
      } catch (error) {
        await this.remote.call('file.remove', { path: draft, recursive: true }).catch(() => undefined);
        throw error;
      }
      await this.#withFileErrors(src, 'move', () => this.remote.call('file.remove', { path: src, recursive: true }));
    });
  }

  /** Checks that the source of a copy or a move exists, and makes the parents of the destination. */
  async #prepareTransfer(src: string, dest: string, noFollow: boolean): Promise<FileInfo> {
    const source = await this.#statOrUndefined(src, noFollow);
    if (!source) throw new FileNotFoundError(src);
    await this.mkdir(posix.dirname(dest));
    return source;
  }

  async #copyContent(src: string, dest: string, source: FileInfo, noReplace: boolean): Promise<void> {
    const content = await this.readFile(src);
    const params = { path: dest, mode: source.mode & 0o777, noReplace };
    await this.#withFileErrors(dest, 'write', () => writeBytes(this.remote, params, content));
  }

  /** Copies a directory into one that exists. With `noReplace` it skips the files that are there, as Mastra does. */
  async #merge(src: string, dest: string, noReplace: boolean): Promise<void> {
    await this.#requireDirectory(dest);
    // The whole list is read first, because the destination may lie inside the source.
    for (const { name } of await this.readdir(src, { recursive: true })) {
      const [from, to] = [`${src}/${name}`, `${dest}/${name}`];
      const source = await this.#statOrUndefined(from, true);
      if (!source) continue;
      if (source.type === 'directory') {
        await this.mkdir(to);
      } else if (source.linkTarget === undefined) {
        await this.#copyContent(from, to, source, noReplace).catch((error: unknown) => {
          if (!(noReplace && error instanceof FileExistsError)) throw error;
        });
      } else if (!noReplace || !(await this.#statOrUndefined(to, true))) {
        await this.#run('ln', [noReplace ? '-sT' : '-sfT', '--', source.linkTarget, to], to);
      }
    }
  }

  async #run(program: string, args: string[], path: string): Promise<void> {
    const { success, stderr } = await this.sandbox.executeCommand(program, args, { timeout: 0 });
    if (!success) throw new FilesystemError(stderr.trim(), 'EIO', path);
  }

  /** Runs an operation on a path, and turns its failure into one of Mastra's errors for files. */
  async #withFileErrors<Result>(path: string, action: string, operation: () => Promise<Result>): Promise<Result> {
    await this.sandbox.ensureRunning();
    try {
      return await operation();
    } catch (error) {
      if (error instanceof FilesystemError) throw error;
      const code = codeOf(error);
      if (code === 'not_found') throw causedBy(new FileNotFoundError(path), error);
      if (code === 'permission_denied') throw causedBy(new PermissionError(path, action), error);
      if (code === 'exists') throw causedBy(new FileExistsError(path), error);
      // A stat decides this, because the error's `reason` would mislead:
      // a write to "missing/" gives `is_a_directory`, and a move to "directory/" does not.
      if (code === 'invalid' && action !== 'rmdir' && kindOf(await this.#statOrUndefined(path)) === 'directory')
        throw causedBy(new IsDirectoryError(path), error);
      throw error;
    }
  }
}
