import { toMastraError } from './errors.js';
import type { Settings } from './options.js';
import type { Program } from './program.js';
import type { Checkpoint } from './protocol.js';
import { type Method, type Params, type Result, Server } from './server.js';

/** All the checkpoints of a sandbox's engine. This object still works after the sandbox has been destroyed. */
export class Checkpoints {
  constructor(
    private readonly program: Program,
    private readonly settings: Settings,
  ) {}

  async list(): Promise<Checkpoint[]> {
    return (await this.#call('checkpoint.list', {})).checkpoints;
  }

  async remove(name: string): Promise<void> {
    await this.#call('checkpoint.remove', { name });
  }

  async #call<Name extends Method>(method: Name, params: Params<Name>): Promise<Result<Name>> {
    const server = Server.acquire(this.program);
    try {
      return await server.call(method, { ...params, config: { engine: this.settings.config.engine } });
    } catch (error) {
      throw toMastraError(error, this.settings.config.id);
    } finally {
      server.release();
    }
  }
}
