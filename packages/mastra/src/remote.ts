// A sandbox object in `hutch serve`. It is made at first use, and made again if the server dies.
//
// The server can start a stopped sandbox by itself, but Mastra's onStart hook has to run between that
// start and the call. So the object is made with `manualStart`, and the restart happens here.
import { codeOf, HutchError, ignoring, toMastraError } from './errors.js';
import type { Settings } from './options.js';
import type { Program } from './program.js';
import { type CallOptions, type Method, type Params, type Result, Server } from './server.js';
import { Steps } from './steps.js';
import { untilAborted } from './waiting.js';

const RESTARTS_MAX = 3;

export interface Owner {
  /** Called when a call found the sandbox stopped or gone. The call is repeated afterwards. */
  restart: (hasStartedSince: boolean) => Promise<void>;
  warn: (message: string) => void;
}

/** The methods that act on a sandbox object, and their other parameters. */
export type SandboxMethod = { [Name in Method]: 'sandbox' extends keyof Params<Name> ? Name : never }[Method];
export type SandboxParams<Name extends SandboxMethod> = Omit<Params<Name>, 'sandbox'>;

/** A reference to a shared server, and the number by which that server knows the sandbox object. */
interface Lease {
  server: Server;
  number: Promise<number>;
}

function releaseLease({ server, number }: Lease): void {
  void number
    .then((sandbox) => server.call('sandbox.close', { sandbox }, { background: true }))
    .catch(() => undefined)
    .finally(() => {
      server.release();
    });
}

/** Releases the lease of a sandbox object that the program has dropped without destroying it. */
const leaseFinalizer = new FinalizationRegistry(releaseLease);

export class Remote {
  readonly steps: Steps;
  #lease?: Lease;
  #destroyed = false;
  #starts = 0;

  constructor(
    private readonly program: Program,
    private readonly settings: Settings,
    private readonly owner: Owner,
  ) {
    const hasReviewVolumes = Object.keys(settings.config.reviewVolumes ?? {}).length > 0;
    this.steps = new Steps(hasReviewVolumes, (command) => this.call('review.step', { command }));
  }

  async call<Name extends SandboxMethod>(method: Name, params: SandboxParams<Name>, options: CallOptions = {}): Promise<Result<Name>> {
    const onNotification: CallOptions['onNotification'] = (notification) => {
      if (notification.method === 'warning') this.owner.warn(notification.params.message);
      else options.onNotification?.(notification);
    };
    for (let restarts = 0; ; restarts++) {
      const starts = this.#starts;
      try {
        const { server, number } = this.#currentLease();
        return await server.call(method, { ...params, ...this.steps.paramsFor(method), sandbox: await number }, { ...options, onNotification });
      } catch (error) {
        if (codeOf(error) !== 'stopped') throw toMastraError(error, this.settings.config.id);
        if (restarts === RESTARTS_MAX)
          throw new HutchError('the sandbox stops as soon as it starts; check its command', 'engine_failed');
        if (!options.signal?.aborted) await untilAborted(this.owner.restart(this.#starts !== starts), options.signal);
      }
    }
  }

  async start(signal?: AbortSignal): Promise<Result<'sandbox.start'>> {
    const result = await this.call('sandbox.start', {}, { signal });
    this.#starts++;
    return result;
  }

  async setSecret(name: string, value: string): Promise<void> {
    await this.call('sandbox.setSecret', { name, value });
    // If the server dies, the next object must not bring the old value back.
    this.settings.config.secretValues = { ...(this.settings.config.secretValues as object | undefined), [name]: value };
  }

  /** True if hutch refuses the options. That can happen only to a clone, whose constructor does not check them. */
  async hasInvalidOptions(): Promise<boolean> {
    return (await this.#currentLease().number.catch(ignoring('invalid', 'unsupported'))) === undefined;
  }

  /** Frees the object once the sandbox has been destroyed. */
  close(): void {
    this.#destroyed = true;
    this.#dropLease();
  }

  #dropLease(): void {
    leaseFinalizer.unregister(this);
    if (this.#lease) releaseLease(this.#lease);
    this.#lease = undefined;
  }

  #currentLease(): Lease {
    if (this.#destroyed) throw new HutchError('the sandbox was destroyed; make a new one', 'destroyed');
    if (this.#lease?.server.alive) return this.#lease;
    this.#dropLease();
    const server = Server.acquire(this.program);
    const opened = server.call('sandbox.new', { ...this.settings, manualStart: true }) ;
    const lease = { server, number: opened.then(({ sandbox }) => sandbox) };
    lease.number.catch(() => {
      if (this.#lease === lease) this.#dropLease();
    });
    leaseFinalizer.register(this, lease, this);
    this.#lease = lease;
    return lease;
  }
}
