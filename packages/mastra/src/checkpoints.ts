import { toMastraError } from './errors.js';
import { filterRecord, type Settings } from './options.js';
import type { Program } from './program.js';
import type { Checkpoint } from './protocol.js';
import { callOnce, type Method, type Params, type Result } from './server.js';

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
    const { config } = this.settings;
    // Apart from the secrets, the trusted options say how to reach the engine.
    const trusted = filterRecord(this.settings.trusted, (key) => key !== 'secrets');
    try {
      return await callOnce(this.program, method, { ...params, config: { engine: config.engine }, trusted });
    } catch (error) {
      throw toMastraError(error, config.id);
    }
  }
}
