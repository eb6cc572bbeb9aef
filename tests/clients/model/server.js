// A model whose answers a test gives, turn by turn. It speaks one API.
//
// An API is a module with these functions, in which `request` is the parsed body of a request:
//   isTurn(path, request)  says whether it belongs to the conversation. Clients also ask on the side,
//                          for a title or a count of tokens.
//   aside(path, request)   returns the answer to such a question.
//   answer(request, turn)  returns the answer for a turn, which is `{ text }` or `{ calls }`.
//   prompt(request)        returns the text of the system prompt and of the messages.
//   tools(request)         returns the tools that the model has, as `{ name, description, schema }`.
//   result(request, id)    returns the result of a call as `{ text, images }`, if the request has it.
// An answer is `{ json }`, or `{ events }` for a stream. An image is `{ type, bytes }`.
import assert from 'node:assert/strict';
import { on, once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { json as readJson } from 'node:stream/consumers';

function send(response, { json, events }) {
  if (json) {
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(json));
    return;
  }
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const event of events) {
    if (event.type) response.write(`event: ${event.type}\n`);
    response.write(`data: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
}

// One conversation may go on with a second model, so all models share this count for the ids of their calls.
let callCount = 0;

export class ScriptedModel {
  /** The client's newest request, which is all that the model can see. */
  request;
  /** The HTTP headers of that request. */
  headers;
  #api;
  #response;
  #server;
  #turns;
  #endReason = 'the model was closed';

  /** With `tls`, a `{ key, cert }`, the model speaks HTTPS. */
  constructor(api, tls) {
    this.#api = api;
    this.#server = tls ? createTlsServer(tls) : createServer();
    this.#server.on('request', (incoming, response) => this.#receive(incoming, response));
    this.#turns = on(this.#server, 'turn', { close: ['close'] });
  }

  /** Returns the model's URL. */
  async listen(port = 0, address = '127.0.0.1') {
    await once(this.#server.listen(port, address), 'listening');
    return `${this.#server.cert ? 'https' : 'http'}://${address}:${this.#server.address().port}`;
  }

  /** From now on, waiting for the client fails with this reason. */
  close(reason = this.#endReason) {
    this.#endReason = reason;
    this.#server.close();
    this.#server.closeAllConnections();
  }

  get prompt() {
    return this.#api.prompt(this.request);
  }

  /** Returns the tools whose names begin so, with that part of the name removed. */
  toolsWithPrefix(prefix) {
    return this.#api.tools(this.request)
      .filter((tool) => tool.name.startsWith(prefix))
      .map((tool) => ({ ...tool, name: tool.name.slice(prefix.length) }));
  }

  async waitForTurn() {
    const { done, value } = await this.#turns.next();
    assert.ok(!done, this.#endReason);
    [this.request, this.headers, this.#response] = value;
  }

  /** Makes the calls, each a `{ name, input }`, in one turn. Returns their results. */
  async call(...wanted) {
    const calls = wanted.map((call) => ({ ...call, id: `call_${++callCount}` }));
    send(this.#response, this.#api.answer(this.request, { calls }));
    await this.waitForTurn();
    return calls.map(({ id, name }) => this.#api.result(this.request, id) ?? assert.fail(`${name} gave no result`));
  }

  /** Ends the conversation with these words. */
  say(text) {
    send(this.#response, this.#api.answer(this.request, { text }));
  }

  async #receive(incoming, response) {
    if (incoming.method !== 'POST') {
      // Codex tries a WebSocket first, and after the status 426 it uses plain requests at once.
      response.writeHead(incoming.headers.upgrade ? 426 : 404).end();
      return;
    }
    const [path] = incoming.url.split('?');
    const request = await readJson(incoming);
    if (this.#api.isTurn(path, request)) this.#server.emit('turn', request, incoming.headers, response);
    else send(response, this.#api.aside(path, request));
  }
}
