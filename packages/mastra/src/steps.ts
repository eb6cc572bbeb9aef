// Each request that may change files is a step in the history of the review volumes. This makes one step of several requests.
import { AsyncLocalStorage } from 'node:async_hooks';

import { quoteForShell } from './command.js';

const writingMethods = new Set(['sandbox.exec', 'file.write', 'file.mkdir', 'file.remove', 'file.rename']);

interface OpenStep {
  mayHaveWritten: boolean;
  hasEnded: boolean;
}

export class Steps {
  /** Undefined for a sandbox without review volumes, which has no history. */
  readonly #open?: AsyncLocalStorage<OpenStep>;

  constructor(
    hasReviewVolumes: boolean,
    private readonly record: (command: string) => Promise<unknown>,
  ) {
    if (hasReviewVolumes) this.#open = new AsyncLocalStorage();
  }

  /** Gives the further parameters of a request, which keep it from being a step of its own within asOne(). */
  paramsFor(method: string): { noStep: true } | undefined {
    const step = this.#open?.getStore();
    // A hook that ran during the step can leave a timer behind, whose requests come later.
    if (!step || step.hasEnded || !writingMethods.has(method)) return undefined;
    step.mayHaveWritten = true;
    return { noStep: true };
  }

  /** Records what `work` has changed as one step, also if it fails halfway. `words` gives the step's name. */
  async asOne(words: () => string[], work: () => Promise<void>): Promise<void> {
    if (!this.#open) return work();
    const step = { mayHaveWritten: false, hasEnded: false };
    try {
      await this.#open.run(step, work);
    } finally {
      step.hasEnded = true;
      // The outcome of the work counts. If this fails, the changes become part of the next step.
      if (step.mayHaveWritten) await this.record(words().map(quoteForShell).join(' ')).catch(() => undefined);
    }
  }
}
