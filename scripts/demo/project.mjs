// The small project on which the agent works. Its test fails until FIX is made.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const FIX = { file: 'cart.js', before: 'sum += item.price;', after: 'sum += item.price * item.count;' };

const FILES = {
  'package.json': `${JSON.stringify({ name: 'shop', type: 'module' }, null, 2)}\n`,
  'cart.js': `export function total(items) {
  let sum = 0;
  for (const item of items) ${FIX.before}
  return sum;
}
`,
  'test.js': `import assert from 'node:assert/strict';
import { total } from './cart.js';

assert.equal(total([]), 0);
assert.equal(total([{ price: 4, count: 3 }]), 12);
console.log('All tests pass');
`,
};

export function makeProject(directory, env) {
  mkdirSync(directory);
  for (const [name, content] of Object.entries(FILES)) writeFileSync(join(directory, name), content);
  const git = (...words) => execFileSync('git', words, { cwd: directory, env });
  git('init', '--quiet', '--initial-branch=main');
  git('add', '.');
  git('-c', 'user.name=demo', '-c', 'user.email=demo@example.com', 'commit', '--quiet', '--message=Add the cart');
}
