// Claude Code. session.js describes these members.
import assert from 'node:assert/strict';

import * as api from '../model/anthropic.js';
import { argumentsIn, guideBlocks } from './guide.js';

const PREFIX = 'mcp__hutch__';

export const claude = {
  api,
  // The package's install script would only link this program into place.
  program: `@anthropic-ai/claude-code-linux-${process.arch}/claude`,

  setUp({ url, key, prompt, home }) {
    const [config, command] = guideBlocks('Claude Code', home);
    return {
      args: ['--print', prompt, ...argumentsIn(command)],
      env: {
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_API_KEY: key,
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
        // With Anthropic's own URL this is the default. The model then gets only the name of a tool,
        // unless the server asks for it to be loaded, as hutch does.
        ENABLE_TOOL_SEARCH: 'true',
      },
      files: { 'mcp.json': config },
    };
  },

  strips: [],

  assertOwnToolsBlocked: (model) => assert.deepEqual(model.toolsWithPrefix('').filter(({ name }) => !name.startsWith(PREFIX)), []),

  findTools: (model) => model.toolsWithPrefix(PREFIX),
  toCall: (name, input) => ({ name: PREFIX + name, input }),
};
