// The set-ups of docs/guides/mcp-clients.md, which the clients get as they stand.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

const page = readFileSync(new URL('../../../docs/guides/mcp-clients.md', import.meta.url), 'utf8');

/** Returns the blocks of code under a client's heading. Their paths lead to files in `home`. */
export function guideBlocks(heading, home) {
  const section = page.split(/^(?=##+ )/m).find((text) => text.startsWith(`### ${heading}\n`));
  assert.ok(section, `the guide has no heading "${heading}"`);
  return [...section.matchAll(/^```.*\n([^]*?)^```$/gm)].map(([, code]) => code.replaceAll('/path/to', home));
}

/** Returns the arguments of a command line whose only quoting is "" for an empty word. */
export const argumentsIn = (line) => line.trim().split(' ').slice(1).map((word) => (word === '""' ? '' : word));
