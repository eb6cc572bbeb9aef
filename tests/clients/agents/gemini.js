// Gemini CLI. session.js describes these members.
import assert from 'node:assert/strict';

import * as api from '../model/google.js';
import { argumentsIn, guideBlocks } from './guide.js';

const PREFIX = 'mcp_hutch_';

export const gemini = {
  api,
  program: '@google/gemini-cli/bundle/gemini.js',

  setUp({ url, key, prompt, home }) {
    const [settings, policy, command] = guideBlocks('Gemini CLI', home);
    return {
      args: [...argumentsIn(command), '--prompt', prompt],
      env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: key, GEMINI_CLI_TRUST_WORKSPACE: 'true' },
      files: {
        '.gemini/settings.json': JSON.stringify({
          general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
          privacy: { usageStatisticsEnabled: false },
          security: { auth: { selectedType: 'gemini-api-key' } },
        }),
        'project/.gemini/settings.json': settings,
        'policy.toml': policy,
      },
    };
  },

  strips: ['OTHER_TOKEN'],

  // The guide's policy has to leave two of its tools in the list, and denies their calls.
  async assertOwnToolsBlocked(model) {
    const own = model.toolsWithPrefix('').map(({ name }) => name).filter((name) => !name.startsWith(PREFIX));
    assert.deepEqual(own.sort(), ['read_file', 'write_file']);
    const results = await model.call(
      { name: 'read_file', input: { file_path: '.gemini/settings.json' } },
      { name: 'write_file', input: { file_path: 'own', content: 'text' } });
    for (const { text } of results) assert.match(text, /denied.*from the server hutch/);
  },

  findTools: (model) => model.toolsWithPrefix(PREFIX),

  // Gemini CLI adds this argument to every tool, tells the model to use it, and passes it to the server.
  toCall: (name, input) => ({ name: PREFIX + name, input: { ...input, wait_for_previous: true } }),
};
