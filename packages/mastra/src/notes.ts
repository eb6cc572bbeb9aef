// Says in words why a command was ended. Mastra's tools show a model only the output and the exit code.
import type { ExecuteCommandOptions } from '@mastra/core/workspace';

import type { Ending } from './command.js';

const toolOptions = ['cwd', 'timeout', 'abortSignal', 'onStdout', 'onStderr'];

/**
 * A program expects stderr to hold only what its command wrote, so the note is just for Mastra's tool.
 * That tool does not say who it is, but it names all of these options, even those that it leaves undefined.
 */
export const isFromTool = (options: ExecuteCommandOptions): boolean => toolOptions.every((key) => key in options);

function noteFor(ending: Ending, timeoutMs: number | undefined): string | undefined {
  if (ending.timedOut) {
    const seconds = timeoutMs ? timeoutMs / 1000 : Math.round(ending.executionTimeMs / 100) / 10;
    return `The command timed out after ${String(seconds)} s and was killed. If it needs longer, give a larger timeout, or run it in the background without one.`;
  }
  if (ending.stopped) return 'The command was killed because the sandbox stopped. The next command starts the sandbox again.';
  if (ending.oomKilled) return 'The command was killed because the sandbox ran out of memory.';
  return undefined;
}

/** Adds a last line to the stderr of a command that a timeout, a stop or a lack of memory ended. */
export function withNote(stderr: string, ending: Ending, timeoutMs: number | undefined): string {
  const note = noteFor(ending, timeoutMs);
  if (!note) return stderr;
  const separator = stderr === '' || stderr.endsWith('\n') ? '' : '\n';
  return `${stderr}${separator}[${note}]\n`;
}
