// The client of `hutch serve`. One server is shared by all sandbox objects with the same program,
// and keeps Node alive only while something waits for it.
import { spawn, spawnSync } from 'node:child_process';
import { Socket } from 'node:net';
import type { Writable } from 'node:stream';

import { errorFrom, HutchError, type RpcFailure } from './errors.js';
import { cannotRun, type Program } from './program.js';

const INPUT_PART_BYTES = 1 << 20;
const COMPLAINT_CHARACTERS = 2000;

export interface Notice {
  id: number;
  stream?: 'stdout' | 'stderr';
  data?: string;
  bytes?: number;
  message?: string;
  hostPort?: number;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** If this throws, the call is cancelled and rejects with that error. */
  onNotice?: (method: string, notice: Notice) => void;
  /** Sent in parts, for a method that takes `streamInput`. */
  input?: Buffer;
  /** Lets Node exit while the call is under way. */
  background?: boolean;
}

interface Message {
  id?: number;
  result?: unknown;
  error?: RpcFailure;
  method?: string;
  params?: Notice;
}

interface Call extends CallOptions {
  finish: (error: Error | undefined, result?: unknown) => void;
  thrown?: Error;
}

/** JSON can spell half of a surrogate pair, but UTF-8 cannot. */
function toLine(message: object): string {
  const wellFormed = (_key: string, value: unknown): unknown => (typeof value === 'string' ? value.toWellFormed() : value);
  return `${JSON.stringify({ jsonrpc: '2.0', ...message }, wellFormed)}\n`;
}

/** One request to a server of its own, for constructors, which cannot wait. */
export function callSync(program: Program, method: string, params: object): unknown {
  const { cwd, env } = program;
  const input = toLine({ id: 1, method, params });
  const ran = spawnSync(program.path, ['serve'], { cwd, env, input, encoding: 'utf8', maxBuffer: Infinity });
  const last = ran.error ? '' : (ran.stdout.trimEnd().split('\n').at(-1) ?? '');
  if (!last.startsWith('{')) throw cannotRun(program, ran.error?.message ?? (ran.stderr.trim() || 'it gave no answer'));
  const answer = JSON.parse(last) as Message;
  if (answer.error) throw errorFrom(answer.error);
  return answer.result;
}

export class Server {
  static readonly #shared = new Map<string, Server>();

  readonly #key: string;
  readonly #stdin: Writable;
  /** What keeps Node alive. */
  readonly #handles: Record<'ref' | 'unref', () => unknown>[];
  readonly #calls = new Map<number, Call>();
  #lastId = 0;
  #users = 0;
  #holds = 0;
  #unfinished = '';
  #complaint = '';
  #death?: HutchError;

  /** The caller gives it back with release(). */
  static acquire(program: Program): Server {
    const key = JSON.stringify(program);
    const server = Server.#shared.get(key) ?? new Server(program, key);
    Server.#shared.set(key, server);
    server.#users++;
    return server;
  }

  private constructor(program: Program, key: string) {
    this.#key = key;
    // Detached, so that it is still there for a handler of Ctrl-C. It ends when its pipes close.
    const child = spawn(program.path, ['serve'], { cwd: program.cwd, env: program.env, detached: true });
    this.#stdin = child.stdin;
    this.#handles = [child, ...child.stdio.filter((pipe) => pipe instanceof Socket)];
    child.on('error', (error) => {
      this.#die(cannotRun(program, error.message));
    });
    child.on('close', (code, signal) => {
      const cause = `${signal ?? `exit code ${String(code)}`} ${this.#complaint}`.trim();
      this.#die(new HutchError(`hutch serve ended (${cause}); the next call starts another`, 'link_lost'));
    });
    this.#stdin.on('error', () => undefined); // 'close' gives the cause
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      this.#read(text);
    });
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#complaint = (this.#complaint + text).slice(-COMPLAINT_CHARACTERS);
    });
    for (const handle of this.#handles) handle.unref();
  }

  get alive(): boolean {
    return !this.#death;
  }

  release(): void {
    if (--this.#users > 0) return;
    this.#retire();
    this.#stdin.end();
  }

  #hold(): () => void {
    if (this.#holds++ === 0) for (const handle of this.#handles) handle.ref();
    return () => {
      if (--this.#holds === 0) for (const handle of this.#handles) handle.unref();
    };
  }

  call(method: string, params: object, options: CallOptions = {}): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#death) throw this.#death;
      if (options.signal?.aborted) throw new HutchError('the call was cancelled', 'cancelled');
      const id = ++this.#lastId;
      const line = toLine({ id, method, params: options.input ? { ...params, streamInput: true } : params });
      const letGo = options.background ? undefined : this.#hold();
      const cancel = (): void => {
        this.#cancel(id);
      };
      const finish: Call['finish'] = (error, result) => {
        this.#calls.delete(id);
        options.signal?.removeEventListener('abort', cancel);
        letGo?.();
        if (error) reject(error);
        else resolve(result);
      };
      this.#calls.set(id, { ...options, finish });
      options.signal?.addEventListener('abort', cancel);
      this.#stdin.write(line);
      if (options.input) this.#feed(id, options.input).catch(cancel);
    });
  }

  #cancel(id: number): void {
    this.#stdin.write(toLine({ method: 'cancel', params: { id } }));
  }

  async #feed(id: number, input: Buffer): Promise<void> {
    for (let start = 0; start < input.length; start += INPUT_PART_BYTES)
      await this.call('input', { id, data: input.toString('base64', start, start + INPUT_PART_BYTES) });
    await this.call('input', { id, end: true });
  }

  #read(text: string): void {
    const lines = text.split('\n');
    lines[0] = this.#unfinished + (lines[0] ?? '');
    this.#unfinished = lines.pop() ?? '';
    for (const line of lines) this.#take(JSON.parse(line) as Message);
  }

  #take({ id, result, error, method, params }: Message): void {
    const call = this.#calls.get(id ?? params?.id ?? 0);
    if (!method || !params) {
      call?.finish(call.thrown ?? (error && errorFrom(error)), result);
    } else if (call && !call.thrown) {
      try {
        call.onNotice?.(method, params);
      } catch (thrown) {
        call.thrown = thrown as Error;
        this.#cancel(params.id);
      }
    }
  }

  #retire(): void {
    if (Server.#shared.get(this.#key) === this) Server.#shared.delete(this.#key);
  }

  #die(cause: HutchError): void {
    this.#death ??= cause;
    this.#retire();
    for (const call of this.#calls.values()) call.finish(this.#death);
  }
}
