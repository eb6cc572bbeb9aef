// Usage: node table.js HUTCH
// Prints src/table.ts: the types and schemas that follow from hutch's option table.
import { execFileSync } from 'node:child_process';

const hutch = process.argv[2];
const ask = (method) =>
  JSON.parse(execFileSync(hutch, ['serve'], { input: `${JSON.stringify({ jsonrpc: '2.0', id: 1, method })}\n` })).result;

function typeOf({ type, items, pattern }) {
  const choices = /^\^\(([a-z|]+)\)\$$/.exec(pattern ?? '')?.[1];
  if (choices) return choices.replace(/\w+/g, "'$&'");
  if (Array.isArray(type)) return type.join(' | ');
  if (type === 'array') return `${typeOf(items)}[]`;
  return { object: 'Record<string, string>', integer: 'number' }[type] ?? type;
}

const { properties } = JSON.parse(execFileSync(hutch, ['schema']));
const { options } = ask('option.list');
const member = ({ key, help }) => `  /** ${help} */\n  ${key}?: ${typeOf(properties[key] ?? { type: 'string' })};`;
const descriptors = Object.fromEntries(ask('provider.list').providers.map((provider) => [provider.id, provider]));

console.log(`// Made by scripts/table.js.
export interface TableOptions {
${options.map(member).join('\n')}
}

export const trustedKeys = ${JSON.stringify(options.filter((option) => option.trusted).map((option) => option.key))} as const;

export interface Descriptor {
  id: string;
  name: string;
  description: string;
  configSchema: { properties: Record<string, unknown> } & Record<string, unknown>;
}

export const descriptors: Record<${Object.keys(descriptors).map((id) => `'${id}'`).join(' | ')}, Descriptor> = ${JSON.stringify(descriptors, null, 2)};`);
