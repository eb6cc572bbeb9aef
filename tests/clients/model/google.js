// Google's Gemini API. server.js describes these functions.
const partsOf = (request) => request.contents.flatMap((content) => content.parts);

export const isTurn = (path, request) => path.endsWith(':streamGenerateContent') && tools(request).length > 0;

function candidate(parts) {
  return {
    candidates: [{ content: { role: 'model', parts }, finishReason: 'STOP' }],
    usageMetadata: { promptTokenCount: 1, candidatesTokenCount: 1, totalTokenCount: 2 },
  };
}

/** Returns the simplest value that fits a schema. */
function sample(schema) {
  if (schema.enum) return schema.enum[0];
  const type = schema.type.toLowerCase();
  if (type !== 'object') return { string: 'OK', integer: 1, number: 0, boolean: false, array: [] }[type];
  return Object.fromEntries(Object.entries(schema.properties).map(([name, member]) => [name, sample(member)]));
}

export function aside(path, request) {
  if (path.endsWith(':countTokens')) return { json: { totalTokens: 1 } };
  const schema = request.generationConfig?.responseJsonSchema;
  return { json: candidate([{ text: schema ? JSON.stringify(sample(schema)) : 'OK' }]) };
}

export function answer(request, { text, calls }) {
  const parts = calls?.map(({ id, name, input }) => ({ functionCall: { id, name, args: input } })) ?? [{ text }];
  return { events: [candidate(parts)] };
}

export function prompt(request) {
  return [...request.systemInstruction.parts, ...partsOf(request)].flatMap((part) => part.text ?? []).join('\n');
}

export function tools(request) {
  return (request.tools ?? [])
    .flatMap((group) => group.functionDeclarations ?? [])
    .map(({ name, description, parametersJsonSchema }) => ({ name, description, schema: parametersJsonSchema }));
}

export function result(request, id) {
  const isWanted = (part) => part.functionResponse?.id.endsWith(id);
  const content = request.contents.find(({ parts }) => parts.some(isWanted));
  if (!content) return undefined;
  const { response, parts = [] } = content.parts.find(isWanted).functionResponse;
  // An image is inside the function's response or beside it, depending on the model.
  const images = [...parts, ...content.parts]
    .flatMap((part) => part.inlineData ?? [])
    .map(({ mimeType, data }) => ({ type: mimeType, bytes: Buffer.from(data, 'base64') }));
  return { text: response.output ?? response.error, images };
}
