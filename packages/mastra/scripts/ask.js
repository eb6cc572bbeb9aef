import { execFileSync } from 'node:child_process';

/** Calls a method that takes no parameters, on a `hutch serve` of its own, and returns the result. */
export function ask(hutch, method) {
  const input = `${JSON.stringify({ jsonrpc: '2.0', id: 1, method })}\n`;
  const { result, error } = JSON.parse(execFileSync(hutch, ['serve'], { input }));
  if (error) throw new Error(`${method} failed: ${error.message}`);
  return result;
}
