// Stands between Mastra's LSP client and a language server in the sandbox.
//
// Mastra takes the server for a process of the host. It sends its own pid, for the server to watch, and it reads from
// the host both the file that is inspected and the files that the server names. The bridge corrects each of these.
// Mastra spawns a server like any other process, so the bridge knows one by the first message that is written to it.
import { fileURLToPath, pathToFileURL } from 'node:url';

import { mayExistOnHost } from '../paths.js';
import { FrameReader, type Message, toFrame } from './frames.js';

const INTERNAL_ERROR = -32603;
const STDERR_TAIL_CHARACTERS = 500;

/** Mastra writes a header and its body separately. */
const LONE_HEADER = /^Content-Length: \d+\r\n\r\n$/;

interface InitializeParams {
  processId?: number | null;
  workspaceFolders?: { name?: string }[];
}

interface DocumentParams {
  textDocument: { uri: string; text?: string };
  contentChanges?: { text: string }[];
}

export interface ServerProcess {
  send: (text: string) => Promise<void>;
  /** Passes text on to whoever reads the process's stdout. */
  emit: (text: string) => void;
  kill: () => Promise<unknown>;
  /** Reads a file of the sandbox. */
  readText: (path: string) => Promise<string>;
}

function isMastraInitialize(body: string): boolean {
  try {
    const { method, params } = JSON.parse(body) as { method: unknown; params: InitializeParams };
    return method === 'initialize' && params.processId === process.pid && params.workspaceFolders?.[0]?.name === 'workspace';
  } catch {
    return false;
  }
}

/**
 * Mastra shows the model a line of each file in which the server finds a definition, and reads that line from the host.
 * A slash after the name makes the read fail.
 */
function unreadableOnHost(uri: unknown): string | undefined {
  if (typeof uri !== 'string') return undefined;
  if (!uri.startsWith('file:')) return uri;
  const path = fileURLToPath(uri);
  return pathToFileURL(mayExistOnHost(path) ? `${path}/` : path).href;
}

function withSafeLocations(result: unknown): unknown {
  if (result === undefined) return undefined;
  const replace = (key: string, value: unknown): unknown => (key === 'uri' || key === 'targetUri' ? unreadableOnHost(value) : value);
  return JSON.parse(JSON.stringify(result, replace));
}

export class LanguageBridge {
  /** `other` is any process but a language server of Mastra's. Its input and output pass unchanged. */
  #state: 'unknown' | 'other' | 'bridging' | 'failed' = 'unknown';
  #heldHeader = '';
  readonly #fromClient = new FrameReader();
  readonly #fromServer = new FrameReader();
  readonly #unanswered = new Set<unknown>();

  constructor(private readonly server: ServerProcess) {}

  get isLanguageServer(): boolean {
    return this.#state === 'bridging' || this.#state === 'failed';
  }

  /** Takes what is written to the process. The caller waits for one write before it begins the next. */
  async write(text: string): Promise<void> {
    if (this.#state === 'unknown') {
      if (!this.#heldHeader && LONE_HEADER.test(text)) {
        this.#heldHeader = text;
        return;
      }
      this.#state = this.#heldHeader && isMastraInitialize(text) ? 'bridging' : 'other';
    }
    const whole = this.#heldHeader + text;
    this.#heldHeader = '';
    if (this.#state === 'other') return this.server.send(whole);
    for (const message of this.#fromClient.read(whole)) {
      if (message.method !== undefined && message.id !== undefined) this.#unanswered.add(message.id);
      await this.#correct(message);
      await this.server.send(toFrame(message));
    }
  }

  /** Sends what write() has held back. The send begins before this returns. */
  async flush(): Promise<void> {
    if (this.#heldHeader) await this.write('');
  }

  /** Takes what the process wrote to its stdout. */
  receive(text: string): void {
    if (!this.isLanguageServer) this.server.emit(text);
    if (this.#state !== 'bridging') return;
    try {
      for (const message of this.#fromServer.read(text)) {
        const frame = toFrame({ ...message, result: withSafeLocations(message.result) });
        if (message.method === undefined) this.#unanswered.delete(message.id);
        this.server.emit(frame);
      }
    } catch (error) {
      this.#fail(`the language server's output is not valid (${(error as Error).message})`);
      this.server.kill().catch(() => undefined);
    }
  }

  /** Mastra does not notice that a server has ended, and would wait out its timeout at every edit. */
  serverEnded(exitCode: number, stderr: string): void {
    if (this.#state !== 'bridging') return;
    this.#fail(`the language server exited in the sandbox with the code ${String(exitCode)}: ${stderr.slice(-STDERR_TAIL_CHARACTERS).trim()}`);
  }

  #fail(reason: string): void {
    this.#state = 'failed';
    for (const id of this.#unanswered) this.server.emit(toFrame({ id, error: { code: INTERNAL_ERROR, message: reason } }));
    this.#unanswered.clear();
  }

  async #correct({ method, params }: Message): Promise<void> {
    // A server exits when it finds no process with this pid. The protocol allows null.
    if (method === 'initialize') (params as InitializeParams).processId = null;
    if (method !== 'textDocument/didOpen' && method !== 'textDocument/didChange') return;
    // Mastra always means the file as it is saved, and takes one that it cannot read as empty.
    const document = params as DocumentParams;
    const text = await this.server.readText(fileURLToPath(document.textDocument.uri)).catch(() => '');
    if (method === 'textDocument/didOpen') document.textDocument.text = text;
    else document.contentChanges = [{ text }];
  }
}
