import type { MastraSandbox, SandboxNetworking } from '@mastra/core/workspace';

import type { Remote } from './remote.js';
import type { Notification } from './server.js';
import { keepingNodeAlive } from './waiting.js';

/** Keeps a forward open for each port that was asked for, until the sandbox stops. */
export class Ports implements SandboxNetworking {
  readonly #forwards = new Map<number, Promise<string | null>>();
  #closing = new AbortController();

  constructor(
    private readonly remote: Remote,
    private readonly sandbox: MastraSandbox,
  ) {}

  async getPortUrl(port: number): Promise<string | null> {
    if (this.sandbox.status !== 'running') return null;
    const url = this.#forwards.get(port) ?? this.#forward(port);
    this.#forwards.set(port, url);
    return keepingNodeAlive(url);
  }

  closeAll(): void {
    this.#closing.abort();
    this.#closing = new AbortController();
    this.#forwards.clear();
  }

  #forward(port: number): Promise<string | null> {
    const { signal } = this.#closing;
    return new Promise((resolve, reject) => {
      const onNotification = ({ method, params }: Notification): void => {
        if (method === 'listening') resolve(`http://127.0.0.1:${String(params.hostPort)}`);
      };
      this.remote.call('port.forward', { port }, { signal, onNotification, background: true }).catch((error: unknown) => {
        if (signal.aborted) resolve(null);
        else this.#forwards.delete(port);
        reject(error instanceof Error ? error : new Error(String(error)));
      });
    });
  }
}
