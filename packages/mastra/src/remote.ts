// A sandbox object in `hutch serve`. It is made at first use, and made again if the server dies.
import type { SandboxStartResult } from '@mastra/core/workspace';

import { codeOf, HutchError, inMastraTerms, unless } from './errors.js';
import type { Settings } from './options.js';
import type { Program } from './program.js';
import { type CallOptions, Server } from './server.js';
import { untilAborted } from './waiting.js';

const RESTARTS_MAX = 3;

export interface Owner {
  /** A call found the sandbox stopped or gone, and is repeated after this. */
  restart: (hasStartedSince: boolean) => Promise<void>;
  warn: (message: string) => void;
}

type Started = SandboxStartResult & { workingDir: string };

interface Lease {
  server: Server;
  number: Promise<number>;
}

function giveBack({ server, number }: Lease): void {
  void number
    .then((sandbox) => server.call('sandbox.close', { sandbox }, { background: true }))
    .catch(() => undefined)
    .finally(() => {
      server.release();
    });
}

const abandoned = new FinalizationRegistry(giveBack);

export class Remote {
  #lease?: Lease;
  #destroyed = false;
  #starts = 0;

  constructor(
    private readonly program: Program,
    private readonly settings: Settings,
    private readonly owner: Owner,
  ) {}

  async call<Result = unknown>(method: string, params: object = {}, options: CallOptions = {}): Promise<Result> {
    const onNotice: CallOptions['onNotice'] = (name, notice) => {
      if (name === 'warning') this.owner.warn(notice.message ?? '');
      else options.onNotice?.(name, notice);
    };
    for (let restarts = 0; ; restarts++) {
      const starts = this.#starts;
      try {
        const { server, number } = this.#current();
        return (await server.call(method, { ...params, sandbox: await number }, { ...options, onNotice })) as Result;
      } catch (error) {
        if (codeOf(error) !== 'stopped') throw inMastraTerms(error, this.settings.config.id);
        if (restarts === RESTARTS_MAX)
          throw new HutchError('the sandbox stops as soon as it starts; check its command', 'engine_failed');
        if (!options.signal?.aborted) await untilAborted(this.owner.restart(this.#starts !== starts), options.signal);
      }
    }
  }

  async start(signal?: AbortSignal): Promise<Started> {
    const result = await this.call<Started>('sandbox.start', {}, { signal });
    this.#starts++;
    return result;
  }

  /** True if hutch refuses the options, which only a clone's can be by now. */
  async isRefused(): Promise<boolean> {
    return (await this.#current().number.catch(unless('invalid', 'unsupported'))) === undefined;
  }

  /** After the sandbox was destroyed. */
  close(): void {
    this.#destroyed = true;
    this.#drop();
  }

  #drop(): void {
    abandoned.unregister(this);
    if (this.#lease) giveBack(this.#lease);
    this.#lease = undefined;
  }

  #current(): Lease {
    if (this.#destroyed) throw new HutchError('the sandbox was destroyed; make a new one', 'destroyed');
    if (this.#lease?.server.alive) return this.#lease;
    this.#drop();
    const server = Server.acquire(this.program);
    const opened = server.call('sandbox.new', { ...this.settings, manualStart: true }) as Promise<{ sandbox: number }>;
    const lease = { server, number: opened.then(({ sandbox }) => sandbox) };
    lease.number.catch(() => {
      if (this.#lease === lease) this.#drop();
    });
    abandoned.register(this, lease, this);
    return (this.#lease = lease);
  }
}
