// Mastra's `lsp` option for a sandbox. Mastra looks for its built-in servers on the host, so these take their place.
import type { CustomLSPServer, LSPConfig } from '@mastra/core/workspace';

import { quoteForShell } from '../command.js';

const scriptLanguages = ['typescript', 'typescriptreact', 'javascript', 'javascriptreact'];

const builtInServers = [
  { id: 'typescript', program: 'typescript-language-server', args: ['--stdio'], languageIds: scriptLanguages, markers: ['tsconfig.json', 'package.json'], onNpm: true },
  { id: 'eslint', program: 'vscode-eslint-language-server', args: ['--stdio'], languageIds: scriptLanguages, markers: ['package.json'], onNpm: true },
  { id: 'python', program: 'pyright-langserver', args: ['--stdio'], languageIds: ['python'], markers: ['pyproject.toml', 'setup.py', 'requirements.txt', 'setup.cfg'], onNpm: true },
  { id: 'go', program: 'gopls', args: ['serve'], languageIds: ['go'], markers: ['go.mod'], onNpm: false },
  { id: 'rust', program: 'rust-analyzer', args: [], languageIds: ['rust'], markers: ['Cargo.toml'], onNpm: false },
];

/** Gives a shell line that finds the server in the sandbox. It runs in the root of the file's project. */
function commandFor({ program, args, onNpm }: (typeof builtInServers)[number], root: string, config: LSPConfig): string {
  const words = [program, ...args].join(' ');
  if (!onNpm) return words;
  const projects = ['"$PWD"', ...[root, ...(config.searchPaths ?? [])].map(quoteForShell)];
  const setPath = `export PATH=${projects.map((project) => `${project}/node_modules/.bin`).join(':')}:"$PATH"`;
  if (!config.packageRunner) return `${setPath}; ${words}`;
  return `${setPath}; if command -v ${program} >/dev/null; then ${words}; else ${config.packageRunner} ${words}; fi`;
}

export function lspConfigFor(workingDirectory: string, config: LSPConfig): LSPConfig {
  const { root = workingDirectory, binaryOverrides = {} } = config;
  const servers: Record<string, CustomLSPServer> = {};
  for (const server of builtInServers) {
    const { id, program, languageIds, markers } = server;
    const command = binaryOverrides[id] ?? commandFor(server, root, config);
    servers[id] = { id, name: program, languageIds, markers, extensions: [], command };
  }
  return { ...config, root, servers: { ...servers, ...config.servers } };
}
