// The client of `hutch serve`. One server is shared by all sandbox objects with the same program,
// and keeps Node alive only while something waits for it.
import { spawn, spawnSync } from 'node:child_process';
import { Socket } from 'node:net';
import type { Writable } from 'node:stream';

import { errorFrom, HutchError, type RpcFailure, ServerEndedError } from './errors.js';
import { type Program, spawnError } from './program.js';
import type { ClientNotifications, Methods, ServerNotifications } from './protocol.js';

const INPUT_PART_BYTES = 1 << 20;
const STDERR_TAIL_CHARACTERS = 2000;

export type Method = keyof Methods;
export type Params<Name extends Method> = Methods[Name]['params'];
export type Result<Name extends Method> = Methods[Name]['result'];
export type Notification = {
  [Name in keyof ServerNotifications]: { method: Name; params: ServerNotifications[Name] };
}[keyof ServerNotifications];

export interface CallOptions {
  signal?: AbortSignal;
  /** If this throws, the call is cancelled and rejects with that error. */
  onNotification?: (notification: Notification) => void;
  /** Bytes for a method that takes `streamInput`. They are sent in parts. */
  input?: Buffer;
  /** Lets Node exit while the call is under way. */
  background?: boolean;
}

interface Answer {
  id: number;
  result?: unknown;
  error?: RpcFailure;
}

interface Call extends CallOptions {
  finish: (error: Error | undefined, result?: unknown) => void;
  /** What onNotification threw. */
  thrown?: Error;
}

/** Serialises a message. Lone surrogates are replaced, because JSON can encode them but UTF-8 cannot. */
function toLine(message: object): string {
  const wellFormed = (_key: string, value: unknown): unknown => (typeof value === 'string' ? value.toWellFormed() : value);
  return `${JSON.stringify({ jsonrpc: '2.0', ...message }, wellFormed)}\n`;
}

/** Sends one request to a server of its own. This is for constructors and getters, which cannot await. */
export function callSync<Name extends Method>(program: Program, method: Name, params: Params<Name>): Result<Name> {
  const { cwd, env } = program;
  const input = toLine({ id: 1, method, params });
  const ran = spawnSync(program.path, ['serve'], { cwd, env, input, encoding: 'utf8', maxBuffer: Infinity });
  const last = ran.error ? '' : (ran.stdout.trimEnd().split('\n').at(-1) ?? '');
  if (!last.startsWith('{')) throw spawnError(program, ran.error?.message ?? (ran.stderr.trim() || 'it gave no answer'));
  const answer = JSON.parse(last) as Answer;
  if (answer.error) throw errorFrom(answer.error);
  return answer.result as Result<Name>;
}

export class Server {
  static readonly #shared = new Map<string, Server>();

  readonly #key: string;
  readonly #stdin: Writable;
  /** The child and its pipes, which keep Node alive while they are referenced. */
  readonly #handles: Record<'ref' | 'unref', () => unknown>[];
  readonly #calls = new Map<number, Call>();
  #lastId = 0;
  #users = 0;
  #foregroundCalls = 0;
  #unfinishedLine = '';
  #stderrTail = '';
  #failure?: HutchError;

  /** The caller must release() the server when it no longer needs it. */
  static acquire(program: Program): Server {
    const key = JSON.stringify(program);
    const server = Server.#shared.get(key) ?? new Server(program, key);
    Server.#shared.set(key, server);
    server.#users++;
    return server;
  }

