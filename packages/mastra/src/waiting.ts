// Two ways to wait for a promise.

/** Keeps Node alive until the promise settles. A promise that depends on a background call would not do so itself. */
export async function keepingNodeAlive<Result>(promise: Promise<Result>): Promise<Result> {
  const timer = setInterval(() => undefined, 2 ** 30);
  try {
    return await promise;
  } finally {
    clearInterval(timer);
  }
}

/** Waits until `work` settles or `signal` aborts. An abort does not stop the work, because other callers share it. */
export function untilAborted(work: Promise<void>, signal: AbortSignal | undefined): Promise<void> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const stopWaiting = (): void => {
      resolve();
    };
    signal.addEventListener('abort', stopWaiting);
    void work.then(resolve, reject).finally(() => {
      signal.removeEventListener('abort', stopWaiting);
    });
  });
}
