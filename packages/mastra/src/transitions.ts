import { AsyncLocalStorage } from 'node:async_hooks';

const enclosingTransitions = new AsyncLocalStorage<readonly object[]>();

/** The starts and stops that are under way, hooks included. Commands wait for them, except those that a hook runs. */
export class Transitions {
  readonly #underWay = new Map<object, Promise<unknown>>();

  get idle(): boolean {
    return this.#underWay.size === 0;
  }

  get calledFromWithin(): boolean {
    return enclosingTransitions.getStore()?.some((mark) => this.#underWay.has(mark)) ?? false;
  }

  run<Result>(transition: () => Promise<Result>): Promise<Result> {
    const mark = {};
    const { promise: ended, resolve } = Promise.withResolvers<undefined>();
    this.#underWay.set(mark, ended);
    return enclosingTransitions.run([...(enclosingTransitions.getStore() ?? []), mark], transition).finally(() => {
      this.#underWay.delete(mark);
      resolve(undefined);
    });
  }

  async waitUntilIdle(): Promise<void> {
    while (!this.idle) await Promise.all(this.#underWay.values());
  }
}
