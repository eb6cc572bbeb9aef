// Gemini CLI. session.js describes these members.
import * as api from '../model/google.js';

const PREFIX = 'mcp_hutch_';

// With --prompt, Gemini CLI denies its own write_file, and then hides every server's tool of that name
// too. This rule shows them again. Its own tool still needs an approval, which nobody is there to give.
const POLICY = `
[[rule]]
toolName = "write_file"
decision = "ask_user"
priority = 1
`;

export const gemini = {
  api,
  program: '@google/gemini-cli/bundle/gemini.js',

  setUp: ({ url, key, prompt, server }) => ({
    args: ['--prompt', prompt],
    env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: key, GEMINI_CLI_TRUST_WORKSPACE: 'true' },
    files: {
      '.gemini/settings.json': JSON.stringify({
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        privacy: { usageStatisticsEnabled: false },
        security: { auth: { selectedType: 'gemini-api-key' } },
        mcpServers: { hutch: { ...server, trust: true } },
      }),
      '.gemini/policies/hutch.toml': POLICY,
    },
  }),

  findTools: (model) => model.toolsWithPrefix(PREFIX),

  // Gemini CLI adds this argument to every tool, tells the model to use it, and passes it to the server.
  toCall: (name, input) => ({ name: PREFIX + name, input: { ...input, wait_for_previous: true } }),
};
