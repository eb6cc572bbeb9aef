import { Agent } from '@mastra/core/agent';

/** A model that takes its steps in turn. Each is given the tools' results so far, and gives the next call. */
export function scriptedModel(steps) {
  const results = [];
  const usage = { inputTokens: 1, outputTokens: 1, totalTokens: 2 };
  const model = { specificationVersion: 'v2', provider: 'scripted', modelId: 'scripted', supportedUrls: {}, results };
  model.doGenerate = async ({ prompt }) => {
    model.system = prompt.filter(({ role }) => role === 'system').map(({ content }) => content).join('\n');
    const last = prompt.findLast(({ role }) => role === 'tool')?.content.at(-1).output.value;
    if (last !== undefined) results.push(last);
    const step = steps[results.length];
    if (!step) return { content: [{ type: 'text', text: results.join('\n') }], finishReason: 'stop', usage, warnings: [] };
    const [tool, input] = await step(results);
    const call = { type: 'tool-call', toolCallId: `call-${results.length}`, toolName: `mastra_workspace_${tool}` };
    return { content: [{ ...call, input: JSON.stringify(input) }], finishReason: 'tool-calls', usage, warnings: [] };
  };
  return model;
}

/** Has an agent make these calls, and gives what reached its model. A call is `[tool, input]`, or a step that gives one. */
export async function seenByModel(workspace, calls) {
  const model = scriptedModel(calls.map((call) => (typeof call === 'function' ? call : () => call)));
  await new Agent({ id: 'a', name: 'a', instructions: 'Work.', model, workspace }).generate('Go', { maxSteps: calls.length + 1 });
  return model.results;
}
