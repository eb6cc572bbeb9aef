// Mastra's `grep` and `walk` over the sandbox's search.
//
// When one of them throws, Mastra does the work itself, one directory and one file at a time. So they throw
// rather than give a part of the result.
import {
  type FilesystemGrepMatch,
  type FilesystemGrepOptions,
  type FilesystemGrepResult,
  UnsupportedGrepPatternError,
  type WalkOptions,
} from '@mastra/core/workspace';

import { HutchError } from './errors.js';
import { requiredLiterals } from './literals.js';
import type { SandboxParams } from './remote.js';
import type { Result } from './server.js';

const WALK_ENTRIES_MAX = 200_000;
/** Beyond these, Mastra's own search is quicker, because it skips ignored directories and stops at its limit. */
const GREP_FILES_MAX = 1000;
const GREP_BYTES_MAX = 64 << 20;
const GREP_LINES_MAX = 1_000_000;
/** Mastra's tool asks for this many matches, but then drops ignored files and applies its glob. A cut would hide matches. */
const TOOL_MATCHES_MAX = 1000;
const SEARCH_TIMEOUT_MS = 60_000;
const CALLS_AT_ONCE = 16;

type Found = Result<'file.search'>;

/** A directory of the sandbox. */
export interface Tree {
  search: (params: Omit<SandboxParams<'file.search'>, 'path'>) => Promise<Found>;
  /** The name is relative to the directory. */
  readText: (name: string) => Promise<string>;
}

/** Maps the items in order, with several calls under way at once. */
export async function* mapConcurrently<Item, Mapped>(items: Item[], map: (item: Item) => Promise<Mapped>): AsyncGenerator<Mapped> {
  for (let start = 0; start < items.length; start += CALLS_AT_ONCE)
    yield* await Promise.all(items.slice(start, start + CALLS_AT_ONCE).map(map));
}

export async function listTree(tree: Tree, options: WalkOptions): Promise<Found['files']> {
  const { maxDepth = Infinity, includeHidden, includeGitignoreFiles, skipDirectoryNames = [] } = options;
  const globs = ['*'];
  if (!includeHidden) globs.push('!.*');
  if (includeGitignoreFiles) globs.push('.gitignore');
  for (const name of skipDirectoryNames) globs.push(`!${name.replace(/[*?[\]{}\\]/g, '\\$&')}/`);
  if (maxDepth <= 0) return [];
  const { files, truncated, unreadableEntries } = await tree.search({
    globs,
    allTypes: true,
    includeIgnored: true,
    maxDepth: maxDepth < WALK_ENTRIES_MAX ? Math.ceil(maxDepth) : undefined,
    maxResults: WALK_ENTRIES_MAX,
    timeoutMs: SEARCH_TIMEOUT_MS,
  });
  if (truncated) throw new HutchError('the tree has too many entries to list at once; give a maxDepth', 'limit');
  if (unreadableEntries) throw new HutchError('some directories cannot be read', 'permission_denied');
  return files;
}

function compile({ pattern, caseSensitive }: FilesystemGrepOptions): RegExp {
  try {
    return new RegExp(pattern, caseSensitive ? '' : 'i');
  } catch (error) {
    throw new UnsupportedGrepPatternError(pattern, (error as Error).message);
  }
}

/** Names the files that may have a match. */
async function findCandidates(tree: Tree, regex: RegExp, { pattern, includeHidden }: FilesystemGrepOptions): Promise<string[]> {
  const literals = requiredLiterals(regex);
  if (!literals) throw new UnsupportedGrepPatternError(pattern, 'it has no plain text that every match contains');
  const { files, truncated, unreadableEntries } = await tree.search({
    pattern: literals.map((literal) => literal.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|'),
    ignoreCase: regex.ignoreCase,
    globs: includeHidden ? [] : ['!.*'],
    includeIgnored: true,
    maxPerFile: 1,
    maxResults: GREP_FILES_MAX,
    timeoutMs: SEARCH_TIMEOUT_MS,
  });
  if (truncated || files.reduce((bytes, { size }) => bytes + size, 0) > GREP_BYTES_MAX)
    throw new UnsupportedGrepPatternError(pattern, 'the files that may match it are too many or too large');
  // Only Mastra's own search can tell the model that it skipped something.
  if (unreadableEntries) throw new HutchError('some files or directories cannot be read', 'permission_denied');
  return files.map(({ name }) => name);
}

function* matchesIn(text: string, regex: RegExp, contextLines: number): Generator<FilesystemGrepMatch> {
  const lines = text.split('\n');
  for (const [index, line] of lines.entries()) {
    const found = regex.exec(line);
    if (!found) continue;
    const match: FilesystemGrepMatch = { line: index + 1, column: found.index, text: line };
    if (contextLines > 0) {
      match.before = lines.slice(Math.max(0, index - contextLines), index);
      match.after = lines.slice(index + 1, index + 1 + contextLines);
    }
    yield match;
  }
}

/** The sandbox finds the files that may match. JavaScript matches their lines, so a pattern means what it does in Mastra. */
export async function grepTree(tree: Tree, options: FilesystemGrepOptions): Promise<FilesystemGrepResult[]> {
  const { pattern, contextLines = 0, maxCountPerFile = Infinity, maxTotalMatches = Infinity } = options;
  const regex = compile(options);
  const names = await findCandidates(tree, regex, options);
  const results: FilesystemGrepResult[] = [];
  let matchesLeft = maxTotalMatches === TOOL_MATCHES_MAX ? Infinity : maxTotalMatches;
  let linesKept = 0;
  for await (const { path, text } of mapConcurrently(names, async (name) => ({ path: name, text: await tree.readText(name) }))) {
    if (matchesLeft <= 0) break;
    const matches: FilesystemGrepMatch[] = [];
    for (const match of matchesIn(text, regex, contextLines)) {
      matches.push(match);
      linesKept += 1 + (match.before?.length ?? 0) + (match.after?.length ?? 0);
      if (linesKept > GREP_LINES_MAX) throw new UnsupportedGrepPatternError(pattern, 'it matches too many lines');
      if (matches.length >= Math.min(maxCountPerFile, matchesLeft)) break;
    }
    matchesLeft -= matches.length;
    if (matches.length) results.push({ path, matches });
  }
  return results;
}