  private constructor(program: Program, key: string) {
    this.#key = key;
    // The server is detached, so that a handler of Ctrl-C can still use it. It ends when its pipes close.
    const child = spawn(program.path, ['serve'], { cwd: program.cwd, env: program.env, detached: true });
    this.#stdin = child.stdin;
    this.#handles = [child, ...child.stdio.filter((pipe) => pipe instanceof Socket)];
    child.on('error', (error) => {
      this.#fail(spawnError(program, error.message));
    });
    child.on('close', (code, signal) => {
      const cause = `${signal ?? `exit code ${String(code)}`} ${this.#stderrTail}`.trim();
      this.#fail(new ServerEndedError(cause));
    });
    this.#stdin.on('error', () => undefined); // 'close' gives the cause
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      this.#read(text);
    });
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#stderrTail = (this.#stderrTail + text).slice(-STDERR_TAIL_CHARACTERS);
    });
    for (const handle of this.#handles) handle.unref();
  }

  get alive(): boolean {
    return !this.#failure;
  }

  release(): void {
    if (--this.#users > 0) return;
    this.#stopSharing();
    this.#stdin.end();
  }

  #keepNodeAlive(): () => void {
    if (this.#foregroundCalls++ === 0) for (const handle of this.#handles) handle.ref();
    return () => {
      if (--this.#foregroundCalls === 0) for (const handle of this.#handles) handle.unref();
    };
  }

  call<Name extends Method>(method: Name, params: Params<Name>, options: CallOptions = {}): Promise<Result<Name>> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      if (options.signal?.aborted) throw new HutchError('the call was cancelled', 'cancelled');
      const id = ++this.#lastId;
      const line = toLine({ id, method, params: options.input ? { ...params, streamInput: true } : params });
      const letNodeExit = options.background ? undefined : this.#keepNodeAlive();
      const cancel = (): void => {
        this.#cancel(id);
      };
      const finish: Call['finish'] = (error, result) => {
        this.#calls.delete(id);
        options.signal?.removeEventListener('abort', cancel);
        letNodeExit?.();
        if (error) reject(error);
        else resolve(result as Result<Name>);
      };
      this.#calls.set(id, { ...options, finish });
      options.signal?.addEventListener('abort', cancel);
      this.#stdin.write(line);
      if (options.input) this.#feed(id, options.input).catch(cancel);
    });
  }

  #cancel(id: number): void {
    const params: ClientNotifications['cancel'] = { id };
    this.#stdin.write(toLine({ method: 'cancel', params }));
  }

  async #feed(id: number, input: Buffer): Promise<void> {
    for (let start = 0; start < input.length; start += INPUT_PART_BYTES)
      await this.call('input', { id, data: input.toString('base64', start, start + INPUT_PART_BYTES) });
    await this.call('input', { id, end: true });
  }

  #read(text: string): void {
    const lines = text.split('\n');
    lines[0] = this.#unfinishedLine + (lines[0] ?? '');
    this.#unfinishedLine = lines.pop() ?? '';
    for (const line of lines) {
      const message = JSON.parse(line) as Answer | Notification;
      if ('method' in message) this.#onNotification(message);
      else this.#onAnswer(message);
    }
  }

  #onAnswer({ id, result, error }: Answer): void {
    const call = this.#calls.get(id);
    call?.finish(call.thrown ?? (error && errorFrom(error)), result);
  }

  #onNotification(notification: Notification): void {
    const id = Number(notification.params.id);
    const call = this.#calls.get(id);
    if (!call || call.thrown) return;
    try {
      call.onNotification?.(notification);
    } catch (thrown) {
      call.thrown = thrown as Error;
      this.#cancel(id);
    }
  }

  #stopSharing(): void {
    if (Server.#shared.get(this.#key) === this) Server.#shared.delete(this.#key);
  }

  #fail(cause: HutchError): void {
    this.#failure ??= cause;
    this.#stopSharing();
    for (const call of this.#calls.values()) call.finish(this.#failure);
  }
}

/** Sends a request that needs no sandbox object to the shared server. */
export async function callOnce<Name extends Method>(
  program: Program,
  method: Name,
  params: Params<Name>,
  options?: CallOptions,
): Promise<Result<Name>> {
  const server = Server.acquire(program);
  try {
    return await server.call(method, params, options);
  } finally {
    server.release();
  }
}
