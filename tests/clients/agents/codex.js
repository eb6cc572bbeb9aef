// Codex, in the two ways that it offers a server's tools. session.js describes these members.
import * as api from '../model/openai.js';

const NAMESPACE = 'mcp__hutch';

const config = (url, server, extraLine) => `
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "${url}/v1"
env_key = "SCRIPTED_KEY"

[mcp_servers.hutch]
command = ${JSON.stringify(server.command)}
args = ${JSON.stringify(server.args)}
env = { ${Object.entries(server.env).map(([name, value]) => `${name} = ${JSON.stringify(value)}`)} }
default_tools_approval_mode = "approve"
# Otherwise Codex waits only a second for the server, and then begins without its tools.
required = true
${extraLine}
`;

const withConfigLine = (line) => ({
  api,
  program: '@openai/codex/bin/codex.js',
  setUp: ({ url, key, prompt, server }) => ({
    args: ['exec', '--skip-git-repo-check', prompt],
    env: { SCRIPTED_KEY: key },
    files: { '.codex/config.toml': config(url, server, line) },
  }),
});

/** With this line, the model calls the tools as functions. */
export const codex = {
  ...withConfigLine('omit_tools_from = ["code_mode", "deferred"]'),
  findTools: (model) => model.toolsWithPrefix(`${NAMESPACE}.`),
  toCall: (name, input) => ({ name: `${NAMESPACE}.${name}`, input }),
};

const script = (source) => ({ name: 'functions.exec', input: source });

/** By default the model writes scripts that look the tools up, call them, and print what it wants to see. */
export const codexWithScripts = {
  ...withConfigLine(''),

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
