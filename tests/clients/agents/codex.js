// Codex, in the two ways that it offers a server's tools. session.js describes these members.
import assert from 'node:assert/strict';

import * as api from '../model/openai.js';
import { argumentsIn, guideBlocks } from './guide.js';

const NAMESPACE = 'mcp__hutch';

const config = (url) => `
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "${url}/v1"
env_key = "SCRIPTED_KEY"
`;

const script = (source) => ({ name: 'functions.exec', input: source });

const withProfile = (edit) => ({
  api,
  program: '@openai/codex/bin/codex.js',

  setUp({ url, key, prompt, home }) {
    const [profile, command] = guideBlocks('Codex', home);
    return {
      args: [...argumentsIn(command), 'exec', '--skip-git-repo-check', prompt],
      env: { SCRIPTED_KEY: key },
      files: { '.codex/config.toml': config(url), '.codex/hutch.config.toml': edit(profile) },
    };
  },

  strips: ['OTHER_TOKEN', 'OTHER_SETTING'],

  // No setting removes apply_patch, so Codex has to refuse its calls.
  async assertOwnToolsBlocked(model) {
    const [listed] = await model.call(script('text(ALL_TOOLS.map((tool) => tool.name))'));
    assert.match(listed.text, /"apply_patch"/);
    assert.doesNotMatch(listed.text, /"(exec_command|shell\w*|view_image)"/);
    const patch = '*** Begin Patch\n*** Add File: own\n+text\n*** End Patch';
    const [patched] = await model.call(script(`text(await tools.apply_patch(${JSON.stringify(patch)}))`));
    assert.match(patched.text, /rejected/);
  },
});

/** With the guide's profile, the model calls the tools as functions. */
export const codex = {
  ...withProfile((profile) => profile),
  findTools: (model) => model.toolsWithPrefix(`${NAMESPACE}.`),
  toCall: (name, input) => ({ name: `${NAMESPACE}.${name}`, input }),
};

/** Without one line of it, the model writes scripts that look the tools up, call them, and print what it wants to see. */
export const codexWithScripts = {
  ...withProfile((profile) => profile.replace(/^omit_tools_from = .*$/m, '')),

  // A description ends with the tool's declaration in TypeScript, and there is no other schema.
  async findTools(model) {
    const [{ text }] = await model.call(script(`text(ALL_TOOLS.filter((tool) => tool.name.startsWith('${NAMESPACE}__')))`));
    const found = JSON.parse(text.slice(text.indexOf('[{')));
    return found.map(({ name, description }) => ({ name: name.slice(`${NAMESPACE}__`.length), description }));
  },

  toCall: (name, input) => script(`
    const { content } = await tools.${NAMESPACE}__${name}(${JSON.stringify(input)});
    for (const block of content) block.type === 'image' ? image(block) : text(block.text);`),
};
