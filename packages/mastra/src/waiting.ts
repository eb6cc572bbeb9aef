/** Keeps Node alive until a promise settles that rests on a background call. */
export async function inForeground<Result>(promise: Promise<Result>): Promise<Result> {
  const timer = setInterval(() => undefined, 2 ** 30);
  try {
    return await promise;
  } finally {
    clearInterval(timer);
  }
}

/** Waits for work that others share, and which therefore goes on after an abort. */
export function untilAborted(work: Promise<void>, signal: AbortSignal | undefined): Promise<void> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const leave = (): void => {
      resolve();
    };
    signal.addEventListener('abort', leave);
    void work.then(resolve, reject).finally(() => {
      signal.removeEventListener('abort', leave);
    });
  });
}
