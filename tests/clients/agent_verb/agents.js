// What the tests have to know of each agent:
//   api                   the module in ../model for the API that it speaks.
//   keyName, urlName      the variables for its key and its base URL, and urlPath, which such a URL ends in.
//   otherKeyName          another variable that may hold its credential.
//   keyIn(headers)        returns the credential of a request.
//   ownFiles              the settings that a user has in their real home.
//   ask(prompt)           returns the arguments for a run without a terminal.
//   askAgain(prompt)      returns those that continue the last conversation.
//   shell(command)        returns the call of its shell tool.
//   edit(path, from, to)  returns the calls that replace a line with its own tool for that.
//   readyText             is on its screen when it takes a prompt, and exitCommand ends it.
//   refusedHost           is a host that its full-screen interface tries, whatever its settings say.
//   suspendedText         is what it prints at Ctrl-Z, if it prints anything.
import * as anthropic from '../model/anthropic.js';
import * as google from '../model/google.js';
import * as openai from '../model/openai.js';

const bearer = (headers) => headers.authorization?.replace(/^Bearer /, '');

const claude = {
  api: anthropic,
  keyName: 'ANTHROPIC_API_KEY',
  otherKeyName: 'CLAUDE_CODE_OAUTH_TOKEN',
  urlName: 'ANTHROPIC_BASE_URL',
  urlPath: '',
  keyIn: (headers) => headers['x-api-key'] ?? bearer(headers),
  ownFiles: { '.claude.json': '{}', '.claude/settings.json': '{}' },
  ask: (prompt) => ['--print', prompt],
  askAgain: (prompt) => ['--continue', '--print', prompt],
  shell: (command) => ({ name: 'Bash', input: { command } }),
  edit: (path, from, to) => [
    { name: 'Read', input: { file_path: path } },
    { name: 'Edit', input: { file_path: path, old_string: from, new_string: to } },
  ],
  readyText: 'bypass permissions on',
  exitCommand: '/exit',
  suspendedText: 'is suspended',
};

const codexTool = (name, input) => ({ name: 'functions.exec', input: `text(await tools.${name}(${JSON.stringify(input)}))` });

const codex = {
  api: openai,
  keyName: 'OPENAI_API_KEY',
  otherKeyName: 'CODEX_API_KEY',
  urlName: 'OPENAI_BASE_URL',
  urlPath: '/v1',
  keyIn: bearer,
  ownFiles: { '.codex/config.toml': '', '.codex/auth.json': '{}' },
  // A `-c` of the user's must not displace hutch's own settings.
  ask: (prompt) => ['exec', '-c', 'model_reasoning_effort=low', prompt],
  askAgain: (prompt) => ['exec', 'resume', '--last', prompt],
  shell: (cmd) => codexTool('exec_command', { cmd, yield_time_ms: 30_000 }),
  edit: (path, from, to) => [
    codexTool('apply_patch', `*** Begin Patch\n*** Update File: ${path}\n@@\n-${from}\n+${to}\n*** End Patch`),
  ],
  readyText: 'YOLO',
  exitCommand: '/quit',
  refusedHost: 'raw.githubusercontent.com',
};

const gemini = {
  api: google,
  keyName: 'GEMINI_API_KEY',
  otherKeyName: 'GEMINI_API_KEY',
  urlName: 'GOOGLE_GEMINI_BASE_URL',
  urlPath: '',
  keyIn: (headers) => headers['x-goog-api-key'],
  ownFiles: { '.gemini/settings.json': '{}' },
  ask: (prompt) => ['--prompt', prompt],
  askAgain: (prompt) => ['--resume', 'latest', '--prompt', prompt],
  shell: (command) => ({ name: 'run_shell_command', input: { command } }),
  edit: (path, from, to) => [
    { name: 'replace', input: { file_path: path, instruction: 'Change it.', old_string: from, new_string: to } },
  ],
  readyText: 'Type your message',
  exitCommand: '/quit',
};

export const agents = { claude, codex, gemini };
