// Anthropic's Messages API. server.js describes these functions.
import { randomUUID } from 'node:crypto';

const blocksOf = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []));
const ofType = (type, blocks) => blocks.filter((block) => block.type === type);
const textOf = (blocks) => ofType('text', blocks).map((block) => block.text).join('\n');
const messageBlocks = (request) => request.messages.flatMap((message) => blocksOf(message.content));

export const isTurn = (path, request) => path === '/v1/messages' && request.tools?.length > 0;

export function aside(path, request) {
  if (path !== '/v1/messages/count_tokens') return answer(request, { text: 'OK' });
  // The real tokenizer is not public. This guess is high: 2 characters of ASCII, or 1 of CJK, are a token.
  const text = textOf(messageBlocks(request));
  return { json: { input_tokens: Math.ceil((text.length + Buffer.byteLength(text)) / 4) } };
}

export function answer(request, { text, calls }) {
  const blocks = calls?.map(({ id, name, input }) => ({
    content_block: { type: 'tool_use', id, name, input: {} },
    delta: { type: 'input_json_delta', partial_json: JSON.stringify(input) },
  })) ?? [{ content_block: { type: 'text', text: '' }, delta: { type: 'text_delta', text } }];
  const usage = { input_tokens: 1, output_tokens: 1 };
  const message = { id: `msg_${randomUUID()}`, type: 'message', role: 'assistant', model: request.model, content: [], usage };
  return {
    events: [
      { type: 'message_start', message },
      ...blocks.flatMap(({ content_block, delta }, index) => [
        { type: 'content_block_start', index, content_block },
        { type: 'content_block_delta', index, delta },
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason: calls ? 'tool_use' : 'end_turn' }, usage },
      { type: 'message_stop' },
    ],
  };
}

export const prompt = (request) => textOf([...blocksOf(request.system), ...messageBlocks(request)]);

// The model sees a deferred tool only after a result has referred to it.
export function tools(request) {
  const inResults = ofType('tool_result', messageBlocks(request)).flatMap((block) => blocksOf(block.content));
  const loaded = ofType('tool_reference', inResults).map((block) => block.tool_name);
  return request.tools
    .filter((tool) => !tool.defer_loading || loaded.includes(tool.name))
    .map(({ name, description, input_schema }) => ({ name, description, schema: input_schema }));
}

export function result(request, id) {
  const found = ofType('tool_result', messageBlocks(request)).find((block) => block.tool_use_id === id);
  if (!found) return undefined;
  const blocks = blocksOf(found.content);
  const images = ofType('image', blocks).map(({ source }) => ({ type: source.media_type, bytes: Buffer.from(source.data, 'base64') }));
  return { text: textOf(blocks), images };
}
