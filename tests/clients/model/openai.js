// OpenAI's Responses API. server.js describes these functions. The name of a tool in a namespace is
// written NAMESPACE.NAME here, and a call whose input is a string goes to a tool that takes free text.
import { randomUUID } from 'node:crypto';

const partsOf = (content) => (typeof content === 'string' ? [{ type: 'input_text', text: content }] : (content ?? []));
const textOf = (parts) => parts.flatMap((part) => part.text ?? []).join('\n');

// Codex offers its tools even when it only asks for a title, but it then also prescribes the answer's format.
export const isTurn = (path, request) => path === '/v1/responses' && tools(request).length > 0 && !request.text?.format;

export const aside = (path, request) => answer(request, { text: 'OK' });

function callItem({ id, name: fullName, input }) {
  const [name, namespace] = fullName.split('.').reverse();
  if (typeof input === 'string') return { type: 'custom_tool_call', call_id: id, namespace, name, input };
  return { type: 'function_call', call_id: id, namespace, name, arguments: JSON.stringify(input) };
}

export function answer(request, { text, calls }) {
  const id = `resp_${randomUUID()}`;
  const items = calls?.map(callItem) ?? [{ type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] }];
  return {
    events: [
      { type: 'response.created', response: { id } },
      ...items.map((item) => ({ type: 'response.output_item.done', item })),
      { type: 'response.completed', response: { id, usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } } },
    ],
  };
}

// Tools are declared beside the input, or by items of it.
const declarations = (request) => [request, ...request.input].flatMap((holder) => holder.tools ?? []);

// A namespace's description is text for the model that belongs to no single tool.
export function prompt(request) {
  const namespaces = declarations(request).filter((tool) => tool.type === 'namespace');
  const messages = request.input.flatMap((item) => partsOf(item.content));
  return [request.instructions, ...namespaces.map((namespace) => namespace.description), textOf(messages)].join('\n');
}

export function tools(request) {
  const describe = (tool, prefix = '') => ({ name: prefix + tool.name, description: tool.description, schema: tool.parameters });
  return declarations(request).flatMap((tool) =>
    tool.type === 'namespace' ? tool.tools.map((member) => describe(member, `${tool.name}.`)) : describe(tool));
}

export function result(request, id) {
  const found = request.input.find((item) => item.call_id === id && item.type.endsWith('_output'));
  if (!found) return undefined;
  const parts = partsOf(found.output);
  const images = parts.filter((part) => part.type === 'input_image').map((part) => {
    const [, type, data] = part.image_url.match(/^data:(.*);base64,(.*)$/);
    return { type, bytes: Buffer.from(data, 'base64') };
  });
  return { text: textOf(parts), images };
}
