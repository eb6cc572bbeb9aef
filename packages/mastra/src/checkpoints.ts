import { inMastraTerms } from './errors.js';
import type { Settings } from './options.js';
import type { Program } from './program.js';
import { Server } from './server.js';

export interface Checkpoint {
  name: string;
  image: string;
  createdAt: string;
  sizeBytes: number;
  /** Only for a damaged checkpoint, which can be removed by its `name` and has no other facts. */
  error?: string;
}

/** All the checkpoints of a sandbox's engine. They outlast the sandbox, and so does this. */
export class Checkpoints {
  constructor(
    private readonly program: Program,
    private readonly settings: Settings,
  ) {}

  async list(): Promise<Checkpoint[]> {
    return ((await this.#call('checkpoint.list', {})) as { checkpoints: Checkpoint[] }).checkpoints;
  }

  async remove(name: string): Promise<void> {
    await this.#call('checkpoint.remove', { name });
  }

  async #call(method: string, params: object): Promise<unknown> {
    const server = Server.acquire(this.program);
    try {
      return await server.call(method, { ...params, config: { engine: this.settings.config.engine } });
    } catch (error) {
      throw inMastraTerms(error, this.settings.config.id);
    } finally {
      server.release();
    }
  }
}
